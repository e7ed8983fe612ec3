"""What is particular to the dual solver: its order of rows, its damping, and its certificate."""

import numpy as np
import pytest
from solvers.problems import Plain, make

import maxent
from maxent.solvers.methods.dual import proximal
from maxent.solvers.methods.dual.sweep import shuffled

TALL = {"rows": 3000, "columns": 12, "l2": 0.05}


@pytest.mark.parametrize("count", [1, 31, 32, 33, 4096, 10_001])
def test_a_pass_visits_every_row_once(count):
    rows = 3 * np.arange(count)
    assert sorted(shuffled(rows, 7)) == rows.tolist()


def test_rows_sorted_by_label_are_mixed_throughout_a_pass():
    first, second = (shuffled(np.arange(100_000), seed) for seed in (0, 1))
    assert np.abs((first < 50_000).reshape(-1, 500).mean(axis=1) - 0.5).max() < 0.25
    assert np.mean(first == second) < 0.001


@pytest.mark.parametrize("kind", [{"labels": 2}, {"labels": 4}, {"pairs": "observed"}, {"row_weights": True}])
def test_damping_saves_passes_and_leaves_the_optimum_and_the_gap_true(kind, monkeypatch):
    X, y, options = make(**TALL, **kind)
    plain, damped = Plain(X, y, options), maxent.fit(X, y, solver="dual", **options)
    assert damped.objective == pytest.approx(plain.objective(plain.weights_of(damped)), rel=1e-12)
    assert 0 <= damped.objective - plain.optimum() <= damped.gap <= 1e-4 * damped.objective
    monkeypatch.setattr(proximal, "_STRENGTH_WHEN_TALL", 0.0)
    assert damped.iterations < maxent.fit(X, y, solver="dual", **options).iterations / 2


def test_labels_in_an_array_give_what_they_give_in_a_list():
    X, y, options = make(rows=1200, labels=25)
    from_array, from_list = (maxent.fit(X, each, **options) for each in (3 * y, (3 * y).tolist()))
    assert from_array.labels == from_list.labels
    assert from_array.weights.dtype == np.float64
    assert np.array_equal(from_array.weights, from_list.weights)
