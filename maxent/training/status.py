"""Telling users when training ended short of the optimum."""

from maxent.errors import warn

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
_STURDIER = {"owlqn": "pss", "pss": None, "newton-cg": None, "irls": None}


def warn_of(status: str, solver: str) -> None:
    """Warn unless training converged. The advice never names `solver`, or "auto", which may have chosen it."""
    if status in _ADVICE:
        other = _STURDIER.get(solver, "newton-cg")
        advice = _ADVICE[status].format(or_another_solver=f", or use solver: {other}" if other else "")
        warn(f"Training with '{solver}' ended with status {status}: {advice}")
