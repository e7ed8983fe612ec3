"""The solver that `auto` chooses, against the named ones, on problems of many shapes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import maxent
from benchmarks.harness import WORDS, Figure, check, corpus, timed
from benchmarks.solvers import matrix
from maxent._util import progress
from maxent.config.settings import Settings
from maxent.corpus.catalogue.named import named_corpus
from maxent.data.dataset import dataset_of
from maxent.features.specs import resolved
from maxent.solvers.solver import SOLVERS
from maxent.training.features import fit_features

PENALTIES = ({"l2": 0.01}, {"l2": 10.0}, {"l1": 0.3}, {"l1": 10.0})


def _word_matrix(texts: list[str], labels: list[Any]) -> tuple[Any, list[Any]]:
    settings, rows = resolved(Settings.of({"features": WORDS, "bias": False})), np.arange(len(texts))
    return fit_features(dataset_of(texts, labels, settings), settings, rows).transform(
        rows, 2
    ).matrix.to_scipy(), labels


def _problems() -> Iterator[tuple[str, Any, Any]]:
    from sklearn.datasets import load_svmlight_file
    from sklearn.decomposition import TruncatedSVD
    from sklearn.preprocessing import normalize

    yield "200 rows of trec", *_word_matrix(*(each[:200] for each in corpus("trec")))
    yield "langid75", *_word_matrix(*corpus("langid75"))
    yield "nsmc", *_word_matrix(*corpus("nsmc"))
    reuters = named_corpus("reuters21578")
    yield "reuters21578, one label", *_word_matrix(reuters.texts, ["acq" in labels for labels in reuters.labels])
    yield "a9a", *load_svmlight_file(Path(os.environ["MAXENT_CORPORA"], "libsvm", "a9a"))
    X, y = matrix("r8")
    yield (
        "r8 as 384 dense columns",
        csr_array(normalize(TruncatedSVD(384, n_iter=2, random_state=0).fit_transform(X))),
        y,
    )


class _TooSlow(Exception):
    pass


def _seconds(X: Any, y: Any, limit: float, **options: Any) -> tuple[float, str]:
    """Infinite if the solver refuses the problem, does not converge, or is still going after `limit` seconds."""

    @contextmanager
    def clock(description: str, total: int | None) -> Iterator[Any]:
        began = time.perf_counter()

        def advance(amount: int = 1, note: str = "") -> None:
            if time.perf_counter() - began > limit:
                raise _TooSlow

        yield advance

    with suppress(maxent.MaxentError, _TooSlow), progress.listening(clock):
        seconds, solution = timed(lambda: maxent.fit(X, y, **options), budget=0.5)
        if solution.status == "converged":
            return seconds, solution.solver
    return np.inf, "none"


@check("auto")
def automatic_choice() -> Iterator[Figure]:
    """A rival is stopped once it has taken as long as `auto`."""
    for name, X, y in _problems():
        for penalty in PENALTIES:
            chosen = _seconds(X, y, 300, **penalty)[1]
            best = own = _seconds(X, y, 300, **penalty)[0]
            for rival in set(SOLVERS) - {chosen}:
                _seconds(X[:300, :50], y[:300], 60, solver=rival, max_iter=3, **penalty)
                best = min(best, _seconds(X, y, own, solver=rival, **penalty)[0])
            ((key, strength),) = penalty.items()
            yield Figure(name, own / best, most=2, column=f"{key} = {strength:g}", note=f"{chosen}, {own:.2g} s")
