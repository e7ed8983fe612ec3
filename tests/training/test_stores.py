"""Every feature store gives the model that memory gives. Registering a store enrols it."""

import numpy as np
import pytest
from training.corpora import topical

import maxent
from maxent.storage.store import STORES

TEXTS, LABELS = topical(400)


@pytest.mark.parametrize("storage", [name for name in STORES if name != "memory"])
def test_a_store_gives_the_model_that_memory_gives(storage, forget_plugins):
    @maxent.joint_feature
    def vowels(doc, label):
        yield "vowels", doc.text.count("a") * int(label[-1]) / 10

    @maxent.candidates
    def any_label(doc):
        return None

    options = {"features": ["words", vowels], "candidates": any_label, "select": {"keep": 300}, "l2": 0.3, "tol": 1e-9}
    found, wanted = (
        maxent.train(TEXTS * 2, LABELS * 2, storage=name, calibrate=True, **options) for name in (storage, "memory")
    )
    np.testing.assert_allclose(found.predict_proba(TEXTS), wanted.predict_proba(TEXTS), atol=0.02)


def test_an_unknown_store_is_refused():
    with pytest.raises(maxent.MaxentError, match=r"there is no storage 'disc'\. Did you mean 'disk'"):
        maxent.train(TEXTS, LABELS, storage="disc")
