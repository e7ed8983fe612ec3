"""Seeded divisions of rows into training and test sets, for training, updating, experiments, audits and reports.

`labels` holds a code from 0 for each row. Rows that share a value of `groups` are never on both sides of a split.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent._util.types import Array
from maxent.data.dataset import Dataset
from maxent.errors import MaxentError, counted, warn
from maxent.linear.sparse import sorted_distinct

Indices = NDArray[np.int64]
Groups = Sequence[Hashable] | NDArray[Any]

_LABELS_NAMED = 5
FOLDS = 5
# With fewer groups of near-copies than this, held-out rows would say nothing, so there are none.
FEWEST_GROUPS = 10
# A model is tuned on as many folds as it takes to hold out this many rows, and on no more of one than the most.
# The first is a rule of thumb: it tells accuracy to within about 1.5 points.
ENOUGH_ROWS, _MOST_ROWS = 3500, 20_000
# Folds in time order that are trained on less than this share of the slices say little about the final model.
_LEAST_PAST = 2 / 3


class Split(NamedTuple):
    """The numbers of some training rows and some tested rows, each in rising order."""

    train: Indices
    test: Indices


def stratified_folds(
    labels: ArrayLike, folds: int = 5, *, repeats: int = 1, groups: Groups | None = None, seed: int = 0,
    names: Sequence[object] | None = None, strict: bool = True,
) -> list[Split]:  # fmt: skip
    """Make `folds` splits for each repeat, which test every row once, with each label spread evenly over them.

    `names` gives the labels' names, for the warning about those that are too rare to be in every fold.
    """
    deck = _Deck(labels, groups)
    if len(deck.sizes) < folds:
        raise MaxentError(f"Cannot make {folds} folds from {deck}. Use fewer folds, or add rows.")
    if strict:
        _warn_of_labels(deck.rare_labels(folds), names, f"Too few distinct rows to be tested in all {folds} folds")
    rng = np.random.default_rng(seed)
    splits: list[Split] = []
    for _ in range(repeats):
        fold_of_group = np.empty(len(deck.sizes), dtype=np.int32)
        fold_of_group[deck.shuffled(rng)] = np.arange(len(deck.sizes)) % folds
        fold_of_row = fold_of_group[deck.group_of_row]
        splits.extend(_split(fold_of_row != fold, fold_of_row == fold) for fold in range(folds))
    return splits


def held_out(
    labels: ArrayLike, share: float = 0.2, *, groups: Groups | None = None, seed: int = 0,
    names: Sequence[object] | None = None, strict: bool = True,
) -> list[Split]:  # fmt: skip
    """Return one split that tests about `share` of each label's rows, and leaves every label some rows to train on."""
    deck = _Deck(labels, groups)
    order = deck.shuffled(np.random.default_rng(seed))
    tested = np.empty(len(order), dtype=np.bool_)
    # A group larger than the whole test set would swamp it, so it is passed over.
    fits = deck.sizes[order] <= max(share * len(deck.labels), deck.sizes.min())
    tested[order] = np.diff(np.floor(np.cumsum(fits) * share + 0.5), prepend=0) > 0

    trained = np.bincount(deck.labels[~tested[deck.group_of_row]], minlength=len(deck.label_sizes))
    keeper = deck.a_group_of_each_label()
    tested[keeper[(trained == 0) & (deck.label_sizes > 0)]] = False
    if not tested.any():
        spare = order[~np.isin(order, keeper[deck.label_sizes > 0])]
        if not len(spare):
            raise MaxentError(f"Cannot hold out any of {deck} and still train on every label. Add rows.")
        tested[spare[deck.sizes[spare].argmin()]] = True

    test = tested[deck.group_of_row]
    if strict:
        untested = np.bincount(deck.labels[test], minlength=len(deck.label_sizes)) == 0
        _warn_of_labels(np.flatnonzero(untested & (deck.label_sizes > 0)), names, "No rows among those held out")
    return [_split(~test, test)]


def time_folds(times: ArrayLike, folds: int = 5, *, groups: Groups | None = None, strict: bool = True) -> list[Split]:
    """Cut the rows into `folds` + 1 slices by time, and test each slice but the first on the slices before it.

    `times` holds numbers or datetime64 values. Rows of the same time share a slice. A row whose group occurs in an
    earlier slice is not tested. A fold that is left with no row to test is an error or, without `strict`, left out.
    """
    moments = np.asarray(times)
    slice_of_row = _time_slices(moments, folds + 1)
    group_of_row = _group_codes(groups, len(moments))
    first_slice = np.full(len(moments), folds)
    np.minimum.at(first_slice, group_of_row, slice_of_row)
    new = first_slice[group_of_row] == slice_of_row
    splits = [_split(slice_of_row < fold, new & (slice_of_row == fold)) for fold in range(1, folds + 1)]
    if not strict:
        return [split for split in splits if len(split.test)]
    if not all(len(split.test) for split in splits):
        raise MaxentError(
            f"One of {folds} folds in time order has no row to test: all its groups or texts occur earlier. "
            "Use fewer folds, or smaller groups."
        )
    if not new.all():
        message = f"Rows not tested because their group or text occurs earlier: {np.count_nonzero(~new):,}."
        warn(message)
    return splits


def group_count(groups: Indices) -> int:
    """Return how many different groups there are among some rows, given each row's group as a number from 0."""
    return int(np.count_nonzero(np.bincount(groups)))


def merge_groups(first: Groups, second: Groups) -> Indices:
    """Return the smallest groups that keep together whatever either grouping does."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ours, theirs, rows = _group_codes(first, len(first)), _group_codes(second, len(first)), len(first)
    links = coo_array((np.ones(rows), (ours, rows + theirs)), shape=(2 * rows, 2 * rows))
    return _in_order_met(connected_components(links, directed=False)[1][ours])


class _Deck:
    """The groups to be dealt out. With no groups, each row is its own."""

    def __init__(self, labels: ArrayLike, groups: Groups | None) -> None:
        self.labels = np.asarray(labels, dtype=np.int64)
        if not len(self.labels):
            raise MaxentError("There are no rows to split. Give a corpus with labelled rows.")
        self.label_sizes = np.bincount(self.labels)
        self.group_of_row = _group_codes(groups, len(self.labels))
        self.sizes = np.bincount(self.group_of_row)
        # A group of mixed labels is dealt with its rarest, which has the most need of an even spread.
        rarity = np.argsort(np.argsort(self.label_sizes, kind="stable"))
        self._strata = np.full(len(self.sizes), len(rarity))
        np.minimum.at(self._strata, self.group_of_row, rarity[self.labels])

    def __str__(self) -> str:
        rows = counted(len(self.labels), "row")
        if len(self.sizes) == len(self.labels):
            return rows
        return f"{rows} in {counted(len(self.sizes), 'group')} (near-copies count as one)"

    def shuffled(self, rng: np.random.Generator) -> Indices:
        """Return the groups by label, and within it roughly by falling size, so that dealing them in turn balances
        both."""
        blurred_sizes = self.sizes * rng.uniform(1, 2, len(self.sizes))
        return np.argsort(self._strata + 0.5 / blurred_sizes)

    def rare_labels(self, groups: int) -> Indices:
        """Return the labels that occur, but in fewer than this many groups."""
        pairs = sorted_distinct(self.labels * len(self.sizes) + self.group_of_row)
        spread = np.bincount(pairs // len(self.sizes))
        return np.flatnonzero((spread > 0) & (spread < groups))

    def a_group_of_each_label(self) -> Indices:
        first = np.full(len(self.label_sizes), len(self.sizes))
        np.minimum.at(first, self.labels, self.group_of_row)
        return first


def _time_slices(moments: NDArray[Any], slices: int) -> Indices:
    """Return each row's slice. Slices are as equal as ties allow, and none is empty."""
    _, moment_of_row, counts = np.unique(moments, return_inverse=True, return_counts=True)
    if len(counts) < slices:
        raise MaxentError(
            f"{slices - 1} folds in time order need {slices} different times, but the rows have {len(counts)}. "
            "Use fewer folds, or finer times."
        )
    cuts = np.arange(1, slices)
    starts = np.searchsorted(np.cumsum(counts) - counts / 2, cuts * len(moments) / slices)
    starts = cuts + np.maximum.accumulate(np.clip(starts - cuts, 0, len(counts) - slices))
    return np.searchsorted(starts, moment_of_row, side="right")


def _group_codes(groups: Groups | None, rows: int) -> Indices:
    if groups is None:
        return np.arange(rows)
    if isinstance(groups, np.ndarray) and groups.dtype != object:
        return _in_order_met(groups)
    codes: dict[Hashable, int] = {}
    return np.fromiter((codes.setdefault(group, len(codes)) for group in groups), np.int64, rows)


def _in_order_met(values: NDArray[Any]) -> Indices:
    """Number values by first appearance, so that a split does not depend on what the groups are called."""
    _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
    ranks = np.empty(len(first_rows), dtype=np.int64)
    ranks[np.argsort(first_rows)] = np.arange(len(first_rows))
    return ranks[codes]


def _split(train: NDArray[np.bool_], test: NDArray[np.bool_]) -> Split:
    return Split(np.flatnonzero(train), np.flatnonzero(test))


def _warn_of_labels(codes: Indices, names: Sequence[object] | None, problem: str) -> None:
    if not len(codes):
        return
    listed = ", ".join(f"'{code if names is None else names[code]}'" for code in codes[:_LABELS_NAMED].tolist())
    if len(codes) > _LABELS_NAMED:
        listed += f" and {len(codes) - _LABELS_NAMED:,} more"
    message = f"{problem}: label{'s' * (len(codes) > 1)} {listed}. Add rows to get reliable scores for rare labels."
    warn(message)


def independent_groups(dataset: Dataset, copies: Array) -> Array:
    """Return a number for each row, shared by copies and by the rows of one of the user's groups."""
    return copies if dataset.groups is None else merge_groups(copies, dataset.groups)


def make_splits(
    dataset: Dataset, rows: Array, groups: Array, seed: int,
    folds: int = FOLDS, repeats: int = 1, share: float | None = None, strict: bool = False,
) -> list[Split]:  # fmt: skip
    """Divide `rows` so that no group is on both sides: in order of time if they have several times, or else at random
    into stratified folds, or once with `share` of them held out. `groups` has a number for each row of the dataset."""
    targets, own = dataset.targets[rows], groups[rows]
    # Rare labels are named only where strata are labels.
    options: dict[str, Any] = {
        "groups": own,
        "seed": seed,
        "names": targets.labels,
        "strict": strict and not targets.independent,
    }
    if dataset.times is not None and (strict or np.ptp(dataset.times[rows])):
        splits = time_folds(dataset.times[rows], folds, groups=own, strict=strict)
    elif share:
        splits = held_out(targets.strata(), share, **options)
    else:
        splits = stratified_folds(targets.strata(), folds, repeats=repeats, **options)
    return [Split(rows[train], rows[test]) for train, test in splits]


def apart_from(dataset: Dataset, rows: Array, split: Split, groups: Array) -> Array:
    """Return those of `rows` that may join a split's training rows: none of a tested group, and none that is later."""
    is_apart = ~np.isin(groups[rows], groups[split.test])
    if dataset.times is not None and len(split.train) and len(split.test):
        latest = dataset.times[split.train].max()
        is_apart &= (dataset.times[rows] <= latest) | (dataset.times[split.test].max() <= latest)
    return np.asarray(rows[is_apart])


def with_untested_rows(dataset: Dataset, rows: Array, splits: list[Split], groups: Array) -> list[Split]:
    """Add to the training side of some splits those of `rows` that are never held out, wherever they may join it."""
    if not len(others := np.setdiff1d(rows, dataset.typical(rows), assume_unique=True)):
        return splits
    return [
        Split(np.sort(np.append(each.train, apart_from(dataset, others, each, groups))), each.test) for each in splits
    ]


def tuning_splits(
    dataset: Dataset, rows: Array, groups: Array, seed: int, enough: float = ENOUGH_ROWS, folds: int = FOLDS
) -> list[Split]:
    """Return as few of the usual splits as hold out `enough` of `rows`, and none if they are all in one group."""
    if (folds := min(folds, group_count(groups[rows]))) < 2:
        return []
    if dataset.times is not None and (moments := len(sorted_distinct(dataset.times[rows]))) > 1:
        folds = min(folds, moments - 1)
        splits = make_splits(dataset, rows, groups, seed, folds)[::-1][: max(int((folds + 1) * (1 - _LEAST_PAST)), 1)]
        splits = [Split(train, test[:: math.ceil(len(test) / _MOST_ROWS)]) for train, test in splits]
    else:
        share = min(1 / folds, _MOST_ROWS / len(rows)) if len(rows) >= folds * enough else None
        splits = make_splits(dataset, rows, groups, seed, folds, share=share)
    return splits[: np.searchsorted(np.cumsum([len(split.test) for split in splits]), enough) + 1]
