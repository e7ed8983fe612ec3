"""Other classifiers on the same features and folds. Each gives the probabilities of rows × labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent._util.extras import require
from maxent._util.types import Array
from maxent.classifier.predictions import DecisionRule, Predictions
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.errors import SettingError
from maxent.features.custom import Candidates
from maxent.training.features import fit_features, memory_store

MAJORITY = "majority"
_LDA_DIMENSIONS = 300
# Rows have length 1, so that Laplace's count of 1 for every predicate would drown them.
_SMOOTHING = 0.01
_LEAST_ESTIMATE = 1e-4


def require_scikit_learn(names: list[str]) -> None:
    """Refuse baselines that need scikit-learn, if it is not installed."""
    if set(names) - {MAJORITY}:
        require("sklearn", "sklearn")


def baseline_predictions(name: str, dataset: Dataset, settings: Settings, train: Array, test: Array) -> Predictions:
    """Fit one baseline on the rows `train`, and answer for the rows `test`."""
    train, allowed = dataset.training_rows(settings, train), None
    targets, row_weights = dataset.targets[train], dataset.row_weights(settings)[train]
    if name == MAJORITY:
        # With keywords alone there may be no labelled row, and then no label is the commonest.
        sizes = targets.label_sizes(row_weights) / row_weights.sum() if len(train) else np.ones(len(targets.labels))
        probabilities = sizes[None]
        if settings.candidates:
            allowed = memory_store(dataset).candidate_mask(Candidates(settings.candidates, targets.labels), test)
    else:
        features = fit_features(dataset, settings, train)
        known, new = features.transform(train), features.transform(test)
        named, allowed = len(features.crossed.frequencies), new.candidates
        if not named:
            raise SettingError(f"{name} cannot use joint features, and there are no others.", ("baselines",))
        matrices = (each.matrix.to_scipy()[:, :named].astype(np.float64) for each in (known, new))
        y = targets.as_array() if targets.independent else targets.strata()
        probabilities = _METHODS[name](*matrices, y, len(targets.labels), settings.seed)
    if allowed is not None:
        probabilities = np.where(allowed, np.maximum(probabilities, np.finfo(float).tiny), 0)
    probabilities /= np.maximum(probabilities, 1) if targets.independent else probabilities.sum(axis=1, keepdims=True)
    table = np.broadcast_to(probabilities, (len(test), len(targets.labels)))
    return DecisionRule(type(targets), targets.labels).decide(table, np.ones(len(test)))


def _classified(classifier: Any, known: Any, new: Any, truth: Array, size: int) -> Array:
    """Fit a classifier and return its probabilities. With several labels a row, one is fitted for each."""
    if truth.ndim == 2:
        return np.column_stack([_classified(classifier, known, new, each.astype(int), 2)[:, 1] for each in truth.T])
    probabilities, present = np.zeros((new.shape[0], size)), np.unique(truth)
    probabilities[:, present] = classifier.fit(known, truth).predict_proba(new) if len(present) > 1 else 1
    return probabilities


def _naive_bayes(known: Any, new: Any, truth: Array, size: int, seed: int) -> Array:
    from sklearn.naive_bayes import MultinomialNB

    if known.min() < 0:
        message = "naive_bayes needs values from 0 up, but a feature is negative. Bin it, or remove this baseline."
        raise SettingError(message, ("baselines",))
    return _classified(MultinomialNB(alpha=_SMOOTHING), known, new, truth, size)


def _lda(known: Any, new: Any, truth: Array, size: int, seed: int) -> Array:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.utils.extmath import randomized_svd

    if len(truth) <= size:
        raise SettingError("lda needs more training rows than labels. Remove this baseline.", ("baselines",))
    # The shared covariance needs several rows for each dimension.
    dimensions = max(min(_LDA_DIMENSIONS, known.shape[0] // 4, known.shape[1]), 1)
    basis = randomized_svd(known, dimensions, n_iter=2, random_state=seed % 2**32)[2].T
    try:
        return _classified(LinearDiscriminantAnalysis(), known @ basis, new @ basis, truth, size)
    except IndexError:  # How scikit-learn fails on a covariance of rank 0.
        raise SettingError("lda needs rows that vary within a label. Remove this baseline.", ("baselines",)) from None


def _least_squares(known: Any, new: Any, truth: Array, size: int, seed: int) -> Array:
    """Fit ridge regression on each label's indicator. Its estimates can fall below 0, so they are clipped."""
    from sklearn.linear_model import Ridge

    indicators = truth if truth.ndim == 2 else truth[:, None] == np.arange(size)
    estimates: Array = np.maximum(Ridge().fit(known, indicators.astype(float)).predict(new), _LEAST_ESTIMATE)
    return estimates


_METHODS: dict[str, Callable[..., Array]] = {"naive_bayes": _naive_bayes, "lda": _lda, "least_squares": _least_squares}
