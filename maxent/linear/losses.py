"""From scores to probabilities, and the loss by which those are judged."""

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.jit import inline, kernel
from maxent.kernels.simd import LANES, exp, keep, load, max_lanes, maximum, splat, store, sum_lanes


@inline
def largest(scores: Array) -> float:
    """Return the largest of some scores, none of which is NaN."""
    tops = splat(-np.inf, scores)
    for k in range(0, len(scores), LANES):
        tops = maximum(tops, keep(load(scores, k, len(scores) - k), len(scores) - k, -np.inf))
    return float(max_lanes(tops))


@inline
def normalise(scores: Array, at: int, n_labels: int) -> tuple[float, float]:
    """Turn one row's scores into probabilities in place. Return the top score, and Σ exp(score − top)."""
    # The last lanes stay in a register, because reading back a partial store stalls the processor.
    whole = (n_labels - 1) // LANES * LANES
    tops = tail = keep(load(scores, at + whole, n_labels - whole), n_labels - whole, -np.inf)
    for k in range(at, at + whole, LANES):
        tops = maximum(tops, load(scores, k, LANES))
    top = max_lanes(tops)
    sums = tail = exp(tail - top)
    for k in range(at, at + whole, LANES):
        powers = exp(load(scores, k, LANES) - top)
        sums += powers
        store(scores, k, LANES, powers)
    mass = sum_lanes(sums)
    for k in range(at, at + whole, LANES):
        store(scores, k, LANES, load(scores, k, LANES) * (1 / mass))
    store(scores, at + whole, n_labels - whole, tail * (1 / mass))
    return top, mass


@kernel
def _softmax(scores: Array, n_labels: int, tops: Array, masses: Array) -> None:
    """Turn the flat scores of len(tops) rows into probabilities in place. A row's log Z is top + log(mass)."""
    # Short rows share their lanes' memory with their neighbours, so neighbours are not visited in turn.
    stride = 4 if n_labels < LANES else 1
    for offset in range(stride):
        for i in range(offset, len(tops), stride):
            tops[i], masses[i] = normalise(scores, i * n_labels, n_labels)


def softmax(scores: Array, threads: int = 1) -> tuple[Array, Array]:
    """Turn scores of rows × labels into probabilities in place. Return each row's top score, and Σ exp(score − top)."""
    (tops, masses), n_labels = np.empty((2, len(scores))), scores.shape[1]
    step = max(2**17 // max(n_labels, 8), 1)
    spans = [slice(start, start + step) for start in range(0, len(scores), step)]
    parallel_map(lambda span: _softmax(scores[span].ravel(), n_labels, tops[span], masses[span]), spans, threads)
    return tops, masses


@kernel
def _write_residuals(probabilities: Array, y: Array, row_weights: Array, residuals: Array) -> None:
    for i in range(len(y)):
        for k in range(probabilities.shape[1]):
            residuals[i, k] = row_weights[i] * (probabilities[i, k] - (k == y[i]))


class LogLoss:
    """The negative log-likelihood −log p(y | x), where p is the softmax of a row's scores and y is one label's number.

    Another loss is a subclass that overrides `evaluate` and `gradient`, and `true_scores` if its y has another form. It
    must be convex in the scores and never negative.
    Solvers take this loss's Hessian in place of its own, which costs steps, not accuracy.
    """

    def true_scores(self, scores: Array, y: Array) -> Array:
        """Return each row's score for its own label."""
        return np.asarray(scores.take(np.arange(len(y)) * scores.shape[1] + y))

    def evaluate(self, scores: Array, y: Array, threads: int) -> tuple[Array, Array]:
        """Return the probabilities, which take the place of `scores`, and each row's loss.

        `scores` is rows × labels, with −∞ for a label that is no candidate.
        """
        true_scores = self.true_scores(scores, y)
        tops, masses = softmax(scores, threads)
        tops -= true_scores
        return scores, tops + np.log(masses, out=masses)

    def gradient(self, probabilities: Array, y: Array, row_weights: Array) -> Array:
        """Return the gradient of each row's weighted loss in its scores, as a new float64 array of rows × labels."""
        residuals = np.empty(probabilities.shape)
        _write_residuals(probabilities, y, row_weights, residuals)
        return residuals


class SoftLogLoss(LogLoss):
    """The cross-entropy −Σ_k y_k·log p(k | x), where y is a distribution."""

    def true_scores(self, scores: Array, y: Array) -> Array:
        return np.asarray(np.einsum("ik,ik->i", np.where(y > 0, scores, 0), y))

    def gradient(self, probabilities: Array, y: Array, row_weights: Array) -> Array:
        return np.asarray((probabilities - y) * row_weights[:, None])
