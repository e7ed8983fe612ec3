"""Turkish capitals give what their small letters give."""

import pytest

import maxent

TEXTS, LABELS = ["iyi", "iyi ürün", "kırık", "kırık ürün"], ["good", "good", "bad", "bad"]


@pytest.mark.parametrize(("capitals", "small"), [("İyi", "iyi"), ("KIRIK", "kırık"), ("I\u0307YI\u0307", "iyi")])
def test_capitals_are_classified_as_small_letters_are(capitals, small):
    model = maxent.train(TEXTS, LABELS)
    assert model.classify(capitals) == pytest.approx(model.classify(small))
    assert model.decide([capitals, small]).status == ["ok", "ok"]


def test_an_explanation_points_at_the_capitals_as_they_were_written():
    explanation = maxent.train(TEXTS, LABELS).explain("İYİ ama KIRIK")
    spans = {each.feature: list(each.spans) for each in explanation.contributions}
    assert (spans["words=iyi"], spans["words=kirik"]) == ([(0, 3)], [(8, 13)])


@pytest.mark.parametrize("lowercase", [True, False])
def test_a_stop_word_matches_its_capitals(lowercase):
    model = maxent.train(TEXTS, LABELS, features=[{"words": {"stop_words": ["KIRIK", "İYİ"], "lowercase": lowercase}}])
    assert model.decide(["kırık", "iyi"]).status == ["no_evidence"] * 2


def test_the_version_of_the_tokeniser_is_no_option():
    with pytest.raises(maxent.MaxentError, match="unknown key 'tokeniser_version'"):
        maxent.train(TEXTS, LABELS, features=[{"words": {"tokeniser_version": 1}}])
