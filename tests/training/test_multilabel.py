import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from training.corpora import topical

import maxent


def tagged(rows, seed=0):
    """Two topical texts joined, with both their labels."""
    (first, a), (second, b) = (topical(rows, labels=5, seed=seed + part, signal=0.7) for part in (10, 20))
    return [f"{x} {y}" for x, y in zip(first, second, strict=True)], [sorted({x, y}) for x, y in zip(a, b, strict=True)]


TEXTS, TAGS = tagged(800)
NEW, TRUTH = tagged(500, seed=1)


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS, TAGS)


def test_each_label_is_a_logistic_regression():
    from sklearn.feature_extraction.text import CountVectorizer

    features = [{"words": {"ngrams": [1, 1], "min_count": 1}}]
    model = maxent.train(TEXTS, TAGS, features=features, weighting="count", l2=2.0, bias=False, tol=1e-10)
    counter = CountVectorizer().fit(TEXTS)
    for column, label in enumerate(model.labels):
        peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10, solver="newton-cg")
        peer.fit(counter.transform(TEXTS), [label in tags for tags in TAGS])
        np.testing.assert_allclose(
            model.predict_proba(NEW)[:, column], peer.predict_proba(counter.transform(NEW))[:, 1], atol=1e-4
        )


def test_the_estimate_holds_on_new_rows(model):
    found = model.evaluate(NEW, TRUTH)
    assert found.micro_f1 > 0.85
    assert found.micro_f1 == pytest.approx(model.training.held_out.score, abs=0.03)
    assert model.predict_proba(NEW).sum() == pytest.approx(sum(map(len, TRUTH)), rel=0.06)


def test_every_call_agrees_after_saving(model, tmp_path):
    model.save(tmp_path / "tags.maxent")
    loaded = maxent.load(tmp_path / "tags.maxent")
    assert loaded.predict(NEW[:20]) == model.predict(NEW[:20]) == [loaded.classify(text).label for text in NEW[:20]]
    explanation = loaded.explain(NEW[0], label="topic 2")
    probability = loaded.predict_proba(NEW[:1])[0, 2]
    assert sum(each.contribution for each in explanation.contributions) == pytest.approx(
        np.log(probability / (1 - probability)), abs=1e-4
    )


def test_an_update_adds_a_label_that_old_rows_do_not_get(model):
    extra = [f"zebra quokka {text}" for text in NEW[:60]]
    updated = model.update([*extra, *NEW[60:120]], [*([*tags, "animals"] for tags in TRUTH[:60]), *TRUTH[60:120]])
    assert "animals" in updated.classify(f"quokka zebra {NEW[200]}").label
    assert updated.evaluate(NEW[120:], TRUTH[120:]).micro_f1 > model.evaluate(NEW[120:], TRUTH[120:]).micro_f1 - 0.02


def test_shrinking_keeps_the_tags(model):
    assert model.shrink("30kB", TEXTS, TAGS).evaluate(NEW, TRUTH).micro_f1 > model.evaluate(NEW, TRUTH).micro_f1 - 0.02


@pytest.mark.parametrize("options", [{"pairs": "observed"}, {"class_weights": {"topic 0": 2}}])
def test_what_needs_one_label_a_row_is_refused(options):
    with pytest.raises(maxent.MaxentError, match="several labels a row"):
        maxent.train(TEXTS, TAGS, **options)
