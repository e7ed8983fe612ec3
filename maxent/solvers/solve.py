"""From rows and a penalty to a solution."""

import operator
import time
from dataclasses import dataclass, field, replace

import numpy as np

from maxent import limits
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.memory import require_memory
from maxent.solvers.blocks import Block, Rows
from maxent.solvers.choice import require_needs, solver_for
from maxent.solvers.folding import fold
from maxent.solvers.loop import Status, Step, minimize
from maxent.solvers.problem import Problem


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
    began, solver, folding, whole = time.perf_counter(), solver_for(solver_name, problem), None, problem
    rows, pairs = problem.rows, problem.pairs
    may_fold = problem.penalty.spherical and pairs.starts is None and not solver.follows_coordinates
    if may_fold and start is None and isinstance(rows, Block) and pairs.width > 1 and (folding := fold(rows.matrix)):
        folded = replace(pairs, predicates=folding.matrix.columns)
        problem = replace(problem, rows=replace(rows, matrix=folding.matrix), pairs=folded)
    require_needs(solver, problem)
    cells = len(rows) * pairs.labels if isinstance(rows, Block) else 0
    require_memory(
        8 * (solver.vectors * problem.size + whole.size + 4 * cells),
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
