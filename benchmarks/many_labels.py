"""Hundreds and thousands of labels: against label trees, and as the labels grow."""

import pickle
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import maxent
from benchmarks.harness import WORDS, Figure, Heat, check, corpus, race, timed, warm
from benchmarks.processes import peak_memory
from benchmarks.text import L2, THREADS
from maxent.classifier.file_format import to_bytes

CORPORA = "reuters21578 cooking wordnet_nouns"
GIVEN = {"features": WORDS, "l2": L2}
# Precision at 1 of the exact fit with all defaults, which the sampled one may fall short of by 0.005.
EXACT = {"reuters21578": 0.945, "cooking": 0.728}


class Entry(NamedTuple):
    """One classifier's figures on a corpus."""

    training: float
    predicting: float
    megabytes: float
    at_1: float
    at_5: float

    def __str__(self) -> str:
        return f"{self.megabytes:.1f} MB, P@1 {self.at_1:.3f}, P@5 {self.at_5:.3f}"


def _precisions(tops: Any, truth: list[Any]) -> list[float]:
    pairs = list(zip(tops, map(set, truth), strict=True))
    return [float(np.mean([len(wanted.intersection(top[:k])) / k for top, wanted in pairs])) for k in (1, 5)]


def _vectoriser() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), min_df=2, dtype=np.float32)


def _numbered(name: str, split: str) -> tuple[list[str], list[list[int]]]:
    codes = {label: k for k, label in enumerate(sorted({label for row in corpus(name)[1] for label in row}))}
    texts, labels = corpus(name, split)
    return texts, [[codes.get(label, -1) for label in row] for row in labels]


@cache
def napkin(name: str) -> Entry:
    """Measure napkinXC's label tree. Its file is the tree alone, without the vectoriser's vocabulary."""
    from napkinxc.models import PLT

    (texts, labels), (tests, truth) = _numbered(name, "train"), _numbered(name, "test")
    with tempfile.TemporaryDirectory() as folder:

        def fit() -> tuple[Any, Any]:
            vectoriser, tree = _vectoriser(), PLT(folder, threads=THREADS)
            tree.fit(vectoriser.fit_transform(texts), labels)
            return vectoriser, tree

        seconds, (vectoriser, tree) = timed(fit, budget=6)
        predicting, tops = warm(lambda: tree.predict(vectoriser.transform(tests), top_k=5))
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    return Entry(seconds, predicting, size / 1e6, *_precisions(tops, truth))


@cache
def omikuji_seconds(name: str) -> float:
    """The time to train one tree, as napkinXC does. It reads a file, whose writing is not counted."""
    import omikuji

    texts, labels = _numbered(name, "train")
    vectorising, X = timed(lambda: _vectoriser().fit_transform(texts))
    with tempfile.NamedTemporaryFile("w") as file:
        print(*X.shape, max(map(max, filter(None, labels))) + 1, file=file)
        for row, first, last in zip(labels, X.indptr, X.indptr[1:], strict=False):
            entries = sorted(zip(X.indices[first:last], X.data[first:last], strict=True))
            print(",".join(map(str, row)), *(f"{j}:{value:.4f}" for j, value in entries), file=file)
        file.flush()
        options = omikuji.Model.default_hyper_param()
        options.n_trees = 1
        return vectorising + timed(lambda: omikuji.Model.train_on_data(file.name, options, THREADS))[0]


def _fastest_peer(name: str) -> tuple[float, str]:
    times = {"napkinXC": napkin(name).training, "Omikuji": omikuji_seconds(name)}
    return min(times.values()), ", ".join(f"{peer} {seconds:.3g} s" for peer, seconds in times.items())


@cache
def ours(name: str, defaults: bool) -> Entry:
    (texts, labels), (tests, truth), options = corpus(name), corpus(name, "test"), {} if defaults else GIVEN
    maxent.train(texts[:2000], labels[:2000], **options)  # So that no kernel is compiled on the clock.
    seconds, model = timed(lambda: maxent.train(texts, labels, **options), budget=6)
    predicting, top = warm(lambda: model.predict_top(tests, 5))
    return Entry(seconds, predicting, len(to_bytes(model.classifier)) / 1e6, *_precisions(top.labels, truth))


@race("many-train", "Many labels, l2 given", "napkinXC or Omikuji", 3, CORPORA)
def training(name: str) -> Heat:
    peer, mine, (seconds, times) = napkin(name), ours(name, False), _fastest_peer(name)
    is_as_good = mine.megabytes <= peer.megabytes and mine.at_1 >= peer.at_1 and mine.at_5 >= peer.at_5
    return Heat(name, seconds, mine.training, f"{times}. napkinXC: {peer}. maxent: {mine}", is_as_good)


@race("many-top", "Many labels, the best five", "napkinXC", 3, CORPORA)
def predicting(name: str) -> Heat:
    return Heat(name, napkin(name).predicting, ours(name, False).predicting)


def _peak(texts: list[str], labels: list[Any]) -> float:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps((texts, labels)))
        return peak_memory(f"import pickle, maxent; maxent.train(*pickle.load(open({file.name!r}, 'rb')))")[0]


@check("many-defaults")
def with_defaults() -> Iterator[Figure]:
    for name in CORPORA.split():
        peer, mine = napkin(name), ours(name, True)
        ratio, least = mine.training / _fastest_peer(name)[0], round(EXACT.get(name, peer.at_1 + 0.005) - 0.005, 3)
        yield Figure(name, ratio, most=4, column="Time over the faster peer's", note=f"{mine.training:.3g} s")
        yield Figure(
            name,
            mine.megabytes / peer.megabytes,
            most=2,
            column="File over napkinXC's",
            note=f"{mine.megabytes:.1f} MB",
        )
        yield Figure(name, _peak(*corpus(name)), most=4000, column="Memory, MB")
        yield Figure(name, 100 * mine.at_1, least=100 * least, column="P@1, %", note=f"{mine.at_1:.3f}, for {least}")


def single_labels(rows: int, n_labels: int) -> tuple[list[str], list[Any]]:
    """WordNet's definitions, each under its rarest ancestor among the commonest `n_labels`.

    Past the corpus's size, rows are made of the halves of two definitions of one label.
    """
    texts, tags = corpus("wordnet_nouns")
    names, counts = np.unique([tag for row in tags for tag in row], return_counts=True)
    ranks = dict(zip(names[np.argsort(-counts, kind="stable")[:n_labels]].tolist(), range(n_labels), strict=True))
    by_label: dict[str, list[list[str]]] = {}
    found = []
    for text, row in zip(texts, tags, strict=True):
        if known := [tag for tag in row if tag in ranks]:
            found.append((text, label := max(known, key=ranks.__getitem__)))
            by_label.setdefault(label, []).append(text.split())
    random = np.random.default_rng(0)
    for position in random.integers(len(found), size=max(rows - len(found), 0)).tolist():
        (text, label), others = found[position], by_label[found[position][1]]
        first, second = text.split(), others[random.integers(len(others))]
        found.append((" ".join(first[: len(first) // 2] + second[len(second) // 2 :]), label))
    return [text for text, _ in found[:rows]], [label for _, label in found[:rows]]


@check("single-labels")
def one_label_a_row() -> Iterator[Figure]:
    maxent.train(*single_labels(2000, 500)), maxent.train(*single_labels(2000, 10))
    for rows, n_labels, seconds, megabytes in (9000, 2400, 10, 1000), (150_000, 2500, 120, 4000):
        texts, labels = single_labels(rows, n_labels)
        what = f"{len(set(labels)):,} labels on {rows:,} short texts, all defaults"
        yield Figure(f"{what}: time, s", timed(lambda data=(texts, labels): maxent.train(*data))[0], most=seconds)
        yield Figure("The same: memory, MB", _peak(texts, labels), most=megabytes)
    costs = {}
    for n_labels in 10, 20, 100, 200, 1000, 2000:
        data = single_labels(30_000, n_labels)
        costs[n_labels] = np.array([timed(lambda data=data: maxent.train(*data))[0], _peak(*data)])
    growth = {n_labels: costs[10 * n_labels] / cost for n_labels, cost in costs.items() if 10 * n_labels in costs}
    for column, name in enumerate(("time", "memory")):
        worst = max(growth, key=lambda n_labels, column=column: growth[n_labels][column])
        what = f"30,000 rows: the most {name} for ten times the labels (from {worst:,}), ×"
        yield Figure(what, float(growth[worst][column]), most=5)
