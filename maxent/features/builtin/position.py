"""How a text begins and ends, and how long it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from maxent.features.builtin.columns import binned, check_edges
from maxent.features.function import FUNCTIONS, Batch, Kind, TokenFunction, check_whole_number
from maxent.features.terms import Terms, slices_of
from maxent.linear.sparse import offsets, ranges_of


@dataclass(frozen=True, kw_only=True)
class _Edge(TokenFunction):
    from_end: ClassVar[bool]

    count: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole_number(self.count, "count", 1, 8)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        tokens = self.tokens(batch)
        sizes = np.minimum(tokens.sizes, self.count)
        lengths = ranges_of(np.ones_like(sizes), sizes)
        edges = np.repeat(tokens.indptr[1:] - 1 if self.from_end else tokens.indptr[:-1] + 1, sizes)
        first, last = (edges - lengths, edges) if self.from_end else (edges, edges + lengths)
        return [slices_of(tokens, tokens.starts[first], tokens.starts[last] - 1, offsets(sizes))]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class FirstWords(_Edge):
    """The first token, the first two, and so on up to `count`."""

    name = "first_words"
    from_end = False


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class LastWords(_Edge):
    """The last token, the last two, and so on up to `count`."""

    name = "last_words"
    from_end = True


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Length(TokenFunction):
    """The number of tokens, in bins that start at each of `bins`: by default, at each power of two."""

    name = "length"
    kinds = (Kind.MEASURED,)
    quotes_text = False

    bins: tuple[int, ...] = tuple(2**power for power in range(13))

    def __post_init__(self) -> None:
        super().__post_init__()
        check_edges(self.bins)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return [binned(self.tokens(batch).sizes, self.bins)]
