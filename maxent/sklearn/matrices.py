"""`maxent.fit` as an estimator."""

from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from maxent._util.types import Array
from maxent.config.settings import SolverSettings
from maxent.errors import BadValue
from maxent.sklearn.conventions import ScoredClassifier, as_value_errors, class_weights_for, keywords_of, plain_classes
from maxent.targets.multiclass import Multiclass
from maxent.training.fit import fit

_MATRIX = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
# Up to this many rows and weights, Newton's method costs next to nothing. Its steps do not depend on the order
# of the rows, so a weight of 2 gives exactly the model of a repeated row, as scikit-learn expects.
_TINY = 128


class MaxentClassifier(ScoredClassifier):
    """Multinomial logistic regression on a dense or sparse matrix. `l2` is 1/C, and the bias is penalised too.

    After `fit` it has `classes_`, `coef_`, `intercept_`, `n_iter_`, `status_`, `objective_` and `gap_`.
    """

    def __init__(
        self,
        *,
        loss: str | None = None,
        solver: str | None = None,
        l1: float | None = None,
        l2: float | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        bias: bool | None = None,
        pairs: str | None = None,
        class_weight: str | dict[Any, float] | None = None,
        threads: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.solver, self.tol, self.max_iter = solver, tol, max_iter
        self.l1, self.l2, self.bias, self.pairs, self.class_weight = l1, l2, bias, pairs, class_weight
        self.loss, self.threads, self.seed = loss, threads, seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model on a matrix and its classes."""
        X, y = validate_data(self, X, plain_classes(y), **_MATRIX)
        check_classification_targets(y)
        # Numbers go in place of the classes, which would otherwise be trimmed as labels from a file are.
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise BadValue(f"y has only one class, {self.classes_[0]}. Training needs at least two.")
        labels = range(len(self.classes_))
        class_weight = class_weights_for(self.class_weight, self.classes_.tolist(), labels)
        keywords = keywords_of(self, row_weights=sample_weight, class_weight=class_weight)
        tiny = X.shape[0] <= _TINY and (X.shape[1] + 1) * len(self.classes_) <= _TINY
        with as_value_errors():
            settings = SolverSettings.of(keywords)
            if self.solver is None and not settings.l1 and tiny:
                keywords["solver"] = "irls"
            solution = fit(X, codes, labels=labels, **keywords)
        weights, bias = solution.weights.T, solution.bias
        binary = len(self.classes_) == 2
        self.coef_, self.intercept_ = (np.diff(each, axis=0) if binary else each for each in (weights, bias))
        self.n_iter_, self.status_ = solution.iterations, solution.status
        self.objective_, self.gap_ = solution.objective, solution.gap
        return self

    def decision_function(self, X: Any) -> Array:
        """Return the scores of rows × classes or, with two classes, the log-odds of the second."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_.take(best)  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of rows × classes."""
        return Multiclass.link(self._scores(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of the probabilities."""
        logarithms: Array = log_softmax(self._scores(X), axis=1)
        return logarithms

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, reset=False, **_MATRIX)
        scores = np.zeros((X.shape[0], len(self.classes_)))
        scores[:, -len(self.coef_) :] = X @ self.coef_.T + self.intercept_
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
