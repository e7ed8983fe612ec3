"""Telling users when training ended short of the optimum."""

from maxent.corpus.messages import warn

ADVICE = {
    "iteration_limit": "it reached max_iter before the optimum. Raise max_iter, or use solver: auto.",
    "stalled": "it could make no more progress before reaching tol. Loosen tol, or use solver: auto.",
    "interrupted": "it was interrupted. These are the best weights so far.",
    "no_finite_optimum": (
        "no finite optimum exists, because features separate the labels and their weights would grow for ever. "
        "Set l2 above 0."
    ),
}


def warn_of(status: str, solver: str) -> None:
    if status in ADVICE:
        warn(f"Training with '{solver}' ended with status {status}: {ADVICE[status]}")
