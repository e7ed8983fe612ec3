"""How a text begins and ends, and how long it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from maxent._util.types import Array
from maxent.features.builtin.columns import binned, check_edges
from maxent.features.function import FUNCTIONS, Batch, Kind, TokenFunction, check_whole_number
from maxent.features.terms import Terms, room_for, slices_of
from maxent.kernels.jit import kernel


@kernel
def find_edges(
    tokens: Array, documents: Array, longest: int, from_end: bool, starts: Array, ends: Array, indptr: Array
) -> None:
    """Write where each document's first or last 1 to `longest` tokens start and end, and where its terms begin."""
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        first, last = documents[i] + 1, documents[i + 1] - 1
        for n in range(1, min(longest, last - first) + 1):
            starts[count] = tokens[last - n if from_end else first]
            ends[count] = tokens[last if from_end else first + n] - 1
            count += 1
        indptr[i + 1] = count


@dataclass(frozen=True, kw_only=True)
class Edge(TokenFunction):
    """The base of the functions that give one end of the text."""

    from_end: ClassVar[bool]

    count: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole_number(self.count, "count", 1, 8)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        tokens = self.tokens(batch)
        room = room_for(len(tokens) * self.count, len(tokens))
        find_edges(tokens.starts, tokens.indptr, self.count, self.from_end, *room)
        return [slices_of(tokens, *room)]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class FirstWords(Edge):
    """The first token, the first two, and so on up to `count`."""

    name = "first_words"
    from_end = False


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class LastWords(Edge):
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
