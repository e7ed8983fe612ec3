"""Gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass

from maxent.kernels.jit import Array
from maxent.solvers import needs
from maxent.solvers.line_search import opening_length, wolfe_search
from maxent.solvers.problem import Point, Problem
from maxent.solvers.registry import Solver, register


@register
@dataclass(frozen=True)
class GradientDescent(Solver):
    """Steepest descent, w ← w − t·∇F, with t from a line search. Slow; for teaching."""

    name = "gd"
    needs = (needs.smooth,)

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point = problem.at(start)
        length = opening_length(problem, point, -point.gradient)
        while found := wolfe_search(problem, point, -point.gradient, length):
            # The next trial length is the inverse of the curvature just seen (Barzilai and Borwein 1988).
            change = found[0].gradient - point.gradient
            curvature = -found[1] * problem.dot(point.gradient, change)
            length = curvature / problem.dot(change, change) if curvature > 0 else found[1]
            point = found[0]
            yield point
