"""Truncated Newton (Lin, Weng and Keerthi 2008)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from maxent._util.types import Array
from maxent.solvers.line_search import wolfe_search
from maxent.solvers.objective import Point, Problem
from maxent.solvers.solver import SOLVERS, Solver, smooth


@SOLVERS.register
@dataclass(frozen=True)
class NewtonCG(Solver):
    """Newton steps found by conjugate gradients, with no Hessian stored. Suits dense columns and weak penalties."""

    name = "newton-cg"
    needs = (smooth,)
    vectors = 10

    inner_steps: int = 250
    loose_steps: int = 10
    """Steps after these are strict. Text under a usual penalty needs fewer, and loose steps cost far less."""
    forcing: float = 0.1
    """A strict step leaves at most this share of the gradient's squared length unsolved."""

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point = problem.at(start)
        for step in count():
            if not (found := wolfe_search(problem, point, self._direction(problem, point, step >= self.loose_steps))):
                return
            point = found[0]
            yield point

    def _direction(self, problem: Problem, point: Point, strict: bool) -> Array:
        """Solve ∇²F·d = −∇F until the quadratic model's gain levels off (Nash and Sofer 1990).

        Under a weak penalty it levels off many times before the solution, so a strict step needs a small residual too.
        """
        direction, residual = np.zeros(problem.size), -point.gradient
        scales = _strict_preconditioner(problem) if strict else problem.preconditioner
        search = scales * residual
        size, gain = problem.dot(residual, search), 0.0
        enough = self.forcing * size if strict else np.inf
        for inner_step in range(1, self.inner_steps + 1):
            bent = problem.hessian_vector_product(point, search)
            curvature = problem.dot(search, bent)
            if not curvature > 0:
                break
            step_size = size / curvature
            direction += step_size * search
            gain += step_size * size
            residual -= step_size * bent
            scaled = scales * residual
            previous, size = size, problem.dot(residual, scaled)
            if inner_step * step_size * previous < 0.3 * gain and size < enough:
                break
            search *= size / previous
            search += scaled
        return direction


def _strict_preconditioner(problem: Problem) -> Array:
    """Return the preconditioner of a strict step. With more columns than rows, most eigenvalues of ∇²F are l2 itself,
    and conjugate gradients deal with them all at once. Scaling by frequency would part them, so only large values
    count."""
    rows = problem.rows.whole
    if rows is None or rows.is_tall or not problem.penalty.spherical:
        return problem.preconditioner
    scales: Array = np.maximum(problem.typical_values, 1) ** -2
    return scales
