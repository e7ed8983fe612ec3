"""Normalising gives Python's result, but never leaves Python a long run of marks to sort."""

import sys
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import maxent
from maxent._util.unicode import normal_form

FORMS = ["NFC", "NFD", "NFKC"]
MARKS = "\u0301\u0316\u0323\u0344\u0345\u05b0\u0f73\u3099\uff9e"


@given(st.lists(st.text(MARKS, min_size=30) | st.text(f"{MARKS}aệ≮😀か\u200d\u1100\u1161\u09c7\u09be") | st.text()))
def test_it_gives_pythons_result(pieces):
    text = "".join(pieces)
    assert [normal_form(text, form) for form in FORMS] == [unicodedata.normalize(form, text) for form in FORMS]


@pytest.fixture
def disorder(monkeypatch):
    """For each text that Python is asked to normalise, how many of its marks follow one that they should precede."""
    counts, normalize = [], unicodedata.normalize

    def counting(form, text):
        parts = "".join(normalize("NFKD" if "K" in form else "NFD", character) for character in text)
        counts.append(sum(left > right > 0 for left, right in pairwise(map(unicodedata.combining, parts))))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", counting)
    return counts


def test_every_character_that_is_only_marks_is_sorted_beforehand(request):
    characters = map(chr, range(sys.maxunicode + 1))
    marks = [each for each in characters if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])]
    disorder = request.getfixturevalue("disorder")
    normal_form("a" + "".join(marks) * 2, "NFKC")
    assert max(disorder) == 0


@pytest.mark.parametrize("run", ["\u0301\u0316" * 500, "\u0301\u200d\u0316" * 500], ids=["plain", "with joiners"])
def test_no_step_sorts_a_long_run_by_insertion(disorder, run):
    texts, labels = [f"a{run} up", "down"] * 2, [f"a{run}", "b"] * 2
    model = maxent.train(texts, labels, features=["words", {"regex": {"patterns": ["up"]}}], l2=1)
    assert model.explain(texts[0]).label == normal_form(labels[0])
    assert max(disorder) < 32
