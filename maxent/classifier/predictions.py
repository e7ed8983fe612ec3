"""From scores to labels, and how far each can be relied on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from maxent._util.blocks import Blocks, writable
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.classifier.summary import Abstention, Recall
from maxent.evaluation.metrics import Scores
from maxent.kernels.jit import inline, kernel
from maxent.labels import LabelEncoder
from maxent.linear.losses import largest
from maxent.targets.base import Targets

STATUSES = OK, UNCERTAIN, UNFAMILIAR, NO_EVIDENCE = "ok", "uncertain", "unfamiliar", "no_evidence"

# The lead at which the scores double a text's familiarity. It was chosen on clinc150's development rows, and on
# eight corpora with some labels left out or with text from another corpus.
_DOUBLING_LEAD = 4.0
# With more labels than this, a document's probabilities take more room than its features, which are kept instead.
MOST_HELD_LABELS = 256


class Prediction(NamedTuple):
    """A model's answer for one document."""

    label: Any
    """A list of labels from a multi-label model."""
    probability: float
    status: str
    """"ok"; "uncertain" below the threshold from `precision` or `min_probability`; "unfamiliar" if the text is unlike
    the training rows; or "no_evidence" if nothing in it is known."""


class Top(NamedTuple):
    """The likeliest labels of some documents, likeliest first."""

    labels: list[list[Any]]
    probabilities: Array
    """Documents × k, in the order of `labels`."""


@inline
def familiarity_of(scores: Array, evidence: float) -> float:
    """Return how much a document is like the training rows: its evidence, raised by its top score's lead over the mean.

    Between two labels the lead is only a margin, which is as small for a borderline text as for a strange one, so it
    counts for nothing there and for more with each further label.
    """
    total, n_labels = 0.0, 0
    for score in scores:
        total, n_labels = total + (score if score > -np.inf else 0), n_labels + (score > -np.inf)
    top = largest(scores)
    return (
        evidence if n_labels <= 2 else evidence * (1 + (top - total / n_labels) * (1 - 2 / n_labels) / _DOUBLING_LEAD)
    )


@inline
def status_of(probability: float, familiarity: float, least_probability: float, least_familiarity: float) -> int:
    """Return an answer's position in STATUSES."""
    if familiarity > 0 and familiarity >= least_familiarity:
        return int(probability < least_probability)
    return 2 + int(familiarity == 0)


@kernel
def _write_statuses(
    probability: Array, familiarity: Array, least: float, least_familiarity: float, codes: Array
) -> None:
    for i in range(len(codes)):
        codes[i] = status_of(probability[i], familiarity[i], least, least_familiarity)


@kernel
def _write_familiarities(scores: Array, evidence: Array, familiarities: Array) -> None:
    for i in range(len(evidence)):
        familiarities[i] = familiarity_of(scores[i], evidence[i])


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's answers for a batch of documents."""

    chosen: Targets
    """The answers, as numbers."""
    probability: Array
    """The probability of each answer: the label, or exactly that set of labels."""
    familiarity: Array
    """How much each document is like the training rows, which is 0 if the model knows nothing in it."""
    status_codes: Array
    """Each document's position in STATUSES."""
    table: Blocks
    """The probabilities of documents × labels. With many labels they are not held, but worked out again when wanted."""

    @staticmethod
    def joined(parts: Sequence["Predictions"]) -> "Predictions":
        """Lay the predictions of several batches or folds end to end."""
        if len(parts) == 1:
            return parts[0]
        arrays = zip(*((part.probability, part.familiarity, part.status_codes) for part in parts), strict=True)
        probability, familiarity, codes = map(np.concatenate, arrays)
        chosen = parts[0].chosen.followed_by([part.chosen.y for part in parts[1:]])
        return Predictions(chosen, probability, familiarity, codes, Blocks.joined([part.table for part in parts]))

    @cached_property
    def probabilities(self) -> Array:
        """Documents × labels, as one array."""
        return self.table.whole()

    @cached_property
    def labels(self) -> list[Any]:
        """Each document's label, or from a multi-label model its list of labels."""
        return _as_given(self.chosen)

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

    def merged(self, names: list[Any]) -> "Predictions":
        """Return the same answers with a new name for each label. Labels that get the same name become one."""
        labels = LabelEncoder(dict.fromkeys(names))
        codes, table = labels.encode(names), np.zeros((len(labels), len(self)))
        (np.maximum if self.chosen.independent else np.add).at(table, codes, self.probabilities.T)
        renamed = replace(self.chosen, labels=LabelEncoder(names)).values()
        return replace(
            self, chosen=self.chosen.encoded(labels, renamed), table=Blocks.of(np.ascontiguousarray(table.T))
        )

    def evaluate(self, y_true: Sequence[Any], groups: Array | None = None) -> Scores:
        """Score the predictions against the true labels."""
        return self.chosen.evaluate(list(y_true), self.table, groups)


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
    min_probability: float = 0.0
    """For one label a row, the probability below which an answer is uncertain whatever the promise."""

    def with_min_probability(self, least: float | None) -> "DecisionRule":
        """Return the rule under the setting `min_probability`."""
        if not (least and self.targets_type.independent):
            return replace(self, min_probability=least or 0.0)
        thresholds = np.full(len(self.labels), 0.5, np.float32) if self.thresholds is None else self.thresholds
        return replace(self, thresholds=np.maximum(thresholds, np.float32(least)))

    def favouring(self, goals: Sequence[Recall]) -> "DecisionRule":
        """Return the rule that gives some labels more readily, so as to meet their goals of recall."""
        if not goals:
            return self
        codes, cuts = self.labels.encode([each.label for each in goals]), np.array([each.cut for each in goals])
        if self.targets_type.independent:
            thresholds = np.full(len(self.labels), 0.5) if self.thresholds is None else self.thresholds.astype(float)
            thresholds[codes] = np.minimum(thresholds[codes], cuts)
            return replace(self, thresholds=thresholds)
        weights = np.ones(len(self.labels)) if self.class_weights is None else self.class_weights.copy()
        weights[codes] *= cuts
        return replace(self, class_weights=weights)

    @property
    def least_probability(self) -> float:
        """The probability below which an answer is uncertain."""
        if self.abstention is None:
            return self.min_probability
        return np.inf if self.abstention.threshold is None else max(self.abstention.threshold, self.min_probability)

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

    def predict(self, scores: Blocks, evidence: Array) -> Predictions:
        """Answer for documents from their scores, a block at a time."""

        def answer(item: tuple[slice, Array | Callable[[], Array]]) -> Predictions:
            again = partial(self._again, item[1], evidence[item[0]])
            found = self.decide(*self.measure(writable(item[1]), evidence[item[0]]))
            is_held = scores.n_labels <= MOST_HELD_LABELS
            return found if is_held else replace(found, table=replace(scores, sizes=[len(found)], blocks=[again]))

        return Predictions.joined(
            parallel_map(answer, [*zip(scores.spans, scores.blocks, strict=True)], scores.threads)
        )

    def probabilities(self, scores: Array, evidence: Array) -> Array:
        """Return the probabilities alone, which take the place of `scores`."""
        return self.targets_type.link(self.scores_or_prior(scores, evidence))

    def answers(self, scores: Array, evidence: Array) -> list[Any]:
        """Return the labels alone. `scores` is overwritten."""
        probabilities = self.probabilities(scores, evidence)
        return _as_given(self.targets_type.decide(self.labels, probabilities, self.class_weights, self.thresholds))

    def _again(self, scores: Array | Callable[[], Array], evidence: Array) -> Array:
        return self.probabilities(writable(scores), evidence)

    def decide(self, probabilities: Array | Blocks, familiarity: Array) -> Predictions:
        """Choose each document's answer from its probabilities, and give it a status."""

        def choose(_: slice, block: Array) -> tuple[Targets, Array]:
            chosen = self.targets_type.decide(self.labels, block, self.class_weights, self.thresholds)
            return chosen, chosen.probability_in(block)

        (first, *rest), parts = zip(*(table := Blocks.of(probabilities)).map(choose), strict=True)
        chosen, probability = first.followed_by([each.y for each in rest]) if rest else first, np.concatenate(parts)
        return Predictions(chosen, probability, familiarity, self._status_codes(probability, familiarity), table)

    def restated(self, predictions: Predictions) -> Predictions:
        """Return the same answers with the statuses that this rule gives them."""
        return replace(predictions, status_codes=self._status_codes(predictions.probability, predictions.familiarity))

    def _status_codes(self, probability: Array, familiarity: Array) -> Array:
        codes = np.empty(len(familiarity), np.int8)
        _write_statuses(probability, familiarity, float(self.least_probability), float(self.least_familiarity), codes)
        return codes


def _as_given(chosen: Targets) -> list[Any]:
    return list(map(list, chosen.values())) if chosen.independent else chosen.values()
