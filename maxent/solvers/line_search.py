"""A step length that satisfies the strong Wolfe conditions (Nocedal and Wright 2006, section 3.5)."""

import math

from maxent._util.types import Array
from maxent.solvers.objective import ROUNDING, Point, Problem

TRIALS = 40


def decreases(point: Point, trial: Point, predicted_change: float) -> bool:
    """Test Armijo's condition. Near the optimum F changes by less than its rounding, and the slopes must decide."""
    return trial.objective <= point.objective * (1 + ROUNDING) + 1e-4 * predicted_change


def wolfe_search(
    problem: Problem, point: Point, direction: Array, step_size: float = 1.0, c2: float = 0.9
) -> tuple[Point, float] | None:
    """Find a point along `direction` that meets the strong Wolfe conditions, and return it with its step size."""
    first_slope = problem.dot(point.gradient, direction)
    if not first_slope < 0:
        return None
    short, short_slope, long, long_slope = 0.0, first_slope, math.inf, math.nan
    fallback = None
    for _ in range(TRIALS):
        weights = direction * step_size
        weights += point.weights
        trial = problem.at(weights)
        slope, lower = problem.dot(trial.gradient, direction), decreases(point, trial, step_size * first_slope)
        if lower and (abs(slope) <= -c2 * first_slope or trial.separates):
            return trial, step_size
        if lower and slope < 0:
            short, short_slope, fallback = step_size, slope, (trial, step_size)
        else:
            long, long_slope = step_size, slope
        if long == math.inf:
            reach = first_slope / (first_slope - slope) if slope > first_slope else math.inf
            step_size *= min(max(reach, 1.5), 100)
        else:
            # F is convex, so the slope rises through zero between the two ends.
            share = short_slope / (short_slope - long_slope) if long_slope > short_slope else 0.1
            step_size = short + (long - short) * min(max(share, 0.05), 0.9)
    return fallback


def initial_step_size(problem: Problem, point: Point, direction: Array) -> float:
    """Return the step at which F's quadratic model is least, for a direction that carries no scale of its own."""
    curvature = problem.dot(direction, problem.hessian_vector_product(point, direction))
    return -problem.dot(point.gradient, direction) / curvature if curvature > 0 else 1.0
