"""Which documents are taken for near-copies."""

import numpy as np
import pytest
from training.corpora import topical

from maxent.data.documents import as_documents
from maxent.features import duplicates

TEXTS, _ = topical(600, words=4000, length=12)
SIGNATURE = (
    "\n-- \nKind regards, the customer care team. This message is confidential and meant for its addressee alone."
)


def groups_of(texts, share=1.0, threads=1):
    return duplicates.group_copies(duplicates.shingles_of(as_documents(texts), share, threads)).tolist()


def changed(text, position):
    words = text.split()
    words[position % len(words)] = "otherwise"
    return " ".join(words)


COPIES = {
    "a ticket number": lambda text, i: f"{text} Ticket #{7919 * i}",
    "a time stamp": lambda text, i: f"[2024-03-{i % 28} 14:{i % 60}:07] {text}",
    "a changed word": changed,
    "a prefix": lambda text, i: f"Fwd: Re: {text.upper()}",
    "a stock reply": lambda text, i: f"Any update on this?\n> {text}",
    "a long reply": lambda text, i: " ".join(topical(3, words=4000, length=12, seed=i + 1)[0]) + f"\n> {text}",
}


@pytest.mark.parametrize("kind", COPIES)
def test_each_row_is_grouped_with_its_copy_and_nothing_else(kind):
    copies = [COPIES[kind](text, i) for i, text in enumerate(TEXTS[:200])]
    assert groups_of(TEXTS + copies) == [*range(600), *range(200)]


def test_copies_are_found_under_different_signatures():
    other = "\nSent from my phone, so please excuse the typing and the short answer"
    assert groups_of([text + SIGNATURE for text in TEXTS] + [text + other for text in TEXTS]) == [*range(600)] * 2


@pytest.mark.parametrize("rows", [4, 30, 600])
def test_a_signature_or_a_template_chains_nothing(rows):
    assert groups_of([text + SIGNATURE for text in TEXTS[:rows]]) == list(range(rows))
    template = "Dear support team, I am writing to you about this matter: {}. I look forward to your answer."
    assert groups_of([template.format(text) for text in TEXTS[:rows]]) == list(range(rows))


@pytest.mark.parametrize("rows", [20, 600])
def test_a_row_that_is_only_the_signature_joins_one_other_at_most(rows):
    assert np.bincount(groups_of([SIGNATURE] + [text + SIGNATURE for text in TEXTS[:rows]])).max() <= 2


def test_a_form_with_one_word_filled_in_is_not_one_message():
    words = sorted({word for text in TEXTS for word in text.split()})[:300]
    assert groups_of([f"I would like to report a problem with my {word} today" for word in words]) == list(range(300))


def test_a_long_thread_and_a_mailing_are_one_group_each():
    thread = [" > ".join(TEXTS[depth::-1]) for depth in range(30)]
    mailing = [changed(" ".join(TEXTS[50:52]), 1).replace("otherwise", "x" * (i + 1)) for i in range(40)]
    assert groups_of(thread + mailing + TEXTS[100:200]) == [0] * 30 + [30] * 40 + list(range(70, 170))


def test_chinese_copies_are_found():
    texts = ["送餐速度太慢了,等了两个小时饭都凉了", "味道很好,分量也足,下次还会再点", "包装破了,汤洒得到处都是"]
    copies = ["回复:" + texts[0], texts[1].replace("很好", "不错"), texts[2] + " 订单号 8841"]
    assert groups_of(texts + copies) == [0, 1, 2] * 2


def test_numbers_count_where_they_are_what_the_rows_say():
    readings = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(1000, size=(20, 8))]
    assert groups_of([f"reading {each}" for each in readings] + [f"Re: reading {readings[3]}"]) == [*range(20), 3]


def test_exact_copies_are_found_across_case_width_composition_and_spacing():
    texts = ["Café  noir", "Straße", " cafe\u0301\tNOIR\u00a0\n", "ＳＴＲＡＳＳＥ", "cafe noir", "", " ", "\ud800"]
    assert groups_of(texts) == [0, 1, 0, 1, 4, 5, 5, 7]


def test_a_sample_of_the_shingles_finds_long_copies_on_any_number_of_threads():
    long = [" ".join(TEXTS[i : i + 10]) for i in range(0, 600, 10)]
    texts = (long + [changed(text, 40) for text in long]) * 4
    assert groups_of(texts, 0.25) == groups_of(texts, 0.25, threads=3) == [*range(60)] * 8


def test_any_number_of_rows_that_differ_in_a_number_are_one_group():
    assert groups_of([f"{text} ticket #{i}" for i in range(200) for text in TEXTS[:3]]) == [0, 1, 2] * 200
