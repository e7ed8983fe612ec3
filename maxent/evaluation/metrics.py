"""How well predictions match the truth, with one label a document or with several."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent.errors import MaxentError
from maxent.evaluation.curves import Areas, ReliabilityBin, areas, reliability_bins
from maxent.evaluation.scores import Label, LabelCoder, Scores, checked_probabilities, surprise
from maxent.evaluation.tally import Codes, Floats, Pairs, Tally
from maxent.evaluation.uncertainty import group_codes

PRECISION_RANKS = (1, 3, 5)
# Work on a documents × labels matrix goes by blocks of this many cells, so that its temporaries stay small.
_BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Scores):
    """The scores of a model that gives each document one label."""

    _truth: Codes
    _predicted: Codes
    _majority: Codes | None = None

    _HEADLINES = ("accuracy", "macro_f1", "log_loss")

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        return np.equal(self._truth, self._predicted)

    @cached_property
    def losses(self) -> Floats:
        return surprise(self._probability_of(self._truth))

    @property
    def majority_accuracy(self) -> float | None:
        """The accuracy of always answering with the label that was commonest in training, among a row's candidates.
        None if that label is not known."""
        return None if self._majority is None else float(np.mean(self._truth == self._majority))

    def with_majority(self, answers: Codes) -> "Evaluation":
        """These scores with a majority baseline, whose answer for each document is this column of `labels`."""
        return replace(self, _majority=answers)

    @property
    def roc_auc(self) -> float | None:
        """For two labels, that of the second; else the mean of each label against the rest. None if only one occurs."""
        return self._areas.roc if self._areas else None

    @property
    def pr_auc(self) -> float | None:
        """Average precision, over the same labels as `roc_auc`."""
        return self._areas.precision_recall if self._areas else None

    @cached_property
    def reliability(self) -> list[ReliabilityBin]:
        return reliability_bins(self._probability_of(self._predicted), self.correct)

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
        """The cells of `confusion` that are not 0, by position. Unlike the matrix, they never outnumber the rows."""
        cells, counts = np.unique(self._confusion_cells(), return_counts=True)
        return {divmod(cell, len(self.labels)): n for cell, n in zip(cells.tolist(), counts.tolist(), strict=True)}

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as values that JSON can hold. Only the confusions that occur are listed."""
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
        return self._truth * len(self.labels) + self._predicted

    def _probability_of(self, codes: Codes) -> Floats:
        rows = np.flatnonzero(codes < self._probabilities.shape[1])
        probabilities = np.zeros(self.documents)
        probabilities[rows] = self._probabilities[rows, codes[rows]]
        return probabilities

    @cached_property
    def _areas(self) -> Areas | None:
        known = self._probabilities.shape[1]
        columns = [1] if known == len(self.labels) == 2 else range(known)
        found = [
            areas(self._probabilities[:, column], self._truth == column)
            for column in columns
            if 0 < self._tally.support[column] < self.documents
        ]
        return Areas(*np.mean(found, axis=0).tolist()) if found else None


@dataclass(frozen=True, eq=False, repr=False)
class MultilabelEvaluation(Scores):
    """The scores of a model that gives each document a set of labels.

    `accuracy` is the share of exactly right sets, and a document's log loss is the sum over its yes-or-no decisions.
    """

    _truth: NDArray[np.bool_]

    _HEADLINES = ("accuracy", "micro_f1", "macro_f1", "log_loss")

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        correct = np.ones(self.documents, dtype=np.bool_)
        correct[self._tally.spurious.rows] = correct[self._tally.missed.rows] = False
        return correct

    @cached_property
    def losses(self) -> Floats:
        losses = np.concatenate([surprise(np.where(true, p, 1 - p)).sum(axis=1) for true, p in self._blocks()])
        missed = self._tally.missed
        np.add.at(losses, missed.rows[missed.labels >= self._truth.shape[1]], surprise(0.0))
        return losses

    @cached_property
    def precision_at(self) -> dict[int, float]:
        """For each k, the share of the k most probable labels that are true (of all labels, if there are fewer)."""
        hits = np.zeros(min(max(PRECISION_RANKS), self._truth.shape[1]))
        for true, remaining in self._blocks():
            rows = np.arange(len(true))
            for rank in range(len(hits)):
                best = remaining.argmax(axis=1)
                hits[rank] += true[rows, best].sum()
                remaining[rows, best] = -1
        return {k: float(hits[:k].mean()) / self.documents for k in PRECISION_RANKS}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"precision_at": {str(k): share for k, share in self.precision_at.items()}}

    def _blocks(self) -> Iterable[tuple[NDArray[np.bool_], Floats]]:
        """The truth and a copy of the probabilities, a block of rows at a time."""
        step = max(1, _BLOCK_CELLS // self._truth.shape[1])
        for start in range(0, self.documents, step):
            yield self._truth[start : start + step], self._probabilities[start : start + step].astype(np.float64)


def evaluate(
    labels: Sequence[Label],
    truth: Iterable[Label],
    probabilities: ArrayLike,
    predicted: Iterable[Label] | None = None,
    groups: ArrayLike | None = None,
) -> Evaluation:
    """Score `probabilities` (documents × `labels`) against each document's true label.

    `predicted` holds label values, the most probable by default. Documents that share a value of `groups` are not
    taken as independent by the intervals. A true label outside `labels` counts as an error.
    """
    coder = LabelCoder(labels)
    true = coder.encode(truth)
    matrix = checked_probabilities(probabilities, len(true), labels)
    given = matrix.argmax(axis=1) if predicted is None else coder.encode(predicted)
    if len(given) != len(true):
        raise MaxentError(f"There are {len(true)} true labels but {len(given)} predictions. Give one of each a row.")
    right, wrong = np.flatnonzero(true == given), np.flatnonzero(true != given)
    tally = Tally(
        len(true), len(coder.labels), Pairs(right, true[right]), Pairs(wrong, given[wrong]), Pairs(wrong, true[wrong])
    )
    codes = None if groups is None else group_codes(groups, len(true))
    return Evaluation(tuple(coder.labels), matrix, codes, tally, true, given)


def evaluate_multilabel(
    labels: Sequence[Label],
    truth: Sequence[Collection[Label]],
    probabilities: ArrayLike,
    predicted: ArrayLike,
    groups: ArrayLike | None = None,
) -> MultilabelEvaluation:
    """Score `probabilities` and the yes-or-no `predicted` (both documents × `labels`) against sets of true labels."""
    matrix = checked_probabilities(probabilities, len(truth), labels)
    given = np.asarray(predicted, dtype=np.bool_)
    if given.shape != matrix.shape:
        raise MaxentError(f"Predictions have shape {given.shape}. Give documents × labels, which is {matrix.shape}.")
    if any(isinstance(row, str) or not isinstance(row, Collection) for row in truth):
        raise MaxentError("This model gives several labels a document. Give a list of true labels for each document.")
    coder = LabelCoder(labels)
    columns = coder.encode(chain.from_iterable(truth))
    rows = np.repeat(np.arange(len(truth)), [len(row) for row in truth])
    rows, columns = np.divmod(np.unique(rows * len(coder.labels) + columns), len(coder.labels))
    known = columns < len(labels)
    true = np.zeros(matrix.shape, dtype=np.bool_)
    true[rows[known], columns[known]] = True
    found = known.copy()
    found[known] = given[rows[known], columns[known]]
    right, missed = Pairs(rows[found], columns[found]), Pairs(rows[~found], columns[~found])
    tally = Tally(len(truth), len(coder.labels), right, Pairs(*np.nonzero(given & ~true)), missed)
    codes = None if groups is None else group_codes(groups, len(truth))
    return MultilabelEvaluation(tuple(coder.labels), matrix, codes, tally, true)
