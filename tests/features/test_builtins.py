"""Each built-in function against a plain version of it."""

import itertools
import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from features.plain import made_up_texts, ngrams, predicates, tokens_of

import maxent
from maxent.features.function import FUNCTIONS

TEXTS = made_up_texts()


def words(text, shortest=1, longest=2):
    tokens = tokens_of(text)
    marked = ["<s>", *tokens, "</s>"] if tokens else []
    return (tokens if shortest == 1 else []) + ngrams(marked, max(shortest, 2), longest)


def chars(text, shortest=2, longest=5):
    return [gram for token in tokens_of(text) for gram in ngrams(f" {token} ", shortest, longest, "") if gram != " "]


def near(text, nearest, farthest):
    pairs = itertools.combinations(enumerate(tokens_of(text)), 2)
    return [(left, right) for (i, left), (j, right) in pairs if nearest <= j - i <= farthest]


def shapes(text):
    def shape(c):
        if not (c.isalnum() or unicodedata.category(c)[0] == "M"):
            return c
        return "d" if c.isnumeric() else "X" if c.isupper() else "x" if c.islower() else "o"

    return [re.sub(r"(.)\1{4,}", r"\1" * 4, "".join(map(shape, token))) for token in tokens_of(text, False)]


def negated(text, reach=5):
    found, left, previous = [], 0, ""
    for token in tokens_of(text):
        if token in ("not", "no", "never", "不") or (token == "t" and previous in ("'", "’")):
            left = reach
        elif token in (*".,;:!?", "but"):
            left = 0
        else:
            found += [token] if left > 0 and token not in ("'", "’") else []
            left -= 1
        previous = token
    return found


def edges(text, count, side):
    tokens = tokens_of(text)
    return [" ".join(tokens[:n] if side > 0 else tokens[-n:]) for n in range(1, min(count, len(tokens)) + 1)]


LEXICON = {"praise": ["good", "very good", "很好"], "any": ["GOOD", "bad"]}
CASES = [
    ("words", {}, words),
    ("words", {"ngrams": [3, 8]}, lambda text: words(text, 3, 8)),
    ("words", {"ngrams": [1, 3], "markers": False, "lowercase": False}, lambda t: ngrams(tokens_of(t, False), 1, 3)),
    (
        "words",
        {"ngrams": [1, 2], "markers": False, "stop_words": ["The", "a"]},
        lambda text: ngrams([token for token in tokens_of(text) if token not in ("the", "a")], 1, 2),
    ),
    ("chars", {}, chars),
    ("chars", {"ngrams": [1, 12]}, lambda text: chars(text, 1, 12)),
    ("chars", {"ngrams": [1, 1]}, lambda text: chars(text, 1, 1)),
    ("skipgrams", {"skip": 3}, lambda text: list(map(" ".join, near(text, 2, 4)))),
    ("word_pairs", {}, lambda text: [" ".join(sorted(pair)) for pair in near(text, 1, 4)]),
    ("prefixes", {}, lambda text: [w[:n] for w in tokens_of(text) for n in range(1, min(len(w), 4) + 1)]),
    ("suffixes", {"lengths": [2, 9]}, lambda t: [w[-n:] for w in tokens_of(t) for n in range(2, min(len(w), 9) + 1)]),
    ("shape", {"ngrams": [1, 2]}, lambda text: ngrams(shapes(text), 1, 2)),
    ("first_words", {"count": 3}, lambda text: edges(text, 3, 1)),
    ("last_words", {"count": 2}, lambda text: edges(text, 2, -1)),
    ("length", {"bins": [1, 9]}, lambda t: ["< 1" if not (n := len(tokens_of(t))) else "[1, 9)" if n < 9 else "≥ 9"]),
    ("negation", {}, negated),
    ("negation", {"reach": 1}, lambda text: negated(text, 1)),
    (
        "regex",
        {"patterns": {"number": r"\d+", "coffee": "CAFÉ"}, "ignore_case": True},
        lambda text: ["number"] * len(re.findall(r"\d+", text)) + ["coffee"] * text.count("caf"),
    ),
    (
        "lexicon",
        {"entries": LEXICON},
        lambda text: [
            name
            for gram in ngrams(tokens_of(text), 1, 2)
            for name, phrases in LEXICON.items()
            if gram.split() in map(tokens_of, phrases)
        ],
    ),
    (
        "conjunction",
        {"features": ["first_words", "words", "last_words"]},
        lambda t: list(map(" & ".join, itertools.product(edges(t, 1, 1), words(t), edges(t, 1, -1)))),
    ),
]
TESTED_APART = {"category", "number", "fields", "pos", "embedding"}


def test_every_built_in_has_a_case():
    assert {name for name, _, _ in CASES} | TESTED_APART == set(FUNCTIONS)


@pytest.mark.parametrize(("name", "options", "plain"), CASES)
def test_a_function_of_text_matches_its_plain_twin(name, options, plain):
    wanted = [Counter(plain(text)) for text in TEXTS]
    assert sum(map(len, wanted)) > 10
    assert predicates({name: options}, TEXTS) == wanted
    assert [predicates({name: options}, [text])[0] for text in TEXTS] == wanted
    if name != "conjunction":
        rows = [{"text": "other", "title": text} for text in TEXTS]
        assert predicates({name: options | {"column": "title"}}, rows) == wanted


@pytest.mark.parametrize(("name", "options"), [case[:2] for case in CASES])
def test_a_function_survives_saving_and_explains_itself(name, options, tmp_path):
    labels = ["abc"[i % 3] for i in range(len(TEXTS))]
    model = maxent.train(TEXTS * 2, labels * 2, features=[{name: options}], l2=1)
    model.save(tmp_path / "model")
    loaded = maxent.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-6)
    placed = 0
    for text in TEXTS[:25]:
        explanation = loaded.explain(text)
        assert sum(each.contribution for each in explanation.contributions) == pytest.approx(
            explanation.log_odds, abs=1e-4
        )
        spans = [span for each in explanation.contributions for span in each.spans]
        assert all(0 <= start < end <= len(text) for start, end in spans)
        placed += len(spans)
    assert placed or name == "length"


def column(*cells):
    return [{"x": cell} for cell in cells]


def test_a_category_is_the_whole_cell_as_it_would_stand_in_a_file():
    found = predicates({"category": {"column": "x"}}, column(" New York ", "cafe\u0301", 3, 3.0, "03", None, ""))
    assert found == [{"New York": 1}, {"café": 1}, {"3": 1}, {"3": 1}, {"03": 1}, {}, {}]
    assert predicates({"category": {"column": "x"}}, column(np.float32(3), np.float32("nan"))) == [{"3": 1}, {}]
    assert predicates({"category": {"column": "X", "lowercase": True}}, column("Web")) == [{"web": 1}]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, [{"value": -1}, {"value": 1}]),
        ({"scale": "range"}, [{"value": 0}, {"value": 1}]),
        ({"scale": "none"}, [{"value": 3}, {"value": 300}]),
        ({"scale": [100, 2]}, [{"value": -48.5}, {"value": 100}]),
        ({"bins": [3, 10]}, [{"[3, 10)": 1}, {"≥ 10": 1}]),
        ({"bins": 2}, [{"< 300": 1}, {"≥ 300": 1}]),
    ],
)
def test_a_number_is_scaled_or_binned(options, wanted):
    found = predicates({"number": {"column": "x"} | options}, column(3, "300", None, ""))
    assert found == [*wanted, {"missing": 1}, {"missing": 1}]


@pytest.mark.parametrize("cell", ["1,200", "12 kg", float("inf"), 10**400, [1, 2]])
def test_a_cell_that_is_no_number_is_refused_with_its_row(cell):
    with pytest.raises(maxent.MaxentError, match="Row 2: column 'x' holds"):
        predicates({"number": {"column": "x"}}, column(1, cell))


def test_fields_are_ready_made_features():
    rows = [{"size": 2.5, "colour": "red", "new": True, "old": False, "gone": None}, {}]
    assert predicates("fields", rows) == [{"size": 2.5, "colour=red": 1, "new": 1}, {}]
    assert predicates({"fields": {"column": "x"}}, column(["a", "a"], {"b": 2}, None)) == [{"a": 2}, {"b": 2}, {}]


@pytest.mark.parametrize("cell", [{"a": float("nan")}, "a b", 7])
def test_unusable_fields_are_refused_with_their_row(cell):
    with pytest.raises(maxent.MaxentError, match="row 2"):
        predicates({"fields": {"column": "x"}}, column({"a": 1}, cell))


def test_a_conjunction_joins_columns_and_multiplies_values():
    rows = [{"verb": "Eat", "prep": "with", "n": 3, "m": 5}, {"verb": "go", "prep": None, "n": 1, "m": 2}]
    numbers = [{"number": {"column": name, "scale": "none"}} for name in "nm"]
    found = predicates({"conjunction": {"columns": ["verb", "prep"], "lowercase": True}}, rows)
    assert found == [{"eat & with": 1}, {}]
    found = predicates({"conjunction": {"columns": ["verb"], "features": numbers}}, rows)
    assert found == [{"Eat & value & value": 15}, {"go & value & value": 2}]


def test_a_conjunction_learns_what_its_parts_cannot():
    rows, labels = [{"a": a, "b": b} for a in "01" for b in "01"] * 5, ["same", "other", "other", "same"] * 5
    model = maxent.train(rows, labels, features=[{"conjunction": {"columns": ["a", "b"]}}], l2=0.1)
    assert model.predict(rows) == labels
    assert model.explain(rows[1]).contributions[0].feature == "a & b=0 & 1"


def test_a_conjunction_that_would_be_huge_is_refused():
    with pytest.raises(maxent.MaxentError, match="Join smaller functions"):
        predicates({"conjunction": {"features": ["words", "chars"]}}, ["some words " * 5000])


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("; a comment\ngood\nvery good\n\n", {"nice": 3}),
        ("word,category\r\ngood,praise\r\nvery,degree\r\n", {"praise": 2, "degree": 1}),
        ("\ufeffgood\t2\nvery good\t-0.5\n", {"score": 3.5}),
        ("token;valence\ngood;1,5\nvery;1e1\n", {"score": 13}),
        (",score,word\n,2,good\n", {"score": 4}),
    ],
)
def test_a_lexicon_is_read_from_a_file(content, wanted, tmp_path):
    (path := tmp_path / "nice.txt").write_bytes(content.encode())
    assert predicates({"lexicon": {"file": path}}, ["Good, very good"]) == [wanted]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("good\t1\nbad\tl\nfine\t2\n", "'bad' has 'l' where other lines have a number"),
        ("bad\tn/a\ngood\t1\nfine\t2\n", "'bad' has 'n/a'"),
        ('"good,1\nbad,2\n', "Check its quotes"),
        ("good\t1\t2\nbad\t1\t3\n", "has 3 values"),
        ("# nothing\n", "no phrases"),
        ("word " * 100, "one phrase a line"),
    ],
)
def test_a_doubtful_lexicon_is_refused(content, message, tmp_path):
    (path := tmp_path / "list.txt").write_text(content)
    with pytest.raises(maxent.MaxentError, match=message):
        predicates({"lexicon": {"file": path}}, ["good"])


def test_a_score_that_another_phrase_overrides_is_reported():
    lexicon = {"scores": {"Good": 2, "good": 2, "not good": -2}, "stop_words": ["not"]}
    with pytest.warns(maxent.MaxentWarning, match="'Good' and 'not good' have the same tokens"):
        maxent.train(["good", "bad"], ["+", "-"], features=[{"lexicon": lexicon}], l2=1)


def test_a_model_needs_its_lexicon_file_no_more(tmp_path):
    (path := tmp_path / "nice.txt").write_text("good\nlovely\n")
    model = maxent.train(["good", "bad"] * 3, ["+", "-"] * 3, features=[{"lexicon": {"file": path}}], l2=0.1)
    model.save(tmp_path / "model")
    path.unlink()
    assert maxent.load(tmp_path / "model").predict(["lovely", "awful"]) == ["+", "-"]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["wrods"], "Did you mean 'words'"),
        ([{"words": {"ngram": [1, 2]}}], "unknown key 'ngram'. Did you mean 'ngrams'"),
        ([{"words": {"ngrams": [2, 1]}}], "shortest and the longest"),
        ([{"words": {"ngrams": 2}}], "ngrams is 2"),
        ([{"words": {"ngrams": [2]}}], "ngrams is .*too few values"),
        ([{"chars": {"ngrams": [1, 500]}}], "from 1 to 12"),
        ([{"words": [1, 2]}], "must be named"),
        ([{"words": None, "ngrams": [1, 2]}], "several keys"),
        (["words", "words"], "listed twice"),
        ([], "features is empty"),
        (["category"], "'column' is missing"),
        ([{"category": {"column": "channel"}}], "no column 'channel'"),
        ([{"regex": {"patterns": ["("]}}], "not a regular expression"),
        ([{"regex": {"patterns": ["a{99999999999999}"]}}], "not a regular expression"),
        ([{"regex": {"patterns": ["(?u)(?a)x"]}}], "not a regular expression"),
        ([{"regex": {"patterns": ["(" * 2000 + ")" * 2000]}}], "not a regular expression"),
        ([{"number": {"column": "x", "bins": 3, "scale": "range"}}], "either scaled or put in bins"),
        ([{"lexicon": {"file": "absent.txt"}}], "absent.txt"),
        ([{"lexicon": {"entries": {"a": []}}}], "no phrases"),
        ([{"conjunction": {"columns": ["a"]}}], "from 2 to 8"),
        ([{"conjunction": {"features": ["words", {"conjunction": {"columns": ["a", "b"]}}]}}], "cannot hold another"),
        ([{"words": {"tokeniser": "twet"}}], "Did you mean 'tweet'"),
        ([len], "needs the decorator"),
        ([{"words": {"min_count": 50}}], "No feature is left"),
    ],
)
def test_a_mistake_in_the_features_is_explained(features, message):
    with pytest.raises(maxent.MaxentError, match=message):
        maxent.train(["a b", "c d"], ["x", "y"], features=features, l2=1)


def test_a_dict_without_the_column_of_fields_is_read_as_it_would_be_alone():
    nested = [{"ready": {"colour": colour}} for colour in ("red", "blue") * 5]
    model = maxent.train(nested, ["warm", "cool"] * 5, features=[{"fields": {"column": "ready"}}], l2=0.1)
    together = model.predict_proba([{"colour": "red"}, nested[0]])
    assert together[0].tolist() == together[1].tolist() == model.predict_proba([{"colour": "red"}])[0].tolist()
    assert together[0, model.labels.index("warm")] > 0.9
