"""Word and character n-grams, and pairs of nearby words, found as slices of the tokens' buffer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.features.function import FUNCTIONS, Batch, Kind, TokenFunction, check_range, check_whole_number
from maxent.features.terms import Terms, copy_bytes, room_for, slices_of
from maxent.features.text.alignment import Span
from maxent.features.text.tokeniser import SPACE, Tokens
from maxent.kernels.intrinsics import choose
from maxent.kernels.jit import inline, kernel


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
def next_character(data: Array, at: Any) -> Any:
    """Return the position of the UTF-8 character after the one at data[at]."""
    lead = data[np.uint64(at)]
    return at + 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@kernel
def find_char_ngrams(
    data: Array, tokens: Array, documents: Array, shortest: int, longest: int, starts: Array, ends: Array, indptr: Array
) -> None:
    """Write where each character n-gram starts and ends, within each word and the spaces on its two sides."""
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        for t in range(documents[i] + 1, documents[i + 1] - 1):
            opening, closing = np.int64(tokens[t]) - 1, np.int64(tokens[t + 1])
            start = opening
            while start < closing:
                end = start
                for n in range(1, longest + 1):
                    end = next_character(data, min(end, closing))
                    starts[np.uint64(count)], ends[np.uint64(count)] = start, end
                    count += (n >= shortest) & (end <= closing) & ((n > 1) | ((start > opening) & (end < closing)))
                start = next_character(data, start)
        indptr[i + 1] = count


def word_ngrams(tokens: Tokens, shortest: int = 1, longest: int = 1, markers: bool = False) -> Terms:
    """Return the word n-grams of some documents' tokens."""
    room = room_for(len(tokens.starts) * (longest - shortest + 1), len(tokens))
    find_word_ngrams(tokens.starts, tokens.indptr, shortest, longest, markers, *room)
    return slices_of(tokens, *room)


def char_ngrams(tokens: Tokens, shortest: int, longest: int) -> Terms:
    """Return the character n-grams of some documents' tokens."""
    room = room_for(len(tokens.data) * (longest - shortest + 1), len(tokens))
    find_char_ngrams(*tokens.arrays, shortest, longest, *room)
    return slices_of(tokens, *room)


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
    kinds = (Kind.FRAGMENTS,)

    ngrams: tuple[int, int] = (2, 5)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.ngrams, "ngrams", 12)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [char_ngrams(self.tokens(batch), *self.ngrams)]


@inline
def _follows(data: Array, left: np.int64, right: np.int64) -> bool:
    """Return whether one token comes after another, by their first differing byte. Each ends at a space."""
    while data[left] == data[right] and data[left] != SPACE:
        left, right = left + 1, right + 1
    return bool(data[left] > data[right])


@kernel
def find_pairs(
    data: Array, tokens: Array, documents: Array, nearest: int, farthest: int, ordered: bool,
    joined: Array, sources: Array, starts: Array, ends: Array, indptr: Array,
) -> None:  # fmt: skip
    """Write each pair of nearby words into `joined`, with where it starts and ends and the tokens that it came from."""
    count = at = indptr[0] = 0
    for i in range(len(documents) - 1):
        for distance in range(nearest, farthest + 1):
            for t in range(documents[i] + 1, documents[i + 1] - 1 - distance):
                swap = not ordered and _follows(data, np.int64(tokens[t]), np.int64(tokens[t + distance]))
                left, right = choose(swap, t + distance, t), choose(swap, t, t + distance)
                starts[count], sources[2 * count], sources[2 * count + 1] = at, left, right
                at = copy_bytes(data, tokens[left], tokens[left + 1], joined, at)
                ends[count] = at = copy_bytes(data, tokens[right], tokens[right + 1] - 1, joined, at)
                count += 1
        indptr[i + 1] = count


def _pairs(tokens: Tokens, nearest: int, farthest: int, ordered: bool) -> Terms:
    distances = farthest - nearest + 1
    starts, ends, indptr = room_for(len(tokens.starts) * distances, len(tokens))
    joined, sources = np.empty(2 * distances * len(tokens.data), np.uint8), np.empty(2 * len(starts), np.uint32)
    find_pairs(*tokens.arrays, nearest, farthest, ordered, joined, sources, starts, ends, indptr)

    def locate(term: int) -> list[Span]:
        return sorted(place for token in sources[2 * term : 2 * term + 2] if (place := tokens.spans[token]))

    return Terms(joined, starts[: indptr[-1]], ends[: indptr[-1]], indptr, locate=locate)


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
