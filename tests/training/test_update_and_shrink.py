import numpy as np
import pytest
from training.corpora import topical

import maxent
from maxent.classifier.file_format import to_bytes
from maxent.linear.weights import Weights
from maxent.model.file import from_bytes
from maxent.training.blend import BaseModels, Blend
from maxent.training.shrink import bytes_in

TEXTS, LABELS = map(np.array, topical(2400, labels=6, words=1500, signal=0.45))
NEW, TRUTH = map(np.array, topical(2000, labels=6, words=1500, signal=0.45, seed=1))
LAYOUTS = [{}, {"l2": 0.1}, {"l2": 0.1, "pairs": "observed"}, {"l2": 0.1, "pairs": "reference"}, {"l1": 0.05}]


def reloaded(model):
    return from_bytes(to_bytes(model.classifier), "a test")


def accuracy(model, rows=slice(None)):
    return model.evaluate(NEW[rows], TRUTH[rows]).accuracy


@pytest.fixture(scope="module")
def model():
    return maxent.train(TEXTS, LABELS)


def test_the_plain_weights_come_back_out_of_a_blend(model):
    plain = maxent.train(TEXTS, LABELS, l2=model.training.l2)
    assert model.training.blend
    state, vectoriser = model.classifier.update_state, model.classifier.features.vectoriser
    base_models = BaseModels(
        vectoriser, Weights.of_table(state.label_sums.table()), state.label_sizes, state.typical_value, 1
    )
    recovered = Blend.of(model.training).undo(model.classifier.weights, vectoriser, base_models)
    np.testing.assert_allclose(recovered.values, plain.classifier.weights.values, atol=1e-4)


@pytest.mark.parametrize("options", LAYOUTS)
def test_two_halves_are_nearly_as_good_as_the_whole(options):
    half = reloaded(maxent.train(TEXTS[:1200], LABELS[:1200], **options))
    before = half.predict_proba(NEW)
    updated = reloaded(half.update(TEXTS[1200:], LABELS[1200:]))
    assert updated.training.documents == 2400
    assert accuracy(updated) > max(accuracy(half), accuracy(maxent.train(TEXTS, LABELS, **options)) - 0.03)
    np.testing.assert_array_equal(half.predict_proba(NEW), before)


@pytest.mark.parametrize("old_labels", [2, 4])
@pytest.mark.parametrize("options", LAYOUTS[:3])
def test_new_labels_alone_leave_the_old_ones_in_place(options, old_labels):
    added = [f"topic {k}" for k in range(6 - old_labels)][:2]
    old = [f"topic {k}" for k in range(6 - old_labels, 6)]
    first, second = np.isin(LABELS, old), np.isin(LABELS, added)
    updated = maxent.train(TEXTS[first], LABELS[first], **options).update(TEXTS[second], LABELS[second])
    assert updated.labels == sorted([*added, *old])
    assert accuracy(updated, np.isin(TRUTH, old)) > 0.6
    assert accuracy(updated, np.isin(TRUTH, added)) > 0.6


def test_an_update_learns_new_words_and_keeps_the_type_of_labels():
    model = maxent.train(TEXTS, [int(label[-1]) for label in LABELS], l2=0.1)
    updated = model.update(["zzyzx wrxt", "wrxt zzyzx now", "zzyzx"] * 10, ["7"] * 30)
    assert model.classify("zzyzx").status == "no_evidence"
    assert updated.classify("zzyzx").label == 7


def test_an_update_keeps_rare_words_out_as_training_did():
    model = maxent.train(TEXTS, LABELS, l2=0.1, min_count=5).update(["zzyzx", "zzyzx again"], LABELS[:2])
    assert b"zzyzx" not in to_bytes(model.classifier)


def test_an_update_carries_joint_features(forget_plugins):
    @maxent.joint_feature
    def named(doc, label):
        yield from ["named"] if label in doc.text else []

    texts = [f"{text} {label}" for text, label in zip(TEXTS[:300], LABELS, strict=False)]
    model = maxent.train(texts, LABELS[:300], features=[named], l2=1.0)
    assert model.update(["about topic 9"], ["topic 9"]).predict(["topic 9", "topic 3"]) == ["topic 9", "topic 3"]


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("size", ["60kB", 15_000])
def test_a_shrunk_model_fits_its_size_and_is_what_its_file_holds(model, size, refit):
    small = model.shrink(size, *((TEXTS, LABELS) if refit else ()))
    assert (
        0.5 * bytes_in(size) < len(to_bytes(small.classifier)) <= bytes_in(size) < len(to_bytes(model.classifier)) / 10
    )
    np.testing.assert_allclose(reloaded(small).predict_proba(NEW), small.predict_proba(NEW), atol=1e-6)
    assert accuracy(small) > accuracy(model) - 0.025


def test_shrinking_keeps_weights_on_large_values_precise():
    random = np.random.default_rng(0)
    rows = [
        {"amount": float(amount), "kind": f"k{kind}"} for amount, kind in random.integers((0, 0), (9000, 5), (500, 2))
    ]
    labels = [bool(row["amount"] / 1000 + random.logistic() > 2 + int(row["kind"][1])) for row in rows]
    model = maxent.train(rows, labels, l2=0.1)
    np.testing.assert_allclose(model.shrink("1MB").predict_proba(rows), model.predict_proba(rows), atol=0.02)


def test_sizes_and_their_mistakes(model):
    assert list(map(bytes_in, ["1MB", "0.5 mb", "2KiB", 300, "12k"])) == [10**6, 500_000, 2048, 300, 12_000]
    for call, message in [
        (lambda: model.shrink("big"), "not a size"),
        (lambda: model.shrink("1500,000"), "not a size"),
        (lambda: model.shrink(100), "No useful model fits"),
        (lambda: model.shrink("50kB", ["a", "b"], ["topic 1", "other"]), "which the model lacks"),
        (lambda: model.shrink("50kB").update(["a"], ["topic 1"]), "shrunk model cannot be updated"),
    ]:
        with pytest.raises(maxent.MaxentError, match=message):
            call()
