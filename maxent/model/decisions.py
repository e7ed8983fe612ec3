"""From probabilities to labels, and how far each can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxent.kernels.jit import Array

OK, UNCERTAIN, NO_EVIDENCE = "ok", "uncertain", "no_evidence"


class Prediction(NamedTuple):
    label: Any
    """A list of labels from a multi-label model."""
    probability: float
    status: str
    """"ok"; "uncertain" below the threshold that `precision` set; or "no_evidence" if nothing in the text is known."""


@dataclass(frozen=True, eq=False)
class Decisions:
    """A model's answers for a batch of documents."""

    known_labels: Sequence[Any]
    probabilities: Array
    """Documents × labels."""
    evidence: Array
    """Whether each document has anything that the model knows."""
    least_probability: float = 0.0
    thresholds: Array | None = None
    """For a multi-label model, the probability from which each label is given."""

    @cached_property
    def chosen(self) -> Array:
        """Each document's column or, with several labels a document, a mask of documents × labels."""
        chosen: Array = (
            self.probabilities.argmax(axis=1) if self.thresholds is None else self.probabilities >= self.thresholds
        )
        return chosen

    @cached_property
    def labels(self) -> list[Any]:
        known = np.array(self.known_labels, object)
        labels: list[Any] = (
            known[self.chosen].tolist() if self.thresholds is None else [known[row].tolist() for row in self.chosen]
        )
        return labels

    @cached_property
    def probability(self) -> Array:
        """Of each answer: the label, or exactly that set of labels."""
        if self.thresholds is None:
            return np.take_along_axis(self.probabilities, self.chosen[:, None], 1).ravel()
        exact: Array = np.where(self.chosen, self.probabilities, 1 - self.probabilities).prod(axis=1)
        return exact

    @cached_property
    def status(self) -> list[str]:
        codes = np.where(self.evidence, self.probability < self.least_probability, 2)
        statuses: list[str] = np.array([OK, UNCERTAIN, NO_EVIDENCE], object)[codes].tolist()
        return statuses

    def __len__(self) -> int:
        return len(self.evidence)

    def __getitem__(self, position: int) -> Prediction:
        return Prediction(self.labels[position], float(self.probability[position]), self.status[position])

    def evaluate(self, truth: Sequence[Any], groups: Array | None = None) -> Any:
        """An Evaluation, or for a multi-label model a MultilabelEvaluation."""
        from maxent.evaluation.metrics import evaluate, evaluate_multilabel

        if self.thresholds is None:
            return evaluate(self.known_labels, truth, self.probabilities, groups=groups)
        sets = [labels if isinstance(labels, tuple) else (labels,) for labels in truth]
        return evaluate_multilabel(self.known_labels, sets, self.probabilities, self.chosen, groups)
