import datetime
import io
import json
import random
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from maxent import limits
from maxent.corpus import files
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_batches, read_corpus
from maxent.errors import MaxentError, MaxentWarning

pytestmark = pytest.mark.filterwarnings("error::maxent.errors.MaxentWarning")

RECORDS = [{"text": "good film", "label": "pos"}, {"text": "bad film", "label": "neg"}]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def features(corpus):
    return [dict(row) for row in corpus.table["features"].to_pylist()]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSON_LINES),
        ("a.jsonl", JSON_LINES.replace("\n", "\r")),
        ("a.json", JSON_LINES),
        ("a.txt", JSON_LINES),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"version": 1, "data": RECORDS}, indent=2)),
        ("a", json.dumps(RECORDS, indent=2)),
        ("a.jsonl", json.dumps(RECORDS, indent=2)),
        ("a.jsonl", json.dumps(RECORDS)),
        ("a.txt", "__label__pos good film\nbad film __label__neg\n"),
    ],
)
def test_the_format_is_found_from_the_name_or_the_content(saved, name, content):
    corpus = read_corpus(saved(name, content))
    assert (corpus.texts, corpus.labels, corpus.multilabel) == (["good film", "bad film"], ["pos", "neg"], False)


@pytest.mark.parametrize("block", [40, 2**20])
def test_json_labels_stay_as_typed(saved, monkeypatch, block):
    monkeypatch.setattr(files, "BATCH_BYTES", block)
    typed = ['"01"', "1", "1.10", "1.1", '"NA"', "true", '"2020-01-01"']
    corpus = read_corpus(saved("a.jsonl", "".join(f'{{"text": "null", "label": {label}}}\n' for label in typed)))
    assert corpus.labels == [label.strip('"') for label in typed]


def test_json_lists_are_several_labels_and_an_empty_one_is_none(saved):
    rows = [{"text": "x", "labels": labels} for labels in (["a", " b", "a"], [], [1], "c")]
    corpus = read_corpus(saved("a.json", json.dumps(rows)))
    assert (corpus.multilabel, corpus.labels) == (True, [("a", "b"), (), ("1",), ("c",)])


@pytest.mark.parametrize("line", ['{"text": "x", "label": }', '{"text": "x", "text": "y"}', "[1]", "[" * 100_000])
def test_bad_json_is_refused_with_its_line(saved, line):
    with pytest.raises(MaxentError, match=r"a\.jsonl:3: "):
        read_corpus(saved("a.jsonl", JSON_LINES + line))


@pytest.mark.parametrize("half", ["\\ud83d", "\\ude00"])
def test_half_a_surrogate_pair_is_replaced_and_counted(saved, half):
    with pytest.warns(MaxentWarning, match="in 1 cell"):
        assert read_corpus(saved("a.jsonl", f'{{"text": "cut {half}", "label": "a"}}')).texts == ["cut \ufffd"]


def test_a_key_that_appears_late_is_kept(saved, monkeypatch):
    monkeypatch.setattr(files, "BATCH_BYTES", 50)
    corpus = read_corpus(saved("a.jsonl", JSON_LINES + '{"text": "x", "label": "pos", "id": 7}\n'))
    assert corpus.table["id"].to_pylist() == [None, None, "7"]


def test_label_first_lines_are_read_once_the_format_is_named(saved):
    path = saved("q.train", b"LOC:city Where is the caf\xe9 , then ?\nHUM:ind Who is she ?\n")
    with pytest.raises(MaxentError, match="label-first"):
        read_corpus(path)
    corpus = read_corpus(path, format="label-first")
    assert (corpus.labels, corpus.texts[0]) == (["LOC:city", "HUM:ind"], "Where is the café , then ?")


def test_fasttext_rows_may_have_several_labels(saved):
    corpus = read_corpus(saved("a.valid", "__label__oven __label__bread how hot, exactly?\n__label__tea how long?\n"))
    assert (corpus.labels, corpus.texts) == ([("oven", "bread"), ("tea",)], ["how hot, exactly?", "how long?"])


@pytest.mark.parametrize("seed", range(10))
def test_libsvm_reads_what_scikit_learn_writes(tmp_path, monkeypatch, seed):
    from sklearn.datasets import dump_svmlight_file

    monkeypatch.setattr(files, "BATCH_BYTES", 500)
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(30, 8)) * 10.0 ** rng.integers(-9, 9, (30, 8)) * (rng.random((30, 8)) < 0.3)
    labels = rng.choice([-1, 1], 30)
    dump_svmlight_file(matrix, labels, str(tmp_path / "a"), comment="random", query_id=np.arange(30) if seed else None)
    corpus = read_corpus(tmp_path / "a")
    assert (corpus.text, corpus.labels) == ((), [str(label) for label in labels])
    read = [[row.get(str(column), 0) for column in range(8)] for row in features(corpus)]
    np.testing.assert_allclose(read, matrix, rtol=1e-15)


@pytest.mark.parametrize("token", ["3:nan", "4:x", "3:inf", "3:1e999", "3", "1:2", "3:"])
def test_a_bad_libsvm_token_is_refused_with_file_and_line(saved, token):
    with pytest.raises(MaxentError, match=rf"a\.svm:3: cannot read '{token}'"):
        read_corpus(saved("a.svm", f"# note\n+1 1:1\n1 1:1 {token} 9:1\n"))


@pytest.mark.parametrize(
    ("format", "content", "expected"),
    [
        ("events", "out sunny at=10:30 n=5 sunny\nin\n", [{"sunny": 2, "at=10:30": 1, "n=5": 1}, {}]),
        ("events", "out sunny:0.5 a:b:2\nin rain:1\n", [{"sunny": 0.5, "a:b": 2}, {"rain": 1}]),
        ("real-events", "out sunny=0.5 w=the\nin rain:+2\n", [{"sunny": 0.5, "w=the": 1}, {"rain": 2}]),
    ],
)
def test_event_files_give_features(saved, format, content, expected):
    corpus = read_corpus(saved("a", content), format=format)
    assert (corpus.labels, features(corpus)) == (["out", "in"], expected)


@pytest.mark.parametrize("names", [("rt.neg", "rt.pos"), ("neg.txt", "pos.txt"), ("neg/a.txt", "pos/a.txt")])
def test_a_file_for_each_label(saved, tmp_path, names):
    texts = ["dull , silly … and it’s a cliché", "a café comedy , warm … and it’s très chic"]
    paths = [saved(name, f"{text}\n{text}\n".encode("cp1252")) for name, text in zip(names, texts, strict=True)]
    for source in (paths, str(tmp_path / "**" / "*.*")):
        corpus = read_corpus(source)
        assert (corpus.labels, corpus.texts[::2]) == (["neg", "neg", "pos", "pos"], texts)


def test_many_files_make_one_corpus_if_their_columns_agree(saved, tmp_path):
    saved("a.csv", "text,label\nx,a\n")
    saved("b.csv", "Label,Text\nb,y\n")
    corpus = read_corpus(tmp_path)
    assert (corpus.texts, corpus.labels, corpus.rows.tolist()) == (["x", "y"], ["a", "b"], [1, 2])
    saved("c.csv", "body,label\nz,c\n")
    with pytest.raises(MaxentError, match=r"c\.csv: its columns"):
        read_corpus(tmp_path)


def test_a_folder_for_each_label(saved, tmp_path):
    texts = ["这幅画的颜色非常鲜艳，\n是现代艺术的代表作品", "这部小说讲述了一个普通家庭的故事"]
    saved("艺术/1.txt", texts[0].encode("gbk"))
    saved("文学/old/2.txt", texts[1].encode("gbk"))
    saved("文学/.DS_Store", b"\0\1")
    saved("README", "about")
    with pytest.warns(MaxentWarning, match="1 file in no label's folder: README"):
        corpus = read_corpus(tmp_path)
    assert dict(zip(corpus.labels, corpus.texts, strict=True)) == {"艺术": texts[0], "文学": texts[1]}


def test_standard_input_gives_a_row_for_each_line(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"one, two\n\nthree\n")))
    (table,) = read_batches("-", Reading(format="lines"))
    assert table["text"].to_pylist() == ["one, two", "", "three"]


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    rows = [["Tickets"], [], ["when", "Text", "Label"], [datetime.date(2024, 5, 3), "x y", 1], [True, 12.5, "01"]]
    with pytest.warns(MaxentWarning, match="1 title row"):
        corpus = read_corpus(workbook(tmp_path / "a.xlsx", data=rows, blank=[]))
    assert (corpus.texts, corpus.labels) == (["x y", "12.5"], ["1", "01"])
    assert corpus.table["when"].to_pylist() == ["2024-05-03", "TRUE"]


def test_a_sheet_of_notes_leaves_no_doubt(tmp_path):
    corpus = read_corpus(workbook(tmp_path / "a.xlsx", About=[["Read me"]], May=[["text", "label"], ["x", "a"]]))
    assert "Data is from sheet 'May'." in corpus.notes


def test_one_of_several_sheets_must_be_named(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", May=[["text", "label"], ["x", "a"]], June=[["text", "label"], ["y", "b"]])
    with pytest.raises(MaxentError, match=r"May, June\. Name one with --sheet"):
        read_corpus(path)
    assert read_corpus(path, sheet="june").labels == ["b"]
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100)
    with pytest.raises(MaxentError, match="unpacks to more"):
        read_corpus(path, sheet="june")


def test_parquet_labels_are_strings_like_any_file_s(tmp_path):
    pq.write_table(pa.table({"text": ["x", None], "label": [0, 1]}), tmp_path / "a.parquet")
    corpus = read_corpus(tmp_path / "a.parquet")
    assert (corpus.texts, corpus.labels) == (["x", ""], ["0", "1"])


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv", "a.json", "a.jsonl", "a.csv.gz", "a"])
@pytest.mark.parametrize("content", [b"", random.Random(0).randbytes(3000)], ids=["empty", "noise"])
def test_an_empty_or_foreign_file_is_refused(saved, name, content):
    with pytest.raises(MaxentError, match=name):
        read_corpus(saved(name, content))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_s_integer_labels_stay_integers(frame):
    with pytest.warns(MaxentWarning, match="left out 1 row"):
        corpus = read_corpus(frame({"text": ["x", "y", "z"], "label": [3, None, 10]}))
    assert (corpus.texts, corpus.labels, type(corpus.labels[0])) == (["x", "z"], [3, 10], int)


def test_categorical_and_mixed_columns_are_read():
    assert read_corpus(pd.DataFrame({"text": ["x", 5], "label": pd.Categorical(["a", "b"])})).texts == ["x", "5"]
    frame = pl.DataFrame({"text": ["x", "y"], "label": ["a", "b"]}, schema_overrides={"label": pl.Categorical})
    assert read_corpus(frame).take([1]).labels == ["b"]


def test_a_categorised_nltk_corpus(saved, tmp_path, monkeypatch):
    import nltk
    from nltk.corpus.reader import CategorizedPlaintextCorpusReader

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    saved("neg/1.txt", "bad film")
    saved("pos/1.txt", "good film")
    corpus = read_corpus(CategorizedPlaintextCorpusReader(str(tmp_path), r".*\.txt", cat_pattern=r"(\w+)/"))
    assert (corpus.texts, corpus.labels) == (["bad film", "good film"], ["neg", "pos"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "May"}, "--sheet does not apply"),
        ({"separator": ";"}, "--separator does not apply"),
        ({"format": "jsonll"}, "Did you mean 'jsonl'"),
        ({"encodng": "utf-8"}, "Did you mean 'encoding'"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(saved, options, message):
    with pytest.raises(MaxentError, match=message):
        read_corpus(saved("a.jsonl", JSON_LINES), **options)


@pytest.mark.parametrize("source", ["missing.csv", "missing/*.csv", "x" * 5000, [], 5, None])
def test_a_source_that_is_not_data_is_refused(source):
    with pytest.raises(MaxentError, match=r"no such file|empty|Cannot read"):
        read_corpus(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": 0}, "True or False"),
        ({"header": "no"}, "True or False"),
        ({"columns": "text,label"}, "a list of names"),
        ({"columns": [1, 2]}, "a list of names"),
        ({"text": 1.5}, "a column's name"),
        ({"separator": 9}, "a string"),
        ({"encoding": ""}, "no encoding"),
        ({"encoding": "utf-16"}, "utf-16"),
    ],
)
def test_a_wrong_option_is_refused(saved, options, message):
    with pytest.raises(MaxentError, match=message):
        read_corpus(saved("a.csv", "text,label\ngood film,pos\nbad film,neg\n"), **options)


def test_an_empty_name_is_not_the_current_folder():
    with pytest.raises(MaxentError, match="name of the data is empty"):
        read_corpus("")


def test_a_pattern_that_would_read_files_twice_is_refused(saved, tmp_path):
    saved("films/pos/1.txt", "good film")
    saved("films/neg/1.txt", "bad film")
    with pytest.raises(MaxentError, match="is inside"):
        read_corpus(tmp_path / "films" / "**")
    assert read_corpus(tmp_path / "films" / "*").labels == ["neg", "pos"]


def test_parts_whose_one_column_is_nested_are_not_taken_for_text(tmp_path):
    for name in "ab":
        pq.write_table(pa.table({"vector": [[1.0]]}), tmp_path / f"{name}.parquet")
    assert pa.concat_tables(read_batches(tmp_path, Reading())).to_pydict() == {"vector": [[1.0], [1.0]]}


def test_one_fraction_in_lists_of_labels_makes_them_all_strings():
    assert read_corpus(pa.table({"text": ["a", "b"], "label": [[1.0, 2.5], [1.0]]})).labels == [("1", "2.5"), ("1",)]


def test_libsvm_labels_are_numbers(saved):
    corpus = read_corpus(saved("a.svm", "".join(f"{label} 1:1\n" for label in ["+1", "1", "1.0", "-1.", "0.50", "-0"])))
    assert corpus.labels == ["1", "1", "1", "-1", "0.5", "0"]


def test_svmlight_features_may_have_names(saved):
    corpus = read_corpus(saved("a.svmlight", "# a heading\ncode\tC#:1 #sale:2 a:b:1 # a note\nchat\thi:0.5\n"))
    assert (corpus.labels, features(corpus)) == (["code", "chat"], [{"C#": 1, "#sale": 2, "a:b": 1}, {"hi": 0.5}])


def test_fasttext_splits_only_at_ascii_white_space(saved):
    corpus = read_corpus(saved("a.ft", "__label__New\u00a0York a\u3000__label__b\n__label__东\u3000京\tc\n"))
    assert (corpus.labels, corpus.texts) == (["New\u00a0York", "东\u3000京"], ["a\u3000__label__b", "c"])


@pytest.mark.parametrize("format", ["events", "real-events"])
def test_a_time_after_an_equals_sign_is_part_of_a_predicate_s_name(saved, format):
    corpus = read_corpus(saved("a", "out t=10:30\nin t=11:45 rain\n"), format=format)
    assert features(corpus) == [{"t=10:30": 1}, {"t=11:45": 1, "rain": 1}]
