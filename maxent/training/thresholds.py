"""Cut-offs on probability and on familiarity from held-out rows, in training and again after an update or shrinking."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxent._util import progress
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.predictions import Predictions
from maxent.classifier.summary import Abstention
from maxent.data.dataset import Dataset, groups_in, times_of
from maxent.data.splits import ENOUGH_ROWS, FEWEST_GROUPS, group_count, independent_groups, tuning_splits
from maxent.errors import NothingToLearn, SettingError, warn
from maxent.evaluation.confusion import precision_curve
from maxent.evaluation.metrics import Scores
from maxent.evaluation.uncertainty import CONFIDENCE, lower_bounds
from maxent.targets.base import Targets
from maxent.training.features import near_copies
from maxent.training.recall import met_goals, warn_of_unmet

# The share of ordinary rows that are marked as unfamiliar. It leaves room under one in twenty for sampling error.
_UNFAMILIAR_SHARE = 0.04
# Rows speak for a model only if their mix of labels has this much in common with that of its training rows. A fair
# sample of a hundred rows, the fewest that can promise 95%, has about this much with banking77's 77 labels.
_LEAST_OVERLAP = 2 / 3
# A model makes several times fewer mistakes on its training rows than on others. Rows on which it makes this share of
# its held-out mistakes, less so many standard errors, cannot flatter it by much, whether it has seen them or not.
_UNSEEN_ERRORS, _CHANCE = 0.75, 1.0
# These settle the share of unfamiliar rows to about a point.
_ROWS_FOR_FAMILIARITY = 1000
# From some rows of a dataset, a model that was made in the same way as the changed one but has seen no others.
Remake = Callable[[Array], Classifier]


def least_familiarity(held_out: Array) -> float:
    """Return the familiarity that nearly all ordinary rows reach, as a conformal quantile of held-out ones.

    Too few rows have no such quantile, and then the threshold is that part of the way from 0 to their lowest.
    """
    found = np.sort(held_out[held_out > 0])
    return float(np.interp(_UNFAMILIAR_SHARE * (len(found) + 1), np.arange(len(found) + 1), np.append(0, found)))


def no_promise(goal: float) -> Abstention:
    """Return the abstention under which every prediction is uncertain."""
    return Abstention(goal, None, 0.0, None)


def abstention_for(
    goal: float, held_out: Predictions, scores: Scores, groups: Array, lowest: float | None = None
) -> Abstention:
    """Return the threshold for a precision among the familiar rows, which alone can be ok. It is not below `lowest`."""
    eligible = held_out.is_familiar & (held_out.probability >= (lowest or 0))
    found = abstention(goal, held_out.probability, scores.correct, eligible, groups)
    if found.threshold is None:
        return found
    counts = scores.label_counts(eligible & (held_out.probability >= found.threshold))
    return replace(found, by_label=tuple(map(tuple, counts[: held_out.table.n_labels].tolist())))


def abstention(
    goal: float, probabilities: Array, right: Array, eligible: Array, groups: Array | None = None
) -> Abstention:
    """Return the lowest threshold at which the Clopper–Pearson lower bound on precision reaches the goal.

    Rows of one group, such as copies of a text, are right or wrong together, so they count as one trial.
    """
    levels, answers, hits = precision_curve(probabilities[eligible], right[eligible])
    trials = answers
    if groups is not None:
        falling = groups[eligible][np.argsort(-probabilities[eligible], kind="stable")]
        trials = np.searchsorted(np.sort(np.unique(falling, return_index=True)[1]), answers)
    successes = hits * trials / answers
    reaching = np.flatnonzero(lower_bounds(successes, trials) >= goal)
    if not len(reaching):
        return no_promise(goal)
    last = reaching[-1]
    return Abstention(goal, float(levels[last]), float(answers[last] / len(right)), float(hits[last] / answers[last]))


def warn_if_no_promise(found: Abstention | None) -> None:
    """Warn if the precision that was asked for could not be promised."""
    if found and found.threshold is None:
        needed = int(np.ceil(np.log(1 - CONFIDENCE) / np.log(found.goal)))
        warn(
            f"There are too few rows, or too many mistakes, to promise a precision of {found.goal:g}: that takes at "
            f"least {needed:,} distinct, confident held-out rows with none wrong. Every prediction will be marked "
            "uncertain. Add rows, or ask for less."
        )


def with_new_thresholds(
    changed: Classifier, dataset: Dataset | None, remake: Remake | None, change: str, familiarity: bool
) -> Classifier:
    """Set the cuts for precision and recall from held-out rows of `dataset`, and that for `familiarity` if asked.

    Where the rows do not allow that, the promise is withdrawn, so every prediction is uncertain, and the threshold
    for familiarity is removed. `change` names what was done, for the warning.
    """
    # What the model made of its held-out rows no longer describes it.
    training, promise = replace(changed.training, reference=None), changed.training.abstention
    if not (promise or training.recall or (familiarity and training.least_familiarity)):
        return replace(changed, training=training)
    found, enough = None, math.inf if training.recall else ENOUGH_ROWS if promise else _ROWS_FOR_FAMILIARITY
    if dataset and remake and _is_representative(dataset, changed):
        found = _held_out(changed, dataset, remake, enough)
    if familiarity:
        training = replace(training, least_familiarity=least_familiarity(found[0].familiarity) if found else 0.0)
    goals = tuple(replace(each, is_promised=False, recall=None, precision=None) for each in training.recall)
    training = replace(training, recall=met_goals(goals, changed.rule_before_recall, *found) if found else goals)
    warn_of_unmet(training.recall)
    if promise:
        renewed = no_promise(promise.goal)
        if found:
            (pooled, truth, groups), rule = found, replace(changed, training=training).rule
            predictions = rule.decide(pooled.table, pooled.familiarity)
            scores, lowest = predictions.evaluate(truth.values()), max(promise.threshold or 0, rule.min_probability)
            # Some of the rows may be old ones, which would flatter a lower threshold.
            renewed = abstention_for(promise.goal, predictions, scores, groups, lowest)
        if renewed.threshold is None:
            warn(
                f"After {change}, a precision of {promise.goal:g} cannot be promised, so every prediction will be "
                "marked uncertain. To keep the promise, give enough new labelled rows that are like the training rows, "
                "with any group or time column that training had."
            )
        training = replace(training, abstention=renewed)
    return replace(changed, training=training)


def has_seen(classifier: Classifier, dataset: Dataset) -> bool | None:
    """Return whether the model must have learnt from these rows, since it does so much better than on held-out ones.

    It is None if the model keeps no figure from held-out rows.
    """
    estimate, promise = classifier.training.held_out, classifier.training.abstention
    if not (estimate or (promise and promise.precision)):
        return None
    predictions = classifier.predict(dataset.documents, dataset.threads)
    scores = predictions.evaluate(dataset.targets.values())
    if estimate:
        usual, found = 1 - estimate.score, 1 - getattr(scores, estimate.metric)
    else:
        assert promise and promise.precision
        is_answered = scores.correct & predictions.is_ok
        usual, found = 1 - promise.coverage * promise.precision, 1 - is_answered.mean()
    return bool(found + _CHANCE * np.sqrt(usual / len(dataset)) < _UNSEEN_ERRORS * usual)


def _is_representative(dataset: Dataset, classifier: Classifier) -> bool:
    """Return whether the rows' labels are mixed as the training rows' were, which a few new labels' are not."""
    trained = np.array(
        classifier.training.label_counts or (classifier.update_state.label_sizes if classifier.update_state else ())
    )
    given = dataset.targets.label_sizes(np.ones(len(dataset)))
    return bool(trained.any() and np.minimum(given / given.sum(), trained / trained.sum()).sum() >= _LEAST_OVERLAP)


def _held_out(
    classifier: Classifier, dataset: Dataset, remake: Remake, enough: float
) -> tuple[Predictions, Targets, Array] | None:
    """Return the answers for some held-out rows, their labels and their groups, or None if there are none."""
    settings, documents, copies = classifier.training.settings, dataset.documents, near_copies(dataset)
    try:
        groups = groups_in(documents, settings["group"]) if "group" in settings else None
        times = times_of(documents, settings["time"]) if "time" in settings else None
    except SettingError:
        return None
    dataset = replace(dataset, groups=groups, times=times)
    groups = independent_groups(dataset, copies)
    splits = tuning_splits(dataset, np.arange(len(dataset)), groups, settings.get("seed", 0), enough)
    if not splits or group_count(copies) < FEWEST_GROUPS:
        return None
    parts = []
    try:
        with progress.task("Setting thresholds on held-out rows", len(splits)) as advance, progress.listening(None):
            for train, test in splits:
                parts.append(remake(train).predict(documents[test], dataset.threads))
                advance()
    except NothingToLearn:
        return None
    pooled, rows = Predictions.joined(parts), np.concatenate([split.test for split in splits])
    return pooled, dataset.targets[rows], groups[rows]
