"""Few labels: learning from unlabelled rows, keywords and a teacher, and choosing the rows to label."""

import pickle
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import maxent
from benchmarks.harness import Figure, accuracy, check, corpus, timed, warm
from benchmarks.processes import peak_memory
from maxent.config.settings import Settings
from maxent.data.keywords import words_of_name
from maxent.features.builtin.embedding import Embedding
from maxent.features.specs import resolved

TEACHER, DRAWS = "Xenova/all-MiniLM-L6-v2", range(5)
Split = tuple[list[str], list[Any]]
# For each corpus and number of rows a label: the targets with no pretrained model, with a teacher, and with it kept.
TARGETS = {
    ("banking77", 5): (76, 85, 86),
    ("clinc150", 5): (84, 92.4, 94),
    ("20newsgroups", 10): (76,),
    ("banking77", 0): (None, 72),
}
# For each corpus: the rows drawn at random to begin with, the rows of a round, and the sizes that are reported.
ROUNDS = {
    "banking77": (100, 100, (500, 1000, 2000)),
    "sms_spam": (20, 10, (60, 120, 300)),
    "trec": (50, 50, (150, 300, 600)),
    "tweeteval_emotion": (50, 50, (150, 300, 600)),
    "r8": (40, 20, (100, 200, 400)),
    "mr": (50, 50, (150, 300, 600)),
    "thucnews20k": (100, 100, (300, 600, 1200)),
}
# The rows that `suggest` may use, and the random rows whose accuracy it should reach with them.
MATCHES = {"banking77": (2000, 4000), "sms_spam": (120, 800)}


def drawn(labels: list[Any], each: int, seed: int, by_label: bool = True) -> list[Any]:
    """The labels with all but `each` of every label blanked, or all but as many in total, drawn at random."""
    order, kept, counts = np.random.default_rng(seed).permutation(len(labels)), [], dict.fromkeys(labels, 0)
    for row in order.tolist():
        counts[labels[row]] += 1
        kept += [row] * (counts[labels[row]] <= each)
    chosen = set(kept if by_label else order[: each * len(counts)].tolist())
    return [label if row in chosen else None for row, label in enumerate(labels)]


def score(model: maxent.Model, test: Split) -> float:
    return accuracy(model.predict(test[0]), test[1])


@contextmanager
def remembered_vectors() -> Iterator[Any]:
    """Embed each text once for all the draws and the peer. Yields the function from texts to unit vectors."""
    known: dict[str, Any] = {}
    original, teacher = Embedding._vectors, resolved(Settings.of({"teacher": TEACHER})).teacher

    def vectors(self: Embedding, texts: list[str]) -> Any:
        if new := [text for text in texts if text not in known]:
            has_one, found = original(self, new)
            known.update(dict.fromkeys(new) | dict(zip(np.array(new, object)[has_one], found, strict=True)))
        found = [known[text] for text in texts if known[text] is not None]
        return np.array([known[text] is not None for text in texts]), np.array(found)

    def unit(texts: list[str]) -> Any:
        (has_one, found), table = vectors(teacher, texts), np.zeros((len(texts), 384))
        table[has_one] = found / np.linalg.norm(found, axis=1, keepdims=True)
        return table

    with mock.patch.object(Embedding, "_vectors", vectors):
        yield unit


def with_names(texts: list[str], given: list[Any], names: list[Any]) -> tuple[list[str], Any]:
    """The rows as scikit-learn takes them, with −1 for no label, and each label's name as two more rows."""
    codes = [-1 if label is None else names.index(label) for label in given]
    return texts + 2 * list(map(words_of_name, names)), np.array(codes + 2 * list(range(len(names))))


def self_training(texts: list[str], given: list[Any], names: list[Any], test: Split) -> float:
    """Its C and threshold were the best of four settings, on the training rows of banking77 and 20newsgroups."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.semi_supervised import SelfTrainingClassifier

    (rows, codes), vectoriser = with_names(texts, given, names), TfidfVectorizer(sublinear_tf=True, min_df=2)
    base = LogisticRegression(C=100, solver="newton-cg", class_weight="balanced")
    peer = SelfTrainingClassifier(base, threshold=0.5, max_iter=5)
    peer.fit(vectoriser.fit_transform(rows), codes)
    return accuracy([names[code] for code in peer.predict(vectoriser.transform(test[0]))], test[1])


def on_embedding(texts: list[str], given: list[Any], names: list[Any], test: Split, embed: Any) -> float:
    from sklearn.linear_model import LogisticRegression

    rows, codes = with_names(texts, given, names)
    known = embed([row for row, code in zip(rows, codes, strict=True) if code >= 0])
    peer = LogisticRegression(C=30, max_iter=1000).fit(known, codes[codes >= 0])
    return accuracy([names[code] for code in peer.predict(embed(test[0]))], test[1])


@check("few-labels")
def few_labels() -> Iterator[Figure]:
    kept = ["words", "chars", "word_pairs", {"embedding": {"model": TEACHER}}]
    modes = {"No pretrained model": {}, "Teacher": {"teacher": TEACHER}, "Embedding kept": {"features": kept}}
    with remembered_vectors() as embed:
        for (name, each), targets in TARGETS.items():
            (texts, labels), test, row = corpus(name), corpus(name, "test"), f"{name}, {each or 'none'}"
            names, draws = sorted(set(labels)), [drawn(labels, each, seed) for seed in DRAWS]
            if each:
                plain = (score(maxent.train(texts, given), test) for given in draws)
                yield Figure(row, statistics.mean(plain), column="Labelled rows alone", digits=3)
            for (column, options), target in zip(modes.items(), targets, strict=False):
                models = [
                    maxent.train(texts, given, keywords=names, seed=seed, **options) for seed, given in enumerate(draws)
                ]
                value, note = statistics.mean(score(model, test) for model in models), f"target {target}" * bool(target)
                yield Figure(row, value, least=target, column=column, note=note, digits=3)
                if each:
                    errors = (model.evaluate(*test).calibration_error for model in models)
                    estimate = statistics.mean(100 * model.training.held_out.score for model in models)
                    yield Figure(f"{row}, {column.lower()}: estimate less test accuracy, points", estimate - value)
                    yield Figure(f"{row}, {column.lower()}: calibration error", statistics.mean(errors))
            distinct = draws if each else draws[:1]
            peers = (self_training(texts, given, names, test) for given in distinct)
            yield Figure(row, statistics.mean(peers), column="scikit-learn's self-training", digits=3)
            if len(targets) > 1:
                peers = (on_embedding(texts, given, names, test, embed) for given in distinct)
                yield Figure(row, statistics.mean(peers), column="Embedding, logistic regression", digits=3)


@check("few-skewed")
def skewed() -> Iterator[Figure]:
    for name in ("trec", "tweeteval_emotion", "sms_spam", "r8"):
        (texts, labels), test = corpus(name), corpus(name, "test")
        for each, by_label in ((5, True), (20, True), (10, False), (50, False), (200, False)):
            gains = []
            for given in (drawn(labels, each, seed, by_label) for seed in DRAWS):
                models = (maxent.train(texts, given, labels=sorted(set(labels)), unlabelled=on) for on in (True, False))
                gains.append(np.subtract(*(score(model, test) for model in models)))
            column = f"{each} of each label" if by_label else f"{each} a label, at random"
            yield Figure(name, statistics.mean(gains), least=-1, column=column)


def labelled_in_rounds(
    train: Split, first: int, step: int, sizes: tuple[int, ...], seed: int
) -> Iterator[tuple[maxent.Model, list[Any], list[Any]]]:
    """The model, the labels and the marks at each of some sizes, when every round labels what `suggest` picks."""
    (texts, labels), names = train, sorted(set(train[1]))
    marks = dict.fromkeys(np.random.default_rng(seed).permutation(len(texts))[:first].tolist(), "chance")
    while True:
        given = [label if row in marks else None for row, label in enumerate(labels)]
        picked_by = list(map(marks.get, range(len(texts))))
        model = maxent.train(texts, given, labels=names, picked_by=picked_by)
        if len(marks) in sizes:
            yield model, given, picked_by
        if len(marks) >= sizes[-1]:
            return
        found = model.suggest(texts, step, given)
        marks |= zip(found, found.picked_by, strict=True)


def on_random_rows(train: Split, size: int, seed: int) -> maxent.Model:
    rows = np.random.default_rng(seed).permutation(len(train[0]))[:size].tolist()
    return maxent.train(*([each[row] for row in rows] for each in train), labels=sorted(set(train[1])))


@check("suggest")
def suggestions() -> Iterator[Figure]:
    for name, (first, step, sizes) in ROUNDS.items():
        train, test = corpus(name), corpus(name, "test")
        runs = [list(labelled_in_rounds(train, first, step, sizes, seed)) for seed in DRAWS]
        for column, size, states in zip(("Few", "More", "Most"), sizes, zip(*runs, strict=True), strict=True):
            models = [model for model, _, _ in states]
            ours = statistics.mean(score(model, test) for model in models)
            random = statistics.mean(score(on_random_rows(train, size, seed), test) for seed in DRAWS)
            yield Figure(name, ours - random, least=0, column=column, note=f"{ours:.1f}% with {size:,}")
            if MATCHES.get(name, (None,))[0] == size:
                many = MATCHES[name][1]
                peer = statistics.mean(score(on_random_rows(train, many, seed), test) for seed in DRAWS)
                yield Figure(
                    f"{name}: {size:,} suggested rows against {many:,} random ones, %", ours, least=round(peer, 2)
                )
                with_rest = statistics.mean(
                    score(maxent.train(train[0], given, unlabelled=True, picked_by=marks), test)
                    for _, given, marks in states
                )
                yield Figure(f"{name}: the same rows and the unlabelled ones, %", with_rest, least=round(peer, 2))
                estimate = statistics.mean(100 * model.training.held_out.score for model in models)
                yield Figure(f"{name}: estimate less test accuracy with those rows, points", estimate - ours)


@check("few-speed")
def speed() -> Iterator[Figure]:
    texts, labels = corpus("banking77")
    given = drawn(labels, 5, 0)
    with remembered_vectors():
        for title, options in (("no pretrained model", {}), ("a teacher, apart from embedding", {"teacher": TEACHER})):
            seconds = warm(lambda options=options: maxent.train(texts, given, keywords="names", **options), budget=10)[
                0
            ]
            yield Figure(f"banking77, 5 rows a label, {title}, s", seconds, most=10)
    texts, labels = corpus("nsmc")
    times, memory = [], []
    for rows in (len(texts) // 100, len(texts) // 10, len(texts)):
        part = texts[:rows], labels[:150] + [None] * (rows - 150)
        times.append(timed(lambda part=part: maxent.train(*part, unlabelled=True), budget=10)[0])
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(pickle.dumps(part))
            code = f"import pickle, maxent; maxent.train(*pickle.load(open({file.name!r}, 'rb')), unlabelled=True)"
            memory.append(peak_memory(code)[0])
        if len(times) > 1:
            title = f"nsmc, {rows:,} rows against a tenth of them"
            yield Figure(f"{title}: time ({times[-1]:.1f} s), ×", times[-1] / times[-2], most=12)
            yield Figure(f"{title}: memory ({memory[-1]:,.0f} MB), ×", memory[-1] / memory[-2], most=12)
    yield from _growth_of_neighbours(len(texts))


def _growth_of_neighbours(most: int) -> Iterator[Figure]:
    """The teacher's graph alone, on random vectors, since embedding so many texts would take most of an hour."""
    from maxent.training.unlabelled.neighbours import neighbour_graph

    vectors = np.random.default_rng(0).standard_normal((most, 384), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    small, large = (
        timed(lambda rows=rows: neighbour_graph(vectors[:rows], 20, 0, 2))[0] for rows in (most // 10, most)
    )
    yield Figure(f"The teacher's graph, {most:,} rows against a tenth: time ({large:.1f} s), ×", large / small, most=12)
