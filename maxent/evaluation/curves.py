"""Figures that depend on the order or the size of probabilities: ROC and precision-recall areas, and reliability."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RELIABILITY_BINS = 15


class Areas(NamedTuple):
    roc: float
    precision_recall: float


@dataclass(frozen=True)
class ReliabilityBin:
    """The documents whose predicted label had a probability in (low, high]."""

    low: float
    high: float
    documents: int
    confidence: float
    accuracy: float


def areas(scores: NDArray[Any], positive: NDArray[np.bool_]) -> Areas:
    """The area under the ROC curve (a tie counts half) and the average precision. Both classes must occur."""
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    beaten = np.searchsorted(negatives, positives, side="left")
    beaten_or_tied = np.searchsorted(negatives, positives, side="right")
    hits = len(positives) - np.searchsorted(positives, positives, side="left")
    return Areas(
        roc=float(np.mean(beaten + beaten_or_tied)) / (2 * len(negatives)),
        precision_recall=float(np.mean(hits / (hits + len(negatives) - beaten))),
    )


def reliability_bins(confidence: NDArray[np.float64], correct: NDArray[np.bool_]) -> list[ReliabilityBin]:
    """Those of the equal-width bins of confidence that hold a document."""
    edges = np.linspace(0, 1, RELIABILITY_BINS + 1)
    bins = np.searchsorted(edges[1:-1], confidence)
    sizes, claimed, achieved = np.bincount(bins), np.bincount(bins, confidence), np.bincount(bins, correct)
    return [
        ReliabilityBin(float(edges[i]), float(edges[i + 1]), size, float(claimed[i]) / size, float(achieved[i]) / size)
        for i, size in enumerate(sizes.tolist())
        if size
    ]
