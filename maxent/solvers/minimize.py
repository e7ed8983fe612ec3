"""The one outer loop, which chooses a solver and owns stopping, history and progress."""

import math
import operator
import time
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from maxent import limits
from maxent._util import progress
from maxent._util.memory import installed_memory, require_memory
from maxent._util.threads import abandoned
from maxent._util.types import Array
from maxent.errors import SettingError, suggestion
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples, TrainingSet
from maxent.solvers.objective import ROUNDING, LazyPoint, Point, Problem
from maxent.solvers.presolve import fold
from maxent.solvers.separation import is_separated
from maxent.solvers.solver import SOLVERS, Solver

# Text with no conflicting labels took the dual under 20 passes at any l2 down to 1e-5. With copies under different
# labels its passes grow as 1/l2, and Newton's method then took the work of some hundreds of them.
_MOST_DUAL_PASSES = 300
Status: TypeAlias = Literal["converged", "iteration_limit", "stalled", "interrupted", "no_finite_optimum"]
# Steps in a row that may improve neither F nor the distance before the solver counts as stalled.
_PATIENCE = 50
_LEVEL_STEPS = 5


def named_solver(name: str) -> Solver:
    if name not in SOLVERS:
        raise SettingError(f"there is no solver '{name}'. {suggestion(name, ['auto', *SOLVERS])}", ("solver",))
    return SOLVERS[name]()


def attempts_for(name: str, problem: Problem, max_iter: int) -> list[tuple[Solver, int]]:
    """The solvers to try in turn until one converges, each with its limit on iterations. A named one is alone.

    How long the dual takes depends on how far similar rows disagree, which shows only once it runs.
    """
    solver = named_solver(_suitable(problem) if name == "auto" else name)
    if name == "auto" and solver.name == "dual" and max_iter > _MOST_DUAL_PASSES:
        return [(solver, _MOST_DUAL_PASSES), (named_solver("newton-cg"), max_iter)]
    return [(solver, max_iter)]


def require_needs(solver: Solver, problem: Problem) -> None:
    if complaint := solver.complaint(problem):
        raise SettingError(f"solver '{solver.name}' {complaint}.", ("solver",))


def _suitable(problem: Problem) -> str:
    rows, pairs = problem.rows.whole, problem.pairs
    if problem.penalty.l1:
        return "pss"
    if rows is None:
        return "lbfgs"
    if SOLVERS["dual"]().complaint(problem) is None:
        # The dual's passes grow with s·‖x‖²/l2: slowly if there are columns enough to fit each row on its own, and
        # quickly if there are so few that Newton's steps cost little.
        squares = problem.dot(rows.matrix.values, rows.matrix.values)
        q_ii = squares / len(rows) * rows.row_weights.mean() / problem.penalty.l2
        if q_ii <= (2e5 if not rows.is_tall else 5000 if pairs.n_predicates >= 100 else 100):
            return "dual"
    if not rows.in_memory:
        return "lbfgs"  # Newton's inner steps would each have to work out the probabilities again.
    return "irls" if len(rows) * pairs.n_labels * problem.size**2 < 2e6 else "newton-cg"


@dataclass(frozen=True)
class Step:
    iteration: int
    seconds: float
    objective: float
    relative_gap: float
    """What `tol` bounds: gap/F when l2 is above 0."""
    exact: bool
    """False where the solver only estimated these figures, to save a pass over the rows."""


@dataclass(frozen=True, eq=False)
class _Outcome:
    point: Point
    status: Status
    history: tuple[Step, ...]


def minimize(problem: Problem, solver: Solver, start: Array, max_iter: int) -> _Outcome:
    began, history = time.perf_counter(), list[Step]()
    best: Point | None = None
    latest: Point | LazyPoint | None = None
    status: Status = "stalled"
    lowest, nearest, improved = math.inf, math.inf, 0
    try:
        with progress.task(f"Training with {solver.name}") as advance:
            for iteration, step in enumerate(solver.steps(problem, start), 1):
                latest = step
                if abandoned():
                    raise KeyboardInterrupt
                if isinstance(step, LazyPoint) and (step.relative_gap <= problem.tol or iteration >= max_iter):
                    latest = step = step.exact()
                exact = isinstance(step, Point)
                history.append(Step(iteration, time.perf_counter() - began, step.objective, step.relative_gap, exact))
                advance(note=f"F {step.objective:.6g}, relative gap {step.relative_gap:.1e}")
                if isinstance(step, Point):
                    best = _better(problem, best, step)
                    if step.relative_gap <= problem.tol or step.separates:
                        break
                if problem.inexact and _has_levelled(history, problem.tol):
                    status = "converged"
                    break
                if iteration >= max_iter:
                    status = "iteration_limit"
                    break
                if step.objective < lowest * (1 - ROUNDING) or step.relative_gap < nearest:
                    lowest, nearest, improved = min(lowest, step.objective), min(nearest, step.relative_gap), iteration
                elif iteration - improved > _PATIENCE + iteration // 4:
                    break
    except KeyboardInterrupt:
        status = "interrupted"
    if isinstance(latest, LazyPoint):
        best = _better(problem, best, latest.exact())
    point = best or problem.at(start.astype(np.float64))
    return _Outcome(point, status if status == "interrupted" else _judged(problem, point, status), tuple(history))


def _judged(problem: Problem, point: Point, status: Status) -> Status:
    """The status of a run that ended at `point`. A small gradient alone does not show that an optimum exists."""
    try:
        # Where each row has one candidate, none is ever wrong, but F is 0 throughout.
        if problem.penalty.absent and ((point.separates and point.objective > 0) or is_separated(problem)):
            return "no_finite_optimum"
    except KeyboardInterrupt:
        return "interrupted"
    return "converged" if point.relative_gap <= problem.tol else status


def _has_levelled(history: list[Step], tol: float) -> bool:
    """Under a weak penalty the gap stays large long after F has stopped falling. A rough fit need not wait for it."""
    recent = history[-_LEVEL_STEPS:]
    if len(history) < 2 * _LEVEL_STEPS or not all(step.exact for step in recent):
        return False
    return recent[0].objective - recent[-1].objective < 0.1 * tol * recent[-1].objective


def _better(problem: Problem, best: Point | None, new: Point) -> Point:
    if best is None or new.relative_gap <= problem.tol or new.objective <= best.objective * (1 + ROUNDING):
        return new
    return best


@dataclass(frozen=True, eq=False)
class SolverResult:
    weights: Array = field(repr=False)
    """Those of the pairs, then those of the joint features."""
    objective: float
    gap: float
    status: Status
    solver: str
    seconds: float
    history: tuple[Step, ...] = field(repr=False)

    @property
    def iterations(self) -> int:
        return len(self.history)


def choose_pairs(kind: str, rows: TrainingSet, predicates: int, n_labels: int) -> Pairs:
    """The pairs that `kind` means, where "auto" depends on the problem's size alone."""
    if kind == "auto":
        kind = "reference" if n_labels == 2 else "all" if predicates * n_labels <= limits.ALL_PAIRS else "observed"
    if kind != "observed":
        return Pairs(predicates, n_labels, first=int(kind == "reference"))
    return Pairs.listed(rows.map_reduce(Examples.seen_pairs, n_labels, combine=operator.add))


def solve(problem: Problem, solver_name: str, max_iter: int, start: Array | None = None) -> SolverResult:
    """Minimise F from `start`, or from 0, with the solver of this name or with those that "auto" chooses."""
    began, results = time.perf_counter(), list[SolverResult]()
    for solver, limit in attempts_for(solver_name, problem, max_iter):
        if results and _bytes_needed(problem, solver, problem.size) > installed_memory():
            break
        results.append(_solve_with(problem, solver, limit, start))
        if results[-1].status in ("converged", "interrupted"):
            break
    last = results[-1]
    best = last if last.status == "converged" else min(results, key=lambda result: result.objective)
    status = "interrupted" if last.status == "interrupted" else best.status
    return replace(best, status=status, seconds=time.perf_counter() - began)


def _bytes_needed(problem: Problem, solver: Solver, unfolded_size: int) -> int:
    cells = len(problem.rows) * problem.pairs.n_labels if isinstance(problem.rows, Examples) else 0
    return 8 * (solver.vectors * problem.size + unfolded_size + 4 * cells)


def _solve_with(problem: Problem, solver: Solver, max_iter: int, start: Array | None) -> SolverResult:
    began, folding, whole = time.perf_counter(), None, problem
    rows, pairs = problem.rows, problem.pairs
    may_fold = problem.penalty.spherical and pairs.starts is None and not solver.follows_coordinates
    if may_fold and start is None and isinstance(rows, Examples) and pairs.width > 1 and (folding := fold(rows.matrix)):
        folded = replace(pairs, n_predicates=folding.matrix.n_columns)
        problem = replace(problem, rows=replace(rows, matrix=folding.matrix), pairs=folded)
    require_needs(solver, problem)
    require_memory(
        _bytes_needed(problem, solver, whole.size),
        f"Training {whole.size:,} weights with '{solver.name}'",
        "Use fewer features (min_count, select), or pairs: observed.",
    )
    start = np.zeros(problem.size) if start is None else start
    outcome = minimize(
        problem, solver, start if solver.takes_float32 else start.astype(np.float64, copy=False), max_iter
    )
    point = outcome.point
    weights = (
        folding.unfold(point.weights, pairs.width, problem.joint_size, problem.threads) if folding else point.weights
    )
    gap, seconds = problem.gap(point), time.perf_counter() - began
    return SolverResult(weights, point.objective, gap, outcome.status, solver.name, seconds, outcome.history)
