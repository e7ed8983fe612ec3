"""The dual solver's distributions, and the weights that they imply, in float32 where that is precise enough."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.lanes import padded
from maxent.solvers.blocks import Block
from maxent.solvers.dual_sweep import row_loads, sweep
from maxent.solvers.dual_two_labels import sweep_two_labels
from maxent.solvers.problem import Point, Problem

_ENTRIES_BETWEEN_SIGNALS = 2**28
# Each visit overshoots a little, which saves passes when rows outnumber columns. Any share above ½ still ascends.
_UNDERSTATED = 0.78
_TINY = 1e-30


class State:
    """Each predicate's weights, and each row's distribution, are padded to whole lanes."""

    def __init__(self, problem: Problem, block: Block, start: Array) -> None:
        self.problem, self.block = problem, block
        pairs, penalty, matrix = problem.pairs, problem.penalty, block.matrix
        self.pulls = matrix.values
        if penalty.precisions is not None:
            precisions = np.ones(pairs.predicates)
            precisions[pairs.repeat(np.arange(pairs.predicates))] = penalty.precisions
            self.pulls = (matrix.values * (penalty.l2 / precisions)[matrix.indices]).astype(matrix.values.dtype)
        loads = row_loads(block, pairs, self.pulls) * (_UNDERSTATED / penalty.l2)
        self.loads = loads.astype(np.float32 if problem.tol >= 1e-5 and loads.max() < 1e4 else np.float64)
        dense = pairs.starts is None and pairs.width > 1
        self.layout = replace(pairs, labels=pairs.first + padded(pairs.width)) if dense else pairs
        self.weights, self.gaps = _aligned_zeros((self.layout.size,), self.loads.dtype), np.zeros(len(block))
        if penalty.centres is not None:
            self._own(self.weights)[:] = self._shaped(penalty.centres)
        if not start.any():
            self._begin(None)
            return
        distributions = block.predict(pairs, start)[0]
        self._begin(distributions)
        residuals = np.zeros((len(block), self.layout.labels), self.weights.dtype)
        distributions.ravel()[block.true_cells(pairs.labels)] -= 1
        residuals[:, : pairs.labels] = distributions * (block.row_weights / -penalty.l2)[:, None]
        self.layout.add_counts(matrix.with_values(self.pulls), residuals, self.weights, block.threads)

    def _begin(self, distributions: Array | None) -> None:
        """By default each row is certain of its label, which makes the weights 0."""
        labels, shape = self.problem.pairs.labels, (len(self.block), padded(self.problem.pairs.labels))
        self.q, self.log_q = _aligned_zeros(shape, self.weights.dtype), _aligned_zeros(shape, self.weights.dtype)
        if distributions is None:
            self.q.ravel()[self.block.true_cells(shape[1])] = 1
        else:
            self.q[:, :labels] = distributions
        np.log(np.maximum(self.q, _TINY, out=self.log_q), out=self.log_q)

    def _sweep(self, rows: Array, negligible: float) -> float:
        block, pairs = self.block, self.problem.pairs
        scratch = _aligned_zeros((3, self.q.shape[1] + 8), self.q.dtype)
        return sweep(
            rows, *block.matrix.arrays, self.pulls, block.truth, block.row_weights, block.candidates, self.loads,
            1 / self.problem.penalty.l2, self.weights, *self.layout.layout, pairs.first, pairs.labels,
            self.q, self.log_q, self.gaps, negligible, scratch,
        )  # fmt: skip

    def _distributions(self) -> Array:
        distributions = self.q[:, : self.problem.pairs.labels].astype(np.float64)
        distributions /= np.einsum("ik->i", distributions)[:, None]
        return distributions

    def _shaped(self, weights: Array) -> Array:
        return weights if self.layout.starts is not None else weights.reshape(-1, self.problem.pairs.width)

    def _own(self, weights: Array) -> Array:
        """Without the padding."""
        if self.layout.starts is not None:
            return weights
        return weights.reshape(-1, self.layout.width)[:, : self.problem.pairs.width]

    def visit(self, rows: Array, negligible: float) -> float:
        """Improve each row's distribution in turn. Return those rows' estimate of F."""
        # Python notices Ctrl-C only between kernel calls.
        parts = 1 + len(self.pulls) * padded(self.layout.width) // _ENTRIES_BETWEEN_SIGNALS
        return sum(self._sweep(part, negligible) for part in (np.array_split(rows, parts) if parts > 1 else [rows]))

    def certify(self) -> Point:
        """Rebuild the weights from the distributions in float64, which also clears their accumulated rounding."""
        # Untouched zeros take no memory, so the two copies of the weights are not held at once.
        self.weights = _aligned_zeros(self.weights.shape, self.weights.dtype)
        point = self.problem.at_dual(self.block, self._distributions())
        if point.distance > self.problem.tol:
            self._own(self.weights)[:] = self._shaped(point.weights)
        return point

    def as_it_is(self, objective: float, distance: float) -> Point:
        return Point(self._own(self.weights).flatten(), objective, distance * objective, distance, np.empty(0), 0)


class TwoLabelState(State):
    """A row needs one number, the probability of the wrong label, which `q` holds beside its log-odds."""

    def _begin(self, distributions: Array | None) -> None:
        wrong = np.zeros(len(self.block)) if distributions is None else distributions.take(self.block.true_cells(2) ^ 1)
        self.q = np.column_stack([wrong, np.log(np.maximum(wrong, _TINY) / np.maximum(1 - wrong, _TINY))])

    def _sweep(self, rows: Array, negligible: float) -> float:
        block = self.block
        return sweep_two_labels(
            rows, *block.matrix.arrays, self.pulls, block.truth, block.row_weights, self.loads,
            1 / self.problem.penalty.l2, self.weights, self.q, self.gaps, negligible,
        )  # fmt: skip

    def _distributions(self) -> Array:
        distributions, cells = np.empty((len(self.block), 2)), self.block.true_cells(2)
        distributions.ravel()[cells], distributions.ravel()[cells ^ 1] = 1 - self.q[:, 0], self.q[:, 0]
        return distributions


def state_for(problem: Problem, block: Block, start: Array) -> State:
    one_column = problem.pairs.kind == "reference" and problem.pairs.labels == 2 and block.candidates is None
    return (TwoLabelState if one_column else State)(problem, block, start)


def _aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no lane straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)
