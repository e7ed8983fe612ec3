"""Coordinate ascent on the dual, a row at a time (Yu, Huang and Lin 2011; Shalev-Shwartz and Zhang 2013).

Each row keeps a distribution q_i over labels, and the weights are W = centre + Σ_i s_i·x_i·(e_yi − q_i)ᵀ / precision.
At the optimum q_i = p(· | x_i), and Σ s_i·KL(q_i ‖ p_i) is the duality gap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.lanes import padded
from maxent.solvers import needs
from maxent.solvers.blocks import Block
from maxent.solvers.dual_sweep import row_loads, sweep
from maxent.solvers.problem import Estimate, Point, Problem
from maxent.solvers.registry import Solver, register

# Rows that hold this many times their share of the gap get extra visits. They are near-duplicates with different
# labels, which otherwise take hundreds of passes to settle.
_HARD = 3.0
_EXTRA_PASSES = 0.5
_ENTRIES_BETWEEN_SIGNALS = 2**28


@register
@dataclass(frozen=True)
class DualAscent(Solver):
    """Solves the entropy problem one row at a time. The fastest for L2 on text."""

    name = "dual"
    needs = (needs.smooth, needs.gaussian_prior, needs.no_joint_features, needs.rows_in_memory)
    vectors = 3

    def steps(self, problem: Problem, start: Array) -> Iterator[Estimate]:
        assert isinstance(problem.rows, Block)
        state, random = _State(problem, problem.rows, start), np.random.default_rng(problem.seed)
        rows, previous, objective = np.flatnonzero(problem.rows.row_weights), math.inf, 0.0
        while True:
            negligible = 0.05 * problem.tol * objective / len(rows)
            objective = state.visit(random.permutation(rows), negligible)
            gap = float(state.gaps.sum())
            hard = np.flatnonzero(state.gaps > _HARD * gap / len(rows))
            if previous < math.inf and len(hard):
                for _ in range(min(int(_EXTRA_PASSES * len(rows) / len(hard)), 20)):
                    state.visit(random.permutation(hard), negligible)
            # Each row's share was measured before its visit, so by now the gap has shrunk about as it did last time.
            shrinkage = min(max(gap / previous, 0.2), 1.0) if 0 < previous < math.inf else 1.0
            previous = gap
            yield Estimate(objective, shrinkage * gap / max(objective, 1e-300), state.certify)


class _State:
    """Distributions and weights, with rows padded to whole lanes, in float32 where that is precise enough."""

    def __init__(self, problem: Problem, block: Block, start: Array) -> None:
        self.problem, self.block = problem, block
        pairs, penalty, matrix = problem.pairs, problem.penalty, block.matrix
        self.pulls = matrix.values
        if penalty.precisions is not None:
            precisions = np.ones(pairs.predicates)
            precisions[pairs.repeat(np.arange(pairs.predicates))] = penalty.precisions
            self.pulls = (matrix.values * (penalty.l2 / precisions)[matrix.indices]).astype(matrix.values.dtype)
        self.loads = row_loads(block, pairs, self.pulls) / penalty.l2
        dtype = np.float32 if problem.tol >= 1e-5 and self.loads.max() < 1e4 else np.float64
        self.loads = self.loads.astype(dtype)
        self.width = padded(pairs.width) if pairs.starts is None and pairs.width > 1 else pairs.width
        self.weights = _aligned_zeros(pairs.predicates * self.width if pairs.starts is None else pairs.size, dtype)
        shape = (len(block), padded(pairs.labels))
        self.q, self.log_q = (_aligned_zeros(math.prod(shape), dtype).reshape(shape) for _ in range(2))
        self.gaps = np.zeros(len(block))
        if start.any():
            self.q[:, : pairs.labels] = block.predict(pairs, start)[0]
            self.log_q[:] = np.log(np.maximum(self.q, 1e-30))
        else:
            self.q[np.arange(len(block)), block.truth] = 1
            self.log_q[:] = np.where(self.q, 0, -100)
        if start.any() or penalty.centres is not None:
            self.certify()

    def visit(self, rows: Array, negligible: float) -> float:
        """Improve each row's distribution in turn. Return those rows' estimate of F."""
        block, pairs = self.block, self.problem.pairs
        scratch = _aligned_zeros(4 * (self.q.shape[1] + 8), self.q.dtype).reshape(4, -1)
        # Python notices Ctrl-C only between kernel calls.
        parts = 1 + len(block.matrix.values) * self.q.shape[1] // _ENTRIES_BETWEEN_SIGNALS
        return sum(
            sweep(
                part, *block.matrix.arrays, self.pulls, block.truth, block.row_weights, block.candidates, self.loads,
                1 / self.problem.penalty.l2, self.weights, self.width, pairs.starts, pairs.members, pairs.first,
                pairs.labels, self.q, self.log_q, self.gaps, negligible, scratch,
            )
            for part in (np.array_split(rows, parts) if parts > 1 else [rows])
        )  # fmt: skip

    def certify(self) -> Point:
        """Rebuild the weights from the distributions in float64, which also clears their accumulated rounding."""
        pairs = self.problem.pairs
        distributions = self.q[:, : pairs.labels].astype(np.float64)
        distributions /= np.einsum("ik->i", distributions)[:, None]
        point = self.problem.at_dual(self.block, distributions)
        if point.distance > self.problem.tol or not self.gaps.any():
            if pairs.starts is None:
                self.weights.reshape(-1, self.width)[:, : pairs.width] = point.weights.reshape(-1, pairs.width)
            else:
                self.weights[:] = point.weights
        return point


def _aligned_zeros(size: int, dtype: "np.typing.DTypeLike") -> Array:
    """Zeros that start on a cache line, so that no lane straddles two."""
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size]
