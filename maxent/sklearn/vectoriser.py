"""Feature extraction as a transformer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from maxent._util.threads import parallel_map, thread_count
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.corpus.options import as_names
from maxent.data.dataset import Dataset
from maxent.data.documents import as_documents
from maxent.errors import MaxentError
from maxent.features.custom import JointFeature
from maxent.features.function import Batch, usable_threads
from maxent.features.specs import resolved
from maxent.labels import LabelEncoder, clean_labels
from maxent.linear.sparse import SparseRows
from maxent.sklearn.conventions import (
    as_value_errors,
    holds_classes,
    keywords_of,
    labels_in,
    plain_classes,
    with_text_input,
)
from maxent.targets.base import Targets, targets_of
from maxent.targets.multiclass import Multiclass
from maxent.training.features import FittedFeatures, fit_features


class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """A transformer from raw documents to a sparse matrix with named columns.

    By default the weighting is "informative" when `fit` is given classes, and otherwise "tfidf".
    `weighting_` says which.
    """

    def __init__(
        self,
        *,
        features: list[Any] | None = None,
        plugins: list[Any] | None = None,
        text: str | Sequence[str] | None = None,
        weighting: str | None = None,
        min_count: int | None = None,
        select: dict[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        self.features, self.plugins, self.text, self.threads = features, plugins, text, threads
        self.weighting, self.min_count, self.select = weighting, min_count, select

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose and scale the predicates of some documents."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the documents' matrix without reading them again."""
        features = self._fit(X, y)
        return _stacked([features.transform(np.arange(len(features.dataset)), thread_count(self.threads)).matrix])

    @as_value_errors()
    def _fit(self, X: Any, y: Any) -> FittedFeatures:
        y = plain_classes(y)
        weighting = self.weighting or ("informative" if holds_classes(y) else "tfidf")
        settings = resolved(Settings.of(keywords_of(self, text=None, weighting=weighting, bias=False)))
        if any(isinstance(function, JointFeature) for function in settings.features or ()):
            raise MaxentError("A joint feature depends on the label, so it has no column. Use TextClassifier.")
        documents = as_documents(X, None if self.text is None else as_names(self.text))
        if not len(documents):
            raise MaxentError("There are no documents to fit on.")
        targets: Targets = Multiclass(LabelEncoder([None]), np.zeros(len(documents), np.int64))
        if settings.weighting == "informative" or (settings.select and settings.select.by != "count"):
            labels = clean_labels(labels_in(y)) if holds_classes(y) else []
            if len(labels) != len(documents) or None in labels:
                raise MaxentError(
                    "The weighting 'informative', and select unless it is by count, need a class in y for each "
                    f"of the {len(documents):,} documents. Give y, or choose another."
                )
            targets = targets_of(labels, list(set(labels)) if labels and not isinstance(labels[0], tuple) else None)
        dataset = Dataset(documents, targets, thread_count(settings.threads))
        in_memory = settings.model_copy(update={"storage": "memory"})
        features = fit_features(dataset, in_memory, np.arange(len(documents)))
        crossed = features.crossed.keeping(features.crossed.vectoriser.sorted_columns())
        self._vectoriser, self._text, self.weighting_ = crossed.vectoriser, documents.text, settings.weighting
        return replace(features, crossed=crossed)

    def transform(self, X: Any) -> Any:
        """Return the matrix of some documents."""
        check_is_fitted(self)
        vectoriser = self._vectoriser
        vectoriser.table  # noqa: B018 (built here once, and not by every thread)
        with as_value_errors():
            documents = as_documents(X, self._text or None, fallback="text")
            threads = usable_threads(vectoriser.functions, thread_count(self.threads))
            parts = parallel_map(
                lambda rows: vectoriser.transform(Batch(documents[rows]))[0], documents.batches(), threads
            )
        return _stacked(parts) if parts else sparse.csr_matrix(np.empty((0, vectoriser.n_columns), np.float32))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the columns' names, such as "words=card declined". `input_features`, which Pipeline passes, is
        unused."""
        check_is_fitted(self)
        return np.array(list(map(self._vectoriser.name, range(self._vectoriser.n_columns))), object)

    def __sklearn_tags__(self) -> Any:
        return with_text_input(super().__sklearn_tags__())


def _stacked(parts: list[SparseRows]) -> Any:
    matrices = [part.to_scipy() for part in parts]
    matrix = sparse.csr_matrix(matrices[0] if len(matrices) == 1 else sparse.vstack(matrices, format="csr"))
    matrix.sort_indices()
    return matrix
