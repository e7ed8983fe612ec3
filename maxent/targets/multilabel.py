"""Any number of labels for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, Self, cast

import numpy as np

from maxent._util.blocks import Blocks
from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.evaluation.confusion import Cells, precision_curve
from maxent.evaluation.metrics import Scores, evaluate_multilabel
from maxent.labels import LabelEncoder
from maxent.linear.sparse import SparseRows, offsets, ranges_of, sorted_distinct
from maxent.targets.base import TARGETS, Targets

# A label's own threshold is trusted from this many held-out positives, and in full from several times as many. On
# training rows of reuters21578 and cooking, half or twice this moved micro-F1 by under 0.1 points.
_POSITIVES_FOR_OWN_THRESHOLD = 30
_LOWEST_THRESHOLD = 0.01


@TARGETS.register
@dataclass(frozen=True, eq=False)
class Multilabel(Targets):
    """A set of labels for each row, which `y` holds as a sparse matrix. Each label's score is its log-odds."""

    name, metric, independent = "multilabel", "micro_f1", True

    def __post_init__(self) -> None:
        if isinstance(mask := self.y, np.ndarray):
            object.__setattr__(self, "y", _from_cells(np.flatnonzero(mask), *mask.shape))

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
        rows = np.repeat(np.arange(len(values)), list(map(len, values)))
        cells = sorted_distinct(rows * len(labels) + labels.encode(list(chain.from_iterable(values))))
        return cls(labels, _from_cells(cells, len(values), len(labels)))

    def values(self) -> list[Any]:
        names = self.labels.decode(self.y.indices)
        return [tuple(names[start:stop]) for start, stop in pairwise(self.y.indptr.tolist())]

    def indicators(self) -> SparseRows:
        return cast(SparseRows, self.y)

    def as_array(self) -> Array:
        """Return a mask of rows × labels."""
        mask = np.zeros((len(self), len(self.labels)), bool)
        mask[self.y.rows, self.y.indices] = True
        return mask

    def followed_by(self, others: Sequence[Any]) -> Self:
        return replace(self, y=SparseRows.stacked([self.y, *others]))

    def _rows_of_y(self, rows: Array | slice) -> SparseRows:
        starts, stops = self.y.indptr[:-1][rows], self.y.indptr[1:][rows]
        indices = self.y.indices[ranges_of(starts, stops - starts)]
        return SparseRows.of_ones(offsets(stops - starts), indices, len(self.labels))

    def _blank_y(self, count: int) -> SparseRows:
        return _from_cells(np.empty(0, np.int64), count, len(self.labels))

    def strata(self) -> Array:
        """Return each row's rarest label, which has the most need of an even spread."""
        rarest_first = np.argsort(np.bincount(self.y.indices, minlength=len(self.labels)), kind="stable")
        ranks = np.full(len(self), len(self.labels))
        np.minimum.at(ranks, self.y.rows, np.argsort(rarest_first)[self.y.indices])
        return np.asarray(np.append(rarest_first, len(self.labels))[ranks])

    def label_sizes(self, row_weights: Array) -> Array:
        return np.bincount(self.y.indices, row_weights[self.y.rows], len(self.labels)).astype(np.float64)

    def weighted(self, row_weights: Array, class_weights: Any) -> Array:
        """Return the weights as they are, since class weights apply within each label's own problem."""
        return row_weights

    def decision_parameters(
        self, label_counts: Array, documents: int, class_weights: Any, probabilities: Blocks | None = None
    ) -> tuple[None, Array]:
        """Return thresholds alone. Balanced class weights multiply each label's odds, so a rarer label's is lower."""
        if not class_weights:
            halves = np.full(len(self.labels), 0.5, np.float32)
            return None, halves if probabilities is None else self._best_thresholds(probabilities, None)
        factors = (documents - label_counts + 0.5) / (label_counts + 0.5)
        if probabilities is None:
            return None, (1 / (1 + factors)).astype(np.float32)
        return None, _with_odds_times(self._best_thresholds(probabilities, factors), 1 / factors).astype(np.float32)

    def _best_thresholds(self, probabilities: Blocks, odds_factors: Array | None) -> Array:
        """Find one threshold for the best micro-F1, and move each label with rows enough towards its own best."""

        def plausible(rows: slice, block: Array) -> tuple[Array, Array, Array]:
            block = block if odds_factors is None else _with_odds_times(block, odds_factors)
            cells = np.flatnonzero(block > _LOWEST_THRESHOLD)
            return (cells % len(self.labels)).astype(np.uint16), block.take(cells), self[rows].as_array().take(cells)

        labels, levels, is_true = map(np.concatenate, zip(*probabilities.map(plausible), strict=True))
        least, positives = _POSITIVES_FOR_OWN_THRESHOLD, self.label_sizes(np.ones(len(self)))
        shared = _best_for_f1(levels, is_true, positives.sum()) if positives.sum() >= least else 0.5
        thresholds = np.full(len(self.labels), shared, np.float32)
        order, edges = np.argsort(labels, kind="stable"), offsets(np.bincount(labels, minlength=len(self.labels)))
        for k in np.flatnonzero(positives >= least):
            own, trust = order[edges[k] : edges[k + 1]], positives[k] / (positives[k] + 4 * least)
            thresholds[k] += trust * (_best_for_f1(levels[own], is_true[own], positives[k]) - shared)
        return thresholds

    @staticmethod
    def link(scores: Array) -> Array:
        with np.errstate(over="ignore"):
            np.exp(np.negative(scores, out=scores), out=scores)
        scores += 1
        return np.asarray(np.reciprocal(scores, out=scores))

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
        return np.asarray(self.agreement_in(probabilities).prod(axis=1))

    def agreement_in(self, probabilities: Array) -> Array:
        """Return, as rows × labels, the probability of each yes and each no in these sets."""
        agreement = 1 - probabilities
        agreement[self.y.rows, self.y.indices] = probabilities[self.y.rows, self.y.indices]
        return agreement

    def evaluate(self, y_true: list[Any], probabilities: Blocks, groups: Array | None) -> Scores:
        given = Cells(self.y.rows, self.y.indices.astype(np.intp))
        return evaluate_multilabel(self.labels, self.conformed(y_true), probabilities, given, groups)


def _from_cells(cells: Array, n_rows: int, n_labels: int) -> SparseRows:
    """Make a matrix of ones from their rising positions in a flat table of rows × labels."""
    return SparseRows.of_ones(np.searchsorted(cells, np.arange(n_rows + 1) * n_labels), cells % n_labels, n_labels)


def _best_for_f1(probabilities: Array, is_true: Array, positives: float) -> float:
    levels, answers, hits = precision_curve(probabilities, is_true)
    if not hits.any():
        return 0.5
    best = int(np.argmax(hits / (answers + positives)))
    return float(levels[best] + levels[min(best + 1, len(levels) - 1)]) / 2


def _with_odds_times(probabilities: Array, factors: Array) -> Array:
    return np.asarray(probabilities * factors / (probabilities * factors + 1 - probabilities))
