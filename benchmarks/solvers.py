"""Solvers on the same matrix and objective, each side at the loosest tolerance that gets within 1e-4 of the optimum."""

import ctypes
import math
import time
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.special import logsumexp

import maxent
from benchmarks.harness import Heat, corpus, race, timed, tolerances
from maxent.corpus.catalogue.named import named_corpus

CLOSE = 1e-4
L2, L1 = 0.1, 0.1
# A peer that is not there after this long is given the time that it had spent, which flatters it.
PATIENCE = 45.0


@cache
def matrix(name: str) -> tuple[Any, np.ndarray]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts, labels = corpus(name)
    X = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts)
    X.sort_indices()
    return X, np.unique(labels, return_inverse=True)[1]


def objective(name: str, weights: np.ndarray, l1: float, l2: float) -> float:
    """F, written apart from the package. `weights` is columns × labels, or one column for the second of two labels."""
    X, y = matrix(name)
    scores = X @ weights
    scores = np.column_stack([np.zeros(len(y)), scores]) if scores.ndim == 1 else scores
    loss = (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
    return float(loss + l1 * np.abs(weights).sum() + l2 / 2 * (weights**2).sum())


def ours(name: str, solver: str, l1: float, l2: float, tol: float) -> np.ndarray:
    return maxent.fit(*matrix(name), solver=solver, l1=l1, l2=l2, tol=tol, bias=False, max_iter=20_000).weights


@cache
def optimum(name: str, l1: float, l2: float) -> float:
    return objective(name, ours(name, "auto", l1, l2, 1e-7), l1, l2)


def time_to_optimum(name: str, l1: float, l2: float, loosest: float, fit: Callable[[float], Any]) -> tuple[float, str]:
    """Tighten the tolerance by half-decades until F is close enough, then try the quarter-decade before that."""

    def attempt(tol: float) -> tuple[float, float]:
        began = time.perf_counter()
        weights = fit(tol)
        seconds = time.perf_counter() - began
        return seconds, objective(name, weights() if callable(weights) else weights, l1, l2) / optimum(name, l1, l2) - 1

    for tol in tolerances(loosest):
        seconds, error = attempt(tol)
        if error <= CLOSE:
            if (between := attempt(tol * 10**0.25))[1] <= CLOSE:
                tol, (seconds, error) = tol * 10**0.25, between
            return min(seconds, timed(lambda tol=tol: fit(tol))[0] if seconds < 5 else math.inf), f"{error:.0e}"
        if seconds > PATIENCE:
            break
    return seconds, f"not there: {error:.0e}"


def heat(name: str, solver: str, l1: float, l2: float, loosest: float, peer: Callable[[float], Any]) -> Heat:
    our_time, our_error = time_to_optimum(name, l1, l2, 0.1, lambda tol: ours(name, solver, l1, l2, tol))
    peer_time, peer_error = time_to_optimum(name, l1, l2, loosest, peer)
    return Heat(name, peer_time, our_time, f"F − F*: peer {peer_error}, maxent {our_error}", "not" not in our_error)


def scikit_learn(name: str, solver: str, l1: float, l2: float) -> Callable[[float], np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    def fit(tol: float) -> np.ndarray:
        options = {"C": 1 / (l1 or l2), "l1_ratio": float(bool(l1)), "fit_intercept": False, "random_state": 0}
        return LogisticRegression(solver=solver, tol=tol, max_iter=2000, **options).fit(*matrix(name)).coef_.T

    return fit


def liblinear(name: str, kind: int, strength: float) -> Callable[[float], Callable[[], np.ndarray]]:
    """Only the training call is timed: the conversion of the matrix and the reading of the weights are not."""
    from liblinear import liblinearutil

    X, y = matrix(name)
    problem = liblinearutil.problem(y.astype(float), X)

    def fit(tol: float) -> Callable[[], np.ndarray]:
        model = liblinearutil.train(problem, f"-s {kind} -c {1 / strength} -e {tol} -q")
        sign = 1 if model.get_labels()[0] == 1 else -1
        return lambda: sign * np.ctypeslib.as_array(ctypes.cast(model.w, ctypes.POINTER(ctypes.c_double)), X.shape[1:])

    return fit


@race("l2", "L2, 3+ labels", "scikit-learn newton-cg", 20, "trec r8 banking77 20newsgroups")
def l2_many(name: str) -> Heat:
    return heat(name, "auto", 0, L2, 1e-3, scikit_learn(name, "newton-cg", 0, L2))


@race("l2-binary", "L2, 2 labels", "LIBLINEAR -s 7", 2, "mr imdb")
def l2_two(name: str) -> Heat:
    return heat(name, "auto", 0, L2, 30, liblinear(name, 7, L2))


@race("l1-binary", "L1, 2 labels", "LIBLINEAR -s 6", 2, "mr imdb")
def l1_two(name: str) -> Heat:
    return heat(name, "auto", L1, 0, 0.1, liblinear(name, 6, L1))


@race("l1", "L1, 3+ labels, owlqn", "scikit-learn saga", 50, "trec")
def l1_many(name: str) -> Heat:
    return heat(name, "owlqn", L1, 0, 1e-2, scikit_learn(name, "saga", L1, 0))


@race("lbfgs", "L-BFGS", "scikit-learn lbfgs", 10, "trec banking77 20newsgroups")
def lbfgs(name: str) -> Heat:
    return heat(name, "lbfgs", 0, L2, 1e-4, scikit_learn(name, "lbfgs", 0, L2))


@race("scaling", "One GIS or IIS iteration", "NLTK", 200, "gis iis")
def scaling(solver: str) -> Heat:
    """On ppattach, as the difference between a long and a short run, so that neither side's set-up counts."""
    from nltk.classify import MaxentClassifier

    data = named_corpus("ppattach")
    rows = data.table.select(["verb", "noun1", "prep", "noun2"]).to_pylist()

    def peer(iterations: int) -> None:
        MaxentClassifier.train(list(zip(rows, data.labels, strict=True)), solver, trace=0, max_iter=iterations)

    def mine(iterations: int) -> None:
        maxent.train(rows, data.labels, solver=solver, l2=0, pairs="observed", bias=False, max_iter=iterations)

    with warnings.catch_warnings(action="ignore"):
        mine(2)
        ours_each = (timed(lambda: mine(110))[0] - timed(lambda: mine(10))[0]) / 100
    return Heat(solver, (timed(lambda: peer(8))[0] - timed(lambda: peer(2))[0]) / 6, ours_each, "on ppattach")
