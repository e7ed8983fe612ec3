"""Choosing the rows to label next, and estimating from the random ones among them."""

import numpy as np
import pytest
from training.corpora import topical

import maxent
from maxent.classifier.suggestion import _varied

TEXTS, LABELS = topical(4000, length=12)


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS[:150], LABELS[:150])


def test_hard_rows_are_picked_with_a_random_share_spread_among_them(model):
    found = model.suggest(TEXTS, 200)
    is_random, right = np.array(found.picked_by) == "chance", np.array(found.proposed) == np.array(LABELS)[found]
    assert len(set(found)) == 200 and found.proposed == model.predict([TEXTS[row] for row in found])
    assert (is_random.sum(), is_random[:100].sum()) == (30, 15)
    assert right[~is_random].mean() < right[is_random].mean() - 0.2


def test_no_row_is_blank_or_a_near_copy_of_another_or_of_a_labelled_one(model):
    texts = [
        *TEXTS[:40],
        *(text.upper() + "!" for text in TEXTS[:40]),
        *(f"re: {text}" for text in TEXTS[:40]),
        "",
        " ",
    ]
    found = model.suggest(texts, 100, labels=[None] * 40 + LABELS[:10] + [""] * 72)
    assert sorted(row % 40 for row in found) == list(range(10, 40))
    assert model.suggest([]) == model.suggest(["a"], labels=["x"]) == []


def test_the_random_rows_do_not_depend_on_what_earlier_rounds_took(model):
    def by_chance(found):
        return [row for row, mark in zip(found, found.picked_by, strict=True) if mark == "chance"]

    first = model.suggest(TEXTS, 1000)
    labels = np.where(np.isin(np.arange(4000), first), LABELS, None)
    second = model.suggest(TEXTS, 1000, labels)
    assert by_chance(first) + by_chance(second) == model.suggest(TEXTS, 300, random_share=1)


def test_the_estimate_rests_on_the_rows_that_no_model_picked(model):
    found, test = model.suggest(TEXTS[150:], 800), topical(3000, length=12, seed=1)
    rows, marks = [*range(150), *(150 + row for row in found)], [None] * 150 + found.picked_by
    texts, labels = ([each[row] for row in rows] for each in (TEXTS, LABELS))
    unmarked, marked = (maxent.train(texts, labels, picked_by=each) for each in (None, marks))
    in_column = maxent.train([{"text": a, "Picked_by": b} for a, b in zip(texts, marks, strict=True)], labels)
    truth, held = marked.evaluate(*test).accuracy, marked.training.held_out
    assert held == in_column.training.held_out and held.documents == 270
    assert unmarked.training.held_out.high < truth and held.low < truth < held.high


def test_with_only_picked_rows_there_is_no_estimate():
    assert maxent.train(TEXTS[:99], LABELS[:99], picked_by=["model"] * 99).training.held_out is None


def test_a_multilabel_model_suggests_too():
    model = maxent.train(TEXTS[:200], [[label, "all"] for label in LABELS[:200]])
    found = model.suggest(TEXTS[200:], 20, random_share=0)
    sureness = model.decide(TEXTS[200:]).probability
    assert sureness[found].mean() < sureness.mean() - 0.1 and all("all" in each for each in found.proposed)


def test_the_lazy_choice_is_the_greedy_one():
    random = np.random.default_rng(0)
    points, doubts = random.random((60, 5)), random.random(60)
    cosines, covered, picks = points @ points.T / 5, np.zeros(60), []
    for _ in range(15):
        gains = np.maximum(cosines - covered, 0) @ doubts * doubts
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, cosines[picks[-1]])
    assert _varied(doubts, cosines, 15) == picks


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 1.5}, {"random_share": 2}, {"labels": [None]}], ids=str)
def test_mistakes_are_refused(model, options):
    with pytest.raises(maxent.MaxentError):
        model.suggest(TEXTS[:9], **options)
