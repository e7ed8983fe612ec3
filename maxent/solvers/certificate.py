"""What the training rows say about a set of weights, beyond F."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.solvers.blocks import Block, add_each
from maxent.solvers.folding import keep_columns
from maxent.solvers.problem import Problem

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
    loss, entropy, mass, excess, curvatures = problem.rows.total(_measure, problem.pairs, weights, combine=add_each)
    worst = _largest(excess, _CONSTRAINTS)
    observed = problem.total(_observed, worst)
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


def _measure(block: Block, pairs: Pairs, weights: Array) -> tuple[float, float, float, Array, Array]:
    probabilities, losses = block.predict(pairs, weights)

    def from_probabilities() -> tuple[float, Array]:
        spreads = block.row_weights * (1 - np.einsum("ik,ik->i", probabilities, probabilities)) / pairs.labels
        return block.entropy_of(probabilities), block.column_squares(spreads)

    excess, others = block.both(lambda: block.excess(pairs, probabilities, np.float32), from_probabilities)
    entropy, curvatures = others
    return float((losses * block.row_weights).sum()), entropy, float(block.row_weights.sum()), excess, curvatures


def _observed(block: Block, pairs: Pairs, positions: Array) -> Array:
    predicates, labels = pairs.locate(positions[positions < pairs.size])
    distinct, which = np.unique(predicates, return_inverse=True)
    few = Pairs(len(distinct), pairs.labels)
    counts: Array = replace(block, matrix=keep_columns(block.matrix, distinct)).observed(few)
    return counts.take(
        np.concatenate([which * pairs.labels + labels, positions[len(labels) :] - pairs.size + few.size])
    )
