"""The defaults on few rows, copies, rare labels and off-topic text. benchmarks/messy.py has the full-size versions."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from training.corpora import topical

import maxent
from maxent.classifier.file_format import to_bytes
from maxent.model.file import from_bytes
from maxent.training.blend import Component
from maxent.training.calibration import HeldOutScores, best_blend

FRESH, TRUTH = topical(3000, seed=9, words=1500, length=12)


def sample(corpus, size, seed, labels=None):
    """Training rows and 1,000 fresh ones, from a public corpus."""
    order, labels = np.random.default_rng(seed).permutation(len(corpus)), labels or corpus.labels
    parts = order[:size], order[size : size + 1000]
    return [([corpus.texts[i] for i in part], [labels[i] for i in part]) for part in parts]


def lead_over_plain(train, fresh):
    blended, plain = (maxent.train(*train, blend=asked).evaluate(*fresh).accuracy for asked in (None, False))
    return blended - plain


@pytest.mark.parametrize(("rows", "labels"), [(60, 20), (250, 20), (250, 60)])
def test_the_blend_does_no_harm_with_many_labels_and_few_rows(rows, labels):
    options = {"labels": labels, "words": 1200, "signal": 0.5}
    leads = [
        lead_over_plain(topical(rows, seed=seed, **options), topical(1000, seed=9, **options)) for seed in range(3)
    ]
    assert np.mean(leads) > -0.01


def test_the_blend_does_no_harm_with_one_off_labels():
    texts, labels = topical(600, words=1500, length=12)
    labels[:40] = [f"rare {i}" for i in range(40)]
    assert lead_over_plain((texts, labels), (FRESH, TRUTH)) > -0.01


def test_a_declared_label_with_no_rows_is_never_given():
    model = maxent.train(*topical(100, labels=12), labels=[f"topic {k}" for k in range(16)])
    assert model.training.blend
    assert model.predict_proba(topical(300, seed=1)[0])[:, np.array(model.training.label_counts) == 0].max() < 0.05


@pytest.mark.parametrize(("name", "size"), [("banking77", 300), ("clinc150", 200), ("thucnews20k", 100), ("r8", 60)])
def test_few_public_rows_do_as_well_as_an_untuned_svm(public_corpus, name, size):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    leads = []
    for seed in range(3):
        train, fresh = sample(public_corpus(name), size, seed)
        words, characters = TfidfVectorizer(ngram_range=(1, 2)), TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5))
        svm = make_pipeline(make_union(words, characters), LinearSVC()).fit(*train)
        leads.append(maxent.train(*train).evaluate(*fresh).accuracy - svm.score(*fresh))
    assert np.mean(leads) > -0.01


def test_stacking_finds_the_optimum_that_scipy_finds():
    random = np.random.default_rng(0)
    truth, weights = random.integers(13, size=300), random.uniform(0.5, 2, 300)
    base, other = (random.normal(size=(300, 13)) + lead * (np.arange(13) == truth[:, None]) for lead in (1, 2))
    base[:, 12] = np.where(truth == 12, base[:, 12], -np.inf)
    priors = {Component.MAXIMUM_ENTROPY: (0.5, 0.3), "other": (0.1, 0.2)}

    def objective(point):
        scores = point[0] * base + point[1] * other
        losses = logsumexp(scores, axis=1) - scores[np.arange(300), truth]
        return weights @ losses + ((point[0] - 0.5) / 0.3) ** 2 / 2 + ((point[1] - 0.1) / 0.2) ** 2 / 2

    found = best_blend(HeldOutScores(base, {"other": other}, truth, weights), priors)
    best = minimize(objective, [1, 0], bounds=[(0.05, None), (None, None)])
    assert [found.inverse_temperature, found.coefficients["other"]] == pytest.approx(best.x, abs=0.02)
    assert found.loss == pytest.approx(best.fun, abs=0.05)


def with_tickets(texts):
    return [f"{text} ticket {7919 * i}" for i, text in enumerate(texts * 3)]


def with_replies(texts):
    return texts + [f"Any update on this?\n> {text}" for text in texts] + [f"Re: {text}" for text in texts]


@pytest.mark.parametrize("storage", ["memory", "disk"])
@pytest.mark.parametrize("copied", [with_tickets, with_replies])
def test_near_copies_flatter_neither_the_estimate_nor_the_promise(copied, storage):
    texts, labels = topical(700, words=1500, length=12)
    model = maxent.train(copied(texts), labels * 3, precision=0.95, storage=storage)
    decisions = model.decide(FRESH)
    right, ok = np.array(decisions.labels) == TRUTH, np.array(decisions.status) == "ok"
    assert abs(model.training.held_out.score - right.mean()) < 0.04
    assert ok.mean() > 0.2 and right[ok].mean() >= 0.95


def by_customer():
    """Each customer always writes about one topic, and signs with a name that gives the label away."""
    texts, _ = topical(600, signal=0)
    names = topical(60, seed=3, words=5000, length=2)[0]
    rows = [{"text": f"{text} {names[i % 60]}", "customer": i % 60} for i, text in enumerate(texts)]
    return rows, np.random.default_rng(0).integers(2, size=60)[np.arange(600) % 60].tolist()


def test_a_group_governs_the_estimate_and_the_promise():
    rows, labels = by_customer()
    assert maxent.train(rows, labels).training.held_out.score > 0.95
    for group in "customer", [row["customer"] for row in rows]:
        with pytest.warns(maxent.MaxentWarning, match="too few rows"):
            assert maxent.train(rows, labels, group=group, precision=0.9).training.held_out.score < 0.7


def test_time_holds_out_the_latest_rows():
    texts, labels = topical(600, signal=0.7)
    labels[500:] = [f"topic {(int(label[-1]) + 1) % 3}" for label in labels[500:]]  # The labels' meaning changes.
    days = np.datetime64("2024-01-01") + np.arange(600)
    order = np.random.default_rng(0).permutation(600)
    rows, labels = [{"text": texts[i], "created": str(days[i])} for i in order], [labels[i] for i in order]
    assert maxent.train(rows, labels).training.held_out.score > 0.75
    for time in "created", days[order]:
        estimate = maxent.train(rows, labels, time=time).training.held_out
        assert estimate.documents == 200 and estimate.score == pytest.approx(0.5, abs=0.1)


def test_group_and_time_columns_are_no_default_features():
    rows = [{"plan": "ab"[i % 2], "customer": f"c{i // 2}", "day": i} for i in range(40)]
    assert maxent.train(rows, [i % 2 for i in range(40)], group="customer", time="day").columns == ("plan",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "custmer"}, "Did you mean 'customer'"),
        ({"group": [1, 2]}, "600 rows but 2 values"),
        ({"group": ["x"] * 600}, "the same group"),
        ({"time": "text"}, "row 1 has the time"),
        ({"group": "customer", "l2": 1}, "no rows are held out"),
    ],
)
def test_a_group_or_time_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(maxent.MaxentError, match=message):
        maxent.train(*by_customer(), **options)


def test_off_topic_text_is_unfamiliar_and_few_ordinary_rows_are():
    texts, labels = topical(2400, labels=16, words=1600, length=12, signal=0.6)
    known = np.array([int(label.split()[1]) < 12 for label in labels])
    texts, labels, early = np.array(texts), np.array(labels), np.arange(2400) < 1200
    model = from_bytes(
        to_bytes(maxent.train(texts[known & early], labels[known & early], precision=0.9).classifier), "model"
    )
    ordinary, strange = (model.decide(texts[part]).status for part in (known & ~early, ~known))
    assert 0.01 < ordinary.count("unfamiliar") / len(ordinary) < 0.05
    assert strange.count("unfamiliar") / len(strange) > 0.85
    assert [model.classify(str(text)).status for text in texts[~known]] == strange


def test_nonsense_is_never_ok_and_no_evidence_answers_with_the_prior(messages):
    model, shares = maxent.train(*messages), np.unique(messages[1], return_counts=True)[1] / len(messages[1])
    assert model.classify("blah blah blah").status != "ok"
    for text in "xyzzy plugh", "":
        assert model.classify(text) == (model.labels[shares.argmax()], pytest.approx(shares.max()), "no_evidence")
        np.testing.assert_allclose(model.predict_proba([text])[0], shares)
        explanation = model.explain(text)
        assert explanation.probability == pytest.approx(shares.max())
        assert sum(each.contribution for each in explanation.contributions) == pytest.approx(explanation.log_odds)


def test_parts_of_words_are_evidence_where_the_texts_are_names():
    names, _ = topical(400, length=1, words=5000, signal=0)
    names = [name + "ao"[i % 2] for i, name in enumerate(names)]
    model = from_bytes(to_bytes(maxent.train(names[:60], ["f", "m"] * 30).classifier), "model")
    assert model.evaluate(names[60:], ["f", "m"] * 170).accuracy > 0.95


def skewed(rows, seed):
    texts, labels = topical(rows, labels=2, seed=seed, signal=0.25, length=10)
    kept = [i for i, label in enumerate(labels) if label == "topic 0" or i % 19 == 0]
    return [texts[i] for i in kept], [labels[i] for i in kept]


@pytest.mark.parametrize("seed", range(3))
def test_balanced_weights_move_decisions_and_leave_probabilities_true(seed):
    (texts, truth), train = skewed(8000, 9), skewed(1600, seed)
    plain, balanced = (
        maxent.train(*train),
        from_bytes(to_bytes(maxent.train(*train, class_weights="balanced").classifier), "model"),
    )
    assert balanced.training.inverse_temperature > 0
    assert balanced.predict_proba(texts)[:, 1].mean() == pytest.approx(truth.count("topic 1") / len(truth), abs=0.02)
    before, after = (model.evaluate(texts, truth).per_label["topic 1"].recall for model in (plain, balanced))
    assert after > max(before + 0.1, 0.55)
    answers = balanced.predict(texts[:200])
    assert [balanced.classify(text).label for text in texts[:200]] == answers
    assert [balanced.explain(text).label for text in texts[:200]] == answers
    assert balanced.update(*train).evaluate(texts, truth).per_label["topic 1"].recall > before + 0.1


def test_balanced_tags_have_true_probabilities():
    texts, labels = skewed(1600, 0)
    tags = [
        ["rare"] * (label == "topic 1") + ["common"] * (text < "i") for text, label in zip(texts, labels, strict=True)
    ]
    plain, balanced = (maxent.train(texts, tags, class_weights=weights) for weights in (None, "balanced"))
    assert balanced.predict_proba(skewed(4000, 9)[0])[:, 1].mean() == pytest.approx(0.05, abs=0.02)
    assert balanced.classifier.thresholds[1] < plain.classifier.thresholds[1]


def test_a_frame_or_a_path_trains_with_its_label_named(tmp_path, messages):
    import pandas as pd

    frame = pd.DataFrame({"body": messages[0], "queue": messages[1]})
    frame.to_csv(path := tmp_path / "tickets.csv", index=False)
    expected = maxent.train(*messages, l2=1).predict_proba(messages[0])
    for source in frame, path, str(path):
        model = maxent.train(source, text="body", label="queue", l2=1)
        np.testing.assert_array_equal(model.predict_proba(messages[0]), expected)
    with pytest.raises(maxent.MaxentError, match="given already"):
        maxent.train(frame, messages[1], label="queue")


@pytest.mark.parametrize(
    ("texts", "labels", "longest"),
    [
        (["送餐太慢了", "味道很好", "包装破了"], "abc", 3),
        (["late again " * 40, "very good " * 40], "ab", 3),
        (["late again " * 40, "very good " * 40, "broken box " * 40], "abc", 2),
        (["late again", "very good"], "ab", 2),
    ],
)
def test_unspaced_scripts_and_long_texts_of_two_labels_get_trigrams(texts, labels, longest):
    assert maxent.train(texts, list(labels), l2=1).classifier.features.vectoriser.functions[0].ngrams == (1, longest)


def test_the_estimate_from_thirty_rows_is_honest():
    fresh = topical(1000, labels=4, signal=0.1, seed=999)
    models = [maxent.train(*topical(30, labels=4, signal=0.1, seed=seed)) for seed in range(100)]
    found = np.array([model.evaluate(*fresh).accuracy for model in models])
    score, low = np.array([(model.training.held_out.score, model.training.held_out.low) for model in models]).T
    # So few rows have a commonest label by chance, and answering it is worth about four points on them alone.
    assert np.mean(score - found) < 0.055
    assert np.count_nonzero(found < low) <= 5  # A 95% interval allows 2.5 on average.
