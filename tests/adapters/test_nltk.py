"""NLTK itself is the oracle."""

import pickle
import random

import nltk
import numpy as np
import pytest
from nltk.classify import maxent as theirs
from nltk.tag.sequential import ClassifierBasedPOSTagger
from numpy.testing import assert_allclose

from maxent import MaxentError, MaxentWarning
from maxent.nltk import MaxentClassifier

ROWS = ["111y", "111x", "110y", "011x", "011y", "001y", "010x", "000x", "011y"]
EXAMPLE = [(dict(zip("abc", map(int, row[:3]), strict=True)), row[3]) for row in ROWS]
PROBES = [dict(zip("abc", map(int, row), strict=True)) for row in ("101", "100", "011", "010")]


def random_tokens(seed, rows=60):
    rng, tokens = random.Random(seed), []
    for _ in range(rows):
        label = rng.randrange(3)
        values = {"colour": rng.choice(["red", "green", "blue", None][label:]), "size": rng.randrange(3 + label)}
        values |= {"pair": (label // 2, rng.random() < 0.5), "rare": rng.randrange(25)}
        tokens.append(({name: value for name, value in values.items() if rng.random() < 0.85}, "pqr"[label]))
    return tokens


def probabilities(classifier, tokens):
    found = classifier.prob_classify_many([featureset for featureset, _ in tokens])
    return np.array([[each.prob(label) for label in sorted(classifier.labels())] for each in found])


@pytest.mark.parametrize("algorithm", ["GIS", "iis", "megam", "TADM"])
def test_nltks_documented_example(algorithm):
    classifier = MaxentClassifier.train(EXAMPLE, algorithm, trace=0, max_iter=1000)
    assert isinstance(classifier, nltk.ClassifierI)
    assert [round(each.prob("x"), 2) for each in classifier.prob_classify_many(PROBES)] == [0.16, 0.46, 0.41, 0.76]
    assert classifier.classify_many(PROBES) == list(map(classifier.classify, PROBES)) == ["y", "y", "y", "x"]


@pytest.mark.parametrize(
    "cutoffs", [{"max_iter": 1}, {"max_iter": 2}, {"max_iter": 12}, {"min_ll": -0.45}, {"min_lldelta": 0.01}]
)
def test_iis_takes_nltks_steps_and_stops_where_it_does(cutoffs, capsys):
    tokens = random_tokens(0)
    expected = theirs.MaxentClassifier.train(tokens, **cutoffs)
    their_trace = capsys.readouterr().out.splitlines()
    found = MaxentClassifier.train(tokens, **cutoffs)
    our_trace = capsys.readouterr().out.splitlines()
    assert_allclose(found.weights(), expected.weights(), atol=5e-3)
    assert our_trace[:5] == their_trace[:5]
    assert [line[:14] for line in our_trace] == [line[:14] for line in their_trace]


def test_gis_with_nltks_correction_feature_takes_nltks_steps():
    tokens = random_tokens(1)
    options = {"algorithm": "gis", "trace": 0, "encoding": theirs.GISEncoding.train(tokens), "max_iter": 9}
    expected = theirs.MaxentClassifier.train(tokens, **options)
    assert_allclose(MaxentClassifier.train(tokens, **options).weights(), expected.weights(), atol=1e-9)


def test_accuracy_cutoffs_judge_accuracy(capsys):
    def accuracies(**cutoffs):
        MaxentClassifier.train(random_tokens(0), "gis", **cutoffs)
        return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[5:]]

    every = accuracies()
    goal = max(every) - 0.001
    assert accuracies(max_acc=goal) == every[: every.index(max(every)) + 1] != every
    flat = next(at for at in range(1, len(every)) if every[at] <= every[at - 1])
    assert accuracies(min_accdelta=0) == every[: flat + 1]


ENCODINGS = {
    "binary": theirs.BinaryMaxentFeatureEncoding.train,
    "always on": lambda tokens: theirs.BinaryMaxentFeatureEncoding.train(tokens, 3, alwayson_features=True),
    "unseen": lambda tokens: theirs.BinaryMaxentFeatureEncoding.train(tokens, 3, unseen_features=True),
    "typed": theirs.TypedMaxentFeatureEncoding.train,
    "tadm": theirs.TadmEventMaxentFeatureEncoding.train,
    "function": lambda tokens: theirs.FunctionBackedMaxentFeatureEncoding(
        lambda features, label: [("pqr".index(label), features.get("size", 0) - 1.5), (3, label == "q"), (3, 1)],
        4,
        list("pqr"),
    ),
}


@pytest.mark.parametrize("kind", ENCODINGS)
def test_any_encoding_reaches_the_optimum_and_scores_as_in_nltk(kind):
    tokens, unseen = random_tokens(2), [*random_tokens(3), ({}, "p"), ({"new": 1}, "p")]
    encoding = ENCODINGS[kind](tokens)
    found = MaxentClassifier.train(tokens, "megam", 0, encoding, gaussian_prior_sigma=2, max_iter=500)
    twin = theirs.MaxentClassifier(encoding, found.weights())
    observed = theirs.calculate_empirical_fcount(tokens, encoding)
    expected = theirs.calculate_estimated_fcount(twin, tokens, encoding)
    assert_allclose(observed - expected, found.weights() * np.log(2) / 2**2, atol=1e-3)
    if kind != "tadm":  # Its encode method grows the encoding when it meets a new feature.
        assert_allclose(probabilities(found, unseen), probabilities(twin, unseen), atol=1e-12)
        assert [found.classify(each) for each, _ in unseen] == [twin.classify(each) for each, _ in unseen]


@pytest.mark.parametrize("algorithm", ["gis", "iis"])
def test_scaling_honours_the_prior_and_the_count_cutoff(algorithm):
    tokens, options = random_tokens(4), {"trace": 0, "gaussian_prior_sigma": 0.5, "count_cutoff": 4}
    found = MaxentClassifier.train(tokens, algorithm, max_iter=500, **options)
    assert len(found.weights()) == theirs.BinaryMaxentFeatureEncoding.train(tokens, 4).length()
    assert_allclose(found.weights(), MaxentClassifier.train(tokens, "tadm", **options).weights(), atol=1e-3)


@pytest.mark.parametrize("algorithm", ["gis", "iis", "megam"])
def test_separable_data_trains_on(algorithm):
    tokens = [({"word": "good", "any": 1}, True), ({"word": "bad", "any": 1}, False)]
    found = MaxentClassifier.train(tokens, algorithm, trace=0)
    assert found.prob_classify({"word": "good"}).prob(True) > 0.95
    assert np.isfinite(found.weights()).all()


@pytest.mark.parametrize("algorithm", ["gis", "iis", "megam"])
def test_degenerate_data(algorithm):
    assert MaxentClassifier.train([({"a": 1}, "only")], algorithm, 0).classify({"a": 1}) == "only"
    assert MaxentClassifier.train([({}, "a"), ({}, "b")], algorithm, 0).prob_classify({}).prob("a") == 0.5
    declared = MaxentClassifier.train(iter(EXAMPLE), algorithm, 0, labels=["z", "y", "x"])
    assert declared.labels() == ["z", "y", "x"]
    assert declared.classify_many([]) == []


def test_it_is_pickled_reweighted_and_shown_as_nltks_is(capsys):
    tokens = random_tokens(5)
    trained = MaxentClassifier.train(tokens, trace=0, max_iter=5)
    before = probabilities(trained, tokens)
    found = pickle.loads(pickle.dumps(trained))
    assert_allclose(probabilities(found, tokens), before)
    found.show_most_informative_features(1)
    assert " and label is " in capsys.readouterr().out
    found.set_weights(np.arange(len(found.weights())) / 50)
    assert found.most_informative_features(1) == [len(found.weights()) - 1]
    twin = theirs.MaxentClassifier(theirs.BinaryMaxentFeatureEncoding.train(tokens), found.weights())
    assert_allclose(probabilities(found, tokens), probabilities(twin, tokens))
    found.explain(tokens[0][0])
    shown = capsys.readouterr().out
    twin.explain(tokens[0][0])
    assert shown == capsys.readouterr().out


def test_it_serves_nltks_tagger_and_accuracy():
    rng = random.Random(0)
    words = {"DT": ["the", "a"], "NN": ["dog", "walk", "cook", "run"], "VB": ["walk", "cook", "see", "run"]}
    sentences = [[(rng.choice(words[tag]), tag) for tag in ("DT", "NN", "VB", "DT", "NN")] for _ in range(40)]
    tagger = ClassifierBasedPOSTagger(
        train=sentences[:30],
        classifier_builder=lambda tokens: MaxentClassifier.train(tokens, trace=0, max_iter=10),
        cutoff_prob=0.5,
    )
    assert tagger.accuracy(sentences[30:]) == 1
    lazy = nltk.classify.apply_features(lambda word: {"word": word}, [("up", 1), ("down", 0)], labeled=True)
    assert nltk.classify.accuracy(MaxentClassifier.train(lazy, trace=0), lazy) == 1


@pytest.mark.parametrize(
    ("tokens", "options", "kind", "message"),
    [
        (EXAMPLE, {"algorithm": "megan"}, ValueError, "Did you mean 'megam'"),
        (EXAMPLE, {"max_iters": 3}, TypeError, "Did you mean 'max_iter'"),
        (EXAMPLE, {"max_iter": "3"}, ValueError, "finite number"),
        (EXAMPLE, {"labels": ["x"]}, ValueError, "Unexpected label 'y'"),
        (EXAMPLE, {"labels": ["x"], "count_cutoff": 2}, ValueError, "Unexpected label 'y'"),
        (EXAMPLE, {"gaussian_prior_sigma": -1}, ValueError, "above 0"),
        (EXAMPLE, {"gaussian_prior_sigma": "1"}, ValueError, "above 0"),
        (EXAMPLE, {"gaussian_prior_sigma": 1e-200}, ValueError, "above 0"),
        (EXAMPLE, {"algorithm": "megam", "explicit": False}, ValueError, "implicit model"),
        ([({"a": 1}, ["x"])], {}, ValueError, "has the label"),
        ([], {}, ValueError, "no labelled"),
        ([("text", "x")], {}, ValueError, r"train_toks\[0\]"),
        ([({"words": ["a"]}, "x")], {}, ValueError, "cannot be a category"),
        (random_tokens(0), {"encoding": ENCODINGS["function"](None)}, ValueError, "non-negative.*lbfgs"),
        (
            EXAMPLE,
            {"encoding": theirs.FunctionBackedMaxentFeatureEncoding(lambda *_: [(2, 1)], 2, ["x", "y"])},
            ValueError,
            "below the encoding's length",
        ),
    ],
)
def test_mistakes_are_both_our_errors_and_nltks(tokens, options, kind, message):
    with pytest.raises(kind, match=message) as caught:
        MaxentClassifier.train(tokens, trace=0, **options)
    assert isinstance(caught.value, MaxentError)


def test_a_cutoff_that_an_encoding_overrides_is_reported():
    with pytest.warns(MaxentWarning, match="count_cutoff"):
        MaxentClassifier.train(EXAMPLE, trace=0, encoding=ENCODINGS["binary"](EXAMPLE), count_cutoff=2)


@pytest.mark.parametrize(
    "options", [{"explicit": False}, {"bernoulli": False}, {"norm": 2}, {"gaussian_prior_sigma": None}]
)
def test_options_that_leave_nltks_model_alone_leave_ours(options):
    for classifier in theirs.MaxentClassifier, MaxentClassifier:
        plain = classifier.train(EXAMPLE, trace=0, max_iter=3)
        assert_allclose(classifier.train(EXAMPLE, trace=0, max_iter=3, **options).weights(), plain.weights())


@pytest.mark.parametrize("featureset", ["text", {"a": [1]}])
def test_what_is_no_featureset_is_refused(featureset):
    with pytest.raises(MaxentError, match="is not a featureset"):
        MaxentClassifier.train(EXAMPLE, trace=0).classify(featureset)
