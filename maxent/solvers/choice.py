"""Which solver runs: the one named, or the one that suits the problem's shape."""

from maxent.errors import SettingError, suggestion
from maxent.solvers.problem import Problem
from maxent.solvers.registry import Solver, solvers

# Text with no conflicting labels took the dual under 20 passes at any l2 down to 1e-5. With copies under different
# labels its passes grow as 1/l2, and Newton's method then took the work of some hundreds of them.
_MOST_DUAL_PASSES = 300


def named_solver(name: str) -> Solver:
    if name not in solvers():
        raise SettingError(f"there is no solver '{name}'. {suggestion(name, ['auto', *solvers()])}", ("solver",))
    return solvers()[name]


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
    if solvers()["dual"].complaint(problem) is None:
        # The dual's passes grow with s·‖x‖²/l2: slowly if there are columns enough to fit each row on its own, and
        # quickly if there are so few that Newton's steps cost little.
        squares = problem.dot(rows.matrix.values, rows.matrix.values)
        load = squares / len(rows) * rows.row_weights.mean() / problem.penalty.l2
        if load <= (2e5 if not rows.is_tall else 5000 if pairs.predicates >= 100 else 100):
            return "dual"
    if not rows.in_memory:
        return "lbfgs"  # Newton's inner steps would each have to work out the probabilities again.
    return "irls" if len(rows) * pairs.labels * problem.size**2 < 2e6 else "newton-cg"
