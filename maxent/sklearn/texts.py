"""`maxent.train` as an estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from maxent._util.types import Array
from maxent.classifier.predictions import Predictions
from maxent.errors import BadValue
from maxent.labels import clean_labels
from maxent.model.train import train
from maxent.sklearn.conventions import (
    ScoredClassifier,
    as_value_errors,
    class_weights_for,
    keywords_of,
    labels_in,
    plain_classes,
    require_classes,
    with_text_input,
)


class TextClassifier(ScoredClassifier):
    """A classifier of raw documents. After `fit`, `model_` is a maxent Model, which can explain and be saved."""

    def __init__(
        self,
        *,
        features: list[Any] | None = None,
        plugins: list[Any] | None = None,
        text: str | Sequence[str] | None = None,
        weighting: str | None = None,
        min_count: int | None = None,
        select: dict[str, Any] | None = None,
        candidates: Any = None,
        loss: str | None = None,
        solver: str | None = None,
        l1: float | None = None,
        l2: float | str | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        bias: bool | None = None,
        pairs: str | None = None,
        calibrate: bool | None = None,
        blend: bool | None = None,
        precision: float | None = None,
        recall: dict[Any, float] | None = None,
        min_probability: float | None = None,
        strip: list[str] | None = None,
        group: str | None = None,
        time: str | None = None,
        class_weight: str | dict[Any, float] | None = None,
        threads: int | None = None,
        seed: int | None = None,
        storage: str | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.features, self.plugins, self.text, self.candidates = features, plugins, text, candidates
        self.weighting, self.min_count, self.select = weighting, min_count, select
        self.solver, self.l1, self.l2, self.tol, self.max_iter = solver, l1, l2, tol, max_iter
        self.bias, self.pairs, self.calibrate, self.precision = bias, pairs, calibrate, precision
        self.blend, self.class_weight, self.threads, self.seed = blend, class_weight, threads, seed
        self.recall, self.min_probability, self.strip = recall, min_probability, strip
        self.loss, self.group, self.time, self.storage, self.scheduler = loss, group, time, storage, scheduler

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on documents. `y` has a class for each, or is a 0/1 matrix of documents × classes."""
        require_classes(y := plain_classes(y))
        self.classes_ = unique_labels(y)
        declared = self.classes_.tolist()
        own = list(map(str, clean_labels(declared)))
        if None in clean_labels(declared) or len(set(own)) < len(own):
            raise BadValue("y has a blank class, or two that differ only in outer spaces or in Unicode form. Clean it.")
        class_weight = class_weights_for(self.class_weight, declared, own)
        keywords = keywords_of(self, row_weights=sample_weight, class_weight=class_weight)
        with as_value_errors():
            self.model_ = train(X, labels_in(y), labels=declared, **keywords)
        columns = {str(label): column for column, label in enumerate(self.model_.labels)}
        self._columns = np.array([columns[label] for label in own])
        return self

    def predict(self, X: Any) -> Array:
        """Return a class for each document, or a 0/1 matrix if that is what `fit` was given."""
        chosen = self._decide(X).chosen.as_array()
        if self.model_.multilabel:
            return chosen[:, self._columns].astype(int)
        classes: Array = self.classes_[np.argsort(self._columns)[chosen]]
        return classes

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of documents × classes."""
        return self._decide(X).probabilities[:, self._columns]

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of the probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _decide(self, X: Any) -> Predictions:
        check_is_fitted(self, "model_")
        with as_value_errors():
            return self.model_.decide(X)

    def __sklearn_tags__(self) -> Any:
        tags = with_text_input(super().__sklearn_tags__())
        tags.classifier_tags.multi_label = True
        return tags
