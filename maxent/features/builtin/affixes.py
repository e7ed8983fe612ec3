"""The beginnings and endings of words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from maxent._util.types import Array
from maxent.features.function import FUNCTIONS, Batch, Kind, TokenFunction, check_range
from maxent.features.terms import Terms, room_for, slices_of
from maxent.kernels.jit import inline, kernel


@inline
def _next_character(data: Array, at: Any) -> Any:
    """Return the position of the UTF-8 character after the one at data[at]."""
    lead = data[np.uint64(at)]
    return at + 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@kernel
def find_affixes(
    data: Array, tokens: Array, documents: Array, shortest: int, longest: int, from_end: bool,
    starts: Array, ends: Array, indptr: Array,
) -> None:  # fmt: skip
    """Write where each word's first or last characters start and end, and where each document's begin."""
    count: Any = 0
    indptr[0] = 0
    for i in range(len(documents) - 1):
        for t in range(documents[i] + 1, documents[i + 1] - 1):
            opening, closing = np.int64(tokens[t]), np.int64(tokens[t + 1]) - 1
            start, end = (closing, closing) if from_end else (opening, opening)
            for n in range(1, longest + 1):
                if from_end:
                    start = max(start, opening) - 1
                    while data[start] & 0xC0 == 0x80:
                        start -= 1
                else:
                    end = _next_character(data, min(end, closing))
                starts[count], ends[count] = start, end
                count += (n >= shortest) & (start >= opening) & (end <= closing)
        indptr[i + 1] = count


@dataclass(frozen=True, kw_only=True)
class Affixes(TokenFunction):
    """The base of the functions that give one end of each word."""

    kinds = (Kind.FRAGMENTS,)
    from_end: ClassVar[bool]

    lengths: tuple[int, int] = (1, 4)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self.lengths, "lengths", 12)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        tokens, (shortest, longest) = self.tokens(batch), self.lengths
        room = room_for(len(tokens.starts) * (longest - shortest + 1), len(tokens))
        find_affixes(*tokens.arrays, shortest, longest, self.from_end, *room)
        return [slices_of(tokens, *room)]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Prefixes(Affixes):
    """The first characters of each word."""

    name = "prefixes"
    from_end = False


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Suffixes(Affixes):
    """The last characters of each word: a cheap stand-in for morphology."""

    name = "suffixes"
    from_end = True
