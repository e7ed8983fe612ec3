"""Problems on which other tools overflow, hang or stop early."""

import signal
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from solvers.problems import Plain, make

import maxent
from maxent._util import progress
from maxent.solvers.solver import SOLVERS

UNPENALISED = [name for name in SOLVERS if name != "dual"]


@pytest.mark.parametrize("solver", ["irls", "bfgs", "dfp"])
def test_a_dense_solver_refuses_a_large_problem_before_allocating(solver):
    X, y = sparse.eye_array(20_000, format="csr"), np.arange(20_000) % 2
    maxent.fit(X[:10, :10], y[:10], solver=solver)
    tracemalloc.start()
    try:
        with pytest.raises(maxent.MaxentError, match=rf"'{solver}' holds a dense matrix.* 3.0 GB.*Use 'lbfgs'"):
            maxent.fit(X, y, solver=solver)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("solver", ["auto", *UNPENALISED])
def test_separable_data_with_no_penalty_ends_promptly_and_says_so(solver):
    X = np.random.default_rng(0).uniform(0.1, 1, (80, 2))
    X = X[np.abs(X[:, 0] - X[:, 1]) > 0.1]
    y = X[:, 0] > X[:, 1]
    with pytest.warns(maxent.MaxentWarning, match="no finite optimum exists"):
        solution = maxent.fit(X, y, l2=0, solver=solver, max_iter=10**9)
    assert solution.status == "no_finite_optimum"
    assert solution.iterations < 1000
    assert solution.predict(X) == y.tolist()


@pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize("solver", ["gis", "iis"])
def test_a_document_with_1100_distinct_words_gives_a_finite_model(solver, l2):
    texts = [" ".join(f"w{i}" for i in range(1100)), "w1 other", "w2 words"]
    options = {"features": [{"words": {"ngrams": [1, 1]}}], "weighting": "binary", "min_count": 1, "max_iter": 50}
    model = maxent.train(texts, ["long", "short", "short"], solver=solver, l2=l2, **options)
    assert np.isfinite(model.classifier.weights.values).all()
    assert model.training.log_likelihood > 3 * np.log(0.5)
    assert model.predict(texts[:1]) == ["long"]


@pytest.mark.parametrize("solver", ["gis", "iis"])
def test_a_pair_never_seen_has_a_finite_weight_under_unpenalised_scaling(solver):
    X, y = np.array([[1, 0], [1, 0], [1, 0], [0, 1]]), ["a", "a", "b", "b"]
    with pytest.warns(maxent.MaxentWarning, match="no finite optimum"):
        solution = maxent.fit(X, y, solver=solver, l2=0, pairs="all", bias=False)
    assert np.isfinite(solution.weights).all()
    np.testing.assert_allclose(solution.predict_proba(np.eye(2)), [[2 / 3, 1 / 3], [0, 1]], atol=1e-3)


def test_scores_of_800_give_proper_probabilities():
    solution = maxent.fit([[1.0], [-1.0]], ["up", "down"], bias=False)
    X = np.array([[800], [-800]]) / solution.weights[0, 1]
    assert solution.predict_proba(X).tolist() == [[0, 1], [1, 0]]
    assert solution.scores(X)[:, 1] == pytest.approx([800, -800])


@pytest.mark.parametrize("penalty", [{"l2": 1}, {"l2": 0}, {"l1": 1, "l2": 0}])
@pytest.mark.parametrize("labels", [2, 4])
def test_columns_scaled_from_1_to_10000_converge_by_default(labels, penalty):
    X, y, options = make(rows=400, labels=labels, density=1, **penalty)
    scales = np.geomspace(1, 10_000, X.shape[1])
    X = sparse.csr_array(X * scales)
    plain, solution = Plain(X, y, options), maxent.fit(X, y, **options)
    units, l1 = np.tile(np.repeat(1 / np.append(scales, 1), labels), 2), penalty.get("l1", 0)

    def in_even_units(both):
        """The oracle is told the scales. Its weights are u − v with u, v ≥ 0, which makes L1 smooth."""
        value, gradient = plain.smooth(np.subtract(*np.split(both * units, 2)))
        return value + l1 * both @ units, (np.append(gradient, -gradient) + l1) * units

    best = minimize(in_even_units, 0 * units, jac=True, bounds=[(0, None)] * len(units), tol=1e-12).fun
    assert solution.status == "converged"
    assert plain.objective(plain.weights_of(solution)) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_ctrl_c_stops_training_and_keeps_the_best_weights(solver, messages):
    steps, pressed = [], []

    @contextmanager
    def press_at_the_third_step(description, total):
        def advance(amount=1, note=""):
            steps.extend([note] if description.startswith("Training with") else [])
            if len(steps) == 3 and not pressed:
                pressed.append(note)
                signal.raise_signal(signal.SIGINT)

        yield advance

    options = {"features": ["words"], "select": {"keep": 60}, "solver": solver, "l2": 0.1, "tol": 0}
    messages = messages[0], [label < "d" if solver == "glmnet" else label for label in messages[1]]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with progress.listening(press_at_the_third_step), pytest.warns(maxent.MaxentWarning, match="interrupted"):
            model = maxent.train(*messages, **options)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (model.training.status, model.training.iterations) == ("interrupted", 3)
    assert model.training.objective < len(messages[0]) * np.log(len(model.labels))
    assert model.evaluate(*messages).accuracy > 0.4


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1.0], [np.nan]], [0, 1], r"X\[1, 0\] is nan"),
        ([[1.0], [2.0]], [0, 1, 1], "2 rows but y has 3"),
        ([[1.0], [2.0]], [1, 1], "only one label"),
        ([[1.0], [2.0]], [1, None], "none may be blank"),
        (["a", "b"], [0, 1], "For text, use maxent.train"),
    ],
)
def test_a_matrix_that_cannot_be_fitted_is_refused(X, y, message):
    with pytest.raises(maxent.MaxentError, match=message):
        maxent.fit(X, y)
