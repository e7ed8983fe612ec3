"""Features of columns that are not text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from maxent import limits
from maxent._util.types import Array
from maxent._util.unicode import normal_form
from maxent.data.documents import Documents, numbers_in
from maxent.errors import MaxentError, SettingError
from maxent.features.custom import BadItem, terms_of_items
from maxent.features.function import FUNCTIONS, Batch, Function, Kind, check_whole_number
from maxent.features.terms import Terms, one_term_each, terms_from_table
from maxent.features.text.alignment import placed
from maxent.features.text.characters import case_folded


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Category(Function):
    """A column's whole value, without outer spaces. An empty cell gives nothing."""

    name = "category"
    kinds = (Kind.MEASURED,)

    column: str
    lowercase: bool = False

    def terms(self, batch: Batch) -> Sequence[Terms]:
        cells = partial(batch.documents.texts, self.column)  # A category is no text, so nothing is stripped from it.
        return [batch.shared(("category", self.column, self.lowercase), lambda: self._terms(cells()))]

    def _terms(self, cells: list[str]) -> Terms:
        names = list(map(str.strip, cells))
        if not "".join(names).isascii():
            case = self.folding if self.lowercase else "kept"
            names = [case_folded(normal_form(name), case) for name in names]
        elif self.lowercase:
            names = list(map(str.lower, names))
        terms = one_term_each(names)
        return replace(terms, locate=lambda t: placed(np.arange(len(t)), np.tile([0, len(cells[0])], (len(t), 1))))


def check_edges(edges: Sequence[float]) -> None:
    """Refuse the edges of bins unless they rise."""
    if not len(edges) or any(low >= high for low, high in pairwise(edges)):
        raise SettingError(f"bins is {list(edges)}. Give the numbers at which bins start, in rising order.", ("bins",))


def bin_names(edges: Sequence[float]) -> list[str]:
    """Name the bins that these edges make, and last the bin of missing numbers."""
    shown = [f"{edge:.15g}" for edge in edges]
    return [f"< {shown[0]}", *(f"[{low}, {high})" for low, high in pairwise(shown)), f"≥ {shown[-1]}", "missing"]


def binned(numbers: Array, edges: Sequence[float]) -> Terms:
    """Return one term for each number, which names its bin."""
    bins = np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers, "right"))
    return terms_from_table(bin_names(edges), bins, np.ones(len(bins), np.int64))


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Number(Function):
    """A column's number, scaled from the training rows or put in bins. An empty cell gives the predicate "missing"."""

    name = "number"
    kinds = (Kind.MEASURED,)

    column: str
    scale: Literal["standard", "range", "none"] | tuple[float, float] | None = None
    """By default to mean 0 and deviation 1. "range" is from 0 to 1, and [a, b] gives (x − a)/b."""
    bins: int | list[float] | None = None
    """How many equally full bins, or the numbers at which they start."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bins is not None and self.scale is not None:
            raise SettingError("a number is either scaled or put in bins. Remove scale or bins.", ("scale",))
        if isinstance(self.bins, int):
            check_whole_number(self.bins, "bins", 2, 1000)
        elif self.bins is not None:
            check_edges(self.bins)
        if isinstance(self.scale, tuple | list) and not self.scale[1] > 0:
            raise SettingError("the second number in scale divides the value, so it must be above 0.", ("scale",))

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        if resolver.stored and not cls(**options)._is_fitted:
            raise SettingError("a number's scale or bins are not filled in.")
        return options

    @property
    def _is_fitted(self) -> bool:
        return isinstance(self.bins, list) or isinstance(self.scale, tuple | list)

    def fitted(self, documents: Documents, rows: Array) -> Self:
        if self._is_fitted:
            return self
        documents.require(self.column)
        numbers = numbers_in(documents, self.column)[rows]
        numbers = numbers[~np.isnan(numbers)] if not np.isnan(numbers).all() else np.zeros(1)
        if isinstance(self.bins, int):
            edges = np.unique(np.quantile(numbers, np.arange(1, self.bins) / self.bins, method="higher"))
            if edges[0] == numbers.min() < numbers.max():
                # A bin that starts at the least value would hold the values just above it too.
                edges = np.unique([numbers[numbers > edges[0]].min(), *edges[1:]])
            return replace(self, bins=edges.tolist())
        if self.scale == "none":
            return replace(self, scale=(0.0, 1.0))
        centre, spread = (numbers.min(), np.ptp(numbers)) if self.scale == "range" else (numbers.mean(), numbers.std())
        return replace(self, scale=(float(centre), float(spread) if np.ptp(numbers) else 1.0))

    def terms(self, batch: Batch) -> Sequence[Terms]:
        numbers = numbers_in(batch.documents, self.column)
        if isinstance(self.bins, list):
            return [binned(numbers, self.bins)]
        centre, spread = map(float, self.scale or (0, 1))
        missing = np.isnan(numbers)
        values = np.where(missing, 1, np.clip((numbers - centre) / spread, -limits.FEATURE_VALUE, limits.FEATURE_VALUE))
        return [
            terms_from_table(["value", "missing"], missing.astype(np.int64), np.ones(len(numbers), np.int64), values)
        ]


@FUNCTIONS.register
@dataclass(frozen=True, kw_only=True)
class Fields(Function):
    """Ready-made features: every entry of a dict, or of a column of dicts. Strings are categories, numbers values."""

    name = "fields"
    kinds = (Kind.MEASURED,)

    column: str | None = None

    @property
    def reads(self) -> tuple[str | None, ...]:
        return (self.column,) if self.column else ()

    @property
    def title(self) -> str:
        return self.column or self.name

    def terms(self, batch: Batch) -> Sequence[Terms]:
        documents, items, ends = batch.documents, list[Any](), [0]
        column = self.column
        if not documents.are_mappings and column is None:
            column = documents.find("features") if documents.columns == ["features"] else None
            if column is None:
                raise MaxentError("This model takes each document as a dict of features, such as {'length': 3}.")
        try:
            for record in self._records(batch, column):
                if isinstance(record, str) and record:
                    raise TypeError(f"{record!r:.40} is text, not a dict or a list. For text, use words or category.")
                items.extend(record.items() if isinstance(record, Mapping) else () if record is None else record)
                ends.append(len(items))
            return terms_of_items(items, ends, apart=False)
        except (BadItem, TypeError) as error:
            position = error.position if isinstance(error, BadItem) else len(ends) - 1
            raise MaxentError(f"The features of row {batch.row(position)} cannot be used: {error}") from None

    @staticmethod
    def _records(batch: Batch, column: str | None) -> list[Any]:
        """Return each document's features. A dict that lacks the column is itself the features."""
        documents = batch.documents
        if column is None:
            return list(documents.items)
        cells = batch.cells(column)
        if not documents.are_mappings:
            return cells
        return [
            documents.items[i] if cell is None and documents[i : i + 1].find(column) is None else cell
            for i, cell in enumerate(cells)
        ]
