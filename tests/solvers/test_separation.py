"""With no penalty, the status says whether a finite optimum exists."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array
from solvers.problems import Plain

import maxent
from maxent.solvers.solver import SOLVERS

pytestmark = pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")


def is_unbounded(X, y, **options):
    return maxent.fit(X, y, **{"l2": 0} | options).status == "no_finite_optimum"


def has_a_direction_of_recession(X, y, options):
    """By a linear program: the sum of the margins, none of them negative, can reach 1."""
    plain = Plain(csr_array(X), y, options)
    crossed = np.einsum("ij,kl->ikjl", plain.X, np.eye(plain.labels)).reshape(len(y), plain.labels, -1)
    features = np.concatenate([crossed, plain.joint], axis=2)[:, :, plain.free]
    counted = (plain.s > 0)[:, None] & options.get("candidates", np.ones(plain.labels, bool))
    margins = (features[np.arange(len(y)), y][:, None] - features)[counted]
    total, limits = margins.sum(axis=0), np.append(np.zeros(len(margins)), 1)
    return -linprog(-total, np.vstack([-margins, total]), limits, bounds=(None, None)).fun > 0.5


@pytest.mark.parametrize("solver", ["auto", *(name for name in SOLVERS if name != "dual")])
def test_quasi_separation_has_no_finite_optimum(solver):
    assert is_unbounded([[0], [0], [0], [1], [1], [1]], [0, 0, 0, 0, 1, 1], solver=solver)


@pytest.mark.parametrize("pairs", ["all", "reference", "observed"])
@pytest.mark.parametrize("extra", [None, "joint", "candidates", "row_weights"])
def test_the_status_agrees_with_a_linear_program(pairs, extra):
    answers = set()
    for seed in range(20):
        random = np.random.default_rng(seed)
        labels, columns, rows = random.integers([2, 1, 10], [5, 5, 50])
        X = random.integers(-2, 3, (rows, columns)).astype(float)
        scores = X @ random.integers(-1, 2, (columns, labels))
        y = (scores + random.choice([0.01, 1]) * random.gumbel(size=scores.shape)).argmax(axis=1)
        y[:labels] = np.arange(labels)
        extras = {
            "joint": random.integers(-1, 2, (rows, labels, 2)).astype(float),
            "candidates": (random.random((rows, labels)) < 0.7) | np.eye(labels, dtype=bool)[y],
            "row_weights": np.append(np.ones(labels), random.choice([0, 0.5, 3], rows - labels)),
        }
        options = {"l2": 0, "pairs": pairs} | ({extra: extras[extra]} if extra else {})
        answers.add(expected := has_a_direction_of_recession(X, y, options))
        assert is_unbounded(X * 2.0 ** random.integers(-10, 10, columns), y, **options) == expected, seed
    assert answers == {True, False}


@pytest.mark.parametrize(
    "x", [[-2, -1, 1e-6, -1e-6, 1, 2], [-2, -1, 0.1, -0.1, 1, 1e9], 2000 + np.array([0, 1, 3, 2, 4, 5])]
)
def test_the_least_overlap_makes_the_optimum_finite(x):
    assert not is_unbounded(np.reshape(x, (-1, 1)), [0, 0, 0, 1, 1, 1])


def test_rows_with_one_candidate_each_are_not_separated():
    assert not is_unbounded([[1], [2]], [0, 1], candidates=np.eye(2, dtype=bool))


def test_three_separated_rows_are_found_among_many():
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 10))
    y = (X[:, :3] + random.gumbel(size=(len(X), 3))).argmax(axis=1)
    X[:, 9] = X[:, 8]
    X[np.flatnonzero(y == 2)[:3], 9] += 1
    assert is_unbounded(X, y)
    X[np.flatnonzero(y == 0)[0], 9] += 1
    X[np.flatnonzero(y == 1)[0], 9] += 1
    assert not is_unbounded(X, y)


@pytest.mark.parametrize("storage", ["memory", "disk"])
def test_quasi_separation_is_found_wherever_the_rows_are(storage):
    texts, labels = ["", "", "", "late", "late", "late"], [0, 0, 0, 0, 1, 1]
    model = maxent.train(texts, labels, features=["words"], weighting="binary", l2=0, storage=storage)
    assert model.training.status == "no_finite_optimum"
