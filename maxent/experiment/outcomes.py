"""What is kept of one fit once its model has been dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.evaluation.metrics import Scores, evaluate, evaluate_multilabel
from maxent.model.decisions import OK, Decisions


class Predictions(NamedTuple):
    """Unlike a model's own decisions, these can be joined across folds, each of which has its own thresholds."""

    probabilities: Array
    chosen: Array
    """Each row's column or, with several labels a row, a mask of rows × labels."""
    sure: Array
    """False for a row that was marked as uncertain, or as having no evidence."""

    @staticmethod
    def of(decisions: Decisions) -> "Predictions":
        return Predictions(decisions.probabilities, decisions.chosen, np.array(decisions.status) == OK)

    @staticmethod
    def joined(parts: Sequence["Predictions"]) -> "Predictions":
        return parts[0] if len(parts) == 1 else Predictions(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def multilabel(self) -> bool:
        return self.chosen.ndim == 2

    @property
    def probability(self) -> Array:
        """Of each answer: the label, or exactly that set of labels."""
        if not self.multilabel:
            return self.probabilities[np.arange(len(self.chosen)), self.chosen]
        exact: Array = np.where(self.chosen, self.probabilities, 1 - self.probabilities).prod(axis=1)
        return exact

    def values(self, labels: Sequence[Any]) -> list[Any]:
        known = np.array(labels, object)
        return [tuple(known[row]) for row in self.chosen] if self.multilabel else list(known[self.chosen])

    def evaluate(self, labels: Sequence[Any], truth: list[Any], groups: Array | None = None) -> Scores:
        if self.multilabel:
            return evaluate_multilabel(labels, truth, self.probabilities, self.chosen, groups)
        return evaluate(labels, truth, self.probabilities, self.values(labels), groups)


@dataclass(frozen=True, eq=False)
class Outcome:
    predictions: Predictions
    """For the split's tested rows."""
    record: dict[str, Any]
    """How training went, and the score on dev, as JSON can hold them."""
    mistakes: list[dict[str, Any]] = field(default_factory=list)
