"""Goals of recall, the least probability and new names for labels, as every way of predicting follows them."""

import numpy as np
import pytest
from fastapi.testclient import TestClient
from scipy.stats import binomtest
from training.corpora import topical

import maxent
from maxent.serve import create_app

TEXTS, LABELS = topical(2400)
TEST = topical(6000, seed=1)
GOAL = {"topic 0": 0.93}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "model"
    maxent.train(TEXTS, LABELS, recall=GOAL, min_probability=0.6, precision=0.9).save(path)
    return maxent.load(path)


def test_a_goal_of_recall_holds_on_fresh_rows_at_the_least_cost(model):
    (goal,), scores = model.training.recall, model.evaluate(*TEST)
    rows, found = LABELS.count("topic 0"), round(goal.recall * LABELS.count("topic 0"))
    bounds = [binomtest(k, rows, alternative="greater").proportion_ci(0.99).low for k in (found - 1, found)]
    assert goal.is_promised and bounds[0] < 0.93 <= bounds[1]
    assert (
        scores.per_label["topic 0"].recall
        > 0.93
        > maxent.train(TEXTS, LABELS).evaluate(*TEST).per_label["topic 0"].recall
    )
    assert [(each.kind, each.verdict) for each in scores.promises] == [("precision", "held"), ("recall", "held")]


def test_every_way_of_predicting_follows_the_policy(model):
    texts, client = TEST[0][:300], TestClient(create_app(model), base_url="http://localhost")
    batch, served = model.decide(texts), client.post("/predict/batch", json={"documents": texts}).json()["predictions"]
    expected = list(zip(batch.labels, batch.status, strict=True))
    assert [(each.label, each.status) for each in map(model.classify, texts)] == expected
    assert [(each["label"], each["status"]) for each in served] == expected and model.predict(texts) == batch.labels
    assert batch.probability[batch.is_ok].min() >= 0.6 and (batch.probabilities.argmax(axis=1) != batch.chosen.y).any()


def test_the_least_probability_needs_no_held_out_rows():
    found = maxent.train(TEXTS, LABELS, l2=1, min_probability=0.8).decide(TEST[0])
    assert ((found.probability >= 0.8) == found.is_ok).all() and 0.1 < found.is_ok.mean() < 0.9


def test_evaluation_says_when_a_promise_is_broken_or_untested(model):
    noisy = [label if row % 4 else "topic 0" for row, label in enumerate(TEST[1])]
    assert [each.verdict for each in model.evaluate(TEST[0], noisy).promises] == ["broken", "broken"]
    assert [each.verdict for each in model.evaluate([""], ["topic 1"]).promises] == ["untested", "untested"]


def test_the_promise_keeps_each_labels_precision(model):
    promise = model.training.abstention
    given, right = np.sum(promise.by_label, axis=0)
    assert (given / 2400, right / given) == pytest.approx((promise.coverage, promise.precision))


def test_goals_for_two_labels_are_met_together_or_not_promised():
    scores = maxent.train(TEXTS, LABELS, recall={"topic 0": 0.86, "topic 1": 0.86}).evaluate(*TEST)
    assert [each.verdict for each in scores.promises] == ["held", "held"]
    with pytest.warns(maxent.MaxentWarning, match="cannot be promised"):
        impossible = maxent.train(TEXTS, LABELS, recall=dict.fromkeys(LABELS, 0.97))
    assert (
        not any(each.is_promised for each in impossible.training.recall) and impossible.evaluate(*TEST).accuracy > 0.75
    )


def test_too_few_rows_promise_nothing():
    for size in (6, 120):
        with pytest.warns(maxent.MaxentWarning, match="at least 64 distinct"):
            assert not maxent.train(TEXTS[:size], LABELS[:size], recall=GOAL).training.recall[0].is_promised
    with pytest.raises(maxent.MaxentError, match="no label 'topic'"):
        maxent.train(TEXTS, LABELS, recall={"topic": 0.9})


def test_with_several_labels_the_policy_moves_the_thresholds():
    sets, truth = ([[label, "any"] for label in labels] for labels in (LABELS, TEST[1]))
    model = maxent.train(TEXTS, sets, recall=GOAL, min_probability=0.8)
    found = model.decide(TEST[0])
    assert model.evaluate(TEST[0], truth).promises[0].verdict == "held"
    assert found.probabilities[:, 2:][found.chosen.as_array()[:, 2:]].min() >= 0.8


def test_a_changed_model_renews_its_goal_or_withdraws_it(model):
    newer = model.update(*topical(2400, seed=2))
    assert newer.training.recall[0].is_promised and newer.evaluate(*TEST).promises[1].verdict == "held"
    with pytest.warns(maxent.MaxentWarning) as caught:
        small = model.shrink("20kB")
    assert not small.training.recall[0].is_promised and "A recall of 0.93" in str(caught[0].message)


MERGED = {"topic 0": "merged", "topic 1": "merged"}


@pytest.mark.parametrize("form", [lambda x: x, lambda x: [x, "topic 1"], lambda x: {"topic 1": 1} | {x: 3}])
def test_relabel_is_the_same_as_renaming_the_rows(form):
    def renamed(value):
        if isinstance(value, dict):
            return {
                MERGED.get(label, label): sum(value[old] for old in value if MERGED.get(old) == MERGED.get(label))
                for label in value
            }
        return list(map(renamed, value)) if isinstance(value, list) else MERGED.get(value, value)

    given = list(map(form, LABELS))
    model, expected = maxent.train(TEXTS, given, relabel=MERGED, l2=1), maxent.train(TEXTS, renamed(given), l2=1)
    np.testing.assert_array_equal(model.predict_proba(TEST[0]), expected.predict_proba(TEST[0]))
    assert model.evaluate(TEXTS, given).accuracy == model.evaluate(TEXTS, renamed(given)).accuracy > 0.8
    assert model.update(TEXTS[:9], given[:9]).labels == ["merged", "topic 2"]


def test_relabel_names_its_mistakes():
    with pytest.raises(maxent.MaxentError, match="final name"):
        maxent.train(TEXTS, LABELS, relabel={"topic 0": "topic 1", "topic 1": "topic 2"})
    with pytest.raises(maxent.MaxentError, match="one new name"):
        maxent.train(TEXTS, LABELS, relabel={"topic 0": None})
    with pytest.warns(maxent.MaxentWarning, match="topic0, which no row has. Did you mean 'topic 0'"):
        maxent.train(TEXTS, LABELS, relabel={"topic0": "a"}, l2=1)


def test_a_model_records_its_settings_and_a_fingerprint_of_its_data(model):
    def fingerprint(texts, labels, **options):
        return maxent.train(texts, labels, l2=1, **options).training.fingerprint

    wanted = {"seed": 0, "recall": GOAL, "min_probability": 0.6, "precision": 0.9}
    assert model.training.settings.items() >= wanted.items()
    assert model.training.fingerprint == fingerprint([{"text": text, "id": 1} for text in TEXTS], LABELS, seed=3)
    changed = fingerprint([*TEXTS[:-1], "other"], LABELS), fingerprint(TEXTS, LABELS[::-1])
    assert len({model.training.fingerprint, *changed}) == 3
