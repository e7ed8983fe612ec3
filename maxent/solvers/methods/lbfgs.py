"""Limited-memory BFGS (Liu and Nocedal 1989), with the two-loop recursion (Nocedal 1980)."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.solvers.line_search import initial_step_size, wolfe_search
from maxent.solvers.objective import Point, Problem, add_then_dot
from maxent.solvers.solver import SOLVERS, Solver, smooth


class _Pair(NamedTuple):
    step: Array
    change: Array
    curvature: float


class CurvaturePairs:
    """The last steps s, and the changes y of the smooth gradient. They only shape a direction, so float32 will do."""

    def __init__(self, problem: Problem, memory: int) -> None:
        self._problem = problem
        self._pairs: deque[_Pair] = deque(maxlen=memory)
        self._scale = 1.0

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def clear(self) -> None:
        """Forget every step."""
        self._pairs.clear()
        self._scale = 1.0

    def add(self, old: Point, new: Point) -> None:
        """Remember the step between two points, if F curves upwards along it."""
        problem = self._problem
        step, change = np.empty((2, problem.size), np.float32)
        np.subtract(new.weights, old.weights, out=step, casting="same_kind")
        np.subtract(new.gradient, old.gradient, out=change, casting="same_kind")
        if problem.penalty.l1:
            # Weights that stayed at 0 say nothing of the curvature among those that move.
            change *= step != 0
        curvature = problem.dot(step, change)
        if 0 < curvature < np.inf:
            self._pairs.append(_Pair(step, change, curvature))
            self._scale = curvature / problem.dot(change * problem.preconditioner, change)

    def direction(self, gradient: Array) -> Array:
        """Return −H·gradient. Each pass over a pair also takes the inner product that the next one needs."""
        problem, pairs, direction = self._problem, self._pairs, -gradient
        shares = []
        product = problem.dot(direction, pairs[-1].step) if pairs else 0.0
        for i in reversed(range(len(pairs))):
            shares.append(product / pairs[i].curvature)
            product = add_then_dot(direction, -shares[-1], pairs[i].change, pairs[max(i - 1, 0)].step, problem.threads)
        direction *= problem.preconditioner
        direction *= self._scale
        product = problem.dot(direction, pairs[0].change) if pairs else 0.0
        for i, pair in enumerate(pairs):
            following = pairs[min(i + 1, len(pairs) - 1)].change
            factor = shares.pop() - product / pair.curvature
            product = add_then_dot(direction, factor, pair.step, following, problem.threads)
        return direction


@SOLVERS.register
@dataclass(frozen=True)
class LBFGS(Solver):
    """Quasi-Newton steps from the last few changes of the gradient. Suits any smooth problem."""

    name = "lbfgs"
    needs = (smooth,)
    vectors = 18

    memory: int = 10

    def steps(self, problem: Problem, start: Array) -> Iterator[Point]:
        point, pairs = problem.at(start), CurvaturePairs(problem, self.memory)
        while True:
            direction = pairs.direction(point.gradient)
            step_size = 1.0 if pairs else initial_step_size(problem, point, direction)
            if found := wolfe_search(problem, point, direction, step_size):
                pairs.add(point, found[0])
                point = found[0]
                yield point
            elif pairs:
                pairs.clear()
            else:
                return
