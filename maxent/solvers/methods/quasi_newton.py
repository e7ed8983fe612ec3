"""The two classic dense quasi-Newton methods, which differ only in their update (Nocedal and Wright 2006, ch. 6)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from maxent._util.types import Array
from maxent.solvers.line_search import initial_step_size, wolfe_search
from maxent.solvers.objective import Point, Problem
from maxent.solvers.solver import SOLVERS, Solver, few_weights, smooth


class DenseQuasiNewton(Solver):
    """A method that keeps H ≈ (∇²F)⁻¹, and after each step s with gradient change y corrects it so that H·y = s."""

    needs = (smooth, few_weights)
    c2: ClassVar[float]

    def correction(self, s: Array, hy: Array, sy: float, yhy: float) -> list[tuple[float, Array, Array]]:
        """Return terms (c, u, v), each of which adds c·(u·vᵀ + v·uᵀ) to H."""
        raise NotImplementedError

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        from scipy.linalg import blas

        point = problem.at(start)
        # Only the upper triangle is kept. DFP is slow to enlarge an H that is too small, so it starts large.
        inverse = np.diag(problem.preconditioner).T
        direction = -problem.preconditioner * point.gradient
        step_size = initial_step_size(problem, point, direction)
        while found := wolfe_search(problem, point, direction, step_size, self.c2):
            s, y = found[0].weights - point.weights, found[0].gradient - point.gradient
            hy = blas.dsymv(1.0, inverse, y)
            sy, yhy = problem.dot(s, y), problem.dot(y, hy)
            if sy > 0 and yhy > 0:
                for factor, left, right in self.correction(s, hy, sy, yhy):
                    inverse = blas.dsyr2(factor, left, right, a=inverse, overwrite_a=True)
            point, step_size = found[0], min(1.0, 4 * found[1])
            direction = blas.dsymv(-1.0, inverse, point.gradient)
            yield point


@SOLVERS.register
@dataclass(frozen=True)
class BFGS(DenseQuasiNewton):
    """Broyden–Fletcher–Goldfarb–Shanno: quasi-Newton with a dense inverse Hessian."""

    name = "bfgs"
    c2 = 0.9

    def correction(self, s: Array, hy: Array, sy: float, yhy: float) -> list[tuple[float, Array, Array]]:
        return [((sy + yhy) / sy / sy / 2, s, s), (-1 / sy, s, hy)]


@SOLVERS.register
@dataclass(frozen=True)
class DFP(DenseQuasiNewton):
    """Davidon–Fletcher–Powell: the first quasi-Newton method. It needs a closer line search than BFGS."""

    name = "dfp"
    c2 = 0.1

    def correction(self, s: Array, hy: Array, sy: float, yhy: float) -> list[tuple[float, Array, Array]]:
        return [(1 / sy / 2, s, s), (-1 / yhy / 2, hy, hy)]
