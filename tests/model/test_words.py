"""Evidence by word adds up to the log-odds, and points into the text as it was written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maxent
from maxent._util.unicode import character_edge, characters
from maxent.errors import chance, percent

FAMILY, THUMB = "👨\u200d👩\u200d👧", "👍🏽"
PIECES = [
    "my",
    " ",
    "parcel",
    "Invoice",
    "n't",
    ", ",
    "好吃",
    "很",
    FAMILY,
    THUMB,
    "🇫🇷",
    "é",
    "e\u0301",
    "ﬁ",
    "\n",
    "<b>",
    "&amp;",
    "> ",
]
CHINESE = ["味道很好吃", "非常好吃，送餐很快", "好吃又便宜", "送餐太慢了", "太慢了，都凉了", "等了很久太慢"]


@pytest.fixture(scope="module", params=[None, ["html", "quotes"]], ids=str)
def model(messages, request):
    texts = [*messages[0], *CHINESE, f"{FAMILY} a", f"{THUMB} 🇫🇷 é"]
    return maxent.train(texts, messages[1] + ["sales"] * 3 + ["delivery"] * 5, l2=0.1, strip=request.param)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_words_add_up_and_no_character_is_split(model, text):
    explanation, edges = model.explain(text), {0}
    for each in characters(text):
        edges.add(max(edges) + len(each))
    pieces = [piece for piece, _ in explanation.highlights()]
    assert sum(each.contribution for each in explanation.words) == pytest.approx(explanation.log_odds, abs=1e-4)
    assert "".join(pieces) == text and {len("".join(pieces[:at])) for at in range(len(pieces))} <= edges
    assert all(abs(level) <= 1 for _, level in explanation.highlights())
    assert all(end in edges for each in explanation.words for span in each.spans for end in span)


def test_a_word_has_its_parts_and_half_of_each_pair():
    model = maxent.train(["aaaa bbbb", "cccc dddd"], ["x", "y"], l2=0.1)
    explanation = model.explain("AAAA bbbb")
    shares = {each.feature: each.contribution for each in explanation.contributions}
    own = sum(
        amount / (2 if "a" in name[6:].removeprefix("airs=") and "b" in name else 1)
        for name, amount in shares.items()
        if "a" in name.partition("=")[2]
    )
    assert next(each for each in explanation.words if each.word == "AAAA") == (
        "AAAA",
        pytest.approx(own),
        ((0, 4),),
        None,
    )
    assert not any(mark in str(explanation) for mark in ("=", "<", ">"))


def test_words_read_as_they_were_written(model):
    words = [each.word for each in model.explain(f"送餐太慢 My parcel hasn't come {FAMILY} my").words]
    assert {"送餐", "太慢", "My", "hasn't", FAMILY} <= set(words) and "my" not in words


def test_a_feature_that_names_a_text_column_is_highlighted_in_the_text(support):
    rows = [{"subject": "help", "body": row["text"]} for row in support[0]]
    model = maxent.train(rows, support[1], text=["subject", "body"], features=[{"words": {"column": "body"}}], l2=0.1)
    explanation = model.explain({"subject": "parcel", "body": "the parcel"})
    assert explanation.words[0].spans == ((11, 17),) and explanation.highlights()[-1] == ("parcel", 1.0)


def test_inspect_gives_words_with_their_parts_added_in(model):
    (first, *_) = words = model.inspect(5).words["delivery"]
    scores = dict(zip(model.labels, model.predict_proba([first.feature])[0], strict=True))
    assert (
        "parcel" in [each.feature for each in words] and max(scores, key=scores.get) == "delivery" and len(words) == 5
    )
    assert first.log_odds > model.inspect(1).strongest["delivery"][0].log_odds
    chinese = maxent.train(CHINESE, ["good"] * 3 + ["bad"] * 3, l2=0.1).inspect(3).words
    assert "好吃" in [each.feature for each in chinese["good"]] and not any(
        " " in each.feature for each in chinese["bad"]
    )


def test_inspect_keeps_features_that_are_no_words(support):
    rows = [row | {"channel": label} for row, label in zip(*support, strict=True)]
    model = maxent.train(rows, support[1], features=["words", {"category": {"column": "channel"}}], l2=1)
    assert model.inspect(3).words["sales"][0].feature == "category[channel]=sales"


def test_nothing_is_rounded_to_certainty():
    assert list(map(percent, (0.99996, 1, 0.0001, 0, 0.5))) == [">99.9%", "100.0%", "<0.1%", "0.0%", "50.0%"]
    assert chance(1.0) == ">99.9%" and [character_edge(f"a{FAMILY}b", at) for at in (1, 3, 5, 6, 9)] == [1, 1, 1, 6, 7]
