"""Removing markup, quoted replies and signatures from a text, and finding what is left in the original."""

import html
import re
from collections.abc import Collection, Iterator
from functools import cache
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array

KINDS = ("html", "quotes", "signatures")
_UNSEEN = frozenset(("script", "style", "title"))
_IN_A_LINE = frozenset(
    [
        "a",
        "abbr",
        "b",
        "big",
        "code",
        "del",
        "em",
        "font",
        "i",
        "ins",
        "mark",
        "s",
        "small",
        "span",
        "strong",
        "sub",
        "sup",
        "u",
        "wbr",
    ]
)
_ENTITY = re.compile(r"&#?\w{1,32};")
# Python's parser takes quadratic time over brackets that never close, so it is not shown them.
_UNCLOSED = re.compile(r"""<(?!!--)(?!(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+>)|<!(?![-\w]|\[(?:end)?if)|<!-(?!-)""")
# The library's patterns take more than linear time, so each is shown only the start of one or two lines.
_LINE = 200
# A line that goes on for this long after its "Thanks," is a sentence. So is a longer ending than the last.
_AFTER_A_CLOSING, _SIGNATURE_LINES, _SIGNATURE_LINE = 15, 12, 80


class Piece(NamedTuple):
    """Some of the text that is kept, and the span of the original that it stands for."""

    text: str
    start: int
    end: int


class _Visible(HTMLParser):
    """The pieces of a page that a reader sees, with a line break for each tag that is not part of a line."""

    def __init__(self, page: str, hidden: Collection[str]) -> None:
        super().__init__(convert_charrefs=False)
        self.pieces: list[Piece] = []
        self._page, self._hidden, self._depth = page, hidden, 0
        self._line_starts = [0, *accumulate(len(line) + 1 for line in page.split("\n"))]
        closed = page.rfind("-->") + 1
        shown = _UNCLOSED.sub(" ", page[:closed] + page[closed:].replace("<!--", " !--"))
        # Entities are found apart, since the parser does not say how long one was.
        self.feed(shown.replace("&", " "))
        self.close()

    @property
    def _at(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._tag(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._tag(tag, -1)

    def _tag(self, tag: str, step: int) -> None:
        self._depth = max(self._depth + step * (tag in self._hidden), 0)
        if tag not in _IN_A_LINE:
            self.pieces.append(Piece("\n", self._at, self._at + 1))

    def handle_data(self, data: str) -> None:
        at, end = self._at, self._at + len(data) * (not self._depth)
        for entity in _ENTITY.finditer(self._page, at, end):
            self.pieces.append(Piece(self._page[at : entity.start()], at, entity.start()))
            self.pieces.append(Piece(html.unescape(entity[0]), entity.start(), at := entity.end()))
        self.pieces.append(Piece(self._page[at:end], at, end))


class _Patterns(NamedTuple):
    """What begins a quoted message and a signature, in the languages that mail-parser-reply knows."""

    wrote: re.Pattern[str]
    forwarded: re.Pattern[str]
    closing: re.Pattern[str]
    device: re.Pattern[str]


@cache
def _patterns() -> _Patterns:
    from mailparser_reply.constants import GENERIC_MAIL_SEPARATOR, MAIL_LANGUAGES

    def either(key: str, *more: str) -> re.Pattern[str]:
        found = (language[key] for language in MAIL_LANGUAGES.values() if language.get(key))
        forms = [form for each in found for form in ([each] if isinstance(each, str) else each)]
        return re.compile("|".join(f"(?:{form})" for form in (*forms, *more)), re.IGNORECASE | re.MULTILINE)

    # The library's Chinese pattern rules out the very lines that it is meant to match.
    wrote = either("wrote_header", GENERIC_MAIL_SEPARATOR, r"^.*写道[:：]$", r"^-+ ?原始邮件 ?-+$")
    return _Patterns(wrote, either("from_header"), either("signatures"), either("sent_from"))


def _heading_of_quotation(line: str, following: str) -> int:
    """Return how many of two lines introduce a quoted message, which is 0 if they do not."""
    patterns, first, second = _patterns(), line.strip()[:_LINE], following.strip()[:_LINE]
    if ":" not in first + second and "：" not in first + second and not first.startswith("-"):
        return 0
    # Mail programs wrap "On … wrote:" over two lines, the first of which has the date.
    is_wrapped = any(map(str.isdigit, first)) and len(second) < _SIGNATURE_LINE and not patterns.wrote.match(second)
    if patterns.wrote.match(first) or patterns.forwarded.match(f"{first}\n{second}"):
        return 1
    return 2 * bool(is_wrapped and first[-1:] not in ".!?。" and patterns.wrote.match(f"{first} {second}"))


def _begins_a_signature(line: str, rest: list[str]) -> bool:
    if line.rstrip() == "--":
        return True
    patterns, start = _patterns(), line.strip()[:_LINE]
    closing = patterns.closing.match(start)
    is_closing = closing and len(start) - closing.end() <= _AFTER_A_CLOSING
    is_device = len(start) < _SIGNATURE_LINE // 2 and patterns.device.match(start)
    return bool(is_closing or is_device) and all(len(each) < _SIGNATURE_LINE for each in rest)


def _kept_spans(text: str, kinds: Collection[str]) -> Iterator[tuple[int, int]]:
    """Yield the lines that are no quotation or signature. A text that is nothing else is kept whole."""
    lines = text.split("\n")
    starts, kept = [0, *accumulate(len(line) + 1 for line in lines)], list[int]()
    filled = [number for number, line in enumerate(lines) if line.strip()]
    at = 0
    while at < len(filled):
        line, *following = (lines[number] for number in filled[at : at + 4])
        is_quoted = "quotes" in kinds and line.lstrip().startswith(">")
        heading = 0 if is_quoted or "quotes" not in kinds else _heading_of_quotation(line, "".join(following[:1]))
        # Where the quoted lines are marked, the reply may stand below or between them.
        if heading and kept and not any(each.lstrip().startswith(">") for each in following):
            break
        kept += [] if heading or is_quoted else [filled[at]]
        at += heading or 1
    for position in range(max(len(kept) - _SIGNATURE_LINES, 1), len(kept)) if "signatures" in kinds else ():
        if _begins_a_signature(lines[kept[position]], [lines[each] for each in kept[position + 1 :]]):
            del kept[position:]
            break
    yield from ((starts[n], min(starts[n + 1], len(text))) for n in kept) if kept else [(0, len(text))]


def _steps(text: str, kinds: Collection[str]) -> Iterator[list[Piece]]:
    """Yield what each step keeps of the text that the one before it left."""
    if "html" in kinds and ("<" in text or "&" in text):
        yield (pieces := _Visible(text, _UNSEEN | ({"blockquote"} if "quotes" in kinds else set())).pieces)
        text = "".join(piece.text for piece in pieces)
    if "\n" in text and ("quotes" in kinds or "signatures" in kinds):
        yield [Piece(text[start:end], start, end) for start, end in _kept_spans(text, kinds)]


def stripped(text: str, kinds: Collection[str]) -> str:
    """Return a text without the parts that the setting `strip` names."""
    for pieces in _steps(text, kinds):
        text = "".join(piece.text for piece in pieces)
    return text


def origins(text: str, kinds: Collection[str]) -> Array:
    """Return, for each character of the stripped text, the start and the end of what it stands for in `text`."""
    found = np.arange(len(text))[:, None] + np.arange(2)
    for pieces in _steps(text, kinds):
        parts = [
            found[start:end]
            if len(own) == end - start
            else np.tile([found[start, 0], found[end - 1, 1]], (len(own), 1))
            for own, start, end in pieces
            if own
        ]
        found = np.concatenate([found[:0], *parts])
    return found
