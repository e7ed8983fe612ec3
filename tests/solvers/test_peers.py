"""The objectives that scikit-learn and LIBLINEAR reach on text."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import maxent

pytestmark = pytest.mark.filterwarnings("error::maxent.MaxentWarning")


@pytest.fixture(scope="module")
def matrix(messages):
    return TfidfVectorizer(min_df=3).fit_transform(messages[0])


def objective(peer, X, y, l1, l2):
    loss = log_loss(y, peer.predict_proba(X), normalize=False)
    return loss + l1 * np.abs(peer.coef_).sum() + l2 / 2 * (peer.coef_**2).sum()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("solver", ["gis", "iis", "lbfgs", "owlqn", "dual", "newton-cg"])
def test_l2_matches_scikit_learn_with_c_as_its_inverse(solver, binary, matrix, messages):
    y = np.array(messages[1]) == "billing" if binary else messages[1]
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10, solver="newton-cg").fit(matrix, y)
    solution = maxent.fit(matrix, y, solver=solver, l2=2, bias=False, tol=1e-11)
    assert solution.objective == pytest.approx(objective(peer, matrix, y, 0, 2), rel=1e-9)
    np.testing.assert_allclose(solution.weights[:, int(binary) :], peer.coef_.T, atol=1e-4)
    np.testing.assert_allclose(solution.predict_proba(matrix), peer.predict_proba(matrix), atol=1e-4)


@pytest.mark.parametrize("l1", [0.1, 1])
@pytest.mark.parametrize("solver", ["owlqn", "pss"])
def test_l1_matches_liblinear_and_has_the_same_exact_zeros(solver, l1, matrix, messages):
    y = np.array(messages[1]) == "billing"
    peer = LogisticRegression(C=1 / l1, l1_ratio=1, solver="liblinear", fit_intercept=False, tol=1e-9, random_state=0)
    peer.fit(matrix, y)
    solution = maxent.fit(matrix, y, solver=solver, l1=l1, bias=False, tol=1e-11)
    assert solution.solver == solver
    assert solution.objective == pytest.approx(objective(peer, matrix, y, l1, 0), rel=1e-8)
    assert 0 < np.count_nonzero(solution.weights) < matrix.shape[1] / 2
    np.testing.assert_array_equal(solution.weights[:, 1] == 0, peer.coef_[0] == 0)


def test_class_and_row_weights_match_scikit_learn(matrix, messages):
    y, weights = messages[1], np.random.default_rng(0).uniform(0, 3, len(messages[1]))
    for classes in "balanced", {"billing": 4}:
        peer = LogisticRegression(fit_intercept=False, tol=1e-10, solver="newton-cg", class_weight=classes)
        solution = maxent.fit(matrix, y, l2=1, bias=False, tol=1e-11, class_weights=classes, row_weights=weights)
        np.testing.assert_allclose(solution.weights, peer.fit(matrix, y, weights).coef_.T, atol=1e-4)
