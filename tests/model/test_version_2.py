"""Files of format version 2 must load, and give the same answers, for as long as maxent exists.

`python tests/model/test_version_2.py` wrote the one here. Once the format is released, never run it again.
"""

import json
from pathlib import Path

import numpy as np

import maxent

FOLDER = Path(__file__).with_name("version_2")
ASKED = ["I was charged twice for my order", "the app crashes", "who won the match", "what about it", "xyzzy plugh"]


def answers(model):
    decisions = model.decide(ASKED)
    return {"labels": decisions.labels, "status": decisions.status, "probabilities": decisions.probabilities.tolist()}


def make():
    corpus = maxent.read_corpus(Path(__file__).parents[2] / "corpora" / "support.csv", text="text", label="queue")
    features = [{"words": {"ngrams": [1, 1], "min_count": 4}}]
    maxent.train(corpus, features=features, precision=0.8, class_weights="balanced").save(FOLDER / "careful.maxent")
    (FOLDER / "expected.json").write_text(json.dumps(answers(maxent.load(FOLDER / "careful.maxent"))) + "\n")


def test_a_version_2_file_gives_the_answers_that_it_gave_when_written():
    model = maxent.load(FOLDER / "careful.maxent")
    found, expected = answers(model), json.loads((FOLDER / "expected.json").read_text())
    np.testing.assert_allclose(found.pop("probabilities"), expected.pop("probabilities"), atol=1e-5)
    assert found == expected
    assert model.training.blend and model.training.class_weights and model.training.least_familiarity


if __name__ == "__main__":
    make()
