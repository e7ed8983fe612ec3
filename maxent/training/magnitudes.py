"""Typical sizes in a problem, which set the scale of penalties and smoothing."""

import math

import numpy as np

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.solvers.examples import Examples
from maxent.training.dataset import Dataset
from maxent.training.design import Design
from maxent.training.targets import Targets
from maxent.training.task import Task, weights_of_rows

_FAR_APART = 100
# Beyond this, the best l2 tends to grow with the rows, and a fit that starts too weak is the slowest of all.
_MANY_ROWS = 25_000


def usual_l2(task: Task) -> float:
    """The middle of the path. Scaling every feature by c calls for c² times the l2."""
    squares, mass = task.rows.map_reduce(Examples.squared_lengths)
    return _middle(squares / mass, mass, task)


def _middle(squared_length: float, rows: float, task: Task) -> float:
    growth = math.sqrt(max(rows / _MANY_ROWS, 1))
    return float(f"{growth * max(squared_length, 1e-12) / (40 if task.pairs.n_labels > 2 else 20):.1g}")


def starting_l2s(design: Design, task: Task, rows: Array) -> list[float]:
    """Where to look for l2.

    One measured value in the thousands calls for a penalty under which indicators get no weight, and the loss is too
    flat there for the path to find its way down. So it then also starts where values of 1 would put it.
    """
    usual, row_weights = usual_l2(task), weights_of_rows(design, task.settings, rows)
    values_a_row = max(float(design.features.frequencies.sum()) / len(rows), 1)
    of_indicators = _middle(values_a_row * float(row_weights.mean()), len(rows), task)
    return [usual, of_indicators] if usual > _FAR_APART * of_indicators else [usual]


def label_sizes(targets: Targets, rows: Array, row_weights: Array) -> Array:
    truth = targets.truth[rows]
    if targets.multilabel:
        return np.asarray(np.einsum("i,ik->k", row_weights, truth))
    return np.bincount(truth, row_weights, len(targets.labels))


def label_counts(dataset: Dataset, settings: Settings, rows: Array) -> Array:
    """How many of `rows` each label has, by row weights scaled to a mean of 1, and with no class weights."""
    row_weights = dataset.row_weights(settings)[rows]
    return label_sizes(dataset.targets, rows, row_weights / row_weights.mean())


def sizes_and_unit(design: Design, settings: Settings, rows: Array) -> tuple[Array, float]:
    """The total weight of each label's rows, and a typical value of a text feature."""
    row_weights = weights_of_rows(design, settings, rows)
    unit = row_weights.mean() * math.sqrt(len(rows) / max(float(design.features.frequencies.sum()), 1)) / 2
    return label_sizes(design.dataset.targets, rows, row_weights), float(unit)
