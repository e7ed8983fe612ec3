"""Which solver runs: the one named, or the one that suits the problem's shape."""

from maxent.errors import SettingError, suggestion
from maxent.solvers.blocks import Block
from maxent.solvers.dual_ascent.sweep import row_loads
from maxent.solvers.problem import Problem
from maxent.solvers.registry import Solver, solvers


def named_solver(name: str) -> Solver:
    if name not in solvers():
        raise SettingError(f"there is no solver '{name}'. {suggestion(name, ['auto', *solvers()])}", ("solver",))
    return solvers()[name]


def solver_for(name: str, problem: Problem) -> Solver:
    return named_solver(_suitable(problem) if name == "auto" else name)


def require_needs(solver: Solver, problem: Problem) -> None:
    if complaint := solver.complaint(problem):
        raise SettingError(f"solver '{solver.name}' {complaint}.", ("solver",))


def _suitable(problem: Problem) -> str:
    rows, pairs = problem.rows, problem.pairs
    if problem.penalty.l1:
        return "pss"
    if not isinstance(rows, Block):
        return "lbfgs"
    if solvers()["dual"].complaint(problem) is None:
        # The dual's passes grow with s·‖x‖²/l2, unless there are columns enough to fit each row on its own.
        load = row_loads(rows, pairs).mean() / problem.penalty.l2
        if load <= (3000 if pairs.predicates >= len(rows) else 50):
            return "dual"
    return "irls" if problem.size <= 300 and len(rows) * pairs.labels * problem.size**2 < 2e8 else "newton-cg"
