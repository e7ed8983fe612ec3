"""Markup, quoted replies and signatures are removed in the same way in training and in every way of predicting."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maxent
from maxent.features.text.stripping import KINDS, origins, stripped

REPLY = "\n\nBest regards,\nA. Customer\n\nOn 3 May 2024, Support <help@example.org> wrote:\n> Your invoice is attached"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<p>My <b>c</b>ard</p><p>M&uuml;nchen &amp; R&D</p>", "My card München & R&D"),
        ("<head><style>p {a: b}</style></head><!-- <i> -->a<br/>b<script>if (a < b) c</script>", "a b"),
        ("1 < 2, I <3 it, 3 > 2 <", "1 < 2, I <3 it, 3 > 2 <"),
        (
            '<a title="a > b" href=x>link</a><blockquote>old<blockquote>older</blockquote>old</blockquote>new',
            "link new",
        ),
        (f"late parcel{REPLY}", "late parcel"),
        (f"late parcel{REPLY}".replace("\n", "\r\n"), "late parcel"),
        ("On 3 May 2024, Support\n<help@example.org> wrote:\n> Is it late?\nYes\n> Since when?\nMonday", "Yes Monday"),
        ("late\n\n-----Original Message-----\nFrom: a\nSent: b\n\ninvoice", "late"),
        ("late\n\nFrom: a\nSent: b\nTo: c\n\ninvoice", "late"),
        ("zu spät\n\nMit freundlichen Grüßen\nA\n\nAm 03.05.2024 um 10:00 schrieb B:\n> Rechnung", "zu spät"),
        ("快递太慢了\n\n在 2024年5月3日，客服 写道：\n发票已寄出", "快递太慢了"),
        ("late\n-- \nA. Customer\nBilling Ltd", "late"),
        ("late\n\nSent from my iPhone", "late"),
        (
            "Hi\nThanks, but my card is still blocked\n- one\n- two",
            "Hi Thanks, but my card is still blocked - one - two",
        ),
        ("> all of it\n> is quoted", "> all of it > is quoted"),
    ],
)
def test_what_is_left(text, left):
    assert " ".join(stripped(text, KINDS).split()) == left


def test_each_kind_removes_only_its_own():
    text = f"<b>late</b>{REPLY}"
    assert [[part in stripped(text, [kind]) for part in ("<b>", "invoice", "regards")] for kind in KINDS] == [
        [False, True, True], [True, False, True], [True, False, False],
    ]  # fmt: skip


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"<>&;\"'\n\r/!-[]?= aQ", "<p>", "&lt;", "<!--", "-->", "<![", "<script>", "Thanks,"]),
        max_size=16,
    ).map("".join)
)
def test_every_letter_that_is_left_is_found_where_it_was(text):
    left, spans = stripped(text, KINDS), origins(text, KINDS)
    assert len(left) == len(spans) and (np.diff(spans[:, 0]) >= 0).all()
    assert all(text[start:end] == "Q" for letter, (start, end) in zip(left, spans, strict=True) if letter == "Q")


@pytest.mark.parametrize("piece", ["<a ", "<!--", "<a b='>", "</", "<?", "On 1 a:\n", "On wrote: ", "\n", "From: a "])
def test_repetitive_text_is_stripped_without_a_long_search(piece):
    text = f"a\n{piece * 20_000}"
    assert len(stripped(text, KINDS)) <= len(text)


@pytest.mark.parametrize("storage", ["memory", "disk"])
def test_a_model_strips_wherever_it_reads(messages, storage):
    def wrapped(text):
        return f"<div class=invoice>{text.replace('&', '&amp;')}</div>{REPLY}"

    (texts, labels), options = messages, {"l2": 0.1, "storage": storage}
    plain, model = (
        maxent.train(texts, labels, **options),
        maxent.train(map(wrapped, texts), labels, strip=KINDS, **options),
    )
    model, text = pickle.loads(pickle.dumps(model)), wrapped("the courier lost my p<i>arc</i>el")
    expected = plain.classify("the courier lost my parcel")
    assert model.classify(text) == pytest.approx(expected) and model.decide([{"text": text}])[0] == pytest.approx(
        expected
    )
    explanation = model.explain(text)
    ((start, end),) = next(each.spans for each in explanation.contributions if each.feature == "words=courier")
    assert explanation.text == text and text[start:end] == "courier"
    assert [text[slice(*span)] for each in explanation.words if each.word == "parcel" for span in each.spans] == [
        "p<i>arc</i>el"
    ]
    assert "words=regards" not in str(model.update([text] * 9, ["delivery"] * 9).inspect(999).strongest)


def test_each_column_is_stripped_by_itself_and_a_category_is_not():
    rows = [{"a": "x\nThanks,", "b": f"<b>{word}</b>", "c": "<none>"} for word in ("yes", "no")]
    features = ["words", {"category": {"column": "c"}}]
    model = maxent.train(rows, [1, 0], text=["a", "b"], features=features, strip=KINDS, l2=0.1)
    explanation = model.explain(rows[0])
    assert explanation.label == 1 and explanation.text[slice(*explanation.words[0].spans[0])] == "yes"
    assert "<none>" in model.classifier.features.vectoriser.names.strings()


def test_an_experiment_compares_stripping(messages, tmp_path):
    import pyarrow as pa

    table = pa.table(
        {"text": [f"{text}\n> {label} " for text, label in zip(*messages, strict=True)], "label": messages[1]}
    )
    keys = {"compare": {"strip": [None, "quotes"]}, "l2": 0.1, "evaluation": {"held_out": 0.5}}
    kept, removed = maxent.run({"corpus": {"train": table}} | keys, tmp_path / "run").variants[:2]
    assert kept.evaluation.accuracy > 0.95 > 0.85 > removed.evaluation.accuracy
