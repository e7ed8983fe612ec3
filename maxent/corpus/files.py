"""A file's bytes as chunks of whole lines in UTF-8: unpacked, decoded and read once, so that pipes work too."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from maxent import limits
from maxent.corpus.tables.arrow import BATCH_BYTES, too_large
from maxent.errors import MaxentError

STDIN = "-"
_HEAD_BYTES = 2**17
_EVIDENCE_BYTES = 2**20
_CACHED_BYTES = 2**18
# With every encoding that it knows as a candidate, chardet misreads short files.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874")
_ENCODINGS = (*_UNICODE, *_WINDOWS, "koi8-r", "mac-roman", "gb18030", "big5", "cp932", "euc-jp", "cp949")


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise MaxentError(f"{path}: the archive holds {len(names)} files. Unpack it, and name a file or folder.")
        if archive.getinfo(names[0]).file_size > limits.UNPACKED_BYTES:
            raise unpacks_too_large(path)
        try:
            return archive.open(names[0])
        except RuntimeError as error:
            raise MaxentError(f"{path}: cannot unpack it: {error}. Unpack it first.") from error


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
    ".zip": _only_member,
}


def unpacked_name(path: Path) -> Path:
    """Return the path without the ending that says how the file is compressed."""
    return path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path


def suffix_of(path: Path) -> str:
    """Return the suffix that shows a file's format: in lower case, and before any that shows its compression."""
    return unpacked_name(path).suffix.lower()


def unpacks_too_large(path: object) -> MaxentError:
    """Make the error for an archive that unpacks to more than the limit."""
    return MaxentError(
        f"{path}: it unpacks to more than the limit of {limits.UNPACKED_BYTES / 2**30:g} GiB. "
        "If you trust it, unpack it yourself and name the result."
    )


def find_byte(data: bytes, byte: bytes) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """Yield where `data` has `byte`: offsets and masks, in pieces that stay in the processor's cache."""
    codes = np.frombuffer(data, np.uint8)
    return ((at, codes[at : at + _CACHED_BYTES] == ord(byte)) for at in range(0, len(codes), _CACHED_BYTES))


def line_count(data: bytes) -> int:
    """Count the line ends in some bytes."""
    return sum(int(np.count_nonzero(mask)) for _, mask in find_byte(data, b"\n")) or data.count(b"\r")


def lines_in(data: bytes) -> int:
    """Count the lines in some bytes, including a last one that has no line end."""
    return line_count(data) + (bool(data) and not data.endswith((b"\n", b"\r")))


def _read_chunk(stream: IO[bytes]) -> bytes:
    """Read some bytes. A plain file is read on to the end of a line, which saves copying the chunk to cut it."""
    size = BATCH_BYTES
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(size // 16))
        stream.seek(start)
    elif isinstance(stream, io.BufferedReader):
        # One long read of a pipe would hold back Ctrl-C and SIGTERM until the writer had sent it all.
        chunk = bytearray()
        while len(chunk) < size and (piece := stream.read1(min(size - len(chunk), _CACHED_BYTES))):
            chunk += piece
        return bytes(chunk)
    return stream.read(size)


def detect_encoding(data: bytes) -> str:
    """Return the name of the encoding that some bytes are most likely to be in."""
    import chardet

    # chardet weighs only the start of what it is given, so begin near the first byte that tells it anything.
    telling = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
    start = data.rfind(b"\n", 0, telling) + 1 if data.find(b"\0", 0, telling) < 0 else 0
    evidence = data[start : start + _EVIDENCE_BYTES + 1]
    found = chardet.detect(evidence, max_bytes=_EVIDENCE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])


class Chunk(NamedTuple):
    """A run of a file's whole lines in UTF-8, and the number of the first."""

    data: bytes
    line: int
    last: bool


class DataFile:
    """A file to be read once. `encoding` is known when the first byte outside ASCII has been read."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.name = "standard input" if str(path) == STDIN else str(path)
        self.suffix = suffix_of(path)
        try:
            "".encode("utf-8" if encoding is None else encoding)
        except LookupError:
            raise MaxentError(f"{path}: no encoding '{encoding}'. Try utf-8, cp1252 or gb18030.") from None
        self.encoding = encoding and codecs.lookup(encoding).name
        self._notes: list[str] = []
        self._unread = self._decoded_chunks()

    @property
    def notes(self) -> list[str]:
        """What the user should be told about how the file was read."""
        plain = self.encoding in (None, "utf-8", "utf-8-sig")
        return self._notes if plain else [f"Read as {self.encoding}; --encoding overrides that.", *self._notes]

    def note(self, sentence: str) -> None:
        """Record something that the user should be told about how the file was read."""
        self._notes.append(sentence)

    @cached_property
    def first(self) -> Chunk:
        """The first piece of the text."""
        return next(self._unread)

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank, to recognise a format by."""
        lines = self.first.data[:_HEAD_BYTES].splitlines()
        whole = lines[:-1] if len(self.first.data) > _HEAD_BYTES and len(lines) > 1 else lines
        return [line.decode(errors="ignore") for line in whole[:200] if line.strip()]

    def chunks(self) -> Iterator[Chunk]:
        """Yield the file's whole lines in chunks: at least one, which is empty if the file is."""
        if self.first.last or str(self.path) == STDIN:
            return chain([self.first], self._unread)
        return self._read_ahead()

    def _read_ahead(self) -> Iterator[Chunk]:
        """Unpack and check each chunk on another thread while the one before is parsed."""
        chunk = self.first
        with ThreadPoolExecutor(1) as pool:
            while not chunk.last:
                coming = pool.submit(next, self._unread)
                yield chunk
                chunk = coming.result()
        yield chunk

    def text(self) -> str:
        """Return the whole file as text."""
        return b"".join(chunk.data for chunk in self.chunks()).decode()

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                unpack = _UNPACKERS.get(self.path.suffix.lower(), partial(Path.open, mode="rb"))
                yield sys.stdin.buffer if str(self.path) == STDIN else stack.enter_context(unpack(self.path))
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise MaxentError(f"{self.name}: cannot read it: {reason}. Check that it is whole and readable.") from error

    def raw_chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yield the file's unpacked bytes from its start, and whether each chunk is the last."""
        with self._opened() as stream:
            chunk, size = _read_chunk(stream), 0
            while following := _read_chunk(stream):
                size += len(chunk)
                if size > limits.UNPACKED_BYTES and self.path != unpacked_name(self.path):
                    raise unpacks_too_large(self.name)
                yield chunk, False
                chunk = following
        yield chunk, True

    def _decoded_chunks(self) -> Iterator[Chunk]:
        decoder, rest, line = None, bytearray(), 1
        for chunk, last in self.raw_chunks():
            # ASCII reads the same in every candidate but UTF-16, whose zero bytes show at once.
            if self.encoding is None and (not chunk.isascii() or b"\0" in chunk[:64]):
                self.encoding = detect_encoding(chunk)
            try:
                if self.encoding not in (None, "utf-8", "utf-8-sig"):
                    decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
                    chunk = decoder.decode(chunk, last).encode()
                # A carriage return at the very end may be half of a line end.
                end = len(chunk) if last else (chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1)
                if not end and not last:
                    rest += chunk
                    # A JSON array is often one line, whatever the size of its documents.
                    if len(rest) > (limits.UNPACKED_BYTES if self.suffix == ".json" else limits.DOCUMENT_BYTES):
                        raise too_large(f"{self.name}:{line}")
                    continue
                data = b"".join((rest, memoryview(chunk)[:end])) if rest else chunk[:end]
                rest = bytearray(chunk[end:])
                if self.encoding and not decoder:
                    _check_utf8(data)
            except UnicodeDecodeError as error:
                line += line_count(error.object[: error.start])
                raise MaxentError(
                    f"{self.name}:{line}: byte {error.object[error.start]:#04x} is not {self.encoding} text. "
                    "Name the file's encoding with --encoding or its format with --format, or save it as UTF-8."
                ) from error
            except UnicodeError as error:
                raise MaxentError(
                    f"{self.name}: cannot read it as {self.encoding}: {error}. Leave out --encoding, or name one "
                    "with its byte order, such as utf-16-le."
                ) from error
            yield Chunk(data.removeprefix(codecs.BOM_UTF8) if line == 1 else data, line, last)
            line += 0 if last else line_count(data)


def _check_utf8(data: bytes) -> None:
    """Raise what `data.decode()` would, several times faster when there is nothing to raise."""
    try:
        offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        data.decode()
