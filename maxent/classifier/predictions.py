"""From scores to labels, and how far each can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.classifier.summary import Abstention
from maxent.evaluation.metrics import Scores
from maxent.kernels.jit import inline, kernel
from maxent.labels import LabelEncoder
from maxent.targets.base import Targets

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
    """Return how much a document is like the training rows: its evidence, raised by its top score's lead over the mean.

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


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's answers for a batch of documents."""

    chosen: Targets
    """The answers, as numbers."""
    probabilities: Array
    """Documents × labels."""
    familiarity: Array
    """How much each document is like the training rows, which is 0 if the model knows nothing in it."""
    status_codes: Array
    """Each document's position in STATUSES."""

    @staticmethod
    def joined(parts: Sequence["Predictions"]) -> "Predictions":
        """Lay the predictions of several folds end to end."""
        if len(parts) == 1:
            return parts[0]
        y, *arrays = map(np.concatenate, zip(*(part.arrays for part in parts), strict=True))
        return Predictions(replace(parts[0].chosen, y=y), *arrays)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """All that it holds for each document."""
        return self.chosen.y, self.probabilities, self.familiarity, self.status_codes

    @cached_property
    def labels(self) -> list[Any]:
        """Each document's label, or from a multi-label model its list of labels."""
        return list(map(list, self.chosen.values())) if self.chosen.independent else self.chosen.values()

    @cached_property
    def probability(self) -> Array:
        """The probability of each answer: the label, or exactly that set of labels."""
        return self.chosen.probability_in(self.probabilities)

    @cached_property
    def status(self) -> list[str]:
        """Each document's status, as in a Prediction."""
        return list(np.array(STATUSES, object)[self.status_codes].tolist())

    @property
    def is_ok(self) -> Array:
        """Whether each document's status is "ok"."""
        return np.asarray(self.status_codes == STATUSES.index(OK))

    @property
    def is_familiar(self) -> Array:
        """Whether each document has evidence, and is not unfamiliar."""
        return np.asarray(self.status_codes <= STATUSES.index(UNCERTAIN))

    def __len__(self) -> int:
        return len(self.familiarity)

    def __getitem__(self, position: int) -> Prediction:
        return Prediction(self.labels[position], float(self.probability[position]), self.status[position])

    def take(self, rows: slice) -> "Predictions":
        """Return the predictions for a run of the documents."""
        return Predictions(self.chosen[rows], *(array[rows] for array in self.arrays[1:]))

    def evaluate(self, y_true: Sequence[Any], groups: Array | None = None) -> Scores:
        """Score the predictions against the true labels."""
        return self.chosen.evaluate(list(y_true), self.probabilities, groups)


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """The way in which a classifier's scores become probabilities, answers and statuses."""

    targets_type: type[Targets]
    labels: LabelEncoder
    class_weights: Array | None = None
    """If given, the answer is the label with the largest product of weight and probability."""
    thresholds: Array | None = None
    """For a multi-label model, the probability from which each label is given."""
    prior: Array | None = None
    """If given, each label's share of the training rows, which a document with no evidence gets as its probability."""
    least_familiarity: float = 0.0
    abstention: Abstention | None = None

    @property
    def least_probability(self) -> float:
        """The probability below which an answer is uncertain."""
        if self.abstention is None:
            return 0.0
        return np.inf if self.abstention.threshold is None else self.abstention.threshold

    @cached_property
    def prior_scores(self) -> Array | None:
        """The scores of a document with no evidence, unless the bias is left to answer for it."""
        return None if self.prior is None else self.targets_type.inverse_link(np.clip(self.prior, 1e-12, 1 - 1e-12))

    def scores_or_prior(self, scores: Array, evidence: Array) -> Array:
        """Give the documents with no evidence the prior of their candidates, in place."""
        if self.prior_scores is not None and not evidence.all():
            blank = evidence == 0
            scores[blank] = np.where(np.isfinite(scores[blank]), self.prior_scores, -np.inf)
        return scores

    def measure(self, scores: Array, evidence: Array) -> tuple[Array, Array]:
        """Return the probabilities, which take the place of `scores`, and each document's familiarity."""
        familiarity = np.empty(len(scores))
        _write_familiarities(self.scores_or_prior(scores, evidence), evidence, familiarity)
        return self.targets_type.link(scores), familiarity

    def decide(self, probabilities: Array, familiarity: Array) -> Predictions:
        """Choose each document's answer, and give it a status."""
        chosen = self.targets_type.decide(self.labels, probabilities, self.class_weights, self.thresholds)
        is_uncertain = chosen.probability_in(probabilities) < self.least_probability if self.abstention else False
        is_familiar = (familiarity > 0) & (familiarity >= self.least_familiarity)
        codes = np.where(is_familiar, is_uncertain, STATUSES.index(UNFAMILIAR) + (familiarity == 0))
        return Predictions(chosen, probabilities, familiarity, codes.astype(np.int8))
