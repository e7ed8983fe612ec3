import os
import random
import sys
import unicodedata

import numba
import pytest
from features.plain import made_up_texts, tokens_of
from hypothesis import given, settings, strategies

from maxent.features.text.characters import kind_of
from maxent.features.text.tokeniser import tokenise

# Characters that combine, fold, expand or vanish, among which the interesting cases lie.
AWKWARD = (
    "aeZ1 \0\2\3\t\x85\u00a0\u00ad\u00a8ßẞİıI\u0307ǰΣςͅ\u0301\u0323\u200b\u200d\ufe0f"
    "Ⱥﬁﷺ㍿ｶﾞか\u3099ᄀ\u1161\u11a8가ㅏกำ中👍\ud800\udfff"
)


def tokenised(texts, case="folded"):
    tokens = tokenise(texts, case)
    assert tokens.sizes.tolist() == [len(tokens.of(i)) for i in range(len(texts))]
    return [tokens.of(i) for i in range(len(texts))]


def expected(texts, lowercase=True):
    """Which letters stand alone is a list, not a rule, so the twin borrows it."""
    return [tokens_of(text, lowercase, lambda letter: kind_of(letter) == "single") for text in texts]


@pytest.mark.skipif(os.environ["NUMBA_BOUNDSCHECK"] == "0", reason="this run tries the code that ships")
def test_kernels_run_with_bounds_checks():
    assert numba.config.BOUNDSCHECK


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Vitamin C, 2x!", "vitamin c , 2x !"),
        ("किताब अच्छी है", "किताब अच्छी है"),
        ("很好ok", "很 好 ok"),
        ("ok👍❤\ufe0f", "ok 👍 ❤"),
        ("Cafe\u0301 ＡＢ ﬁn STRAßE", "café ab fin strasse"),
        ("İyi iyi i\u0307yi I\u0307YI KIRIK kırık", "iyi iyi iyi iyi kirik kirik"),
        ("ที่ดี", "ที่ ดี"),
        ("한국어 좋아", "한국어 좋아"),
        ("soft\u00adhyphen a\u200bb", "softhyphen a b"),
        ("a\ud800b", "a \ufffd b"),
        ("\2\3\0", ""),
    ],
)
def test_examples(text, tokens):
    assert tokenised([text]) == [tokens.split()]


def test_texts_in_many_scripts_match_the_plain_tokeniser():
    texts = made_up_texts()
    assert tokenised(texts) == list(map(tokens_of, texts))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(strategies.lists(strategies.text(strategies.characters(exclude_categories=()), max_size=20), max_size=4))
def test_arbitrary_unicode_matches_the_plain_tokeniser(texts):
    assert tokenised(texts) == expected(texts)


@pytest.mark.parametrize("case", ["folded", "kept"])
def test_awkward_neighbours_match_the_plain_tokeniser(case):
    chance = random.Random(0)
    texts = ["".join(chance.choices(AWKWARD, k=chance.randint(0, 6))) for _ in range(6000)]
    assert tokenised(texts, case) == expected(texts, case == "folded")


def test_every_character_that_folds_or_decomposes_matches_in_each_of_its_forms():
    characters = [c for c in map(chr, range(sys.maxunicode)) if unicodedata.decomposition(c) or c.casefold() != c]
    texts = [f"a{form}" for c in characters for form in (c, unicodedata.normalize("NFD", c))]
    assert tokenised(texts) == expected(texts)


def test_a_token_lies_where_its_text_is():
    chance = random.Random(1)
    for text in ["".join(chance.choices(AWKWARD, k=6)) for _ in range(1500)]:
        tokens = tokenise([text])
        for token, place in zip(tokens.of(0), tokens.spans[1:-1], strict=True):
            assert place[0] >= 0, (text, token)
            source = "".join(expected([text[place[0] : place[1]]])[0])
            assert unicodedata.normalize("NFD", token) in unicodedata.normalize("NFD", source), (text, token)


def test_a_long_run_of_marks_stays_in_one_token():
    assert tokenise(["a" + "\u0301\u0323" * 100_000]).sizes.tolist() == [1]
