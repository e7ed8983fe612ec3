"""Models from before I, İ and ı were folded together keep the folding that they were trained with.

`python tests/model/test_tokeniser_1.py` wrote the files, with a maxent whose tokeniser was version 1.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import maxent

FOLDER = Path(__file__).with_name("tokeniser_1")
TEXTS = ["iyi ürün", "İyi ılık", "sık sık iyi", "İzmir iyi mi", "kırık ürün", "KIRIK değil", "hiç kırık mı", "ışık yok"]
ROWS, LABELS = [{"text": text, "city": text.split()[0]} for text in TEXTS] * 2, (["iyi"] * 4 + ["kırık"] * 4) * 2
ASKED = [{"text": text, "city": text.split()[0]} for text in ("İyi", "iyi", "KIRIK", "kırık", "IŞIK MI", "ılık mı")]
NEW = [{"text": "ILIK ışık", "city": "ILIK"}, {"text": "İYİ sıcak", "city": "İYİ"}] * 2, ["kırık", "iyi"] * 2


@maxent.feature
def own_tokens(doc):
    return doc.tokens


@maxent.joint_feature
def names_the_label(doc, label):
    return {"named": label in doc.tokens}


@maxent.candidates
def broken_if_dark(doc):
    return ["kırık"] if "ışık" in doc.tokens else None


MODELS = {
    "default": {},
    "options": {
        "features": [
            {"words": {"stop_words": ["mı"], "lowercase": False}},
            {"words": {"tokeniser": "whitespace", "stem": "english"}},
            {"lexicon": {"scores": {"kırık": -1, "İyi": 2}}},
            {"negation": {"negators": ["ılık"]}},
            {"category": {"column": "city", "lowercase": True}},
            {"conjunction": {"columns": ["city"], "features": ["words"], "lowercase": True}},
        ]
    },
    "plugins": {"features": [own_tokens, names_the_label], "candidates": broken_if_dark},
}


def load(path):
    return maxent.load(path, plugins=[own_tokens, names_the_label, broken_if_dark])


def make():
    expected = {}
    for name, keys in MODELS.items():
        maxent.train(ROWS, LABELS, l2=0.1, **keys).save(FOLDER / f"{name}.maxent")
        expected[name] = load(FOLDER / f"{name}.maxent").predict_proba(ASKED).tolist()
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


@pytest.mark.parametrize("name", MODELS)
def test_an_old_file_gives_its_old_probabilities_however_it_is_passed_on(name, tmp_path):
    old, expected = load(FOLDER / f"{name}.maxent"), json.loads((FOLDER / "expected.json").read_text())[name]
    old.save(tmp_path / "again.maxent")
    for model in (old, load(tmp_path / "again.maxent"), pickle.loads(pickle.dumps(old))):
        np.testing.assert_allclose(model.predict_proba(ASKED), expected, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_an_old_model_keeps_its_folding_through_update_and_shrink(name, tmp_path):
    old = load(FOLDER / f"{name}.maxent")
    for model in (old.update(*NEW), old.shrink("50kB"), old.shrink("50kB", ROWS, LABELS)):
        model.save(tmp_path / "new.maxent")
        probabilities = load(tmp_path / "new.maxent").predict_proba(ASKED)
        np.testing.assert_allclose(probabilities, model.predict_proba(ASKED), atol=1e-6)
        assert probabilities[2, 0] != probabilities[3, 0]


def test_classify_and_explain_use_the_old_folding():
    model = load(FOLDER / "default.maxent")
    texts = [row["text"] for row in ASKED]
    one_by_one = [model.classify(text).probability for text in texts]
    np.testing.assert_allclose(one_by_one, model.predict_proba(texts).max(axis=1), atol=1e-6)
    spans = {each.feature: each.spans for each in model.explain("çok İyi kırık").contributions}
    assert (list(spans["words=i\u0307yi"]), list(spans["words=kırık"])) == ([(4, 7)], [(8, 13)])


@pytest.mark.parametrize("name", MODELS)
def test_a_new_model_takes_capitals_as_small_letters(name, tmp_path):
    # The plug-ins' own words are spelt for the old folding, and the first function of "options" keeps case.
    keys = {"options": {"features": MODELS["options"]["features"][1:]}, "plugins": {"features": [own_tokens]}}
    maxent.train(ROWS, LABELS, l2=0.1, **keys.get(name, {})).save(tmp_path / "new.maxent")
    probabilities = load(tmp_path / "new.maxent").predict_proba(ASKED)
    np.testing.assert_array_equal(probabilities[[0, 2]], probabilities[[1, 3]])


if __name__ == "__main__":
    make()
