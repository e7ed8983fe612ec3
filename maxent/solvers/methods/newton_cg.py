"""Truncated Newton (Lin, Weng and Keerthi 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxent.kernels.jit import Array
from maxent.solvers import needs
from maxent.solvers.line_search import wolfe_search
from maxent.solvers.problem import Point, Problem
from maxent.solvers.registry import Solver, register


@register
@dataclass(frozen=True)
class NewtonConjugateGradient(Solver):
    """Newton steps found by conjugate gradients, with no Hessian stored. Suits dense columns and weak penalties."""

    name = "newton-cg"
    needs = (needs.smooth,)
    vectors = 10

    inner_steps: int = 250

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point = problem.at(start)
        while found := wolfe_search(problem, point, self._direction(problem, point)):
            point = found[0]
            yield point

    def _direction(self, problem: Problem, point: Point) -> Array:
        """Solve ∇²F·d = −∇F until the quadratic model's gain levels off (Nash and Sofer 1990)."""
        direction, residual = np.zeros(problem.size), -point.gradient
        search = problem.step_scales * residual
        size, gain = problem.dot(residual, search), 0.0
        for count in range(1, self.inner_steps + 1):
            bent = problem.curvature_along(point, search)
            curvature = problem.dot(search, bent)
            if not curvature > 0:
                break
            length = size / curvature
            direction += length * search
            gain += length * size
            if count * length * size < 0.3 * gain:
                break
            residual -= length * bent
            scaled = problem.step_scales * residual
            previous, size = size, problem.dot(residual, scaled)
            search *= size / previous
            search += scaled
        return direction
