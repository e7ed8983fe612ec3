"""Each step of training does its job, and the blend's base models are the classifiers that they are named for."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.neighbors import NearestCentroid
from training.corpora import topical

import maxent
from maxent._util.blocks import Blocks
from maxent.config.settings import Settings
from maxent.data.dataset import dataset_of
from maxent.data.splits import Split
from maxent.features.function import Batch
from maxent.features.specs import resolved
from maxent.labels import LabelEncoder
from maxent.linear.weights import Weights
from maxent.targets.multilabel import Multilabel
from maxent.training import tuning
from maxent.training.blend import BaseModels, Blend, Component
from maxent.training.calibration import best_blend
from maxent.training.features import fit_features
from maxent.training.folds import Fold

TEXTS, LABELS = topical(1500, labels=12, words=2400, length=12)
NEW, TRUTH = topical(3000, labels=12, words=2400, length=12, seed=1)
UNIT = 0.05


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS, LABELS)


@pytest.fixture(scope="module")
def base_model(model):
    """Gives a base model's weights as labels × predicates, with the matrix and the labels that it was made from."""
    vectoriser, y = replace(model.classifier.features.vectoriser, bias=False), np.searchsorted(model.labels, LABELS)
    X = vectoriser.transform(Batch(model.documents(TEXTS)))[0].to_scipy().astype(np.float64)
    sums = (X.T @ np.eye(12)[y]).astype(np.float32)
    base_models = BaseModels.of(vectoriser, Weights.of_table(sums), np.bincount(y).astype(float), UNIT, 1)

    def weights(name):
        table = np.zeros(sums.shape, np.float32)
        base_models.write_sum({Component(name): 1}, table.ravel())
        return table.T, X, y

    return weights


def centred(table, axis):
    return table - table.mean(axis=axis, keepdims=True)


@pytest.mark.parametrize(("name", "smoothing"), [("naive Bayes", 0.03), ("smooth naive Bayes", 1.0)])
def test_naive_bayes_is_scikit_learns_once_the_labels_have_equal_mass(base_model, name, smoothing):
    weights, X, y = base_model(name)
    masses = np.bincount(y, X.sum(axis=1))
    peer = MultinomialNB(alpha=smoothing * UNIT).fit(X, y, sample_weight=(masses.mean() / masses)[y])
    np.testing.assert_allclose(centred(weights, 0), centred(peer.feature_log_prob_, 0), atol=1e-3)


def test_complement_naive_bayes_is_scikit_learns(base_model):
    weights, X, y = base_model("complement naive Bayes")
    peer = ComplementNB(alpha=0.2 * UNIT).fit(X, y)
    np.testing.assert_allclose(centred(weights, 0), centred(peer.feature_log_prob_, 0), atol=1e-3)


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_the_centroid_scores_are_cosines_with_scikit_learns_centroids(base_model):
    weights, X, y = base_model("centroid")
    cosines = cosine_similarity(X, NearestCentroid().fit(X, y).centroids_)
    lengths = np.sqrt(X.multiply(X).sum(axis=1))[:, None]
    np.testing.assert_allclose(X @ weights.T / 30 / lengths, cosines, atol=5e-3)


@pytest.mark.parametrize("blended", [True, False])
def test_many_labels_are_calibrated(blended):
    found = maxent.train(TEXTS, LABELS, l2=1.0, calibrate=True, blend=blended).evaluate(NEW, TRUTH)
    assert found.calibration_error < 0.05 < maxent.train(TEXTS, LABELS, l2=1.0).evaluate(NEW, TRUTH).calibration_error


def test_probabilities_allow_for_labels_that_training_has_not_seen():
    def with_one_offs(labels, name):
        return [f"{name} {row}" if row % 4 == 0 else label for row, label in enumerate(labels)]

    texts, labels = topical(400, signal=0.8)
    fresh, truth = topical(1000, signal=0.8, seed=1)
    decisions = maxent.train(texts, with_one_offs(labels, "old")).decide(fresh)
    right = np.array(decisions.labels) == with_one_offs(truth, "new")
    assert decisions.probability.mean() == pytest.approx(right.mean(), abs=0.15)


def test_tuned_thresholds_beat_one_half():
    def tagged(texts, labels):
        return texts, [[label] for label in labels]

    model = maxent.train(*tagged(*topical(1000, labels=8, signal=0.12)), features=["words"])
    texts, tags = tagged(*topical(2000, labels=8, signal=0.12, seed=1))
    truth, probabilities = [[label in row for label in model.labels] for row in tags], model.predict_proba(texts)
    assert model.evaluate(texts, tags).micro_f1 > f1_score(truth, probabilities >= 0.5, average="micro") + 0.03


def test_refitting_mends_what_pruning_broke(model):
    pruned, refitted = (model.shrink("4kB", *rows).evaluate(NEW, TRUTH).log_loss for rows in ((), (TEXTS, LABELS)))
    assert refitted < 0.95 * pruned


def test_pruning_keeps_the_weights_that_the_rows_rest_on():
    def rows(count, seed):
        """Words follow Zipf's law and all tell as much, so the rare ones get the largest weights."""
        random, shares = np.random.default_rng(seed), 1 / np.arange(1, 1001)
        truth = random.integers(4, size=(count, 1))
        sides = np.where(random.random((count, 8)) < 0.5, truth, random.integers(4, size=(count, 8)))
        words = 4 * random.choice(1000, (count, 8), p=shares / shares.sum()) + sides
        letters = str.maketrans("0123456789", "abcdefghij")
        return [" ".join(f"w{word}" for word in row).translate(letters) for row in words], truth[:, 0].tolist()

    model = maxent.train(*rows(1500, 0))
    state = model.classifier.update_state
    flat = maxent.Model(
        replace(model.classifier, update_state=replace(state, curvatures=np.ones_like(state.curvatures)))
    )
    seeing, blind = (each.shrink("4kB").evaluate(*rows(3000, 1)) for each in (model, flat))
    assert seeing.accuracy > blind.accuracy + 0.1


@pytest.mark.parametrize("best", [1e-4, 0.3, 200])
def test_the_search_for_l2_goes_on_until_it_reaches_the_best(best):
    def attempt(l2):
        return SimpleNamespace(l2=l2, blend=Blend(loss=10 + 100 * np.log(l2 / best) ** 2))

    assert 0.5 <= tuning._search(attempt, 0.1).l2 / best <= 2


def test_copies_of_a_text_are_one_piece_of_evidence_for_the_blend(monkeypatch):
    evidence = []

    def counting(held, priors):
        evidence.append(held.row_weights.sum())
        return best_blend(held, priors)

    monkeypatch.setattr(tuning, "best_blend", counting)
    maxent.train(TEXTS[:60] * 10, LABELS[:60] * 10)
    assert evidence[0] == pytest.approx(60, abs=3)


def test_a_fold_never_gives_a_label_that_it_was_not_trained_on():
    settings, rows = resolved(Settings()), np.arange(200)
    features = fit_features(dataset_of(TEXTS[:200], ["a one-off", *LABELS[1:200]], settings), settings, rows)
    fold = Fold.of(features, settings, Split(rows[40:], rows[:40]), blend=True, threads=1)
    scores = fold.fit(0.1, np.ones(40)).held.base
    assert np.isneginf(scores[:, 0]).all()
    assert np.isfinite(scores[:, 1:]).all()


def test_a_label_with_many_rows_gets_a_threshold_of_its_own():
    y = np.random.default_rng(0).random((4000, 2)) < 0.5
    probabilities = np.where(y, 0.2, 0.1) + np.array([0, 0.6])
    _, thresholds = Multilabel(LabelEncoder("ab"), y).decision_parameters(
        y.sum(axis=0), len(y), None, Blocks.of(probabilities)
    )
    assert thresholds[0] < 0.2 < 0.7 < thresholds[1]


def test_an_update_keeps_the_old_labels_thresholds():
    model = maxent.train(
        TEXTS,
        [[label, *["long"] * (text < "h")] for text, label in zip(TEXTS, LABELS, strict=True)],
        features=["words"],
    )
    updated = model.update(TEXTS[:10], [["zebra"]] * 10)
    assert np.ptp(model.classifier.thresholds) > 0.01
    np.testing.assert_array_equal(updated.classifier.thresholds[:-1], model.classifier.thresholds)


def test_a_second_update_still_respects_the_first_rows():
    model, wrong = maxent.train(TEXTS, LABELS, l2=0.1), (NEW[:600], TRUTH[600:1200])
    once, twice = model.update(*wrong), model.update(TEXTS[:5], LABELS[:5]).update(*wrong)
    assert twice.evaluate(NEW, TRUTH).log_loss == pytest.approx(once.evaluate(NEW, TRUTH).log_loss, rel=0.02)


def test_pruning_ignores_a_shift_that_all_of_a_predicates_weights_share(model):
    weights = model.classifier.weights
    shifts = weights.pairs.repeat(np.random.default_rng(0).normal(0, 5, weights.pairs.n_predicates).astype(np.float32))
    shifted = maxent.Model(replace(model.classifier, weights=replace(weights, values=weights.values + shifts)))
    plain, moved = (each.shrink("8kB").evaluate(NEW, TRUTH).accuracy for each in (model, shifted))
    assert moved == pytest.approx(plain, abs=0.01)


def test_refitting_keeps_the_class_weights():
    model = maxent.train(TEXTS, LABELS, l2=0.1, class_weights={"topic 0": 30})
    refitted = model.shrink("4kB", TEXTS, LABELS)
    assert refitted.predict_proba(NEW)[:, 0].mean() > 1.1 / 12


def test_room_that_pruning_leaves_goes_to_finer_rounding():
    model = maxent.train(TEXTS, LABELS, features=["words"], l2=0.1)
    assert np.abs(model.shrink("10MB").predict_proba(NEW) - model.predict_proba(NEW)).mean() < 9e-4


def test_an_update_never_lowers_the_threshold_of_a_promise():
    model = maxent.train(*topical(1500, signal=0.3), precision=0.9)
    strict = replace(model.training, abstention=replace(model.training.abstention, threshold=0.9))
    updated = maxent.Model(replace(model.classifier, training=strict)).update(*topical(1500, signal=0.3, seed=2))
    assert updated.training.abstention.threshold >= 0.9


def test_the_blend_spares_the_search_for_l2_unless_the_scores_are_far_off(monkeypatch):
    tried, trial = [], tuning.Tuner._trial
    monkeypatch.setattr(tuning.Tuner, "_trial", lambda self, l2: tried.append(l2) or trial(self, l2))
    assert [maxent.train(TEXTS, LABELS).training.l2] == tried
    monkeypatch.setattr(tuning, "scaled_l2", lambda *_: 300.0)
    ahead, in_turn = (maxent.train(TEXTS, LABELS, threads=threads) for threads in (2, 1))
    assert ahead.training.l2 < 1
    np.testing.assert_array_equal(ahead.predict_proba(NEW), in_turn.predict_proba(NEW))
