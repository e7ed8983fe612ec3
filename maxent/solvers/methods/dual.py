"""Coordinate ascent on the dual, a row at a time (Yu, Huang and Lin 2011; Shalev-Shwartz and Zhang 2013).

Each row keeps a distribution q_i over labels, and the weights are W = centre + Σ_i s_i·x_i·(e_yi − q_i)ᵀ / precision.
At the optimum q_i = p(· | x_i), and Σ s_i·KL(q_i ‖ p_i) is the duality gap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from maxent.kernels.jit import Array
from maxent.solvers import needs
from maxent.solvers.blocks import Block
from maxent.solvers.dual_state import state_for
from maxent.solvers.problem import Estimate, Problem
from maxent.solvers.registry import Solver, register

# Rows that hold several times their share of the gap get extra visits. They are near-duplicates with different
# labels, which otherwise take hundreds of passes to settle.
# Each pair is that multiple and the extra work, in passes. With fewer columns than rows, many more rows conflict.
_EXTRA_WHEN_WIDE, _EXTRA_WHEN_TALL = (4.0, 0.3), (2.0, 0.5)


@register
@dataclass(frozen=True)
class DualAscent(Solver):
    """Solves the entropy problem one row at a time. The fastest for L2 on text."""

    name = "dual"
    needs = (needs.smooth, needs.gaussian_prior, needs.no_joint_features, needs.rows_in_memory)
    vectors = 3
    takes_float32 = True

    def steps(self, problem: Problem, start: Array) -> Iterator[Estimate]:
        assert isinstance(problem.rows, Block)
        state, random = state_for(problem, problem.rows, start), np.random.default_rng(problem.seed)
        rows, previous, objective = np.flatnonzero(problem.rows.row_weights), math.inf, 0.0
        hardness, extra_passes = _EXTRA_WHEN_WIDE if problem.pairs.predicates > len(rows) else _EXTRA_WHEN_TALL
        while True:
            negligible = 0.05 * problem.tol * objective / len(rows)
            objective = state.visit(random.permutation(rows), negligible)
            gap = float(state.gaps.sum())
            hard = np.flatnonzero(state.gaps > hardness * gap / len(rows))
            if previous < math.inf and len(hard):
                for _ in range(min(int(extra_passes * len(rows) / len(hard)), 20)):
                    state.visit(random.permutation(hard), negligible)
            # Each row's share was measured before its visit, so by now the gap has shrunk about as it did last time.
            shrinkage = min(max(gap / previous, 0.2), 1.0) if 0 < previous < math.inf else 1.0
            previous = gap
            distance = shrinkage * gap / max(objective, 1e-300)
            yield Estimate(
                objective, distance, partial(state.as_it_is, objective, distance) if problem.rough else state.certify
            )
