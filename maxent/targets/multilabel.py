"""Any number of labels for each row."""

from itertools import chain
from typing import Any, Self

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.evaluation.confusion import precision_curve
from maxent.evaluation.metrics import Scores, evaluate_multilabel
from maxent.labels import LabelEncoder
from maxent.linear.sparse import offsets
from maxent.targets.base import TARGETS, Memberships, Targets

# A label's own threshold is trusted from this many held-out positives, and in full from several times as many. On
# training rows of reuters21578 and cooking, half or twice this moved micro-F1 by under 0.1 points.
_POSITIVES_FOR_OWN_THRESHOLD = 30


@TARGETS.register
class Multilabel(Targets):
    """A set of labels for each row, which `y` holds as a mask of rows × labels. Each label's score is its log-odds."""

    name, metric, independent = "multilabel", "micro_f1", True

    @classmethod
    def conformed(cls, values: list[Any]) -> list[Any]:
        if values and isinstance(values[0], dict):
            raise MaxentError("The labels are dicts of shares, but this needs a list of labels for each row.")
        return [value if isinstance(value, tuple) else (value,) for value in values]

    @classmethod
    def labels_in(cls, values: list[Any]) -> set[Any]:
        return set(chain.from_iterable(values))

    @classmethod
    def encoded(cls, labels: LabelEncoder, values: list[Any]) -> Self:
        y, rows = np.zeros((len(values), len(labels)), bool), np.repeat(np.arange(len(values)), list(map(len, values)))
        y[rows, labels.encode(list(chain.from_iterable(values)))] = True
        return cls(labels, y)

    def values(self) -> list[Any]:
        return [tuple(self.labels.decode(mask)) for mask in self.y]

    def strata(self) -> Array:
        """Return each row's rarest label, which has the most need of an even spread."""
        rarest_first = np.argsort(self.y.sum(axis=0), kind="stable")
        rarest = rarest_first[self.y[:, rarest_first].argmax(axis=1)]
        return np.asarray(np.where(self.y.any(axis=1), rarest, len(self.labels)))

    def label_sizes(self, row_weights: Array) -> Array:
        return np.asarray(np.einsum("i,ik->k", row_weights, self.y))

    def memberships(self, rows: Array) -> Memberships:
        mask = self.y[rows]
        return Memberships(rows[np.nonzero(mask.T)[1]], offsets(mask.sum(axis=0)))

    def weighted(self, row_weights: Array, class_weights: Any) -> Array:
        """Return the weights as they are, since class weights apply within each label's own problem."""
        return row_weights

    def decision_parameters(
        self, label_counts: Array, documents: int, class_weights: Any, probabilities: Array | None = None
    ) -> tuple[None, Array]:
        """Return thresholds alone. Balanced class weights multiply each label's odds, so a rarer label's is lower."""
        if not class_weights:
            halves = np.full(len(self.labels), 0.5, np.float32)
            return None, halves if probabilities is None else self._best_thresholds(probabilities)
        factors = (documents - label_counts + 0.5) / (label_counts + 0.5)
        if probabilities is None:
            return None, (1 / (1 + factors)).astype(np.float32)
        weighted = self._best_thresholds(_with_odds_times(probabilities, factors))
        return None, _with_odds_times(weighted, 1 / factors).astype(np.float32)

    def _best_thresholds(self, probabilities: Array) -> Array:
        """Find one threshold for the best micro-F1, and move each label with rows enough towards its own best."""
        y, least, positives = self.y, _POSITIVES_FOR_OWN_THRESHOLD, self.y.sum(axis=0)
        shared = _best_for_f1(probabilities.ravel(), y.ravel()) if positives.sum() >= least else 0.5
        thresholds = np.full(len(self.labels), shared, np.float32)
        for k in np.flatnonzero(positives >= least):
            trust = positives[k] / (positives[k] + 4 * least)
            thresholds[k] += trust * (_best_for_f1(probabilities[:, k], y[:, k]) - shared)
        return thresholds

    @staticmethod
    def link(scores: Array) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, -scores), out=scores))

    @staticmethod
    def inverse_link(probabilities: Array) -> Array:
        return np.asarray(np.log(probabilities / (1 - probabilities)))

    @staticmethod
    def decide(
        labels: LabelEncoder, probabilities: Array, class_weights: Array | None, thresholds: Array | None
    ) -> Targets:
        return Multilabel(labels, probabilities >= (0.5 if thresholds is None else thresholds))

    def probability_in(self, probabilities: Array) -> Array:
        """Return the probability of exactly each row's set of labels."""
        return np.asarray(np.where(self.y, probabilities, 1 - probabilities).prod(axis=1))

    def evaluate(self, y_true: list[Any], probabilities: Array, groups: Array | None) -> Scores:
        return evaluate_multilabel(self.labels, self.conformed(y_true), probabilities, self.y, groups)


def _best_for_f1(probabilities: Array, y: Array) -> float:
    plausible = probabilities > 0.01
    levels, answers, hits = precision_curve(probabilities[plausible], y[plausible])
    if not hits.any():
        return 0.5
    best = int(np.argmax(hits / (answers + y.sum())))
    return float(levels[best] + levels[min(best + 1, len(levels) - 1)]) / 2


def _with_odds_times(probabilities: Array, factors: Array) -> Array:
    return np.asarray(probabilities * factors / (probabilities * factors + 1 - probabilities))
