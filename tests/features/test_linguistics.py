"""The features that go through NLTK. Those that need its data skip without it."""

import subprocess
import sys

import nltk
import pytest
from features.plain import predicates

import maxent


def needs(resource):
    for name in (resource, f"{resource}.zip"):
        try:
            return nltk.data.find(name)
        except LookupError:
            continue
    pytest.skip(f"needs NLTK's {resource}")


def unigrams(text, name="words", **options):
    return list(predicates({name: {"ngrams": [1, 1]} | options}, [text])[0])


def test_stemming():
    assert unigrams("Running runs generously", stem="english") == ["run", "generous"]
    assert unigrams("Häuser", stem="german") == ["haus"]
    with pytest.raises(maxent.MaxentError, match="Did you mean 'english'"):
        unigrams("a", stem="englsh")


def test_the_named_tokenisers():
    assert unigrams("It didn't. Go.", tokeniser="treebank") == ["it", "did", "n't", ".", "go"]
    assert unigrams("@Bo #yay :-)", tokeniser="tweet") == ["@bo", "#yay", ":-)"]
    assert unigrams("a-b  c,", tokeniser="whitespace") == ["a-b", "c,"]


@pytest.mark.parametrize("tokeniser", [None, "treebank", "tweet", "whitespace"])
def test_negation_works_under_every_tokeniser(tokeniser):
    found = predicates({"negation": {"tokeniser": tokeniser}}, ["I don't care but you cannot go"])
    assert found == [{"care": 1, "go": 1}]


def test_stop_words_are_kept_in_the_model(tmp_path):
    needs("corpora/stopwords")
    assert unigrams("The cat is on a mat", stop_words="english") == ["cat", "mat"]
    model = maxent.train(["the cat", "a dog"], ["c", "d"], features=[{"words": {"stop_words": "english"}}], l2=1)
    model.save(tmp_path / "model")
    assert b'"ourselves"' in (tmp_path / "model").read_bytes()
    assert maxent.load(tmp_path / "model").classify("the a").status == "no_evidence"


def test_lemmas():
    needs("corpora/wordnet")
    assert unigrams("Geese were flying", lemmas=True) == ["goose", "be", "fly"]


@pytest.mark.parametrize("options", [{}, {"tokeniser": None}])
def test_parts_of_speech(options, tmp_path):
    needs("taggers/averaged_perceptron_tagger_eng")
    assert unigrams("The dog barked", "pos", **options) == ["DT", "NN", "VBD"]
    texts = ["The dog barked.", "Why don't you go?"] * 2
    model = maxent.train(texts, ["tell", "ask"] * 2, features=[{"pos": options}], l2=1)
    model.save(tmp_path / "model")
    assert maxent.load(tmp_path / "model").predict_proba(texts) == pytest.approx(model.predict_proba(texts))
    spans = {each.feature: each.spans for each in model.explain(texts[0]).contributions}
    assert spans["pos=DT NN"] == ((0, 7),)


def test_a_stem_is_placed_on_its_word_past_the_stop_words():
    features = [{"words": {"stem": "english", "stop_words": ["the"]}}]
    model = maxent.train(["the dogs", "the cats"], ["d", "c"], features=features, l2=1)
    assert model.explain("The  Dogs").contributions[0].spans == ((5, 9),)


MISSING_DATA = """
import nltk, maxent
nltk.data.path.clear()
for feature in {"words": {"stop_words": "english"}}, {"words": {"lemmas": True}}, "pos":
    try:
        maxent.train(["a b", "c d"], ["x", "y"], features=[feature], l2=1)
    except maxent.MaxentError as error:
        print(error)
"""


def test_missing_data_gives_the_command_that_installs_it():
    """In a process of its own, because NLTK remembers data that it has found."""
    run = subprocess.run([sys.executable, "-c", MISSING_DATA], capture_output=True, text=True)
    commands = [line.partition("Install it with: ")[2] for line in run.stdout.splitlines()]
    packages = ["stopwords", "wordnet", "averaged_perceptron_tagger_eng"]
    assert commands == [f"python -m nltk.downloader {package}" for package in packages], run.stderr
