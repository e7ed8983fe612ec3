"""The dual solver's visit to one row."""

import math

from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.lanes import LANES, exp, keep, largest, load, maximum, minimum, splat, store, total
from maxent.kernels.machine import prefetch
from maxent.kernels.products import fetch_row, fetch_weights, gather, scatter

# The score of a label that a row cannot take. Finite, so that 0 times it is 0.
BARRED = -1e30
# Beyond this it only matters that a row is far off, and stopping here spares a search for its top score.
_GREATEST_DIVERGENCE = 60.0
_NEAR_CACHE = 2**21


@inline
def _divergence(scores: Array, q: Array, log_q: Array, lanes: int) -> tuple[float, float, float]:
    """KL(q ‖ softmax(scores)) = log Z − level, the level Σ q·(score − log q), and the mean score under q."""
    levels, means, masses = splat(0, q), splat(0, q), splat(0, q)
    for k in range(0, lanes, LANES):
        score, share = load(scores, k, LANES), load(q, k, LANES)
        levels += share * (score - load(log_q, k, LANES))
        means += share * score
    level = total(levels)
    for k in range(0, lanes, LANES):
        masses += exp(minimum(load(scores, k, LANES) - level, _GREATEST_DIVERGENCE))
    return math.log(total(masses)), level, total(means)


@inline
def _settle(targets: Array, loads: Array, heaviest: float, q: Array, log_q: Array, lanes: int, enough: float) -> None:
    """Solve log q + a·q = target − μ with Σ q = 1, by Newton steps on log q and μ together."""
    # Above q = 1/a the equation turns from linear to exponential in log q, and a full step upwards would overshoot.
    one = mass = shift = q.dtype.type(1)
    knee = -math.log(max(heaviest, one))
    for newton_step in range(40):
        masses, gives, pushes, errors = splat(0, q), splat(0, q), splat(0, q), splat(0, q)
        for k in range(0, lanes, LANES):
            target, a = load(targets, k, LANES), load(loads, k, LANES)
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
        mass = total(masses)
        if newton_step and total(errors) <= enough:
            break
        shift = (total(pushes) + mass - one) / total(gives)
    log_mass = math.log(mass)
    for k in range(0, lanes, LANES):
        store(q, k, LANES, load(q, k, LANES) * (one / mass))
        store(log_q, k, LANES, load(log_q, k, LANES) - log_mass)


@kernel
def sweep(
    rows: Array, indptr: Array, indices: Array, values: Array, truth: Array, row_weights: Array,
    candidates: Array | None, loads: Array, variance: float,
    weights: Array, stride: int | None, starts: Array | None, members: Array | None, first: int, labels: int,
    q: Array, log_q: Array, gaps: Array, negligible: float, scratch: Array,
) -> float:  # fmt: skip
    """Visit `rows` in order, recording each one's share of the gap as it was found. Return their estimate of F.

    `stride` is the number of weights that a predicate owns, or None if they and a row's labels both fit one set of
    lanes. Numba then compiles the loops over lanes away.
    """
    width, lanes = (LANES, LANES) if stride is None else (stride, q.shape[1])
    scores, row_loads, changes, objective = scratch[0], scratch[1], scratch[2], 0.0
    last = len(rows) - 1
    for position in range(len(rows)):
        i, following, later = rows[position], rows[min(position + 1, last)], rows[min(position + 3, last)]
        fetch_row(indices, values, indptr[later], indptr[later + 1])
        prefetch(truth, later), prefetch(row_weights, later), prefetch(gaps, later), prefetch(loads[later], 0)
        for k in range(0, lanes, 2 * LANES):
            prefetch(q, later * lanes + k)
            prefetch(log_q, later * lanes + k)
        prefetch(indptr, rows[min(position + 6, last)])
        if starts is None and weights.nbytes > _NEAR_CACHE:
            fetch_weights(indices, indptr[following], indptr[following + 1], weights, width)

        for k in range(0, lanes, LANES):
            store(scores, k, LANES, keep(splat(0, q), labels - k, BARRED))
        gather(indices, values, indptr[i], indptr[i + 1], weights, width, starts, members, scores, first)
        if candidates is not None:
            for k in range(labels):
                scores[k] = scores[k] if candidates[i, k] else BARRED
        divergence, level, mean_score = _divergence(scores, q[i], log_q[i], lanes)
        # l2·‖W‖² = Σ s_i·(score of y_i − mean score under q_i), so each row can estimate its share of the penalty.
        objective += row_weights[i] * (level + divergence - 0.5 * (scores[truth[i]] + mean_score))
        gaps[i] = row_weights[i] * max(divergence, 0.0)
        if gaps[i] <= negligible:
            continue

        heaviest = splat(0, q)
        for k in range(0, lanes, LANES):
            if starts is None:
                a = splat(loads[i, 0], q)
                a = a - keep(a, first - k, 0)
            else:
                a = load(loads[i], k, labels - k)
            heaviest = maximum(heaviest, a)
            store(row_loads, k, LANES, a)
            store(changes, k, LANES, load(q[i], k, LANES))
            store(scores, k, LANES, load(scores, k, LANES) - level + a * load(q[i], k, LANES))
        _settle(scores, row_loads, largest(heaviest), q[i], log_q[i], lanes, 0.3 * divergence)
        for k in range(0, lanes, LANES):
            store(changes, k, LANES, (load(changes, k, LANES) - load(q[i], k, LANES)) * (row_weights[i] * variance))
        scatter(indices, values, indptr[i], indptr[i + 1], weights, width, starts, members, changes, first)
    return objective
