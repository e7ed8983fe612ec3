"""The general way into nested JSON: dotted paths, the shapes that rows come in, and splits under keys."""

import json

import polars as pl
import pytest
import yaml

import maxent
from maxent.corpus import files
from maxent.corpus.reading import read_corpus
from maxent.errors import MaxentError, MaxentWarning

pytestmark = pytest.mark.filterwarnings("error::maxent.errors.MaxentWarning")

PAIRS = [
    ("my card was charged twice", "billing"),
    ("please refund the fee", "billing"),
    ("the parcel is late again", "delivery"),
    ("where is my box now", "delivery"),
]
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]
TEXTS, LABELS = map(list, zip(*PAIRS, strict=True))
GROUPS = {"billing": TEXTS[:2], "delivery": TEXTS[2:]}
NESTED = [{"id": f"t{n}", "doc": {"said": t}, "votes": [{"team": k}]} for n, (t, k) in enumerate(PAIRS)]


def pairs(corpus):
    return list(zip(corpus.texts, corpus.labels, strict=True))


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SHAPES = {
    "arrays": [list(pair) for pair in PAIRS],
    "arrays under a header": [["text", "label"], *map(list, PAIRS)],
    "deep array": {"response": {"count": 4, "items": RECORDS}},
    "beside other arrays": {"rasa_nlu_data": {"regex_features": [{"name": "zip"}], "common_examples": RECORDS}},
    "wrapped rows": {"features": [{"name": "text"}], "rows": [{"row_idx": 0, "row": row} for row in RECORDS]},
    "nested fields": [{"id": f"t{n}", "_source": row} for n, row in enumerate(RECORDS)],
    "columns": {"text": TEXTS, "label": LABELS},
    "pandas's columns": {"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))},
    "pandas's index": dict(enumerate(RECORDS)),
    "pandas's split": {"columns": ["text", "label"], "index": [0, 1, 2, 3], "data": list(map(list, PAIRS))},
    "texts by label": GROUPS,
    "intents": {"intents": [{"tag": tag, "patterns": texts, "responses": ["ok"]} for tag, texts in GROUPS.items()]},
    "intents with objects": [{"intent": k, "examples": [{"text": t} for t in texts]} for k, texts in GROUPS.items()],
    "intents with text": [{"intent": k, "text": texts, "responses": ["ok"]} for k, texts in GROUPS.items()],
    "one split": {"train": RECORDS},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_rows_are_found_in_any_usual_shape(saved, shape, name):
    content = json.dumps(SHAPES[shape]) if name == "a.json" else yaml.safe_dump(SHAPES[shape], sort_keys=False)
    assert pairs(read_corpus(saved(name, content))) == PAIRS


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a"])
def test_lines_may_be_arrays_whose_columns_are_numbered_or_named(saved, monkeypatch, name):
    monkeypatch.setattr(files, "BATCH_BYTES", 90)
    path = saved(name, lines(PAIRS))
    assert pairs(read_corpus(path, text="1", label="2")) == pairs(read_corpus(path, columns=["text", "label"])) == PAIRS
    with pytest.raises(MaxentError, match=":5: this row is not an array of 2 items"):
        read_corpus(saved(name, lines([*PAIRS, ["one", "too", "many"]])))


def test_columns_cannot_be_named_for_objects(saved):
    with pytest.raises(MaxentError, match="--columns does not apply"):
        read_corpus(saved("a.jsonl", lines(RECORDS)), columns=["a", "b"])


@pytest.mark.parametrize("label", ["votes.0.team", "votes.-1.team", "Votes.Team"])
def test_paths_lead_into_json_parquet_and_frames(saved, tmp_path, label):
    pl.DataFrame(NESTED).write_parquet(tmp_path / "a.parquet")
    for source in (saved("a.jsonl", lines(NESTED)), tmp_path / "a.parquet", pl.DataFrame(NESTED)):
        assert pairs(read_corpus(source, text="doc.said", label=label)) == PAIRS


def test_a_key_in_every_item_of_a_list_gives_several_labels(saved):
    rows = [{"text": "x", "labels": [{"name": name} for name in names]} for names in (["bug", "ui"], ["bug"], [])]
    path = saved("a.jsonl", lines(rows))
    with pytest.raises(MaxentError, match=r"--label: labels\.name"):
        read_corpus(path)
    assert read_corpus(path, label="labels.name").labels == [("bug", "ui"), ("bug",), ()]


def test_errors_list_the_paths_and_an_object_is_never_text(saved):
    path = saved("a.jsonl", lines(NESTED))
    for options in ({}, {"label": "votes.tean"}, {"text": "doc", "label": "votes.team"}):
        with pytest.raises(MaxentError, match=r"Inside those: doc\.said, votes\.team"):
            read_corpus(path, **options)


def test_an_id_is_not_taken_for_a_text_that_lies_in_a_list(saved):
    rows = [{"id": f"t{n}", "parts": [{"said": text}], "label": label} for n, (text, label) in enumerate(PAIRS)]
    with pytest.raises(MaxentError, match=r"which column holds the text.*parts\.said"):
        read_corpus(saved("a.jsonl", lines(rows)))


def test_a_model_follows_its_path_in_dicts_and_frames(saved):
    model = maxent.train(read_corpus(saved("a.jsonl", lines(NESTED * 3)), label="votes.team"), l2=0.1)
    assert model.text_columns == ("doc.said",)
    assert model.predict(NESTED) == model.predict(pl.DataFrame(NESTED)) == model.predict(TEXTS) == LABELS


def test_an_object_of_features_needs_no_text(saved):
    path = saved("a.jsonl", lines({"features": {"size": n % 2, "bias": 1}, "label": "ab"[n % 2]} for n in range(12)))
    assert maxent.train(read_corpus(path), l2=0.1).predict([{"size": 1, "bias": 1}, {"bias": 1}]) == ["b", "a"]


def test_splits_under_keys_are_kept_apart(saved):
    content = {"oos_train": [["what is the weather", "oos"]], "val": PAIRS[:1], "train": PAIRS, "test": PAIRS[1:]}
    path = saved("a.json", json.dumps(content))
    with pytest.warns(MaxentWarning, match="read the split 'train', and not oos_train, val, test"):
        assert pairs(read_corpus(path)) == PAIRS
    assert pairs(read_corpus(path, split="validation", columns=["text", "label"])) == PAIRS[:1]
    with pytest.raises(MaxentError, match=r"no split 'tset'\. Did you mean 'test'"):
        read_corpus(path, split="tset")


def test_one_of_several_arrays_must_be_named(saved):
    path = saved("a.json", json.dumps({"may": RECORDS[:1], "june": RECORDS[1:]}))
    with pytest.raises(MaxentError, match=r"It has: may, june\. Name one with --split"):
        read_corpus(path)
    assert pairs(read_corpus(path, split="june")) == PAIRS[1:]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.yaml"])
def test_a_split_is_refused_where_there_are_none(saved, name):
    with pytest.raises(MaxentError, match="--split does not apply"):
        read_corpus(saved(name, lines(RECORDS[:1])), split="test")
