"""Cut-offs on probabilities, from held-out rows."""

from dataclasses import replace

import numpy as np

from maxent.corpus.messages import warn
from maxent.kernels.jit import Array
from maxent.model.summary import Abstention

CONFIDENCE = 0.95
_POSITIVES_FOR_OWN_THRESHOLD = 30


def _running_hits(probabilities: Array, right: Array) -> tuple[Array, Array, Array]:
    """Each distinct probability from the highest down, with the answers at or above it and how many are right."""
    order = np.argsort(-probabilities, kind="stable")
    falling = probabilities[order]
    last = np.flatnonzero(np.append(falling[1:] < falling[:-1], len(falling) > 0)[: len(falling)])
    return falling[last], last + 1, np.cumsum(right[order])[last]


def abstention(
    goal: float, probabilities: Array, right: Array, evidence: Array, groups: Array | None = None
) -> Abstention:
    """The lowest threshold at which the Clopper–Pearson lower bound on precision reaches the goal.

    Rows of one group, such as copies of a text, are right or wrong together, so they count as one trial.
    """
    from scipy.special import betaincinv

    levels, answers, hits = _running_hits(probabilities[evidence], right[evidence])
    trials = answers
    if groups is not None:
        falling = groups[evidence][np.argsort(-probabilities[evidence], kind="stable")]
        trials = np.searchsorted(np.sort(np.unique(falling, return_index=True)[1]), answers)
    successes = hits * trials / answers
    reaching = np.flatnonzero(betaincinv(successes, trials - successes + 1, 1 - CONFIDENCE) >= goal)
    if not len(reaching):
        return Abstention(goal, None, 0.0, None)
    last = reaching[-1]
    return Abstention(goal, float(levels[last]), float(answers[last] / len(right)), float(hits[last] / answers[last]))


def warn_if_no_promise(found: Abstention | None) -> None:
    if found and found.threshold is None:
        needed = int(np.ceil(np.log(1 - CONFIDENCE) / np.log(found.goal)))
        warn(
            f"There are too few rows, or too many mistakes, to promise a precision of {found.goal:g}: that takes at "
            f"least {needed:,} distinct, confident held-out rows with none wrong. Every prediction will be marked "
            "uncertain. Add rows, or ask for less."
        )


def carried_over(found: Abstention | None, change: str) -> Abstention | None:
    """After the weights change, the threshold stays, but the precision that was measured at it is no longer known."""
    if found is None or found.threshold is None:
        return found
    warn(f"The threshold for precision was set before {change}, and is kept. Check it on new labelled rows.")
    return replace(found, precision=None)


def _best_for_f1(probabilities: Array, truth: Array) -> float:
    plausible = probabilities > 0.01
    levels, answers, hits = _running_hits(probabilities[plausible], truth[plausible])
    if not hits.any():
        return 0.5
    best = int(np.argmax(hits / (answers + truth.sum())))
    return float(levels[best] + levels[min(best + 1, len(levels) - 1)]) / 2


def label_thresholds(probabilities: Array, truth: Array) -> Array:
    """One threshold for the best micro-F1, moved towards its own best for each label that has rows enough."""
    shared = _best_for_f1(probabilities.ravel(), truth.ravel()) if truth.sum() >= _POSITIVES_FOR_OWN_THRESHOLD else 0.5
    thresholds, positives = np.full(truth.shape[1], shared, np.float32), truth.sum(axis=0)
    for k in np.flatnonzero(positives >= _POSITIVES_FOR_OWN_THRESHOLD):
        trust = positives[k] / (positives[k] + 4 * _POSITIVES_FOR_OWN_THRESHOLD)
        thresholds[k] += trust * (_best_for_f1(probabilities[:, k], truth[:, k]) - shared)
    return thresholds
