"""Generalised iterative scaling (Darroch and Ratcliff 1972), with no slack feature (Curran and Clark 2003)."""

from collections.abc import Iterator
from dataclasses import dataclass

from maxent._util.types import Array
from maxent.solvers.objective import Point, Problem
from maxent.solvers.scaling import largest_feature_sum, scaling_step
from maxent.solvers.solver import SOLVERS, Solver, log_loss, non_negative, smooth


@SOLVERS.register
@dataclass(frozen=True)
class GIS(Solver):
    """Generalised iterative scaling: δ_j = log(observed_j / expected_j) / C, where C is the largest sum of a row's
    features. Slow; never raises F."""

    name = "gis"
    needs = (smooth, log_loss, non_negative)
    follows_coordinates = True

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point, largest = problem.at(start), largest_feature_sum(problem)
        while True:
            expected = problem.expected(point)
            point = problem.at(point.weights + scaling_step(problem, point.weights, expected, expected, largest))
            yield point
