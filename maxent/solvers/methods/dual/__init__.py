"""Coordinate ascent on the dual, a row at a time (Yu, Huang and Lin 2011; Shalev-Shwartz and Zhang 2013).

Each row keeps a distribution q_i over labels, and the weights are W = centre + Σ_i s_i·x_i·(e_yi − q_i)ᵀ / precision.
A soft label stands in place of e_yi.
At the optimum q_i = p(· | x_i), and Σ s_i·KL(q_i ‖ p_i) is the duality gap. `proximal` adds a term that speeds it.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from maxent._util.memory import aligned_zeros, release_freed_memory
from maxent._util.spill import spilled_zeros
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.kernels.simd import LANES
from maxent.solvers.examples import Examples
from maxent.solvers.methods.dual.joint import JointWeights
from maxent.solvers.methods.dual.proximal import ProximalCentre, proximal_term_for
from maxent.solvers.methods.dual.sweep import shuffled, sweep, sweep_two_labels
from maxent.solvers.objective import LazyPoint, Point, Problem
from maxent.solvers.solver import SOLVERS, Solver, gaussian_prior, joint_in_memory, local_rows, log_loss, smooth

# On 1,000 and 8,000 training rows of six corpora, half or twice each of the next constants took as long, within noise.
# Rows that hold several times their share of the gap get extra visits. They are near-duplicates with different
# labels, which otherwise take hundreds of passes to settle.
_HARDNESS = 5.0
# The visits end when these rows hold only this share of the gap, or have cost this share of a pass.
_SETTLED, _MOST_EXTRA, _MOST_ROUNDS = 0.3, 0.5, 20
_LEAST_SHRINKAGE = 0.05
# A proximal term that holds this many times the rows' gap for this many passes is weakened by this factor.
_PROXIMAL_GAP_RATIO, _PATIENCE, _LOOSENING = 5.0, 2, 10
Distributions: TypeAlias = Callable[[slice], Array]
_ENTRIES_BETWEEN_SIGNALS = 2**28
_WORTH_RELEASING = 2**24
TINY = 1e-30
# On a tall matrix each visit overshoots a little, which saves passes. Any share of Q_ii above ½ still ascends.
_OVER_RELAXATION = 0.72
_LEAST_TOL_IN_FLOAT32, _MOST_DIAGONAL_IN_FLOAT32 = 1e-5, 1e4


@SOLVERS.register
@dataclass(frozen=True)
class DualAscent(Solver):
    """Dual coordinate ascent, which solves the entropy problem one row at a time. The fastest for L2 on text."""

    name = "dual"
    needs = (smooth, log_loss, gaussian_prior, joint_in_memory, local_rows)
    vectors = 3
    takes_float32 = True

    def steps(self, problem: Problem, start: Array) -> Iterator[LazyPoint]:
        examples = problem.rows.whole
        assert examples is not None
        one_column = problem.pairs.kind == "reference" and problem.pairs.n_labels == 2 and examples.candidates is None
        is_binary = one_column and not problem.n_joint and examples.y.ndim == 1
        state = (BinaryDualState if is_binary else DualState)(problem, examples, start)
        rows = np.flatnonzero(examples.row_weights)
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
            previous, proximal_gap = found, state.proximal_gap()
            relative_gap = (gap + proximal_gap) / max(objective, 1e-300)
            held_back = held_back + 1 if proximal_gap > _PROXIMAL_GAP_RATIO * gap else 0
            yield LazyPoint(
                objective,
                relative_gap,
                partial(state.estimated, objective, relative_gap) if problem.inexact else state.certify,
            )
            if held_back < _PATIENCE:
                state.next_pass()
            else:
                state, held_back = state.loosened(), 0


class DualState:
    """The dual variables q_i and the weights that they imply, each padded to whole SIMD lanes."""

    def __init__(
        self, problem: Problem, examples: Examples, start: Array, known: Distributions | None = None,
        proximal_strength: float = 1.0,
    ) -> None:  # fmt: skip
        """The distributions begin as those `known`, or else as `start` predicts them."""
        self.problem, self._unscaled_examples, self._proximal_strength = problem, examples, proximal_strength
        self._seeds = itertools.count(problem.seed * 1_000_003)
        pairs, penalty, warm = (
            problem.pairs,
            problem.penalty.only(slice(problem.pairs.size)),
            bool(known or start.any()),
        )
        self._proximal = proximal = proximal_term_for(examples, pairs, penalty, proximal_strength)
        centres, joint_start = penalty.centres, start[pairs.size :] if warm else None
        self._joint = JointWeights(problem, examples, joint_start, proximal_strength) if problem.n_joint else None
        self._parked: Array | None = None
        self.examples = self._scaled_examples()
        self.q_diagonal = self._q_diagonal()
        dense = pairs.starts is None and pairs.width > 1
        self.layout = replace(pairs, n_labels=pairs.first + padded(pairs.width)) if dense else pairs
        self.weights = aligned_zeros((self.layout.size,), self.q_diagonal.dtype)
        self.gaps = self._for_each_row(1, np.float64).ravel()
        if centres is not None:
            self._set_weights(centres)
        centre = start[: pairs.size] if warm or centres is None else centres
        self._centre = proximal and ProximalCentre(proximal, pairs, centre, self.weights, self.layout.width)
        self._make_room()
        for rows, part in examples.parts(pairs.n_labels):
            distributions = known(rows) if known else part.predict(pairs, start)[0] if warm else None
            self._begin(rows, part, distributions)
            if distributions is not None:
                self._add_pull(rows, part, distributions)

    @property
    def _precise(self) -> bool:
        return self.problem.tol < _LEAST_TOL_IN_FLOAT32

    def _scaled_examples(self) -> Examples:
        examples = self._unscaled_examples
        dtype = np.float64 if self._precise else examples.matrix.values.dtype
        return self._proximal.scaled(examples, dtype) if self._proximal else examples

    def _q_diagonal(self) -> Array:
        """Return Q_ii = s_i·Σ_j x_ij²/l2, as rows × 1, or rows × labels where labels have different predicates."""
        examples = self.examples
        pairs = self.problem.pairs
        matrix = self.examples.matrix
        q_diagonal = np.empty(len(self.examples))
        parallel_map(
            lambda span: _row_squares(matrix.indptr, matrix.values, *span, q_diagonal),
            matrix.ranges(),
            examples.threads,
        )
        factor = (_OVER_RELAXATION if examples.is_tall else 1) / self.problem.penalty.l2
        q_diagonal *= examples.row_weights * factor
        dtype = np.float64 if self._precise or q_diagonal.max() > _MOST_DIAGONAL_IN_FLOAT32 else np.float32
        if pairs.starts is None and not self._joint:
            return q_diagonal.astype(dtype)[:, None]
        by_label = self._for_each_row(pairs.n_labels, dtype)
        if pairs.starts is None:
            by_label[:, pairs.first :] = q_diagonal[:, None]
        for rows, part in () if pairs.starts is None else examples.parts(pairs.n_labels):
            squared = replace(part, matrix=part.matrix.with_values(part.matrix.values**2), joint=None)
            by_label[rows] = squared.scores(pairs, np.ones(pairs.size)) * (part.row_weights * factor)[:, None]
        if self._joint:
            by_label += self._joint.coupling_bounds() * (examples.row_weights * factor)[:, None]
        return by_label

    def _for_each_row(self, width: int, dtype: Any) -> Array:
        return (aligned_zeros if self.examples.in_memory else spilled_zeros)((len(self.examples), width), dtype)

    def _make_room(self) -> None:
        lanes, dtype = padded(self.problem.pairs.n_labels), self.weights.dtype
        self.q, self.log_q = self._for_each_row(lanes, dtype), self._for_each_row(lanes, dtype)
        self._scratch = aligned_zeros((3, lanes + 8), dtype)

    def _begin(self, rows: slice, part: Examples, distributions: Array | None) -> None:
        """Set some rows' distributions. By default they are the rows' own labels, which makes the weights 0."""
        q, log_q = self.q[rows], self.log_q[rows]
        distributions = part.y if distributions is None and part.y.ndim == 2 else distributions
        if distributions is None:
            cells, log_q[:] = part.true_cells(q.shape[1]), math.log(TINY)
            q.ravel()[cells], log_q.ravel()[cells] = 1, 0
        else:
            q[:, : distributions.shape[1]] = distributions
            np.log(np.maximum(q, TINY, out=log_q), out=log_q)

    def _add_pull(self, rows: slice, part: Examples, distributions: Array) -> None:
        """Add Σ s_i·x_i·(e_yi − q_i)ᵀ/l2 to the weights."""
        n_labels, residuals = distributions.shape[1], np.zeros((len(part), self.layout.n_labels), self.weights.dtype)
        residuals[:, :n_labels] = part.loss.gradient(distributions, part.y, part.row_weights / -self.problem.penalty.l2)
        self.layout.add_counts(self.examples.matrix.part(rows), residuals, self.weights, self.examples.threads)
        if self._joint:
            self._joint.add(residuals[:, :n_labels].astype(np.float64))

    def _sweep(self, rows: Array, negligible: float) -> float:
        examples, pairs, (width, starts, members) = self.examples, self.problem.pairs, self.layout.layout
        stride = None if width == self.q.shape[1] == LANES else width
        joint = self._joint.arrays if self._joint else (None,) * 4
        y, shares = (examples.y, None) if examples.y.ndim == 1 else (None, examples.y)
        return sweep(
            rows, *examples.matrix.arrays, y, shares, examples.row_weights, examples.candidates, self.q_diagonal,
            1 / self.problem.penalty.l2, self.weights, stride, starts, members, pairs.first, pairs.n_labels,
            self.q, self.log_q, self.gaps, negligible, self._scratch, *joint,
        )  # fmt: skip

    def _distributions(self, rows: slice) -> Array:
        distributions = self.q[rows, : self.problem.pairs.n_labels].astype(np.float64)
        distributions /= np.einsum("ik->i", distributions)[:, None]
        return distributions

    def _own(self) -> Array:
        """Return the weights without their padding."""
        if self.layout.starts is not None:
            return self.weights
        return self.weights.reshape(-1, self.layout.width)[:, : self.problem.pairs.width]

    def _scales(self) -> Array | float:
        """Return the proximal term's scales, shaped to multiply `_own`."""
        if not self._proximal:
            return 1.0
        scales = self._proximal.scales.astype(self.weights.dtype)
        return scales[:, None] if self.layout.starts is None else self.problem.pairs.repeat(scales)

    def _unscaled(self) -> Array:
        """Return the weights as the problem has them."""
        if self._parked is not None:
            return self._parked
        crossed = np.multiply(self._own(), self._scales(), dtype=self.weights.dtype).ravel()
        return np.concatenate([crossed, self._joint.unscaled()], dtype=crossed.dtype) if self._joint else crossed

    def _set_weights(self, unscaled: Array) -> None:
        own = self._own()
        np.divide(
            unscaled[: own.size].reshape(own.shape), self._scales(), out=own, dtype=own.dtype, casting="same_kind"
        )

    def visit(self, rows: Array, negligible: float) -> float:
        """Improve each row's distribution, in random order. Return those rows' estimate of F."""
        rows = shuffled(rows, next(self._seeds), self.examples.in_memory)
        # Python notices Ctrl-C only between kernel calls.
        parts = 1 + len(self.examples.matrix.values) * padded(self.layout.width) // _ENTRIES_BETWEEN_SIGNALS
        return sum(self._sweep(part, negligible) for part in (np.array_split(rows, parts) if parts > 1 else [rows]))

    def proximal_gap(self) -> float:
        """Return the proximal term's part of the duality gap."""
        return self.problem.penalty.l2 * sum(centre.proximal_gap(weights) for centre, weights in self._centres())

    def _centres(self) -> list[tuple[ProximalCentre, Array]]:
        """Return the proximal terms' centres, each with the weights that it acts on."""
        found = [(self._centre, self.weights), *([(self._joint.centre, self._joint.weights)] if self._joint else [])]
        return [(centre, weights) for centre, weights in found if centre]

    def next_pass(self) -> None:
        """Get ready for another pass: restore the sweeps' arrays, and re-centre the proximal term."""
        if self._parked is not None:
            self._set_weights(self._parked)
            self._parked, self.examples = None, self._scaled_examples()
        for centre, weights in self._centres():
            centre.move(weights)

    def loosened(self) -> "DualState":
        """Return a state with the same distributions and a weaker proximal term."""
        proximal_strength = self._proximal_strength / _LOOSENING
        return type(self)(
            self.problem, self._unscaled_examples, self._unscaled(), self._distributions, proximal_strength
        )

    def certify(self) -> Point:
        """Return the point with its exact gap. Memory is now at its peak, so the sweeps' copies are let go."""
        self._parked = self._unscaled()
        self.weights, self.examples = aligned_zeros(self.weights.shape, self.weights.dtype), self._unscaled_examples
        if self._parked.nbytes > _WORTH_RELEASING:
            release_freed_memory()
        return self.problem.bounded_by(self.examples, self._parked, self._distributions)

    def estimated(self, objective: float, relative_gap: float) -> Point:
        """Return the point with the sweeps' own estimates of F and the gap."""
        return Point(self._unscaled(), objective, relative_gap * objective, relative_gap, np.empty(0), 0)


@kernel
def _row_squares(indptr: Array, values: Array, first_row: int, last_row: int, squares: Array) -> None:
    for i in range(first_row, last_row):
        square = 0.0
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            square += values[p] * values[p]
        squares[i] = square


class BinaryDualState(DualState):
    """A row needs one number, the probability of the wrong label, which `q` holds beside its log-odds."""

    def _make_room(self) -> None:
        self.q = self._for_each_row(2, np.float64)

    def _begin(self, rows: slice, part: Examples, distributions: Array | None) -> None:
        if distributions is None:
            self.q[rows, 1] = math.log(TINY)
        else:
            self.q[rows, 0] = wrong = distributions.take(part.true_cells(2) ^ 1)
            self.q[rows, 1] = np.log(np.maximum(wrong, TINY) / np.maximum(1 - wrong, TINY))

    def _sweep(self, rows: Array, negligible: float) -> float:
        examples = self.examples
        return sweep_two_labels(
            rows, *examples.matrix.arrays, examples.y, examples.row_weights, self.q_diagonal,
            1 / self.problem.penalty.l2, self.weights, self.q, self.gaps, negligible, None,
        )  # fmt: skip

    def _distributions(self, rows: slice) -> Array:
        wrong = self.q[rows, 0]
        distributions, cells = np.empty((len(wrong), 2)), 2 * np.arange(len(wrong)) + self.examples.y[rows]
        distributions.ravel()[cells], distributions.ravel()[cells ^ 1] = 1 - wrong, wrong
        return distributions


def padded(width: int) -> int:
    """Return the least whole number of lanes that holds `width` values."""
    return -(-width // LANES) * LANES
