"""Learning from keywords and unlabelled rows, with figures that rest on the user's own labels."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from training.corpora import topical

import maxent
from maxent.config.settings import Settings
from maxent.data.dataset import dataset_of
from maxent.data.keywords import keywords_from, words_of_name
from maxent.features.specs import resolved
from maxent.linear.sparse import SparseRows
from maxent.training.train import fit_dataset
from maxent.training.unlabelled import neighbours, self_training
from maxent.training.unlabelled.shares import estimated_shares, towards_shares

TEXTS, LABELS = topical(1500, length=16, signal=0.4)
TEST = topical(1000, seed=1, length=16, signal=0.4)
FEW = LABELS[:15] + [None] * 1485


def commonest_word(label):
    own = Counter(word for text, each in zip(TEXTS, LABELS, strict=True) if each == label for word in text.split())
    return own.most_common(4)[-1][0]


KEYWORDS = {label: [commonest_word(label)] for label in sorted(set(LABELS))}


def accuracy(model):
    return model.evaluate(*TEST).accuracy


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS, FEW, unlabelled=True)


def test_unlabelled_rows_are_learnt_from(model):
    with pytest.warns(maxent.MaxentWarning, match="Left out 1,485 rows.*unlabelled: true"):
        alone = maxent.train(TEXTS, FEW)
    assert accuracy(model) > accuracy(alone) + 0.03
    assert (model.training.unlabelled, model.training.held_out.documents) == (1485, 15)


def test_the_result_is_an_ordinary_model(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = maxent.load(tmp_path / "model")
    explanation = loaded.explain(TEST[0][0])
    assert sum(each.contribution for each in explanation.contributions) == pytest.approx(explanation.log_odds, abs=1e-3)
    assert loaded.training == model.training and loaded.inspect().strongest.keys() == set(LABELS)
    assert accuracy(loaded.update(TEXTS[15:30], LABELS[15:30])) > accuracy(model) - 0.01


@pytest.mark.parametrize("form", ["list", "frame", "file", "files", "dicts", "corpus", "one thread", "disk"])
def test_every_way_to_give_the_rows_gives_the_same_model(model, form, tmp_path):
    frame, given = pd.DataFrame({"Body": TEXTS, "label": FEW}), (TEXTS[:15], LABELS[:15])
    frame[15:700].drop(columns="label").to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.txt").write_text("\n".join(TEXTS[700:]))
    frame.to_parquet(tmp_path / "all.parquet")
    same = {
        "list": lambda: maxent.train(*given, unlabelled=TEXTS[15:]),
        "frame": lambda: maxent.train(frame[:15], text="body", label="label", unlabelled=frame[15:]),
        "file": lambda: maxent.train(TEXTS[:700], FEW[:700], unlabelled=str(tmp_path / "b.txt")),
        "files": lambda: maxent.train(frame[:15], label="label", unlabelled=[tmp_path / "a.csv", tmp_path / "b.txt"]),
        "dicts": lambda: maxent.train([{"text": text} for text in TEXTS[:15]], LABELS[:15], unlabelled=TEXTS[15:]),
        "corpus": lambda: maxent.train(maxent.read_corpus(tmp_path / "all.parquet", unlabelled=True), unlabelled=True),
        "one thread": lambda: maxent.train(TEXTS, FEW, unlabelled=True, threads=1),
        "disk": lambda: maxent.train(TEXTS, FEW, unlabelled=True, storage="disk"),
    }[form]()
    tolerance = 0.02 if form == "disk" else 0
    np.testing.assert_allclose(same.predict_proba(TEST[0]), model.predict_proba(TEST[0]), atol=tolerance)


def fit_with_folds(texts, labels, **keys):
    settings = resolved(Settings.of({"unlabelled": True} | keys))
    return fit_dataset(dataset_of(texts, labels, settings), settings, keep_folds=True)


def test_a_held_out_rows_label_has_no_say_in_the_model_that_is_tested_on_it():
    # In order of time, the folds do not depend on the labels.
    labels, times = LABELS[:60] + [None] * 440, [*range(60), *[0] * 440]
    changed = labels[:50] + labels[50:60][::-1] + labels[60:]
    first, second = (fit_with_folds(TEXTS[:500], each, time=times).tuning.folds[0] for each in (labels, changed))
    assert first[0].split.test.tolist() == list(range(50, 60)) and len(first[0].split.train) == 490
    np.testing.assert_array_equal(first[1].weights, second[1].weights)


def test_the_estimate_for_labels_that_mean_nothing_is_chance():
    draws = (np.random.default_rng(seed).choice(["a", "b", "c"], 90).tolist() for seed in (1, 2, 3))
    models = [maxent.train(TEXTS[:600], noise + [None] * 510, unlabelled=True) for noise in draws]
    assert np.mean([each.training.held_out.score for each in models]) < 0.42


@pytest.mark.parametrize("as_column", [False, True])
def test_a_fold_has_no_unlabelled_row_of_a_held_out_group_or_a_later_time(as_column):
    values, labels = [row % 50 for row in range(400)], LABELS[:50] + [None] * 350
    documents = [{"text": text, "value": value} for text, value in zip(TEXTS, values, strict=False)]
    for key in ("group", "time"):
        for fold, _, _ in fit_with_folds(documents, labels, **{key: "value" if as_column else values}).tuning.folds:
            known, tested = (np.array(values)[side] for side in fold.split)
            assert len(known) > 200 and not set(known) & set(tested)
            assert key == "group" or known.max() < tested.min()


def skewed(rows, seed):
    texts, labels = topical(rows, seed=seed, length=16, signal=0.25)
    kept = [row for row, label in enumerate(labels) if label == "topic 0" or row % 10 == 0]
    return [texts[row] for row in kept], [labels[row] for row in kept]


def test_labels_are_not_taken_to_be_equally_common():
    (texts, labels), test = skewed(3000, 0), skewed(3000, 1)
    chosen = {row for label in set(labels) for row in [r for r, each in enumerate(labels) if each == label][:15]}
    given = [label if row in chosen else None for row, label in enumerate(labels)]

    def share(**options):
        return maxent.train(texts, given, unlabelled=True, **options).predict(test[0]).count("topic 0") / len(test[0])

    assert share() > 0.65
    assert share(label_shares={"topic 0": 0.83}) == pytest.approx(0.83, abs=0.05)
    assert share(label_shares={"topic 0": 1, "topic 1": 1, "topic 2": 1}) < 0.55


def test_a_few_held_out_rows_cannot_undo_the_model(public_corpus):
    corpus = public_corpus("r8")
    texts, labels = corpus.texts[::2], corpus.labels[::2]
    for start in range(0, 8, 2):
        kept = {row for label in set(labels) for row in [r for r, x in enumerate(labels) if x == label][start:][:2]}
        model = maxent.train(texts, [x if row in kept else None for row, x in enumerate(labels)], unlabelled=True)
        assert model.evaluate(corpus.texts[1::2], corpus.labels[1::2]).accuracy > 0.5


def test_keywords_alone_generalise_to_words_that_were_not_listed():
    model = maxent.train(TEXTS, keywords=KEYWORDS)
    unlisted = [row for row, text in enumerate(TEST[0]) if not any(own[0] in text for own in KEYWORDS.values())]
    assert model.evaluate(*([each[row] for row in unlisted] for each in TEST)).accuracy > 0.85
    assert model.training.held_out is None and model.training.keywords == 3


def test_with_no_labelled_row_nothing_is_promised():
    with pytest.warns(maxent.MaxentWarning, match="uncertain"):
        model = maxent.train(TEXTS, keywords=KEYWORDS, precision=0.6)
    assert "ok" not in model.decide(TEST[0]).status


def test_the_labels_own_names_are_keywords():
    names = {label: f"{own[0].title()}_Issue" for label, own in KEYWORDS.items()}
    listed = maxent.train(TEXTS, keywords=list(names.values()))
    declared = maxent.train(TEXTS, keywords="names", labels=list(names.values()))
    assert listed.evaluate(TEST[0], list(map(names.get, TEST[1]))).accuracy > 0.85
    assert declared.predict(TEST[0]) == listed.predict(TEST[0])
    assert words_of_name("comp.sys/CardNot_working") == "comp sys Card Not working"


def test_keywords_help_with_no_unlabelled_rows(messages):
    model = maxent.train(*messages, keywords={"Billing": ["voucher", "invoice"], "legal": "privacy"})
    assert model.labels.count("billing") == 1 and "legal" in model.labels and "Billing" not in model.labels
    assert model.training.held_out.documents == len(messages[0])


def test_a_keyword_that_never_occurs_is_reported():
    texts = ["快递太慢了", "味道很好吃", "The PARCEL is late", "very tasty food"] * 3
    keywords = {"delivery": ["快递", "parcel is", "arcel", "late parcel"], "food": ["好吃", "难吃"], "price_list": []}
    with pytest.warns(maxent.MaxentWarning) as caught:
        maxent.train(texts, keywords=keywords)
    assert "no row: 'arcel' (delivery), 'late parcel' (delivery), '难吃' (food), 'price_list'." in str(
        caught[0].message
    )


def test_a_keyword_label_that_looks_like_a_slip_is_reported(messages):
    with pytest.warns(maxent.MaxentWarning, match="'biling', and the rows have 'billing'"):
        maxent.train(*messages, keywords={"biling": ["invoice"]}, l2=1)
    with pytest.warns(maxent.MaxentWarning, match="keywords: these labels look alike"):
        maxent.train(*messages, keywords={"Legal": ["privacy"], "legal": ["data"]}, l2=1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("k.yaml", "billing: [refund, 'no']\n404:\n"),
        ("k.yml", "billing: no, refund\n'404': []\n"),
        ("k.json", '{"billing": ["refund", "no"], "404": null}'),
        ("k.csv", "label,keyword\nbilling,refund\n404,\n\nbilling,no\n"),
        ("k.CSV", "Our categories\n\nKeywords;Category;Note\nrefund, no;billing;\n;404;new\n"),
    ],
)
def test_files_of_keywords(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    assert keywords_from(name, tmp_path) == {"billing": ["no", "refund"], "404": []}


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS, {"unlabelled": True}, "no row lacks a label"),
        (FEW, {"unlabelled": False, "label_shares": {"topic 0": 0.5}}, "unlabelled is false"),
        (FEW, {"unlabelled": "absent.csv"}, "absent.csv"),
        (FEW, {"unlabelled": 3}, "Expected a list"),
        (FEW, {"label_shares": {"topic 9": 0.5}}, "no label 'topic 9'"),
        (FEW, {"label_shares": {"topic 0": 2}}, "add up to under 1"),
        (FEW, {"label_shares": {"topic 0": -1}}, "greater than or equal to 0"),
        (FEW, {"keywords": "absent.yaml"}, "there is no file"),
        (FEW, {"keywords": {}}, "has no labels"),
        (FEW, {"keywords": True}, "has no labels"),
        (FEW, {"keywords": {"a": {"b": 1}}}, "not a label with its words"),
        (FEW, {"keywords": {"a": ["b"]}, "labels": sorted(set(LABELS))}, "there is no label 'a'"),
        (FEW, {"teacher": 3}, "sentence model's name"),
        ([None] * 1500, {"unlabelled": True}, "labels must be named"),
        (None, {"keywords": "names"}, "labels must be named"),
        ([label and [label] for label in FEW], {"unlabelled": True}, "several labels a row"),
    ],
)
def test_mistakes_are_named(labels, options, message):
    with warnings.catch_warnings(action="ignore"), pytest.raises(maxent.MaxentError, match=message):
        maxent.train(TEXTS, labels, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "lbfgs", "l2": 0.1},
        {"l1": 0.01},
        {"pairs": "sampled"},
        {"class_weights": "balanced"},
        {"row_weights": [3.0] * 600},
        {"features": ["words", "length"], "weighting": "binary"},
        {"select": {"keep": 2000}, "min_count": 3},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_settings_go_with_unlabelled_rows(options):
    assert accuracy(maxent.train(TEXTS[:600], FEW[:600], unlabelled=True, **options)) > 0.85


def test_soft_labels_go_with_unlabelled_rows():
    votes = [label and dict.fromkeys(KEYWORDS, 1) | {label: 8} for label in FEW]
    assert accuracy(maxent.train(TEXTS, votes, keywords=KEYWORDS)) > 0.9


@pytest.mark.parametrize("extra", [[""], ["", "zzz"], TEXTS[20:21], TEXTS[20:24], [TEXTS[0].upper(), TEXTS[20]] * 9])
def test_a_tiny_or_odd_pool_does_no_harm(extra):
    plain, more = (maxent.train(TEXTS[:20], LABELS[:20], unlabelled=each) for each in (False, extra))
    assert accuracy(more) > accuracy(plain) - 0.05


def test_a_label_with_no_row_and_no_keyword_is_never_guessed():
    with pytest.warns(maxent.MaxentWarning, match="No row can be given the label other"):
        model = maxent.train(TEXTS, FEW, unlabelled=True, labels=[*KEYWORDS, "other"])
    assert "other" not in model.predict(TEST[0])


def test_naive_bayes_scores_each_row_as_if_it_had_been_left_out():
    from scipy.sparse import random_array

    random = np.random.default_rng(0)
    dense = random_array((30, 12), density=0.5, rng=random, dtype=np.float32)
    amounts = np.eye(3, dtype=np.float32)[random.integers(3, size=30)] * 0.7 + np.float32(0.1)
    matrix, sums, scores = SparseRows.from_scipy(dense.tocsr()), np.zeros((12, 3), np.float32), np.zeros((30, 3), "f")
    self_training._add_sums(*matrix.arrays, amounts, sums)
    self_training._leave_out(*matrix.arrays, amounts, sums, factors := np.array([1, 2, 3], np.float32), scores)
    for row, own in enumerate(table := dense.toarray()):
        others = np.delete(table, row, axis=0).T @ np.delete(amounts, row, axis=0)
        np.testing.assert_allclose(scores[row], own @ np.log1p(others * factors), rtol=1e-4)


def test_firm_shares_are_met_and_loose_ones_give_way():
    table, shares = np.random.default_rng(0).dirichlet([1, 1, 1], 5000).astype(np.float32), np.array([0.7, 0.3, 0])
    firm, loose = (towards_shares(table.copy(), shares, np.full(3, firmness), 100) for firmness in (1, 0.3))
    np.testing.assert_allclose(firm.mean(axis=0), shares, atol=1e-3)
    np.testing.assert_allclose(loose.sum(axis=1), 1, atol=1e-5)
    assert 0.5 < loose[:, 0].mean() < 0.6


def test_shares_follow_the_labelled_rows_unless_the_unlabelled_differ():
    counts = np.array([49.0, 49.0])
    # A model that favours one label does so on held-out rows too, which is no evidence about the shares.
    np.testing.assert_allclose(estimated_shares(counts, np.array([80, 18]), np.array([8000, 2000])), 0.5)
    assert estimated_shares(counts, np.array([49, 49]), np.array([9000, 1000]))[0] > 0.85


def test_the_graph_finds_most_true_neighbours_without_comparing_every_pair(monkeypatch):
    random = np.random.default_rng(0)
    vectors = (
        random.normal(size=(40, 32))[random.integers(40, size=3000)] + random.normal(size=(3000, 32)) / 2
    ).astype("f")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T - 2 * np.eye(3000)
    monkeypatch.setattr(neighbours, "_LEAF", 200)
    graph, again = (neighbours.neighbour_graph(vectors, 10, 0, threads).toarray() for threads in (1, 2))
    np.testing.assert_array_equal(graph, again)
    assert (np.take_along_axis(graph, np.argsort(-cosines)[:, :10], axis=1) > 0).mean() > 0.9
    assert graph.max() <= 2 and not graph.diagonal().any() and (graph == graph.T).all()
