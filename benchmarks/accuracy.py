"""Accuracy with no settings, and what the features built on it promise. Test rows choose nothing."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

import maxent
from benchmarks.harness import Figure, Heat, accuracy, check, corpus, race, timed
from benchmarks.peers import nbsvm, tuned_scikit_learn
from maxent.classifier.file_format import to_bytes
from maxent.corpus.catalogue.named import named_corpus
from maxent.data.splits import stratified_folds
from maxent.training.thresholds import abstention

CONFIGS = Path(__file__).parents[1] / "configs"
# Test accuracy of tuned scikit-learn, as the project's targets state it. `tuned_scikit_learn` follows the same recipe.
TUNED = {
    "trec": 90.0, "mr": 77.3, "tweeteval_emotion": 69.2, "banking77": 91.3, "clinc150": 92.5, "r8": 97.4,
    "20newsgroups": 87.5, "imdb": 90.4, "germeval2018": 75.1, "waimai_10k": 89.2, "thucnews20k": 89.1,
}  # fmt: skip


@cache
def default_model(name: str) -> maxent.Model:
    return maxent.train(named_corpus(name))


def score(model: maxent.Model, data: maxent.Corpus) -> float:
    return 100 * model.evaluate(data).accuracy


@cache
def _contest(name: str) -> dict[str, tuple[float, float]]:
    """Each classifier's seconds from text to model, and its accuracy on the test rows."""
    (texts, truth), entrants = corpus(name, "test"), {"maxent": maxent.train, "scikit-learn": tuned_scikit_learn}
    maxent.train(*(part[:300] for part in corpus(name)))  # So that no kernel is compiled on the clock.
    if len(set(truth)) == 2:
        entrants["NBSVM"] = nbsvm
    fits = {entrant: timed(partial(train, *corpus(name))) for entrant, train in entrants.items()}
    return {entrant: (seconds, accuracy(list(fit.predict(texts)), truth)) for entrant, (seconds, fit) in fits.items()}


@race("defaults", "Text to a tuned, calibrated model", "tuned scikit-learn", 10, " ".join(TUNED))
def defaults(name: str) -> Heat:
    found = _contest(name)
    (ours, mine), (theirs, peers) = found["maxent"], found["scikit-learn"]
    note = f"accuracy: peer {peers:.1f}%, maxent {mine:.1f}%"
    if "NBSVM" in found:
        note += "; NBSVM takes {:.2g} s for {:.1f}%".format(*found["NBSVM"])
    return Heat(name, theirs, ours, note, fair=mine >= peers - 0.5)


@check("accuracy")
def no_settings() -> Iterator[Figure]:
    leads, errors = [], []
    for name, peer in TUNED.items():
        found = default_model(name).evaluate(named_corpus(name, "test"))
        leads.append(100 * found.accuracy - peer)
        errors.append(found.calibration_error)
        yield Figure(f"{name}, % (tuned scikit-learn: {peer})", 100 * found.accuracy, round(peer - 0.5, 1))
    yield Figure("Mean lead over tuned scikit-learn, points", statistics.mean(leads), 1.5)
    yield Figure("Median lead, points", statistics.median(leads), 1.2)
    for entrant in ("scikit-learn", "NBSVM"):
        peers = {name: _contest(name)[entrant][1] for name in TUNED if entrant in _contest(name)}
        leads = [score(default_model(name), named_corpus(name, "test")) - peer for name, peer in peers.items()]
        yield Figure(f"Mean lead over {entrant} as run here, on {len(leads)} corpora, points", statistics.mean(leads))
        yield Figure("The median of those leads", statistics.median(leads))
    yield Figure("Mean expected calibration error", statistics.mean(errors), most=0.03)
    yield Figure("Largest expected calibration error", max(errors), most=0.05)


@check("configs")
def shipped_configs() -> Iterator[Figure]:
    for name, least in {"ppattach": 83.5, "imdb": 91.8, "banking77_embedding": 94.0}.items():
        with tempfile.TemporaryDirectory() as out:
            model = maxent.run(CONFIGS / f"{name}.yaml", out).model
        yield Figure(
            f"configs/{name}.yaml, %", score(model, named_corpus(name.removesuffix("_embedding"), "test")), least
        )


@check("abstention")
def abstaining() -> Iterator[Figure]:
    data, random = named_corpus("banking77"), np.random.default_rng(0)
    probability, right, evidence = np.zeros(len(data)), np.zeros(len(data), bool), np.zeros(len(data), bool)
    for fold in stratified_folds(np.unique(data.labels, return_inverse=True)[1]):
        test = data.take(fold.test)
        decisions = maxent.train(data.take(fold.train)).decide(test)
        probability[fold.test], evidence[fold.test] = decisions.probability, decisions.is_familiar
        right[fold.test] = np.array(decisions.labels) == test.labels
    met, coverages = 0, []
    for _ in range(100):
        chosen, rest = np.split(random.permutation(len(data)), [2000])
        threshold = abstention(0.95, probability[chosen], right[chosen], evidence[chosen]).threshold
        answered = evidence[rest] & (probability[rest] >= threshold)
        met += right[rest][answered].mean() >= 0.95
        coverages.append(answered.mean())
    yield Figure("banking77, threshold from 2,000 rows: trials of 100 with precision ≥ 95% on the rest", float(met), 90)
    yield Figure("Rows covered, mean %", 100 * float(np.mean(coverages)), 85)


@check("multilabel")
def several_labels() -> Iterator[Figure]:
    cooking, reuters = (
        maxent.train(named_corpus(name)).evaluate(named_corpus(name, "test")) for name in ("cooking", "reuters21578")
    )
    yield Figure("cooking, precision at 1", cooking.precision_at[1], 0.69)
    yield Figure("reuters21578, micro-F1", reuters.micro_f1, 0.87)


@check("update")
def updating() -> Iterator[Figure]:
    data, test, random = named_corpus("banking77"), named_corpus("banking77", "test"), np.random.default_rng(0)
    whole = default_model("banking77")
    # One halving's figure moves by a fifth of a point on a handful of test rows, so there are several.
    halvings = [np.array_split(random.permutation(len(data)), 2) for _ in range(8)]
    scores = [score(maxent.train(data.take(first)).update(data.take(second)), test) for first, second in halvings]
    what = f"banking77, half then the other half: points below all at once, mean of {len(scores)} halvings"
    yield Figure(what, score(whole, test) - float(np.mean(scores)), most=0.5)
    added = random.choice(whole.labels, 10, replace=False)
    is_new, tests_new = np.isin(data.labels, added), np.isin(test.labels, added)
    updated, old = maxent.train(data.take(~is_new)).update(data.take(is_new)), test.take(~tests_new)
    yield Figure(
        "Ten new labels alone: points lost on the old ones, against retraining",
        score(whole, old) - score(updated, old),
        most=2,
    )
    yield Figure("Ten new labels alone: accuracy on them, %", score(updated, test.take(tests_new)), 85)


@check("shrink")
def shrinking() -> Iterator[Figure]:
    for name, size, most in (("banking77", "1MB", 0.3), ("imdb", "0.5MB", 0.2)):
        model, test = default_model(name), named_corpus(name, "test")
        small = model.shrink(size, named_corpus(name))
        sizes = f"{len(to_bytes(model.classifier)) / 1e6:.1f} MB to {len(to_bytes(small.classifier)) / 1e6:.2f} MB"
        yield Figure(f"{name}, {sizes}, refitted: points lost", score(model, test) - score(small, test), most=most)
