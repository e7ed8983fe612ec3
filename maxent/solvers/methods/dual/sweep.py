"""The dual solver's pass over the rows: their random order, and the visit to each.

A plain shuffle of many rows misses the cache several times for each. So short runs of neighbours are shuffled, and
then the rows within each window of runs, which takes no more passes and lets neighbours share their cache lines.
"""

import math
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.kernels.intrinsics import folded_product, prefetch
from maxent.kernels.jit import inline, kernel
from maxent.kernels.simd import LANES, exp, keep, load, max_lanes, maximum, minimum, splat, store, sum_lanes
from maxent.linear.weights import add_row, dot_row, fetch_row, fetch_weights, gather, scatter

# The score of a label that a row cannot take. Finite, so that 0 times it is 0.
BARRED = -1e30
# Beyond this it only matters that a row is far off, and stopping here spares a search for its top score.
_GREATEST_DIVERGENCE = 60.0
_NEAR_CACHE = 2**21
# The divergence stops growing as the square of the error in the log-odds at about this error.
_FAR = 3.0
# A disk is read in far larger pieces than memory is.
_RUN_IN_MEMORY, _RUN_ON_DISK, _RUNS_IN_A_WINDOW = 32, 256, 128
_STRIDE, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


@inline
def _divergence(scores: Array, q: Array, log_q: Array, lanes: int) -> tuple[float, float, float]:
    """Return KL(q ‖ softmax(scores)) = log Z − level, the level Σ q·(score − log q), and the mean score under q."""
    levels, means, masses = splat(0, q), splat(0, q), splat(0, q)
    for k in range(0, lanes, LANES):
        score, share = load(scores, k, LANES), load(q, k, LANES)
        levels += share * (score - load(log_q, k, LANES))
        means += share * score
    level = sum_lanes(levels)
    for k in range(0, lanes, LANES):
        masses += exp(minimum(load(scores, k, LANES) - level, _GREATEST_DIVERGENCE))
    return math.log(sum_lanes(masses)), level, sum_lanes(means)


@inline
def _settle(
    targets: Array, q_diagonal: Array, heaviest: float, q: Array, log_q: Array, lanes: int, enough: float
) -> None:
    """Solve log q + a·q = target − μ with Σ q = 1, by Newton steps on log q and μ together."""
    # Above q = 1/a the equation turns from linear to exponential in log q, and a full step upwards would overshoot.
    one = mass = shift = q.dtype.type(1)
    knee = -math.log(max(heaviest, one))
    for newton_step in range(40):
        masses, gives, pushes, errors = splat(0, q), splat(0, q), splat(0, q), splat(0, q)
        for k in range(0, lanes, LANES):
            target, a = load(targets, k, LANES), load(q_diagonal, k, LANES)
            share, log_share = load(q, k, LANES), load(log_q, k, LANES)
            if newton_step:
                stiffness = a * share
                moved = (target - shift + stiffness * (log_share - 1)) / (1 + stiffness)
                moved = minimum(moved, minimum(maximum(log_share, knee) + 1, 0.5))
                change, before = minimum(maximum(moved - log_share, -1), 1), share
                share, log_share = exp(moved), moved
                errors += maximum(share, before) * (1 + stiffness) * (change * change) * (change * change)
                store(q, k, LANES, share)
                store(log_q, k, LANES, log_share)
            give = share / (1 + a * share)
            masses += share
            gives += give
            pushes += give * (target - log_share - a * share)
        mass = sum_lanes(masses)
        if newton_step and sum_lanes(errors) <= enough:
            break
        shift = (sum_lanes(pushes) + mass - one) / sum_lanes(gives)
    log_mass = math.log(mass)
    for k in range(0, lanes, LANES):
        store(q, k, LANES, load(q, k, LANES) * (one / mass))
        store(log_q, k, LANES, load(log_q, k, LANES) - log_mass)


@kernel
def sweep(
    rows: Array, indptr: Array, indices: Array, values: Array, y: Array | None, shares: Array | None,
    row_weights: Array, candidates: Array | None, q_diagonal: Array, variance: float,
    weights: Array, stride: int | None, starts: Array | None, members: Array | None, first: int, n_labels: int,
    q: Array, log_q: Array, gaps: Array, negligible: float, scratch: Array,
    joint_indptr: Array | None, joint_indices: Any, joint_values: Any, joint_weights: Any,
) -> float:  # fmt: skip
    """Visit `rows` in order, recording each one's share of the gap as it was found. Return their estimate of F.

    The rows have either plain labels in `y`, or soft ones in `shares`.
    `stride` is the number of weights that a predicate owns, or None if they and a row's labels both fit one set of
    lanes. Numba then compiles the loops over lanes away.
    """
    width, lanes = (LANES, LANES) if stride is None else (stride, q.shape[1])
    scores, row_diagonal, changes, objective = scratch[0], scratch[1], scratch[2], 0.0
    last = len(rows) - 1
    for position in range(len(rows)):
        i, following, later = rows[position], rows[min(position + 1, last)], rows[min(position + 3, last)]
        fetch_row(indices, values, indptr[later], indptr[later + 1])
        prefetch(row_weights, later), prefetch(gaps, later), prefetch(q_diagonal[later], 0)
        for k in range(0, lanes, 2 * LANES):
            prefetch(q, later * lanes + k)
            prefetch(log_q, later * lanes + k)
        prefetch(indptr, rows[min(position + 6, last)])
        if starts is None and weights.nbytes > _NEAR_CACHE:
            fetch_weights(indices, indptr[following], indptr[following + 1], weights, width)

        for k in range(0, lanes, LANES):
            store(scores, k, LANES, keep(splat(0, q), n_labels - k, BARRED))
        gather(indices, values, indptr[i], indptr[i + 1], weights, width, starts, members, scores, first)
        if joint_indptr is not None:
            for k in range(n_labels):
                start, stop = joint_indptr[i * n_labels + k], joint_indptr[i * n_labels + k + 1]
                scores[k] += dot_row(joint_indices, joint_values, start, stop, joint_weights)
        if candidates is not None:
            for k in range(n_labels):
                scores[k] = scores[k] if candidates[i, k] else BARRED
        divergence, level, mean_score = _divergence(scores, q[i], log_q[i], lanes)
        true_score = 0.0
        if y is not None:
            prefetch(y, later)
            true_score = scores[y[i]]
        if shares is not None:
            for k in range(n_labels):
                true_score += shares[i, k] * scores[k]
        # l2·‖W‖² = Σ s_i·(score of y_i − mean score under q_i), so each row can estimate its share of the penalty.
        objective += row_weights[i] * (level + divergence - 0.5 * (true_score + mean_score))
        gaps[i] = row_weights[i] * max(divergence, 0.0)
        if gaps[i] <= negligible:
            continue

        heaviest = splat(0, q)
        for k in range(0, lanes, LANES):
            if starts is None and joint_indptr is None:
                a = splat(q_diagonal[i, 0], q)
                a = a - keep(a, first - k, 0)
            else:
                a = load(q_diagonal[i], k, n_labels - k)
            heaviest = maximum(heaviest, a)
            store(row_diagonal, k, LANES, a)
            store(changes, k, LANES, load(q[i], k, LANES))
            store(scores, k, LANES, load(scores, k, LANES) - level + a * load(q[i], k, LANES))
        _settle(scores, row_diagonal, max_lanes(heaviest), q[i], log_q[i], lanes, 0.3 * divergence)
        for k in range(0, lanes, LANES):
            store(changes, k, LANES, (load(changes, k, LANES) - load(q[i], k, LANES)) * (row_weights[i] * variance))
        scatter(indices, values, indptr[i], indptr[i + 1], weights, width, starts, members, changes, first)
        if joint_indptr is not None:
            for k in range(n_labels):
                start, stop = joint_indptr[i * n_labels + k], joint_indptr[i * n_labels + k + 1]
                add_row(joint_indices, joint_values, start, stop, joint_weights, changes[k])
    return objective


@inline
def _settle_odds(odds: float, share: float, before: float, target: float, q_ii: float) -> tuple[float, float]:
    """Solve t + a·(σ(t) − before) = target, from t = odds with σ(t) = share.

    σ is close to an exponential in both tails, where a full Newton step towards 0 would overshoot. So a step stops
    just past the point at which a·σ(t) starts to count.
    """
    for _ in range(60):
        step = (target - odds - q_ii * (share - before)) / (1 + q_ii * share * (1 - share))
        if abs(step) > 1 and step * odds <= 0:
            step = math.copysign(min(abs(step), max(abs(odds) - math.log(1 + q_ii), 0) + 1), step)
        odds += step
        share = 1 / (1 + math.exp(-odds))
        if abs(step) < 0.6:
            break
    return odds, share


@kernel
def sweep_two_labels(
    rows: Array, indptr: Array, indices: Array, values: Array, y: Array, row_weights: Array,
    q_diagonal: Array, variance: float, weights: Array, q: Array, gaps: Array, negligible: float,
    offsets: Array | None,
) -> float:  # fmt: skip
    """Visit `rows` as `sweep` does, with two labels. q[i] is the probability of the wrong one, and its log-odds.

    Any `offsets` are added to the rows' log-odds.
    """
    objective, last = 0.0, len(rows) - 1
    for position in range(len(rows)):
        i, later = rows[position], rows[min(position + 2, last)]
        prefetch(indptr, rows[min(position + 5, last)])
        prefetch(q, 2 * later)
        fetch_row(indices, values, indptr[later], indptr[later + 1])
        sign, q_ii, before, odds = 2 * y[i] - 1, np.float64(q_diagonal[i, 0]), q[i, 0], q[i, 1]
        offset = 0.0 if offsets is None else offsets[i]
        against = -sign * (dot_row(indices, values, indptr[i], indptr[i + 1], weights) + offset)
        share, miss = before, min(abs(against - odds), _FAR)
        if before == 0:  # A first visit.
            odds = min(against, -math.log(1 + q_ii))
            share = 1 / (1 + math.exp(-odds))
        odds, share = _settle_odds(odds, share, before, against, q_ii)
        # The loss and the gap are Taylor series about q, which spares an exponential.
        loss = max(-math.log(np.float32(max(1 - share, 1e-16))), share) + share * (against - odds)
        objective += row_weights[i] * (loss - 0.5 * before * (against + sign * offset))
        gaps[i] = row_weights[i] * 0.5 * max(before * (1 - before), share * (1 - share)) * miss * miss
        if gaps[i] > negligible:
            q[i, 0], q[i, 1], change = share, odds, sign * row_weights[i] * variance * (share - before)
            add_row(indices, values, indptr[i], indptr[i + 1], weights, change)
    return objective


@inline
def shuffle(items: Array, counter: np.uint64) -> np.uint64:
    """Shuffle in place as Fisher and Yates do, with each draw a hash of the counter. Return the counter."""
    for last in range(len(items) - 1, 0, -1):
        counter += _STRIDE
        draw = folded_product(counter, counter ^ _MIXER) >> np.uint64(32)
        other = draw * np.uint64(last + 1) >> np.uint64(32)
        items[last], items[other] = items[other], items[last]
    return counter


@kernel
def _write_order(rows: Array, runs: Array, run: int, seed: int, order: Array) -> None:
    counter, written = shuffle(runs, folded_product(np.uint64(seed) ^ _STRIDE, _MIXER)), 0
    for start in runs:
        for row in rows[start : start + run]:
            order[written] = row
            written += 1
    for start in range(0, len(order), run * _RUNS_IN_A_WINDOW):
        counter = shuffle(order[start : start + run * _RUNS_IN_A_WINDOW], counter)


def shuffled(rows: Array, seed: int, in_memory: bool = True) -> Array:
    """Return the rows in a seeded random order that keeps neighbours near each other."""
    order, run = np.empty_like(rows), _RUN_IN_MEMORY if in_memory else _RUN_ON_DISK
    _write_order(rows, np.arange(0, len(rows), run), run, seed % 2**63, order)
    return order
