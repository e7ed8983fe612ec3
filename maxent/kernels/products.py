"""The two products of a linear model: scores from weights, and feature counts from per-label coefficients.

Weights are one flat array. With `starts` None, predicate j owns `width` of them from j·width, one for each label.
Otherwise it owns starts[j] to starts[j + 1], and `labels` says whose each one is. Numba compiles the cases apart.
"""

import numpy as np

from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.lanes import LANES, load, splat, store
from maxent.kernels.machine import prefetch

# Weights are fetched ahead when they take more bytes than this, and no more than so many of one predicate.
_FAR_CACHE, _MOST_FETCHED = 2**23, 128


@inline
def dot_row(indices: Array, values: Array, start: int, stop: int, weights: Array) -> float:
    product = 0.0
    for p in range(np.uint64(start), np.uint64(stop)):
        product += np.float64(values[p]) * weights[indices[p]]
    return product


@inline
def add_row(indices: Array, values: Array, start: int, stop: int, counts: Array, coefficient: float) -> None:
    for p in range(np.uint64(start), np.uint64(stop)):
        counts[indices[p]] += values[p] * coefficient


@inline
def gather(
    indices: Array, values: Array, start: int, stop: int,
    weights: Array, width: int, starts: Array | None, labels: Array | None,
    scores: Array, at: int,
) -> None:  # fmt: skip
    """scores[at + k] += Σ values[p]·weight(indices[p], k), over the entries p of one row."""
    if starts is not None and labels is not None:
        for p in range(np.uint64(start), np.uint64(stop)):
            for pair in range(np.uint64(starts[indices[p]]), np.uint64(starts[indices[p] + 1])):
                scores[at + labels[pair]] += np.float64(values[p]) * weights[pair]
    elif width == 1:
        scores[at] += dot_row(indices, values, start, stop, weights)
    else:
        for k in range(0, width, 2 * LANES):
            left, low, high = width - k, splat(0, scores), splat(0, scores)
            for p in range(np.uint64(start), np.uint64(stop)):
                row, value = np.int64(indices[p]) * width + k, splat(values[p], scores)
                low += value * load(weights, row, left)
                if left > LANES:
                    high += value * load(weights, row + LANES, left - LANES)
            store(scores, at + k, left, load(scores, at + k, left) + low)
            if left > LANES:
                store(scores, at + k + LANES, left - LANES, load(scores, at + k + LANES, left - LANES) + high)


@inline
def scatter(
    indices: Array, values: Array, start: int, stop: int,
    counts: Array, width: int, starts: Array | None, labels: Array | None,
    coefficients: Array, at: int,
) -> None:  # fmt: skip
    """count(indices[p], k) += values[p]·coefficients[at + k], over the entries p of one row."""
    if starts is not None and labels is not None:
        for p in range(np.uint64(start), np.uint64(stop)):
            for pair in range(np.uint64(starts[indices[p]]), np.uint64(starts[indices[p] + 1])):
                counts[pair] += values[p] * coefficients[at + labels[pair]]
    elif width == 1:
        add_row(indices, values, start, stop, counts, coefficients[at])
    else:
        for k in range(0, width, 2 * LANES):
            left = width - k
            low = high = load(coefficients, at + k, left)
            if left > LANES:
                high = load(coefficients, at + k + LANES, left - LANES)
            for p in range(np.uint64(start), np.uint64(stop)):
                row, value = np.int64(indices[p]) * width + k, values[p]
                store(counts, row, left, load(counts, row, left) + value * low)
                if left > LANES:
                    store(counts, row + LANES, left - LANES, load(counts, row + LANES, left - LANES) + value * high)


@inline
def fetch_row(indices: Array, values: Array, start: int, stop: int) -> None:
    """Ask for a row ahead of its use. Short rows all take the same number of steps, which the processor foresees."""
    for p in range(start, max(stop, start + 48), 16):
        prefetch(indices, p)
        prefetch(values, p)
        prefetch(values, p + 8)


@inline
def fetch_weights(indices: Array, start: int, stop: int, weights: Array, width: int) -> None:
    """Ask for the weights of a row's predicates ahead of their use, so that the cache misses overlap."""
    for p in range(np.uint64(start), np.uint64(stop)):
        row = np.int64(indices[p]) * width
        for k in range(0, min(width, _MOST_FETCHED) - 1, 64 // weights.itemsize):
            prefetch(weights, row + k)
        prefetch(weights, row + width - 1)


@kernel
def add_scores(
    indptr: Array, indices: Array, values: Array, first_row: int, last_row: int,
    weights: Array, width: int, starts: Array | None, labels: Array | None,
    scores: Array, stride: int,
) -> None:  # fmt: skip
    """Add to the scores of a range of rows; row i's begin at scores[i·stride]."""
    fetches = starts is None and width > LANES and weights.nbytes > _FAR_CACHE
    for i in range(first_row, last_row):
        if fetches and i + 1 < last_row:
            fetch_weights(indices, indptr[i + 1], indptr[i + 2], weights, width)
        gather(indices, values, indptr[i], indptr[i + 1], weights, width, starts, labels, scores, i * stride)


@kernel
def add_counts(
    indptr: Array, indices: Array, values: Array, share: int, shares: int, own_indices: Array, own_values: Array,
    counts: Array, width: int, starts: Array | None, labels: Array | None,
    coefficients: Array, stride: int,
) -> None:  # fmt: skip
    """Add every row to the counts of one share of the predicates, of a power of two of shares.

    Threads own predicates, not rows, so each count is summed in row order with no copy for each thread.
    `own_indices` and `own_values` are scratch, as long as the longest row.
    """
    for i in range(len(indptr) - 1):
        columns, amounts, start, stop = indices, values, indptr[i], indptr[i + 1]
        if shares > 1:
            owned = np.uint64(0)
            for p in range(np.uint64(start), np.uint64(stop)):
                own_indices[owned], own_values[owned] = indices[p], values[p]
                owned += np.uint64((indices[p] >> 6) & (shares - 1) == share)
            columns, amounts, start, stop = own_indices, own_values, 0, np.int64(owned)
        if starts is None and width > LANES and counts.nbytes > _FAR_CACHE:
            fetch_weights(columns, start, stop, counts, width)
        scatter(columns, amounts, start, stop, counts, width, starts, labels, coefficients, i * stride)
