"""Smaller matrices with the same optimum.

Under a spherical L2 penalty, the predicates that occur in only one row act together as one column of value √Σv².
Most n-grams occur once, so this often leaves a third of the weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.intrinsics import choose
from maxent.kernels.jit import kernel
from maxent.kernels.simd import LANES, load, splat, store
from maxent.linear.sparse import SparseRows
from maxent.solvers.objective import pieces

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
    numbers = np.full(matrix.n_columns, _LEFT_OUT, np.uint32)
    numbers[columns] = np.arange(len(columns))
    indptr, room = np.zeros_like(matrix.indptr), len(matrix.values) + 1
    indices, values = np.empty(room, np.uint32), np.empty(room, matrix.values.dtype)
    _renumber(*matrix.arrays, numbers, indptr, indices, values)
    return SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(columns))


@kernel
def _fold(
    indptr: Array, indices: Array, values: Array, sources: Array, shares: Array, shared: int, inverse_lengths: Array,
    new_indptr: Array, new_indices: Array, new_values: Array,
) -> None:  # fmt: skip
    """`sources` numbers the shared columns, and is completed here: row i's lone columns become column shared + i.

    It and `shares` end in a spare cell, which takes the writes for shared columns, so that the loop has no branch.
    """
    kept, spare = np.uint64(0), len(sources) - 1
    for i in range(len(indptr) - 1):
        squares = 0.0
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            source, value = sources[indices[p]], np.float64(values[p])
            lone = source == _LEFT_OUT
            new_indices[kept], new_values[kept] = source, value
            kept += np.uint64(not lone)
            cell = np.uint64(choose(lone, indices[p], spare))
            sources[cell], shares[cell] = shared + i, value
            squares += value * value * lone
        length = math.sqrt(squares)
        new_indices[kept], new_values[kept] = shared + i, length
        inverse_lengths[shared + i] = 1 / length if length > 0 else 0
        kept += np.uint64(length > 0)
        new_indptr[i + 1] = kept


@kernel
def _unfold(folded: Array, width: int, sources: Array, shares: Array, inverse_lengths: Array, weights: Array) -> None:
    for j in range(len(sources)):
        if sources[j] != _LEFT_OUT:
            source, share = np.int64(sources[j]) * width, splat(shares[j] * inverse_lengths[sources[j]], weights)
            for k in range(0, width, LANES):
                store(weights, j * width + k, width - k, share * load(folded, source + k, width - k))


@dataclass(frozen=True, eq=False)
class Folding:
    matrix: SparseRows
    sources: Array  # The folded column from which each original one takes its weights.
    shares: Array  # Its part in that column.
    inverse_lengths: Array  # For each folded column, 1 over the length of those parts.

    def unfold(self, folded: Array, width: int, joint: int, threads: int) -> Array:
        weights = np.zeros(len(self.sources) * width + joint)

        def unfold(part: slice) -> None:
            _unfold(
                folded,
                width,
                self.sources[part],
                self.shares[part],
                self.inverse_lengths,
                weights[part.start * width :],
            )

        parallel_map(unfold, pieces(len(self.sources)), threads)
        weights[len(weights) - joint :] = folded[len(folded) - joint :]
        return weights


def fold(matrix: SparseRows) -> Folding | None:
    """None where folding would save too little."""
    if matrix.n_columns < 4 * len(matrix):
        return None
    uses = np.zeros(matrix.n_columns, np.uint8)
    _count_uses(matrix.indices, uses)
    shared = np.flatnonzero(uses > 1)
    if len(shared) + len(matrix) > 0.7 * matrix.n_columns:
        return None
    sources, shares = np.full(matrix.n_columns + 1, _LEFT_OUT, np.uint32), np.ones(matrix.n_columns + 1)
    sources[shared] = np.arange(len(shared))
    indptr, room = np.zeros_like(matrix.indptr), len(matrix.values) + 1
    # Values stay in float64, so that the folded column is exact and the certificate holds for the original matrix.
    indices, values = np.empty(room, np.uint32), np.empty(room)
    inverse_lengths = np.ones(len(shared) + len(matrix))
    _fold(*matrix.arrays, sources, shares, len(shared), inverse_lengths, indptr, indices, values)
    folded = SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(inverse_lengths))
    return Folding(folded, sources[:-1], shares[:-1], inverse_lengths)
