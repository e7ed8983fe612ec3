"""From rows and a penalty to a solution."""

import operator
import time
from dataclasses import dataclass, field, replace

import numpy as np

from maxent import limits
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.memory import installed_memory, require_memory
from maxent.solvers.blocks import Block, Rows
from maxent.solvers.choice import attempts_for, require_needs
from maxent.solvers.folding import fold
from maxent.solvers.loop import Status, Step, minimize
from maxent.solvers.problem import Problem
from maxent.solvers.registry import Solver


@dataclass(frozen=True, eq=False)
class Result:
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


def choose_pairs(kind: str, rows: Rows, predicates: int, labels: int) -> Pairs:
    """The pairs that `kind` means, where "auto" depends on the problem's size alone."""
    if kind == "auto":
        kind = "reference" if labels == 2 else "all" if predicates * labels <= limits.ALL_PAIRS else "observed"
    if kind != "observed":
        return Pairs(predicates, labels, first=int(kind == "reference"))
    return Pairs.listed(rows.total(Block.seen_pairs, labels, combine=operator.add))


def solve(problem: Problem, solver_name: str, max_iter: int, start: Array | None = None) -> Result:
    """Minimise F from `start`, or from 0, with the solver of this name or with those that "auto" chooses."""
    began, results = time.perf_counter(), list[Result]()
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
    cells = len(problem.rows) * problem.pairs.labels if isinstance(problem.rows, Block) else 0
    return 8 * (solver.vectors * problem.size + unfolded_size + 4 * cells)


def _solve_with(problem: Problem, solver: Solver, max_iter: int, start: Array | None) -> Result:
    began, folding, whole = time.perf_counter(), None, problem
    rows, pairs = problem.rows, problem.pairs
    may_fold = problem.penalty.spherical and pairs.starts is None and not solver.follows_coordinates
    if may_fold and start is None and isinstance(rows, Block) and pairs.width > 1 and (folding := fold(rows.matrix)):
        folded = replace(pairs, predicates=folding.matrix.columns)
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
    return Result(weights, point.objective, gap, outcome.status, solver.name, seconds, outcome.history)
