"""Checks on inputs that nothing was tuned to: the choice of solver, the kernels' bandwidth, and small jobs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import maxent
from benchmarks.harness import WORDS, Figure, check, corpus, timed, warm
from benchmarks.processes import ROOT
from benchmarks.solvers import matrix
from maxent import progress
from maxent.corpus import named_corpus
from maxent.kernels.pairs import Pairs
from maxent.kernels.sparse import SparseRows
from maxent.settings import Settings
from maxent.solvers.blocks import Block
from maxent.solvers.vectors import add_then_dot
from maxent.training.dataset import dataset_of
from maxent.training.design import design_for

RIVALS = ("dual", "newton-cg", "lbfgs", "irls", "bfgs")


def _word_matrix(texts: list[str], labels: list[Any]) -> tuple[Any, list[Any]]:
    settings, rows = Settings.of({"features": WORDS, "bias": False}).resolved(), np.arange(len(texts))
    return design_for(dataset_of(texts, labels, settings), settings, rows).inputs(rows, 2).matrix.to_scipy(), labels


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
    for name, X, y in _problems():
        for l2 in (0.01, 10.0):
            for solver in ("auto", *RIVALS):
                _seconds(X[:300, :50], y[:300], 60, solver=solver, l2=l2)
            own, chosen = _seconds(X, y, 300, l2=l2)
            rivals = [each for each in RIVALS if each != chosen and (X.shape[1] < 1000 or each not in ("irls", "bfgs"))]
            best, winner = min([(own, chosen), *(_seconds(X, y, own, solver=each, l2=l2) for each in rivals)])
            what = f"{name}, l2 = {l2:g}: auto ({chosen}, {own:.2g} s) over the best named solver ({winner}), ×"
            yield Figure(what, own / best, most=2)


@check("bandwidth")
def bandwidth() -> Iterator[Figure]:
    """Each on one core. The sparse kernels also read weights at random, which these figures do not count."""
    source, target = np.ones(2**26), np.zeros(2**26)
    peak = 3 * source.nbytes / warm(lambda: np.add(target, source, out=target))[0]

    def share(what: str, size: float, work: Any) -> Figure:
        return Figure(f"{what}, % of NumPy's {peak / 1e9:.0f} GB/s for a += b", 100 * size / warm(work)[0] / peak)

    narrow, other = source.astype(np.float32), source.astype(np.float32)
    yield share("L-BFGS's vector pass", 3 * source.nbytes, lambda: add_then_dot(target, 0.5, narrow, other))
    X, y = matrix("imdb")
    block, pairs = Block(SparseRows.from_scipy(X), y, np.ones(len(y))), Pairs(X.shape[1], 2, first=1)
    size, weights, coefficients = X.data.nbytes + X.indices.nbytes, np.ones(pairs.size), np.ones((len(y), 2))
    yield share("Scores on imdb", size, lambda: block.scores(pairs, weights))
    yield share("Expected counts on imdb", size, lambda: block.counts(pairs, coefficients))
    passes = maxent.fit(X, y, l2=0.1, bias=False, threads=1).history
    yield Figure(
        "A pass of the dual on imdb, the same", 100 * size / np.diff([s.seconds for s in passes[:-1]]).min() / peak
    )


@check("commands")
def small_jobs() -> Iterator[Figure]:
    """Each is a new process, on the first 200 rows of the quickstart corpus."""
    with tempfile.TemporaryDirectory() as folder:
        from pyarrow import csv

        csv.write_csv(maxent.read_corpus(ROOT / "corpora" / "support.csv").table[:200], Path(folder, "data.csv"))
        Path(folder, "run.yaml").write_text("corpus: {train: data.csv}\n")
        for command in (
            "--help", "train data.csv -o m", "predict m data.csv", "evaluate m data.csv", "explain m refund",
            "inspect m", "update m data.csv -o n", "shrink m -o s --size 20kB", "audit data.csv",
            "run run.yaml",
        ):  # fmt: skip
            arguments = [sys.executable, "-m", "maxent", *command.split()]
            seconds = warm(lambda line=arguments: subprocess.run(line, cwd=folder, check=True, capture_output=True))[0]
            yield Figure(f"`maxent {command.split()[0]}` on 200 rows, s", seconds)
