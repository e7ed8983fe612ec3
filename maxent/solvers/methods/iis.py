"""Improved iterative scaling (Della Pietra, Della Pietra and Lafferty 1997)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.objective import Point, Problem
from maxent.solvers.scaling import largest_feature_sum, scaling_step
from maxent.solvers.solver import SOLVERS, Solver, log_loss, non_negative, smooth

# δ·f# stays within this, so that its exponential is finite. A shortened step still lowers F.
_LARGEST_EXPONENT = 250.0


@SOLVERS.register
@dataclass(frozen=True)
class IIS(Solver):
    """Improved iterative scaling: δ_j solves Σ p(y | x)·f_j(x, y)·exp(δ_j·f#(x, y)) = observed_j. Longer steps than
    GIS; never raises F."""

    name = "iis"
    needs = (smooth, log_loss, non_negative)
    vectors = 14
    follows_coordinates = True

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point, largest = problem.at(start), max(largest_feature_sum(problem), 1e-300)
        rates = np.full(problem.size, largest)
        while True:
            step, rates = _step(problem, point, largest, rates)
            point = problem.at(point.weights + step)
            yield point


def _step(problem: Problem, point: Point, largest: float, rates: Array) -> tuple[Array, Array]:
    """Find δ by Newton's method on the logarithm of the sum, which each round replaces by its tangent exponential.

    That exponential's rate is a mean of f#, which changes little between iterations and so gives the first δ.
    """
    expected, limit = problem.expected(point), _LARGEST_EXPONENT / largest
    step = np.clip(scaling_step(problem, point.weights, expected, expected, rates), -limit, limit)
    for _ in range(30):
        sums, slopes = problem.map_reduce(_tilted_counts, point.weights, point.stamp, step).T
        rates = np.divide(slopes, sums, out=np.zeros(problem.size), where=sums > 0)
        masses = sums * np.exp(-rates * step)
        previous, step = step, np.clip(scaling_step(problem, point.weights, expected, masses, rates), -limit, limit)
        # The logarithm's second derivative is the variance of f#, at most rate·(largest − rate). That bounds the error
        # that is left, as a share of the step.
        if ((largest - rates) * (step - previous) ** 2 <= 2e-3 * np.abs(step) + 1e-14).all():
            break
    return step, rates


@kernel
def _add_tilted(
    indptr: Array, indices: Array, values: Array, steps: Array, width: int, starts: Array | None, labels: Array | None,
    masses: Array, feature_sums: Array, stride: int, counts: Array,
) -> None:  # fmt: skip
    for i in range(len(indptr) - 1):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            j = np.int64(indices[p])
            first = j * width if starts is None else starts[j]
            last = first + width if starts is None else starts[j + 1]
            for pair in range(first, last):
                cell = i * stride + (pair - first if labels is None else labels[pair])
                term = masses[cell] * values[p]
                if steps[pair] != 0:
                    term *= math.exp(steps[pair] * feature_sums[cell])
                counts[pair, 0] += term
                counts[pair, 1] += term * feature_sums[cell]


def _tilted_counts(examples: Examples, pairs: Pairs, weights: Array, stamp: int, steps: Array) -> Array:
    """Return Σ s·p·f_j·exp(δ_j·f#) and its derivative in δ_j: features × 2."""
    masses = (examples.probabilities(pairs, weights, stamp) * examples.row_weights[:, None]).ravel()
    sums, counts, first = examples.feature_sums(pairs).ravel(), np.zeros((len(steps), 2)), pairs.first
    _add_tilted(*examples.matrix.arrays, steps, *pairs.layout, masses[first:], sums[first:], pairs.n_labels, counts)
    if examples.joint is not None:
        _add_tilted(*examples.joint.arrays, steps[pairs.size :], 1, None, None, masses, sums, 1, counts[pairs.size :])
    return counts
