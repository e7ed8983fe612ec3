"""Checking a model's stored promises against labelled documents."""

from typing import Any

from maxent._util.types import Array
from maxent.classifier.predictions import Predictions
from maxent.classifier.summary import Summary
from maxent.evaluation.metrics import Promise, Scores
from maxent.evaluation.uncertainty import proportion_interval
from maxent.labels import LabelEncoder


def checked_promises(
    training: Summary, labels: LabelEncoder, predictions: Predictions, scores: Scores, groups: Array | None
) -> tuple[Promise, ...]:
    """Return a verdict on the model's precision, if it promises one, and on each of its goals of recall."""
    found = []
    if training.abstention and training.abstention.threshold is not None:
        rows = predictions.is_ok.nonzero()[0]
        found.append(_judged("precision", None, training.abstention.goal, rows, scores.correct[rows], groups))
    for each in training.recall:
        found.append(_judged("recall", each.label, each.goal, *scores.recalled(labels.encode([each.label])[0]), groups))
    return tuple(found)


def _judged(kind: str, label: Any, goal: float, rows: Array, right: Array, groups: Array | None) -> Promise:
    if not len(rows):
        return Promise(kind, label, goal, None, 0, "untested")
    share, high = float(right.mean()), proportion_interval(right, None if groups is None else groups[rows]).high
    return Promise(
        kind, label, goal, share, len(rows), "held" if share >= goal else "unclear" if high >= goal else "broken"
    )
