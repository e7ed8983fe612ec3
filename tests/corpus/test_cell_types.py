"""Cells keep the types that their file gave them, for plug-ins and in the output."""

import csv
import datetime
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import maxent
from maxent.corpus import files
from maxent.corpus.options import Reading
from maxent.corpus.outputs.writer import table_writer
from maxent.corpus.reading import read_batches, read_corpus
from maxent.data.documents import as_documents

VALUES = [False, "false", 12, "12", 1.5, ["a", 2], '["a"', {"k": None}, '"quoted"', "plain", None, "null", "", "12\n"]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def copied(source, target):
    with table_writer(target) as writer:
        for table in read_batches(source, Reading()):
            writer.write(table)
    return target


@pytest.mark.parametrize("block", [30, 2**20])
def test_json_cells_are_what_dicts_would_hold(saved, monkeypatch, block):
    monkeypatch.setattr(files, "BATCH_BYTES", block)
    path = saved("a.jsonl", lines({"text": "x", "label": "a", "v": value} for value in VALUES))
    assert list(map(repr, as_documents(read_corpus(path)).column("v"))) == list(map(repr, VALUES))


def test_a_text_or_label_among_other_types_stays_as_typed(saved):
    content = '{"text": 1.10, "label": 1}\n{"text": "[sic] \\"x\\"", "label": "1"}\n{"text": "true", "label": "true"}\n'
    corpus = read_corpus(saved("a.jsonl", content))
    assert corpus.texts == as_documents(corpus).texts() == ["1.10", '[sic] "x"', "true"]
    assert corpus.labels == ["1", "1", "true"]


def test_a_plug_in_sees_json_types_in_training_and_in_an_experiment_s_test_file(saved, tmp_path):
    seen = set()

    @maxent.feature
    def flags(doc):
        seen.add((repr(doc.get("vip")), repr(doc.get("tags"))))
        return ["vip"] if doc.get("vip") else ["plain"]

    rows = [{"text": f"word {n}", "label": "ab"[n % 2], "vip": bool(n % 2), "tags": ["new"]} for n in range(12)]
    corpus = {"train": str(saved("a.jsonl", lines(rows))), "test": str(saved("b.jsonl", lines(rows[:4])))}
    maxent.run({"corpus": corpus, "features": [flags], "l2": 1}, out=tmp_path / "run")
    assert {pair for pair in seen if "new" in pair[1]} == {("True", "['new']"), ("False", "['new']")}


def test_a_category_from_json_lines_matches_the_same_value_in_a_dict(saved):
    path = saved("a.jsonl", lines({"vip": vip, "label": str(vip)} for vip in [True, False] * 6))
    model = maxent.train(read_corpus(path, text=[]), features=[{"category": {"column": "vip"}}], l2=0.1)
    assert model.predict([{"vip": True}, {"vip": False}]) == ["True", "False"]


def test_a_column_of_mixed_types_is_written_as_it_was_read(saved, tmp_path):
    path = saved("a.jsonl", lines({"n": 1, "v": value} for value in VALUES))
    typed = [value if isinstance(value, str | None) else json.dumps(value) for value in VALUES]
    assert copied(path, tmp_path / "b.jsonl").read_text() == path.read_text()
    assert pq.read_table(copied(path, tmp_path / "b.parquet"))["v"].to_pylist() == typed
    with copied(path, tmp_path / "b.csv").open(newline="") as file:
        assert [row["v"] for row in csv.DictReader(file)] == [cell or "" for cell in typed]
    sheet = openpyxl.load_workbook(copied(path, tmp_path / "b.xlsx")).active
    assert [repr(cell.value) for cell in sheet["B"][1:5]] == ["False", "'false'", "12", "'12'"]


def test_a_workbook_s_dates_booleans_and_numbers_survive_in_a_workbook(tmp_path):
    rows = [
        ["text", "when", "done", "id", "code", "took"],
        ["x y", datetime.datetime(2024, 5, 3), True, 7, "007", datetime.time(9, 30)],
        ["y z", datetime.datetime(2024, 5, 3, 14, 5, 9), False, 1.5, "TRUE", datetime.timedelta(hours=30)],
        ["z x", "not yet", None, "007", "2024-05-03", None],
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    written = openpyxl.load_workbook(copied(tmp_path / "a.xlsx", tmp_path / "b.xlsx")).active.values
    assert [list(map(repr, row)) for row in written] == [list(map(repr, row)) for row in rows]
    first = json.loads(copied(tmp_path / "a.xlsx", tmp_path / "b.jsonl").read_text().splitlines()[0])
    assert first == {"text": "x y", "when": "2024-05-03", "done": True, "id": 7, "code": "007", "took": "09:30:00"}


def test_parquet_dates_are_dates_in_a_workbook_unless_it_cannot_hold_them(tmp_path):
    pq.write_table(pa.table({"day": [datetime.date(2024, 5, 3), datetime.date(1850, 1, 2)]}), tmp_path / "a.parquet")
    sheet = openpyxl.load_workbook(copied(tmp_path / "a.parquet", tmp_path / "b.xlsx")).active
    assert [cell.value for cell in sheet["A"][1:]] == [datetime.datetime(2024, 5, 3), "1850-01-02"]
