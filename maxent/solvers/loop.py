"""The one outer loop: stopping, history, progress and Ctrl-C."""

import math
import time
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from maxent import progress
from maxent.kernels.jit import Array
from maxent.kernels.threads import abandoned
from maxent.solvers.problem import ROUNDING, Estimate, Point, Problem
from maxent.solvers.registry import Solver
from maxent.solvers.separation import is_separated

Status: TypeAlias = Literal["converged", "iteration_limit", "stalled", "interrupted", "no_finite_optimum"]

# Steps in a row that may improve neither F nor the distance before the solver counts as stalled.
_PATIENCE = 50
_LEVEL_STEPS = 5


@dataclass(frozen=True)
class Step:
    iteration: int
    seconds: float
    objective: float
    distance: float
    """What `tol` bounds: gap/F when l2 is above 0."""
    exact: bool
    """False where the solver only estimated these figures, to save a pass over the rows."""


@dataclass(frozen=True, eq=False)
class Outcome:
    point: Point
    status: Status
    history: tuple[Step, ...]


def minimize(problem: Problem, solver: Solver, start: Array, max_iter: int) -> Outcome:
    began, history = time.perf_counter(), list[Step]()
    best: Point | None = None
    latest: Point | Estimate | None = None
    status: Status = "stalled"
    lowest, nearest, improved = math.inf, math.inf, 0
    try:
        with progress.task(f"Training with {solver.name}") as advance:
            for iteration, step in enumerate(solver.steps(problem, start), 1):
                latest = step
                if abandoned():
                    raise KeyboardInterrupt
                if isinstance(step, Estimate) and (step.distance <= problem.tol or iteration >= max_iter):
                    latest = step = step.exact()
                exact = isinstance(step, Point)
                history.append(Step(iteration, time.perf_counter() - began, step.objective, step.distance, exact))
                advance(note=f"F {step.objective:.6g}, distance {step.distance:.1e}")
                if isinstance(step, Point):
                    best = _better(problem, best, step)
                    if step.distance <= problem.tol or step.separates:
                        break
                if problem.rough and _has_levelled(history, problem.tol):
                    status = "converged"
                    break
                if iteration >= max_iter:
                    status = "iteration_limit"
                    break
                if step.objective < lowest * (1 - ROUNDING) or step.distance < nearest:
                    lowest, nearest, improved = min(lowest, step.objective), min(nearest, step.distance), iteration
                elif iteration - improved > _PATIENCE + iteration // 4:
                    break
    except KeyboardInterrupt:
        status = "interrupted"
    if isinstance(latest, Estimate):
        best = _better(problem, best, latest.exact())
    point = best or problem.at(start.astype(np.float64))
    return Outcome(point, status if status == "interrupted" else _judged(problem, point, status), tuple(history))


def _judged(problem: Problem, point: Point, status: Status) -> Status:
    """The status of a run that ended at `point`. A small gradient alone does not show that an optimum exists."""
    try:
        # Where each row has one candidate, none is ever wrong, but F is 0 throughout.
        if problem.penalty.absent and ((point.separates and point.objective > 0) or is_separated(problem)):
            return "no_finite_optimum"
    except KeyboardInterrupt:
        return "interrupted"
    return "converged" if point.distance <= problem.tol else status


def _has_levelled(history: list[Step], tol: float) -> bool:
    """Under a weak penalty the gap stays large long after F has stopped falling. A rough fit need not wait for it."""
    recent = history[-_LEVEL_STEPS:]
    if len(history) < 2 * _LEVEL_STEPS or not all(step.exact for step in recent):
        return False
    return recent[0].objective - recent[-1].objective < 0.1 * tol * recent[-1].objective


def _better(problem: Problem, best: Point | None, new: Point) -> Point:
    if best is None or new.distance <= problem.tol or new.objective <= best.objective * (1 + ROUNDING):
        return new
    return best
