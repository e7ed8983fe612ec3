import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from features.plain import made_up_texts, tokens_of

import maxent
from maxent.classifier.explanation import explain
from maxent.features.function import Batch
from maxent.features.text.alignment import align
from maxent.linear.weights import Pairs, Weights
from maxent.targets.multiclass import Multiclass
from maxent.targets.multilabel import Multilabel


@pytest.mark.parametrize("pairs", ["all", "observed", "reference"])
def test_contributions_sum_to_the_log_odds(pairs, support, forget_plugins):
    named = maxent.joint_feature(lambda doc, label: {"named": label in doc.tokens, "size": len(label) / 9})
    features = ["words", "chars", {"category": {"column": "channel"}}, named]
    model = maxent.train(*support, features=features, pairs=pairs, l2=0.5)
    for row in support[0][::40]:
        p = dict(zip(model.labels, model.predict_proba([row])[0], strict=True))
        first, second, *_, last = sorted(p, key=p.get, reverse=True)
        for asked, label, other in (None, first, second), (last, last, first):
            explanation = model.explain(row, asked)
            assert (explanation.label, explanation.runner_up) == (label, other)
            assert explanation.probability == pytest.approx(p[label])
            assert explanation.log_odds == pytest.approx(math.log(p[label] / p[other]))
            assert sum(each.contribution for each in explanation.contributions) == pytest.approx(
                explanation.log_odds, abs=1e-5
            )


def places(text, features):
    model = maxent.train([text, text, "other", "other"], list("aabb"), features=features, min_count=1, l2=1)
    found = model.explain(text).contributions
    return {each.feature: [text[start:end] for start, end in each.spans] for each in found}


@pytest.mark.parametrize(
    ("text", "feature", "pieces"),
    [
        ("Card, CARD!", "words=card", ["Card", "CARD"]),
        ("my  Card\nfailed", "words=card failed", ["Card\nfailed"]),
        (" Hi there", "words=<s> hi", ["Hi"]),
        ("Declined", "chars=ecl", ["ecl"]),
        ("so Declined", "chars= de", ["De"]),
        ("Straße İ ﬁne day", "words=day", ["day"]),
        ("Straße ﬁne", "words=fine", ["ﬁne"]),
        ("un cafe\u0301 noir", "words=café", ["cafe\u0301"]),
        ("👩\u200d💻 这家店很好吃", "words=很 好", ["很好"]),
        ("किताब अच्छी है", "words=अच्छी", ["अच्छी"]),
        ("هذا كتاب جيد", "chars=تاب", ["تاب"]),
        ("\u1112\u1161\u11ab\u1100\u1173\u11af ok", "words=ok", ["ok"]),
        ("\ud800 ｶﾞｽ", "words=ガ", ["ｶﾞ"]),
        ("e\u0301e\u0301 costs 25", "regex=number", ["25"]),
        ("a b c", "skipgrams=a c", ["a", "c"]),
        ("say McDonaldssss", "shape=XxXxxxx", ["McDonaldssss"]),
        ("Why so late", "first_words & last_words=why & late", ["Why", "late"]),
    ],
    ids=ascii,
)
def test_spans_point_into_the_text_as_it_was_written(text, feature, pieces):
    others = [{"regex": {"patterns": {"number": r"\d+"}}}, {"conjunction": {"features": ["first_words", "last_words"]}}]
    assert places(text, ["words", "chars", "skipgrams", "shape", *others])[feature] == pieces


def test_every_words_span_holds_that_word():
    texts = made_up_texts()
    labels = [i % 2 for i in range(len(texts))]
    model = maxent.train(texts, labels, features=[{"words": {"ngrams": [1, 1]}}], weighting="count", l2=1)
    for text in texts:
        for each in model.explain(text).contributions:
            assert len(each.spans) == (each.value if each.feature != "<bias>" else 0)
            assert all(each.feature[6:] in tokens_of(text[start:end]) for start, end in each.spans)


def test_spans_in_another_column_say_so(support):
    joined = {"conjunction": {"columns": ["channel"], "features": ["first_words"]}}
    model = maxent.train(*support, features=[{"category": {"column": "channel"}}, joined], min_count=1, l2=1)
    found = {each.feature: (each.column, each.spans) for each in model.explain(support[0][1]).contributions}
    assert found["category[channel]=chat"] == ("channel", ((0, 4),))
    assert found["channel & first_words=chat & my"] == (None, ((0, 2),))


def test_a_notebook_shows_users_text_as_text():
    text = "<script>alert(1)</script> good"
    explanation = maxent.train([text, "bad"] * 2, ["<b>", "no"] * 2, l2=1).explain(text)
    page = explanation._repr_html_()
    assert "<script" not in page
    assert "<b>&lt;b&gt;" in page
    assert "".join(piece for piece, _ in explanation.highlights()) == text
    assert max(level for _, level in explanation.highlights()) == 1
    assert json.loads(json.dumps(explanation.to_dict()))["label"] == "<b>"


def test_inspection_gives_the_odds_ratio_and_certificate_of_a_two_by_two_table():
    rows, labels = [{"smokes": True}] * 8 + [{}] * 8, ["ill"] * 6 + ["well"] * 2 + ["ill"] * 4 + ["well"] * 4
    inspection = maxent.train(rows, labels, l2=0, tol=1e-10).inspect()
    (strongest,), training = inspection.strongest["ill"], inspection.training
    assert (strongest.feature, strongest.odds_ratio) == ("fields=smokes", pytest.approx(3))
    likelihood = 6 * math.log(0.75) + 2 * math.log(0.25) + 8 * math.log(0.5)
    assert (training.log_likelihood, training.entropy) == pytest.approx((likelihood, -likelihood / 16))
    counts = {each.feature: (each.observed, each.expected) for each in training.constraints}
    assert counts == {"fields=smokes": pytest.approx((2, 2)), "<bias>": pytest.approx((6, 6))}
    assert "fields=smokes" in str(inspection)
    assert json.loads(json.dumps(inspection.to_dict()))["predicates"] == 2


def test_inspection_lists_the_largest_weights_of_each_label(messages):
    model = maxent.train(*messages, features=["words"], l2=1)
    table = model.classifier.weights.table()[:-1]
    for k, found in enumerate(model.inspect(5).strongest.values()):
        assert [each.weight for each in found] == pytest.approx(np.sort(table[:, k])[::-1][:5], abs=1e-4)


def test_a_calibrated_blend_is_explained_exactly_after_reloading(messages, tmp_path):
    maxent.train(*messages).save(tmp_path / "model")
    model = maxent.load(tmp_path / "model")
    for text in messages[0][::80]:
        second, first = np.sort(model.predict_proba([text])[0])[-2:]
        total = sum(each.contribution for each in model.explain(text).contributions)
        assert total == pytest.approx(math.log(first / second), abs=1e-4)


def test_a_multi_label_model_weighs_a_label_against_its_absence(support, tmp_path):
    rows, queues = support
    maxent.train(rows, [[queue, row["channel"]] for row, queue in zip(rows, queues, strict=True)], l2=0.1).save(
        tmp_path / "model"
    )
    model = maxent.load(tmp_path / "model")
    explanation, p = model.explain(rows[0], "billing"), model.predict_proba(rows[:1])[0, model.labels.index("billing")]
    assert "billing" in model.classify(rows[0]).label
    assert explanation.runner_up is None
    assert sum(each.contribution for each in explanation.contributions) == pytest.approx(
        math.log(p / (1 - p)), abs=1e-4
    )


def test_a_plug_in_runs_once_and_leaves_later_functions_their_spans(forget_plugins):
    calls = []

    @maxent.feature
    def initial(doc):
        calls.append(doc.text)
        yield doc.text[0]

    model = maxent.train(["so good", "too bad"], ["yes", "no"], features=[initial, "words"], l2=1)
    calls.clear()
    batch = Batch(model.document("so good"))
    explanation = explain(model.classifier, batch, None, extracted=model.classifier.features.transform(batch))
    assert {each.feature: each.spans for each in explanation.contributions}["words=good"] == ((3, 7),)
    assert explanation == model.explain("so good")
    assert len(calls) == 2


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("top", [1, 5, 10**6])
def test_observed_pairs_are_inspected_as_their_table_would_be_without_building_it(
    multilabel, top, messages, monkeypatch
):
    model = maxent.train(*messages, features=["words"], pairs="observed", l2=1)
    pairs = model.classifier.weights.pairs
    weights = Weights(pairs, np.random.default_rng(0).normal(size=pairs.size).astype(np.float32))
    classifier = replace(model.classifier, targets_type=Multilabel if multilabel else Multiclass)
    sparse = maxent.Model(replace(classifier, weights=weights))
    full = replace(classifier, weights=weights.on(Pairs(pairs.n_predicates, pairs.n_labels)))
    wanted = maxent.Model(full).inspect(top).strongest
    monkeypatch.delattr(Pairs, "table")
    for label, found in sparse.inspect(top).strongest.items():
        assert [(each.feature, each.weight) for each in found] == [
            (each.feature, each.weight) for each in wanted[label]
        ]
        assert [each.odds_ratio for each in found] == pytest.approx([each.odds_ratio for each in wanted[label]])


def test_tokens_that_are_not_in_the_text_do_not_each_search_all_of_it():
    text = "near " + "." * 5000 + " far"
    assert align([text], ["absent", "near", "far"]).tolist() == [[-1, -1], [0, 4], [5006, 5009]]
    assert align([text], ["absent"] * 1000 + ["near", "far"])[-2:].tolist() == [[0, 4], [-1, -1]]


def test_the_largest_few_are_the_first_of_all_and_an_explanation_can_be_pickled(messages):
    explanation = maxent.train(*messages, l2=0.1).explain("Declined, declined: my card was DECLINED")
    every = explanation.to_dict()["contributions"]
    assert all(explanation.to_dict(top)["contributions"] == every[:top] for top in (0, 1, 7, 30, 10**6))
    assert next(each["spans"] for each in every if each["feature"] == "chars=ecli") == [[1, 5], [11, 15], [33, 37]]
    assert pickle.loads(pickle.dumps(explanation)) == explanation
