"""Figures from counts of right and wrong answers: precision, recall, F1, curves over thresholds, and reliability."""

from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent._util.blocks import Blocks
from maxent._util.types import Array
from maxent.kernels.jit import kernel

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
RELIABILITY_BINS = 15


class Cells(NamedTuple):
    """Some (row, label) pairs."""

    rows: Codes
    labels: Codes


@dataclass(frozen=True, eq=False)
class ConfusionCounts:
    """The right, spurious and missed pairs of some predictions, and figures for each label. 0/0 is taken as 0."""

    documents: int
    labels: int
    right: Cells
    spurious: Cells
    missed: Cells

    @cached_property
    def hits(self) -> Codes:
        """For each label, how often it was rightly given."""
        return self._count(self.right)

    @cached_property
    def support(self) -> Codes:
        return self.hits + self._count(self.missed)

    @cached_property
    def given(self) -> Codes:
        """For each label, how often it was predicted."""
        return self.hits + self._count(self.spurious)

    @cached_property
    def precision(self) -> Floats:
        return _ratio(self.hits, self.given)

    @cached_property
    def recall(self) -> Floats:
        return _ratio(self.hits, self.support)

    @cached_property
    def f1(self) -> Floats:
        return _ratio(2 * self.hits, self.support + self.given)

    def macro(self, scores: Floats) -> float:
        """Return the mean over the labels that are true or predicted at least once."""
        return float(scores[self._in_play].sum()) / self._labels_in_play

    @cached_property
    def pooled(self) -> "ConfusionCounts":
        """The same pairs under one label, whose scores are the micro averages."""
        right, spurious, missed = (
            Cells(pairs.rows, np.zeros_like(pairs.labels)) for pairs in (self.right, self.spurious, self.missed)
        )
        return ConfusionCounts(self.documents, 1, right, spurious, missed)

    def f1_by_row(self) -> Floats:
        """Return a number for each row, whose mean has the value and, to first order, the variance of macro F1.

        With d = support + given, F1 = 2·hits/d rises by 2(1 − F1)/d for a hit and falls by F1/d for an error. Each d is
        taken without the pair itself, as in the jackknife, because the plain slope understates small labels' variance.
        """
        total = self.support + self.given
        gain, cost = _ratio(2 * (1 - self.f1), total - 2), _ratio(self.f1, total - 1)
        influence = np.zeros(self.documents)
        for pairs, change in (self.right, gain), (self.spurious, -cost), (self.missed, -cost):
            influence += np.bincount(pairs.rows, change[pairs.labels], self.documents)
        influence -= influence.mean()
        influence *= self.documents / self._labels_in_play
        influence += self.macro(self.f1)
        return influence

    def unseen_f1_variance(self) -> float:
        """Return the variance of macro F1 that rows cannot show: that of labels which were always right or always
        wrong.

        F1 = 2J/(1 + J), where J is the share of hits among a label's pairs. Half a hit and half an error are added.
        """
        pairs = self.support + self.given - self.hits
        extreme = self._in_play & ((self.hits == 0) | (self.hits == pairs))
        share = (self.hits[extreme] + 0.5) / (pairs[extreme] + 1)
        variance = 4 / (1 + share) ** 4 * share * (1 - share) / (pairs[extreme] + 1)
        return float(variance.sum()) / self._labels_in_play**2

    @property
    def _in_play(self) -> NDArray[np.bool_]:
        return self.support + self.given > 0

    @property
    def _labels_in_play(self) -> int:
        return max(1, int(self._in_play.sum()))

    def _count(self, pairs: Cells) -> Codes:
        return np.bincount(pairs.labels, minlength=self.labels)


def _ratio(top: ArrayLike, bottom: Codes) -> Floats:
    ratio = np.zeros(len(bottom))
    np.divide(top, bottom, out=ratio, where=bottom > 0)
    return ratio


@dataclass(frozen=True)
class ReliabilityBin:
    """The documents whose predicted label had a probability in (low, high]."""

    low: float
    high: float
    documents: int
    confidence: float
    accuracy: float


@kernel
def _count_ranks(block: Array, edges: Array, levels: Array, passing: Array, tying: Array) -> None:
    """Count each cell at the highest of its label's rising levels that it reaches, and again if it equals that one."""
    for i in range(len(block)):
        for k in range(block.shape[1]):
            low, high = edges[k], edges[k + 1]
            if low == high or block[i, k] < levels[low]:
                continue
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if levels[middle] <= block[i, k] else (low, middle)
            passing[low] += 1
            tying[low] += levels[low] == block[i, k]


def areas(probabilities: Blocks, labels: Codes, own: Floats) -> Floats:
    """Return each label's area under the ROC curve (a tie counts half) and average precision, as 2 × labels.

    `labels` and `own` are the true label of each row that has one, and its probability. A label that no row or every
    row has gets NaN.
    """
    n_labels, lock = probabilities.n_labels, Lock()
    distinct, positives = np.unique(labels + 1j * own, return_counts=True)  # Complex numbers sort as pairs do.
    owners, levels = distinct.real.astype(np.intp), distinct.imag.copy()
    edges, (passing, tying) = np.searchsorted(owners, np.arange(n_labels + 1)), np.zeros((2, len(levels)), np.int64)

    def count(_: slice, block: Array) -> None:
        with lock:
            _count_ranks(np.ascontiguousarray(block, np.float64), edges, levels, passing, tying)

    def at_or_above(counts: Array) -> Array:
        totals = np.cumsum(counts)
        return np.asarray(totals[edges[owners + 1] - 1] - totals + counts)

    probabilities.map(count)
    hits, answers, support = at_or_above(positives), at_or_above(passing), np.bincount(labels, minlength=n_labels)
    negatives = len(probabilities) - support
    beaten = negatives[owners] - (answers - hits) + (tying - positives) / 2
    sums = np.array([np.bincount(owners, positives * each, n_labels) for each in (beaten, hits / answers)])
    areas = np.full(sums.shape, np.nan)
    np.divide(sums, [support * negatives, support], areas, where=support * negatives > 0)
    return areas


def reliability_bins(confidence: NDArray[np.float64], correct: NDArray[np.bool_]) -> list[ReliabilityBin]:
    """Return those of the equal-width bins of confidence that hold a document."""
    edges = np.linspace(0, 1, RELIABILITY_BINS + 1)
    bins = np.searchsorted(edges[1:-1], confidence)
    sizes, claimed, achieved = np.bincount(bins), np.bincount(bins, confidence), np.bincount(bins, correct)
    return [
        ReliabilityBin(float(edges[i]), float(edges[i + 1]), size, float(claimed[i]) / size, float(achieved[i]) / size)
        for i, size in enumerate(sizes.tolist())
        if size
    ]


def precision_curve(probabilities: Array, right: Array) -> tuple[Array, Array, Array]:
    """Return each distinct probability, highest first, with the answers at or above it and how many are right."""
    order = np.argsort(-probabilities, kind="stable")
    falling = probabilities[order]
    last = np.flatnonzero(np.append(falling[1:] < falling[:-1], len(falling) > 0)[: len(falling)])
    return falling[last], last + 1, np.cumsum(right[order])[last]
