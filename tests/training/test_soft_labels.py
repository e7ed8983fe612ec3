"""A distribution over the labels for each row is the same objective with soft observed counts."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from training.corpora import topical

import maxent
from maxent.solvers.solver import SOLVERS

RANDOM = np.random.default_rng(0)
X = RANDOM.random((60, 4)) * (RANDOM.random((60, 4)) < 0.7)
SHARES = RANDOM.dirichlet([1, 1, 1], 60) * (RANDOM.random((60, 3)) < [1, 0.6, 0.6])
SHARES /= SHARES.sum(axis=1, keepdims=True)
SOFT = [dict(zip("abc", row, strict=True)) for row in SHARES]
TEXTS, LABELS = topical(600)
VOTES = [{"topic 0": 1, "topic 1": 1, "topic 2": 1} | {label: 8} for label in LABELS]


@pytest.mark.parametrize(
    "options",
    [{"solver": name, "max_iter": 20_000} for name in ["auto", *SOLVERS] if name != "glmnet"]
    + [{"l1": 0.1}, {"pairs": "observed"}, {"pairs": "reference"}, {"joint": RANDOM.random((60, 3, 2))}],
    ids=lambda options: str(options)[:30],
)
def test_soft_labels_are_repeated_weighted_rows(options):
    soft = maxent.fit(X, SOFT, l2=0.1, tol=1e-10, **options)
    options = {key: np.repeat(value, 3, axis=0) if key == "joint" else value for key, value in options.items()}
    repeated = maxent.fit(
        np.repeat(X, 3, axis=0), list("abc") * 60, row_weights=SHARES.ravel(), l2=0.1, tol=1e-10, **options
    )
    assert soft.status == "converged"
    assert soft.objective == pytest.approx(repeated.objective, rel=1e-8)
    np.testing.assert_allclose(soft.weights, repeated.weights, atol=1e-3)


@pytest.mark.parametrize("solver", ["auto", *SOLVERS])
def test_two_soft_labels_are_a_binomial_regression(solver):
    shares = SHARES[:, 0]
    peer = sm.GLM(shares, sm.add_constant(X, prepend=False), family=sm.families.Binomial()).fit()
    nearly_free = {"l2": 1e-4, "tol": 1e-10} if solver == "dual" else {"l2": 0, "tol": 1e-7}
    nearly_free["max_iter"] = 50_000
    found = maxent.fit(X, [{0: 1 - share, 1: share} for share in shares], solver=solver, **nearly_free)
    np.testing.assert_allclose(
        [*found.weights[:, 1], found.bias[1]], peer.params, atol=2e-4 if solver == "dual" else 1e-5
    )


@pytest.mark.parametrize(("last", "status"), [({"a": 1}, "no_finite_optimum"), ({"a": 99, "b": 1}, "converged")])
def test_soft_labels_have_a_finite_optimum_only_if_no_feature_separates_them(last, status):
    with warnings.catch_warnings(action="ignore"):
        found = maxent.fit(np.array([[-1.0], [-1.0], [2.0]]), [{"a": 1, "b": 3}, {"a": 1, "b": 1}, last], l2=0)
    assert found.status == status


@pytest.mark.parametrize("storage", ["memory", "disk"])
def test_the_defaults_learn_the_shares_as_well_as_the_labels(storage):
    model, (texts, labels) = maxent.train(TEXTS, VOTES, storage=storage), topical(1000, seed=1)
    assert model.evaluate(texts, labels).accuracy > maxent.train(TEXTS, LABELS).evaluate(texts, labels).accuracy - 0.03
    assert model.predict_proba(TEXTS).max(axis=1).mean() < 0.85


def test_a_model_goes_on_learning_from_either_kind_of_label(tmp_path):
    maxent.train(TEXTS, VOTES).save(tmp_path / "model")
    model = (
        maxent.load(tmp_path / "model")
        .update(TEXTS[:50], LABELS[:50])
        .update(["zzyzx"] * 9, [{"new": 3, "topic 0": 1}] * 9)
    )
    assert model.predict(["zzyzx"]) == ["new"]
    assert model.shrink("20kB", TEXTS, VOTES).evaluate(TEXTS, LABELS).accuracy > 0.7


def test_plain_and_blank_labels_may_stand_among_soft_ones():
    with pytest.warns(maxent.MaxentWarning, match="Left out 2 rows"):
        mixed = maxent.train(list("wxyz"), [{" a": 2}, "b", None, {}], l2=1)
    np.testing.assert_allclose(
        mixed.predict_proba(["w"]), maxent.train(["w", "x"], ["a", "b"], l2=1).predict_proba(["w"]), atol=1e-2
    )


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        *[([{"a": share, "b": 0}, "b"], {}, "is no distribution") for share in (-1, np.nan, np.inf, "much", 0)],
        ([{"a": 1, " a": 1}, "b"], {}, "one label twice"),
        ([{"a": 1}, ["a", "b"]], {}, "Use one form"),
        ([{"a": 1}, "b"], {"loss": "multiclass"}, "needs one label a row"),
        ([{"a": 1}, "b"], {"class_weights": "balanced"}, "Use row_weights"),
        (["a", "b"], {"loss": "hinge"}, "there is no loss 'hinge'"),
    ],
)
def test_what_is_no_distribution_is_refused(labels, options, message):
    with pytest.raises(maxent.MaxentError, match=message):
        maxent.train(["good", "bad"], labels, l2=1, **options)


def test_plain_labels_can_be_trained_one_against_the_rest():
    named, listed = maxent.train(TEXTS, LABELS, loss="multilabel"), maxent.train(TEXTS, [[each] for each in LABELS])
    np.testing.assert_array_equal(named.predict_proba(TEXTS), listed.predict_proba(TEXTS))


def test_a_model_whose_loss_is_not_installed_says_so(tmp_path):
    model = maxent.train(TEXTS, LABELS, l2=1.0)
    training = replace(model.training, settings={"loss": "margin"})
    maxent.Model(replace(model.classifier, training=training)).save(tmp_path / "model")
    with pytest.raises(maxent.MaxentError, match="needs the loss 'margin'"):
        maxent.load(tmp_path / "model")
