"""Word and character n-grams, and pairs of nearby words, found as slices of the tokens' buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.features.function import FUNCTIONS, Batch, Kind, TokenFunction, check_range, check_whole_number
from maxent.features.keys import count_terms
from maxent.features.terms import Terms, copy_bytes, room_for, slices_of
from maxent.features.text.alignment import Places, placed
from maxent.features.text.tokeniser import HIGH_BITS, SPACE, Tokens
from maxent.features.weighting import logged
from maxent.kernels.intrinsics import choose, read_word, trailing_zeros
from maxent.kernels.jit import inline, kernel

_ONES, _SPACES = (np.uint64(0x0101010101010101 * byte) for byte in (1, SPACE))


@kernel
def find_word_ngrams(
    tokens: Array, documents: Array, shortest: int, longest: int, markers: bool, starts: Array, ends: Array,
    indptr: Array,
) -> None:  # fmt: skip
    """Write where each word n-gram starts and ends in the tokens' buffer, and where each document's begin."""
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        for n in range(shortest, longest + 1):
            inset = 0 if markers and n > 1 and documents[i + 1] - documents[i] > 2 else 1
            first = documents[i] + inset
            found = max(documents[i + 1] - inset - n + 1 - first, 0)
            for t in range(found):
                starts[np.uint64(count + t)] = tokens[np.uint64(first + t)]
                ends[np.uint64(count + t)] = tokens[np.uint64(first + t + n)] - 1
            count += found
        indptr[i + 1] = count


@inline
def write_char_ngrams(
    data: Array, start: int, end: int, shortest: int, longest: int, starts: Array, ends: Array, count: int, edges: Array
) -> int:
    """Write from `count` where each n-gram of the word data[start:end], between its spaces, starts and ends.

    Return the new count. `edges` is scratch, with room for the word's bytes and three more.
    """
    size = 0
    for at in range(np.int64(start) - 1, np.int64(end) + 2):
        edges[np.uint64(size)] = at
        size += data[np.uint64(at)] & 0xC0 != 0x80
    for n in range(shortest, min(longest + 1, size)):
        inset = int(n == 1)  # A space by itself is no n-gram.
        for k in range(size - n - 2 * inset):
            starts[np.uint64(count + k)], ends[np.uint64(count + k)] = (
                edges[np.uint64(k + inset)],
                edges[np.uint64(k + inset + n)],
            )
        count += size - n - 2 * inset
    return count


@kernel
def find_char_ngrams(
    data: Array, tokens: Array, documents: Array, shortest: int, longest: int, starts: Array, ends: Array,
    indptr: Array, edges: Array,
) -> None:  # fmt: skip
    """Write where each token's character n-grams start and end, and where each document's begin."""
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        for t in range(documents[i] + 1, documents[i + 1] - 1):
            count = write_char_ngrams(data, tokens[t], tokens[t + 1] - 1, shortest, longest, starts, ends, count, edges)
        indptr[i + 1] = count


@kernel
def _find_char_ngrams_by_word(
    data: Array, word_starts: Array, word_ends: Array, counts: Array, spans: Array, shortest: int, longest: int,
    starts: Array, ends: Array, indptr: Array, edges: Array, values: Array,
) -> None:  # fmt: skip
    """Do the same for the distinct words from spans[2i] to spans[2i + 1], and give each n-gram its word's value."""
    count = indptr[0] = 0
    for i in range(len(spans) // 2):
        for t in range(spans[2 * i], spans[2 * i + 1]):
            first = count
            count = write_char_ngrams(data, word_starts[t], word_ends[t], shortest, longest, starts, ends, count, edges)
            for p in range(np.uint64(first), np.uint64(count)):
                values[p] = logged(counts[t])
        indptr[i + 1] = count


def word_ngrams(tokens: Tokens, shortest: int = 1, longest: int = 1, markers: bool = False) -> Terms:
    """Return the word n-grams of some documents' tokens."""
    room = room_for(len(tokens.starts) * (longest - shortest + 1), len(tokens))
    find_word_ngrams(tokens.starts, tokens.indptr, shortest, longest, markers, *room)
    return slices_of(tokens, *room)


def char_ngrams(tokens: Tokens, shortest: int, longest: int, per_word: bool) -> Terms:
    """Return the character n-grams of some documents' tokens, or those of each distinct one at 1 + log(its count)."""
    room = room_for(len(tokens.data) * (longest - shortest + 1), len(tokens))
    edges = np.empty(len(tokens.data), np.uint32)
    if not per_word:
        find_char_ngrams(*tokens.arrays, shortest, longest, *room, edges)
        return slices_of(tokens, *room)
    found, values = count_terms([words := word_ngrams(tokens)], len(tokens)), np.empty(len(room[0]), np.float32)
    distinct = words.starts.take(found.firsts), words.ends.take(found.firsts), found.counts, found.spans[0]
    _find_char_ngrams_by_word(tokens.data, *distinct, shortest, longest, *room, edges, values)
    return replace(slices_of(tokens, *room), values=values[: room[2][-1]])


@dataclass(frozen=True, kw_only=True)
class TokenNgrams(TokenFunction):
    """The base of the functions that give n-grams of tokens."""

    ngrams: tuple[int, int] = (1, 2)
    markers: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.ngrams, "ngrams", 8)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [word_ngrams(self.tokens(batch), *self.ngrams, bool(self.markers))]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Words(TokenNgrams):
    """Word n-grams. With markers, those of two words or more include the text's start and end."""

    name = "words"


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Chars(TokenFunction):
    """Character n-grams inside words, with a space for each word boundary."""

    name = "chars"

    ngrams: tuple[int, int] = (2, 5)
    per_word: bool | None = None
    """Whether repeats are counted by word, so that a word adds the same vector to any text and a model can add up its
    weights once. Training turns it on under the informative weighting."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.ngrams, "ngrams", 12)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [char_ngrams(self.tokens(batch), *self.ngrams, bool(self.per_word))]

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        """Turn `per_word` off for a model file that does not mention it, since that was trained without it."""
        return super().linked(({"per_word": False} if resolver.stored else {}) | options, resolver)

    def by_word_if_unset(self) -> "Chars":
        """Return the function with `per_word` on, unless the user has set it."""
        return replace(self, per_word=True) if self.per_word is None else self

    @cached_property
    def by_token(self) -> "Chars":
        """The function that gives the n-grams of every token, repeated ones too."""
        return replace(self, per_word=False)

    @property
    def kinds(self) -> tuple[Kind, ...]:  # type: ignore[override]
        return (Kind.FRAGMENTS_BY_WORD if self.per_word else Kind.FRAGMENTS,)


@inline
def _follows(data: Array, left: np.int64, right: np.int64) -> bool:
    """Return whether one token comes after another, by their first differing byte. Each ends at a space."""
    while True:
        ours, theirs = read_word(data, left), read_word(data, right)
        unspaced = ours ^ _SPACES
        # The lowest bit here lies in the first byte that differs or is a space.
        stops = (ours ^ theirs) | ((unspaced - _ONES) & ~unspaced & HIGH_BITS)
        if stops:
            shift = trailing_zeros(stops) & np.uint64(56)
            return bool(ours >> shift & np.uint64(255) > theirs >> shift & np.uint64(255))
        left, right = left + 8, right + 8


@kernel
def find_pairs(documents: Array, nearest: int, farthest: int, lefts: Array, rights: Array, indptr: Array) -> None:
    """Write the two tokens of each pair of nearby words, and where each document's pairs begin."""
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        first, last = documents[i] + 1, documents[i + 1] - 1
        for distance in range(nearest, min(farthest + 1, last - first)):
            for t in range(last - first - distance):
                lefts[np.uint64(count + t)], rights[np.uint64(count + t)] = first + t, first + t + distance
            count += last - first - distance
        indptr[i + 1] = count


@kernel
def _name_pairs(
    data: Array, tokens: Array, lefts: Array, rights: Array, ordered: bool, joined: Array, edges: Array
) -> None:
    """Write the words of pair t into `joined` from edges[t]. Unless they are `ordered`, they go in order of bytes."""
    at = edges[0] = 0
    for t in range(len(edges) - 1):
        swap = not ordered and _follows(data, np.int64(tokens[lefts[t]]), np.int64(tokens[rights[t]]))
        left, right = np.uint32(choose(swap, rights[t], lefts[t])), np.uint32(choose(swap, lefts[t], rights[t]))
        at = copy_bytes(data, tokens[left], tokens[left + np.uint32(1)], joined, at)
        edges[t + 1] = at = copy_bytes(data, tokens[right], tokens[right + np.uint32(1)] - 1, joined, at)


def _pairs(tokens: Tokens, nearest: int, farthest: int, ordered: bool) -> Terms:
    distances = farthest - nearest + 1
    lefts, rights, indptr = room_for(len(tokens.starts) * distances, len(tokens))
    find_pairs(tokens.indptr, nearest, farthest, lefts, rights, indptr)
    joined, edges = np.empty(2 * distances * len(tokens.data), np.uint8), np.empty(indptr[-1] + 1, np.uint32)
    _name_pairs(tokens.data, tokens.starts, lefts, rights, ordered, joined, edges)

    def locate(terms: Array) -> Places:
        return placed(np.arange(2 * len(terms)) % len(terms), tokens.spans[np.append(lefts[terms], rights[terms])])

    return Terms(joined, edges[:-1], edges[1:], indptr, locate=locate)


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Skipgrams(TokenFunction):
    """Two words in order, with from one to `skip` words between them."""

    name = "skipgrams"

    skip: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole_number(self.skip, "skip", 1, 20)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [_pairs(self.tokens(batch), 2, self.skip + 1, ordered=True)]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class WordPairs(TokenFunction):
    """Two words in either order, at most `window` words apart."""

    name = "word_pairs"

    window: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole_number(self.window, "window", 1, 50)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [_pairs(self.tokens(batch), 1, self.window, ordered=False)]
