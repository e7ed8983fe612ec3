"""Labelled documents with their extracted features, from which any number of models can be fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from maxent.corpus.labels import warn_of_look_alikes
from maxent.corpus.options import as_names
from maxent.errors import MaxentError, SettingError
from maxent.features.builtin.columns import numbers_in
from maxent.features.custom import Candidates
from maxent.features.documents import Documents, as_documents
from maxent.features.extraction import Extraction
from maxent.kernels.jit import Array
from maxent.kernels.threads import thread_count
from maxent.model.truth import labelled_documents
from maxent.settings import Settings
from maxent.training.targets import Targets, checked_row_weights, targets_of

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Nothing in it is fitted, so folds and variants can share one, from several threads."""

    documents: Documents
    targets: Targets
    threads: int
    label_column: str | None = None
    given_weights: Array | None = None
    """Row weights that came as numbers, and not as the name of a column."""
    groups: Array | None = None
    """Rows that share a value are never split between fitting and held-out rows."""
    _kept: list[tuple[object, Any]] = field(default_factory=list, init=False, repr=False)
    _lock: Lock = field(default_factory=Lock, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.documents)

    @cached_property
    def extraction(self) -> Extraction:
        return Extraction(self.documents, self.threads)

    @cached_property
    def joint_extraction(self) -> Extraction:
        return Extraction(self.documents, self.threads, rows_each=len(self.targets.labels))

    def row_weights(self, settings: Settings) -> Array:
        if not isinstance(settings.row_weights, str):
            return np.ones(len(self)) if self.given_weights is None else self.given_weights
        try:
            numbers = numbers_in(self.documents, self.documents.require(settings.row_weights))
        except MaxentError as error:
            raise SettingError(str(error), ("row_weights",)) from None
        return checked_row_weights(numbers, len(self))

    def kept(self, key: object, compute: Callable[[], T]) -> T:
        """Work that every fit on this dataset shares. Keys are compared for equality, and need no hash."""
        with self._lock:
            if not any(known == key for known, _ in self._kept):
                self._kept.append((key, compute()))
            value: T = next(value for known, value in self._kept if known == key)
            return value

    def candidate_mask(self, candidates: Candidates) -> Array:
        return self.kept(candidates, lambda: candidates.mask_of(self.documents))


def dataset_of(source: Any, labels: Any, settings: Settings, text: str | Sequence[str] | None = None) -> Dataset:
    """From a corpus, or from documents and their labels."""
    is_corpus = hasattr(source, "multilabel")
    if text is not None and is_corpus:
        raise SettingError("a corpus has chosen its text already. Give text= to read_corpus.", ("text",))
    every = as_documents(source, None if text is None else as_names(text))
    if text is not None and every.are_strings:
        raise SettingError("text names columns, but the documents are plain strings. Leave it out.", ("text",))
    documents, values = labelled_documents(every, source, labels)
    targets = targets_of(values, settings.labels, source.source if is_corpus else "The labels")
    if not is_corpus:
        warn_of_look_alikes(targets.labels, "The labels")
    weights = None
    if settings.row_weights is not None and not isinstance(settings.row_weights, str):
        weights = checked_row_weights(settings.row_weights, len(every))[
            np.isin(every.row_numbers, documents.row_numbers)
        ]
    return Dataset(documents, targets, thread_count(settings.threads), source.label if is_corpus else None, weights)
