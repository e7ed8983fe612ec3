"""Soft labels: a distribution over the labels for each row, such as votes or another model's probabilities."""

import math
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np

from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.errors import MaxentError, SettingError
from maxent.labels import LabelEncoder
from maxent.linear.losses import SoftLogLoss
from maxent.targets.base import TARGETS
from maxent.targets.multiclass import Multiclass


@TARGETS.register
class Soft(Multiclass):
    """A distribution for each row, which `y` holds as rows × labels. Where one label must stand for a row, as in
    folds, term weighting and the estimate of accuracy, it is the likeliest."""

    name, loss = "soft", SoftLogLoss()

    @classmethod
    def conformed(cls, values: list[Any]) -> list[Any]:
        are_dicts = values and isinstance(values[0], dict)
        return values if are_dicts else [{label: 1} for label in super().conformed(values)]

    @classmethod
    def labels_in(cls, values: list[Any]) -> set[Any]:
        return set(chain.from_iterable(values))

    @classmethod
    def encoded(cls, labels: LabelEncoder, values: list[Any]) -> Self:
        require_memory(8 * len(values) * len(labels), "Keeping every label's share of every row", "Use plain labels.")
        y = np.zeros((len(values), len(labels)))
        for row, shares in enumerate(values):
            if not (
                all(isinstance(each, Real) and 0 <= float(each) < math.inf for each in shares.values())
                and any(shares.values())
            ):
                raise MaxentError(
                    f"The label {shares!r:.60} is no distribution. Give numbers from 0 up, and not all 0."
                )
            y[row, labels.encode(shares)] = list(shares.values())
        return cls(labels, y / y.sum(axis=1, keepdims=True))

    def strata(self) -> Array:
        return np.asarray(self.y.argmax(axis=1))

    def label_sizes(self, row_weights: Array) -> Array:
        return np.asarray(np.einsum("i,ik->k", row_weights, self.y))

    def weighted(self, row_weights: Array, class_weights: Any) -> Array:
        if class_weights:
            message = "with soft labels, class_weights can weigh only a calibrated model's decisions. Use row_weights."
            raise SettingError(message, ("class_weights",))
        return row_weights
