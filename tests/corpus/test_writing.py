import csv
import datetime
import json
import random

import openpyxl
import pyarrow as pa
import pytest

from maxent.corpus.options import Reading
from maxent.corpus.outputs import xlsx
from maxent.corpus.outputs.writer import table_writer
from maxent.corpus.reading import read_batches
from maxent.corpus.tables.arrow import with_columns
from maxent.errors import MaxentError

SUFFIXES = ["csv", "tsv", "jsonl", "parquet", "xlsx", "csv.gz"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =cmd|x"]
HARMLESS = ["-5", "+1.5e3", "-1,000.5", "-", "a=b", "<script>", "005000"]


def write(path, *tables, **options):
    with table_writer(path, **options) as writer:
        for table in tables:
            writer.write(table)
    return writer


def read(path):
    return pa.concat_tables(read_batches(path, Reading())).to_pylist()


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_back_what_was_written(tmp_path, suffix):
    rng = random.Random(suffix)
    texts = ["x" + "".join(rng.choices('ab,;\t"\n é猫<&\u2028', k=rng.randrange(9))) for _ in range(100)]
    table = pa.table({"id": ["005000"] * 100, "text": texts, "label": ["01", "1.10", "NA", "null"] * 25})
    assert write(tmp_path / f"a.{suffix}", table[:30], table[:0], table[30:]).rows == 100
    assert read(tmp_path / f"a.{suffix}") == table.to_pylist()


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_formulas_are_escaped_and_counted_unless_raw(tmp_path, suffix):
    path, table = tmp_path / f"a.{suffix}", pa.table({"=name": [*FORMULAS, *HARMLESS, ""]})
    assert write(path, table).escaped == len(FORMULAS) + 1
    assert csv_rows(path) == [[cell] for cell in ["'=name", *(f"'{text}" for text in FORMULAS), *HARMLESS, ""]]
    assert write(path, table, raw=True).escaped == 0
    assert csv_rows(path) == [[cell] for cell in ["=name", *FORMULAS, *HARMLESS, ""]]


def test_text_in_a_workbook_is_always_a_string_cell(tmp_path):
    texts = [*FORMULAS, *HARMLESS, "{=A1}", "http://localhost/", "<r><t>a</t> & b</r>"]
    write(tmp_path / "a.xlsx", pa.table({"=text": texts, "p": [0.25] * len(texts), "id": [2**60] * len(texts)}))
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows)
    assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in ["=text", *texts]]
    assert [cell.value for cell in rows[1][1:]] == [0.25, str(2**60)]


@pytest.mark.parametrize("texts", [["x" * 32_768], ["👍" * 16_384], ["x"] * 10])
def test_a_workbook_is_refused_rather_than_truncated(tmp_path, monkeypatch, texts):
    monkeypatch.setattr(xlsx, "ROWS", 10)
    with pytest.raises(MaxentError, match="Nothing was written"):
        write(tmp_path / "a.xlsx", pa.table({"text": texts}))
    assert not list(tmp_path.iterdir())


def test_json_values_pass_through_untouched(saved, tmp_path):
    content = '{"text": "=é", "n": 1.10, "tags": ["a", 2], "meta": {"ok": true}, "none": null, "id": "7"}\n'
    write(tmp_path / "b.jsonl", *read_batches(saved("a.jsonl", content), Reading()))
    assert (tmp_path / "b.jsonl").read_text("utf-8") == content


def test_typed_columns_are_spelled_out(tmp_path):
    features = pa.array([[("3", 0.5)]], pa.map_(pa.string(), pa.float64()))
    table = pa.table({"f": features, "tags": [["a"]], "day": [datetime.date(2024, 5, 3)], "p": [float("nan")]})
    write(tmp_path / "a.csv", table)
    write(tmp_path / "a.jsonl", table)
    assert csv_rows(tmp_path / "a.csv")[1] == ['{"3": 0.5}', '["a"]', "2024-05-03", "nan"]
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {
        "f": {"3": 0.5},
        "tags": ["a"],
        "day": "2024-05-03",
        "p": None,
    }


def test_later_batches_may_lack_columns_but_not_add_them(tmp_path):
    write(tmp_path / "a.csv", pa.table({"a": ["1"], "b": ["2"]}), pa.table({"b": ["3"]}))
    assert csv_rows(tmp_path / "a.csv") == [["a", "b"], ["1", "2"], ["", "3"]]
    with pytest.raises(MaxentError, match="column b first appears after row 1"):
        write(tmp_path / "a.csv", pa.table({"a": ["1"]}), pa.table({"b": ["3"]}))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_previous_file(saved, tmp_path, suffix):
    path = saved(f"a.{suffix}", "before")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as writer:
        writer.write(pa.table({"text": ["x"]}))
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("before", [path])


@pytest.mark.parametrize("name", ["out.xlsx.gz", "out.parquet.gz"])
def test_a_format_that_is_compressed_already_refuses_gz(tmp_path, name):
    with pytest.raises(MaxentError, match="compressed already"):
        write(tmp_path / name, pa.table({"text": ["x"]}))
    assert not list(tmp_path.iterdir())


def test_standard_output_is_csv_unless_a_format_is_named(capsys):
    write(None, pa.table({"text": ["a,b"], "p": [0.5]}))
    write(None, pa.table({"text": ["a,b"]}), format="jsonl")
    assert capsys.readouterr().out == 'text,p\n"a,b",0.5\n{"text": "a,b"}\n'


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(MaxentError, match=r"\.csv, .*\.tsv"):
        write(tmp_path / "a.doc")


def test_added_columns_never_overwrite():
    table = with_columns(pa.table({"Predicted": ["old"]}), {"predicted": ["new"], "probability": [0.5]})
    assert table.to_pylist() == [{"Predicted": "old", "predicted_2": "new", "probability": 0.5}]
