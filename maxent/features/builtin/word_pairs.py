"""Two words that are near each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maxent.features.batch import Batch
from maxent.features.function import register, within
from maxent.features.places import Place
from maxent.features.terms import Terms, copy_bytes, room_for
from maxent.features.tokenising import TokenFunction
from maxent.features.tokens import SPACE, Tokens
from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.machine import choose


@inline
def _follows(data: Array, left: np.int64, right: np.int64) -> bool:
    """A fixed order on tokens, by their first differing byte. Each ends at a space."""
    while data[left] == data[right] and data[left] != SPACE:
        left, right = left + 1, right + 1
    return bool(data[left] > data[right])


@kernel
def find_pairs(
    data: Array, tokens: Array, documents: Array, nearest: int, farthest: int, ordered: bool,
    joined: Array, sources: Array, starts: Array, ends: Array, indptr: Array,
) -> None:  # fmt: skip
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

    def locate(term: int) -> list[Place]:
        return sorted(place for token in sources[2 * term : 2 * term + 2] if (place := tokens.places[token]))

    return Terms(joined, starts[: indptr[-1]], ends[: indptr[-1]], indptr, locate=locate)


@register
@dataclass(frozen=True, kw_only=True)
class Skipgrams(TokenFunction):
    """Two words in order, with from one to `skip` words between them."""

    name = "skipgrams"

    skip: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self.skip, "skip", 1, 20)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [_pairs(self.tokens(batch), 2, self.skip + 1, ordered=True)]


@register
@dataclass(frozen=True, kw_only=True)
class WordPairs(TokenFunction):
    """Two words in either order, at most `window` words apart."""

    name = "word_pairs"

    window: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self.window, "window", 1, 50)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [_pairs(self.tokens(batch), 1, self.window, ordered=False)]
