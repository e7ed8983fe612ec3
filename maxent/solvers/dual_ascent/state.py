"""The dual solver's distributions, and the weights that they imply, in float32 where that is precise enough."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.lanes import padded
from maxent.kernels.sparse import ranges_of
from maxent.solvers.blocks import Block
from maxent.solvers.dual_ascent.damping import damping_for
from maxent.solvers.dual_ascent.order import shuffled
from maxent.solvers.dual_ascent.sweep import row_loads, sweep
from maxent.solvers.dual_ascent.two_labels import sweep_two_labels
from maxent.solvers.problem import Point, Problem

_ENTRIES_BETWEEN_SIGNALS = 2**28
_TINY = 1e-30
_LOOSENING = 10


class State:
    """Each predicate's weights, and each row's distribution, are padded to whole lanes."""

    def __init__(
        self, problem: Problem, block: Block, start: Array, distributions: Array | None = None, firmness: float = 1.0
    ) -> None:
        self.problem, self.block, self._firmness = problem, block, firmness
        self._seeds = itertools.count(problem.seed * 1_000_003)
        pairs, penalty, warm = problem.pairs, problem.penalty, bool(start.any())
        self.damping = damping_for(block, pairs, penalty, firmness)
        self.matrix = block.matrix
        if self.damping:
            precise = problem.tol < 1e-5 or block.matrix.values.dtype == np.float64
            self.matrix = self.damping.scaled(block.matrix, np.float64 if precise else np.float32, block.threads)
        loads = row_loads(replace(block, matrix=self.matrix), pairs) / penalty.l2
        self.loads = loads.astype(np.float32 if problem.tol >= 1e-5 and loads.max() < 1e4 else np.float64)
        dense = pairs.starts is None and pairs.width > 1
        self.layout = replace(pairs, labels=pairs.first + padded(pairs.width)) if dense else pairs
        self.weights, self.gaps = _aligned_zeros((self.layout.size,), self.loads.dtype), np.zeros(len(block))
        if penalty.centres is not None:
            self._own(self.weights)[:] = self._shaped(penalty.centres / self._scales())
        self._drop_anchors(start if warm or penalty.centres is None else penalty.centres)
        if warm and distributions is None:
            distributions = block.predict(pairs, start)[0]
        self._begin(distributions)
        if distributions is not None:
            residuals = np.zeros((len(block), self.layout.labels), self.weights.dtype)
            distributions.ravel()[block.true_cells(pairs.labels)] -= 1
            residuals[:, : pairs.labels] = distributions * (block.row_weights / -penalty.l2)[:, None]
            self.layout.add_counts(self.matrix, residuals, self.weights, block.threads)

    def _scales(self) -> Array | float:
        return self.problem.pairs.repeat(self.damping.scales) if self.damping else 1.0

    def _drop_anchors(self, places: Array) -> None:
        """Tie the damped weights to `places`, which are laid out as the problem's weights are."""
        if not self.damping:
            return
        tied, pairs = self.damping.tied, self.problem.pairs
        starts = tied * self.layout.width if pairs.starts is None else pairs.starts[tied]
        few, places = pairs.take(tied, places)
        self._tied = ranges_of(starts, np.bincount(few.repeat(np.arange(len(tied))), minlength=len(tied)))
        self._shares = few.repeat(self.damping.shares)
        self._anchors = places / few.repeat(self.damping.scales[tied])
        self.weights[self._tied] += self._shares * (self._anchors - self.weights[self._tied])

    def tension(self) -> float:
        """The anchors' part of the duality gap."""
        if not self.damping:
            return 0.0
        pulls = self._shares * (self.weights[self._tied] - self._anchors)
        return 0.5 * self.problem.penalty.l2 * float((pulls * pulls / (1 - self._shares)).sum())

    def move_anchors(self) -> None:
        if self.damping:
            places = self.weights[self._tied]
            self.weights[self._tied] = places + self._shares * (places - self._anchors)
            self._anchors = places

    def loosened(self) -> "State":
        """The same distributions, with weaker ties to the anchors."""
        return type(self)(self.problem, self.block, self._unscaled(), self._distributions(), self._firmness / _LOOSENING)

    def _begin(self, distributions: Array | None) -> None:
        """By default each row is certain of its label, which makes the weights 0."""
        labels, shape = self.problem.pairs.labels, (len(self.block), padded(self.problem.pairs.labels))
        self.q, self.log_q = _aligned_zeros(shape, self.weights.dtype), _aligned_zeros(shape, self.weights.dtype)
        self._scratch = _aligned_zeros((3, shape[1] + 8), self.weights.dtype)
        if distributions is None:
            self.q.ravel()[self.block.true_cells(shape[1])] = 1
        else:
            self.q[:, :labels] = distributions
        np.log(np.maximum(self.q, _TINY, out=self.log_q), out=self.log_q)

    def _sweep(self, rows: Array, negligible: float) -> float:
        block, pairs = self.block, self.problem.pairs
        return sweep(
            rows, *self.matrix.arrays, block.truth, block.row_weights, block.candidates, self.loads,
            1 / self.problem.penalty.l2, self.weights, *self.layout.layout, pairs.first, pairs.labels,
            self.q, self.log_q, self.gaps, negligible, self._scratch,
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

    def _unscaled(self) -> Array:
        """The weights as the problem has them."""
        own = self._own(self.weights)
        if not self.damping:
            return own.flatten()
        scales = self._scales() if own.ndim == 1 else self.damping.scales[:, None]
        return np.multiply(own, scales, dtype=own.dtype).ravel()

    def visit(self, rows: Array, negligible: float) -> float:
        """Improve each row's distribution, in random order. Return those rows' estimate of F."""
        rows = shuffled(rows, next(self._seeds))
        # Python notices Ctrl-C only between kernel calls.
        parts = 1 + len(self.matrix.values) * padded(self.layout.width) // _ENTRIES_BETWEEN_SIGNALS
        return sum(self._sweep(part, negligible) for part in (np.array_split(rows, parts) if parts > 1 else [rows]))

    def certify(self) -> Point:
        return self.problem.bounded_by(self.block, self._unscaled(), self._distributions)

    def as_it_is(self, objective: float, distance: float) -> Point:
        return Point(self._unscaled(), objective, distance * objective, distance, np.empty(0), 0)


class TwoLabelState(State):
    """A row needs one number, the probability of the wrong label, which `q` holds beside its log-odds."""

    def _begin(self, distributions: Array | None) -> None:
        self.q = np.zeros((len(self.block), 2))
        if distributions is not None:
            self.q[:, 0] = wrong = distributions.take(self.block.true_cells(2) ^ 1)
            self.q[:, 1] = np.log(np.maximum(wrong, _TINY) / np.maximum(1 - wrong, _TINY))
        else:
            self.q[:, 1] = np.log(_TINY)

    def _sweep(self, rows: Array, negligible: float) -> float:
        block = self.block
        return sweep_two_labels(
            rows, *self.matrix.arrays, block.truth, block.row_weights, self.loads,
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
