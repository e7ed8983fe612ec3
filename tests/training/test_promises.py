"""Thresholds and settings after an update or shrinking."""

import numpy as np
import pytest
from training.corpora import topical

import maxent
from maxent.classifier.file_format import to_bytes
from maxent.model.file import from_bytes


def rows(count, seed):
    return topical(count, labels=8, seed=seed, words=2400, length=10, signal=0.35)


TRAIN, MORE, (FRESH, TRUTH) = rows(2000, 0), rows(800, 1), rows(4000, 2)


@pytest.fixture(scope="module")
def model():
    return maxent.train(*TRAIN, precision=0.95)


def coverage_and_precision(model):
    decisions = from_bytes(to_bytes(model.classifier), "model").decide(FRESH)
    ok = np.array(decisions.status) == "ok"
    return ok.mean(), (np.array(decisions.labels) == TRUTH)[ok].mean() if ok.any() else None


@pytest.mark.parametrize("data", [TRAIN, MORE], ids=["training rows", "new rows"])
def test_a_model_shrunk_with_rows_keeps_its_promise(model, data):
    small = model.shrink("3500", *data)
    coverage, precision = coverage_and_precision(small)
    assert len(to_bytes(small.classifier)) <= 3500
    assert coverage > 0.3 and precision >= 0.95
    assert 0.01 < small.decide(FRESH).status.count("unfamiliar") / len(FRESH) < 0.07


def test_an_update_with_ordinary_rows_keeps_the_promise(model):
    updated = model.update(*MORE)
    coverage, precision = coverage_and_precision(updated)
    assert coverage > 0.5 and precision >= 0.95
    assert updated.training.abstention.precision >= 0.95
    assert coverage_and_precision(updated.update(*rows(800, 3)))[1] >= 0.95


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.shrink("3500"),
        lambda model: model.shrink("3500", TRAIN[0][:500], TRAIN[1][:500]),
        lambda model: model.update(MORE[0][:20], MORE[1][:20]),
        lambda model: model.update(*TRAIN),
        lambda model: model.update(*MORE).update(*MORE),
        lambda model: model.update([f"{text} erase my data" for text in MORE[0]], ["privacy"] * 800),
    ],
    ids=["no rows", "a few training rows", "too few rows", "old rows", "the same rows twice", "only a new label"],
)
def test_without_rows_that_can_speak_for_it_no_row_is_ok(model, change):
    with pytest.warns(maxent.MaxentWarning, match="cannot be promised"):
        assert coverage_and_precision(change(model)) == (0, None)


def test_an_update_follows_the_group_column_of_training():
    def with_customers(texts):
        return [{"text": text, "customer": i % 400} for i, text in enumerate(texts)]

    model = maxent.train(with_customers(TRAIN[0]), TRAIN[1], precision=0.9, group="customer")
    assert model.update(with_customers(MORE[0]), MORE[1]).training.abstention.threshold
    with pytest.warns(maxent.MaxentWarning, match="group or time column"):
        assert model.update(*MORE).training.abstention.threshold is None


@pytest.mark.parametrize("solver", ["lbfgs", "newton-cg", "owlqn", "iis"])
def test_an_update_keeps_the_solver_and_the_tolerance(solver):
    texts, labels = topical(200)
    tol = 1e-3 if solver == "iis" else 1e-9
    model = maxent.train(texts[:100], labels[:100], features=["words"], l2=1, solver=solver, tol=tol, max_iter=5000)
    training = from_bytes(to_bytes(model.classifier), "model").update(texts[100:], labels[100:]).training
    assert (training.solver, training.status) == (solver, "converged")
    assert training.gap <= tol * training.objective


def test_an_update_refuses_another_spelling_of_a_known_label(model):
    with pytest.raises(maxent.MaxentError, match=r"'Topic 1'.*'topic 1'"):
        model.update(MORE[0][:2], ["Topic 1", "topic 2"])
    cased = maxent.train(["small a", "capital a", "small b"], ["a", "A", "b"], l2=1)
    assert cased.update(["capital b"], ["B"]).labels == ["A", "B", "a", "b"]
