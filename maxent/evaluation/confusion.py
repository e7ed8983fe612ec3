"""Precision, recall and F1 from the (row, label) pairs that a model got right, wrongly gave, and missed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]


class Cells(NamedTuple):
    rows: Codes
    labels: Codes


@dataclass(frozen=True, eq=False)
class ConfusionCounts:
    """Arrays have an entry for each label unless they say otherwise, and a ratio of 0 to 0 is 0."""

    documents: int
    labels: int
    right: Cells
    spurious: Cells
    missed: Cells

    @cached_property
    def hits(self) -> Codes:
        return self._count(self.right)

    @cached_property
    def support(self) -> Codes:
        return self.hits + self._count(self.missed)

    @cached_property
    def given(self) -> Codes:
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
        """The mean over the labels that are true or predicted at least once."""
        return float(scores[self._in_play].sum()) / self._labels_in_play

    @cached_property
    def pooled(self) -> "ConfusionCounts":
        """The same pairs under one label, whose scores are the micro averages."""
        right, spurious, missed = (
            Cells(pairs.rows, np.zeros_like(pairs.labels)) for pairs in (self.right, self.spurious, self.missed)
        )
        return ConfusionCounts(self.documents, 1, right, spurious, missed)

    def f1_by_row(self) -> Floats:
        """A number for each row, whose mean has the value and, to first order, the variance of macro F1.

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
        """The variance of macro F1 that rows cannot show: that of labels which were always right or always wrong.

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
