"""Setting a model's thresholds again after an update or shrinking has changed its weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxent._util import progress
from maxent._util.types import Array
from maxent.data.splits import group_count
from maxent.errors import SettingError, warn
from maxent.model.decisions import OK, Decisions
from maxent.model.model import Model
from maxent.training.cross_validation import ENOUGH_ROWS, FEWEST_GROUPS, independent_groups, tuning_splits
from maxent.training.dataset import Dataset, groups_in, times_of
from maxent.training.design import NothingToLearn, near_copies
from maxent.training.magnitudes import label_sizes
from maxent.training.thresholds import abstention_for, least_familiarity, no_promise

# Rows speak for a model only if their mix of labels has this much in common with that of its training rows. A fair
# sample of a hundred rows, the fewest that can promise 95%, has about this much with banking77's 77 labels.
_LEAST_OVERLAP = 2 / 3
# A model makes several times fewer mistakes on its training rows than on others. Rows on which it makes this share of
# its held-out mistakes, less so many standard errors, cannot flatter it by much, whether it has seen them or not.
_UNSEEN_ERRORS, _CHANCE = 0.75, 1.0
# These settle the share of unfamiliar rows to about a point.
_ROWS_FOR_FAMILIARITY = 1000

# From some rows of a dataset, a model that was made in the same way as the changed one but has seen no others.
Remake = Callable[[Array], Model]


def with_new_thresholds(
    changed: Model, dataset: Dataset | None, remake: Remake | None, change: str, familiarity: bool
) -> Model:
    """Set the threshold for precision from held-out rows of `dataset`, and that for `familiarity` if it is asked for.

    Where the rows do not allow that, the promise is withdrawn, so every prediction is uncertain, and the threshold
    for familiarity is removed. `change` names what was done, for the warning.
    """
    training, promise = changed.training, changed.training.abstention
    if not (promise or (familiarity and training.least_familiarity)):
        return changed
    found = None
    if dataset and remake and _is_representative(dataset, changed):
        found = _held_out(changed, dataset, remake, ENOUGH_ROWS if promise else _ROWS_FOR_FAMILIARITY)
    if familiarity:
        training = replace(training, least_familiarity=least_familiarity(found[0]) if found else 0.0)
    if promise:
        renewed = no_promise(promise.goal)
        if found:
            decisions, right, groups = found
            policy = replace(decisions.policy, least_familiarity=training.least_familiarity)
            # Some of the rows may be old ones, which would flatter a lower threshold.
            renewed = abstention_for(promise.goal, replace(decisions, policy=policy), right, groups, promise.threshold)
        if renewed.threshold is None:
            warn(
                f"After {change}, a precision of {promise.goal:g} cannot be promised, so every prediction will be "
                "marked uncertain. To keep the promise, give enough new labelled rows that are like the training rows, "
                "with any group or time column that training had."
            )
        training = replace(training, abstention=renewed)
    return replace(changed, training=training)


def has_seen(model: Model, dataset: Dataset) -> bool | None:
    """Whether the model does so much better on these rows than on held-out ones that it must have learnt from them.

    It is None if the model keeps no figure from held-out rows.
    """
    estimate, promise = model.training.held_out, model.training.abstention
    if not (estimate or (promise and promise.precision)):
        return None
    decisions = model.decide(dataset.documents)
    scores = decisions.evaluate(dataset.targets.values(np.arange(len(dataset))))
    if estimate:
        usual, found = 1 - estimate.score, 1 - getattr(scores, estimate.metric)
    else:
        assert promise and promise.precision
        is_answered = scores.correct & (np.array(decisions.status) == OK)
        usual, found = 1 - promise.coverage * promise.precision, 1 - is_answered.mean()
    return bool(found + _CHANCE * np.sqrt(usual / len(dataset)) < _UNSEEN_ERRORS * usual)


def _is_representative(dataset: Dataset, model: Model) -> bool:
    """Whether the rows' labels are mixed as the training rows' were. Those of a few new labels, for one, are not."""
    trained = np.array(model.training.label_counts or (model.recollection.label_sizes if model.recollection else ()))
    given = label_sizes(dataset.targets, np.arange(len(dataset)), np.ones(len(dataset)))
    return bool(trained.any() and np.minimum(given / given.sum(), trained / trained.sum()).sum() >= _LEAST_OVERLAP)


def _held_out(model: Model, dataset: Dataset, remake: Remake, enough: int) -> tuple[Decisions, Array, Array] | None:
    """The answers for some held-out rows, whether each is right, and each row's group; None if none can be held out."""
    settings, documents, copies = model.training.settings, dataset.documents, near_copies(dataset)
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
                if (remade := remake(train)).training.status == "interrupted" != model.training.status:
                    raise KeyboardInterrupt
                parts.append(remade.decide(documents[test]))
                advance()
    except NothingToLearn:
        return None
    probabilities = np.concatenate([part.probabilities for part in parts])
    familiarity = np.concatenate([part.familiarity for part in parts])
    decisions = Decisions(model.labels, probabilities, familiarity, model.policy)
    rows = np.concatenate([split.test for split in splits])
    return decisions, decisions.evaluate(dataset.targets.values(rows)).correct, groups[rows]
