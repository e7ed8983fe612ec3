"""Labels as numbers, and the weight of each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError, SettingError, suggestion
from maxent.labels import check_label_count
from maxent.model.truth import cleaned


@dataclass(frozen=True, eq=False)
class Targets:
    labels: tuple[Any, ...]
    """Sorted."""
    truth: Array
    """Each row's label as an int64 or, with several labels a row, a mask of rows × labels."""

    @property
    def multilabel(self) -> bool:
        return self.truth.ndim == 2

    def values(self, rows: Array) -> list[Any]:
        """The labels of some rows, as the user gave them."""
        labels = np.array(self.labels, object)
        return [tuple(labels[mask]) for mask in self.truth[rows]] if self.multilabel else list(labels[self.truth[rows]])

    def strata(self, rows: Array) -> Array:
        """What folds of these rows are balanced on: a row's label or, of several, the rarest."""
        truth: Array = self.truth[rows]
        if not self.multilabel:
            return truth
        rarest_first = np.argsort(truth.sum(axis=0), kind="stable")
        rarest = rarest_first[truth[:, rarest_first].argmax(axis=1)]
        return np.asarray(np.where(truth.any(axis=1), rarest, truth.shape[1]))


def targets_of(values: list[Any], declared: Sequence[Any] | None, source: str = "The labels") -> Targets:
    """`values` have been cleaned, and none is blank."""
    if not values:
        raise MaxentError("There are no labelled documents to train on.")
    multilabel = isinstance(values[0], tuple)
    distinct = set(chain.from_iterable(values) if multilabel else values)
    if not distinct:
        raise MaxentError(f"{source}: no row has a label. Check the label column.")
    if declared is None:
        check_label_count(distinct, 0 if multilabel else len(values), source)
    else:
        distinct = _with_declared(distinct, declared)
        check_label_count(distinct, 0, source)
    if len(distinct) < 2:
        raise MaxentError(f"{source}: there is only one label, {list(distinct)}. Training needs at least two.")
    labels = tuple(sorted(distinct, key=None if len(set(map(type, distinct))) == 1 else str))
    codes = {label: code for code, label in enumerate(labels)}
    if not multilabel:
        return Targets(labels, np.fromiter(map(codes.__getitem__, values), np.int64, len(values)))
    truth = np.zeros((len(values), len(labels)), bool)
    truth[
        np.repeat(np.arange(len(values)), list(map(len, values))), [codes[label] for row in values for label in row]
    ] = True
    return Targets(labels, truth)


def _with_declared(found: set[Any], declared: Sequence[Any]) -> set[Any]:
    """Labels match by their text, since YAML and files give "1" where Python gives 1."""
    names = {str(label): label for label in cleaned(list(declared)) if label is not None}
    if stray := sorted(str(label) for label in found if str(label) not in names):
        raise SettingError(f"the data has the label '{stray[0]}', which labels does not list. Add it.", ("labels",))
    others = {label for name, label in names.items() if name not in set(map(str, found))}
    if all(isinstance(label, str) for label in found):
        return found | set(map(str, others))
    return found | set(map(integer_if_whole, others) if all(type(label) is int for label in found) else others)


def integer_if_whole(label: Any) -> Any:
    return int(label) if str(label).removeprefix("-").isdecimal() and str(int(label)) == str(label) else label


def checked_row_weights(given: Any, rows: int) -> Array:
    if given is None:
        return np.ones(rows)
    try:
        weights = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        raise SettingError(f"row_weights must be numbers: {error}.", ("row_weights",)) from None
    if weights.shape != (rows,):
        raise SettingError(f"there are {rows:,} rows but {weights.size:,} row_weights.", ("row_weights",))
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(wrong.argmax())
        raise SettingError(f"row {row + 1} has the weight {weights[row]}. Give a number from 0 up.", ("row_weights",))
    return weights


def class_factors(totals: Array, labels: Sequence[Any], class_weights: Any) -> Array:
    """The weight that the setting `class_weights` gives each label, whose rows weigh `totals`."""
    factors = np.ones(len(labels))
    if class_weights == "balanced":
        factors[totals > 0] = totals.sum() / np.count_nonzero(totals) / totals[totals > 0]
    elif class_weights:
        codes = {str(label): code for code, label in enumerate(labels)}
        for label, factor in class_weights.items():
            if str(label) not in codes:
                raise SettingError(f"there is no label '{label}'. {suggestion(label, codes)}", ("class_weights", label))
            factors[codes[str(label)]] = factor
    if not (factors * totals).any():
        raise MaxentError("Every row has a weight of zero, so there is nothing to train on.")
    return factors


def with_class_weights(row_weights: Array, truth: Array, labels: Sequence[Any], class_weights: Any) -> Array:
    """Each row's weight, times that of its label."""
    factors = class_factors(np.bincount(truth, row_weights, len(labels)), labels, class_weights)
    return np.asarray(row_weights * factors[truth])
