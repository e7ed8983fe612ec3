"""`maxent.fit`: a model of a numeric matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from maxent._util.threads import thread_count, until_interrupted
from maxent._util.types import Array
from maxent.config.settings import SolverSettings
from maxent.data.documents import as_list
from maxent.errors import MaxentError
from maxent.labels import clean_labels
from maxent.linear.sparse import FeatureMatrix
from maxent.linear.validation import checked_matrix, with_ones
from maxent.linear.weights import Weights
from maxent.solvers.examples import Examples, first_barred
from maxent.solvers.minimize import Minimisation, Status, Step, choose_pairs, warn_unless_converged
from maxent.solvers.objective import Penalty, Problem
from maxent.targets.base import Targets, checked_row_weights, targets_of, targets_type
from maxent.targets.multiclass import Multiclass


@dataclass(frozen=True, eq=False)
class Solution:
    """A model of a numeric matrix, as `maxent.fit` gives it."""

    labels: list[Any]
    """Sorted: the order of the columns of `weights`."""
    objective: float
    gap: float
    """An upper bound on how far `objective` is above its minimum."""
    status: Status
    solver: str
    iterations: int
    history: tuple[Step, ...] = field(repr=False)
    _weights: Weights = field(repr=False)
    _bias: bool = field(repr=False)

    @property
    def pairs(self) -> str:
        """Which (column, label) pairs have a weight: "all", "observed" or "reference"."""
        return self._weights.pairs.kind

    @cached_property
    def _table(self) -> Array:
        return self._weights.table(np.float64)

    @property
    def weights(self) -> Array:
        """The weights, as columns of X × labels."""
        return self._table[:-1] if self._bias else self._table

    @property
    def bias(self) -> Array:
        """Each label's bias, which is 0 if the model has none."""
        return self._table[-1] if self._bias else np.zeros(len(self.labels))

    @property
    def joint_weights(self) -> Array:
        """The weight of each joint feature."""
        return self._weights.joint

    def scores(self, X: Any, joint: Any = None, candidates: Any = None) -> Array:
        """Return the log-probabilities of rows × labels, up to a constant for each row."""
        features = _feature_matrix(X, self._bias, joint, candidates, len(self.labels))
        given = features.matrix.n_columns - self._bias, features.n_joint
        if given != (wanted := (len(self.weights), len(self.joint_weights))):
            raise MaxentError(
                f"X and joint have {given[0]} and {given[1]} columns, but were fitted with {wanted[0]} and {wanted[1]}."
            )
        return self._weights.scores(features)

    def predict_proba(self, X: Any, joint: Any = None, candidates: Any = None) -> Array:
        """Return the probabilities of rows × labels."""
        return Multiclass.link(self.scores(X, joint, candidates))

    def predict(self, X: Any, joint: Any = None, candidates: Any = None) -> list[Any]:
        """Return each row's likeliest label."""
        return list(np.array(self.labels, object)[self.scores(X, joint, candidates).argmax(axis=1)])


def fit(X: Any, y: Any, *, joint: Any = None, candidates: Any = None, **keywords: Any) -> Solution:
    """Minimise F on a SciPy sparse or NumPy matrix X with labels y. The keywords are those of SolverSettings.

    `joint` holds f(x_i, k) in row i·labels + k, or as an array of rows × labels × features. `candidates` is a mask of
    rows × labels.
    """
    settings = SolverSettings.of(keywords)
    targets, threads = _targets(y, settings), thread_count(settings.threads)
    features = _feature_matrix(X, settings.bias, joint, candidates, len(targets.labels))
    if len(features) != len(targets):
        raise MaxentError(f"X has {len(features):,} rows but y has {len(targets):,} labels. Give one for each row.")
    if features.candidates is not None and (barred := first_barred(features.candidates, targets.y)):
        raise MaxentError(f"Row {barred[0] + 1}'s label is not among its candidates.")
    row_weights = targets.weighted(checked_row_weights(settings.row_weights, len(targets)), settings.class_weights)
    examples = Examples.labelled(features, targets.y, row_weights, targets.loss, threads)
    pairs = choose_pairs(settings.pairs, examples, features.matrix.n_columns, len(targets.labels))
    penalty = Penalty(settings.l1, float(not settings.l1) if settings.l2 is None else settings.l2)
    problem = Problem(examples, pairs, penalty, features.n_joint, settings.tol, threads, settings.seed)
    minimisation = Minimisation(problem, settings.solver, settings.max_iter)
    result = until_interrupted(minimisation.run, minimisation.best_so_far)
    warn_unless_converged(result.status, result.solver)
    figures = result.objective, result.gap, result.status, result.solver, result.iterations, result.history
    return Solution(list(targets.labels), *figures, Weights(pairs, result.weights), settings.bias)


def _targets(y: Any, settings: SolverSettings) -> Targets:
    values = clean_labels(as_list(y, "labels"))
    if None in values or targets_type(values, settings.loss).independent:
        raise MaxentError("y must hold exactly one label for each row, and none may be blank or NaN.")
    return targets_of(values, settings.labels, "y", settings.loss)


def _feature_matrix(X: Any, bias: bool, joint: Any, candidates: Any, n_labels: int) -> FeatureMatrix:
    matrix = checked_matrix(X, "X")
    if joint is not None:
        joint = checked_matrix(np.reshape(joint, (-1, np.shape(joint)[-1])) if np.ndim(joint) == 3 else joint, "joint")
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
    return FeatureMatrix(with_ones(matrix) if bias else matrix, joint, candidates)
