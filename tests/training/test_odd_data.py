"""Weights, copies, scales and labels far from the usual."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from training.corpora import topical

import maxent
from maxent.training.estimator import Estimator
from maxent.training.thresholds import abstention

TEXTS, LABELS = topical(300)
TAGS = [[label] + ["x"] * (TEXTS[i][0] in "abc") if i % 7 else [] for i, label in enumerate(LABELS)]
PRIVACY = ["delete my personal data now", "personal data request", "erase data about me"] * 2


def test_a_large_measured_value_does_not_drown_the_indicators():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=600)
    documents = [{"income": random.normal(50_000, 9000), "plan": "abc"[label]} for label in labels]
    assert maxent.train(documents, labels).training.held_out.score > 0.99


def test_copies_count_once_towards_a_promise():
    sure, right = np.linspace(0.99, 0.9, 900), np.ones(900, bool)
    assert abstention(0.95, sure, right, right, np.arange(900) // 10).coverage == 1
    assert abstention(0.95, sure, right, right, np.arange(900) % 89).threshold is None
    texts, labels = topical(30, signal=1)
    with pytest.warns(maxent.MaxentWarning, match="too few rows"):
        maxent.train(texts * 40, labels * 40, precision=0.95)


@pytest.mark.parametrize(
    ("documents", "labels", "options", "message"),
    [
        (TEXTS, LABELS, {"row_weights": [0] * 300}, "weight of zero"),
        (TEXTS, [[]] * 300, {}, "no row has a label"),
        (TEXTS, [[]] * 300, {"labels": ["a", "b"]}, "no row has a label"),
        ([{"plan": label} for label in LABELS], LABELS, {"blend": True}, "text features"),
    ],
)
def test_a_refusal_names_its_cause(documents, labels, options, message):
    with pytest.raises(maxent.MaxentError, match=message):
        maxent.train(documents, labels, **options)


def test_a_fold_with_no_weight_is_left_out():
    model = maxent.train(TEXTS, ["a"] * 299 + ["b"], class_weights={"a": 0})
    assert model.predict(TEXTS[-1:]) == ["b"]


def test_a_few_rows_of_a_new_tag_do_not_tag_the_old_rows():
    texts, labels = topical(1200, length=12)  # Rows enough for the blend to be chosen by a wide margin.
    tags = [[label] + ["x"] * (texts[i].count("a") > 5) if i % 7 else [] for i, label in enumerate(labels)]
    model = maxent.train(texts, tags)
    assert "label prior" in model.training.blend
    for _ in range(2):
        model = model.update(PRIVACY, [["new"]] * 6)
        assert np.mean(["new" in found for found in model.predict(texts)]) < 0.02
    assert "new" in model.classify(PRIVACY[0]).label


@pytest.mark.parametrize("options", [{"pairs": "reference"}, {"row_weights": [1 / 300] * 300}])
def test_a_new_label_that_sorts_first_leaves_the_old_rows_alone(options):
    model = maxent.train(TEXTS, LABELS, **options)
    updated = model.update(PRIVACY, ["new"] * 6)
    assert updated.evaluate(TEXTS, LABELS).accuracy > model.evaluate(TEXTS, LABELS).accuracy - 0.01
    assert updated.predict(PRIVACY[:1]) == ["new"]


def test_refitting_a_shrunk_model_keeps_its_class_weights():
    small = maxent.train(TEXTS, LABELS, class_weights={"topic 0": 0}).shrink("12kB", TEXTS, LABELS)
    assert "topic 0" not in small.predict(TEXTS)


def test_a_model_with_no_weights_to_drop_still_shrinks():
    model = maxent.train(TEXTS, LABELS, l1=1000.0)
    shares = np.unique(LABELS, return_counts=True)[1] / len(LABELS)
    np.testing.assert_allclose(model.shrink("12kB").predict_proba(TEXTS), [shares] * len(TEXTS), rtol=1e-6)


def interrupt_the_second_label(monkeypatch):
    solve, finals = Estimator.solve, []

    def interrupting(self, penalty, start=None, tol=None):
        finals.extend([self] * (tol is None))
        if len(finals) > 1:
            raise KeyboardInterrupt
        return solve(self, penalty, start, tol)

    monkeypatch.setattr(Estimator, "solve", interrupting)


def test_ctrl_c_between_labels_keeps_them_all_and_promises_nothing(monkeypatch):
    interrupt_the_second_label(monkeypatch)
    with pytest.warns(maxent.MaxentWarning, match="interrupted"):
        model = maxent.train(TEXTS, TAGS, threads=1, precision=0.5)
    truth = [[label in tags for label in model.labels] for tags in TAGS]
    assert roc_auc_score(truth, model.predict_proba(TEXTS), average=None).min() > 0.85
    assert model.classify(TEXTS[1]).status == "uncertain"


def test_ctrl_c_between_labels_of_an_update_keeps_the_old_weights(monkeypatch):
    model = maxent.train(TEXTS, TAGS, threads=1)
    interrupt_the_second_label(monkeypatch)
    with pytest.warns(maxent.MaxentWarning, match="interrupted"):
        updated = model.update(TEXTS[:20], TAGS[:20])
    assert updated.evaluate(TEXTS, TAGS).micro_f1 > model.evaluate(TEXTS, TAGS).micro_f1 - 0.03


def test_declared_labels_take_the_type_of_the_others():
    assert maxent.train(["a b", "c d"] * 3, [0, 1] * 3, labels=["0", "1", "2"]).labels == [0, 1, 2]


def test_a_named_solver_that_stops_far_short_gets_no_held_out_estimate(messages):
    with pytest.warns(maxent.MaxentWarning, match="iteration_limit"):
        training = maxent.train(*messages, solver="gis", max_iter=2).training
    assert (training.solver, training.iterations, training.held_out, training.inverse_temperature) == (
        "gis",
        2,
        None,
        1,
    )
