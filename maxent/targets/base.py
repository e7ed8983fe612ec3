"""The type that every kind of targets shares, and the weights of rows and classes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from maxent._util.blocks import Blocks
from maxent._util.registry import Registry
from maxent._util.types import Array
from maxent.errors import MaxentError, SettingError, suggestion
from maxent.evaluation.metrics import Scores
from maxent.labels import LabelEncoder
from maxent.linear.losses import LogLoss
from maxent.linear.sparse import SparseRows, offsets


class Memberships(NamedTuple):
    """The training rows of each label: label k has rows[edges[k] : edges[k + 1]]."""

    rows: Array
    edges: Array


@dataclass(frozen=True, eq=False)
class Targets(ABC):
    """The labels of some rows, as numbers: either the true ones, or those that a model chose.

    A subclass stands for one kind of answer, and owns what differs between kinds: how users' values are encoded, the
    loss, the link from scores to probabilities, the decision, the strata of folds, and the metric.
    """

    name: ClassVar[str]
    """The value of the setting `loss` that chooses it."""
    metric: ClassVar[str]
    """The figure by which a model is judged, unless the user names another."""
    loss: ClassVar[LogLoss] = LogLoss()
    independent: ClassVar[bool] = False
    """Whether each label is a yes-or-no question of its own, so that labels do not compete for probability."""

    labels: LabelEncoder
    y: Any
    """An entry for each row, in the form that the loss reads."""
    is_labelled: Array | None = None
    """Which rows have a label, if not all do. The others' entries in `y` mean nothing."""

    @classmethod
    @abstractmethod
    def conformed(cls, values: list[Any]) -> list[Any]:
        """Return clean labels in the one form that this kind takes, and refuse any that cannot have it."""

    @classmethod
    @abstractmethod
    def labels_in(cls, values: list[Any]) -> set[Any]:
        """Return the distinct labels in conformed values."""

    @classmethod
    @abstractmethod
    def encoded(cls, labels: LabelEncoder, values: list[Any]) -> Self:
        """Number conformed values, whose labels are all among `labels`."""

    @abstractmethod
    def values(self) -> list[Any]:
        """Return each row's answer as users see it."""

    @abstractmethod
    def strata(self) -> Array:
        """Return a number for each row, on which folds are balanced."""

    @abstractmethod
    def label_sizes(self, row_weights: Array) -> Array:
        """Return the total weight of each label's rows."""

    @abstractmethod
    def indicators(self) -> SparseRows:
        """Return a sparse matrix of rows × labels, with a 1 for each label that a row has."""

    def memberships(self, rows: Array) -> Memberships:
        """Group some of the rows by label."""
        own = self[rows].indicators()
        order = np.argsort(own.indices.astype(np.uint16), kind="stable")
        return Memberships(rows[own.rows[order]], offsets(np.bincount(own.indices, minlength=len(self.labels))))

    @abstractmethod
    def weighted(self, row_weights: Array, class_weights: Any) -> Array:
        """Return the rows' weights in the loss, under the setting `class_weights`."""

    @abstractmethod
    def decision_parameters(
        self, label_counts: Array, documents: int, class_weights: Any, probabilities: Blocks | None = None
    ) -> tuple[Array | None, Array | None]:
        """Return the class weights and the thresholds that `decide` is to use, either of which may be None.

        `label_counts` are of all `documents` training rows, and `probabilities` are held-out ones for these rows.
        """

    @staticmethod
    @abstractmethod
    def link(scores: Array) -> Array:
        """Turn scores of rows × labels into probabilities, in place."""

    @staticmethod
    @abstractmethod
    def inverse_link(probabilities: Array) -> Array:
        """Return scores that have these probabilities."""

    @staticmethod
    @abstractmethod
    def decide(
        labels: LabelEncoder, probabilities: Array, class_weights: Array | None, thresholds: Array | None
    ) -> "Targets":
        """Choose each row's answer from its probabilities."""

    @abstractmethod
    def probability_in(self, probabilities: Array) -> Array:
        """Return the probability that a table of rows × labels gives to each row's answer."""

    @abstractmethod
    def evaluate(self, y_true: list[Any], probabilities: Blocks, groups: Array | None) -> Scores:
        """Score these answers, and the probabilities behind them, against the true labels as users gave them."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Self:
        is_labelled = None if self.is_labelled is None else self.is_labelled[rows]
        return replace(self, y=self._rows_of_y(rows), is_labelled=is_labelled)

    def as_array(self) -> Array:
        """Return `y` as a plain array, from which these targets can be made again."""
        return np.asarray(self.y)

    def followed_by(self, others: Sequence[Any]) -> Self:
        """Return these rows, followed by those of which `others` are the `y`."""
        return replace(self, y=np.concatenate([self.y, *others]))

    def _rows_of_y(self, rows: Array | slice) -> Any:
        return self.y[rows]

    def _blank_y(self, count: int) -> Any:
        return np.full((count, *self.y.shape[1:]), -1 if self.y.ndim == 1 else 0, self.y.dtype)

    def with_labels(self, rows: Array, codes: Array) -> Self:
        """Return these targets with one label given to each of some rows. The labels must compete."""
        y, is_labelled = (
            self.y.copy(),
            np.ones(len(self), bool) if self.is_labelled is None else self.is_labelled.copy(),
        )
        y[rows], is_labelled[rows] = codes if y.ndim == 1 else codes[:, None] == np.arange(len(self.labels)), True
        return replace(self, y=y, is_labelled=is_labelled)

    def with_unlabelled(self, count: int) -> Self:
        """Return these rows, followed by `count` rows that have no label."""
        is_labelled = np.pad(np.ones(len(self), bool) if self.is_labelled is None else self.is_labelled, (0, count))
        return replace(self.followed_by([self._blank_y(count)]), is_labelled=is_labelled)


TARGETS = Registry[type[Targets]](str(__package__))


def targets_type(values: list[Any], loss: str = "auto") -> type[Targets]:
    """Return the kind of targets that `loss` names or, for "auto", the kind that suits some clean labels."""
    if loss == "auto":
        first = values[0] if values else None
        loss = "multilabel" if isinstance(first, tuple) else "soft" if isinstance(first, dict) else "multiclass"
    if loss not in TARGETS:
        raise SettingError(f"there is no loss '{loss}'. {suggestion(loss, ['auto', *TARGETS])}", ("loss",))
    return TARGETS[loss]


def targets_of(
    values: list[Any], declared: Sequence[Any] | None, source: str = "The labels", loss: str = "auto"
) -> Targets:
    """Encode clean labels, of which none is blank. `declared` lists every label, if some may not occur."""
    if not values and not declared:
        raise MaxentError("There are no labelled documents to train on.")
    kind = targets_type(values, loss)
    values = kind.conformed(values)
    if not (found := kind.labels_in(values)) and values:
        raise MaxentError(f"{source}: no row has a label. Check the label column.")
    rows = 0 if values and isinstance(values[0], tuple | dict) else len(values)
    return kind.encoded(LabelEncoder.fit(found, declared, rows, source), values)


def checked_row_weights(given: Any, rows: int) -> Array:
    """Return a user's row weights as numbers, or ones if there are none, and refuse any that cannot be weights."""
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


def class_factors(totals: Array, labels: LabelEncoder, class_weights: Any) -> Array:
    """Return the weight that the setting `class_weights` gives each label, whose rows weigh `totals`."""
    factors = np.ones(len(labels))
    if class_weights == "balanced":
        factors[totals > 0] = totals.sum() / np.count_nonzero(totals) / totals[totals > 0]
    elif class_weights:
        for label, factor in class_weights.items():
            factors[labels.required(label, "class_weights")] = factor
    if not (factors * totals).any():
        raise MaxentError("Every row has a weight of zero, so there is nothing to train on.")
    return factors
