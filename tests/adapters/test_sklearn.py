import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import maxent
from maxent.config.settings import Settings, SolverSettings
from maxent.sklearn import MaxentClassifier, TextClassifier, TextVectorizer

CORPUS = maxent.read_corpus(Path(__file__).parents[2] / "corpora/support.csv")
TEXTS, LABELS = list(CORPUS.texts), list(CORPUS.labels)


@parametrize_with_checks([MaxentClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
def test_it_finds_logistic_regressions_optimum(classes):
    X, y = make_classification(200, 8, n_informative=5, n_classes=classes, random_state=0)
    y, shared = np.array([" a", "a", "B", "10"])[y], {"class_weight": {"a": 3.0}, "tol": 1e-12}
    weights = np.random.default_rng(0).uniform(0, 2, 200)
    found = MaxentClassifier(l2=0.5, bias=False, **shared).fit(X, y, weights)
    expected = LogisticRegression(C=2, fit_intercept=False, solver="newton-cg", **shared).fit(X, y, weights)
    assert found.classes_.tolist() == expected.classes_.tolist()
    assert_allclose(found.coef_, expected.coef_, atol=1e-4)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-3)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(("estimator", "schema"), [(MaxentClassifier, SolverSettings), (TextClassifier, Settings)])
def test_the_parameters_are_the_settings(estimator, schema):
    # An estimator is given a class for every row, and its classes are those in y.
    about_labels = {"relabel", "picked_by", "unlabelled", "keywords", "teacher", "label_shares"}
    ours = set(estimator().get_params()) - {"class_weight", "text"}
    assert ours == set(schema.model_fields) - {"class_weights", "row_weights", "labels"} - about_labels


def test_the_three_routes_give_one_model():
    options = {"l2": 0.1, "tol": 1e-9}
    expected = maxent.train(TEXTS[::2], LABELS[::2], **options).predict_proba(TEXTS[1::2])
    for route in (TextClassifier(**options), make_pipeline(TextVectorizer(), MaxentClassifier(**options))):
        restored = pickle.loads(pickle.dumps(clone(route).fit(TEXTS[::2], LABELS[::2])))
        assert_allclose(restored.predict_proba(TEXTS[1::2]), expected, atol=1e-3)


def test_classes_come_back_as_given_in_scikit_learns_order():
    texts, labels = ["red apple", "green pear", "blue plum"] * 3, ["b ", " c", "a"] * 3
    found = TextClassifier(l2=0.1).fit(pd.Series(texts), pd.Series(labels))
    assert found.predict(texts).tolist() == labels
    assert found.classes_[found.predict_proba(texts).argmax(axis=1)].tolist() == labels
    assert found.model_.explain("red apple").label == "b"
    weighted = TextClassifier(l2=0.1).fit(texts, [10, 2, 3] * 3, sample_weight=[1, 1, 50] * 3)
    assert weighted.predict(["red apple", ""]).tolist() == [10, 3]


def test_an_indicator_matrix_trains_a_multi_label_model():
    words = np.array([f"topic{letter}" for letter in "abcdefghijkl"])
    marks = (np.random.default_rng(0).random((300, 12)) < 0.2).astype(int)
    texts = [" ".join(["about", *words[row > 0]]) for row in marks]
    found = TextClassifier(features=["words"], weighting="binary", l2=0.1).fit(texts, marks)
    assert (found.predict(texts) == marks).mean() > 0.99


def test_grid_search_in_other_processes():
    pipeline = make_pipeline(TextVectorizer(), MaxentClassifier())
    grid = [
        {"maxentclassifier__l2": [0.1, 1000]},
        {"textvectorizer": ["passthrough"], "maxentclassifier": [TextClassifier(l2=0.1)]},
    ]
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise", scoring="neg_log_loss")
    good, bad, direct = search.fit(TEXTS, LABELS).cv_results_["mean_test_score"]
    assert good > bad
    assert direct == pytest.approx(good, abs=0.02)


def test_without_classes_the_vectoriser_gives_scikit_learns_tfidf():
    texts = ["the cat sat on the mat", "the dog sat", "a cat and a dog and a bird"]
    ours = TextVectorizer(features=[{"words": {"ngrams": [1, 1], "markers": False}}], min_count=1)
    theirs = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True)
    assert_allclose(ours.fit_transform(texts).toarray(), theirs.fit_transform(texts).toarray(), atol=1e-6)
    assert ours.get_feature_names_out().tolist() == [f"words={word}" for word in theirs.get_feature_names_out()]
    new = ["cat cat zebra", ""] * 5000
    assert_allclose(ours.transform(new).toarray(), theirs.transform(new).toarray(), atol=1e-6)
    assert ours.transform([]).shape == (0, 9)


def test_columns_of_a_frame():
    frame = pd.DataFrame({"body": TEXTS, "size": list(map(len, TEXTS))})
    vectoriser = TextVectorizer(select={"keep": 50})
    columns = ColumnTransformer([("body", vectoriser, "body"), ("size", "passthrough", ["size"])])
    assert columns.fit_transform(frame, LABELS).shape == (len(TEXTS), 51)
    assert columns.get_feature_names_out()[0].startswith("body__words=")
    named = clone(vectoriser).set_params(text="body").fit(frame, LABELS)
    assert (named.transform(frame) != columns.named_transformers_["body"].transform(TEXTS)).nnz == 0
    assert TextClassifier(text="body", l2=0.1).fit(frame, LABELS).score(frame, LABELS) > 0.95


@pytest.mark.parametrize(
    ("estimator", "X", "y", "message"),
    [
        (MaxentClassifier(solver="lbgfs"), [[0], [1]], [0, 1], "Did you mean 'lbfgs'"),
        (MaxentClassifier(class_weight={"spm": 2}), [[0], [1]], ["ham", "spam"], "Did you mean 'spam'"),
        (TextClassifier(), "one text", [0, 1], "put it in a list"),
        (TextClassifier(), ["a", "b"], ["x", "x "], "differ only"),
        (TextVectorizer(weighting="informative"), TEXTS, None, "need a class"),
        (TextVectorizer(select={"keep": 5}), TEXTS, None, "need a class"),
        (TextVectorizer(), [], None, "no documents"),
    ],
)
def test_mistakes_are_both_our_errors_and_value_errors(estimator, X, y, message):
    with pytest.raises(ValueError, match=message) as caught:
        estimator.fit(X, y)
    assert isinstance(caught.value, maxent.MaxentError)


def test_unfitted_text_estimators_say_so():
    for call in (TextClassifier().predict, TextVectorizer().transform):
        with pytest.raises(NotFittedError):
            call(TEXTS)


def test_a_missing_extra_names_the_install_command():
    program = "import sys; sys.modules['sklearn'] = None; import maxent.sklearn"
    complaint = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "pip install" in complaint
    assert "[sklearn]" in complaint


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize("estimator", [TextClassifier(l2=1), TextVectorizer()])
@pytest.mark.parametrize("y", [["a", None, "b"], [None, "a", "b"], [1, np.nan, 2], [["a"], ["a", "b"], []]])
def test_damaged_classes_are_refused_and_do_not_change_the_weighting(estimator, y):
    with pytest.raises(maxent.MaxentError, match="cannot be read as classes"):
        estimator.fit(["one", "two", "three"], y)


def test_class_weight_may_name_a_class_that_a_fold_lacks():
    texts, y = ["same", "same"], [" a", "b"]
    classifier = TextClassifier(l2=0.01, weighting="binary", class_weight={" a": 1, "b": 3, "c": 2}).fit(texts, y)
    assert classifier.predict_proba(["same"])[0, 1] == pytest.approx(0.75, abs=0.01)
    with pytest.raises(ValueError, match="no class of y"):
        TextClassifier(class_weight={"c": 2}).fit(texts, y)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([True, False] * 6, dtype="boolean"),
        pd.Series([True, False] * 6, dtype="category"),
        pd.cut([1, 9] * 6, [0, 5, 10]),
        pd.Series(pd.PeriodIndex(["2024-01", "2024-02"] * 6, freq="M")),
        pd.DataFrame({"a": [True, False] * 6, "b": [False, True] * 6}, dtype="boolean"),
    ],
)
def test_classes_may_have_pandas_s_own_types(y):
    texts = ["good film", "bad play"] * 6
    assert TextClassifier(l2=0.1).fit(texts, y).score(texts, y) == 1
    if y.ndim == 1:
        assert make_pipeline(TextVectorizer(), MaxentClassifier()).fit(texts, y).score(texts, y) == 1
