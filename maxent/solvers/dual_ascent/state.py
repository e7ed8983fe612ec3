"""The dual solver's distributions, and the weights that they imply, in float32 where that is precise enough."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from maxent.kernels.jit import Array, kernel
from maxent.kernels.lanes import LANES, padded
from maxent.kernels.threads import spread
from maxent.memory import release_freed_memory
from maxent.solvers.blocks import Block
from maxent.solvers.dual_ascent.anchors import Anchors
from maxent.solvers.dual_ascent.damping import damping_for
from maxent.solvers.dual_ascent.order import shuffled
from maxent.solvers.dual_ascent.sweep import sweep
from maxent.solvers.problem import Point, Problem
from maxent.spill import spilled_zeros

Distributions: TypeAlias = Callable[[slice], Array]

_ENTRIES_BETWEEN_SIGNALS = 2**28
_WORTH_RELEASING = 2**24
TINY = 1e-30
_LOOSENING = 10
# On a tall matrix each visit overshoots a little, which saves passes. Any share of the load above ½ still ascends.
_UNDERSTATED = 0.72
_LEAST_TOL_IN_FLOAT32, _MOST_LOAD_IN_FLOAT32 = 1e-5, 1e4


class State:
    """Each predicate's weights, and each row's distribution, are padded to whole lanes."""

    def __init__(
        self, problem: Problem, block: Block, start: Array, known: Distributions | None = None, firmness: float = 1.0
    ) -> None:
        """The distributions begin as those `known`, or else as `start` predicts them."""
        self.problem, self._unscaled_block, self._firmness = problem, block, firmness
        self._seeds = itertools.count(problem.seed * 1_000_003)
        pairs, centres, warm = problem.pairs, problem.penalty.centres, bool(known or start.any())
        self._damping = damping = damping_for(block, pairs, problem.penalty, firmness)
        self._parked: Array | None = None
        self.block = self._scaled_block()
        self.loads = self._loads()
        dense = pairs.starts is None and pairs.width > 1
        self.layout = replace(pairs, labels=pairs.first + padded(pairs.width)) if dense else pairs
        self.weights = _aligned_zeros((self.layout.size,), self.loads.dtype)
        self.gaps = self._for_each_row(1, np.float64).ravel()
        if centres is not None:
            self._set_weights(centres)
        places = start if warm or centres is None else centres
        self._anchors = damping and Anchors(damping, pairs, places, self.weights, self.layout.width)
        self._make_room()
        for rows, part in block.parts(pairs.labels):
            distributions = known(rows) if known else part.predict(pairs, start)[0] if warm else None
            self._begin(rows, part, distributions)
            if distributions is not None:
                self._add_pull(rows, part, distributions)

    @property
    def _precise(self) -> bool:
        return self.problem.tol < _LEAST_TOL_IN_FLOAT32

    def _scaled_block(self) -> Block:
        block = self._unscaled_block
        dtype = np.float64 if self._precise else block.matrix.values.dtype
        return self._damping.scaled(block, dtype) if self._damping else block

    def _loads(self) -> Array:
        """s_i·Σ_j x_ij²/l2, as rows × 1, or rows × labels where labels have different predicates."""
        block, pairs, matrix, loads = self.block, self.problem.pairs, self.block.matrix, np.empty(len(self.block))
        spread(lambda span: _row_squares(matrix.indptr, matrix.values, *span, loads), matrix.ranges(), block.threads)
        factor = (_UNDERSTATED if block.is_tall else 1) / self.problem.penalty.l2
        loads *= block.row_weights * factor
        dtype = np.float64 if self._precise or loads.max() > _MOST_LOAD_IN_FLOAT32 else np.float32
        if pairs.starts is None:
            return loads.astype(dtype)[:, None]
        by_label, ones = self._for_each_row(pairs.labels, dtype), np.ones(pairs.size)
        for rows, part in block.parts(pairs.labels):
            squares = replace(part, matrix=part.matrix.with_values(part.matrix.values**2)).scores(pairs, ones)
            by_label[rows] = squares * (part.row_weights * factor)[:, None]
        return by_label

    def _for_each_row(self, width: int, dtype: Any) -> Array:
        return (_aligned_zeros if self.block.in_memory else spilled_zeros)((len(self.block), width), dtype)

    def _make_room(self) -> None:
        lanes, dtype = padded(self.problem.pairs.labels), self.weights.dtype
        self.q, self.log_q = self._for_each_row(lanes, dtype), self._for_each_row(lanes, dtype)
        self._scratch = _aligned_zeros((3, lanes + 8), dtype)

    def _begin(self, rows: slice, part: Block, distributions: Array | None) -> None:
        """By default each row is certain of its label, which makes the weights 0."""
        q, log_q = self.q[rows], self.log_q[rows]
        if distributions is None:
            cells, log_q[:] = part.true_cells(q.shape[1]), math.log(TINY)
            q.ravel()[cells], log_q.ravel()[cells] = 1, 0
        else:
            q[:, : distributions.shape[1]] = distributions
            np.log(np.maximum(q, TINY, out=log_q), out=log_q)

    def _add_pull(self, rows: slice, part: Block, distributions: Array) -> None:
        """Add Σ s_i·x_i·(e_yi − q_i)ᵀ/l2 to the weights. `distributions` is overwritten."""
        labels, residuals = distributions.shape[1], np.zeros((len(part), self.layout.labels), self.weights.dtype)
        distributions.ravel()[part.true_cells(labels)] -= 1
        residuals[:, :labels] = distributions * (part.row_weights / -self.problem.penalty.l2)[:, None]
        self.layout.add_counts(self.block.matrix.part(rows), residuals, self.weights, self.block.threads)

    def _sweep(self, rows: Array, negligible: float) -> float:
        block, pairs, (width, starts, members) = self.block, self.problem.pairs, self.layout.layout
        stride = None if width == self.q.shape[1] == LANES else width
        return sweep(
            rows, *block.matrix.arrays, block.truth, block.row_weights, block.candidates, self.loads,
            1 / self.problem.penalty.l2, self.weights, stride, starts, members, pairs.first, pairs.labels,
            self.q, self.log_q, self.gaps, negligible, self._scratch,
        )  # fmt: skip

    def _distributions(self, rows: slice) -> Array:
        distributions = self.q[rows, : self.problem.pairs.labels].astype(np.float64)
        distributions /= np.einsum("ik->i", distributions)[:, None]
        return distributions

    def _own(self) -> Array:
        """The weights without their padding."""
        if self.layout.starts is not None:
            return self.weights
        return self.weights.reshape(-1, self.layout.width)[:, : self.problem.pairs.width]

    def _scales(self) -> Array | float:
        """As they multiply `_own`."""
        if not self._damping:
            return 1.0
        scales = self._damping.scales.astype(self.weights.dtype)
        return scales[:, None] if self.layout.starts is None else self.problem.pairs.repeat(scales)

    def _unscaled(self) -> Array:
        """The weights as the problem has them."""
        if self._parked is not None:
            return self._parked
        return np.multiply(self._own(), self._scales(), dtype=self.weights.dtype).ravel()

    def _set_weights(self, unscaled: Array) -> None:
        own = self._own()
        np.divide(unscaled.reshape(own.shape), self._scales(), out=own, dtype=own.dtype, casting="same_kind")

    def visit(self, rows: Array, negligible: float) -> float:
        """Improve each row's distribution, in random order. Return those rows' estimate of F."""
        rows = shuffled(rows, next(self._seeds), self.block.in_memory)
        # Python notices Ctrl-C only between kernel calls.
        parts = 1 + len(self.block.matrix.values) * padded(self.layout.width) // _ENTRIES_BETWEEN_SIGNALS
        return sum(self._sweep(part, negligible) for part in (np.array_split(rows, parts) if parts > 1 else [rows]))

    def tension(self) -> float:
        """The anchors' part of the duality gap."""
        return self.problem.penalty.l2 * self._anchors.tension(self.weights) if self._anchors else 0.0

    def go_on(self) -> None:
        """Get ready for another pass."""
        if self._parked is not None:
            self._set_weights(self._parked)
            self._parked, self.block = None, self._scaled_block()
        if self._anchors:
            self._anchors.move(self.weights)

    def loosened(self) -> "State":
        """The same distributions, with weaker ties to the anchors."""
        firmness = self._firmness / _LOOSENING
        return type(self)(self.problem, self._unscaled_block, self._unscaled(), self._distributions, firmness)

    def certify(self) -> Point:
        """Meanwhile the sweeps' copies of the weights and the matrix are let go, as memory is now at its peak."""
        self._parked = self._unscaled()
        self.weights, self.block = _aligned_zeros(self.weights.shape, self.weights.dtype), self._unscaled_block
        if self._parked.nbytes > _WORTH_RELEASING:
            release_freed_memory()
        return self.problem.bounded_by(self.block, self._parked, self._distributions)

    def as_it_is(self, objective: float, distance: float) -> Point:
        return Point(self._unscaled(), objective, distance * objective, distance, np.empty(0), 0)


@kernel
def _row_squares(indptr: Array, values: Array, first_row: int, last_row: int, squares: Array) -> None:
    for i in range(first_row, last_row):
        square = 0.0
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            square += values[p] * values[p]
        squares[i] = square


def _aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no lane straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)
