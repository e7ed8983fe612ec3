"""Folders that are splits or partitions, and not labels."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import maxent
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_corpus
from maxent.corpus.sources.paths import table_files
from maxent.errors import MaxentError, MaxentWarning

pytestmark = pytest.mark.filterwarnings("error::maxent.errors.MaxentWarning")


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("news-train", "news-test"), ("Training", "val")])
def test_folders_of_splits_are_not_labels(saved, tmp_path, train, test):
    for name in (f"{train}/a/1", f"{train}/b/2", f"{test}/a/3", "README"):
        saved(f"{name}.txt", name[-1])
    with pytest.warns(MaxentWarning, match="read the split 'train'"):
        corpus = read_corpus(tmp_path)
    assert (corpus.texts, corpus.labels) == (["1", "2"], ["a", "b"])
    assert read_corpus(tmp_path, split=test.removeprefix("news-")).texts == ["3"]
    assert read_corpus([tmp_path / train, tmp_path / test]).labels == ["a", "b", "a"]


@pytest.mark.parametrize("labels", [["bus", "test", "train"], ["blood_test", "train_fare"]])
def test_labels_that_sound_like_splits_stay_labels(saved, tmp_path, labels):
    for label in labels:
        saved(f"{label}/1.txt", "x")
    assert read_corpus(tmp_path).labels == labels
    with pytest.raises(MaxentError, match="--split does not apply"):
        read_corpus(tmp_path, split="train")


def test_files_of_splits_are_kept_apart_unless_named_together(saved, tmp_path):
    saved("README.md", "About")
    names = ("train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001")
    paths = [saved(f"data/{name}.csv", f"text,label\nrow {n},a\n") for n, name in enumerate(names)]
    assert read_corpus(tmp_path, split="train").texts == ["row 0", "row 1"]
    assert len(read_corpus(paths)) == 3
    assert table_files(tmp_path / "data", Reading()) == []


def test_an_experiment_takes_each_split_from_one_folder(saved, tmp_path):
    saved("data/train.csv", "text,label\n" + "late box,a\nodd fee,b\n" * 6)
    saved("data/test.csv", "text,label\nlate parcel,a\nodd bill,b\n")
    config = {"corpus": {"train": str(tmp_path / "data"), "test": str(tmp_path / "data")}, "l2": 1}
    with pytest.warns(MaxentWarning, match="read the split"):
        maxent.run(config, out=tmp_path / "run")
    (predictions,) = (tmp_path / "run").glob("predictions*")
    assert set(read_corpus(predictions, text=[], label="predicted").table["row"].to_pylist()) == {"1", "2"}


@pytest.mark.parametrize("by", [["label"], ["year"], ["year", "label"]])
def test_a_partitioned_parquet_folder_is_one_table(tmp_path, by):
    rows = {"text": ["w", "x", "y"], "label": ["a/b", "c d", "a/b"], "year": ["2023", "2024", "2024"]}
    pq.write_to_dataset(pa.table(rows), tmp_path, by)
    (tmp_path / "_common_metadata").write_bytes(b"PAR1")
    for source in (tmp_path, tmp_path / "**" / "*.parquet", tmp_path / "*=*"):
        assert read_corpus(source).table.sort_by("text").to_pydict() == rows
        assert table_files(source, Reading()) == []


def test_tables_in_folders_are_rows_and_not_documents(saved, tmp_path):
    saved("ham/may.csv", "text\nsee you soon\ncall me back\n")
    saved("spam/may.csv", "text\nwin a prize\nclaim it now\n")
    assert read_corpus(tmp_path).labels == ["ham", "ham", "spam", "spam"]
