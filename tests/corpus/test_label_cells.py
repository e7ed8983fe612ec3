"""Label cells that hold several labels, or one label in several spellings."""

import csv
import io
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

import maxent
from maxent.corpus.reading import read_corpus
from maxent.errors import MaxentError, MaxentWarning
from maxent.labels import respelt

pytestmark = pytest.mark.filterwarnings("error::maxent.errors.MaxentWarning")


@pytest.fixture
def labelled(saved):
    def save(cells, name="a.csv"):
        out = io.StringIO()
        csv.writer(out).writerows([("text", "label"), *(("some words", cell) for cell in cells)])
        return saved(name, out.getvalue())

    return save


@pytest.mark.parametrize(
    "cells",
    [
        ["['a', 'b c']", "['a']", "[]"],
        ['["a", "b c"]', '["\\u0061"]', "[]"],
        ["['a' 'b c']", "[np.str_('a')]", "[]"],
        ["('a', 'b c')", "('a',)", "()"],
        ['c("a", "b c")', "a", "c()"],
        ['{a,"b c"}', "{a}", "{}"],
        ["[a, b c]", "[a]", "[]"],
        ["{'a': 1, 'b c': 1}", "{'a': True, 'b c': False}", '{"a": 0, "b c": 0}'],
    ],
)
def test_a_list_spelt_in_a_cell_is_several_labels(labelled, cells):
    assert read_corpus(labelled(cells)).labels == [("a", "b c"), ("a",), ()]


@pytest.mark.parametrize(
    "cells",
    [
        ["[spam]", "[ham]"],
        ["[0, 10]", "(10, 20]"],
        ["(none)", "billing"],
        ["positive", "very positive", "negative", "very negative"],
        ["Food, drink", "Arts, crafts", "Sport"],
        ["C", "C#", "C++", "sci/tech"],
        ["billing|refund", "billing|fee", "parcel|late"],
        ["card", "credit", "credit card", "late parcel", "wrong fee"],
        ["01", "1", "1.10", "1.1"],
        ["inf", "act"],
    ],
)
def test_labels_that_only_look_like_several_stay_as_typed(labelled, cells):
    assert read_corpus(labelled(cells)).labels == cells


@pytest.mark.parametrize("mark", ["#", ",", ", ", ";", "|", " ", "/", "+", "、"])
def test_joined_labels_are_refused_with_both_readings(labelled, mark):
    path, separator = labelled(["a", "b", f"a{mark}b"]), mark[0]
    with pytest.raises(MaxentError, match="If one, give --label-separator none") as refusal:
        read_corpus(path)
    assert f"--label-separator '{separator}'" in str(refusal.value)
    assert read_corpus(path, label_separator=separator).labels == [("a",), ("b",), ("a", "b")]
    assert read_corpus(path, label_separator="none").labels == ["a", "b", f"a{mark}b"]


@pytest.mark.parametrize("cells", [["a;b", "b;c", "a;c"], ["a b", "b c", "a c"], ["late box; odd fee", "late box"]])
def test_joined_labels_are_noticed_where_few_stand_alone(labelled, cells):
    with pytest.raises(MaxentError, match="may be several labels"):
        read_corpus(labelled(cells))


def test_vectors_of_flags_are_refused(labelled):
    with pytest.raises(MaxentError, match="do not name their labels"):
        read_corpus(labelled(["[0, 1, 0]", "[1 0 1]"]))


def test_blank_flags_are_counted_and_one_flag_column_is_not_chosen_alone(saved):
    path = saved("a.csv", "text,red,big\n" + "x y,1,0\ny z,,1\n" * 3)
    with pytest.warns(MaxentWarning, match="took 3 blank cells as 0, in column red"):
        assert read_corpus(path, label=["red", "big"]).labels == [("red",), ("big",)] * 3
    with pytest.raises(MaxentError, match="--label 'red,big'"):
        read_corpus(path)


def test_whole_numbers_saved_as_floats_in_one_part_are_the_same_labels(labelled):
    with pytest.warns(MaxentWarning, match=r"Read 0\.0 as 0, 1\.0 as 1"):
        assert read_corpus([labelled(["0", "1"]), labelled(["0.0", "1.0"], "b.csv")]).labels == ["0", "1", "0", "1"]


@pytest.mark.parametrize(
    ("given", "known", "expected"),
    [
        (["0.0", "1", "01", "2.0", None], ["0", "1"], ["0", "1", "01", "2.0", None]),
        ([0, "1"], ["0.0", "1.0"], ["0.0", "1.0"]),
        ([("1.0", "x"), ()], [1, 2], [(1, "x"), ()]),
        (["1", "-1"], ["+1", "-1"], ["+1", "-1"]),
        (["1", "1.0", "1.00"], ["1", "1.0"], ["1", "1.0", "1.00"]),
        (["TRUE", "false"], [False, True], [True, False]),
    ],
)
def test_labels_take_a_model_s_spelling(given, known, expected):
    assert respelt(given, known) == expected


@pytest.mark.parametrize("labels", [[1.0, 2.0, math.inf], ["a", "b", -np.inf], [[1.0], [2.0], [math.inf]]])
def test_an_infinite_label_is_refused(labelled, labels):
    with pytest.raises(MaxentError, match="inf, which is no class"):
        maxent.train(["x", "y", "z"], labels)
    for source in (labelled(["1", "2.5", "inf"]), pd.DataFrame({"text": ["x", "y"], "label": [1, math.inf]})):
        with pytest.raises(MaxentError, match="inf, which is no class"):
            read_corpus(source)


@pytest.mark.parametrize("labels", [pd.cut([1, 9], [0, 5, 10]), pd.PeriodIndex(["2024-01", "2024-02"], freq="M")])
def test_pandas_s_intervals_and_periods_are_labels(labels):
    frame = pd.DataFrame({"text": ["x", "y"], "label": labels})
    assert read_corpus(frame).labels == list(map(str, labels))


@pytest.mark.parametrize(
    "column", [[{"a": "x", "b": ["y"]}] * 4, [b"x"] * 4, pl.Series([["a", "b"]] * 4, dtype=pl.Array(pl.String, 2))]
)
def test_polars_columns_that_are_not_used_do_no_harm(column):
    frame = pl.DataFrame({"text": ["good", "bad"] * 2, "label": ["a", "b"] * 2, "other": column})
    assert maxent.train(read_corpus(frame).take([3, 2, 1, 0]), l2=0.1).predict(frame) == ["a", "b"] * 2


def test_a_file_of_mostly_empty_texts_is_reported(saved):
    with pytest.warns(MaxentWarning, match="text is empty in 3 of 4 rows: 2, 3, 4"):
        read_corpus(saved("a.csv", "text,label\nx y,a\n,b\n ,a\n,b\n"))
