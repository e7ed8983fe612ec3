"""Scores to probabilities."""

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import inline, kernel
from maxent.kernels.simd import LANES, exp, keep, largest, load, maximum, store, total


@inline
def normalise(scores: Array, at: int, n_labels: int) -> tuple[float, float]:
    """Turn one row's scores into probabilities in place. Return the top score, and Σ exp(score − top)."""
    # The last lanes stay in a register, because reading back a partial store stalls the processor.
    whole = (n_labels - 1) // LANES * LANES
    tops = tail = keep(load(scores, at + whole, n_labels - whole), n_labels - whole, -np.inf)
    for k in range(at, at + whole, LANES):
        tops = maximum(tops, load(scores, k, LANES))
    top = largest(tops)
    sums = tail = exp(tail - top)
    for k in range(at, at + whole, LANES):
        powers = exp(load(scores, k, LANES) - top)
        sums += powers
        store(scores, k, LANES, powers)
    mass = total(sums)
    for k in range(at, at + whole, LANES):
        store(scores, k, LANES, load(scores, k, LANES) * (1 / mass))
    store(scores, at + whole, n_labels - whole, tail * (1 / mass))
    return top, mass


@kernel
def softmax(scores: Array, n_labels: int, tops: Array, masses: Array) -> None:
    """Turn the flat scores of len(tops) rows into probabilities in place. A row's log Z is top + log(mass)."""
    # Short rows share their lanes' memory with their neighbours, so neighbours are not visited in turn.
    stride = 4 if n_labels < LANES else 1
    for offset in range(stride):
        for i in range(offset, len(tops), stride):
            tops[i], masses[i] = normalise(scores, i * n_labels, n_labels)
