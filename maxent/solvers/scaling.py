"""The equation that iterative scaling solves for each feature's step δ (Chen and Rosenfeld 1999):

mass·exp(rate·δ) + precision·(w + δ − centre) = observed
"""

import math

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.objective import Problem

# With no prior, a feature that was never observed has its optimum at −∞. Each step cuts its count to this share.
_UNSEEN_SHARE = 0.01


@kernel
def _solve(masses: Array, rates: Array, targets: Array, precisions: Array, steps: Array) -> None:
    """Solve mass·exp(rate·δ) + precision·δ = target, in log space: the exponential alone would overflow."""
    for j in range(len(steps)):
        mass, rate, target, precision = masses[j], rates[j], targets[j], precisions[j]
        if not mass > 0 or not rate > 0:
            steps[j] = target / precision if precision > 0 else 0.0
        elif precision == 0:
            steps[j] = (math.log(target) - math.log(mass)) / rate
        else:
            # With v = log(rate·mass/precision) + rate·δ, the equation is v + exp(v) = z.
            origin = math.log(rate / precision) + math.log(mass)
            z = origin + rate * target / precision
            v = z if z < 1 else math.log(z)
            for _ in range(50):
                power = math.exp(v)
                correction = (v + power - z) / (1 + power)
                v -= correction
                if abs(correction) < 1e-8:
                    break
            steps[j] = (v - origin) / rate


def scaling_step(problem: Problem, weights: Array, expected: Array, masses: Array, rates: Array | float) -> Array:
    """Solve the module's equation for each feature's step δ."""
    penalty = problem.penalty
    targets = problem.observed - penalty.precision * (weights - penalty.centre)
    if not penalty.l2:
        targets = np.where(targets > 0, targets, np.maximum(_UNSEEN_SHARE * expected, 1e-300))
    steps = np.empty(problem.size)
    _solve(masses, np.full(problem.size, rates), targets, np.full(problem.size, penalty.precision), steps)
    return steps


def largest_feature_sum(problem: Problem) -> float:
    """Return the most that f#(x, y) = Σ_j f_j(x, y) reaches."""
    return problem.rows.map_reduce(_largest_feature_sum, problem.pairs, combine=max)


def _largest_feature_sum(examples: Examples, pairs: Pairs) -> float:
    return float(examples.feature_sums(pairs).max(initial=0))
