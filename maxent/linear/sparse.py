"""The sparse matrix that kernels read: compressed rows, with fixed dtypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from maxent._util.types import Array

_ENTRIES_PER_RANGE = 2**16


def offsets(sizes: Array) -> Array:
    """0 and the running totals of `sizes`."""
    result = np.zeros(len(sizes) + 1, np.int64)
    result[1:] = sizes
    np.cumsum(result, out=result)  # Summing while converting is several times slower.
    return result


def with_room(array: Array, used: int, needed: int, outlook: float) -> Array:
    """`array` if it holds `needed` items. Otherwise its first `used` in one of `outlook` times as many, whose
    untouched end takes no memory."""
    if needed <= len(array):
        return array
    larger = np.empty(int(needed * outlook), array.dtype)
    larger[:used] = array[:used]
    return larger


def ranges_of(starts: Array, sizes: Array) -> Array:
    """start, start + 1, … for each start and size, end to end."""
    ends = offsets(sizes)
    positions: Array = np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes)
    return positions


def cut(ends: Array, size: int) -> list[tuple[int, int]]:
    """Consecutive ranges of items, each of about `size`, given the items' running totals from 0."""
    edges = np.searchsorted(ends, np.arange(0, ends[-1], size)).tolist()
    return list(pairwise(sorted({0, *edges, len(ends) - 1})))


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row i has values[p] in column indices[p], for indptr[i] ≤ p < indptr[i + 1], and no column twice."""

    indptr: Array  # int64
    indices: Array  # uint32
    values: Array  # float32 or float64
    n_columns: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.indptr, self.indices, self.values

    def ranges(self, width: int = 1) -> list[tuple[int, int]]:
        """Ranges of rows that are each worth a hand-over to a thread, when an entry costs `width` operations."""
        size = _ENTRIES_PER_RANGE * 32 // min(max(width, 8), 64)
        if len(self.values) + 8 * len(self) < 1.5 * size:
            return [(0, len(self))]
        return cut(self.indptr + 8 * np.arange(len(self.indptr)), size)

    def with_values(self, values: Array) -> "SparseRows":
        return replace(self, values=values)

    def part(self, rows: slice) -> "SparseRows":
        """A view of a range of rows."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return SparseRows(indptr - indptr[0], self.indices[entries], self.values[entries], self.n_columns)

    def take(self, rows: Array) -> "SparseRows":
        return SparseRows.from_scipy(self.to_scipy()[rows])

    @staticmethod
    def stacked(parts: Sequence["SparseRows"]) -> "SparseRows":
        indptr = offsets(np.concatenate([np.diff(part.indptr) for part in parts]))
        indices, values = (
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.values for part in parts]),
        )
        return SparseRows(indptr, indices, values, parts[0].n_columns)

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        small = len(self.values) < 2**31
        indptr = self.indptr.astype(np.int32) if small else self.indptr
        indices = self.indices.view(np.int32) if small else self.indices.astype(np.int64)
        return csr_array((self.values, indices, indptr), shape=(len(self), self.n_columns))

    @staticmethod
    def from_scipy(matrix: Any) -> "SparseRows":
        """From a well-formed CSR matrix, sharing its memory where the dtypes allow."""
        dtype = np.float32 if matrix.dtype == np.float32 else np.float64
        indices = np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)
        indptr, values = np.require(matrix.indptr, np.int64, ["C", "W"]), np.require(matrix.data, dtype, ["C", "W"])
        return SparseRows(indptr, indices, values, matrix.shape[1])
