"""Labelled documents with their extracted features, from which any number of models can be fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.corpus.options import as_names
from maxent.data.documents import Documents, as_documents, as_list, as_text, numbers_in
from maxent.errors import MaxentError, SettingError
from maxent.features.extraction import Extraction
from maxent.features.plugins.functions import Candidates
from maxent.labels import warn_of_look_alikes
from maxent.model.truth import labelled_documents
from maxent.training.targets import Targets, checked_row_weights, targets_of
from maxent.training.times import times_in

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
    """The user's groups. Rows that share a number are never split between fitting and held-out rows."""
    times: Array | None = None
    """If given, the held-out rows are the latest."""
    copies: Array | None = None
    """A number for each row, shared by near-copies, where they have been found already."""
    _kept: list[tuple[object, Any]] = field(default_factory=list, init=False, repr=False)
    _lock: Lock = field(default_factory=Lock, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.documents)

    def take(self, rows: Array) -> "Dataset":
        """Some of the rows, with all the labels."""
        targets = replace(self.targets, truth=self.targets.truth[rows])
        arrays = (self.given_weights, self.groups, self.times, self.copies)
        taken = (None if each is None else each[rows] for each in arrays)
        return Dataset(self.documents[rows], targets, self.threads, self.label_column, *taken)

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
    weights, kept = None, slice(None) if documents is every else np.isin(every.row_numbers, documents.row_numbers)
    if settings.row_weights is not None and not isinstance(settings.row_weights, str):
        weights = checked_row_weights(settings.row_weights, len(every))[kept]
    dataset = Dataset(documents, targets, thread_count(settings.threads), source.label if is_corpus else None, weights)
    groups = None if settings.group is None else groups_in(every, settings.group, kept)
    times = None if settings.time is None else times_of(every, settings.time, kept)
    for key, found in (("group", groups), ("time", times)):
        if found is not None and not np.ptp(found):
            raise SettingError(f"every row has the same {key}, so none can be held out. Remove {key}.", (key,))
    return replace(dataset, groups=groups, times=times)


def groups_in(documents: Documents, given: Any, kept: slice | Array = slice(None)) -> Array:
    """A number for each row that is `kept`, from a column's name or a value for each. A blank is in no group."""
    codes: dict[object, int] = {}
    names = (as_text(cell).strip() or row for row, cell in enumerate(_cells(documents, given, "group")))
    return np.array([codes.setdefault(name, len(codes)) for name in names], np.int64)[kept]


def times_of(documents: Documents, given: Any, kept: slice | Array = slice(None)) -> Array:
    """A number in time order for each row that is `kept`, from a column's name or a value for each."""
    cells = _cells(documents, given, "time")
    try:
        return times_in([cells[row] for row in np.arange(len(cells))[kept].tolist()], documents.row_numbers[kept])
    except MaxentError as error:
        raise SettingError(str(error), ("time",)) from None


def _cells(documents: Documents, given: Any, key: str) -> list[Any]:
    try:
        cells = documents.column(documents.require(given)) if isinstance(given, str) else as_list(given, f"{key}s")
    except MaxentError as error:
        raise SettingError(str(error), (key,)) from None
    if len(cells) != len(documents):
        raise SettingError(f"there are {len(documents):,} rows but {len(cells):,} values of {key}.", (key,))
    return cells
