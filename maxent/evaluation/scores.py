"""What evaluations with one label and with several labels a document have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent.errors import MaxentError, suggestion
from maxent.evaluation.tally import Codes, Floats, Tally
from maxent.evaluation.uncertainty import Interval, loss_interval, proportion_interval

Label = str | int

# A true label of probability 0 costs −log of this, about 36, so that one document cannot make the log loss infinite.
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class LabelScores:
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ABC):
    """Figures are computed when first asked for.

    `labels` holds the model's labels and then any others that were met. Macro averages are over the labels that are
    true or predicted at least once.
    """

    labels: tuple[Label, ...]
    _probabilities: NDArray[Any]
    _groups: Codes | None
    _tally: Tally
    _variance_inflation: float = field(default=1.0, kw_only=True)

    _HEADLINES: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def correct(self) -> NDArray[np.bool_]:
        """For each document, whether the prediction is exactly right."""

    @property
    @abstractmethod
    def losses(self) -> Floats:
        """For each document, −log of the probability given to the truth."""

    @property
    def documents(self) -> int:
        return self._tally.documents

    @property
    def unknown_labels(self) -> dict[Label, int]:
        """The true labels that the model lacks, each with its number of documents."""
        known = self._probabilities.shape[1]
        counts = zip(self.labels[known:], self._tally.support[known:].tolist(), strict=True)
        return {label: count for label, count in counts if count}

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def log_loss(self) -> float:
        return float(self.losses.mean())

    @property
    def macro_precision(self) -> float:
        return self._tally.macro(self._tally.precision)

    @property
    def macro_recall(self) -> float:
        return self._tally.macro(self._tally.recall)

    @property
    def macro_f1(self) -> float:
        return self._tally.macro(self._tally.f1)

    @property
    def micro_precision(self) -> float:
        return float(self._tally.pooled.precision[0])

    @property
    def micro_recall(self) -> float:
        return float(self._tally.pooled.recall[0])

    @property
    def micro_f1(self) -> float:
        return float(self._tally.pooled.f1[0])

    @cached_property
    def per_label(self) -> dict[Label, LabelScores]:
        tally = self._tally
        columns = (column.tolist() for column in (tally.precision, tally.recall, tally.f1, tally.support))
        return {label: LabelScores(*scores) for label, *scores in zip(self.labels, *columns, strict=True)}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each headline figure, by the figure's name."""
        return {metric: self.interval(metric) for metric in self._HEADLINES}

    def row_scores(self, metric: str = "accuracy") -> Floats:
        """A number for each document, whose mean is `metric`: what `paired_test` compares."""
        if metric == "accuracy":
            return self.correct.astype(np.float64)
        if metric == "log_loss":
            return self.losses
        if metric in ("macro_f1", "micro_f1"):
            return self._f1_tally(metric).f1_by_row()
        valid = ("accuracy", "log_loss", "macro_f1", "micro_f1")
        raise MaxentError(f"Variants cannot be compared on '{metric}'. {suggestion(metric, valid)}")

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as values that JSON can hold."""
        averages = [f"{kind}_{score}" for kind in ("macro", "micro") for score in ("precision", "recall", "f1")]
        return {name: getattr(self, name) for name in ("documents", "accuracy", *averages, "log_loss")} | {
            "intervals": {metric: interval.to_list() for metric, interval in self.intervals.items()},
            "labels": list(self.labels),
            "unknown_labels": {str(label): count for label, count in self.unknown_labels.items()},
            "per_label": {str(label): asdict(scores) for label, scores in self.per_label.items()},
        }

    def __repr__(self) -> str:
        figures = ", ".join(f"{metric}={getattr(self, metric):.4f}" for metric in self._HEADLINES)
        return f"{type(self).__name__}(documents={self.documents}, {figures})"

    def __str__(self) -> str:
        lines = [f"documents  {self.documents:,}"]
        for metric, (low, high) in self.intervals.items():
            name = metric.replace("_", " ").replace("f1", "F1")
            lines.append(f"{name:<10} {getattr(self, metric):.4f}  (95% interval {low:.4f} to {high:.4f})")
        if unknown := self.unknown_labels:
            lines.append(f"true labels that the model lacks: {len(unknown):,}, met {sum(unknown.values()):,} times")
        return "\n".join(lines)

    def _f1_tally(self, metric: str) -> Tally:
        return self._tally if metric == "macro_f1" else self._tally.pooled

    def interval(self, metric: str) -> Interval:
        """The 95% interval of any figure that `row_scores` takes."""
        if metric == "log_loss":
            return loss_interval(self.losses, self._groups, self._variance_inflation)
        unseen = 0.0 if metric == "accuracy" else self._f1_tally(metric).unseen_f1_variance()
        return proportion_interval(self.row_scores(metric), self._groups, unseen, self._variance_inflation)

    def with_variance_inflation(self, factor: float) -> Self:
        """These scores with intervals that allow for the overlap of the folds that they come from."""
        return replace(self, _variance_inflation=factor)


class LabelCoder:
    """Numbers labels: the model's first, then others as they are met.

    Labels match by their text too, because a file gives "1" for the label that a model knows as the integer 1.
    """

    def __init__(self, labels: Iterable[Label]) -> None:
        self.labels = [_builtin(label) for label in labels]
        self._codes = {key: code for code, label in enumerate(self.labels) for key in (label, str(label))}

    def encode(self, values: Iterable[Label]) -> Codes:
        items = values.tolist() if isinstance(values, np.ndarray) else list(values)
        codes = {value: self._code(_builtin(value)) for value in dict.fromkeys(items)}
        return np.fromiter(map(codes.__getitem__, items), np.intp, len(items))

    def _code(self, label: Label) -> int:
        for key in label, str(label):
            if key in self._codes:
                return self._codes[key]
        self._codes[str(label)] = len(self.labels)
        self.labels.append(label)
        return len(self.labels) - 1


def checked_probabilities(probabilities: ArrayLike, documents: int, labels: Sequence[Label]) -> NDArray[Any]:
    if not documents:
        raise MaxentError("There are no documents to evaluate. Give at least one, with its label.")
    matrix = np.asarray(probabilities)
    if matrix.shape != (documents, len(labels)):
        raise MaxentError(
            f"The true labels of {documents} documents and a model of {len(labels)} labels need probabilities of "
            f"shape {(documents, len(labels))}, not {matrix.shape}. Give as many true labels as documents."
        )
    if not (matrix.min() >= 0 and matrix.max() <= 1 + 1e-6):
        raise MaxentError("Probabilities must be numbers from 0 to 1. Give probabilities, not scores or logarithms.")
    return matrix


def surprise(probabilities: ArrayLike) -> Floats:
    """−log p in float64, clipped so that it is finite."""
    return np.abs(np.log(np.clip(np.asarray(probabilities, dtype=np.float64), SMALLEST_PROBABILITY, 1.0)))


def _builtin(label: Any) -> Label:
    value: Label = label.item() if isinstance(label, np.generic) else label
    return value
