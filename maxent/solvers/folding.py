"""Smaller matrices with the same optimum.

Under a spherical L2 penalty, the predicates that occur in only one row act together as one column of value √Σv².
Most n-grams occur once, so this often leaves a third of the weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxent.kernels.jit import Array, kernel
from maxent.kernels.sparse import SparseRows
from maxent.kernels.threads import spread
from maxent.solvers.vectors import pieces

_LEFT_OUT = 2**32 - 1


@kernel
def _count_uses(indices: Array, uses: Array) -> None:
    for p in range(len(indices)):
        uses[indices[p]] = min(uses[indices[p]] + 1, 2)


@kernel
def _renumber(
    indptr: Array,
    indices: Array,
    values: Array,
    numbers: Array,
    new_indptr: Array,
    new_indices: Array,
    new_values: Array,
) -> None:
    kept = np.uint64(0)
    for i in range(len(indptr) - 1):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            new_indices[kept], new_values[kept] = numbers[indices[p]], values[p]
            kept += np.uint64(numbers[indices[p]] != _LEFT_OUT)
        new_indptr[i + 1] = kept


def keep_columns(matrix: SparseRows, columns: Array) -> SparseRows:
    numbers = np.full(matrix.columns, _LEFT_OUT, np.uint32)
    numbers[columns] = np.arange(len(columns))
    indptr, room = np.zeros_like(matrix.indptr), len(matrix.values) + 1
    indices, values = np.empty(room, np.uint32), np.empty(room, matrix.values.dtype)
    _renumber(*matrix.arrays, numbers, indptr, indices, values)
    return SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(columns))


@kernel
def _fold(
    indptr: Array, indices: Array, values: Array, sources: Array, shares: Array, shared: int, lone: Array,
    new_indptr: Array, new_indices: Array, new_values: Array,
) -> None:  # fmt: skip
    """`sources` numbers the shared columns, and is completed here: row i's lone columns become column shared + i."""
    kept = np.uint64(0)
    for i in range(len(indptr) - 1):
        found = np.uint64(0)
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            source = sources[indices[p]]
            new_indices[kept], new_values[kept], lone[found] = source, values[p], p
            kept += np.uint64(source != _LEFT_OUT)
            found += np.uint64(source == _LEFT_OUT)
        squares = 0.0
        for p in lone[:found]:
            squares += np.float64(values[p]) ** 2
        if squares > 0:
            new_indices[kept], new_values[kept] = shared + i, math.sqrt(squares)
            for p in lone[:found]:
                sources[indices[p]], shares[indices[p]] = shared + i, values[p] / math.sqrt(squares)
            kept += np.uint64(1)
        new_indptr[i + 1] = kept


@kernel
def _unfold(folded: Array, width: int, sources: Array, shares: Array, weights: Array) -> None:
    for j in range(len(sources)):
        if sources[j] != _LEFT_OUT:
            for k in range(np.uint64(width)):
                weights[j, k] = shares[j] * folded[sources[j], k]


@dataclass(frozen=True, eq=False)
class Folding:
    matrix: SparseRows
    sources: Array  # The folded column from which each original one takes its weights.
    shares: Array  # The multiple of them that it takes.

    def unfold(self, folded: Array, width: int, joint: int, threads: int) -> Array:
        weights = np.zeros(len(self.sources) * width + joint)
        source, target = (each[: len(each) - joint].reshape(-1, width) for each in (folded, weights))
        parts = pieces(len(self.sources))
        spread(lambda part: _unfold(source, width, self.sources[part], self.shares[part], target[part]), parts, threads)
        weights[target.size :] = folded[source.size :]
        return weights


def fold(matrix: SparseRows) -> Folding | None:
    """None where folding would save too little."""
    if matrix.columns < 4 * len(matrix):
        return None
    uses = np.zeros(matrix.columns, np.uint8)
    _count_uses(matrix.indices, uses)
    shared = np.flatnonzero(uses > 1)
    if len(shared) + len(matrix) > 0.7 * matrix.columns:
        return None
    sources, shares = np.full(matrix.columns, _LEFT_OUT, np.uint32), np.ones(matrix.columns)
    sources[shared] = np.arange(len(shared))
    indptr, room = np.zeros_like(matrix.indptr), len(matrix.values) + 1
    # Values stay in float64, so that the folded column is exact and the certificate holds for the original matrix.
    indices, values = np.empty(room, np.uint32), np.empty(room)
    lone = np.empty(np.diff(matrix.indptr).max() + 1, np.uint64)
    _fold(*matrix.arrays, sources, shares, len(shared), lone, indptr, indices, values)
    return Folding(
        SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(shared) + len(matrix)), sources, shares
    )
