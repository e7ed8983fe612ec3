"""Seeded divisions of rows into training and test sets.

`labels` holds a code from 0 for each row. Rows that share a value of `groups` are never on both sides of a split.
"""

import warnings
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent.errors import MaxentError, MaxentWarning, counted

Indices = NDArray[np.int64]
Groups = Sequence[Hashable] | NDArray[Any]

_LABELS_NAMED = 5


class Split(NamedTuple):
    """Row numbers, each array in rising order."""

    train: Indices
    test: Indices


def stratified_folds(
    labels: ArrayLike,
    folds: int = 5,
    *,
    repeats: int = 1,
    groups: Groups | None = None,
    seed: int = 0,
    names: Sequence[object] | None = None,
    warn: bool = True,
) -> list[Split]:
    """`folds` splits for each repeat, which together test every row once, with each label spread evenly over them.

    `names` gives the labels' names, for the warning about those that are too rare to be in every fold.
    """
    if folds < 2 or repeats < 1:
        raise MaxentError(f"Cross-validation needs 2 or more folds and 1 or more repeats, not {folds} and {repeats}.")
    deck = _Deck(labels, groups)
    if len(deck.sizes) < folds:
        raise MaxentError(f"Cannot make {folds} folds from {deck}. Use fewer folds, or add rows.")
    if warn:
        _warn_of_labels(deck.rare_labels(folds), names, f"Too few distinct rows to be tested in all {folds} folds")
    rng = _generator(seed)
    splits: list[Split] = []
    for _ in range(repeats):
        fold_of_group = np.empty(len(deck.sizes), dtype=np.int32)
        fold_of_group[deck.shuffled(rng)] = np.arange(len(deck.sizes)) % folds
        fold_of_row = fold_of_group[deck.group_of_row]
        splits.extend(_split(fold_of_row != fold, fold_of_row == fold) for fold in range(folds))
    return splits


def held_out(
    labels: ArrayLike,
    share: float = 0.2,
    *,
    groups: Groups | None = None,
    seed: int = 0,
    names: Sequence[object] | None = None,
    warn: bool = True,
) -> list[Split]:
    """One split that tests about `share` of each label's rows, and leaves every label some rows to train on."""
    if not 0 < share < 1:
        raise MaxentError(f"The held-out share must be above 0 and below 1, not {share}. For a fifth, write 0.2.")
    deck = _Deck(labels, groups)
    order = deck.shuffled(_generator(seed))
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
    if warn:
        untested = np.bincount(deck.labels[test], minlength=len(deck.label_sizes)) == 0
        _warn_of_labels(np.flatnonzero(untested & (deck.label_sizes > 0)), names, "No rows among those held out")
    return [_split(~test, test)]


def time_folds(times: ArrayLike, folds: int = 5, *, groups: Groups | None = None, warn: bool = True) -> list[Split]:
    """Cut the rows into `folds` + 1 slices by time, and test each slice but the first on the slices before it.

    `times` holds numbers or datetime64 values. Rows of the same time share a slice. A row whose group occurs in an
    earlier slice is not tested. A fold that is left with no row to test is an error or, without `warn`, left out.
    """
    moments = np.asarray(times)
    if moments.dtype.kind not in "iufM":
        raise MaxentError("Folds in time order need times that are numbers or dates. Convert the text to one of them.")
    if (missing := np.flatnonzero(np.isnan(moments))).size:
        raise MaxentError(f"Row {missing[0] + 1} has no time. Give it one, or remove the row.")
    if folds < 1:
        raise MaxentError(f"Folds in time order must number 1 or more, not {folds}.")
    slice_of_row = _time_slices(moments, folds + 1)
    group_of_row = _group_codes(groups, len(moments))
    first_slice = np.full(len(moments), folds)
    np.minimum.at(first_slice, group_of_row, slice_of_row)
    new = first_slice[group_of_row] == slice_of_row
    splits = [_split(slice_of_row < fold, new & (slice_of_row == fold)) for fold in range(1, folds + 1)]
    if not warn:
        return [split for split in splits if len(split.test)]
    if not all(len(split.test) for split in splits):
        raise MaxentError(
            f"One of {folds} folds in time order has no row to test: all its groups or texts occur earlier. "
            "Use fewer folds, or smaller groups."
        )
    if not new.all():
        message = f"Rows not tested because their group or text occurs earlier: {np.count_nonzero(~new):,}."
        warnings.warn(message, MaxentWarning, stacklevel=2)
    return splits


def group_count(groups: Indices) -> int:
    """How many different groups there are among some rows, given each row's group as a number from 0."""
    return int(np.count_nonzero(np.bincount(groups)))


def merge_groups(first: Groups, second: Groups) -> Indices:
    """The smallest groups that keep together whatever either grouping does."""
    ours, theirs = _group_codes(first, len(first)), _group_codes(second, len(first))
    anchor = np.empty(len(ours), dtype=np.int64)
    anchor[theirs] = ours
    # Connected components: each edge hooks its higher root to its lower, then paths are halved until trees are flat.
    root = np.arange(len(ours))
    left, right = ours, anchor[theirs]
    while (apart := left != right).any():
        left, right = left[apart], right[apart]
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(above := root[root], root):
            root = above
        left, right = root[left], root[right]
    return _in_order_met(root[ours])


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
        """The groups by label, and within it roughly by falling size, so that dealing them in turn balances both."""
        blurred_sizes = self.sizes * rng.uniform(1, 2, len(self.sizes))
        return np.argsort(self._strata + 0.5 / blurred_sizes)

    def rare_labels(self, groups: int) -> Indices:
        """The labels that occur, but in fewer than this many groups."""
        pairs = np.sort(self.labels * len(self.sizes) + self.group_of_row)
        spread = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // len(self.sizes))
        return np.flatnonzero((spread > 0) & (spread < groups))

    def a_group_of_each_label(self) -> Indices:
        first = np.full(len(self.label_sizes), len(self.sizes))
        np.minimum.at(first, self.labels, self.group_of_row)
        return first


def _time_slices(moments: NDArray[Any], slices: int) -> Indices:
    """Each row's slice. Slices are as equal as ties allow, and none is empty."""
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
    if len(groups) != rows:
        raise MaxentError(f"The groups are for {len(groups):,} rows, not {rows:,}. Give each row a group.")
    if isinstance(groups, np.ndarray) and groups.dtype != object:
        return _in_order_met(groups)
    codes: dict[Hashable, int] = {}
    return np.fromiter((codes.setdefault(group, len(codes)) for group in groups), np.int64, rows)


def _in_order_met(values: NDArray[Any]) -> Indices:
    """Codes from 0 by first appearance, so that a split does not depend on what the groups are called."""
    _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
    ranks = np.empty(len(first_rows), dtype=np.int64)
    ranks[np.argsort(first_rows)] = np.arange(len(first_rows))
    return ranks[codes]


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise MaxentError(f"The seed must be 0 or more, not {seed}.")
    return np.random.default_rng(seed)


def _split(train: NDArray[np.bool_], test: NDArray[np.bool_]) -> Split:
    return Split(np.flatnonzero(train), np.flatnonzero(test))


def _warn_of_labels(codes: Indices, names: Sequence[object] | None, problem: str) -> None:
    if not len(codes):
        return
    listed = ", ".join(f"'{code if names is None else names[code]}'" for code in codes[:_LABELS_NAMED].tolist())
    if len(codes) > _LABELS_NAMED:
        listed += f" and {len(codes) - _LABELS_NAMED:,} more"
    message = f"{problem}: label{'s' * (len(codes) > 1)} {listed}. Add rows to get reliable scores for rare labels."
    warnings.warn(message, MaxentWarning, stacklevel=3)
