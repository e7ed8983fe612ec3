"""Text to tokens, in one compiled pass over UTF-8.

Text is normalised (NFKC) and case-folded. Letters, digits and their marks run together. Every other visible character
is a token by itself, as is each character of a script written without spaces.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from maxent import limits
from maxent.errors import MaxentError
from maxent.features import characters
from maxent.features.characters import KNOWN, NEXT_SHIFT, OPENS_SHIFT, PAGE_BITS, SIZE_SHIFT, STABLE, Case
from maxent.features.places import align
from maxent.features.tokens import END, PADDING, SPACE, START, Tokens
from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.machine import read_word, write_word
from maxent.kernels.sparse import offsets

VERSION = 2
# How each version folds case, which is all that they differ in. A model keeps the version that it was trained with.
FOLDINGS: dict[int, Case] = {1: "unicode_folded", VERSION: "folded"}
_HIGH_BITS = np.uint64(0x8080808080808080)


@inline
def _decode(text: Array, at: int | np.int64) -> tuple[int, int]:
    """The code point of a character of several bytes, and their number."""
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
                at += 1 if read_word(text, at) & _HIGH_BITS else 8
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


def encode(texts: Sequence[str]) -> list[bytes]:
    try:
        return list(map(str.encode, texts))
    except UnicodeEncodeError:
        return [text.encode(errors="surrogatepass") for text in texts]


def require_size(size: int) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise MaxentError(
            f"A document has {size:,} bytes of text, and the limit is {limits.DOCUMENT_BYTES:,}. Split it up."
        )


def _pack(pieces: list[bytes]) -> tuple[bytearray, Array]:
    sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
    require_size(int(sizes.max(initial=0)))
    return bytearray().join([*pieces, bytes(PADDING)]), offsets(sizes)


def _unstable(text: bytearray, ends: Array, case: Case) -> list[int]:
    table, flags, first = characters.character_table(case), np.zeros(len(ends) - 1, np.uint8), 0
    while page := survey(np.frombuffer(text, np.uint8), ends[first:], table, flags[first:]):
        characters.learn(table, page, case)
        first += int(flags[first:].argmax())
    return np.flatnonzero(flags).tolist()


def tokenise(texts: Sequence[str], case: Case = "folded") -> Tokens:
    pieces = encode(texts)
    text, ends = _pack(pieces)
    if not text.isascii() and (unstable := _unstable(text, ends, case)):
        mended = encode([characters.normalised(texts[i], case) for i in unstable])
        _unstable(*_pack(mended), case)
        for i, piece in zip(unstable, mended, strict=True):
            pieces[i] = piece
        text, ends = _pack(pieces)
    most = len(text) + 2 * len(texts)
    data, starts = np.empty(2 * most + PADDING, np.uint8), np.empty(most, np.uint32)
    indptr = np.empty(len(texts) + 1, np.int64)
    split(np.frombuffer(text, np.uint8), ends, characters.character_table(case), data, starts, indptr)
    count = indptr[-1]
    return Tokens(data[: starts[count] + PADDING], starts[: count + 1], indptr, partial(align, texts))
