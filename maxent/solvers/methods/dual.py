"""Coordinate ascent on the dual, a row at a time (Yu, Huang and Lin 2011; Shalev-Shwartz and Zhang 2013).

Each row keeps a distribution q_i over labels, and the weights are W = centre + Σ_i s_i·x_i·(e_yi − q_i)ᵀ / precision.
At the optimum q_i = p(· | x_i), and Σ s_i·KL(q_i ‖ p_i) is the duality gap. `damping` explains the anchors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from maxent.kernels.jit import Array
from maxent.solvers import needs
from maxent.solvers.dual_ascent.state import State
from maxent.solvers.dual_ascent.two_labels import TwoLabelState
from maxent.solvers.problem import Estimate, Problem
from maxent.solvers.registry import Solver, register

# Rows that hold several times their share of the gap get extra visits. They are near-duplicates with different
# labels, which otherwise take hundreds of passes to settle.
_HARDNESS = 5.0
# The visits end when these rows hold only this share of the gap, or have cost this share of a pass.
_SETTLED, _MOST_EXTRA, _MOST_ROUNDS = 0.3, 0.5, 20
_LEAST_SHRINKAGE = 0.05
# Anchors that hold this many times the rows' gap for this many passes are too firm, as on rows that separate easily.
_TAUT, _PATIENCE = 5.0, 2


@register
@dataclass(frozen=True)
class DualAscent(Solver):
    """Solves the entropy problem one row at a time. The fastest for L2 on text."""

    name = "dual"
    needs = (needs.smooth, needs.gaussian_prior, needs.no_joint_features, needs.local_rows)
    vectors = 3
    takes_float32 = True

    def steps(self, problem: Problem, start: Array) -> Iterator[Estimate]:
        block = problem.rows.whole
        assert block is not None
        one_column = problem.pairs.kind == "reference" and problem.pairs.labels == 2 and block.candidates is None
        state, rows = (TwoLabelState if one_column else State)(problem, block, start), np.flatnonzero(block.row_weights)
        previous, objective, held_back = 0.0, 0.0, 0
        while True:
            negligible = 0.05 * problem.tol * objective / len(rows)
            objective = state.visit(rows, negligible)
            gap = found = float(state.gaps.sum())
            if previous:
                # Each row's share was measured before its visit, so the gap has since shrunk about as it did last time.
                gap *= min(max(found / previous, _LEAST_SHRINKAGE), 1.0)
                hard = np.flatnonzero(state.gaps > _HARDNESS * found / len(rows))
                for _ in range(min(int(_MOST_EXTRA * len(rows) / len(hard)), _MOST_ROUNDS) if len(hard) else 0):
                    state.visit(hard, negligible)
                    if state.gaps[hard].sum() < _SETTLED * gap:
                        break
            previous, tension = found, state.tension()
            distance = (gap + tension) / max(objective, 1e-300)
            held_back = held_back + 1 if tension > _TAUT * gap else 0
            yield Estimate(
                objective, distance, partial(state.as_it_is, objective, distance) if problem.rough else state.certify
            )
            if held_back < _PATIENCE:
                state.go_on()
            else:
                state, held_back = state.loosened(), 0
