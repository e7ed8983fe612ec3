import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from maxent import limits
from maxent.corpus.corpus import corpus_from_table
from maxent.corpus.options import Reading
from maxent.corpus.reading import read_batches, read_corpus
from maxent.corpus.tables.columns import choose_text
from maxent.errors import MaxentError, MaxentWarning
from maxent.labels import check_label_count, clean_label, look_alikes

PROSE = [f"message number {n} about a card" for n in range(8)]
KINDS = ["a", "b"] * 4
IDS = [str(n) for n in range(8)]


@pytest.mark.parametrize(
    ("columns", "text", "label"),
    [
        ({"id": IDS, "Review": PROSE, "sentiment": KINDS, "channel": KINDS}, "Review", "sentiment"),
        ({"id": IDS, "x": PROSE, "y": KINDS}, "x", "y"),
        ({"title": PROSE, "text": PROSE, "label": KINDS, "topic": KINDS}, "text", "label"),
        ({"y": KINDS, "x": [f"送餐速度很快{n}" for n in IDS]}, "x", "y"),
        ({"name": list("stuvwxyz"), "gender": KINDS}, "name", "gender"),
    ],
)
def test_columns_that_leave_no_doubt_are_chosen_and_reported(columns, text, label):
    corpus = read_corpus(pa.table(columns))
    assert (corpus.text, corpus.label) == ((text,), label)
    assert corpus.notes == (f"Text is from column '{text}'.", f"Labels are from column '{label}'.")


@pytest.mark.parametrize(
    ("columns", "flag"),
    [
        ({"subject": PROSE, "body": PROSE, "queue": KINDS}, "--text"),
        ({"title": PROSE, "details": PROSE, "queue": KINDS}, "--text"),
        ({"verb": list("stuvwxyz"), "noun": list("stuvwxyz"), "label": KINDS}, "--text"),
        ({"text": PROSE, "team": KINDS, "channel": KINDS}, "--label"),
        ({"text": PROSE, "topic": KINDS, "sentiment": KINDS}, "--label"),
        ({"text": PROSE, "id": IDS}, "--label"),
    ],
)
def test_doubt_lists_the_columns_and_the_flag(columns, flag):
    with pytest.raises(MaxentError, match=f"It has: {', '.join(columns)}.*{flag}"):
        read_corpus(pa.table(columns))


def test_names_match_regardless_of_case_and_spaces_and_texts_are_joined():
    table = pa.table({" Subject": ["a", None], "BODY": ["b", "c"], "Queue": ["x", "y"]})
    assert read_corpus(table, text=["subject", "body "], label="queue").texts == ["a\nb", "\nc"]
    with pytest.raises(MaxentError, match="no column 'label'"):
        read_corpus(table, text="body", label="label")
    with pytest.raises(MaxentError, match="both text and label"):
        read_corpus(table, text="body", label="body")


def test_a_text_column_with_no_text_is_refused():
    with pytest.raises(MaxentError, match="column text is empty"):
        read_corpus(pa.table({"text": ["", None], "label": ["a", "b"]}))


def test_a_model_s_columns_are_preferred_when_present():
    table = pa.table({"Subject": PROSE, "text": PROSE})
    assert choose_text(table, Reading(), "t", prefer=["subject"]) == ("Subject",)
    assert choose_text(table, Reading(), "t", prefer=["body"]) == ("text",)
    assert choose_text(table, Reading(text="text"), "t", prefer=["subject"]) == ("text",)


def test_a_model_s_column_name_above_one_column_is_not_taken_for_text(saved):
    (table,) = read_batches(saved("a.csv", "ticket\nmy card is lost\n"), Reading())
    with pytest.raises(MaxentError, match="whether 'ticket' is a header"):
        choose_text(table, Reading(), "a.csv", prefer=["ticket"])


def test_rows_without_a_label_are_left_out_and_the_rest_keep_their_numbers():
    table = pa.table({"text": list("wxyz"), "label": [" cafe\u0301 ", "\u00a0", None, "café"]})
    with pytest.warns(MaxentWarning, match="left out 2 rows with no label in 'label': 12, 13"):
        corpus = corpus_from_table(table, Reading(), "t", first_row=11)
    assert (corpus.labels, corpus.texts, corpus.rows.tolist()) == (["café", "café"], ["w", "z"], [11, 14])
    part = corpus.take(np.array([1]))
    assert (len(part), part.texts, part.rows.tolist(), len(corpus.take([]))) == (1, ["z"], [14], 0)


def test_labels_that_look_alike_are_reported_together_and_kept_apart():
    labels = ["Spam", "spam.", "ｓｐａｍ", "ham", "1.10", "1.1"]
    assert look_alikes(labels) == [["Spam", "spam.", "ｓｐａｍ"]]
    with pytest.warns(MaxentWarning, match="'Spam' and 'spam.' and 'ｓｐａｍ'"):
        assert read_corpus(pa.table({"text": labels, "label": labels})).labels == labels


def test_labels_from_python_are_cleaned():
    given = [" a ", "", None, float("nan"), pd.NA, np.int64(3), 2.0, 2.5, True, np.str_("NA")]
    assert list(map(clean_label, given)) == ["a", None, None, None, None, 3, 2, "2.5", "True", "NA"]


def test_an_id_column_is_called_one():
    ids = [f"T{n}" for n in range(300)]
    with pytest.raises(MaxentError, match=r"column 'ticket': 300 different labels.*id column"):
        read_corpus(pa.table({"text": ids, "ticket": ids}), label="ticket")


def test_labels_past_the_limit_are_refused():
    check_label_count(range(limits.LABELS), 10**6, "t")
    with pytest.raises(MaxentError, match="the limit is"):
        check_label_count(range(limits.LABELS + 1), 10**6, "t")


def test_several_labels_in_a_cell_or_in_columns(saved):
    path = saved("a.csv", "text,tags,red,big\nx,red| big,1,1\ny,big,0,TRUE\nz,old,,0\n")
    assert read_corpus(path, label_separator="|").labels == [("red", "big"), ("big",), ("old",)]
    with pytest.warns(MaxentWarning, match="1 blank cell"):
        corpus = read_corpus(path, label=["red", "big"])
    assert (corpus.multilabel, corpus.labels) == (True, [("red", "big"), ("big",), ()])
    with pytest.raises(MaxentError, match="row 1: column 'tags' holds"):
        read_corpus(path, label=["red", "tags"])


def test_labels_and_options_load_without_pyarrow():
    code = "import sys, maxent.labels, maxent.corpus.options; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
