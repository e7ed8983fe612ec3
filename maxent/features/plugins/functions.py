"""Feature functions that run users' code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, repeat
from numbers import Real
from types import GeneratorType
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.data.documents import Documents, as_text
from maxent.errors import MaxentError, clipped, listed
from maxent.features.function import Batch, Document, Function, Kind
from maxent.features.plugins.items import BadItem, items_of, sorted_out
from maxent.features.plugins.plugin import Plugin
from maxent.features.terms import Terms
from maxent.features.text.characters import Case
from maxent.labels import clean_label

_PLAIN_RESULTS = {list, GeneratorType}


def _documents(batch: Batch, folding: Case) -> Iterator[Document]:
    """Fresh for each function, so that one that changes doc.tokens cannot affect another."""
    return map(Document, repeat(batch), repeat(cache(partial(batch.tokens, None, folding))), count(), batch.texts())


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
            for result in calls:
                items.extend(result if type(result) in _PLAIN_RESULTS else items_of(result))
                ends.append(len(items))
            return sorted_out(items, ends, apart=len(self.kinds) > 1)
        except Exception as error:
            position = error.position if isinstance(error, BadItem) else len(ends) - 1
            raise self.plugin.failure(error, batch.row(position // per_document)) from error


@dataclass(frozen=True, kw_only=True)
class CustomFeature(_Custom):
    """f(x). Bare names are weighted like words, and names with values are left as they are."""

    kinds = (Kind.TEXT, Kind.MEASURED)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        return self._collect(batch, map(self.plugin.call, _documents(batch, self.folding)), 1)


def _column_of(candidate: str, columns: dict[str, int]) -> int:
    """A candidate's position among the labels. To drop an unknown one would hand its probability to the others."""
    label = candidate if candidate in columns else str(clean_label(candidate))
    if label not in columns:
        raise MaxentError(
            f"it gave '{clipped(candidate)}', which is not one of the model's labels ({listed(columns)}). Correct it, "
            "or list every possible label under `labels` when training."
        )
    return columns[label]


@dataclass(frozen=True)
class Candidates:
    """The labels that each document may take."""

    plugin: Plugin
    labels: tuple[Any, ...] = ()
    folding: Case = "folded"

    def mask(self, batch: Batch) -> Array:
        return batch.shared("candidates", lambda: self._mask(batch))

    def mask_of(self, documents: Documents) -> Array:
        masks = [self.mask(Batch(documents[rows])) for rows in documents.batches()]
        return np.concatenate([np.empty((0, len(self.labels)), bool), *masks])

    def require_among(self, mask: Array, truth: Array, row_numbers: Array) -> None:
        if not (allowed := mask[np.arange(len(truth)), truth]).all():
            raise MaxentError(
                f"Row {row_numbers[allowed.argmin()]} has the label '{self.labels[truth[allowed.argmin()]]}', which "
                f"'{self.plugin.mark.name}' does not give as one of its candidates."
            )

    def _mask(self, batch: Batch) -> Array:
        mask = np.zeros((len(batch), len(self.labels)), bool)
        columns = {as_text(label): column for column, label in enumerate(self.labels)}
        for position, document in enumerate(_documents(batch, self.folding)):
            try:
                allowed = self.plugin.call(document)
                allowed = [allowed] if isinstance(allowed, str | Real) else allowed
                names = columns if allowed is None else map(as_text, allowed)
                mask[position, [_column_of(name, columns) for name in names]] = True
                if not mask[position].any():
                    raise MaxentError("it allowed none of the model's labels. Return None to allow them all.")
            except Exception as error:
                raise self.plugin.failure(error, batch.row(position)) from error
        return mask


@dataclass(frozen=True, kw_only=True)
class JointFeature(_Custom):
    """f(x, y). Its terms have a row for each document and label."""

    kinds = (Kind.MEASURED,)

    labels: tuple[Any, ...] = ()
    candidates: Candidates | None = None

    def terms(self, batch: Batch) -> Sequence[Terms]:
        call, labels = self.plugin.call, self.labels
        masks = self.candidates.mask(batch).tolist() if self.candidates else [[True] * len(labels)] * len(batch)
        calls: Iterable[Any] = (
            call(document, label) if allowed else []
            for document, mask in zip(_documents(batch, self.folding), masks, strict=True)
            for label, allowed in zip(labels, mask, strict=True)
        )
        return self._collect(batch, calls, len(labels))
