"""A table of rows × labels that need not be held whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import TypeVar

import numpy as np

from maxent._util.memory import require_memory
from maxent._util.threads import parallel_map
from maxent._util.types import Array

R = TypeVar("R")
# A block of this many cells stays in the cache, with its temporaries.
BLOCK_CELLS = 2**18


def row_spans(n_rows: int, n_labels: int) -> list[slice]:
    """Cut rows into the runs that make blocks. Even no rows make one."""
    step = max(BLOCK_CELLS // n_labels, 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows or 1, step)]


@dataclass(frozen=True, eq=False)
class Blocks:
    """A table of rows × labels in blocks of rows, each of which is held or else worked out whenever it is wanted."""

    n_labels: int
    sizes: Sequence[int]
    blocks: Sequence[Array | Callable[[], Array]]
    threads: int | None = 1

    @staticmethod
    def of(table: "Array | Blocks") -> "Blocks":
        """Cut an array into blocks, which are views of it."""
        if isinstance(table, Blocks):
            return table
        blocks = [table[rows] for rows in row_spans(*table.shape)]
        return Blocks(table.shape[1], list(map(len, blocks)), blocks)

    @staticmethod
    def joined(parts: Sequence["Blocks"]) -> "Blocks":
        """Put tables of the same labels one below the other."""
        sizes, blocks = [*chain(*(part.sizes for part in parts))], [*chain(*(part.blocks for part in parts))]
        return Blocks(parts[0].n_labels, sizes, blocks, parts[0].threads)

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def spans(self) -> list[slice]:
        """The rows of each block."""
        return [slice(*span) for span in pairwise(accumulate(self.sizes, initial=0))]

    def map(self, function: Callable[[slice, Array], R]) -> list[R]:
        """Return function(rows, block) for each block, which it must not change."""
        items = list(zip(self.spans, self.blocks, strict=True))
        return parallel_map(lambda item: function(item[0], worked_out(item[1])), items, self.threads)

    def by_row(self, function: Callable[[slice, Array], Array]) -> Array:
        """Lay end to end the arrays that function(rows, block) gives for each block's rows."""
        return np.concatenate(self.map(function))

    def whole(self) -> Array:
        """Return the table as one array."""
        table = empty_table(len(self), self.n_labels)
        self.map(table.__setitem__)
        return table

    def as_one(self) -> Array:
        """Return the table as an array that the caller may change. One block that is to be worked out is not copied."""
        return writable(self.blocks[0]) if len(self.blocks) == 1 else self.whole()

    def top(self, k: int) -> tuple[Array, Array]:
        """Return the columns and the values of each row's k largest cells, largest first and in a tie leftmost."""
        columns, values = zip(*self.map(lambda _, block: top_of(block, k)), strict=True)
        return np.concatenate(columns), np.concatenate(values)


def empty_table(n_rows: int, n_labels: int) -> Array:
    """Make room for a whole table of probabilities, or refuse one that memory cannot hold."""
    require_memory(8 * n_rows * n_labels, "Keeping every label's probability for every row", "Use predict_top.")
    return np.empty((n_rows, n_labels))


def worked_out(block: Array | Callable[[], Array]) -> Array:
    """Return a block as an array."""
    return block() if callable(block) else block


def writable(block: Array | Callable[[], Array]) -> Array:
    """Return a block as an array that the caller may change."""
    return block() if callable(block) else block.copy()


def top_of(block: Array, k: int) -> tuple[Array, Array]:
    """Return what `Blocks.top` does, for one array."""
    k, width = min(k, block.shape[1]), block.shape[1]
    cells = np.flatnonzero(block >= np.partition(block, -k, axis=1)[:, -k, None])
    cells = cells[np.lexsort((-block.take(cells), cells // width))]
    best = cells[np.searchsorted(cells // width, np.arange(len(block)))[:, None] + np.arange(k)]
    return best % width, block.take(best)
