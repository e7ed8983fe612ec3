"""Which rows are held out. Training, updating, experiments, audits and reports all split their rows here."""

import math

import numpy as np

from maxent._util.types import Array
from maxent.data.splits import Split, group_count, held_out, merge_groups, stratified_folds, time_folds
from maxent.training.dataset import Dataset

FOLDS = 5
# With fewer groups of near-copies than this, held-out rows would say nothing, so there are none.
FEWEST_GROUPS = 10
# A model is tuned on as many folds as it takes to hold out this many rows, and on no more of one than the most.
ENOUGH_ROWS, _MOST_ROWS = 3500, 20_000
# Folds in time order that are trained on less than this share of the slices say little about the final model.
_LEAST_PAST = 2 / 3


def independent_groups(dataset: Dataset, copies: Array) -> Array:
    """A number for each row, shared by copies and by the rows of one of the user's groups."""
    return copies if dataset.groups is None else merge_groups(copies, dataset.groups)


def make_splits(
    dataset: Dataset, rows: Array, groups: Array, seed: int,
    folds: int = FOLDS, repeats: int = 1, share: float | None = None, warn: bool = False,
) -> list[Split]:  # fmt: skip
    """Divide `rows` so that no group is on both sides: in order of time if they have several times, or else at random
    into stratified folds, or once with `share` of them held out. `groups` has a number for each row of the dataset."""
    targets, own = dataset.targets, groups[rows]
    if dataset.times is not None and (warn or np.ptp(dataset.times[rows])):
        splits = time_folds(dataset.times[rows], folds, groups=own, warn=warn)
    elif share:
        warn &= not targets.multilabel
        splits = held_out(targets.strata(rows), share, groups=own, seed=seed, names=targets.labels, warn=warn)
    else:
        splits = stratified_folds(
            targets.strata(rows), folds, repeats=repeats, groups=own, seed=seed, names=targets.labels,
            warn=warn and not targets.multilabel,
        )  # fmt: skip
    return [Split(rows[train], rows[test]) for train, test in splits]


def tuning_splits(
    dataset: Dataset, rows: Array, groups: Array, seed: int, enough: float = ENOUGH_ROWS, folds: int = FOLDS
) -> list[Split]:
    """As few of the usual splits as hold out `enough` of `rows`, and none if they are all in one group."""
    if (folds := min(folds, group_count(groups[rows]))) < 2:
        return []
    if dataset.times is not None and (moments := len(np.unique(dataset.times[rows]))) > 1:
        folds = min(folds, moments - 1)
        splits = make_splits(dataset, rows, groups, seed, folds)[::-1][: max(int((folds + 1) * (1 - _LEAST_PAST)), 1)]
        splits = [Split(train, test[:: math.ceil(len(test) / _MOST_ROWS)]) for train, test in splits]
    else:
        share = min(1 / folds, _MOST_ROWS / len(rows)) if len(rows) >= folds * enough else None
        splits = make_splits(dataset, rows, groups, seed, folds, share=share)
    return splits[: np.searchsorted(np.cumsum([len(split.test) for split in splits]), enough) + 1]
