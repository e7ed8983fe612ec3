"""The commands that use a model: predict, evaluate, explain and inspect."""

import csv
import io
import json
import re
from pathlib import Path

import openpyxl
import pytest

import maxent

AS_TYPED = ["01", "1", "1.10", "1.1", "NA", "None"]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture
def tagger(cli):
    Path("tags.csv").write_text("text,tags\n" + "hot oven,heat\nrye loaf,bread\nhot oven rye loaf,heat|bread\n" * 12)
    cli("train", "tags.csv", "-o", "tagger", "--label-separator", "|", "--set", "l2=0.1")
    return "tagger"


def test_it_agrees_with_the_library_and_keeps_the_other_columns(cli, support, support_model, monkeypatch):
    monkeypatch.setattr("maxent.corpus.reading.BATCH_ROWS", 100)
    rows, model = rows_of(cli("predict", support_model, support, "--top", 2, "--raw").out), maxent.load(support_model)
    original = rows_of(support.read_text(encoding="utf-8"))
    assert [{name: row[name] for name in original[0]} for row in rows] == original
    for row, probabilities in zip(rows, model.predict_proba([row["text"] for row in rows]), strict=True):
        (second, runner_up), (first, label) = sorted(zip(probabilities, model.labels, strict=True))[-2:]
        assert (row["predicted"], row["top2_label"]) == (label, runner_up)
        assert [float(row["probability"]), float(row["top2_probability"])] == pytest.approx([first, second])


def test_each_line_of_standard_input_gets_a_row(cli, support_model):
    lines = ["my card, it seems, was charged twice", "", "zzzq xqzz"]
    ending = cli("predict", support_model, stdin="\n".join(lines) + "\n")
    assert [(row["text"], row["status"]) for row in rows_of(ending.out)] == list(
        zip(lines, ["ok", "no_evidence", "no_evidence"], strict=True)
    )
    assert "2 rows marked no_evidence" in ending.err


def test_a_header_alone_gives_a_header(cli, support_model):
    Path("d.csv").write_text("id,text\n")
    assert cli("predict", support_model, "d.csv").out == "id,text,predicted,probability,status\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cells_stay_as_typed(cli, encoding):
    words = ["null", "很好", "很差", "👍", "👎", "café"]
    lines = [f"005000\t{word}\t{label}" for word, label in zip(words, AS_TYPED, strict=True)] * 2
    Path("d.tsv").write_text("\n".join(["id\ttext\tlabel", *lines]), encoding=encoding)
    cli("train", "d.tsv", "-o", "m", "--set", "l2=0.1")
    rows = rows_of(cli("predict", "m", "d.tsv").out)
    assert [row["predicted"] for row in rows] == [row["label"] for row in rows] == AS_TYPED * 2
    assert (rows[0]["id"], rows[0]["text"]) == ("005000", "null")


def test_stray_quotes_and_a_huge_cell(cli, support_model):
    Path("d.tsv").write_text(f'id\ttext\n1\t"my card\n2\t{"refund " * 750_000}\n3\ta 5" screen\n')
    rows = list(map(json.loads, cli("predict", support_model, "d.tsv", "--to", "jsonl").out.splitlines()))
    assert [len(row["text"]) for row in rows] == [8, 5_250_000, 11]
    assert all(0 < row["probability"] <= 1 for row in rows)


def test_formulas_stay_text(cli, support_model):
    ending = cli("predict", support_model, stdin="=1+1\n-5\n")
    assert [row["text"] for row in rows_of(ending.out)] == ["'=1+1", "-5"]
    assert "Escaped 1 cell" in ending.err
    assert rows_of(cli("predict", support_model, "--raw", stdin="=1+1\n").out)[0]["text"] == "=1+1"
    cli("predict", support_model, "-o", "out.xlsx", stdin="=1+1\n")
    cell = openpyxl.load_workbook("out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_a_column_named_predicted_is_kept(cli, support_model):
    Path("d.csv").write_text("text,predicted\nmy card was charged twice,mine\n")
    ending = cli("predict", support_model, "d.csv")
    (row,) = rows_of(ending.out)
    assert (row["predicted"], row["predicted_2"]) == ("mine", "billing")
    assert "'predicted_2'" in ending.err


def test_an_output_replaces_neither_an_input_nor_anything_after_a_failure(cli, support_model):
    Path("d.csv").write_text('id,text\n1,fine day\n2,"never closed\n3,more\n')
    Path("out.csv").write_text(earlier := "text,predicted,probability,status\nhello,sales,0.5,ok\n")
    for output in "d.csv", support_model:
        assert "also an input" in cli("predict", support_model, "d.csv", "-o", output, "--to", "csv", code=2).err
    assert "d.csv:3" in cli("predict", support_model, "d.csv", "-o", "out.csv", code=2).err
    assert Path("out.csv").read_text() == earlier


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:]]
)
def test_a_damaged_model_is_refused(cli, support_model, damage):
    Path("m").write_bytes(damage(support_model.read_bytes()))
    assert "damaged" in cli("predict", "m", stdin="hello\n", code=2).err


def test_the_models_own_columns_are_found_or_asked_for(cli):
    Path("d.csv").write_text("a,b,via,kind\n" + "go up,now then,web,x\ngo down,now then,app,y\n" * 2)
    features = "features=[words, {category: {column: via}}]"
    cli(
        "train", "d.csv", "-o", "m", "--text", "a", "--text", "b", "--label", "kind", "--set", features, "--set", "l2=1"
    )
    assert json.loads(cli("evaluate", "m", "d.csv", "--json").out)["accuracy"] == 1
    assert "column via" in cli("predict", "m", stdin="go up\n", code=2).err
    Path("part.csv").write_text("a,via\ngo up,web\n")
    assert "has only a" in cli("predict", "m", "part.csv", "--header", code=2).err
    assert rows_of(cli("predict", "m", "part.csv", "--text", "a").out)[0]["predicted"] == "x"
    assert "--cell" in cli("explain", "m", "go up", code=2).err
    assert "web" in cli("explain", "m", "go up", "--cell", "VIA=web").out
    assert "reads only" in cli("explain", "m", "go up", "--cell", "via=web", "--cell", "day=1", code=2).err


def test_several_labels_a_row(cli, tagger):
    (row,) = rows_of(cli("predict", tagger, "--top", 1, stdin="hot oven rye loaf\n").out)
    assert json.loads(row["predicted"]) == ["bread", "heat"]
    assert row["top1_label"] in ("bread", "heat")
    joined = rows_of(cli("predict", tagger, "tags.csv", "--label-separator", "|").out)
    assert [row["predicted"] for row in joined[:3]] == ["heat", "bread", "bread|heat"]
    assert "--label-separator '|'" in cli("evaluate", tagger, "tags.csv", code=2).err
    summary = cli("evaluate", tagger, "tags.csv", "--label-separator", "|").out
    assert "Micro F1" in summary and "Precision at 1" in summary


def test_evaluate_counts_as_by_hand(cli, support_model):
    card, parcel = "my card was charged twice", "the courier lost my parcel"
    Path("d.csv").write_text(f"text,queue\n{card},billing\n{card},billing\n{card},delivery\n{parcel},unheard\n")
    figures = json.loads(cli("evaluate", support_model, "d.csv", "--json").out)
    assert (figures["documents"], figures["accuracy"], figures["macro_f1"]) == (4, 0.5, pytest.approx(0.8 / 3))
    assert figures["log_loss"] > 0
    lines = [line.split() for line in cli("evaluate", support_model, "d.csv").out.splitlines()]
    assert ["billing", "0.667", "1.000", "0.800", "2"] in lines
    assert ["Not", "in", "the", "model", "unheard:"] in [line[:5] for line in lines]


def test_the_lines_of_an_explanation_add_up(cli, support_model):
    text = "my card was charged twice"
    expected = maxent.load(support_model).explain(text)
    assert json.loads(cli("explain", support_model, "-", "--json", stdin=text).out) == expected.to_dict()
    table = cli("explain", support_model, text, "--top", 3).out.splitlines()[-4:]
    assert sum(float(line.split()[0]) for line in table) == pytest.approx(expected.log_odds, abs=0.003)
    assert cli("explain", support_model, text, "--label", "sales").out.startswith("sales")


def test_inspect_shows_features_and_the_certificate(cli, support_model):
    shown, found = cli("inspect", support_model, "--features").out, maxent.load(support_model).inspect()
    assert re.search(r"delivery\n.*\n +\+\d\.\d\d  [a-z]+\n", cli("inspect", support_model).out)
    assert found.strongest["delivery"][0].feature in shown
    assert f"{found.training.log_likelihood:.6g}" in shown and "observed" in shown
    assert json.loads(cli("inspect", support_model, "--json").out)["training"]["gap"] == found.training.gap


def test_explain_refuses_a_cell_that_is_given_twice(cli, support_model):
    assert "given twice" in cli("explain", support_model, "card", "--cell", "text=parcel", code=2).err


def test_explain_refuses_a_text_that_the_model_would_not_read(cli):
    Path("sky.csv").write_text("sky,label\n" + "clear,out\nrain,in\n" * 5)
    cli("train", "sky.csv", "-o", "sky", "--set", "features=[{category: {column: sky}}]", "--set", "l2=1")
    assert cli("explain", "sky", "--cell", "sky=rain").out.startswith("in ")
    assert "TEXT: the model reads only sky" in cli("explain", "sky", "hello", "--cell", "sky=rain", code=2).err
