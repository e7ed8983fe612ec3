"""Mail: one message (.eml, or a file of a Maildir) or many (mbox). A message's text is its subject and its body."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any

import pyarrow as pa

from maxent.corpus.files import DataFile, detect_encoding
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import BATCH_BYTES
from maxent.corpus.tables.records import string_array
from maxent.errors import MaxentError

_MBOX_BOUNDARY = re.compile(rb"^From \S+ .*\d:\d\d.*\n", re.MULTILINE)
_HEADERS = re.compile(rb"(?:From .*\n)?(?:[!-9;-~]++:.*\n(?:[ \t].*\n)*+)++")
_SENDER = re.compile(rb"^from:", re.MULTILINE | re.IGNORECASE)
_MAIL_ONLY = re.compile(rb"^(mime-version|message-id|received|content-t[a-z-]+):", re.MULTILINE | re.IGNORECASE)
_LONE_RETURN = re.compile(rb"\r(?=[^\n])")
_TRANSFER = "content-transfer-encoding"
_UNSEEN_TAGS = ("script", "style", "title")
_INLINE_TAGS = ("a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u")


class _VisibleText(HTMLParser):
    """Gathers the text that a page shows, with a line for each chunk."""

    def __init__(self) -> None:
        super().__init__()
        self.lines, self._unseen = [list[str]()], False

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.handle_endtag(tag)
        self._unseen = tag in _UNSEEN_TAGS

    def handle_endtag(self, tag: str) -> None:
        self._unseen = False
        if tag not in _INLINE_TAGS:
            self.lines.append([])

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.lines[-1].append(data)


def _visible_text(page: str) -> str:
    parser = _VisibleText()
    parser.feed(page)
    parser.close()
    return "\n".join(filter(None, (" ".join("".join(line).split()) for line in parser.lines)))


def _content(part: Any, encoding: str | None) -> str:
    """Return a part's text. If its charset is missing or wrong, it is read as any file would be."""
    # The library decodes nothing if a space or a comment follows the name of the transfer encoding.
    if named := re.search(r"[\w-]+", str(part.get(_TRANSFER, ""))):
        part.replace_header(_TRANSFER, named[0])
    data: bytes = part.get_payload(decode=True) or b""
    with suppress(ValueError, LookupError):
        return data.decode(part.get_content_charset("ascii"))
    return data.decode(encoding or detect_encoding(data), "replace")


def _body(message: Any, encoding: str | None) -> str:
    """Return the plain text, or if there is none what the HTML shows. Attachments are not read."""
    if message.get_content_maintype() == "multipart" and not message.is_multipart():
        return _content(message, encoding)
    plain, page = message.get_body(("plain",)), message.get_body(("html",))
    text = "" if plain is None else _content(plain, encoding)
    return text if text.strip() or page is None else _visible_text(_content(page, encoding))


def _messages(file: DataFile) -> Iterator[bytes]:
    rest, is_mbox = b"", None
    for chunk, _ in file.raw_chunks():
        if is_mbox is None:
            chunk = chunk.removeprefix(codecs.BOM_UTF8).lstrip()
            is_mbox = chunk.startswith(b"From ")
        *whole, rest = _MBOX_BOUNDARY.split(_LONE_RETURN.sub(b"\n", rest + chunk)) if is_mbox else [rest + chunk]
        yield from filter(None, whole)
    yield rest


def texts_in(file: DataFile, reading: Reading) -> Iterator[str]:
    """Yield each message's subject and decoded body, on separate lines."""
    from email import message_from_bytes, policy

    for number, data in enumerate(_messages(file), 1):
        try:
            message = message_from_bytes(data, policy=policy.default)
            parts = [str(message.get("subject", "")), _body(message, reading.encoding)]
            if not any(name in message for name in ("from", "to", "subject", "content-type")):
                raise ValueError("it does not start with headers such as From and Subject")
        except (ValueError, LookupError, AttributeError, AssertionError, RecursionError) as error:
            raise MaxentError(
                f"{file.name}: cannot read message {number} as mail: {error}. Save it again as .eml, or remove it."
            ) from error
        yield re.sub(r"\r\n?", "\n", "\n".join(filter(None, map(str.strip, parts))))


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read one message, or each message of an mbox."""
    texts, size = [], 0
    for text in texts_in(file, reading):
        texts.append(text)
        if (size := size + len(text)) > BATCH_BYTES:
            yield pa.table({"text": string_array(texts, file.name)})
            texts, size = [], 0
    yield pa.table({"text": string_array(texts, file.name)})


def recognises(file: DataFile, reading: Reading) -> bool:
    """Return whether a file is mail. It must be read again as bytes, for each part's charset, so a pipe never is."""
    headers = _HEADERS.match(file.first.data)
    return bool(headers and _SENDER.search(headers[0]) and _MAIL_ONLY.search(headers[0]) and file.path.is_file())


MAIL = Format("mail", read, (".eml", ".mbox"), recognises=recognises)
FORMATS.register(MAIL)
