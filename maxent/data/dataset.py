"""Documents with their labels, weights, groups and times."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.corpus.options import as_names
from maxent.data.documents import Documents, as_documents, as_list, as_text, is_corpus, numbers_in
from maxent.errors import MaxentError, NothingToLearn, SettingError, clipped, counted, listed, warn
from maxent.labels import clean_labels, warn_of_look_alikes
from maxent.targets.base import Targets, checked_row_weights, targets_of

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that models are trained and tested on. Nothing in it is fitted, so folds and threads can share one."""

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
    _cache: list[tuple[object, Any]] = field(default_factory=list, init=False, repr=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.documents)

    def take(self, rows: Array) -> "Dataset":
        """Return some of the rows, with all the labels."""
        arrays = (self.given_weights, self.groups, self.times, self.copies)
        taken = (None if each is None else each[rows] for each in arrays)
        return Dataset(self.documents[rows], self.targets[rows], self.threads, self.label_column, *taken)

    def row_weights(self, settings: Settings) -> Array:
        """Return each row's own weight, without class weights."""
        if not isinstance(settings.row_weights, str):
            return np.ones(len(self)) if self.given_weights is None else self.given_weights
        try:
            numbers = numbers_in(self.documents, self.documents.require(settings.row_weights))
        except MaxentError as error:
            raise SettingError(str(error), ("row_weights",)) from None
        return checked_row_weights(numbers, len(self))

    def loss_weights(self, settings: Settings, rows: Array) -> Array:
        """Return the weights that some rows have in the loss, class weights included."""
        return self.targets[rows].weighted(self.row_weights(settings)[rows], settings.class_weights)

    def label_counts(self, settings: Settings, rows: Array) -> Array:
        """Count each label among `rows`, by row weights scaled to a mean of 1, and with no class weights."""
        row_weights = self.row_weights(settings)[rows]
        return self.targets[rows].label_sizes(row_weights / row_weights.mean())

    def training_rows(self, settings: Settings, rows: Array | None = None) -> Array:
        """Return, in order, those of `rows` or of all rows that have a label and a weight above 0."""
        counts = self.row_weights(settings) > 0
        counts &= True if self.targets.is_labelled is None else self.targets.is_labelled
        rows = np.flatnonzero(counts) if rows is None else np.sort(rows[counts[rows]])
        if not len(rows):
            raise NothingToLearn("Every row has a weight of zero, so there is nothing to train on.")
        return rows

    def cached(self, key: object, compute: Callable[[], T]) -> T:
        """Compute something once for all the fits on this dataset. Keys are compared for equality, and need no hash."""
        with self._lock:
            if not any(known == key for known, _ in self._cache):
                self._cache.append((key, compute()))
            value: T = next(value for known, value in self._cache if known == key)
            return value


def dataset_of(source: Any, labels: Any, settings: Settings, text: str | Sequence[str] | None = None) -> Dataset:
    """Make a dataset from a corpus, or from documents and their labels."""
    if text is not None and is_corpus(source):
        raise SettingError("a corpus has chosen its text already. Give text= to read_corpus.", ("text",))
    every = as_documents(source, None if text is None else as_names(text))
    if text is not None and every.are_strings:
        raise SettingError("text names columns, but the documents are plain strings. Leave it out.", ("text",))
    documents, values = labelled_documents(every, given_labels(source, labels))
    name, label_column = (source.source, source.label) if is_corpus(source) else ("The labels", None)
    targets = targets_of(values, settings.labels, name, settings.loss)
    if not is_corpus(source):
        warn_of_look_alikes(targets.labels, name)
    weights, kept = None, slice(None) if documents is every else np.isin(every.row_numbers, documents.row_numbers)
    if settings.row_weights is not None and not isinstance(settings.row_weights, str):
        weights = checked_row_weights(settings.row_weights, len(every))[kept]
    groups = None if settings.group is None else groups_in(every, settings.group, kept)
    times = None if settings.time is None else times_of(every, settings.time, kept)
    for key, found in (("group", groups), ("time", times)):
        if found is not None and not np.ptp(found):
            raise SettingError(f"every row has the same {key}, so none can be held out. Remove {key}.", (key,))
    return Dataset(documents, targets, thread_count(settings.threads), label_column, weights, groups, times)


def given_labels(source: Any, labels: Any) -> list[Any]:
    """Return `labels` as a list, or else the labels of the corpus `source`."""
    if labels is None and not is_corpus(source):
        raise MaxentError("The labels are missing. Give them after the documents, or give what read_corpus returns.")
    return as_list(source.labels if labels is None else labels, "labels")


def labelled_documents(documents: Documents, labels: list[Any]) -> tuple[Documents, list[Any]]:
    """Return the documents that have a label, and their clean labels. Warn of the others."""
    values = clean_labels(labels)
    if len(values) != len(documents):
        raise MaxentError(f"There are {len(documents):,} documents but {len(values):,} labels. Give one for each.")
    if None not in values:
        return documents, values
    kept = np.array([label is not None for label in values])
    left_out = documents.row_numbers[~kept].tolist()
    warn(f"Left out {counted(len(left_out), 'row')} with no label: {listed(left_out)}.")
    return documents[np.flatnonzero(kept)], [label for label in values if label is not None]


def groups_in(documents: Documents, given: Any, kept: slice | Array = slice(None)) -> Array:
    """Return a number for each row that is `kept`, from a column's name or a value for each. A blank is in no group."""
    codes: dict[object, int] = {}
    names = (as_text(cell).strip() or row for row, cell in enumerate(_cells(documents, given, "group")))
    return np.array([codes.setdefault(name, len(codes)) for name in names], np.int64)[kept]


def times_of(documents: Documents, given: Any, kept: slice | Array = slice(None)) -> Array:
    """Return a number in time order for each row that is `kept`, from a column's name or a value for each."""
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


def times_in(cells: list[Any], row_numbers: Array) -> Array:
    """Turn numbers or ISO dates into numbers in time order. Other dates are refused, as 03/04/2024 has two meanings."""
    times: list[float] = []
    first: dict[str, int] = {}
    for cell, row in zip(cells, row_numbers.tolist(), strict=True):
        text = as_text(cell).strip()
        if (parsed := _parsed(text)) is None:
            found = f"the time '{clipped(text)}', whose order is not certain" if text else "no time"
            raise MaxentError(f"row {row} has {found}. Write a number, or an ISO date such as 2024-03-31 14:05.")
        first.setdefault(parsed[0], row)
        if len(first) > 1:
            kinds = " and ".join(f"row {row} has {kind}" for kind, row in first.items())
            raise MaxentError(f"{kinds}, so their order is not certain. Write every time in one way.")
        times.append(parsed[1])
    return np.array(times)


def _parsed(text: str) -> tuple[str, float] | None:
    try:
        return ("a number", number) if math.isfinite(number := float(text)) else None
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(f"{text}-01" if len(text) == len("2024-03") else text)
    except ValueError:
        return None
    kind = "a date with a time zone" if moment.tzinfo else "a date with no time zone"
    return kind, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
