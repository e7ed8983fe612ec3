"""A trained classifier: all that a model file holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from maxent._util import progress
from maxent._util.blocks import BLOCK_CELLS, Blocks, empty_table
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.classifier.predictions import DecisionRule, Predictions
from maxent.classifier.promises import checked_promises
from maxent.classifier.summary import Summary
from maxent.classifier.word_sums import Scorer, with_word_sums
from maxent.data.documents import Documents
from maxent.evaluation.metrics import Scores, majority_answers
from maxent.features.function import Batch
from maxent.features.space import FeatureSpace
from maxent.labels import LabelEncoder
from maxent.linear.sparse import FeatureMatrix
from maxent.linear.weights import Weights
from maxent.targets.base import Targets

R = TypeVar("R")
_BATCHES_TO_SHARE = 4


@dataclass(frozen=True, eq=False)
class UpdateState:
    """What a classifier keeps in place of its training rows, so that it can go on learning without them."""

    curvatures: Array
    """float32: for each predicate, how firmly the rows hold its weights."""
    label_sizes: Array
    """float32: the total weight of each label's rows."""
    typical_value: float
    """A typical value of a text feature, which sets the scale of the blend's smoothing."""
    label_sums: Weights
    """float32: in a blended model, each predicate's total over each label's rows. Otherwise it has no pairs."""

    def take(self, predicates: Array) -> "UpdateState":
        """Return the state of some predicates, in the order given."""
        return replace(self, curvatures=self.curvatures[predicates], label_sums=self.label_sums.take(predicates))


@dataclass(frozen=True, eq=False)
class Classifier:
    """Features, weights and a decision rule. Training makes one, and a Model is the user's handle on it."""

    targets_type: type[Targets]
    labels: LabelEncoder
    features: FeatureSpace
    weights: Weights
    """float32, after calibration and blending."""
    training: Summary
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    thresholds: Array | None = None
    """In a multi-label model, the probability from which each label is given."""
    update_state: UpdateState | None = None
    """A shrunk model has none."""
    step: float | None = None
    """In a shrunk model, every weight is a whole multiple of this."""

    @cached_property
    def strip(self) -> tuple[str, ...]:
        """What is removed from a text before any feature reads it."""
        return tuple(self.training.settings.get("strip", ()))

    @cached_property
    def rule(self) -> DecisionRule:
        """The decision rule that training settled on, which every way of predicting follows."""
        return self.rule_before_recall.favouring(self.training.recall)

    @property
    def rule_before_recall(self) -> DecisionRule:
        """The decision rule as it would be with no goal of recall."""
        training = self.training
        counts, weights = np.array(training.label_counts), np.array(training.class_weights)
        # Balanced weights tie every label of a text with no evidence, and the commonest should win, not rounding.
        class_weights = weights * (1 + 1e-9 * counts / training.documents) if len(weights) else None
        prior = counts / training.documents if training.blank_gets_prior else None
        limits = training.least_familiarity, training.abstention
        rule = DecisionRule(self.targets_type, self.labels, class_weights, self.thresholds, prior, *limits)
        return rule.with_min_probability(training.settings.get("min_probability"))

    @cached_property
    def scorer(self) -> Scorer:
        """The quickest way to the scores of new documents."""
        return with_word_sums(self.features.vectoriser, self.weights)

    def predict_features(self, features: FeatureMatrix, threads: int | None = 1) -> Predictions:
        """Answer for documents that are numbers already."""
        return self.rule.predict(self.weights.scores_in_blocks(features, threads), features.evidence)

    def predict(self, documents: Documents, threads: int | None) -> Predictions:
        """Answer for documents. `threads` is None for every core."""
        batches = self.map_batches(lambda _, *scored: self.rule.predict(*scored), documents, threads)
        found = Predictions.joined(batches or [self.rule.decide(np.empty((0, len(self.labels))), np.empty(0))])
        return replace(found, table=replace(found.table, threads=threads))

    def probabilities(self, documents: Documents, threads: int | None) -> Array:
        """Return the probabilities of documents × labels."""
        table = empty_table(len(documents), len(self.labels))

        def write(rows: slice, scores: Blocks, evidence: Array) -> None:
            table[rows] = self.rule.probabilities(scores.as_one(), evidence)

        self.map_batches(write, documents, threads)
        return table

    def map_batches(
        self, function: Callable[[slice, Blocks, Array], R], documents: Documents, threads: int | None
    ) -> list[R]:
        """Call function(rows, scores, evidence) on threads, for batches that are small enough to score at once."""
        (writer, weights), n_labels = self.scorer, len(self.labels)
        with progress.task("Classifying", len(documents)) as advance:

            def run(rows: slice) -> R:
                features = self.features.transform(Batch(documents[rows]), writer)
                result = function(
                    rows, Blocks(n_labels, [len(features)], [partial(weights.scores, features)]), features.evidence
                )
                advance(rows.stop - rows.start)
                return result

            batches = documents.batches(BLOCK_CELLS // n_labels, at_least=_BATCHES_TO_SHARE)
            return parallel_map(run, batches, 1 if self.features.plugins else threads)

    def evaluate(
        self, documents: Documents, predictions: Predictions, y_true: Sequence[Any], groups: Array | None = None
    ) -> Scores:
        """Score the classifier's predictions for `documents`, beside the majority baseline if it can tell that."""
        scores, candidates = predictions.evaluate(y_true, groups), self.features.candidates
        scores = replace(scores, promises=checked_promises(self.training, self.labels, predictions, scores, groups))
        if not (counts := self._label_counts()):
            return scores
        return scores.with_majority(
            majority_answers(counts, len(documents), candidates.mask_of(documents) if candidates else None)
        )

    def _label_counts(self) -> Sequence[float]:
        """Return how many training rows each label had, if that is known.

        A version 1 file has only totals with class weights in them. They serve if they look like plain counts of rows,
        and are not all equal, as balanced weights would make them.
        """
        if self.training.label_counts or self.update_state is None:
            return self.training.label_counts
        sizes = self.update_state.label_sizes.astype(np.float64)
        are_counts = (sizes % 1 == 0).all() and sizes.sum() == self.training.documents and np.ptp(sizes) > 0
        return sizes.tolist() if are_counts else ()

    def take(self, columns: Array, joint_columns: Array | None = None) -> "Classifier":
        """Return the classifier with only these named columns and joint features, in this order."""
        vectoriser, joint, state = self.features.vectoriser, self.features.joint, self.update_state
        predicates = vectoriser.with_bias(columns)
        joint = joint if joint is None or joint_columns is None else joint.take(joint_columns)
        features = replace(self.features, vectoriser=vectoriser.take(columns), joint=joint)
        weights = self.weights.take(predicates, slice(None) if joint_columns is None else joint_columns)
        return replace(self, features=features, weights=weights, update_state=state and state.take(predicates))
