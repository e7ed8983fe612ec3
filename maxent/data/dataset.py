"""Documents with their labels, weights, groups and times."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.corpus.marks import BY_MODEL, FILLED, PICKED_BY, without_guesses
from maxent.corpus.options import Reading, ReadingFor, as_names
from maxent.data.documents import Documents, as_documents, as_list, as_text, is_corpus, numbers_in
from maxent.data.keywords import new_labels
from maxent.errors import MaxentError, NothingToLearn, SettingError, clipped, counted, listed, suggestion, warn
from maxent.labels import LEARN_FROM_THEM, clean_label, clean_labels, distinct_labels, relabelled, warn_of_look_alikes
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
    is_typical: Array | None = None
    """Which rows are a fair sample that the user labelled, if not all are. Only those are ever held out."""
    unlabelled: "Dataset | None" = None
    """The source's rows that have no label, if they are to be learnt from."""
    group_column: str | None = None
    """The column that `groups` came from, if any, in which rows that are added later find theirs."""
    time_column: str | None = None
    _cache: list[tuple[object, Any]] = field(default_factory=list, init=False, repr=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.documents)

    def take(self, rows: Array) -> "Dataset":
        """Return some of the rows, with all the labels."""
        arrays = {name: getattr(self, name) for name in ("given_weights", "groups", "times", "copies", "is_typical")}
        taken: dict[str, Any] = {name: None if each is None else each[rows] for name, each in arrays.items()}
        return replace(self, documents=self.documents[rows], targets=self.targets[rows], **taken)

    def changed(self, **fields: Any) -> "Dataset":
        """Return the same documents with other labels, weights or the like. The two share what has been extracted."""
        other = replace(self, **fields)
        object.__setattr__(other, "_cache", self._cache)
        object.__setattr__(other, "_lock", self._lock)
        return other

    def typical(self, rows: Array) -> Array:
        """Return those of `rows` that may be held out."""
        return rows if self.is_typical is None else rows[self.is_typical[rows]]

    def row_weights(self, settings: Settings) -> Array:
        """Return each row's own weight, without class weights."""
        if self.given_weights is not None or not isinstance(settings.row_weights, str):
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
        if not len(rows) and settings.keywords is None:
            raise NothingToLearn("Every row has a weight of zero, so there is nothing to train on.")
        return rows

    def fingerprint(self, rows: Array, columns: Sequence[str | None]) -> str:
        """Return the SHA-256 of some rows' labels and their cells in some columns, where None is the text."""
        documents, targets = self.documents if len(rows) == len(self) else self.documents[rows], self.targets[rows]
        parts = [hashlib.sha256() for _ in columns]
        for batch in documents.batches():
            for part, column in zip(parts, columns, strict=True):
                part.update("\0".join([*documents[batch].texts(column), ""]).encode("utf-8", "surrogatepass"))
        answers = targets.indicators().arrays[:2] if targets.independent else [targets.y]
        parts += [hashlib.sha256(np.ascontiguousarray(each).data) for each in answers]
        parts.append(hashlib.sha256(ascii(list(map(str, targets.labels))).encode()))
        return hashlib.sha256(b"".join(part.digest() for part in parts)).hexdigest()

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
    if settings.uses_unlabelled and labels is None:
        source = getattr(source, "with_blanks", None) or source
    every = as_documents(source, None if text is None else as_names(text))
    if text is not None and every.are_strings:
        raise SettingError("text names columns, but the documents are plain strings. Leave it out.", ("text",))
    has_none = labels is None and not is_corpus(source) and settings.keywords is not None
    given = [None] * len(every) if has_none else given_labels(source, labels)
    if not is_corpus(source) and (filled := every.find(FILLED)) and len(given) == len(every):
        given = without_guesses(every.column(filled), given, "The table")
    advice = None if settings.uses_unlabelled else LEARN_FROM_THEM
    every = replace(every, strip=settings.stripped) if settings.strip else every
    documents, values = labelled_documents(every, given, advice)
    if settings.relabel:
        values, settings = _relabelled(values, settings)
    name, label_column = (source.source, source.label) if is_corpus(source) else ("The labels", None)
    targets = targets_of(values, _declared_labels(values, settings), name, settings.loss)
    if not is_corpus(source):
        warn_of_look_alikes(targets.labels, name)
    kept: Any = slice(None) if documents is every else np.isin(every.row_numbers, documents.row_numbers)
    used, weights = slice(None) if settings.uses_unlabelled else kept, None
    if settings.row_weights is not None and not isinstance(settings.row_weights, str):
        weights = checked_row_weights(settings.row_weights, len(every))[kept]
    groups = None if settings.group is None else groups_in(every, settings.group, used)
    times = None if settings.time is None else times_of(every, settings.time, used)
    for key, found in (("group", groups), ("time", times)):
        if found is not None and not np.ptp(found):
            raise SettingError(f"every row has the same {key}, so none can be held out. Remove {key}.", (key,))
    dataset = Dataset(documents, targets, thread_count(settings.threads), label_column, weights, groups, times)
    group, time = (each if isinstance(each, str) else None for each in (settings.group, settings.time))
    dataset = replace(dataset, is_typical=_typical_rows(every, settings, kept), group_column=group, time_column=time)
    if documents is every or not settings.uses_unlabelled:
        return dataset
    own, blank = ([None if each is None else each[rows] for each in (groups, times)] for rows in (kept, ~kept))
    nothing = targets[:0].with_unlabelled(len(every) - len(documents))
    unlabelled = Dataset(every[np.flatnonzero(~kept)], nothing, dataset.threads, groups=blank[0], times=blank[1])
    return replace(dataset, groups=own[0], times=own[1], unlabelled=unlabelled)


def _relabelled(values: list[Any], settings: Settings) -> tuple[list[Any], Settings]:
    """Return the rows' labels under their new names, and the settings with any list of labels renamed too."""
    known = set(map(str, [*distinct_labels(values), *(settings.labels or ())]))
    if unknown := [old for old in settings.relabel or () if str(clean_label(old)) not in known]:
        warn(f"relabel names {listed(unknown)}, which no row has. {suggestion(unknown[0], sorted(known)[:200])}")
    declared = settings.labels and list(dict.fromkeys(relabelled(settings.labels, settings.relabel)))
    return clean_labels(relabelled(values, settings.relabel)), settings.model_copy(update={"labels": declared})


def _declared_labels(values: list[Any], settings: Settings) -> list[Any] | None:
    """Return every label, where the settings know of more than the rows, or a label may well have only one row."""
    if settings.labels is not None or (settings.keywords is None and not settings.uses_unlabelled):
        return settings.labels
    found = distinct_labels(values)
    if not (every := [*found, *new_labels(settings.keywords, found)]):
        raise MaxentError(
            "No row has a label, so the labels must be named: list them as keywords, or give each its words, as in "
            "keywords: {billing: [refund, invoice], delivery: [parcel]}."
        )
    return every


def _typical_rows(documents: Documents, settings: Settings, kept: slice | Array) -> Array | None:
    """Mark the rows that are `kept`, except those that a model picked as hard and those that it once guessed."""
    picked_by = documents.find(PICKED_BY) if settings.picked_by is None else settings.picked_by
    if picked_by is None and not documents.find(FILLED):
        return None
    marks = [""] * len(documents) if picked_by is None else _cells(documents, picked_by, "picked_by")
    is_typical = np.array([as_text(mark).strip().lower() != BY_MODEL for mark in marks], bool)
    if filled := documents.find(FILLED):
        is_typical &= [not as_text(guess).strip() for guess in documents.column(filled)]
    return is_typical[kept]


def reading_to_train(reading: Reading, variants: Sequence[Settings]) -> ReadingFor:
    """Return the options for reading the rows that some variants train on, with what their settings say of those."""
    named = (
        each.keywords if isinstance(each.keywords, dict) else each.labels or () for each in variants if each.keywords
    )
    return replace(
        ReadingFor.of(reading),
        unlabelled=any(each.uses_unlabelled for each in variants),
        expected_labels=tuple(str(label) for labels in named for label in labels),
        soft=variants[0].loss == "soft",
    )


def given_labels(source: Any, labels: Any) -> list[Any]:
    """Return `labels` as a list, or else the labels of the corpus `source`."""
    if labels is None and not is_corpus(source):
        raise MaxentError("The labels are missing. Give them after the documents, or give what read_corpus returns.")
    return as_list(source.labels if labels is None else labels, "labels")


def labelled_documents(documents: Documents, labels: list[Any], advice: str | None = "") -> tuple[Documents, list[Any]]:
    """Return the documents that have a label, and their clean labels. Warn of the others, unless `advice` is None."""
    values = clean_labels(labels)
    if len(values) != len(documents):
        raise MaxentError(f"There are {len(documents):,} documents but {len(values):,} labels. Give one for each.")
    if None not in values:
        return documents, values
    kept = np.array([label is not None for label in values])
    if advice is not None:
        left_out = documents.row_numbers[~kept].tolist()
        warn(f"Left out {counted(len(left_out), 'row')} with no label: {listed(left_out)}.{advice}")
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
