"""How well predictions match the truth, with one label a document or with several."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent._util.blocks import Blocks, top_of
from maxent._util.types import Array
from maxent.errors import MaxentError, counted, percent, suggestion
from maxent.evaluation.confusion import Cells, Codes, ConfusionCounts, Floats, ReliabilityBin, areas, reliability_bins
from maxent.evaluation.uncertainty import Interval, group_codes, loss_interval, proportion_interval
from maxent.labels import Label, LabelEncoder

# A true label of probability 0 costs −log of this, about 36, so that one document cannot make the log loss infinite.
SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)
PRECISION_RANKS = (1, 3, 5)


@dataclass(frozen=True)
class LabelScores:
    """The precision, recall and F1 of one label, and the number of documents that have it."""

    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Promise:
    """A stored goal of precision, or of one label's recall, beside what some labelled documents show."""

    kind: str
    label: Any
    """None for the precision of all the answers that are marked ok."""
    goal: float
    found: float | None
    """None if no document bears on it."""
    documents: int
    verdict: str
    """"held"; "broken" if even the 95% interval is below the goal; "unclear" between those; or "untested"."""

    def __str__(self) -> str:
        name = f"{100 * self.goal:g}% {self.kind}" + ("" if self.label is None else f" for {self.label}")
        if self.found is None:
            return f"{name} is untested: no row bears on it"
        verdict = {"held": "held", "broken": "was broken", "unclear": "fell short, but within chance"}[self.verdict]
        return f"{name} {verdict}: {percent(self.found)} of {counted(self.documents, 'row')}"


@dataclass(frozen=True, eq=False, repr=False)
class Scores(ABC):
    """The figures that every kind of evaluation has, each computed when it is first asked for.

    `labels` holds the model's labels and then any others that were met. Macro averages are over the labels that are
    true or predicted at least once.
    """

    labels: tuple[Label, ...]
    _probabilities: Blocks
    _groups: Codes | None
    _counts: ConfusionCounts
    _variance_inflation: float = field(default=1.0, kw_only=True)
    promises: tuple[Promise, ...] = field(default=(), kw_only=True)
    """Whether each promise of precision or recall that the model stores held on these documents."""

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
        return self._counts.documents

    @property
    def unknown_labels(self) -> dict[Label, int]:
        """The true labels that the model lacks, each with its number of documents."""
        known = self._probabilities.n_labels
        counts = zip(self.labels[known:], self._counts.support[known:].tolist(), strict=True)
        return {label: count for label, count in counts if count}

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def log_loss(self) -> float:
        return float(self.losses.mean())

    @property
    def macro_precision(self) -> float:
        return self._counts.macro(self._counts.precision)

    @property
    def macro_recall(self) -> float:
        return self._counts.macro(self._counts.recall)

    @property
    def macro_f1(self) -> float:
        return self._counts.macro(self._counts.f1)

    @property
    def micro_precision(self) -> float:
        return float(self._counts.pooled.precision[0])

    @property
    def micro_recall(self) -> float:
        return float(self._counts.pooled.recall[0])

    @property
    def micro_f1(self) -> float:
        return float(self._counts.pooled.f1[0])

    @cached_property
    def per_label(self) -> dict[Label, LabelScores]:
        counts = self._counts
        columns = (column.tolist() for column in (counts.precision, counts.recall, counts.f1, counts.support))
        return {label: LabelScores(*scores) for label, *scores in zip(self.labels, *columns, strict=True)}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% interval of each headline figure, by the figure's name."""
        return {metric: self.interval(metric) for metric in self._HEADLINES}

    def row_scores(self, metric: str = "accuracy") -> Floats:
        """Return a number for each document, whose mean is `metric`: what `paired_test` compares."""
        if metric == "accuracy":
            return self.correct.astype(np.float64)
        if metric == "log_loss":
            return self.losses
        if metric in ("macro_f1", "micro_f1"):
            return self._f1_counts(metric).f1_by_row()
        valid = ("accuracy", "log_loss", "macro_f1", "micro_f1")
        raise MaxentError(f"Variants cannot be compared on '{metric}'. {suggestion(metric, valid)}")

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as values that JSON can hold."""
        averages = [f"{kind}_{score}" for kind in ("macro", "micro") for score in ("precision", "recall", "f1")]
        return {name: getattr(self, name) for name in ("documents", "accuracy", *averages, "log_loss")} | {
            "intervals": {metric: interval.to_list() for metric, interval in self.intervals.items()},
            "labels": list(self.labels),
            "unknown_labels": {str(label): count for label, count in self.unknown_labels.items()},
            "per_label": {str(label): asdict(scores) for label, scores in self.per_label.items()},
            "promises": list(map(asdict, self.promises)),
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
        return "\n".join([*lines, *map(str, self.promises)])

    def label_counts(self, rows: NDArray[np.bool_]) -> Codes:
        """Return, for each of `labels`, how many of the marked documents were given it, and how many rightly."""
        hits, spurious = self._counts.right, self._counts.spurious
        right, wrong = (
            np.bincount(each.labels[rows[each.rows]], minlength=len(self.labels)) for each in (hits, spurious)
        )
        return np.column_stack([right + wrong, right])

    def recalled(self, label: int) -> tuple[Codes, NDArray[np.bool_]]:
        """Return the documents that have the label with this number, and whether each was given it."""
        found, missed = (each.rows[each.labels == label] for each in (self._counts.right, self._counts.missed))
        return np.append(found, missed), np.arange(len(found) + len(missed)) < len(found)

    @property
    def errors(self) -> tuple[Cells, Cells]:
        """The labels that documents have and were not given, and those that they were given wrongly."""
        return self._counts.missed, self._counts.spurious

    def _f1_counts(self, metric: str) -> ConfusionCounts:
        return self._counts if metric == "macro_f1" else self._counts.pooled

    def interval(self, metric: str) -> Interval:
        """Return the 95% interval of any figure that `row_scores` takes."""
        if metric == "log_loss":
            return loss_interval(self.losses, self._groups, self._variance_inflation)
        unseen = 0.0 if metric == "accuracy" else self._f1_counts(metric).unseen_f1_variance()
        return proportion_interval(self.row_scores(metric), self._groups, unseen, self._variance_inflation)

    @property
    def majority_accuracy(self) -> float | None:
        """The accuracy of the majority baseline, or None where there is none."""
        return None

    def with_majority(self, answers: Codes) -> Self:
        """Return these scores with a majority baseline, if they are of a kind that has one."""
        return self

    def with_variance_inflation(self, factor: float) -> Self:
        """Return these scores with intervals that allow for the overlap of the folds that they come from."""
        return replace(self, _variance_inflation=factor)


def checked_probabilities(probabilities: ArrayLike | Blocks, documents: int, labels: Sequence[Label]) -> Blocks:
    """Return probabilities as a table of documents × labels, or refuse them."""
    if not documents:
        raise MaxentError("There are no documents to evaluate. Give at least one, with its label.")
    matrix = probabilities if isinstance(probabilities, Blocks) else np.asarray(probabilities)
    shape = (len(matrix), matrix.n_labels) if isinstance(matrix, Blocks) else matrix.shape
    if shape != (documents, len(labels)):
        raise MaxentError(
            f"The true labels of {documents} documents and a model of {len(labels)} labels need probabilities of "
            f"shape {(documents, len(labels))}, not {shape}. Give as many true labels as documents."
        )
    if not isinstance(matrix, Blocks) and not (matrix.min() >= 0 and matrix.max() <= 1 + 1e-6):
        raise MaxentError("Probabilities must be numbers from 0 to 1. Give probabilities, not scores or logarithms.")
    return Blocks.of(matrix)


def negative_log(probabilities: ArrayLike) -> Floats:
    """Return −log p in float64, clipped so that it is finite."""
    return np.abs(np.log(np.clip(np.asarray(probabilities, dtype=np.float64), SMALLEST_PROBABILITY, 1.0)))


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Scores):
    """The scores of a model that gives each document one label."""

    _y_true: Codes
    _y_pred: Codes
    _majority: Codes | None = None

    _HEADLINES = ("accuracy", "macro_f1", "log_loss")

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self._y_true, self._y_pred)

    @cached_property
    def losses(self) -> Floats:
        return negative_log(self._own_and_given[:, 0])

    @property
    def majority_accuracy(self) -> float | None:
        """The accuracy of always answering with the label that was commonest in training, among a row's candidates.
        None if that label is not known."""
        return None if self._majority is None else float(np.mean(self._y_true == self._majority))

    def with_majority(self, answers: Codes) -> Self:
        """Return these scores with a majority baseline, whose answer for each document is this column of `labels`."""
        return replace(self, _majority=answers)

    @property
    def roc_auc(self) -> float | None:
        """For two labels, that of the second; else the mean of each label against the rest. None if only one occurs."""
        return self._areas[0] if self._areas else None

    @property
    def pr_auc(self) -> float | None:
        """Average precision, over the same labels as `roc_auc`."""
        return self._areas[1] if self._areas else None

    @cached_property
    def reliability(self) -> list[ReliabilityBin]:
        """The accuracy of the answers in each band of probability."""
        return reliability_bins(self._own_and_given[:, 1], self.correct)

    @property
    def calibration_error(self) -> float:
        """The mean distance between the predicted label's probability and the accuracy of its bin."""
        return sum(row.documents * abs(row.confidence - row.accuracy) for row in self.reliability) / self.documents

    @cached_property
    def confusion(self) -> Codes:
        """Counts of documents, true × predicted, in the order of `labels`."""
        size = len(self.labels)
        return np.bincount(self._confusion_cells(), minlength=size**2).reshape(size, size)

    def confusion_counts(self) -> dict[tuple[int, int], int]:
        """Return the cells of `confusion` that are not 0, by position. Unlike the matrix, they never outnumber the
        rows."""
        cells, counts = np.unique(self._confusion_cells(), return_counts=True)
        return {divmod(cell, len(self.labels)): n for cell, n in zip(cells.tolist(), counts.tolist(), strict=True)}

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as values that JSON can hold. Only the confusions that occur are listed."""
        figures = ("majority_accuracy", "roc_auc", "pr_auc", "calibration_error")
        return super().to_dict() | {
            **{name: getattr(self, name) for name in figures},
            "reliability": [asdict(row) for row in self.reliability],
            "confusion": [
                {"true": self.labels[true], "predicted": self.labels[predicted], "documents": count}
                for (true, predicted), count in self.confusion_counts().items()
            ],
        }

    def _confusion_cells(self) -> Codes:
        return self._y_true * len(self.labels) + self._y_pred

    @cached_property
    def _own_and_given(self) -> Floats:
        """For each document, the probability of its true label and of its predicted one."""
        codes, known = np.column_stack([self._y_true, self._y_pred]), self._probabilities.n_labels
        found = self._probabilities.by_row(lambda rows, block: np.take_along_axis(block, codes[rows] % known, 1))
        return np.where(codes < known, found, 0).astype(np.float64)

    @cached_property
    def _areas(self) -> list[float] | None:
        known = self._probabilities.n_labels
        rows = np.flatnonzero(self._y_true == 1 if known == len(self.labels) == 2 else self._y_true < known)
        found = areas(self._probabilities, self._y_true[rows], self._own_and_given[rows, 0])
        return None if np.isnan(found).all() else np.nanmean(found, axis=1).tolist()


@dataclass(frozen=True, eq=False, repr=False)
class MultilabelEvaluation(Scores):
    """The scores of a model that gives each document a set of labels.

    `accuracy` is the share of exactly right sets, and a document's log loss is the sum over its yes-or-no decisions.
    """

    _y_true: Cells
    """In order of row, and only of the labels that the model has."""

    _HEADLINES = ("accuracy", "micro_f1", "macro_f1", "log_loss")

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        correct = np.ones(self.documents, dtype=np.bool_)
        correct[self._counts.spurious.rows] = correct[self._counts.missed.rows] = False
        return correct

    @cached_property
    def losses(self) -> Floats:
        def of_block(rows: slice, block: Array) -> Floats:
            true, agreement = self._truth(rows), np.subtract(1, block, dtype=np.float64)
            agreement[true] = block[true]
            return np.asarray(negative_log(agreement).sum(axis=1))

        losses, missed = self._probabilities.by_row(of_block), self._counts.missed
        np.add.at(losses, missed.rows[missed.labels >= self._probabilities.n_labels], negative_log(0.0))
        return losses

    @cached_property
    def precision_at(self) -> dict[int, float]:
        """For each k, the share of the k most probable labels that are true (of all labels, if there are fewer)."""
        most = max(PRECISION_RANKS)
        hits = self._probabilities.by_row(
            lambda rows, block: np.take_along_axis(self._truth(rows), top_of(block, most)[0], 1)
        )
        return {k: float(hits[:, :k].mean()) for k in PRECISION_RANKS}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"precision_at": {str(k): share for k, share in self.precision_at.items()}}

    def _truth(self, rows: slice) -> NDArray[np.bool_]:
        """Return the true labels of a block of rows, as a mask."""
        cells = slice(*np.searchsorted(self._y_true.rows, [rows.start, rows.stop]))
        mask = np.zeros((rows.stop - rows.start, self._probabilities.n_labels), np.bool_)
        mask[self._y_true.rows[cells] - rows.start, self._y_true.labels[cells]] = True
        return mask


def evaluate(
    labels: Sequence[Label], y_true: Iterable[Label], probabilities: ArrayLike | Blocks,
    predicted: Iterable[Label] | None = None, groups: ArrayLike | None = None,
) -> Evaluation:  # fmt: skip
    """Score `probabilities` (documents × `labels`) against each document's true label.

    `predicted` holds label values, the most probable by default. Documents that share a value of `groups` are not
    taken as independent by the intervals. A true label outside `labels` counts as an error.
    """
    wanted, answers = _plain(y_true), _plain(() if predicted is None else predicted)
    encoder = LabelEncoder(_plain(labels)).extended([*wanted, *answers])
    true = encoder.encode(wanted)
    matrix = checked_probabilities(probabilities, len(true), labels)
    given = matrix.top(1)[0][:, 0] if predicted is None else encoder.encode(answers)
    if len(given) != len(true):
        raise MaxentError(f"There are {len(true)} true labels but {len(given)} predictions. Give one of each a row.")
    right, wrong = np.flatnonzero(true == given), np.flatnonzero(true != given)
    counts = ConfusionCounts(
        len(true), len(encoder), Cells(right, true[right]), Cells(wrong, given[wrong]), Cells(wrong, true[wrong])
    )
    codes = None if groups is None else group_codes(groups, len(true))
    return Evaluation(tuple(encoder), matrix, codes, counts, true, given)


def evaluate_multilabel(
    labels: Sequence[Label], y_true: Sequence[Collection[Label]], probabilities: ArrayLike | Blocks,
    predicted: Cells, groups: ArrayLike | None = None,
) -> MultilabelEvaluation:  # fmt: skip
    """Score `probabilities` (documents × `labels`) and the cells that were `predicted` against sets of true labels."""
    matrix = checked_probabilities(probabilities, len(y_true), labels)
    if any(isinstance(row, str) or not isinstance(row, Collection) for row in y_true):
        raise MaxentError("This model gives several labels a document. Give a list of true labels for each document.")
    wanted = _plain(chain.from_iterable(y_true))
    encoder = LabelEncoder(_plain(labels)).extended(wanted)
    columns = encoder.encode(wanted)
    rows = np.repeat(np.arange(len(y_true)), [len(row) for row in y_true])
    true = np.unique(rows * len(encoder) + columns, return_counts=True)[0]  # With counts it sorts, which is quicker.
    given = predicted.rows * len(encoder) + predicted.labels
    is_found, is_true = np.isin(true, given, assume_unique=True), np.isin(given, true, assume_unique=True)
    right, spurious, missed, known = (
        Cells(*np.divmod(cells, len(encoder)))
        for cells in (true[is_found], given[~is_true], true[~is_found], true[true % len(encoder) < len(labels)])
    )
    counts = ConfusionCounts(len(y_true), len(encoder), right, spurious, missed)
    codes = None if groups is None else group_codes(groups, len(y_true))
    return MultilabelEvaluation(tuple(encoder), matrix, codes, counts, known)


def majority_answers(label_counts: ArrayLike, rows: int, candidates: NDArray[np.bool_] | None = None) -> Codes:
    """Give the column of each row's answer, which in a tie is the first.

    `label_counts` is each label's total row weight in training, without class weights. `candidates` is rows × labels.
    """
    if candidates is None:
        return np.full(rows, np.argmax(label_counts))
    answers: Codes = np.where(candidates, label_counts, -1).argmax(axis=1)
    return answers


def _plain(labels: Iterable[Label]) -> list[Label]:
    """List labels as Python's own values, which JSON can hold and NumPy's cannot."""
    listed = list(labels)
    if any(issubclass(kind, np.generic) for kind in set(map(type, listed))):
        return [label.item() if isinstance(label, np.generic) else label for label in listed]
    return listed
