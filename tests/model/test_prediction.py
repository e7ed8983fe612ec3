import io
import pickle
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from features.plain import made_up_texts

import maxent
from maxent import limits
from maxent.classifier import one_text
from maxent.classifier.file_format import to_bytes
from maxent.config.settings import Settings
from maxent.data.dataset import dataset_of
from maxent.features.function import Batch
from maxent.training.features import FittedFeatures

LONGEST = one_text.LONGEST
# The most tokens, n-grams and growth for their size, on both sides of the longest that one compiled call takes.
EXTREMES = [
    (piece * size).encode()[:size].decode(errors="ignore")
    for piece in ("!", "a ", "a", "Ⱥ!", "Ⱥ", "很", "my card was declined. ")
    for size in (1, 9, LONGEST - 1, LONGEST, LONGEST + 1)
] + ["a " * 40 + "Ⱥ" * (LONGEST // 2 - 90) + " a" * 40]


@pytest.fixture(scope="module")
def model(messages):
    return maxent.train(*messages, l2=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pairs": "observed", "weighting": "tfidf"},
        {"pairs": "reference", "weighting": "binary", "bias": False},
        {"features": [{"chars": {"ngrams": [1, 12]}}, {"words": {"ngrams": [1, 8]}}], "select": {"keep": 3000}},
        {"features": [{"chars": {"ngrams": [1, 1], "lowercase": False}}]},
        {"features": [{"words": {"ngrams": [2, 2], "markers": False}}], "weighting": "count"},
        {"features": [{"word_pairs": {"window": 1}}]},
        {"features": [{"word_pairs": {"window": 30}}], "select": {"keep": 3000}},
        {"features": ["words", "shape"], "l1": 0.1},
        {"features": ["words", "chars", {"chars": {"ngrams": [1, 2], "lowercase": False}}], "select": {"keep": 4000}},
        {"features": ["prefixes", "suffixes", "skipgrams", {"first_words": {"count": 3}}, "last_words", "length"]},
        {"features": ["negation", {"lexicon": {"entries": {"a": ["card", "my card", "!"], "b": ["card", "很"]}}}]},
        {
            "features": [
                {"lexicon": {"scores": {"not": -2, "a a": 0.5}}},
                {"regex": {"patterns": ["a+", r"\d"]}},
                "chars",
            ]
        },
        {"features": [{"words": {"stop_words": ["my"]}}, {"chars": {"stop_words": ["my"]}}]},
    ],
    ids=str,
)
def test_classify_the_batch_calls_and_a_reloaded_model_agree(settings, messages, tmp_path):
    extra = made_up_texts()
    model = maxent.train(messages[0] + extra * 2, messages[1] + ["other"] * 2 * len(extra), l2=0.5, **settings)
    model.save(tmp_path / "model")
    loaded, texts = maxent.load(tmp_path / "model"), [*messages[0][::9], *made_up_texts(seed=1), *EXTREMES, "\ud800"]
    decisions = model.decide(texts)
    assert model.predict(texts) == [model.labels[k] for k in model.predict_proba(texts).argmax(axis=1)]
    np.testing.assert_array_equal(loaded.predict_proba(texts), decisions.probabilities)
    # Training finds the terms by another way, which knows nothing of the words' sums.
    stored = FittedFeatures.of_space(
        dataset_of(texts, ["a", "b"] * (len(texts) // 2) + ["a"] * (len(texts) % 2), Settings()),
        model.classifier.features,
    )
    slow = model.classifier.predict_features(stored.transform(np.arange(len(texts))))
    np.testing.assert_allclose(slow.probabilities, decisions.probabilities, atol=1e-4)
    np.testing.assert_allclose(slow.familiarity, decisions.familiarity, rtol=1e-3)
    for each in (model, loaded):
        labels, probabilities, statuses = map(list, zip(*map(each.classify, texts), strict=True))
        assert (labels, statuses) == (decisions.labels, decisions.status)
        np.testing.assert_allclose(probabilities, decisions.probability, atol=1e-6)


@pytest.mark.parametrize("settings", [{}, {"solver": "lbfgs"}, {"l1": 2}, {"pairs": "observed"}], ids=str)
def test_the_model_file_is_the_same_on_any_number_of_threads(settings, messages):
    chance, rows = random.Random(0), list(zip(*messages, strict=True))
    texts, labels = zip(
        *((f"{a[0]} {b[0]}", a[1]) for a, b in (chance.sample(rows, 2) for _ in range(3000))), strict=True
    )
    models = [maxent.train(texts, labels, l2=1, tol=0.01, threads=n, **settings) for n in (1, 2, 8)]
    assert len(models[0].documents(texts).batches()) > 3
    assert len({to_bytes(model.classifier) for model in models}) == 1
    np.testing.assert_array_equal(models[0].predict_proba(texts), models[2].predict_proba(texts))


@pytest.mark.parametrize("labels", [2, 8])
def test_the_tuned_model_is_the_same_on_any_number_of_threads(labels, messages):
    codes = np.unique(messages[1], return_inverse=True)[1] % labels
    assert len({to_bytes(maxent.train(messages[0], codes, threads=n).classifier) for n in (1, 2, 8)}) == 1


@pytest.mark.parametrize(
    "function", ["suffixes", "shape", "length", "negation", {"regex": {"patterns": ["a"]}}], ids=str
)
def test_one_text_never_goes_the_way_of_a_batch(function, messages, monkeypatch):
    model = maxent.train(*messages, features=["words", function], l2=1)
    monkeypatch.delattr(maxent.Model, "decide")
    assert {
        model.classify(each).label for each in ("Straße: I was charged twice", {"text": "I was charged twice"})
    } == {"billing"}


def test_a_known_word_takes_one_column_for_all_its_character_ngrams(model):
    batch = Batch(model.documents(["declined"]))
    quick, plain = (
        model.classifier.scorer.writer.transform(batch),
        model.classifier.features.vectoriser.transform(batch),
    )
    assert len(quick[0].values) <= 5 < 20 < len(plain[0].values)


def test_the_order_of_the_rows_does_not_matter(messages):
    rows = list(zip(*messages, strict=True))
    orders = sorted(rows, key=lambda row: row[1]), random.Random(0).sample(rows, len(rows))
    left, right = (maxent.train(*zip(*each, strict=True), l2=0.1, tol=1e-9) for each in orders)
    np.testing.assert_allclose(left.predict_proba(messages[0]), right.predict_proba(messages[0]), atol=1e-3)


def test_threads_can_share_a_model(model, messages):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.classify, messages[0] * 3)) == list(map(model.classify, messages[0])) * 3


def test_blank_and_unknown_texts_are_marked(model):
    texts = ["my card was charged twice", "", "zxqv ψψψ", None]
    assert model.decide(texts).status == ["ok", "no_evidence", "no_evidence", "no_evidence"]
    assert model.predict([]) == []
    assert model.predict_proba([]).shape == (0, len(model.labels))


def test_composed_and_decomposed_accents_give_the_same_probabilities():
    texts = ["café très bon", "thé glacé", "한국 Việt"] * 2
    model = maxent.train(texts, list("abcabc"), l2=0.1)
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    np.testing.assert_array_equal(model.predict_proba(decomposed), model.predict_proba(texts))
    assert list(map(model.classify, decomposed))[2].label == "c"


def test_a_document_of_5_mb_is_classified(model):
    text = "I was charged twice on my invoice, so refund it. " * 105_000
    prediction = model.classify(text)
    assert len(text) > 5e6
    assert prediction.label == "billing"
    assert 0 < prediction.probability <= 1


@pytest.mark.parametrize("tokeniser", [None, "whitespace"])
def test_a_document_past_the_limit_is_refused(tokeniser):
    model = maxent.train(["a", "b"], ["x", "y"], features=[{"words": {"tokeniser": tokeniser}}], l2=1)
    with pytest.raises(maxent.MaxentError, match="the limit is"):
        model.classify("a" * (limits.DOCUMENT_BYTES + 1))


def test_features_that_would_not_fit_in_memory_are_refused(model, monkeypatch):
    monkeypatch.setattr("maxent._util.memory.installed_memory", lambda: 2**28)
    with pytest.raises(maxent.MaxentError, match=r"needs about .* GB of memory"):
        model.classify("word " * 500_000)


def test_huge_scores_give_proper_probabilities():
    rows, features = [{"x": 1}, {"x": -1}], [{"number": {"column": "x"}}]
    model = maxent.train(rows, ["up", "down"], features=features, l2=1)
    far = [{"x": 1e25}, {"x": -2000}]
    assert model.predict_proba(far).tolist() == [[0, 1], [1, 0]]
    assert np.isfinite([model.evaluate(far, ["down", "up"]).log_loss, model.explain(far[0]).log_odds]).all()


@pytest.mark.parametrize(
    "labels",
    [["01", "1", "1.10", "1.1", "NA", "None", "null"], [10, 2, -1], [True, False], [0.5, 1.5], ["很好", "\ud800"]],
    ids=ascii,
)
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    texts = [letter * 4 for letter in "abcdefg"[: len(labels)]]
    maxent.train(texts, labels, l2=0.1).save(tmp_path / "model")
    model = maxent.load(tmp_path / "model")
    assert model.labels == sorted(labels)
    assert list(map(repr, model.predict(texts))) == list(map(repr, labels))
    assert model.evaluate(texts, labels).accuracy == 1


def test_integer_labels_match_their_text_in_a_file(tmp_path):
    (path := tmp_path / "test.csv").write_text("text,label\ngood,1\nbad,0\n")
    assert maxent.train(["good", "bad"], np.array([1, 0]), l2=1).evaluate(maxent.read_corpus(path)).accuracy == 1
    assert maxent.train(maxent.read_corpus(path), l2=1).evaluate(["good", "bad"], [1, 0]).accuracy == 1


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")])
def test_labels_in_a_table_of_one_column_are_one_label_each(form):
    assert maxent.train(["a", "b"], form([["x"], ["y"]]), l2=1).predict(["b"]) == ["y"]
    with pytest.raises(maxent.MaxentError, match="one column of labels, but got 2"):
        maxent.train(["a", "b"], form([[1, 0], [0, 1]]), l2=1)


@pytest.mark.parametrize("labels", [[True, 2], ["a", 1]])
def test_labels_of_mixed_kinds_become_text(labels):
    assert pickle.loads(pickle.dumps(maxent.train(["a", "b"], labels, l2=1))).predict(["a", "b"]) == list(
        map(str, labels)
    )


def test_blank_labels_are_left_out_and_counted():
    with pytest.warns(maxent.MaxentWarning, match="Left out 3 rows with no label"):
        model = maxent.train(list("abcde"), ["x", " ", None, float("nan"), "y "], l2=1)
    assert (model.labels, model.training.documents) == (["x", "y"], 2)


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pa.chunked_array([texts[:2], texts[2:]]),
        lambda texts: [{"Text": text, "id": 1} for text in texts],
        lambda texts: pd.DataFrame({"text": texts}, index=range(len(texts), 0, -1)),
        lambda texts: pl.DataFrame({"text": texts}),
        lambda texts: pa.table({"text": texts}),
    ],
)
def test_documents_may_come_in_any_usual_container(form, messages):
    texts, labels = (part[::20] for part in messages)
    wanted = maxent.train(texts, labels, l2=1)
    np.testing.assert_array_equal(wanted.predict_proba(form(texts)), wanted.predict_proba(texts))
    np.testing.assert_array_equal(
        maxent.train(form(texts), labels, l2=1).predict_proba(texts), wanted.predict_proba(texts)
    )


def test_a_table_with_no_text_gets_numbers_and_categories():
    frame = pd.DataFrame({"size": [1, 2, 30, 40], "colour": ["red", "red", "blue", None]})
    model = pickle.loads(pickle.dumps(maxent.train(frame, ["s", "s", "l", "l"], l2=0.1)))
    assert model.predict(frame) == ["s", "s", "l", "l"]
    assert model.classify({"size": 35}).label == "l"
    with pytest.raises(maxent.MaxentError, match="no column 'colour'"):
        model.predict(frame[["size"]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict("one text"), "Expected a list of documents"),
        (lambda model: model.predict(np.array("one text")), "Expected a list of documents"),
        (lambda model: model.predict(frozenset("ab")), "has no order"),
        (lambda model: model.predict([{"text": "a"}, None]), "Document 2 is a NoneType"),
        (lambda model: model.classify({}), "no column 'text'. Give dicts"),
        (lambda model: model.save(io.BytesIO()), "Expected the path"),
        (lambda model: maxent.load(None), "Expected the path"),
        (lambda model: model.shrink("1MB", labels=["x"]), "labels but no documents"),
        (lambda model: model.inspect(True), "must be a whole number"),
        (lambda model: model.classify(["a", "b"]), "For many, use predict"),
        (lambda model: model.predict([b"bytes"]), "Decode it first"),
        (lambda model: model.predict([["a", "b"]]), "Join tokens with spaces"),
        (lambda model: model.predict([{"body": "a"}]), "no column 'text'"),
        (lambda model: model.evaluate(["a"], ["x", "y"]), "1 documents but 2 labels"),
        (lambda model: model.inspect("billing"), "must be a whole number"),
        (lambda model: maxent.train(np.eye(2), ["x", "y"]), "use maxent.fit"),
        (lambda model: model.evaluate(["a"]), "labels are missing"),
        (lambda model: maxent.train(["a", "b"], ["x", "x"]), "only one label"),
        (lambda model: maxent.train([], []), "no labelled documents"),
        (lambda model: maxent.train(["a", "b"], "xy"), "Expected a list of labels"),
        (lambda model: maxent.train(["a", "b"], ["x", "y"], solvr="gis"), "Did you mean 'solver'"),
        (lambda model: maxent.train(["a", "b"], ["x", "y"], l2=-1), "l2 is -1"),
        (lambda model: maxent.train(["a", "b"], ["x", "y"], weighting="tf-idf"), "Did you mean 'tfidf'"),
        (lambda model: maxent.train(["a", "b"], ["x", "y"], select={"by": "chi2"}), "'keep' is missing"),
    ],
)
def test_a_wrong_call_says_how_to_go_on(call, message, model):
    with pytest.raises(maxent.MaxentError, match=message):
        call(model)


def test_a_dict_is_read_alike_however_its_neighbours_spell_their_keys(model):
    rows = [{key: "refund please"} for key in ("Text ", "text", "TEXT")]
    np.testing.assert_allclose(model.predict_proba(rows), model.predict_proba(["refund please"] * 3))
