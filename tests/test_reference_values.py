"""Values that others have published, reached through the public interface."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent

pytestmark = [
    pytest.mark.usefixtures("forget_plugins"),
    pytest.mark.filterwarnings("ignore::maxent.MaxentWarning"),
]
EXACT = {"l2": 0, "bias": False, "tol": 1e-8, "max_iter": 20_000}
SOLVERS = ["auto", "gis", "iis", "lbfgs", "owlqn", "gd", "irls", "newton-cg", "dfp", "bfgs"]


def most_uniform(sample, function, solver):
    """The distribution of greatest entropy under which `function` has the expectations that it has in `sample`."""
    model = maxent.train(
        [""] * len(sample), list(sample), features=[function], row_weights=list(sample.values()), solver=solver, **EXACT
    )
    assert model.training.status == "converged"
    weights = {each.feature.partition("=")[2]: each.weight for each in model.inspect().joint}
    return dict(zip(model.labels, model.predict_proba([""])[0], strict=True)), weights, model


@pytest.mark.parametrize("solver", SOLVERS)
def test_li_hangs_five_outcomes(solver):
    function = maxent.joint_feature(lambda doc, label: ["A or B"] if label in "AB" else [])
    p, _, model = most_uniform({"A": 1, "B": 2, "C": 5, "D": 1, "E": 1}, function, solver)
    assert_allclose(list(p.values()), [3 / 20, 3 / 20, 7 / 30, 7 / 30, 7 / 30], atol=1e-6)
    assert model.training.entropy == pytest.approx(1.587837, abs=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_bergers_translation_of_in(solver):
    @maxent.joint_feature
    def constraints(doc, label):
        return {"dans or en": label in ("dans", "en"), "dans or à": label in ("dans", "à")}

    p, weights, _ = most_uniform({"dans": 2, "en": 1, "à": 3, "au cours de": 3, "pendant": 1}, constraints, solver)
    assert p == pytest.approx(
        {"dans": 0.1859, "en": 0.1141, "à": 0.3141, "au cours de": 0.1929, "pendant": 0.1929}, abs=5e-5
    )
    assert weights == pytest.approx({"dans or en": -0.52486939, "dans or à": 0.48752773}, abs=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_jayness_loaded_die(solver):
    spots = maxent.joint_feature(lambda doc, label: ("spots", label))
    p, weights, _ = most_uniform({1: 1, 2: 1, 3: 1, 4: 1, 5: 4, 6: 4}, spots, solver)
    assert_allclose(list(p.values()), [0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475], atol=5e-5)
    assert weights["spots"] == pytest.approx(0.3710, abs=5e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_nltks_example(solver):
    def row(digits):
        return dict(zip("abc", digits, strict=False))

    rows = ["111y", "111x", "110y", "011x", "011y", "001y", "010x", "000x", "011y"]
    model = maxent.train(list(map(row, rows)), [each[3] for each in rows], pairs="observed", solver=solver, **EXACT)
    found = model.predict_proba(list(map(row, ["101", "100", "011", "010"])))[:, 0]
    assert_allclose(found, [0.16, 0.46, 0.41, 0.76], atol=0.005)


@pytest.mark.parametrize("solver", ["auto", "irls", "newton-cg", "lbfgs", "bfgs", "dfp"])
def test_spectors_binomial_regression(solver):
    from statsmodels.datasets import spector

    data = spector.load()
    solution = maxent.fit(data.exog, data.endog, l2=0, tol=1e-10, solver=solver)
    assert solution.status == "converged"
    assert_allclose(
        [*solution.weights[:, 1], solution.bias[1]], [2.82611297, 0.09515767, 2.37868773, -13.02134832], 1e-5
    )
    assert solution.objective == pytest.approx(12.88963347, abs=1e-6)


def test_the_multinomial_regression_of_the_1996_election_study():
    from statsmodels.datasets import anes96
    from statsmodels.discrete.discrete_model import MNLogit

    data = anes96.load().data
    X, y = data[["logpopul", "selfLR", "age", "educ", "income"]], data["PID"]
    solution = maxent.fit(X, y, l2=0, tol=1e-10, pairs="reference")
    assert solution.objective == pytest.approx(1461.922747312, abs=1e-6)
    theirs = MNLogit(y, X.assign(constant=1.0)).fit(disp=False).params
    assert_allclose(np.vstack([solution.weights, solution.bias])[:, 1:], theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "accuracy"),
    [
        ({"solver": "gis", "max_iter": 100, "pairs": "observed", "l2": 0, "tol": 0}, 79.97),
        ({"pairs": "all", "l2": 2, "tol": 1e-7}, 82.07),
        ({"pairs": "all", "l1": 1, "tol": 1e-6}, 82.45),
    ],
)
def test_opennlps_pp_attachment(settings, accuracy, public_corpus):
    heads = [{"category": {"column": name}} for name in ("verb", "noun1", "prep", "noun2")]
    model = maxent.train(public_corpus("ppattach"), features=heads, bias=False, **settings)
    assert 100 * model.evaluate(public_corpus("ppattach", "dev")).accuracy == pytest.approx(accuracy, abs=0.15)
    if "l1" in settings:
        assert model.training.objective == pytest.approx(7642.0, abs=0.1)


@pytest.mark.parametrize("algorithm", ["gis", "iis"])
def test_probabilities_match_nltks_converged_scaling_on_real_names(algorithm, public_corpus):
    from nltk.classify import MaxentClassifier

    corpus = public_corpus("names")
    sample = np.random.default_rng(0).choice(len(corpus), 150, replace=False).tolist()
    names, labels = [corpus.texts[i].lower() for i in sample], [corpus.labels[i] for i in sample]
    rows = [
        {"ends in a vowel": str(name[-1] in "aeiy"), "half": str(name < "m"), "size": str(math.ceil(len(name) / 6) > 1)}
        for name in names
    ]
    theirs = MaxentClassifier.train(list(zip(rows, labels, strict=True)), algorithm, trace=0, max_iter=120)
    model = maxent.train(rows, labels, solver=algorithm, pairs="observed", **EXACT)
    wanted = [[theirs.prob_classify(row).prob(label) for label in model.labels] for row in rows]
    assert model.training.status == "converged"
    assert_allclose(model.predict_proba(rows), wanted, atol=1e-5)
