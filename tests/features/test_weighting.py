"""Weightings, minimum counts and selection, against scikit-learn, SciPy and the formulas."""

from collections import Counter

import numpy as np
import pytest
from features.plain import tokens_of
from scipy.stats import chi2_contingency, entropy
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import normalize

import maxent
from maxent.config.settings import Settings
from maxent.data.dataset import dataset_of
from maxent.features.function import Batch
from maxent.features.specs import resolved
from maxent.training.features import fit_features

UNIGRAMS = [{"words": {"ngrams": [1, 1]}}]


def fitted(documents, labels, rows=None, **keywords):
    settings = resolved(Settings.of({"bias": False, "features": UNIGRAMS} | keywords))
    rows = np.arange(len(labels)) if rows is None else rows
    return fit_features(dataset_of(documents, labels, settings), settings, rows)


def table(features):
    """Every document's value of each predicate, by name. Training and prediction must give the same."""
    vectoriser, documents = features.crossed.vectoriser, features.dataset.documents
    matrix = features.transform(np.arange(len(documents)), 2).matrix.to_scipy().toarray()
    np.testing.assert_array_equal(vectoriser.transform(Batch(documents))[0].to_scipy().toarray(), matrix)
    return {vectoriser.name(j): matrix[:, j] for j in range(vectoriser.n_columns)}


def counted(texts, least):
    counter = CountVectorizer(analyzer=tokens_of, min_df=least)
    return counter.fit_transform(texts).toarray(), [f"words={name}" for name in counter.get_feature_names_out()]


def informative(counts, labels):
    members = np.array(labels)[:, None] == np.unique(labels)
    prior = members.mean(axis=0)
    scales = np.sqrt(entropy((counts > 0).T @ members.astype(float) + prior, prior, axis=1))
    return normalize(np.where(counts, 1 + np.log(np.maximum(counts, 1)), 0) * scales)


WEIGHTINGS = {
    "count": lambda counts, _: counts,
    "binary": lambda counts, _: counts > 0,
    "tfidf": lambda counts, _: TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray(),
    "informative": informative,
}


@pytest.mark.parametrize("least", [1, 3])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_weighting_follows_its_formula(weighting, least, messages):
    texts, labels = [*messages[0], "card " * 300 + "my"], [*messages[1], "billing"]
    found, (counts, names) = table(fitted(texts, labels, weighting=weighting, min_count=least)), counted(texts, least)
    assert sorted(found) == sorted(names)
    np.testing.assert_allclose(np.array([found[name] for name in names]).T, WEIGHTINGS[weighting](counts, labels), 1e-4)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_text_functions_share_one_length_and_measured_values_stay_apart(weighting):
    rows = [{"text": "red apple pie", "n": 3}, {"text": "red plum plum", "n": 300}] * 2
    features = ["words", {"chars": {"per_word": False}}, {"number": {"column": "n", "scale": "none"}}]
    found = table(fitted(rows, list("abab"), features=features, weighting=weighting))
    assert found["number[n]=value"].tolist() == [3, 300, 3, 300]
    for function in ("words", "chars") if weighting in ("tfidf", "informative") else ():
        assert sum(values**2 for name, values in found.items() if name.startswith(function)) == pytest.approx(0.5)


def test_per_word_each_distinct_word_adds_its_own_vector(messages):
    texts, features = [*messages[0], "card card banana cards"], [{"chars": {"per_word": True}}]
    found = table(fitted(texts, [*messages[1], "billing"], features=features, weighting="tfidf", min_count=1))
    peer = TfidfVectorizer(analyzer=lambda text: [g for word in tokens_of(text) for g in ngrams_of(word)]).fit(texts)
    scales, wanted, squares = dict(zip(peer.get_feature_names_out(), peer.idf_, strict=True)), Counter(), 0
    for word, count in Counter(texts[-1].split()).items():
        for ngram in ngrams_of(word):
            wanted[f"chars={ngram}"] += (1 + np.log(count)) * scales[ngram]
            squares += (1 + np.log(count)) * scales[ngram] ** 2
    last = {name: values[-1] for name, values in found.items() if values[-1]}
    assert last == pytest.approx({name: value / np.sqrt(squares) for name, value in wanted.items()}, rel=1e-4)


def ngrams_of(word):
    return [f" {word} "[at : at + n] for n in range(2, 6) for at in range(len(word) + 3 - n)]


def test_character_ngrams_that_say_little_are_known_but_left_out_of_rows(messages):
    every, fewer = (fitted(*messages, features=[{"chars": {"per_word": each}}]) for each in (False, True))
    rows = np.arange(len(messages[0]))
    assert every.space.vectoriser.n_columns == fewer.space.vectoriser.n_columns
    assert len(fewer.transform(rows).matrix.values) < 0.8 * len(every.transform(rows).matrix.values)


MERITS = {
    "count": lambda present, _: present.sum(),
    "chi2": lambda present, members: chi2_contingency([members[present].sum(0), members[~present].sum(0)])[0],
    "information_gain": lambda present, members: mutual_info_score(present, members.argmax(axis=1)),
}


@pytest.mark.parametrize("by", MERITS)
def test_selection_keeps_the_best(by, messages):
    texts, labels = messages
    (counts, names), members = counted(texts, 5), np.array(labels)[:, None] == np.unique(labels)
    merits = {name: MERITS[by](present, members) for name, present in zip(names, counts.T > 0, strict=True)}
    kept = table(fitted(texts, labels, min_count=5, select={"by": by, "keep": 25}))
    assert sorted(merits[name] for name in kept) == pytest.approx(sorted(merits.values())[-25:])


def test_nothing_is_fitted_on_rows_outside_the_training_set(messages):
    rows, labels = [{"text": text, "n": len(text)} for text in messages[0]], messages[1]
    options = {"features": ["words", "chars", {"number": {"column": "n"}}], "select": {"keep": 1500}}
    among = table(fitted(rows, labels, np.arange(1, len(rows), 2), **options))
    alone = table(fitted(rows[1::2], labels[1::2], **options))
    assert among.keys() == alone.keys()
    np.testing.assert_allclose([among[name][1::2] for name in alone], list(alone.values()), 1e-5)


def test_a_functions_own_min_count_comes_before_the_general_one():
    features = [{"words": {"ngrams": [1, 1], "min_count": 1}}, "last_words"]
    found = table(fitted(["a b", "c b", "d"], list("xyy"), features=features, min_count=2))
    assert sorted(found) == ["last_words=b", "words=a", "words=b", "words=c", "words=d"]


@pytest.mark.parametrize("pair", [("vitamin C", "vitamin D"), ("ok 👍", "ok 👎"), ("很好", "很差")])
def test_small_differences_are_told_apart_by_default(pair):
    assert maxent.train(pair, ["first", "second"]).predict(pair) == ["first", "second"]
