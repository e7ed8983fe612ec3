"""Orthant-wise limited-memory quasi-Newton (Andrew and Gao 2007)."""

from collections.abc import Iterator
from dataclasses import dataclass

from maxent._util.types import Array
from maxent.solvers.line_search import TRIALS, decreases
from maxent.solvers.methods.lbfgs import CurvaturePairs
from maxent.solvers.objective import LazyPoint, Point, Problem
from maxent.solvers.presolve import working_set_steps
from maxent.solvers.solver import SOLVERS, Solver


@SOLVERS.register
@dataclass(frozen=True)
class OWLQN(Solver):
    """L-BFGS within one orthant at a time, for L1 and the elastic net. Gives exact zeros."""

    name = "owlqn"
    vectors = 18

    memory: int = 10

    def steps(self, problem: Problem, start: Array) -> Iterator[Point | LazyPoint]:
        if problem.penalty.l1:
            return working_set_steps(problem, start, self._steps)
        return self._steps(problem, problem.at(start))

    def may_move(self, weights: Array, downhill: Array) -> Array:
        """Mark the weights that may move: those whose direction has the sign of the negated pseudo-gradient."""
        return downhill

    def _steps(self, problem: Problem, point: Point) -> Iterator[Point]:
        pairs = CurvaturePairs(problem, self.memory)
        while True:
            slopes = problem.penalty.pseudo_gradient(point.weights, point.gradient)
            direction = pairs.direction(slopes)
            if problem.penalty.l1:
                direction *= self.may_move(point.weights, direction * slopes < 0)
            if not pairs:
                curvature = problem.dot(direction, problem.hessian_vector_product(point, direction))
                direction *= -problem.dot(slopes, direction) / curvature if curvature > 0 else 1.0
            if trial := _backtrack(problem, point, slopes, direction):
                pairs.add(point, trial)
                point = trial
                yield point
            elif pairs:
                pairs.clear()
            else:
                return


@SOLVERS.register
@dataclass(frozen=True)
class PSS(OWLQN):
    """OWL-QN with its sign constraint only on weights at 0 (Schmidt 2010). Takes far fewer steps on most problems."""

    name = "pss"

    def may_move(self, weights: Array, downhill: Array) -> Array:
        """Let non-zero weights move uphill too. F is smooth around them, and correlated ones often need to."""
        allowed: Array = downhill | (weights != 0)
        return allowed


def _backtrack(problem: Problem, point: Point, slopes: Array, direction: Array) -> Point | None:
    """Halve the step until F falls enough, stopping at 0 each weight that would leave the orthant."""
    for halvings in range(TRIALS if problem.dot(slopes, direction) < 0 else 0):
        weights = point.weights + 0.5**halvings * direction
        if problem.penalty.l1:
            weights[weights * point.weights < 0] = 0
        trial = problem.at(weights)
        if decreases(point, trial, problem.dot(slopes, weights - point.weights)):
            return trial
    return None
