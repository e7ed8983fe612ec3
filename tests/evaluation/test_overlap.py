"""The paired test keeps its level when the tested rows also train each other's models."""

import numpy as np
import pytest

import maxent
from maxent.data.splits import held_out, stratified_folds, time_folds
from maxent.evaluation.uncertainty import ALPHA, paired_test, variance_inflation

ROWS, RUNS = 120, 600
LABELS, PAIRS = np.arange(ROWS) % 2, np.arange(ROWS) // 2
PLANS = {
    "folds": lambda: stratified_folds(LABELS),
    "repeats": lambda: stratified_folds(LABELS, repeats=5),
    "groups": lambda: stratified_folds(LABELS, groups=PAIRS),
    "time": lambda: time_folds(np.arange(ROWS)),
    "held out": lambda: held_out(LABELS),
}


def rejection_rate(plan, signals, corrected=True):
    """Each variant is a nearest-centroid rule on columns of its own, which the label shifts by its signal."""
    random, splits, signs, rejected = np.random.default_rng(0), PLANS[plan](), 2 * LABELS - 1, 0
    tested = np.concatenate([split.test for split in splits])
    groups, inflation = PAIRS[tested] if plan == "groups" else tested, variance_inflation(splits) if corrected else 1
    for _ in range(RUNS):
        results = []
        for signal in signals:
            signed = (random.normal(size=(ROWS, 30)) + signal * signs[:, None]) * signs[:, None]
            results.append(np.concatenate([signed[test] @ signed[train].sum(axis=0) > 0 for train, test in splits]))
        rejected += paired_test(*results, groups, inflation).p_value < ALPHA
    return rejected / RUNS


@pytest.mark.parametrize("signal", [0, 0.1])
@pytest.mark.parametrize("plan", PLANS)
def test_equal_variants_are_said_to_differ_in_at_most_6_runs_of_100(plan, signal):
    assert rejection_rate(plan, (signal, signal)) <= 0.06


def test_rows_taken_as_independent_would_reject_far_too_often():
    assert rejection_rate("repeats", (0, 0), corrected=False) > 0.1


def test_a_real_difference_is_found():
    assert rejection_rate("folds", (0.1, 0.3)) > 0.9


@pytest.mark.parametrize("inflation", [1, 2])
@pytest.mark.parametrize("wins", range(12))
def test_the_interval_excludes_0_just_when_the_test_rejects(wins, inflation):
    test = paired_test(np.zeros(500), np.arange(500) < wins, variance_inflation=inflation)
    assert (test.interval.low > 0) == (test.p_value < ALPHA)


@pytest.mark.parametrize(("evaluation", "inflation"), [({"repeats": 2}, 2), ({"held_out": 0.2}, 1.25), ({}, 1)])
def test_an_experiment_allows_for_the_way_that_its_rows_were_split(tmp_path, evaluation, inflation, monkeypatch):
    given = []

    def recorded(*arguments):
        given.append(arguments[3])
        return paired_test(*arguments)

    monkeypatch.setattr("maxent.experiment.results.paired_test", recorded)
    path = tmp_path / "rows.csv"
    path.write_text("text,label\n" + "".join(f"word{row % 2} x{row},{row % 2}\n" for row in range(50)))
    maxent.run(corpus={"train": path, "test": path}, evaluation=evaluation, l2=1, out=tmp_path / "run")
    assert given == [inflation]
