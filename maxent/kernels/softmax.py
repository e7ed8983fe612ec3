"""Scores to probabilities."""

import math

import numpy as np

from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.lanes import LANES, exp, keep, largest, load, maximum, splat, store, total


@inline
def normalise(scores: Array, at: int, labels: int) -> tuple[float, float]:
    """Turn one row's scores into probabilities in place. Return the top score, and Σ exp(score − top)."""
    tops, sums = splat(-np.inf, scores), splat(0, scores)
    for k in range(0, labels, LANES):
        tops = maximum(tops, keep(load(scores, at + k, labels - k), labels - k, -np.inf))
    top = largest(tops)
    for k in range(0, labels, LANES):
        powers = exp(keep(load(scores, at + k, labels - k), labels - k, -np.inf) - top)
        sums += powers
        store(scores, at + k, labels - k, powers)
    mass = total(sums)
    for k in range(0, labels, LANES):
        store(scores, at + k, labels - k, load(scores, at + k, labels - k) * (1 / mass))
    return top, mass


@kernel
def softmax(scores: Array, labels: int, log_normalisers: Array) -> None:
    """Turn the flat scores of len(log_normalisers) rows into probabilities in place, and write each row's log Z."""
    for i in range(len(log_normalisers)):
        top, mass = normalise(scores, i * labels, labels)
        log_normalisers[i] = top + math.log(mass)
