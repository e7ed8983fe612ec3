"""How often an experiment finds a difference between two variants that are equal by construction."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import maxent
from benchmarks.harness import Figure, check, corpus
from maxent.experiment.config.loading import load_config
from maxent.experiment.config.variants import variants_of
from maxent.experiment.data import data_of
from maxent.experiment.fitting import Fitter
from maxent.experiment.scoring import entries_of

_CORPORA, _ROWS, _RUNS = ("mr", "trec"), 300, 200
_PLANS: dict[str, dict[str, Any]] = {
    "5 folds": {"folds": 5},
    "5 folds, repeated 5 times": {"folds": 5, "repeats": 5},
    "5 folds, grouped": {"folds": 5, "group": "group"},
    "5 folds in time order": {"time": "time"},
    "20% held out": {"held_out": 0.2},
}


@maxent.feature
def half_of_the_words(doc: Any, salt: int = 0, side: int = 0) -> list[str]:
    """Each text is halved in its own way. One halving of the vocabulary would not do: its sides really differ, as
    when one has "who" and "where"."""
    seed = zlib.crc32(f"{salt} {doc.text}".encode())
    sides = np.random.default_rng(seed).integers(2, size=len(doc.tokens))
    return [token for token, own in zip(doc.tokens, sides, strict=True) if own == side]


def _sample(name: str, random: np.random.Generator) -> maxent.Corpus:
    """Fresh rows, with a time each and in groups of three that tend to share a label."""
    texts, labels = corpus(name)
    rows = sorted(random.choice(len(texts), _ROWS, replace=False), key=labels.__getitem__)
    columns = {"text": [texts[row] for row in rows], "label": [labels[row] for row in rows]}
    table = pa.table(columns | {"group": np.arange(_ROWS) // 3, "time": random.permutation(_ROWS)})
    return maxent.read_corpus(table, text="text", label="label")


def finds_a_difference(name: str, plan: dict[str, Any], run: int) -> bool:
    """Run one experiment as `maxent.run` does, but write no folder."""
    random = np.random.default_rng(run)
    salt = int(random.integers(2**31))
    halves = {f"side {side}": [{"half_of_the_words": {"salt": salt, "side": side}}] for side in (0, 1)}
    config = load_config(None, (), compare={"features": halves}, evaluation=plan, l2=0.1, seed=run, threads=1)
    variants = variants_of(config)
    data = data_of({"train": _sample(name, random)}, config.settings.evaluation, [each.settings for each in variants])
    fitter = Fitter(data, variants)
    fitter.run([], [])
    return entries_of(fitter, [], [])[1].differs


@check("null")
def null() -> Iterator[Figure]:
    for method, plan in _PLANS.items():
        found = [finds_a_difference(name, plan, run) for name in _CORPORA for run in range(_RUNS)]
        what = f"Runs, of {len(found)}, in which equal variants are said to differ, %: {method}"
        yield Figure(what, 100 * float(np.mean(found)), most=6)
