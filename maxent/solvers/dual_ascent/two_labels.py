"""The dual solver with two labels, where a row's equation has one unknown."""

import math

import numpy as np

from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.machine import prefetch
from maxent.kernels.products import add_row, dot_row, fetch_row
from maxent.solvers.blocks import Block
from maxent.solvers.dual_ascent.state import TINY, State

# The divergence stops growing as the square of the error in the log-odds at about this error.
_FAR = 3.0


@inline
def _settle(odds: float, share: float, before: float, target: float, load: float) -> tuple[float, float]:
    """Solve t + a·(σ(t) − before) = target, from t = odds with σ(t) = share.

    σ is close to an exponential in both tails, where a full Newton step towards 0 would overshoot. So a step stops
    just past the point at which a·σ(t) starts to count.
    """
    for _ in range(60):
        step = (target - odds - load * (share - before)) / (1 + load * share * (1 - share))
        if abs(step) > 1 and step * odds <= 0:
            step = math.copysign(min(abs(step), max(abs(odds) - math.log(1 + load), 0) + 1), step)
        odds += step
        share = 1 / (1 + math.exp(-odds))
        if abs(step) < 0.6:
            break
    return odds, share


@kernel
def sweep_two_labels(
    rows: Array, indptr: Array, indices: Array, values: Array, truth: Array, row_weights: Array,
    loads: Array, variance: float, weights: Array, q: Array, gaps: Array, negligible: float,
) -> float:  # fmt: skip
    """As `sweep`. q[i] is the probability of the wrong label, and its log-odds."""
    objective, last = 0.0, len(rows) - 1
    for position in range(len(rows)):
        i, later = rows[position], rows[min(position + 2, last)]
        prefetch(indptr, rows[min(position + 5, last)])
        prefetch(q, 2 * later)
        fetch_row(indices, values, indptr[later], indptr[later + 1])
        sign, load, before, odds = 2 * truth[i] - 1, np.float64(loads[i, 0]), q[i, 0], q[i, 1]
        against = -sign * dot_row(indices, values, indptr[i], indptr[i + 1], weights)
        share, miss = before, min(abs(against - odds), _FAR)
        if before == 0:  # A first visit.
            odds = min(against, -math.log(1 + load))
            share = 1 / (1 + math.exp(-odds))
        odds, share = _settle(odds, share, before, against, load)
        # The loss and the gap are Taylor series about q, which spares an exponential.
        loss = max(-math.log(np.float32(max(1 - share, 1e-16))), share) + share * (against - odds)
        objective += row_weights[i] * (loss - 0.5 * before * against)
        gaps[i] = row_weights[i] * 0.5 * max(before * (1 - before), share * (1 - share)) * miss * miss
        if gaps[i] > negligible:
            q[i, 0], q[i, 1], change = share, odds, sign * row_weights[i] * variance * (share - before)
            add_row(indices, values, indptr[i], indptr[i + 1], weights, change)
    return objective


class TwoLabelState(State):
    """A row needs one number, the probability of the wrong label, which `q` holds beside its log-odds."""

    def _make_room(self) -> None:
        self.q = self._for_each_row(2, np.float64)

    def _begin(self, rows: slice, part: Block, distributions: Array | None) -> None:
        if distributions is None:
            self.q[rows, 1] = math.log(TINY)
        else:
            self.q[rows, 0] = wrong = distributions.take(part.true_cells(2) ^ 1)
            self.q[rows, 1] = np.log(np.maximum(wrong, TINY) / np.maximum(1 - wrong, TINY))

    def _sweep(self, rows: Array, negligible: float) -> float:
        block = self.block
        return sweep_two_labels(
            rows, *block.matrix.arrays, block.truth, block.row_weights, self.loads,
            1 / self.problem.penalty.l2, self.weights, self.q, self.gaps, negligible,
        )  # fmt: skip

    def _distributions(self, rows: slice) -> Array:
        wrong = self.q[rows, 0]
        distributions, cells = np.empty((len(wrong), 2)), 2 * np.arange(len(wrong)) + self.block.truth[rows]
        distributions.ravel()[cells], distributions.ravel()[cells ^ 1] = 1 - wrong, wrong
        return distributions
