"""Feature functions that run users' code, and the way from the names and values that it gives to terms."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, count, cycle, repeat
from numbers import Integral, Real
from operator import itemgetter
from types import GeneratorType
from typing import Any, cast

import numpy as np

from maxent import limits
from maxent._util.types import Array
from maxent.data.documents import Documents, as_text
from maxent.errors import MaxentError, clipped, listed
from maxent.features.function import Batch, Document, Function, Kind
from maxent.features.plugins import Plugin
from maxent.features.terms import Terms, no_terms, terms_named
from maxent.features.text.characters import Case
from maxent.labels import LabelEncoder, clean_label

_BARE = object()
_NAMES: Any = (str, int, Integral)
_NUMBERS: Any = (float, int, Real, np.bool_)
_PLAIN_RESULTS = {list, GeneratorType}


class BadItem(MaxentError):
    """Something that is no feature. `position` is that of the document, or the call, that gave it."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


def items_of(result: Any) -> Iterable[Any]:
    """Return what a plug-in returned, which may be one item, a dict or None."""
    if result is None or type(result) in _PLAIN_RESULTS:
        return result or ()
    if isinstance(result, str):
        return (result,)
    if isinstance(result, Mapping):
        return result.items()
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], _NUMBERS):
        return (result,)
    if isinstance(result, (*_NUMBERS, bytes)):
        raise MaxentError(f"it returned {result!r:.40} with no name. Return a name and a number, as in ('size', 3).")
    return cast(Iterable[Any], result)


def _in_bulk(items: list[Any], ends: Sequence[int], apart: bool) -> list[Terms]:
    """Make terms of strings and (string, number) pairs with no loop in Python. Anything else raises."""
    is_bare = np.fromiter(map(isinstance, items, repeat(str)), bool, len(items))
    pairs = list(compress(items, (~is_bare).tolist()))
    if (is_bare.any() and not apart) or set(map(type, pairs)) != {tuple} or set(map(len, pairs)) != {2}:
        raise TypeError
    numbers = list(map(itemgetter(1), pairs))
    if not set(map(type, numbers)) <= {float, int, bool, np.float64}:
        raise TypeError
    values = np.array(numbers, np.float64)
    if not (np.abs(values) <= limits.FEATURE_VALUE).all():
        raise ValueError
    before = np.searchsorted(np.flatnonzero(is_bare), ends)
    measured = terms_named(list(map(itemgetter(0), pairs)), np.asarray(ends) - before, values).where(values != 0)
    bare = terms_named(list(compress(items, is_bare.tolist())), before) if before[-1] else no_terms(len(ends) - 1)
    return [bare, measured] if apart else [measured]


def terms_of_items(items: list[Any], ends: Sequence[int], apart: bool) -> list[Terms]:
    """Turn bare names and names with values into two blocks if `apart`, or else into one where a bare name is 1."""
    with suppress(TypeError):
        return [terms_named(items, ends), no_terms(len(ends) - 1)][: 1 + apart]
    with suppress(TypeError, ValueError, OverflowError):
        return _in_bulk(items, ends, apart)
    bare, measured, values, is_bare, is_measured = [], [], [], np.zeros(len(items), bool), np.zeros(len(items), bool)
    for position, item in enumerate(items):
        name, value = item if isinstance(item, tuple | list) and len(item) == 2 else (item, _BARE)
        if isinstance(value, str) and isinstance(name, _NAMES):
            name, value = f"{name}={value}", _BARE
        if value is _BARE and not apart:
            value = 1
        if value is _BARE and isinstance(name, _NAMES):
            bare.append(f"{name}")
            is_bare[position] = True
        elif isinstance(name, _NAMES) and isinstance(value, _NUMBERS) and abs(value) <= limits.FEATURE_VALUE:
            if value:
                measured.append(f"{name}")
                values.append(value)
                is_measured[position] = True
        elif value is not None:
            numeric = isinstance(name, _NAMES) and isinstance(value, _NUMBERS)
            wanted = (
                f"a finite number within ±{limits.FEATURE_VALUE:g}" if numeric else "a name, or a name and a number"
            )
            raise BadItem(
                f"it gave {item!r:.80}, which is not {wanted}.", int(np.searchsorted(ends, position, "right")) - 1
            )
    before = [np.searchsorted(np.flatnonzero(chosen), ends) for chosen in (is_bare, is_measured)]
    blocks = [terms_named(bare, before[0]), terms_named(measured, before[1], values)]
    return blocks if apart else blocks[1:]


def _documents(batch: Batch, folding: Case) -> Iterator[Document]:
    """Make fresh documents for one function, so that one that changes doc.tokens cannot affect another."""
    return map(Document, repeat(batch), repeat(partial(batch.tokens, None, folding)), count(), batch.texts())


@dataclass(frozen=True, kw_only=True)
class _Custom(Function):
    plugin: Plugin

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.plugin.mark.name

    @property
    def reads(self) -> tuple[str | None, ...]:
        return ()

    @property
    def title(self) -> str:
        return self.name

    def spec(self) -> Any:
        spec = self.plugin.spec()
        return spec if self.min_count is None else {self.name: spec[self.name] | {"min_count": self.min_count}}

    def _collect(self, batch: Batch, calls: Iterable[Any], per_document: int) -> list[Terms]:
        items, ends = list[Any](), [0]
        try:
            # The loop is made of the standard library's iterators, as a joint feature is called for every label.
            results = calls if inspect.isgeneratorfunction(self.plugin.call) else map(items_of, calls)
            ends.extend(map(len, map(list.__iadd__, repeat(items), results)))
            return terms_of_items(items, ends, apart=len(self.kinds) > 1)
        except Exception as error:
            position = error.position if isinstance(error, BadItem) else len(ends) - 1
            raise self.plugin.failure(error, batch.row(position // per_document)) from error


@dataclass(frozen=True, kw_only=True)
class CustomFeature(_Custom):
    """A user's function f(x). Bare names are weighted like words, and names with values are left as they are."""

    kinds = (Kind.TEXT, Kind.MEASURED)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return self._collect(batch, map(self.plugin.call, _documents(batch, self.folding)), 1)


@dataclass(frozen=True)
class Candidates:
    """The labels that each document may take."""

    plugin: Plugin
    labels: LabelEncoder
    folding: Case = "folded"

    def mask(self, batch: Batch) -> Array:
        """Return a mask of a batch's documents × labels: those that each may take."""
        return batch.shared("candidates", lambda: self._mask(batch))

    def mask_of(self, documents: Documents) -> Array:
        """Return the same mask for any number of documents."""
        masks = [self.mask(Batch(documents[rows])) for rows in documents.batches()]
        return np.concatenate([np.empty((0, len(self.labels)), bool), *masks])

    def _column_of(self, candidate: Any) -> int:
        """Return a candidate's number. To drop an unknown one would hand its probability to the others."""
        for spelling in (text := as_text(candidate), clean_label(text)):
            if (column := self.labels.code(spelling)) is not None:
                return column
        raise MaxentError(
            f"it gave '{clipped(text)}', which is not one of the model's labels ({listed(self.labels)}). Correct it, "
            "or list every possible label under `labels` when training."
        )

    def _mask(self, batch: Batch) -> Array:
        mask = np.zeros((len(batch), len(self.labels)), bool)
        for position, document in enumerate(_documents(batch, self.folding)):
            try:
                allowed = self.plugin.call(document)
                allowed = [allowed] if isinstance(allowed, str | Real) else allowed
                mask[position, slice(None) if allowed is None else list(map(self._column_of, allowed))] = True
                if not mask[position].any():
                    raise MaxentError("it allowed none of the model's labels. Return None to allow them all.")
            except Exception as error:
                raise self.plugin.failure(error, batch.row(position)) from error
        return mask


@dataclass(frozen=True, kw_only=True)
class JointFeature(_Custom):
    """A user's function f(x, y), whose terms have a row for each document and label."""

    kinds = (Kind.MEASURED,)

    labels: tuple[Any, ...] = ()
    candidates: Candidates | None = None

    @property
    def rows_per_document(self) -> int:
        return len(self.labels)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        call, labels = self.plugin.call, self.labels
        if not self.candidates:
            documents = chain.from_iterable(map(repeat, _documents(batch, self.folding), repeat(len(labels))))
            return self._collect(batch, map(call, documents, cycle(labels)), len(labels))
        masks = self.candidates.mask(batch).tolist()
        calls: Iterable[Any] = (
            call(document, label) if allowed else []
            for document, mask in zip(_documents(batch, self.folding), masks, strict=True)
            for label, allowed in zip(labels, mask, strict=True)
        )
        return self._collect(batch, calls, len(labels))
