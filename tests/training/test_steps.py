"""Each step of training does its job, and the blend's ingredients are the classifiers that they are named for."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.neighbors import NearestCentroid
from training.corpora import topical

import maxent
from maxent.features.function import Batch
from maxent.training import blend

TEXTS, LABELS = topical(1500, labels=12, words=2400, length=12)
NEW, TRUTH = topical(3000, labels=12, words=2400, length=12, seed=1)
UNIT = 0.05


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS, LABELS)


@pytest.fixture(scope="module")
def ingredient(model):
    """Gives an ingredient's weights as labels × predicates, with the matrix and the labels that it was made from."""
    vectoriser, y = replace(model.scorer.vectoriser, bias=False), np.searchsorted(model.labels, LABELS)
    X = vectoriser.rows(Batch(model.documents(TEXTS)))[0].to_scipy().astype(np.float64)
    sums = (X.T @ np.eye(12)[y]).astype(np.float32)
    ingredients = blend.Ingredients.of(vectoriser, sums, np.bincount(y).astype(float), UNIT, 1)

    def weights(name):
        table = np.zeros(sums.shape, np.float32)
        ingredients.write_sum({name: 1}, table)
        return table.T, X, y

    return weights


def centred(table, axis):
    return table - table.mean(axis=axis, keepdims=True)


@pytest.mark.parametrize(("name", "smoothing"), [("naive Bayes", 0.03), ("smooth naive Bayes", 1.0)])
def test_naive_bayes_is_scikit_learns_once_the_labels_have_equal_mass(ingredient, name, smoothing):
    weights, X, y = ingredient(name)
    masses = np.bincount(y, X.sum(axis=1))
    peer = MultinomialNB(alpha=smoothing * UNIT).fit(X, y, sample_weight=(masses.mean() / masses)[y])
    np.testing.assert_allclose(centred(weights, 0), centred(peer.feature_log_prob_, 0), atol=1e-3)


def test_complement_naive_bayes_is_scikit_learns(ingredient):
    weights, X, y = ingredient("complement naive Bayes")
    peer = ComplementNB(alpha=0.2 * UNIT).fit(X, y)
    np.testing.assert_allclose(centred(weights, 0), centred(peer.feature_log_prob_, 0), atol=1e-3)


@pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
def test_the_centroid_scores_are_cosines_with_scikit_learns_centroids(ingredient):
    weights, X, y = ingredient("centroid")
    cosines = cosine_similarity(X, NearestCentroid().fit(X, y).centroids_)
    np.testing.assert_allclose(X @ weights.T / 30, cosines, atol=5e-3)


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
    flat = replace(model.recollection, curvatures=np.ones_like(model.recollection.curvatures))
    seeing, blind = (each.shrink("4kB").evaluate(*rows(3000, 1)) for each in (model, replace(model, recollection=flat)))
    assert seeing.accuracy > blind.accuracy + 0.1
