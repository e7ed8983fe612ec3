"""From scores to labels, and how far each can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import inline, kernel
from maxent.model.scorer import to_probabilities
from maxent.model.summary import Abstention, Summary

STATUSES = OK, UNCERTAIN, UNFAMILIAR, NO_EVIDENCE = "ok", "uncertain", "unfamiliar", "no_evidence"
# The lead at which the scores double a text's familiarity. It was chosen on clinc150's development rows, and on
# eight corpora with some labels left out or with text from another corpus.
_DOUBLING_LEAD = 4.0


class Prediction(NamedTuple):
    """A model's answer for one document."""

    label: Any
    """A list of labels from a multi-label model."""
    probability: float
    status: str
    """"ok"; "uncertain" below the threshold that `precision` set; "unfamiliar" if the text is unlike the training
    rows; or "no_evidence" if nothing in it is known."""


@inline
def familiarity_of(scores: Array, evidence: float) -> float:
    """How much a document is like the training rows: its evidence, raised by its top score's lead over the mean.

    Between two labels the lead is only a margin, which is as small for a borderline text as for a strange one, so it
    counts for nothing there and for more with each further label.
    """
    top, total, n_labels = -np.inf, 0.0, 0
    for score in scores:
        if score > -np.inf:
            top, total, n_labels = max(top, score), total + score, n_labels + 1
    return (
        evidence if n_labels <= 2 else evidence * (1 + (top - total / n_labels) * (1 - 2 / n_labels) / _DOUBLING_LEAD)
    )


@kernel
def _write_familiarities(scores: Array, evidence: Array, familiarities: Array) -> None:
    for i in range(len(evidence)):
        familiarities[i] = familiarity_of(scores[i], evidence[i])


def prior_scores(label_counts: Array, documents: int, multilabel: bool) -> Array:
    """The scores that give each label its share of the training rows as its probability."""
    shares = np.clip(label_counts / documents, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(shares / (1 - shares) if multilabel else shares))


@dataclass(frozen=True, eq=False)
class Policy:
    """How a model's scores become answers and statuses."""

    thresholds: Array | None = None
    """For a multi-label model, the probability from which each label is given."""
    class_weights: Array | None = None
    """If given, the answer is the label with the largest product of weight and probability."""
    prior: Array | None = None
    """The scores of a document with no evidence."""
    least_probability: float = 0.0
    least_familiarity: float = 0.0

    @staticmethod
    def of(training: Summary, thresholds: Array | None) -> "Policy":
        """The policy that a model's training settled on."""
        counts, weights = np.array(training.label_counts), np.array(training.class_weights)
        prior = prior_scores(counts, training.documents, thresholds is not None) if training.blank_gets_prior else None
        # Balanced weights tie every label of a text with no evidence, and the commonest should win, not rounding.
        weighted = weights * (1 + 1e-9 * counts / training.documents) if len(weights) else None
        policy = Policy(thresholds, weighted, prior, 0.0, training.least_familiarity)
        return policy.keeping(training.abstention)

    def keeping(self, promise: Abstention | None) -> "Policy":
        """This policy, with the threshold that a promise of precision needs."""
        if promise is None:
            return self
        return replace(self, least_probability=np.inf if promise.threshold is None else promise.threshold)

    def scores_or_prior(self, scores: Array, evidence: Array) -> Array:
        """Give the documents with no evidence the prior of their candidates, in place."""
        if self.prior is not None and not evidence.all():
            blank = evidence == 0
            scores[blank] = np.where(np.isfinite(scores[blank]), self.prior, -np.inf)
        return scores

    def decide(self, labels: Sequence[Any], scores: Array, evidence: Array) -> "Decisions":
        """Answer from scores of documents × labels, which become the probabilities in place."""
        familiarity = np.empty(len(scores))
        _write_familiarities(self.scores_or_prior(scores, evidence), evidence, familiarity)
        return Decisions(labels, to_probabilities(scores, self.thresholds is not None), familiarity, self)


@dataclass(frozen=True, eq=False)
class Decisions:
    """A model's answers for a batch of documents."""

    known_labels: Sequence[Any]
    probabilities: Array
    """Documents × labels."""
    familiarity: Array
    """How much each document is like the training rows, which is 0 if the model knows nothing in it."""
    policy: Policy

    @cached_property
    def chosen(self) -> Array:
        """Each document's column or, with several labels a document, a mask of documents × labels."""
        thresholds, weights = self.policy.thresholds, self.policy.class_weights
        if thresholds is not None:
            return np.asarray(self.probabilities >= thresholds)
        # A label that is no candidate has probability 0, and must lose even to one whose weight is 0.
        merits = self.probabilities if weights is None else self.probabilities * np.maximum(weights, 1e-100)
        return np.asarray(merits.argmax(axis=1))

    @cached_property
    def labels(self) -> list[Any]:
        known = np.array(self.known_labels, object)
        labels: list[Any] = (
            known[self.chosen].tolist() if self.chosen.ndim == 1 else [known[row].tolist() for row in self.chosen]
        )
        return labels

    @cached_property
    def probability(self) -> Array:
        """Of each answer: the label, or exactly that set of labels."""
        if self.chosen.ndim == 1:
            return np.take_along_axis(self.probabilities, self.chosen[:, None], 1).ravel()
        exact: Array = np.where(self.chosen, self.probabilities, 1 - self.probabilities).prod(axis=1)
        return exact

    @property
    def is_familiar(self) -> Array:
        """Whether each document has evidence, and is not unfamiliar."""
        familiar: Array = (self.familiarity > 0) & (self.familiarity >= self.policy.least_familiarity)
        return familiar

    @cached_property
    def status(self) -> list[str]:
        codes = np.where(
            self.is_familiar, self.probability < self.policy.least_probability, 2 + (self.familiarity == 0)
        )
        statuses: list[str] = np.array(STATUSES, object)[codes].tolist()
        return statuses

    def __len__(self) -> int:
        return len(self.familiarity)

    def __getitem__(self, position: int) -> Prediction:
        return Prediction(self.labels[position], float(self.probability[position]), self.status[position])

    def evaluate(self, truth: Sequence[Any], groups: Array | None = None) -> Any:
        """An Evaluation, or for a multi-label model a MultilabelEvaluation."""
        from maxent.evaluation.metrics import evaluate, evaluate_multilabel

        if self.chosen.ndim == 1:
            given = None if self.policy.class_weights is None else self.labels
            return evaluate(self.known_labels, truth, self.probabilities, given, groups)
        sets = [labels if isinstance(labels, tuple) else (labels,) for labels in truth]
        return evaluate_multilabel(self.known_labels, sets, self.probabilities, self.chosen, groups)
