"""What the training rows say about a set of weights, beyond F."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples, add_each
from maxent.solvers.objective import Problem
from maxent.solvers.presolve import keep_columns

_CONSTRAINTS = 10


class Imbalance(NamedTuple):
    weight: int
    observed: float
    expected: float

    @property
    def size(self) -> float:
        return abs(self.observed - self.expected)


@dataclass(frozen=True)
class Certificate:
    log_likelihood: float
    entropy: float
    """Of the label given the document, in nats for each row."""
    imbalances: list[Imbalance]
    """The features whose expected and observed counts differ most."""
    curvatures: Array
    """For each predicate, the loss's second derivative in its weights, averaged over the labels."""


def certificate(problem: Problem, weights: Array) -> Certificate:
    loss, entropy, mass, excess, curvatures = problem.rows.map_reduce(
        _measure, problem.pairs, weights, combine=add_each
    )
    worst = _largest(excess, _CONSTRAINTS)
    observed = problem.map_reduce(_observed, worst)
    imbalances = [
        Imbalance(int(j), float(seen), float(seen) + float(excess[j])) for j, seen in zip(worst, observed, strict=True)
    ]
    imbalances.sort(key=lambda each: -each.size)
    return Certificate(-loss, entropy / mass, imbalances, curvatures)


def _largest(values: Array, count: int) -> Array:
    """The positions of the largest magnitudes, in rising order. A sample's bound spares sorting them all."""
    bound = np.sort(np.abs(values[:: max(len(values) // 4096, 1)]))[-count:].min(initial=np.inf)
    large = np.flatnonzero((values >= bound) | (values <= -bound))
    return np.sort(large[np.argsort(-np.abs(values[large]), kind="stable")[:count]])


def _measure(examples: Examples, pairs: Pairs, weights: Array) -> tuple[float, float, float, Array, Array]:
    probabilities, losses = examples.predict(pairs, weights)

    def from_probabilities() -> tuple[float, Array]:
        spreads = examples.row_weights * (1 - np.einsum("ik,ik->i", probabilities, probabilities)) / pairs.n_labels
        return examples.entropy_of(probabilities), examples.column_squares(spreads)

    excess, others = examples.both(lambda: examples.excess(pairs, probabilities, np.float32), from_probabilities)
    entropy, curvatures = others
    return float((losses * examples.row_weights).sum()), entropy, float(examples.row_weights.sum()), excess, curvatures


def _observed(examples: Examples, pairs: Pairs, positions: Array) -> Array:
    predicates, labels = pairs.locate(positions[positions < pairs.size])
    distinct, which = np.unique(predicates, return_inverse=True)
    few = Pairs(len(distinct), pairs.n_labels)
    counts: Array = replace(examples, matrix=keep_columns(examples.matrix, distinct)).observed(few)
    return counts.take(
        np.concatenate([which * pairs.n_labels + labels, positions[len(labels) :] - pairs.size + few.size])
    )
