"""`maxent.fit`: a model of a numeric matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.config.settings import SolverSettings
from maxent.data.documents import as_list
from maxent.errors import MaxentError
from maxent.linear.validation import checked, with_ones
from maxent.linear.weights import Pairs
from maxent.model.scorer import to_probabilities
from maxent.model.truth import cleaned
from maxent.solvers.examples import Examples
from maxent.solvers.minimize import Status, Step, choose_pairs, solve
from maxent.solvers.objective import Penalty, Problem
from maxent.training.status import warn_of
from maxent.training.targets import Targets, checked_row_weights, targets_of, with_class_weights


@dataclass(frozen=True, eq=False)
class Solution:
    labels: list[Any]
    """Sorted: the order of the columns of `weights`."""
    objective: float
    gap: float
    """An upper bound on how far `objective` is above its minimum."""
    status: Status
    solver: str
    iterations: int
    history: tuple[Step, ...] = field(repr=False)
    _pairs: Pairs = field(repr=False)
    _weights: Array = field(repr=False)
    _bias: bool = field(repr=False)

    @property
    def pairs(self) -> str:
        return self._pairs.kind

    @cached_property
    def _table(self) -> Array:
        return self._pairs.table(self._weights[: self._pairs.size], np.float64)

    @property
    def weights(self) -> Array:
        """Columns of X × labels."""
        return self._table[:-1] if self._bias else self._table

    @property
    def bias(self) -> Array:
        """For each label; zeros if there is no bias."""
        return self._table[-1] if self._bias else np.zeros(len(self.labels))

    @property
    def joint_weights(self) -> Array:
        return self._weights[self._pairs.size :]

    def scores(self, X: Any, joint: Any = None, candidates: Any = None) -> Array:
        """Rows × labels: the log-probabilities, up to a constant for each row."""
        block = _block(X, self._bias, joint, candidates, len(self.labels))
        given, wanted = (
            (block.matrix.n_columns - self._bias, block.joint_size),
            (len(self.weights), len(self.joint_weights)),
        )
        if given != wanted:
            raise MaxentError(
                f"X and joint have {given[0]} and {given[1]} columns, but were fitted with {wanted[0]} and {wanted[1]}."
            )
        return block.scores(self._pairs, self._weights, barred=-np.inf)

    def predict_proba(self, X: Any, joint: Any = None, candidates: Any = None) -> Array:
        return to_probabilities(self.scores(X, joint, candidates), independent=False)

    def predict(self, X: Any, joint: Any = None, candidates: Any = None) -> list[Any]:
        return list(np.array(self.labels, object)[self.scores(X, joint, candidates).argmax(axis=1)])


def fit(X: Any, y: Any, *, joint: Any = None, candidates: Any = None, **keywords: Any) -> Solution:
    """Minimise F on a SciPy sparse or NumPy matrix X with labels y. The keywords are those of SolverSettings.

    `joint` holds f(x_i, k) in row i·labels + k, or as an array of rows × labels × features. `candidates` is a mask of
    rows × labels.
    """
    settings = SolverSettings.of(keywords)
    targets, threads = _targets(y, settings.labels), thread_count(settings.threads)
    labels, truth = len(targets.labels), targets.truth
    given = _block(X, settings.bias, joint, candidates, labels)
    if len(given.matrix) != len(truth):
        raise MaxentError(f"X has {len(given.matrix):,} rows but y has {len(truth):,} labels. Give one for each row.")
    if given.candidates is not None and not (allowed := given.candidates[np.arange(len(truth)), truth]).all():
        raise MaxentError(f"Row {allowed.argmin() + 1}'s label is not among its candidates.")
    row_weights = checked_row_weights(settings.row_weights, len(truth))
    row_weights = with_class_weights(row_weights, truth, targets.labels, settings.class_weights)
    block = Examples(given.matrix, truth, row_weights, given.joint, given.candidates, threads)
    pairs = choose_pairs(settings.pairs, block, block.matrix.n_columns, labels)
    penalty = Penalty(settings.l1, float(not settings.l1) if settings.l2 is None else settings.l2)
    problem = Problem(block, pairs, penalty, block.joint_size, settings.tol, threads, settings.seed)
    result = solve(problem, settings.solver, settings.max_iter)
    warn_of(result.status, result.solver)
    figures = result.objective, result.gap, result.status, result.solver, result.iterations, result.history
    return Solution(list(targets.labels), *figures, pairs, result.weights, settings.bias)


def _targets(y: Any, declared: list[Any] | None) -> Targets:
    if (
        isinstance(y, np.ndarray)
        and y.ndim == 1
        and y.dtype.kind == "i"
        and len(y) > 1000
        and 0 <= y.min() <= y.max() < 256
    ):
        # Codes, as most callers give, need not each become a Python object.
        used = np.flatnonzero(np.bincount(y))
        few, codes = (
            targets_of(used.tolist(), used.tolist() if declared is None else declared, "y"),
            np.zeros(256, np.int64),
        )
        codes[used] = few.truth
        return Targets(few.labels, codes[y])
    values = cleaned(as_list(y, "labels"))
    if None in values or (values and isinstance(values[0], tuple)):
        raise MaxentError("y must hold exactly one label for each row, and none may be blank or NaN.")
    return targets_of(values, declared, "y")


def _block(X: Any, bias: bool, joint: Any, candidates: Any, n_labels: int) -> Examples:
    matrix = checked(X, "X")
    if joint is not None:
        joint = checked(np.reshape(joint, (-1, np.shape(joint)[-1])) if np.ndim(joint) == 3 else joint, "joint")
        if len(joint) != len(matrix) * n_labels:
            raise MaxentError(
                f"joint has {len(joint):,} rows, and needs one for each of {len(matrix):,} rows × {n_labels} labels."
            )
    if candidates is not None:
        candidates = np.array(candidates, bool, order="C")
        if candidates.shape != (len(matrix), n_labels) or not candidates.any(axis=1).all():
            raise MaxentError(
                f"candidates must be a mask of {len(matrix):,} rows × {n_labels} labels, with one in every row."
            )
    rows = len(matrix)
    return Examples(with_ones(matrix) if bias else matrix, np.zeros(rows, np.int64), np.ones(rows), joint, candidates)
