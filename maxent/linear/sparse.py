"""The sparse matrix that kernels read: compressed rows, with fixed dtypes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from maxent._util.types import Array

_ENTRIES_PER_RANGE = 2**16


def offsets(sizes: Array) -> Array:
    """Return 0 and the running totals of `sizes`."""
    result = np.zeros(len(sizes) + 1, np.int64)
    result[1:] = sizes
    np.cumsum(result, out=result)  # Summing while converting is several times slower.
    return result


def sorted_distinct(values: Array) -> Array:
    """Return what `np.unique` does. That hashes millions of integers twenty times slower than this sorts them."""
    ordered = np.sort(values)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def with_room(array: Array, used: int, needed: int, outlook: float) -> Array:
    """Return `array` if it holds `needed` items, or else its first `used` in one of `outlook` times as many."""
    if needed <= len(array):
        return array
    larger = np.empty(int(needed * outlook), array.dtype)
    larger[:used] = array[:used]
    return larger


def ranges_of(starts: Array, sizes: Array) -> Array:
    """Return start, start + 1, … for each start and size, end to end."""
    ends = offsets(sizes)
    positions: Array = np.arange(ends[-1]) + np.repeat(starts - ends[:-1], sizes)
    return positions


def equal_ranges(ends: Array, size: int) -> list[tuple[int, int]]:
    """Cut items into consecutive ranges that each have about `size`, given the items' running totals from 0."""
    edges = np.searchsorted(ends, np.arange(0, ends[-1], size)).tolist()
    return list(pairwise(sorted({0, *edges, len(ends) - 1})))


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A CSR matrix: row i has values[p] in column indices[p] for indptr[i] ≤ p < indptr[i + 1], no column twice."""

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
        """Cut the rows into ranges that are each worth handing to a thread, when an entry costs `width` operations."""
        size = _ENTRIES_PER_RANGE * 32 // min(max(width, 8), 64)
        if len(self.values) + 8 * len(self) < 1.5 * size:
            return [(0, len(self))]
        return equal_ranges(self.indptr + 8 * np.arange(len(self.indptr)), size)

    def with_values(self, values: Array) -> "SparseRows":
        """Return the same entries with other values."""
        return replace(self, values=values)

    def only(self, chosen: Array) -> "SparseRows":
        """Return the entries that a mask marks."""
        kept = np.flatnonzero(chosen)
        return SparseRows(np.searchsorted(kept, self.indptr), self.indices[kept], self.values[kept], self.n_columns)

    def part(self, rows: slice) -> "SparseRows":
        """Return a view of a range of rows."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return SparseRows(indptr - indptr[0], self.indices[entries], self.values[entries], self.n_columns)

    def take(self, rows: Array) -> "SparseRows":
        """Return a copy of some rows, in the order given."""
        return SparseRows.from_scipy(self.to_scipy()[rows])

    @cached_property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    @staticmethod
    def of_ones(indptr: Array, indices: Array, n_columns: int) -> "SparseRows":
        """Make a matrix whose entries are all 1."""
        return SparseRows(indptr, indices.astype(np.uint32), np.ones(len(indices), np.float32), n_columns)

    @staticmethod
    def stacked(parts: Sequence["SparseRows"]) -> "SparseRows":
        """Put matrices of the same columns one below the other."""
        indptr = offsets(np.concatenate([np.diff(part.indptr) for part in parts]))
        indices = np.concatenate([part.indices for part in parts])
        values = np.concatenate([part.values for part in parts])
        return SparseRows(indptr, indices, values, parts[0].n_columns)

    def to_scipy(self) -> Any:
        """Return the matrix as a SciPy CSR array, which shares its memory."""
        from scipy.sparse import csr_array

        small = len(self.values) < 2**31
        indptr = self.indptr.astype(np.int32) if small else self.indptr
        indices = self.indices.view(np.int32) if small else self.indices.astype(np.int64)
        return csr_array((self.values, indices, indptr), shape=(len(self), self.n_columns))

    @staticmethod
    def from_scipy(matrix: Any) -> "SparseRows":
        """Take over a well-formed CSR matrix, sharing its memory where the dtypes allow."""
        dtype = np.float32 if matrix.dtype == np.float32 else np.float64
        indices = np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)
        indptr, values = np.require(matrix.indptr, np.int64, ["C", "W"]), np.require(matrix.data, dtype, ["C", "W"])
        return SparseRows(indptr, indices, values, matrix.shape[1])


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Some documents as numbers: all that a linear model needs in order to score them."""

    matrix: SparseRows
    """Rows × predicates."""
    joint: SparseRows | None = None
    """Row i·n_labels + k holds the joint features f(x_i, k)."""
    candidates: Array | None = None
    """A mask of rows × labels: those that each row may take."""
    evidence: Array = field(default_factory=lambda: np.empty(0, np.float32))
    """For rows that came from documents, how much of each is known: see `maxent.features.weighting.weigh`."""

    @staticmethod
    def of(
        crossed: tuple[SparseRows, Array], joint: tuple[SparseRows, Array] | None, mask: Array | None
    ) -> "FeatureMatrix":
        """Combine rows and their evidence. A document with no other evidence has that of its joint features."""
        matrix, evidence = crossed
        if joint is not None and len(evidence):
            evidence = np.where(evidence > 0, evidence, joint[1].reshape(len(evidence), -1).max(axis=1))
        return FeatureMatrix(matrix, None if joint is None else joint[0], mask, evidence)

    def __len__(self) -> int:
        return len(self.matrix)

    def view(self, rows: slice, n_labels: int) -> "FeatureMatrix":
        """Return a view of a range of rows."""
        joint = None if self.joint is None else self.joint.part(slice(rows.start * n_labels, rows.stop * n_labels))
        candidates = None if self.candidates is None else self.candidates[rows]
        return FeatureMatrix(self.matrix.part(rows), joint, candidates, self.evidence[rows])

    @property
    def n_joint(self) -> int:
        """The number of joint features."""
        return 0 if self.joint is None else self.joint.n_columns
