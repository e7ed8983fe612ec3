"""Corpora, timing and results, as every race shares them."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from maxent.corpus.catalogue.named import named_corpus

WORDS = [{"words": {"ngrams": [1, 2]}}]


@dataclass(frozen=True)
class Heat:
    """One corpus of a race. Less is better for both figures."""

    corpus: str
    peer: float
    ours: float
    note: str = ""
    fair: bool = True
    """False if maxent did not reach the objective or the accuracy that the race asks of it."""

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


@dataclass(frozen=True)
class Race:
    name: str
    job: str
    peer: str
    target: float
    corpora: tuple[str, ...]
    run: Callable[[str], Heat] = field(repr=False)
    unit: str = "s"
    each: bool = False
    """Whether every corpus must reach the target, and not only half of it."""

    def verdict(self, heats: Iterable[Heat]) -> tuple[float, bool]:
        """The geometric mean of the ratios, and whether it meets the target with no corpus under half of it."""
        heats = list(heats)
        mean = statistics.geometric_mean(heat.ratio for heat in heats)
        least = self.target if self.each else self.target / 2
        return mean, mean >= self.target and all(heat.fair and heat.ratio >= least for heat in heats)


RACES: dict[str, Race] = {}


def race(
    name: str, job: str, peer: str, target: float, corpora: str, unit: str = "s", each: bool = False
) -> Callable[..., Any]:
    def register(run: Callable[[str], Heat]) -> Callable[[str], Heat]:
        RACES[name] = Race(name, job, peer, target, tuple(corpora.split()), run, unit, each)
        return run

    return register


@dataclass(frozen=True)
class Figure:
    """A measurement with no peer, and the bound that it should keep."""

    what: str
    value: float
    least: float | None = None
    most: float | None = None
    column: str = ""
    """If given, the check has a table of its own, with a row for each `what`."""
    note: str = ""
    digits: int = 2
    """How many are significant in such a table."""

    @property
    def met(self) -> bool:
        return (self.least is None or self.value >= self.least) and (self.most is None or self.value <= self.most)


CHECKS: dict[str, Callable[[], Iterable[Figure]]] = {}


def check(name: str) -> Callable[..., Any]:
    return lambda run: CHECKS.setdefault(name, run)


@cache
def corpus(name: str, split: str = "train") -> tuple[list[str], list[Any]]:
    """Texts and labels in a fixed random order: many corpora are sorted by label, and fastText does not shuffle."""
    data = named_corpus(name, split)
    order = np.random.default_rng(0).permutation(len(data)).tolist()
    return [data.texts[i] for i in order], [data.labels[i] for i in order]


def timed(work: Callable[[], Any], budget: float = 3.0, most: int = 7) -> tuple[float, Any]:
    """The median time of as many runs as fit in `budget` seconds, and the last result."""
    times, result = [], None
    while len(times) < most and sum(times) <= budget:
        result = None
        gc.collect()
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def warm(work: Callable[[], Any], **limits: Any) -> tuple[float, Any]:
    """`timed`, after one run that compiles or loads the kernels."""
    work()
    return timed(work, **limits)


def accuracy(predicted: Iterable[Any], truth: Iterable[Any]) -> float:
    return 100 * statistics.mean(a == b for a, b in zip(predicted, truth, strict=True))


def tolerances(loosest: float, step: float = 10**0.5, count: int = 20) -> Iterator[float]:
    return (loosest / step**power for power in range(count))
