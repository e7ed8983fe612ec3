"""Text to tokens, in one compiled pass over UTF-8.

Text is normalised (NFKC) and case-folded. Letters, digits and their marks run together. Every other visible character
is a token by itself, as is each character of a script written without spaces.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import get_args

import numpy as np

from maxent import limits
from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.features.text.alignment import align, place_slices
from maxent.features.text.characters import Case, combines, kind_of, normalised
from maxent.kernels.intrinsics import read_word, write_word
from maxent.kernels.jit import inline, kernel
from maxent.linear.sparse import offsets

SPACE, START, END = 0x20, 0x02, 0x03
PADDING = 16  # Spare bytes after every buffer of text, because kernels read and write whole words.
_MARKERS = {START: "\ufffd", END: "\ufffd"}
# An entry of the character table holds the folded character's UTF-8 bytes and their number, and its moves in a machine
# with three states: between tokens, inside a word, and after a character that is a token by itself.
CODE_POINTS = 0x110000
PAGE_BITS = 7
SIZE_SHIFT, OPENS_SHIFT, NEXT_SHIFT = 32, 36, 44
KNOWN = 1 << 56
# The table can fold it: it becomes one character or two letters, which never combine with the one before.
STABLE = 1 << 57
_BETWEEN, _IN_WORD, _AFTER_SINGLE = range(3)
# For each kind of character and each state: whether it opens a token, and the next state.
_MOVES = {
    "space": ((0, _BETWEEN), (0, _BETWEEN), (0, _BETWEEN)),
    "ignored": ((0, _BETWEEN), (0, _IN_WORD), (0, _AFTER_SINGLE)),
    "word": ((1, _IN_WORD), (0, _IN_WORD), (1, _IN_WORD)),
    "single": ((1, _AFTER_SINGLE), (1, _AFTER_SINGLE), (1, _AFTER_SINGLE)),
    "mark": ((1, _IN_WORD), (0, _IN_WORD), (0, _AFTER_SINGLE)),
}
_LONGEST_RUN = 4
CASES: tuple[Case, ...] = get_args(Case)
# A table for each of CASES. Only the pages that are filled in take memory.
TABLES = np.zeros((len(CASES), CODE_POINTS), np.uint64)
_begun = set[Case]()
VERSION = 2
# How each version folds case, which is all that they differ in. A model keeps the version that it was trained with.
FOLDINGS: dict[int, Case] = {1: "unicode_folded", VERSION: "folded"}
HIGH_BITS = np.uint64(0x8080808080808080)


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of a batch. A document is START, its tokens and END between spaces, so an n-gram is a slice."""

    data: Array  # uint8
    starts: Array  # uint32: token t is data[starts[t] : starts[t + 1] − 1]
    indptr: Array  # int64: document i has tokens indptr[i] to indptr[i + 1], its two markers included
    find: Callable[[list[str]], Array]  # Where the first document's tokens are in its text, as `align` gives it.

    @staticmethod
    def arrays_of(streams: Sequence["Tokens"]) -> tuple[Array, Array, Array]:
        """Lay end to end several sets of tokens of the same documents, with a line of `indptr` for each."""
        if len(streams) == 1:
            return streams[0].data, streams[0].starts, streams[0].indptr[None]
        sizes, counts = (offsets(np.array([len(each.arrays[k]) for each in streams])) for k in (0, 1))
        starts = np.concatenate([each.starts + np.uint32(sizes[k]) for k, each in enumerate(streams)])
        indptr = np.array([each.indptr for each in streams]) + counts[:-1, None]
        return np.concatenate([each.data for each in streams]), starts, indptr

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.data, self.starts, self.indptr

    @property
    def sizes(self) -> Array:
        """The number of tokens in each document."""
        sizes: Array = np.diff(self.indptr) - 2
        return sizes

    @cached_property
    def _lines(self) -> list[str]:
        text = self.data[2 : self.starts[-1] - 2].tobytes().decode(errors="replace")
        return text.split(f"{END:c} {START:c}")

    def of(self, document: int) -> list[str]:
        """Return one document's tokens as strings."""
        return self._lines[document].split()

    @cached_property
    def spans(self) -> Array:
        """The start and the end in its text of each token of the first document, markers included, or −1 for none."""
        spans = np.full((self.indptr[1], 2), -1)
        spans[1:-1] = self.find(self.of(0))
        return spans

    def locate(self, starts: Array, ends: Array) -> Array:
        """Return the Places in the first document's text from which the slices data[starts[t] : ends[t]] came."""
        return place_slices(self.data, self.starts[: self.indptr[1] + 1], self.spans, starts, ends)

    def rewritten(self, rewrite: Callable[[list[str]], Iterable[str]]) -> "Tokens":
        """Replace each document's tokens one for one, leaving out those whose replacement is empty."""

        def find(_: list[str]) -> Array:
            return np.asarray(self.spans[1:-1][np.array([bool(new.strip()) for new in rewrite(self.of(0))], bool)])

        return from_lists([rewrite(self.of(i)) for i in range(len(self))], find)


def from_lists(documents: Sequence[Iterable[str]], find: Callable[[list[str]], Array]) -> Tokens:
    """Make tokens from lists of strings. White space inside one becomes an underscore."""
    cleaned = [["_".join(parts) for token in tokens if (parts := token.split())] for tokens in documents]
    lines = (f" {START:c} {' '.join([*tokens, '']).translate(_MARKERS)}{END:c}" for tokens in cleaned)
    data = np.frombuffer(bytearray("".join([*lines, " ", "\0" * PADDING]), "utf-8", "replace"), np.uint8)
    sizes = np.array([len(tokens) + 2 for tokens in cleaned], np.int64)
    return Tokens(data, (np.flatnonzero(data == SPACE) + 1).astype(np.uint32), offsets(sizes), find)


def each_alone(text: Array, ends: Array) -> Tokens:
    """Make a document of each of some tokens, whose bytes lie end to end."""
    marks = np.tile(np.array([SPACE, END, SPACE, START, SPACE], np.uint8), len(ends))
    data = np.insert(np.pad(text, (0, PADDING)), np.repeat(ends.astype(np.int64), 5), marks)[2:]
    words = ends.astype(np.int64) + 5 * np.arange(len(ends)) + 3
    starts = (words[:, None] + (-4, -2, 0)).ravel()[1:-1].astype(np.uint32)
    return Tokens(data, starts, 3 * np.arange(len(ends)), partial(align, [""]))


@cache
def _moves(kind: str) -> int:
    """Pack a kind of character's moves into bits. States are stored doubled, so that one shift finds either field."""
    moves = enumerate(_MOVES[kind])
    return sum(
        opens << (OPENS_SHIFT + 2 * state) | after << (NEXT_SHIFT + 2 * state) for state, (opens, after) in moves
    )


def _shape(character: str) -> str:
    if character.isalnum() or kind_of(character) == "mark":
        return "d" if character.isnumeric() else "X" if character.isupper() else "x" if character.islower() else "o"
    return character


def _entry(code: int, case: Case) -> int:
    folded = normalised("\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code), case)
    # A letter that folds to two in no more bytes, as ß does, needs no more of the table than any other.
    is_pair = case != "shape" and len(folded) == 2 and folded.isascii() and folded.isalpha()
    character = folded if len(folded) == 1 or is_pair else chr(code)
    kind = kind_of(character[0])
    # A mark can fold to a letter, as the Greek iota subscript does, so the original's kind counts too.
    stable = folded == character and not combines(character[0]) and kind_of(chr(code)) != "mark"
    written = b"" if kind in ("space", "ignored") else (_shape(character) if case == "shape" else character).encode()
    return int.from_bytes(written, "little") | len(written) << SIZE_SHIFT | _moves(kind) | KNOWN | STABLE * stable


def learn(table: Array, page: int, case: Case) -> None:
    """Fill in one page of a character table. Threads may race here harmlessly, as they write the same values."""
    codes = range(page << PAGE_BITS, (page + 1) << PAGE_BITS)
    table[codes.start : codes.stop] = [_entry(code, case) for code in codes]


def character_table(case: Case) -> Array:
    """Return the table for a way of folding case."""
    table: Array = TABLES[CASES.index(case)]
    if case not in _begun:
        learn(table, 0, case)
        _begun.add(case)
    return table


@inline
def _decode(text: Array, at: int | np.int64) -> tuple[int, int]:
    """Return the code point of a character of several bytes, and their number."""
    lead, second = np.int64(text[at]), text[at + 1] & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, 2
    third = text[at + 2] & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, 3
    return (lead & 0x07) << 18 | second << 12 | third << 6 | text[at + 3] & 0x3F, 4


@kernel
def survey(text: Array, ends: Array, table: Array, unstable: Array) -> int:
    """Mark the documents that the table cannot fold. Stop at a page of it that is not filled in, and return it."""
    for i in range(len(ends) - 1):
        at, flags = ends[i], np.uint64(STABLE)
        while at < ends[i + 1]:
            if text[at] < 0x80:
                at += 1 if read_word(text, at) & HIGH_BITS else 8
                continue
            code, size = _decode(text, at)
            if not table[code] & KNOWN:
                unstable[i] = 2
                return code >> PAGE_BITS
            flags &= table[code]
            at += size
        unstable[i] = flags == 0
    return 0


@kernel
def split(text: Array, ends: Array, table: Array, data: Array, starts: Array, indptr: Array) -> None:
    """Lay out the documents as Tokens describes. Nothing but a character of several bytes causes a branch."""
    one, written, count = np.uint64(1), np.uint64(0), np.uint64(0)
    for i in range(len(ends) - 1):
        indptr[i], starts[count] = count, written + one
        write_word(data, written, SPACE | START << 8)
        written += np.uint64(2)
        count += one
        at, stop, state = np.uint64(ends[i]), np.uint64(ends[i + 1]), np.uint64(0)
        while at < stop:
            if text[at] < 0x80:
                entry = table[text[at]]
                at += one
            else:
                code, size = _decode(text, np.int64(at))
                entry = table[np.uint64(code)]
                at += np.uint64(size)
            moves = entry >> state
            opens = moves >> np.uint64(OPENS_SHIFT) & one
            state = moves >> np.uint64(NEXT_SHIFT - 1) & np.uint64(6)
            data[written] = SPACE
            written += opens
            starts[count] = written
            count += opens
            write_word(data, written, entry)
            written += entry >> np.uint64(SIZE_SHIFT) & np.uint64(7)
        starts[count] = written + one
        write_word(data, written, SPACE | END << 8 | SPACE << 16)
        written += np.uint64(2)
        count += one
    indptr[len(ends) - 1], starts[count] = count, written + one


@kernel
def shorten_runs(data: Array, starts: Array, count: int) -> None:
    """Cut, in place, each run of one byte in the shapes of `count` tokens to _LONGEST_RUN."""
    size, written, run, previous, token = starts[count], 0, 0, 0, 0
    for at in range(size):
        byte = data[np.uint64(written)] = data[at]
        run, previous = (run + 1) * (byte == previous), byte
        written += run < _LONGEST_RUN
        starts[np.uint64(token)] = written
        token += byte == SPACE


def encode(texts: Sequence[str]) -> list[bytes]:
    """Return texts in UTF-8, letting through any half of a surrogate pair."""
    try:
        return list(map(str.encode, texts))
    except UnicodeEncodeError:
        return [text.encode(errors="surrogatepass") for text in texts]


def require_size(size: int) -> None:
    """Refuse a document of more bytes than the limit."""
    if size > limits.DOCUMENT_BYTES:
        raise MaxentError(
            f"A document has {size:,} bytes of text, and the limit is {limits.DOCUMENT_BYTES:,}. Split it up."
        )


def _pack(pieces: list[bytes]) -> tuple[bytearray, Array]:
    sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
    require_size(int(sizes.max(initial=0)))
    return bytearray().join([*pieces, bytes(PADDING)]), offsets(sizes)


def _unstable(text: bytearray, ends: Array, case: Case) -> list[int]:
    table, flags, first = character_table(case), np.zeros(len(ends) - 1, np.uint8), 0
    while page := survey(np.frombuffer(text, np.uint8), ends[first:], table, flags[first:]):
        learn(table, page, case)
        first += int(flags[first:].argmax())
    return np.flatnonzero(flags).tolist()


def tokenise(texts: Sequence[str], case: Case = "folded") -> Tokens:
    """Split texts into normalised tokens."""
    pieces = encode(texts)
    text, ends = _pack(pieces)
    if not text.isascii() and (unstable := _unstable(text, ends, case)):
        mended = encode([normalised(texts[i], case) for i in unstable])
        _unstable(*_pack(mended), case)
        for i, piece in zip(unstable, mended, strict=True):
            pieces[i] = piece
        text, ends = _pack(pieces)
    most = len(text) + 2 * len(texts)
    data, starts = np.empty(2 * most + PADDING, np.uint8), np.empty(most, np.uint32)
    indptr = np.empty(len(texts) + 1, np.int64)
    split(np.frombuffer(text, np.uint8), ends, character_table(case), data, starts, indptr)
    count = indptr[-1]
    if case == "shape":
        shorten_runs(data, starts, count)
    return Tokens(data[: starts[count] + PADDING], starts[: count + 1], indptr, partial(align, texts))
