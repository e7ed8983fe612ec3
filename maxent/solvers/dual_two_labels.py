"""The dual solver's visit to a row when there are two labels, where its equation has one unknown."""

import math

import numpy as np

from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.machine import prefetch
from maxent.kernels.products import add_row, dot_row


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
    rows: Array, indptr: Array, indices: Array, values: Array, pulls: Array, truth: Array, row_weights: Array,
    loads: Array, variance: float, weights: Array, q: Array, gaps: Array, negligible: float,
) -> float:  # fmt: skip
    """As `sweep`. q[i] is the probability of the wrong label, and its log-odds."""
    objective, last = 0.0, len(rows) - 1
    for position in range(len(rows)):
        i, later = rows[position], rows[min(position + 2, last)]
        prefetch(indptr, rows[min(position + 5, last)])
        prefetch(q, 2 * later)
        for ahead in range(indptr[later], min(indptr[later + 1], indptr[later] + 256), 16):
            prefetch(indices, ahead)
            prefetch(values, ahead)
            prefetch(values, ahead + 8)
        sign, share, odds = 2 * truth[i] - 1, q[i, 0], q[i, 1]
        against = -sign * dot_row(indices, values, indptr[i], indptr[i + 1], weights)
        power = math.exp(-abs(against))
        wrong = (1 if against > 0 else power) / (1 + power)
        objective += row_weights[i] * (max(against, 0) + math.log(1 + power) - 0.5 * share * against)
        # Half the divergence in both directions, which needs no logarithm and is the same to second order.
        gaps[i] = row_weights[i] * 0.5 * abs(wrong - share) * min(abs(against - odds), 8)
        if gaps[i] > negligible:
            if share == 0:  # A first visit.
                odds = min(against, -math.log(1 + loads[i, 0]))
                share = 1 / (1 + math.exp(-odds))
            q[i, 1], moved = _settle(odds, share, q[i, 0], against, np.float64(loads[i, 0]))
            change, q[i, 0] = sign * row_weights[i] * variance * (moved - q[i, 0]), moved
            add_row(indices, pulls, indptr[i], indptr[i + 1], weights, change)
    return objective
