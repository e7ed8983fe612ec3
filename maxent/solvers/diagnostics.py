"""What the training rows say about a set of weights, beyond F."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxent._util.types import Array
from maxent.linear.losses import LogLoss
from maxent.linear.weights import Pairs, Weights
from maxent.solvers.examples import Examples, TrainingSet, add_each
from maxent.solvers.presolve import keep_columns

_CONSTRAINTS = 10


@dataclass(frozen=True)
class Diagnostics:
    """What the training rows say about a set of weights."""

    log_likelihood: float
    entropy: float
    """The entropy of the label given the document, in nats for each row."""
    violations: list[tuple[int, float, float]]
    """The position, observed count and expected count of the features whose two counts differ most, worst first."""
    curvatures: Array
    """For each predicate, the Hessian's diagonal averaged over the labels."""


def diagnose(rows: TrainingSet, weights: Weights) -> Diagnostics:
    """Measure how well some weights fit their training rows, and how firmly the rows hold them."""
    pairs = weights.pairs
    loss, entropy, mass, gradient, curvatures = rows.map_reduce(_measure, pairs, weights.values, combine=add_each)
    worst = _largest(gradient, _CONSTRAINTS)
    counts = zip(worst.tolist(), rows.map_reduce(_observed, pairs, worst).tolist(), strict=True)
    violations = worst_violations((j, observed, observed + float(gradient[j])) for j, observed in counts)
    return Diagnostics(-loss, entropy / mass, violations, curvatures)


def worst_violations(violations: Iterable[tuple[int, float, float]]) -> list[tuple[int, float, float]]:
    """Keep the few constraints whose observed and expected counts differ most, worst first."""
    return sorted(violations, key=lambda each: -abs(each[1] - each[2]))[:_CONSTRAINTS]


def _largest(values: Array, count: int) -> Array:
    """Return the positions of the largest magnitudes, in rising order. A sample's bound spares sorting them all."""
    bound = np.sort(np.abs(values[:: max(len(values) // 4096, 1)]))[-count:].min(initial=np.inf)
    large = np.flatnonzero((values >= bound) | (values <= -bound))
    return np.sort(large[np.argsort(-np.abs(values[large]), kind="stable")[:count]])


def _measure(examples: Examples, pairs: Pairs, weights: Array) -> tuple[float, float, float, Array, Array]:
    scores = Weights(pairs, weights).scores(examples, examples.threads)
    # The likelihood is that of the model's own probabilities, whichever loss it was trained under.
    probabilities, losses = LogLoss.evaluate(examples.loss, scores, examples.y, examples.threads)

    def from_probabilities() -> tuple[float, Array]:
        spreads = examples.row_weights * (1 - np.einsum("ik,ik->i", probabilities, probabilities)) / pairs.n_labels
        return examples.entropy_of(probabilities), examples.column_squares(spreads)

    of_weights = partial(examples.gradient, pairs, probabilities, np.float32)
    gradient, others = examples.concurrently(of_weights, from_probabilities)
    entropy, curvatures = others
    loss, mass = float((losses * examples.row_weights).sum()), float(examples.row_weights.sum())
    return loss, entropy, mass, gradient, curvatures


def _observed(examples: Examples, pairs: Pairs, positions: Array) -> Array:
    predicates, labels = pairs.locate(positions[positions < pairs.size])
    distinct, which = np.unique(predicates, return_inverse=True)
    few = Pairs(len(distinct), pairs.n_labels)
    counts: Array = replace(examples, matrix=keep_columns(examples.matrix, distinct)).observed(few)
    return counts.take(
        np.concatenate([which * pairs.n_labels + labels, positions[len(labels) :] - pairs.size + few.size])
    )
