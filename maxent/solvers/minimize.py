"""The one outer loop, which chooses a solver and owns stopping, history and progress."""

import math
import operator
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Literal, TypeAlias

import numpy as np

from maxent import limits
from maxent._util import progress
from maxent._util.memory import installed_memory, require_memory
from maxent._util.threads import stop_if_abandoned
from maxent._util.types import Array
from maxent.errors import SettingError, suggestion, warn
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples, TrainingSet
from maxent.solvers.objective import ROUNDING, LazyPoint, Point, Problem
from maxent.solvers.presolve import presolve
from maxent.solvers.separation import is_separated
from maxent.solvers.solver import SOLVERS, Solver

Status: TypeAlias = Literal["converged", "sampled", "iteration_limit", "stalled", "interrupted", "no_finite_optimum"]
# Text with no conflicting labels took the dual under 20 passes at any l2 down to 1e-5. With copies under different
# labels its passes grow as 1/l2, and Newton's method then took the work of some hundreds of them.
_MOST_DUAL_PASSES = 300
# A solver has stalled when this many steps in a row, and more late in a run, improve neither F nor the relative gap.
_PATIENCE = 50
_LEVEL_STEPS = 5
# On the training rows of six corpora, coordinate descent was the quicker with rows of up to 60 values, and the slower
# with 400, whose columns are more alike.
_SHORT_ROW = 100
_ADVICE = {
    "iteration_limit": "it reached max_iter before the optimum. Raise max_iter{or_another_solver}.",
    "stalled": "it could make no more progress before reaching tol. Loosen tol{or_another_solver}.",
    "interrupted": "it was interrupted. These are the best weights so far.",
    "no_finite_optimum": (
        "no finite optimum exists, because features separate the labels and their weights would grow for ever. "
        "Set l2 above 0."
    ),
}
# What to try in place of a solver, where that is not newton-cg. None is for those that no other would improve on.
_STURDIER = {"owlqn": "pss", "glmnet": "pss", "pss": None, "newton-cg": None, "irls": None}


@dataclass(frozen=True)
class Step:
    """One iteration in a solver's history."""

    iteration: int
    seconds: float
    objective: float
    relative_gap: float
    """What `tol` bounds: gap/F when l2 is above 0."""
    exact: bool
    """False where the solver only estimated these figures, to save a pass over the rows."""


@dataclass(frozen=True, eq=False)
class SolverResult:
    """The weights that a minimisation reached, and how it went."""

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


class Minimisation:
    """One minimisation of F, with the solver of a given name or with those that "auto" chooses.

    If `run` is cut short by Ctrl-C, `best_so_far` gives what it had reached.
    """

    def __init__(self, problem: Problem, solver: str, max_iter: int, start: Array | None = None) -> None:
        self._problem, self._solver, self._max_iter, self._start = problem, solver, max_iter, start
        self._began, self._running = time.perf_counter(), Lock()
        self._results: list[SolverResult] = []
        self._conclude: Callable[[Status], SolverResult] | None = None

    def run(self) -> SolverResult:
        """Minimise F from the start, or from 0."""
        problem = self._problem
        with self._running:
            for solver, limit in _attempts(self._solver, problem, self._max_iter):
                if self._results and _bytes_needed(problem, solver, problem.size) > installed_memory():
                    break
                self._results.append(self._attempt(solver, limit))
                self._conclude = None
                if self._results[-1].status == "converged":
                    break
        last = self._results[-1]
        best = last if last.status == "converged" else min(self._results, key=lambda result: result.objective)
        return replace(best, seconds=time.perf_counter() - self._began)

    def best_so_far(self) -> SolverResult | None:
        """Return the best weights yet, with the status "interrupted", or None if no solver had begun."""
        with self._running:  # A run on another thread stops at its next step.
            results = [*self._results, *([self._conclude("interrupted")] if self._conclude else [])]
        best = min(results, key=lambda result: result.objective, default=None)
        return best and replace(best, status="interrupted", seconds=time.perf_counter() - self._began)

    def _attempt(self, solver: Solver, max_iter: int) -> SolverResult:
        may_fold = self._start is None and not solver.follows_coordinates
        problem, unfold = (may_fold and presolve(self._problem)) or (self._problem, np.asarray)
        if complaint := solver.complaint(problem):
            raise SettingError(f"solver '{solver.name}' {complaint}.", ("solver",))
        require_memory(
            _bytes_needed(problem, solver, self._problem.size),
            f"Training {self._problem.size:,} weights with '{solver.name}'",
            "Use fewer features (min_count, select), or pairs: observed.",
        )
        start = np.zeros(problem.size) if self._start is None else self._start
        began, history = time.perf_counter(), list[Step]()
        best: Point | None = None
        latest: Point | LazyPoint | None = None

        def conclude(status: Status) -> SolverResult:
            point = _better(problem, best, latest.exact()) if isinstance(latest, LazyPoint) else best
            point = point or problem.at(start.astype(np.float64))
            status = status if status == "interrupted" else _judged(problem, point, status)
            figures = point.objective, problem.gap(point), status, solver.name, time.perf_counter() - began
            return SolverResult(unfold(point.weights), *figures, tuple(history))

        self._conclude, lowest, nearest, improved = conclude, math.inf, math.inf, 0
        status: Status = "stalled"
        steps = solver.steps(problem, start if solver.takes_float32 else start.astype(np.float64, copy=False))
        with progress.task(f"Training with {solver.name}") as advance:
            for iteration, latest in enumerate(steps, 1):
                stop_if_abandoned()
                if isinstance(latest, LazyPoint) and (latest.relative_gap <= problem.tol or iteration >= max_iter):
                    latest = latest.exact()
                objective, gap = latest.objective, latest.relative_gap
                history.append(Step(iteration, time.perf_counter() - began, objective, gap, isinstance(latest, Point)))
                best = _better(problem, best, latest) if isinstance(latest, Point) else best
                advance(note=f"F {objective:.6g}, relative gap {gap:.1e}")
                if isinstance(latest, Point) and (gap <= problem.tol or latest.separates):
                    break
                if (has_levelled := problem.inexact and _has_levelled(history, problem.tol)) or iteration >= max_iter:
                    status = "converged" if has_levelled else "iteration_limit"
                    break
                if objective < lowest * (1 - ROUNDING) or gap < nearest:
                    lowest, nearest, improved = min(lowest, objective), min(nearest, gap), iteration
                elif iteration - improved > _PATIENCE + iteration // 4:
                    break
        del steps  # The solver's own vectors go before the result's are made.
        return conclude(status)


def _judged(problem: Problem, point: Point, status: Status) -> Status:
    """Return the status of a run that ended at `point`. A small gradient alone does not show that an optimum exists."""
    # Where each row has one candidate, none is ever wrong, but F is 0 throughout.
    may_recede = problem.penalty.absent and problem.has_log_loss
    if may_recede and ((point.separates and point.objective > 0) or is_separated(problem)):
        return "no_finite_optimum"
    return "converged" if point.relative_gap <= problem.tol else status


def warn_unless_converged(status: str, solver: str) -> None:
    """Warn of training that ended short of the optimum. The advice never names `solver`, or "auto", which chose it."""
    if status in _ADVICE:
        other = _STURDIER.get(solver, "newton-cg")
        advice = _ADVICE[status].format(or_another_solver=f", or use solver: {other}" if other else "")
        warn(f"Training with '{solver}' ended with status {status}: {advice}")


def named_solver(name: str) -> Solver:
    """Return the solver of this name, or refuse the name."""
    if name not in SOLVERS:
        raise SettingError(f"there is no solver '{name}'. {suggestion(name, ['auto', *SOLVERS])}", ("solver",))
    return SOLVERS[name]()


def _attempts(name: str, problem: Problem, max_iter: int) -> list[tuple[Solver, int]]:
    """Return the solvers to try in turn until one converges, each with its limit on iterations. A named one is alone.

    How long the dual takes depends on how far similar rows disagree, which shows only once it runs.
    """
    solver = named_solver(_suitable(problem) if name == "auto" else name)
    if name == "auto" and solver.name == "dual" and max_iter > _MOST_DUAL_PASSES:
        return [(solver, _MOST_DUAL_PASSES), (named_solver("newton-cg"), max_iter)]
    return [(solver, max_iter)]


def _suitable(problem: Problem) -> str:
    rows, pairs = problem.rows.whole, problem.pairs
    if problem.penalty.l1:
        is_short = rows is not None and len(rows.matrix.values) <= _SHORT_ROW * len(rows)
        return "glmnet" if is_short and not SOLVERS["glmnet"]().complaint(problem) else "pss"
    if rows is None:
        return "lbfgs"
    if SOLVERS["dual"]().complaint(problem) is None:
        # The dual's passes grow with s·‖x‖²/l2: slowly if there are columns enough to fit each row on its own, and
        # quickly if there are so few that Newton's steps cost little.
        squares = sum(problem.dot(each.values, each.values) for each in (rows.matrix, rows.joint) if each is not None)
        q_ii = squares / len(rows) * rows.row_weights.mean() / problem.penalty.l2
        if q_ii <= (2e5 if not rows.is_tall else 5000 if pairs.n_predicates >= 100 else 100):
            return "dual"
    if not rows.in_memory:
        return "lbfgs"  # Newton's inner steps would each have to work out the probabilities again.
    return "irls" if len(rows) * pairs.n_labels * problem.size**2 < 2e6 else "newton-cg"


def choose_pairs(kind: str, rows: TrainingSet, predicates: int, n_labels: int) -> Pairs:
    """Return the pairs that `kind` means, where "auto" depends on the problem's size alone."""
    if kind == "auto":
        kind = "reference" if n_labels == 2 else "all" if predicates * n_labels <= limits.ALL_PAIRS else "observed"
    if kind != "observed":
        return Pairs(predicates, n_labels, first=int(kind == "reference"))
    return Pairs.listed(rows.map_reduce(Examples.seen_pairs, n_labels, combine=operator.add))


def _has_levelled(history: list[Step], tol: float) -> bool:
    """Return whether F has stopped falling. Under a weak penalty that is long before the gap is small."""
    recent = history[-_LEVEL_STEPS:]
    if len(history) < 2 * _LEVEL_STEPS or not all(step.exact for step in recent):
        return False
    return recent[0].objective - recent[-1].objective < 0.1 * tol * recent[-1].objective


def _better(problem: Problem, best: Point | None, new: Point) -> Point:
    if best is None or new.relative_gap <= problem.tol or new.objective <= best.objective * (1 + ROUNDING):
        return new
    return best


def _bytes_needed(problem: Problem, solver: Solver, unfolded_size: int) -> int:
    cells = len(problem.rows) * problem.pairs.n_labels if isinstance(problem.rows, Examples) else 0
    return 8 * (solver.vectors * problem.size + unfolded_size + 4 * cells)
