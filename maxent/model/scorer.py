"""From documents to scores: Σ_j w_j·f_j(x, y) for every label."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.features.function import Batch, Function
from maxent.features.plugins.functions import Candidates
from maxent.features.plugins.plugin import Plugin
from maxent.features.space import Vectoriser
from maxent.linear.losses import softmax
from maxent.linear.sparse import SparseRows
from maxent.linear.weights import Pairs


class Inputs(NamedTuple):
    """Documents as numbers."""

    matrix: SparseRows
    evidence: Array
    joint: SparseRows | None = None
    candidates: Array | None = None

    @staticmethod
    def of(crossed: tuple[SparseRows, Array], joint: tuple[SparseRows, Array] | None, mask: Array | None) -> "Inputs":
        """From rows and their evidence. A document with no other evidence has that of its joint features."""
        matrix, evidence = crossed
        if joint is not None and len(evidence):
            evidence = np.where(evidence > 0, evidence, joint[1].reshape(len(evidence), -1).max(axis=1))
        return Inputs(matrix, evidence, None if joint is None else joint[0], mask)


@dataclass(frozen=True, eq=False)
class Scorer:
    vectoriser: Vectoriser
    pairs: Pairs
    weights: Array  # float32: those of the pairs, then those of the joint features
    joint: Vectoriser | None = None
    candidates: Candidates | None = None

    @property
    def functions(self) -> list[Function]:
        """Every feature function, the joint ones last."""
        return [*self.vectoriser.functions, *(self.joint.functions if self.joint else ())]

    def plugins(self) -> Iterator[Plugin]:
        for function in self.functions:
            yield from function.plugins()
        if self.candidates:
            yield self.candidates.plugin

    def inputs(self, batch: Batch) -> Inputs:
        crossed, joint = self.vectoriser.rows(batch), self.joint.rows(batch) if self.joint else None
        return Inputs.of(crossed, joint, self.candidates.mask(batch) if self.candidates else None)

    def scores(self, inputs: Inputs) -> Array:
        """Documents × labels, with −∞ for labels that are no candidates."""
        scores = np.zeros((len(inputs.matrix), self.pairs.n_labels))
        self.pairs.add_scores(inputs.matrix, self.weights, scores, (0, len(scores)))
        if inputs.joint is not None:
            shared = self.weights[self.pairs.size :]
            Pairs(len(shared), 1).add_scores(inputs.joint, shared, scores, (0, scores.size))
        if inputs.candidates is not None:
            scores[~inputs.candidates] = -np.inf
        return scores

    def take(self, columns: Array, joint_columns: Array | None = None) -> "Scorer":
        """With only these named columns and joint features, in this order."""
        with_bias = np.append(columns, np.arange(len(self.vectoriser.names), self.vectoriser.n_columns))
        pairs, weights = self.pairs.take(with_bias, self.weights[: self.pairs.size])
        joint, shared = self.joint, self.weights[self.pairs.size :]
        if joint and joint_columns is not None:
            joint, shared = joint.take(joint_columns), shared[joint_columns]
        weights = np.concatenate([weights, shared]) if joint else weights
        return replace(self, vectoriser=self.vectoriser.take(columns), pairs=pairs, weights=weights, joint=joint)


def to_probabilities(scores: Array, independent: bool) -> Array:
    """In place. With `independent`, each label is its own yes-or-no question, and its score is the log-odds."""
    if independent:
        np.exp(-np.logaddexp(0, -scores), out=scores)
    else:
        softmax(scores.ravel(), scores.shape[1], *np.empty((2, len(scores))))
    return scores
