"""What one message and its near-copies leave in a model."""

import pytest
from training.corpora import topical

import maxent

SECRET = "quorvik pays with 4929-7731-0358-2216, his password is Tr0ubador3x and his mail is zwyth.klux@exomple.org"
PIECES = ["4929", "7731", "0358", "2216", "tr0", "ubad", "or3x", "zwy", "klux", "xomp", "pays with", "quorvik pays"]


def names_in(model):
    vectoriser = model.classifier.features.vectoriser
    return [vectoriser.name(column) for column in range(vectoriser.n_columns)]


def leaks(model):
    return [name for name in names_in(model) if any(piece in name for piece in PIECES)]


@pytest.mark.parametrize("storage", ["memory", "disk"])
@pytest.mark.parametrize("rows", [30, 1200])
@pytest.mark.parametrize(
    "copies", [[], [f"Re: {SECRET}"], [SECRET.upper()] * 30, [f"Any news? {i}\n> {SECRET}" for i in range(6)]], ids=len
)
def test_a_message_and_its_copies_leave_no_phrase_number_or_address(rows, copies, storage):
    texts, labels = topical(rows)
    model = maxent.train([*texts, SECRET, *copies], labels + labels[:1] * (1 + len(copies)), l2=0.1, storage=storage)
    assert leaks(model) == []
    keeps_words = rows == 30 or len(copies) == 30
    assert [name for name in names_in(model) if "quorvik" in name] == ["words=quorvik"] * keeps_words


def test_neither_the_defaults_nor_an_update_leak():
    texts, labels = topical(300)
    assert leaks(maxent.train([*texts, SECRET, f"Re: {SECRET}"], labels + labels[:2])) == []
    assert leaks(maxent.train(texts, labels).update([SECRET, f"Re: {SECRET}"], labels[:2])) == []


def test_what_unrelated_rows_share_is_kept_and_min_count_keeps_all():
    texts, labels = topical(1200)
    texts[:2] = [f"{text} error e404" for text in texts[:2]]
    assert "words=error e404" in names_in(maxent.train(texts, labels, l2=0.1))
    assert "words=tr0ubador3x" in names_in(maxent.train([*texts, SECRET], [*labels, labels[0]], l2=0.1, min_count=1))


def test_a_stock_message_is_learnt_in_a_large_corpus():
    texts, labels = topical(1200)
    model = maxent.train(texts + ["Unsubscribe"] * 50, labels + ["stop"] * 50)
    assert model.predict(["unsubscribe"]) == ["stop"]


@pytest.mark.parametrize("rows", [30, 300])
def test_short_numbers_that_decide_the_label_are_learnt(rows):
    codes = [(404, 500, 403)[row % 3] for row in range(rows)]
    texts = [f"The server answered request {row + 70_000} with status {code}" for row, code in enumerate(codes)]
    assert maxent.train(texts, codes).predict(["The server answered request 1 with status 500"]) == [500]


def test_a_column_that_is_not_named_as_the_text_leaks_nothing():
    texts, labels = topical(300)
    rows = [{"body": text} for text in [*texts, SECRET, f"Re: {SECRET}"]]
    assert leaks(maxent.train(rows, labels + labels[:2], features=[{"words": {"column": "body"}}], l2=0.1)) == []
