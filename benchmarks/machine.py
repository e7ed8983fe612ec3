"""How well the kernels use the machine: its memory bandwidth, its vector instructions and its second core."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import maxent
from benchmarks.harness import WORDS, Figure, check, corpus, warm
from benchmarks.processes import ROOT
from benchmarks.solvers import matrix
from maxent.linear.sparse import SparseRows
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.objective import add_then_dot

_VECTOR_ARITHMETIC = re.compile(r"= (?:f(?:add|sub|mul|div)|(?:tail )?call) [a-z ]*<\d+ x (?:float|double)>")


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
    examples, pairs = (
        Examples(SparseRows.from_scipy(X), y=y, row_weights=np.ones(len(y))),
        Pairs(X.shape[1], 2, first=1),
    )
    size, weights, coefficients = X.data.nbytes + X.indices.nbytes, np.ones(pairs.size), np.ones((len(y), 2))
    yield share("Scores on imdb", size, lambda: examples.scores(pairs, weights))
    yield share("Expected counts on imdb", size, lambda: examples.counts(pairs, coefficients))
    passes = maxent.fit(X, y, l2=0.1, bias=False, threads=1).history
    yield Figure(
        "A pass of the dual on imdb, the same", 100 * size / np.diff([s.seconds for s in passes[:-1]]).min() / peak
    )


def count_vector_arithmetic() -> None:
    """Print it for each kernel on the hot path. Numba shows the code only of what it has just compiled."""
    from maxent.features.weighting import weigh
    from maxent.linear.losses import _softmax
    from maxent.linear.weights import _add_counts, _add_scores
    from maxent.solvers.methods.dual.sweep import sweep, sweep_two_labels
    from maxent.solvers.objective import _add_then_dot, _apply

    for name, solver in (("trec", "dual"), ("mr", "dual"), ("trec", "lbfgs")):
        maxent.train(*corpus(name), features=WORDS, l2=1.0, solver=solver)
    kernels = (weigh, sweep, sweep_two_labels, _add_scores, _add_counts, _softmax, _add_then_dot, _apply)
    code = {kernel.__name__.lstrip("_"): kernel.inspect_llvm().values() for kernel in kernels}
    print(
        json.dumps({name: min(len(_VECTOR_ARITHMETIC.findall(each)) for each in texts) for name, texts in code.items()})
    )


@check("vectors")
def vectorised() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", f"import {__name__} as machine; machine.count_vector_arithmetic()"]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        printed = subprocess.run(command, check=True, env=environment, capture_output=True, cwd=ROOT).stdout
    for name, count in json.loads(printed).items():
        yield Figure(f"Vector instructions in the compiled `{name}`", count, least=1)


@check("cores")
def second_core() -> Iterator[Figure]:
    jobs = {
        "`train`, l2 given": lambda name, threads: maxent.train(*corpus(name), features=WORDS, l2=0.1, threads=threads),
        "`fit` with `dual`": lambda name, threads: maxent.fit(*matrix(name), l2=0.1, threads=threads),
        "`fit` with `lbfgs`": lambda name, threads: maxent.fit(*matrix(name), l2=1, solver="lbfgs", threads=threads),
        "`fit` with `pss`": lambda name, threads: maxent.fit(*matrix(name), l1=1, threads=threads),
    }
    for name in ("banking77", "imdb"):
        for job, run in jobs.items():
            one, two = (warm(partial(run, name, threads))[0] for threads in (1, 2))
            yield Figure(job, one / two, column=name)
        model, texts = maxent.train(*corpus(name), l2=0.1), corpus(name)[0]
        one, two = (warm(partial(replace(model, threads=threads).predict, texts))[0] for threads in (1, 2))
        yield Figure("`predict`", one / two, column=name)
