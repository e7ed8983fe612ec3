"""Files of format version 1 must load, and give the same probabilities, for as long as maxent exists.

`python tests/model/test_version_1.py` wrote them. Once the format is released, never run it again.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import maxent

FOLDER = Path(__file__).with_name("version_1")
TEXTS = {
    "billing": ["I was charged twice", "charged 25 twice, not once", "Die Rechnung ist falsch", "账单错了"],
    "delivery": ["my parcel is late", "the parcel never came 👎", "Le colis est arrivé cassé", "包裹没到"],
    "account": ["I cannot log in", "my password is not working", "पासवर्ड काम नहीं करता", "密码错了"],
}
ASKED = [{"text": text, "n": len(text)} for text in ("Charged for a late parcel?", "密码", "not my account", "")]


@maxent.joint_feature(version=1)
def label_in_text(doc, label):
    return {"named": label in doc.tokens, "initial": doc.text[:1].lower() == label[0]}


def make():
    rows = [{"text": text, "n": len(text)} for texts in TEXTS.values() for text in texts] * 2
    labels = [label for label, texts in TEXTS.items() for _ in texts] * 2
    features = ["words", "shape", "negation", {"number": {"column": "n"}}, label_in_text]
    models = {
        "default": (default := maxent.train(rows, labels, l2=0.1)),
        "packed": replace(default, step=0.02),
        "mixed": maxent.train(rows, labels, features=features, pairs="observed", weighting="tfidf", l2=0.1),
    }
    expected = {}
    for name, model in models.items():
        model.save(FOLDER / f"{name}.maxent")
        expected[name] = maxent.load(FOLDER / f"{name}.maxent").predict_proba(ASKED).round(7).tolist()
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


@pytest.mark.parametrize("name", ["default", "packed", "mixed"])
def test_a_version_1_file_gives_the_probabilities_that_it_gave_when_written(name):
    model = maxent.load(FOLDER / f"{name}.maxent", plugins=[label_in_text])
    assert model.labels == sorted(TEXTS)
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    np.testing.assert_allclose(model.predict_proba(ASKED), expected, atol=1e-5)


if __name__ == "__main__":
    make()
