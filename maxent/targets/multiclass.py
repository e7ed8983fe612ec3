"""One label for each row."""

from typing import Any, Self

import numpy as np

from maxent._util.blocks import Blocks
from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.evaluation.metrics import Scores, evaluate
from maxent.labels import LabelEncoder, likeliest
from maxent.linear.losses import softmax
from maxent.linear.sparse import SparseRows
from maxent.targets.base import TARGETS, Targets, class_factors


@TARGETS.register
class Multiclass(Targets):
    """One label a row, whose number `y` holds. The labels compete through a softmax."""

    name, metric = "multiclass", "accuracy"

    @classmethod
    def conformed(cls, values: list[Any]) -> list[Any]:
        if values and isinstance(values[0], tuple):
            raise MaxentError("These documents have several labels each, but this model gives one label a document.")
        if values and isinstance(values[0], dict):
            raise MaxentError("The labels are dicts of shares, but this needs one label a row. Give the likeliest.")
        return values

    @classmethod
    def labels_in(cls, values: list[Any]) -> set[Any]:
        return set(values)

    @classmethod
    def encoded(cls, labels: LabelEncoder, values: list[Any]) -> Self:
        return cls(labels, labels.encode(values))

    def values(self) -> list[Any]:
        return self.labels.decode(self.strata())

    def strata(self) -> Array:
        return np.asarray(self.y)

    def label_sizes(self, row_weights: Array) -> Array:
        return np.bincount(self.y, row_weights, len(self.labels))

    def indicators(self) -> SparseRows:
        return SparseRows.of_ones(np.arange(len(self) + 1), self.strata(), len(self.labels))

    def weighted(self, row_weights: Array, class_weights: Any) -> Array:
        return np.asarray(
            row_weights * class_factors(self.label_sizes(row_weights), self.labels, class_weights)[self.y]
        )

    def decision_parameters(
        self, label_counts: Array, documents: int, class_weights: Any, probabilities: Blocks | None = None
    ) -> tuple[Array | None, None]:
        return class_factors(label_counts, self.labels, class_weights) if class_weights else None, None

    @staticmethod
    def link(scores: Array) -> Array:
        softmax(scores)
        return scores

    @staticmethod
    def inverse_link(probabilities: Array) -> Array:
        return np.asarray(np.log(probabilities))

    @staticmethod
    def decide(
        labels: LabelEncoder, probabilities: Array, class_weights: Array | None, thresholds: Array | None
    ) -> Targets:
        # A label that is no candidate has probability 0, and must lose even to one whose weight is 0.
        merits = probabilities if class_weights is None else probabilities * np.maximum(class_weights, 1e-100)
        return Multiclass(labels, merits.argmax(axis=1))

    def probability_in(self, probabilities: Array) -> Array:
        return self.loss.true_scores(probabilities, self.y)

    def evaluate(self, y_true: list[Any], probabilities: Blocks, groups: Array | None) -> Scores:
        return evaluate(self.labels, Multiclass.conformed(likeliest(y_true)), probabilities, self.values(), groups)
