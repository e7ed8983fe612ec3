"""Guessing the labels of unlabelled rows, from a first model's scores.

Each round fits naive Bayes to all the rows under their current guesses, as in EM (Nigam et al. 2000), but scores each
row as if it had been left out, so that no guess can confirm itself. With a teacher, the guesses first spread over the
graph of the teacher's nearest neighbours (Zhou et al. 2004), and a row's neighbours then vote in every round.

The constants were chosen on the training rows of twelve corpora, with 5 to 50 labelled rows a label.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.threads import stop_if_abandoned
from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.losses import softmax
from maxent.linear.sparse import FeatureMatrix, SparseRows
from maxent.linear.weights import Weights
from maxent.training.unlabelled.shares import towards_shares

_ROUNDS, _ROUNDS_WITH_TEACHER, _ROUNDS_TO_SETTLE = 8, 5, 2
# In naive Bayes: how many guessed rows a labelled one is worth, the smoothing in typical feature values, and the least
# share of a row that is counted.
_LABELLED_WEIGHT, _SMOOTHING, _LEAST_SHARE = 5.0, 0.4, 0.02
# What the scores are multiplied by. Those of naive Bayes and the teacher are first scaled to a mean margin of 1.
_NAIVE_BAYES, _TEACHER, _VOTES, _SHARPNESS = 3.0, 4.0, 1.5, 2.0
# The first model's scores count for more with few labels, where a label has several topics that naive Bayes would
# part, and with many rows a label, where it is the better model.
_FIRST_PER_LABEL, _ROWS_FOR_FULL_TRUST = 5.0, 100.0
# Calibration on a handful of rows can flatten those scores to nothing, so their mean margin is raised to this over the
# number of rows a label.
_LEAST_MARGIN = 5.0
# The teacher's ridge penalty; then the steps of spreading, the share of a row's guess that its neighbours give it in
# each, and the vote that every label has.
_RIDGE, _SPREADS, _FROM_NEIGHBOURS, _LEAST_VOTE = 8.0, 20, 0.97, 0.03


@dataclass(frozen=True, eq=False)
class Teacher:
    """A sentence model's view of some rows."""

    vectors: Array
    """float32: rows × dimensions, each of length 1 or 0."""
    graph: Any
    """A SciPy matrix of the cosines between near neighbours."""

    def take(self, rows: Array) -> "Teacher":
        """Return the view of some of the rows."""
        return Teacher(self.vectors[rows], self.graph[rows][:, rows])

    def scores(self, known: Array, weights: Array) -> Array:
        """Return every row's scores from a ridge regression on the first rows, in which all labels weigh the same."""
        own, sizes = self.vectors[: len(known)].astype(np.float64), np.einsum("i,ik->k", weights, known)
        answers = known * weights[:, None] * (sizes.mean() / np.maximum(sizes, 1e-9))
        gram = own.T @ (own * weights[:, None]) + _RIDGE * np.eye(own.shape[1])
        scores: Array = self.vectors @ np.linalg.solve(gram, own.T @ answers).astype(np.float32)
        return scores / _mean_margin(scores)


@dataclass(frozen=True, eq=False)
class SelfTraining:
    """Some labelled rows, followed by the unlabelled ones whose labels are to be guessed."""

    matrix: SparseRows
    """Every row's text features."""
    known: Array
    """float32: each label's share of each labelled row."""
    weights: Array
    """Each labelled row's weight, where an ordinary one's is 1."""
    shares: Array
    """Each label's expected share of the unlabelled rows. One with none is never guessed."""
    firmness: Array
    """For each label, from 0 to 1, how far its share is insisted on."""
    teacher: Teacher | None

    def guesses(self, first: Array) -> Array:
        """Return a distribution for each unlabelled row, from the log-probabilities that a first model gives them."""
        start, n_labels = len(self.known), np.count_nonzero(self.shares)
        trust = min(1.0, (_FIRST_PER_LABEL + start / _ROWS_FOR_FULL_TRUST) / n_labels)
        if self.teacher is None:
            first = first * max(_LEAST_MARGIN * n_labels / self.weights.sum() / _mean_margin(first), 1)
            guesses, votes = self._distributions(first.copy()), None
        else:
            votes = _row_stochastic(self.teacher.graph)[start:]
            guesses = self._spread(first + _TEACHER * self.teacher.scores(self.known, self.weights)[start:], votes)
        total = np.zeros_like(guesses)
        for number in range(_ROUNDS if votes is None else _ROUNDS_WITH_TEACHER):
            stop_if_abandoned()
            scores = _NAIVE_BAYES * self._naive_bayes(guesses) + trust * first
            if votes is not None:
                scores += _VOTES * np.log(votes @ np.vstack([self.known, guesses]) + _LEAST_VOTE)
            guesses = self._distributions(_SHARPNESS * scores)
            # Some rows swing between two labels, so the later rounds are averaged.
            total += guesses * (number >= _ROUNDS_TO_SETTLE)
        return np.asarray(total / np.maximum(total.sum(axis=1, keepdims=True), 1e-30))

    def _distributions(self, scores: Array) -> Array:
        scores = np.ascontiguousarray(scores, np.float32)
        scores[:, self.shares == 0] = -np.inf
        softmax(scores)
        return towards_shares(scores, self.shares, self.firmness)

    def _spread(self, scores: Array, votes: Any) -> Array:
        guesses = start = self._distributions(_SHARPNESS * scores)
        # Left to itself, spreading hands ever more rows to the largest labels.
        shares = start.mean(axis=0)
        for _ in range(_SPREADS):
            stop_if_abandoned()
            guesses = _FROM_NEIGHBOURS * (votes @ np.vstack([self.known, guesses])) + (1 - _FROM_NEIGHBOURS) * start
            guesses = towards_shares(guesses, shares, np.ones_like(self.firmness), steps=2)
        return guesses

    def _naive_bayes(self, guesses: Array) -> Array:
        """Return the unlabelled rows' scores, each from all the other rows."""
        matrix, start = self.matrix, len(self.known)
        amounts = np.vstack([self.known * (_LABELLED_WEIGHT * self.weights[:, None]), guesses], dtype=np.float32)
        sums = np.zeros((matrix.n_columns, amounts.shape[1]), np.float32)
        _add_sums(*matrix.arrays, amounts, sums)
        # The smoothing is in proportion to each label's mass, so that no label gains by its size.
        masses = np.einsum("jk->k", sums) + 1e-3
        factors = (masses.mean() / masses / (_SMOOTHING * matrix.values.mean())).astype(np.float32)
        table = sums * factors
        table += 1
        unlabelled = matrix.part(slice(start, len(matrix)))
        scores = Weights.of_table(np.log(table, out=table)).scores(FeatureMatrix(unlabelled)).astype(np.float32)
        _leave_out(*unlabelled.arrays, amounts[start:], sums, factors, scores)
        return scores / _mean_margin(scores)


@kernel
def _add_sums(indptr: Array, indices: Array, values: Array, amounts: Array, sums: Array) -> None:
    """Add to predicates × labels each row's values, times its amount of each label."""
    for i in range(len(amounts)):
        for k in range(amounts.shape[1]):
            if amounts[i, k] > _LEAST_SHARE:
                for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                    sums[indices[p], k] += amounts[i, k] * values[p]


@kernel
def _leave_out(
    indptr: Array, indices: Array, values: Array, amounts: Array, sums: Array, factors: Array, scores: Array
) -> None:
    """Score each row again, for the labels to whose sums it added, without what it added."""
    for i in range(len(amounts)):
        for k in range(amounts.shape[1]):
            if amounts[i, k] > _LEAST_SHARE:
                score = np.float32(0)
                for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                    others = max(sums[indices[p], k] - amounts[i, k] * values[p], np.float32(0))
                    score += values[p] * math.log(np.float32(1) + others * factors[k])
                scores[i, k] = score


def _mean_margin(scores: Array) -> float:
    """Return by how much a row's best label leads its second, on average over a sample of the rows."""
    two = np.partition(scores[:: len(scores) // 2000 + 1], -2, axis=1)[:, -2:]
    return max(float((two[:, 1] - two[:, 0]).mean()), 1e-6)


def _row_stochastic(graph: Any) -> Any:
    """Return a graph with each row's edges scaled to add up to 1."""
    return graph.multiply(1 / np.maximum(graph.sum(axis=1), np.float32(1e-9))[:, None]).tocsr()
