"""The defaults on data as people have it: few rows, copies, replies, signatures, rare labels and off-topic text."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import maxent
from benchmarks.accuracy import TUNED, default_model
from benchmarks.harness import Figure, accuracy, check, corpus
from benchmarks.peers import untuned_scikit_learn
from maxent.config.settings import Settings
from maxent.corpus.catalogue.named import named_corpus
from maxent.data.dataset import dataset_of
from maxent.features.specs import resolved
from maxent.training.pipeline import Pipeline

# The number of rows, and how many times they are drawn.
SIZES = {50: 20, 200: 10, 600: 3, 2000: 2}
_FRESH_ROWS = 1500
_PRECISION = 0.95
Rows = tuple[list[str], list[Any]]


def _taken(rows: Rows, positions: Any) -> Rows:
    return [rows[0][i] for i in positions], [rows[1][i] for i in positions]


def _draw(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    """Some rows to train on, and fresh ones from the same source."""
    order = random.permutation(len(rows[0]))
    return _taken(rows, order[:size]), _taken(rows, order[size : size + _FRESH_ROWS])


def _ticket_numbers(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    (texts, labels), fresh = _draw(rows, size, random)
    return ([f"{text} Ticket #{random.integers(10**6)}" for text in texts * 3], labels * 3), fresh


def _changed_words(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    (texts, labels), fresh = _draw(rows, size, random)
    vocabulary = " ".join(texts).split()

    def changed(text: str) -> str:
        words = text.split()
        words[random.integers(len(words))] = vocabulary[random.integers(len(vocabulary))]
        return " ".join(words)

    return (texts + [changed(text) for text in texts * 2], labels * 3), fresh


def _quoted_replies(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    (texts, labels), fresh = _draw(rows, size, random)
    return (texts + [f"Any update on this?\n\n> {text}" for text in texts], labels * 2), fresh


def _signatures(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    """Every row ends with one of five signatures, each longer than most of the rows."""
    signatures = [" ".join(text.split()[:25]) for text in corpus("imdb")[0][:5]]
    train, fresh = (
        ([f"{text}\n-- \n{signatures[random.integers(5)]}" for text in texts], labels)
        for texts, labels in _draw(rows, size, random)
    )
    return train, fresh


def _long_tail(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    """One row in twenty has a label of its own."""
    train, fresh = (
        (texts, [f"rare {part} {i}" if random.random() < 0.05 else label for i, label in enumerate(labels)])
        for part, (texts, labels) in enumerate(_draw(rows, size, random))
    )
    return train, fresh


def _rare_positives(rows: Rows, size: int, random: np.random.Generator) -> tuple[Rows, Rows]:
    positive = np.array(rows[1]) == max(rows[1])
    kept = [*np.flatnonzero(~positive), *np.flatnonzero(positive)[: np.count_nonzero(~positive) // 19]]
    while len(set((drawn := _draw(_taken(rows, kept), size, random))[0][1])) < 2:
        pass
    return drawn


Mess = Callable[[Rows, int, np.random.Generator], tuple[Rows, Rows]]
MESSES: dict[str, tuple[Mess, list[str]]] = {
    "": (_draw, [*TUNED, "trec fine"]),
    "ticket numbers": (_ticket_numbers, ["mr", "waimai_10k"]),
    "changed words": (_changed_words, ["mr", "banking77"]),
    "quoted replies": (_quoted_replies, ["banking77", "thucnews20k"]),
    "signatures": (_signatures, ["trec", "banking77"]),
    "a long tail": (_long_tail, ["trec"]),
    "5% positives": (_rare_positives, ["mr"]),
}


@dataclass(frozen=True)
class Trial:
    """One draw's figures on fresh rows, in points."""

    over_plain: float
    over_peer: float
    overstated: float
    """How far the estimate is above the accuracy."""
    is_honest: bool
    precision_holds: bool | None
    """None if no row was ok."""


def _trial(train: Rows, fresh: Rows) -> Trial:
    model, (texts, truth) = maxent.train(*train, precision=_PRECISION), fresh
    decisions, estimate = model.decide(texts), model.training.held_out
    right, ok = np.array(decisions.labels) == truth, np.array(decisions.status) == "ok"
    plain = accuracy(maxent.train(*train, blend=False).predict(texts), truth)
    peer = accuracy(untuned_scikit_learn(*train).predict(texts).tolist(), truth)
    found = float(right.mean())
    return Trial(
        100 * found - plain,
        100 * found - peer,
        100 * (estimate.score - found),
        found >= min(estimate.score - 0.03, estimate.low),
        bool(right[ok].mean() >= _PRECISION) if ok.any() else None,
    )


def _rows_of(name: str) -> Rows:
    if name == "trec fine":
        fine = named_corpus("trec", label="fine")
        return fine.texts, fine.labels
    return corpus(name)


def trials(mess: str, name: str, size: int) -> list[Trial]:
    draws = (
        MESSES[mess][0](_rows_of(name), size, np.random.default_rng([size, seed, 1])) for seed in range(SIZES[size])
    )
    # Rows that nearly all have labels of their own are refused, as ids.
    return [_trial(train, fresh) for train, fresh in draws if len(set(train[1])) <= 0.9 * len(train[1])]


@check("messy")
def small_and_messy() -> Iterator[Figure]:
    every: list[Trial] = []
    over_plain = []
    for mess, (_, names) in MESSES.items():
        for name in names:
            for size in SIZES:
                every += (found := trials(mess, name, size))
                over_plain.append(statistics.mean(each.over_plain for each in found))
                lead = statistics.mean(each.over_peer for each in found)
                note = f"{over_plain[-1]:+.1f}; {statistics.mean(each.overstated for each in found):+.1f}"
                yield Figure(", ".join(filter(None, [name, mess])), lead, -1, column=f"{size:,} rows", note=note)
    promised = [each.precision_holds for each in every if each.precision_holds is not None]
    yield Figure("The least mean lead over `blend=False`, points", min(over_plain), -1)
    yield Figure(
        f"Of {len(every)} estimates, those above fresh rows' accuracy by more than 3 points and their own interval",
        sum(not each.is_honest for each in every),
        most=0,
    )
    yield Figure(f"Of {len(promised)} promises of 95% precision, those that held, %", 100 * np.mean(promised), 90)


@check("near-copies")
def cost_of_grouping() -> Iterator[Figure]:
    """On a clean corpus, natural near-copies are held out together too, which should not move the estimate much."""
    settings, falls = resolved(Settings()), {}
    for name in TUNED:
        dataset = dataset_of(named_corpus(name), None, settings)
        exact = np.unique(
            [hash(" ".join(text.lower().split())) for text in dataset.documents.texts()], return_inverse=True
        )[1]

        def estimate(copies: Any, dataset: Any = dataset) -> float:
            seeded = (settings.model_copy(update={"seed": seed}) for seed in range(3))
            fits = (Pipeline.of(replace(dataset, copies=copies), each).run() for each in seeded)
            return 100 * statistics.mean(fit.classifier.training.held_out.score for fit in fits)

        falls[name] = estimate(exact) - estimate(None)
    worst = max(falls, key=falls.__getitem__)
    yield Figure(
        f"The estimate's largest fall against grouping exact copies only ({worst}), points", falls[worst], most=1.5
    )


@check("unfamiliar")
def off_topic() -> Iterator[Figure]:
    model = default_model("clinc150")
    ordinary, others = (
        np.array(model.decide(named_corpus("clinc150", part).texts).status) for part in ("test", "oos_test")
    )
    yield Figure("clinc150: out-of-scope rows that are not ok, %", 100 * float(np.mean(others != "ok")), 85)
    yield Figure("Ordinary rows that are unfamiliar, %", 100 * float(np.mean(ordinary == "unfamiliar")), most=5)
