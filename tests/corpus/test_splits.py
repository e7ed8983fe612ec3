import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import TimeSeriesSplit

from maxent.data.splits import held_out, merge_groups, stratified_folds, time_folds
from maxent.errors import MaxentError, MaxentWarning

pytestmark = pytest.mark.filterwarnings("error")

LABELS = np.repeat([0, 1, 3], [500, 83, 17])


def assert_partition(split, rows):
    assert_array_equal(np.sort(np.concatenate(split)), np.arange(rows))
    for side in split:
        assert side.dtype == np.int64 and len(side) and (np.diff(side) > 0).all()


def rows_tested(splits):
    return [split.test.tolist() for split in splits]


@pytest.mark.parametrize("folds", [2, 5, 7])
def test_folds_test_each_row_once_and_spread_each_label_evenly(folds):
    splits = stratified_folds(LABELS, folds)
    assert_array_equal(np.sort(np.concatenate(rows_tested(splits))), np.arange(600))
    counts = np.array([np.bincount(LABELS[split.test]) for split in splits])
    assert np.ptp(counts, axis=0).max() <= 1 and np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("divide", [stratified_folds, held_out])
def test_the_seed_decides_the_split(divide):
    assert rows_tested(divide(LABELS, seed=1)) == rows_tested(divide(LABELS, seed=1)) != rows_tested(divide(LABELS))


def test_repeats_differ_even_when_every_group_has_its_own_size():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    splits = rows_tested(stratified_folds(np.zeros(len(groups), int), 4, repeats=2, groups=groups))
    assert len(splits) == 8 and sorted(splits[:4]) != sorted(splits[4:])


@pytest.mark.parametrize("seed", range(40))
def test_a_group_is_never_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    labels, groups = rng.geometric(0.5, 80), rng.integers(rng.integers(12, 200), size=80)
    (single,) = held_out(labels, rng.uniform(0.01, 0.99), groups=groups, seed=seed, strict=False)
    assert set(labels[single.train]) == set(labels)
    for split in single, *stratified_folds(labels, 4, groups=groups, seed=seed, strict=False):
        assert_partition(split, 80)
        assert set(groups[split.train]).isdisjoint(groups[split.test])


def test_grouped_splits_stay_stratified_and_ignore_the_groups_names():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(600), rng.geometric(0.4, 600))
    labels = rng.choice(3, 600, p=[0.6, 0.3, 0.1])[groups]
    folds = stratified_folds(labels, groups=groups)
    for split in folds + held_out(labels, groups=groups):
        for label in range(3):
            largest_group = np.bincount(groups[labels == label]).max()
            assert abs(np.sum(labels[split.test] == label) - np.sum(labels == label) / 5) <= largest_group
    assert rows_tested(stratified_folds(labels, groups=[f"g{group}" for group in groups])) == rows_tested(folds)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.8])
def test_the_held_out_share_is_taken_from_each_label(share):
    (split,) = held_out(LABELS, share)
    assert len(split.test) == round(600 * share)
    assert np.bincount(LABELS[split.test]) == pytest.approx(np.bincount(LABELS) * share, abs=1)


def test_a_huge_group_is_not_held_out():
    (split,) = held_out(np.zeros(200, int), 0.5, groups=np.maximum(np.arange(200), 149))
    assert split.test.min() >= 150


def test_a_rare_label_works_and_is_named_in_a_warning():
    labels, names = [0] * 10 + [1], ["common", "rare"]
    with pytest.warns(MaxentWarning, match="all 5 folds: label 'rare'"):
        assert sum(10 in split.test for split in stratified_folds(labels, names=names)) == 1
    with pytest.warns(MaxentWarning, match="held out: label 'rare'"):
        assert 10 in held_out(labels, 0.5, names=names)[0].train
    with pytest.warns(MaxentWarning, match="label '1'"):
        stratified_folds([0] * 5 + [1] * 5, groups=[0, 1, 2, 3, 4, 5, 5, 5, 5, 5])


def test_time_folds_agree_with_scikit_learn_in_any_row_order():
    days = np.random.default_rng(0).permutation(60)
    ours = time_folds(np.datetime64("2020-01-01") + days.astype("timedelta64[D]"), 5)
    for split, (train, test) in zip(ours, TimeSeriesSplit(5).split(days), strict=True):
        assert (sorted(days[split.train]), sorted(days[split.test])) == (list(train), list(test))


@pytest.mark.parametrize("counts", [[90, 1, 1, 1], [1, 1, 1, 90], [1, 90, 1, 1], [7, 3, 9, 2, 8, 8]])
def test_tied_times_share_a_slice_and_leave_none_empty(counts):
    times = np.repeat(np.arange(len(counts)), counts)
    assert [times[train].max() < times[test].min() for train, test in time_folds(times, 3)] == [True] * 3


def test_a_group_seen_in_the_past_is_not_tested():
    with pytest.warns(MaxentWarning, match="earlier: 2"):
        splits = time_folds(range(6), 2, groups="abacdc")
    assert [(train.tolist(), test.tolist()) for train, test in splits] == [([0, 1], [3]), ([0, 1, 2, 3], [4])]


@pytest.mark.parametrize("seed", range(10))
def test_merged_groups_are_connected_components(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(100 + 30 * seed, size=(2, 400))
    graph = coo_array((np.ones(400), (first, second + 400)), shape=(800, 800))
    expected, merged = connected_components(graph, directed=False)[1][first], merge_groups(first, second)
    assert_array_equal(merged[:, None] == merged, expected[:, None] == expected)


def test_a_long_chain_merges_into_one_group():
    rows = np.random.default_rng(0).permutation(200_000)
    assert not merge_groups(rows // 2, (rows + 1) // 2).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stratified_folds([0, 1, 0]), "5 folds from 3 rows"),
        (lambda: stratified_folds([0, 1] * 5, groups="ababababab"), "10 rows in 2 groups"),
        (lambda: held_out([]), "no rows"),
        (lambda: held_out([0, 1]), "train on every label"),
        (lambda: time_folds([1, 1, 2], 2), "3 different times"),
        (lambda: time_folds([1, 2], 1, groups="aa"), "no row to test"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(MaxentError, match=message):
        call()
