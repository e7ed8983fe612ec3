"""Gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass

from maxent._util.types import Array
from maxent.solvers.line_search import initial_step_size, wolfe_search
from maxent.solvers.objective import Point, Problem
from maxent.solvers.solver import SOLVERS, Solver, smooth


@SOLVERS.register
@dataclass(frozen=True)
class GradientDescent(Solver):
    """Steepest descent, w ← w − t·∇F, with t from a line search. Slow; for teaching."""

    name = "gd"
    needs = (smooth,)

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point = problem.at(start)
        step_size = initial_step_size(problem, point, -point.gradient)
        while found := wolfe_search(problem, point, -point.gradient, step_size):
            # The next trial length is the inverse of the curvature just seen (Barzilai and Borwein 1988).
            change = found[0].gradient - point.gradient
            curvature = -found[1] * problem.dot(point.gradient, change)
            step_size = curvature / problem.dot(change, change) if curvature > 0 else found[1]
            point = found[0]
            yield point
