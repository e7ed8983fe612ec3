"""What held-out rows decide."""

import numpy as np
import pytest
from scipy.stats import binomtest
from training.corpora import topical

import maxent
from maxent.classifier.file_format import to_bytes
from maxent.training import tuning
from maxent.training.thresholds import abstention

TEXTS, LABELS = topical(1200, labels=4)
NEW, TRUTH = topical(4000, labels=4, seed=1)


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS, LABELS)


def test_the_estimate_covers_the_accuracy_on_new_rows(model):
    estimate = model.training.held_out
    assert estimate.documents == len(TEXTS)
    assert estimate.low - 0.01 < model.evaluate(NEW, TRUTH).accuracy < estimate.high + 0.01


def test_default_probabilities_are_calibrated_and_beat_every_fixed_penalty(model):
    found = model.evaluate(NEW, TRUTH)
    assert found.calibration_error < 0.035
    assert all(
        found.log_loss < maxent.train(TEXTS, LABELS, l2=l2).evaluate(NEW, TRUTH).log_loss for l2 in (0.01, 0.1, 1)
    )


def test_the_path_walks_to_a_far_optimum():
    random = np.random.default_rng(0)
    rows = [{f"column {j}": f"v{value}" for j, value in enumerate(row)} for row in random.integers(30, size=(600, 12))]
    labels = [int(row["column 0"][1:]) % 2 if random.random() < 0.6 else int(random.integers(2)) for row in rows]
    assert maxent.train(rows, labels, calibrate=False).training.l2 > 1


@pytest.mark.parametrize("penalty", [{"l2": 0.5}, {"l1": 0.2}])
def test_a_given_penalty_gives_the_plain_optimum(penalty):
    model = maxent.train(TEXTS, LABELS, **penalty)
    chosen = model.predict_proba(TEXTS)[np.arange(len(TEXTS)), np.searchsorted(model.labels, LABELS)]
    weights = model.classifier.weights.values.astype(float)
    objective = (
        -np.log(chosen).sum()
        + penalty.get("l1", 0) * np.abs(weights).sum()
        + penalty.get("l2", 0) / 2 * weights @ weights
    )
    assert model.training.held_out is None
    assert model.training.objective == pytest.approx(objective, rel=1e-5)


def test_calibration_on_request_keeps_every_label():
    plain, scaled = (maxent.train(TEXTS, LABELS, l2=0.001, calibrate=asked) for asked in (None, True))
    assert plain.predict(NEW) == scaled.predict(NEW)
    assert scaled.evaluate(NEW, TRUTH).log_loss < 0.9 * plain.evaluate(NEW, TRUTH).log_loss


def test_the_blend_is_used_only_where_it_may_be():
    texts, labels = topical(1500, labels=12, words=3000, length=12)
    assert maxent.train(texts, labels).training.blend
    for options in ({"blend": False}, {"solver": "lbfgs"}, {"weighting": "binary"}, {"calibrate": False}):
        assert not maxent.train(texts, labels, features=["words"], **options).training.blend
    with pytest.raises(maxent.MaxentError, match="blend needs"):
        maxent.train(texts, labels, blend=True, weighting="count")


def test_the_default_model_does_not_depend_on_threads(model):
    assert (
        to_bytes(maxent.train(TEXTS, LABELS, threads=1).classifier)
        == to_bytes(maxent.train(TEXTS, LABELS, threads=7).classifier)
        == to_bytes(model.classifier)
    )


def test_doubled_random_labels_get_an_honest_estimate_and_flat_probabilities():
    labels = np.random.default_rng(5).choice(["a", "b"], 600).tolist()
    model = maxent.train(TEXTS[:600] * 2, labels * 2)
    assert model.training.held_out.score < 0.57
    assert model.predict_proba(NEW).max(axis=1).mean() < 0.58


@pytest.mark.parametrize("rows", [4, 9, 20, 60])
@pytest.mark.parametrize("seed", range(3))
def test_few_rows_give_a_model_that_knows_them(rows, seed):
    texts, labels = topical(rows, labels=2, seed=seed, signal=0.8, words=40)
    model = maxent.train([*texts, "alpha one", "beta two"], [*labels, "topic 0", "topic 1"])
    assert model.evaluate(texts, labels).accuracy >= 0.85
    assert model.predict_proba(texts).max() < 1


def test_a_few_texts_repeated_many_times_are_remembered():
    texts, labels = TEXTS[:15], list("abc" * 5)
    assert maxent.train(texts * 30, labels * 30).predict(texts) == labels


def test_the_threshold_is_the_lowest_whose_bound_reaches_the_goal():
    random = np.random.default_rng(0)
    probabilities = random.uniform(0.5, 1, 400).round(2)
    right = random.random(400) < probabilities

    def bound(level):
        kept = right[probabilities >= level]
        return binomtest(kept.sum(), len(kept), alternative="greater").proportion_ci(0.99).low

    found = abstention(0.8, probabilities, right, np.ones(400, bool))
    assert found.threshold == min(level for level in probabilities if bound(level) >= 0.8)
    assert found.coverage == np.mean(probabilities >= found.threshold)


def test_the_promised_precision_holds_on_new_rows(tmp_path):
    maxent.train(TEXTS, LABELS, precision=0.9).save(tmp_path / "careful.maxent")
    model = maxent.load(tmp_path / "careful.maxent")
    decisions = model.decide(NEW)
    sure = np.array(decisions.status) == "ok"
    assert (np.array(decisions.labels) == TRUTH)[sure].mean() >= 0.9
    assert 0.2 < sure.mean() < 0.95
    assert sure.mean() == pytest.approx(model.training.abstention.coverage, abs=0.08)
    assert [model.classify(text).status for text in NEW[:50]] == decisions.status[:50]


@pytest.mark.parametrize("rows", [6, 30])
def test_too_few_rows_promise_nothing(rows):
    with pytest.warns(maxent.MaxentWarning, match="too few rows"):
        model = maxent.train(TEXTS[:rows], LABELS[:rows], precision=0.95)
    assert model.decide([TEXTS[0], ""]).status == ["uncertain", "no_evidence"]


def test_ctrl_c_after_a_held_out_fit_keeps_that_fit(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning.Tuner, "_conclude", interrupt)
    with pytest.warns(maxent.MaxentWarning, match="interrupted"):
        model = maxent.train(TEXTS, LABELS)
    assert model.training.status == "interrupted"
    assert model.evaluate(NEW, TRUTH).accuracy > 0.55


@pytest.mark.parametrize(("name", "least"), [("banking77", 0.91), ("thucnews20k", 0.88), ("20newsgroups", 0.86)])
def test_the_defaults_on_public_corpora(public_corpus, name, least):
    assert maxent.train(public_corpus(name)).evaluate(public_corpus(name, "test")).accuracy >= least
