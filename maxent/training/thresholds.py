"""Cut-offs on probabilities and on familiarity, from held-out rows."""

import numpy as np

from maxent._util.types import Array
from maxent.errors import warn
from maxent.model.decisions import Decisions
from maxent.model.summary import Abstention

# The bound is tried at every threshold and the best is kept, so each try must be far surer than the promise as a whole.
# On samples of 50 to 2,000 rows of twelve corpora, 0.95 kept the promise on fresh rows only five times in six.
CONFIDENCE = 0.99
# The share of ordinary rows that are marked as unfamiliar. It leaves room under one in twenty for sampling error.
_UNFAMILIAR_SHARE = 0.04
_POSITIVES_FOR_OWN_THRESHOLD = 30


def _running_hits(probabilities: Array, right: Array) -> tuple[Array, Array, Array]:
    """Each distinct probability from the highest down, with the answers at or above it and how many are right."""
    order = np.argsort(-probabilities, kind="stable")
    falling = probabilities[order]
    last = np.flatnonzero(np.append(falling[1:] < falling[:-1], len(falling) > 0)[: len(falling)])
    return falling[last], last + 1, np.cumsum(right[order])[last]


def least_familiarity(held_out: Decisions) -> float:
    """The familiarity that all but a small share of ordinary rows reach, as a conformal quantile of held-out ones.

    Too few rows have no such quantile, and then the threshold is that part of the way from 0 to their lowest.
    """
    found = np.sort(held_out.familiarity[held_out.familiarity > 0])
    return float(np.interp(_UNFAMILIAR_SHARE * (len(found) + 1), np.arange(len(found) + 1), np.append(0, found)))


def no_promise(goal: float) -> Abstention:
    """The abstention under which every prediction is uncertain."""
    return Abstention(goal, None, 0.0, None)


def abstention_for(
    goal: float, held_out: Decisions, right: Array, groups: Array, lowest: float | None = None
) -> Abstention:
    """The threshold for a precision among the familiar rows, which alone can be ok. It is not below `lowest`."""
    eligible = held_out.is_familiar & (held_out.probability >= (lowest or 0))
    return abstention(goal, held_out.probability, right, eligible, groups)


def abstention(
    goal: float, probabilities: Array, right: Array, eligible: Array, groups: Array | None = None
) -> Abstention:
    """The lowest threshold at which the Clopper–Pearson lower bound on precision reaches the goal.

    Rows of one group, such as copies of a text, are right or wrong together, so they count as one trial.
    """
    from scipy.special import betaincinv

    levels, answers, hits = _running_hits(probabilities[eligible], right[eligible])
    trials = answers
    if groups is not None:
        falling = groups[eligible][np.argsort(-probabilities[eligible], kind="stable")]
        trials = np.searchsorted(np.sort(np.unique(falling, return_index=True)[1]), answers)
    successes = hits * trials / answers
    reaching = np.flatnonzero(betaincinv(successes, trials - successes + 1, 1 - CONFIDENCE) >= goal)
    if not len(reaching):
        return no_promise(goal)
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


def _best_for_f1(probabilities: Array, truth: Array) -> float:
    plausible = probabilities > 0.01
    levels, answers, hits = _running_hits(probabilities[plausible], truth[plausible])
    if not hits.any():
        return 0.5
    best = int(np.argmax(hits / (answers + truth.sum())))
    return float(levels[best] + levels[min(best + 1, len(levels) - 1)]) / 2


def _with_odds_times(probabilities: Array, factors: Array) -> Array:
    return np.asarray(probabilities * factors / (probabilities * factors + 1 - probabilities))


def label_thresholds(probabilities: Array, truth: Array, class_weights: Array | None = None) -> Array:
    """One threshold for the best micro-F1, moved towards its own best for each label that has rows enough.

    Class weights multiply each label's odds before that, so a label with a larger weight gets a lower threshold.
    """
    if class_weights is not None:
        weighted = label_thresholds(_with_odds_times(probabilities, class_weights), truth)
        return _with_odds_times(weighted, 1 / class_weights).astype(np.float32)
    shared = _best_for_f1(probabilities.ravel(), truth.ravel()) if truth.sum() >= _POSITIVES_FOR_OWN_THRESHOLD else 0.5
    thresholds, positives = np.full(truth.shape[1], shared, np.float32), truth.sum(axis=0)
    for k in np.flatnonzero(positives >= _POSITIVES_FOR_OWN_THRESHOLD):
        trust = positives[k] / (positives[k] + 4 * _POSITIVES_FOR_OWN_THRESHOLD)
        thresholds[k] += trust * (_best_for_f1(probabilities[:, k], truth[:, k]) - shared)
    return thresholds
