import pytest

import maxent
from maxent.errors import MaxentError

ROWS = [{"text": "a loan", "senses": ["money", "river"]}, {"text": "wet mud", "senses": ["money", "river "]}] * 3
LABELS = ["money", "river"] * 3


@maxent.candidates
def senses(doc):
    given = doc["senses"]
    return given if isinstance(given, list) else None


def test_a_candidate_that_the_model_does_not_know_is_refused_unless_it_was_declared():
    row = {"text": "a loan", "senses": ["river", "tilt"]}
    with pytest.raises(MaxentError, match="'tilt', which is not one of the model's labels"):
        maxent.train(ROWS, LABELS, candidates=senses, l2=0.1).classify(row)
    model = maxent.train(ROWS, LABELS, candidates=senses, l2=0.1, labels=["money", "river", "tilt"])
    assert model.classify(row).probability < 1


def test_a_document_needs_a_candidate():
    with pytest.raises(MaxentError, match="it allowed none"):
        maxent.train(ROWS, LABELS, candidates=senses, l2=0.1).classify({"text": "a loan", "senses": []})
