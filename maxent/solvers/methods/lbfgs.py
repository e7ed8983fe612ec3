"""Limited-memory BFGS (Liu and Nocedal 1989)."""

from collections.abc import Iterator
from dataclasses import dataclass

from maxent.kernels.jit import Array
from maxent.solvers import needs
from maxent.solvers.curvature_pairs import CurvaturePairs
from maxent.solvers.line_search import opening_length, wolfe_search
from maxent.solvers.problem import Point, Problem
from maxent.solvers.registry import Solver, register


@register
@dataclass(frozen=True)
class LimitedMemoryBFGS(Solver):
    """Quasi-Newton steps from the last few changes of the gradient. Suits any smooth problem."""

    name = "lbfgs"
    needs = (needs.smooth,)
    vectors = 18

    memory: int = 10

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point, pairs = problem.at(start), CurvaturePairs(problem, self.memory)
        while True:
            direction = pairs.direction(point.gradient)
            length = 1.0 if pairs else opening_length(problem, point, direction)
            if found := wolfe_search(problem, point, direction, length):
                pairs.add(point, found[0])
                point = found[0]
                yield point
            elif pairs:
                pairs.clear()
            else:
                return
