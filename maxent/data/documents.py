"""Documents in whatever form users hold them: strings, dicts, or the rows of a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError, suggestion
from maxent.labels import is_missing
from maxent.linear.sparse import equal_ranges, offsets

# A batch's buffers should stay in the processor's cache, and outweigh the Python calls that drive them.
_BATCH_CHARACTERS, _LEAST_CHARACTERS = 2**17, 2**15
_CHARACTERS_PER_ROW = 24
_FLOATS = (float, np.floating)


def as_text(value: object) -> str:
    """Return a cell as it would stand in a file, so that 3, 3.0 and "3" are one category."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray):
        raise MaxentError("A document is bytes, not text. Decode it first, as with data.decode('utf-8').")
    if isinstance(value, list | tuple):
        return " ".join(map(as_text, value))
    return "" if is_missing(value) else str(int(value) if isinstance(value, _FLOATS) and value.is_integer() else value)


@dataclass(frozen=True, eq=False)
class Documents:
    """Some rows of text or cells, in any of the forms that users hold them in, behind one set of calls."""

    items: Any
    """A list of strings, a list of mappings, or an Arrow table."""
    text: tuple[str, ...]
    """The columns that make up each document's text."""
    row_numbers: Array
    """For messages: each document's row in its source, from 1."""
    strip: tuple[str, ...] = ()
    """What is removed from the texts before any feature reads them. Here they stay as they were given."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, rows: slice | Array) -> "Documents":
        if isinstance(rows, slice):
            items = self.items[rows]
        elif isinstance(self.items, list):
            items = [self.items[i] for i in rows.tolist()]
        else:
            from maxent.corpus.tables.arrow import take_rows

            items = take_rows(self.items, rows)
        return replace(self, items=items, row_numbers=self.row_numbers[rows])

    @property
    def are_strings(self) -> bool:
        """Whether the documents are plain texts, with no columns."""
        return isinstance(self.items, list) and (not self.items or isinstance(self.items[0], str))

    @property
    def are_mappings(self) -> bool:
        """Whether the documents are dicts."""
        return isinstance(self.items, list) and not self.are_strings

    @cached_property
    def columns(self) -> list[str]:
        if self.are_strings:
            return list(self.text) if len(self.text) == 1 else ["text"]
        if self.are_mappings:
            return list(dict.fromkeys(key for item in self.items for key in item))
        return list(self.items.column_names)

    def find(self, name: str) -> str | None:
        """Return the column's own name, matched regardless of case and outer spaces."""
        if name in self.columns:
            return name
        return next(iter(self._spellings.get(_folded(name), ())), None)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for own in self.columns:
            spellings.setdefault(_folded(own), []).append(own)
        return spellings

    def require(self, name: str) -> str:
        """Return the column's own name, or refuse documents that lack it."""
        if (own := self.find(name)) is None:
            named = self.columns and not self.are_strings
            advice = suggestion(name, map(str, self.columns)) if named else "Give dicts or a table that have it."
            raise MaxentError(f"The documents have no column '{name}'. {advice}")
        return own

    def column(self, name: str) -> list[Any]:
        """Return a column's cells, with the types that they had in their source. A dict that lacks the key has None."""
        if self.are_mappings:
            keys = self._spellings.get(_folded(name), [name]) if len(self) > 1 else [self.find(name) or name]
            if len(keys) > 1:
                # Each dict is read as it would be alone, however its neighbours spell the key.
                return [next((item[key] for key in (name, *keys) if key in item), None) for item in self.items]
            (own,) = keys
            return [item.get(own) for item in self.items]
        own = self.require(name)
        if self.are_strings:
            return self.texts()
        from maxent.corpus.tables.json_cells import as_python, holds_json

        cells: list[Any] = self.items[own].to_pylist()
        return list(map(as_python, cells)) if holds_json(self.items.field(own)) else cells

    def text_cells(self, name: str) -> list[Any]:
        """Return a text column's cells. A text that JSON held as a number stays as it was typed."""
        if isinstance(self.items, list):
            return self.column(name)
        from maxent.corpus.tables.json_cells import unmarked

        return list(unmarked(self.items.select([self.require(name)]))[0].to_pylist())

    def texts(self, column: str | None = None) -> list[str]:
        """Return each document's text, or the text in one column."""
        if column is None and self.are_strings:
            strings: list[str] = self.items
            return strings
        parts = list(map(_as_texts, map(self.text_cells, self.text) if column is None else [self.column(column)]))
        if len(parts) == 1:
            return parts[0]
        return list(map("\n".join, zip(*parts, strict=True))) if parts else [""] * len(self)

    def shown(self) -> list[str]:
        """Return each document as a reader is shown it: its text or, if it has none, its cells."""
        if self.text or self.are_strings:
            return self.texts()
        cells = zip(*map(self.texts, self.columns), strict=True)
        return [" · ".join(f"{name}: {cell}" for name, cell in zip(self.columns, row, strict=True)) for row in cells]

    def batches(self, most_rows: int | None = None, at_least: int = 1) -> list[slice]:
        """Cut the documents into runs of similar amounts of text, each of at most about `most_rows` rows.

        There are `at_least` so many, if each is then still worth a thread.
        """
        ends = offsets(self.sizes + max(_CHARACTERS_PER_ROW, _BATCH_CHARACTERS // most_rows if most_rows else 0))
        count = max(min(at_least, ends[-1] // _LEAST_CHARACTERS), 1)
        return [slice(*span) for span in equal_ranges(ends, min(ends[-1] // count + 1, _BATCH_CHARACTERS))]

    @cached_property
    def sizes(self) -> Array:
        """Roughly how much text each has."""
        if self.are_strings:
            return np.fromiter(map(len, self.items), np.int64, len(self))
        if self.are_mappings:
            sizes = (sum([len(cell) if type(cell) is str else 4 for cell in item.values()]) for item in self.items)
            return np.fromiter(sizes, np.int64, len(self))
        from maxent.corpus.tables.arrow import text_sizes

        return text_sizes(self.items)


def _folded(name: object) -> str:
    return str(name).strip().casefold()


def _as_texts(cells: list[Any]) -> list[str]:
    return cells if set(map(type, cells)) <= {str} else list(map(as_text, cells))


def as_list(given: Any, what: str) -> list[Any]:
    """Return a list from a sequence, an iterator, or a column of NumPy, pandas, Polars or Arrow."""
    if isinstance(given, set | frozenset):
        raise MaxentError(f"Expected a list of {what}, but got a set, which has no order. Give a list.")
    shape: tuple[int, ...] | None = getattr(given, "shape", None)
    if isinstance(given, str | bytes | Mapping | PathLike) or not isinstance(given, Iterable) or shape == ():
        raise MaxentError(f"Expected a list of {what}, but got one {type(given).__name__}. For one, put it in a list.")
    if shape and len(shape) == 2:
        if shape[1] != 1:
            advice = (
                "For a matrix of numbers, use maxent.fit" if what == "documents" else "For several a row, give lists"
            )
            raise MaxentError(f"Expected one column of {what}, but got {shape[1]:,}. {advice}.")
        return list(np.asarray(given).ravel().tolist())
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(given, method):
            return list(getattr(given, method)())
    return given if isinstance(given, list) else list(given)


def as_documents(given: Any, text: Sequence[str] | None = None, fallback: str | None = None) -> Documents:
    """Turn what a user gave into documents. `text` names their text columns; by default, the one called "text".

    The column `fallback` serves if it is there and none of `text` is.
    """
    if isinstance(given, Documents):
        return given
    if isinstance(held := getattr(given, "documents", None), Documents):
        return held
    if is_corpus(given):
        # Its label column is dropped, so that no feature can read the answer.
        return Documents(given.table.drop_columns([given.label]), given.text, given.rows)
    if hasattr(given, "columns") and not isinstance(given, Mapping):
        import pyarrow as pa

        from maxent.corpus.tables.frames import read_frame

        items = pa.concat_tables(read_frame(given, "the table"))
    else:
        items = _uniform(as_list(given, "documents"))
    if paths := [name for name in text or () if "." in name]:
        items = _with_paths(items, paths)
    documents = Documents(items, tuple(text or ()), np.arange(1, len(items) + 1))
    if text is None and (own := documents.find("text")):
        return replace(documents, text=(own,))
    if documents.are_strings:
        return documents
    found = tuple(filter(None, map(documents.find, documents.text)))
    if text and not found and fallback and (own := documents.find(fallback)):
        return replace(documents, text=(own,))
    return replace(documents, text=tuple(map(documents.require, documents.text)))


def _with_paths(items: Any, paths: Sequence[str]) -> Any:
    """Return dicts or a table, with a key or a column for each of these dotted paths that leads to something."""
    from maxent.corpus.tables.nested import follow, with_paths

    if not isinstance(items, list):
        return with_paths(items, paths, "the table")
    if items and isinstance(items[0], str):
        return items
    found = ({path: follow(dict(item), path.split(".")) for path in paths} for item in items)
    return [
        {k: v for k, v in own.items() if v is not None} | dict(item) for own, item in zip(found, items, strict=True)
    ]


def _uniform(items: list[Any]) -> list[Any]:
    kinds = set(map(type, items))
    if kinds <= {str} or all(issubclass(kind, Mapping) for kind in kinds):
        return items
    begins_with_dict = isinstance(items[0], Mapping)
    for row, item in enumerate(items, 1):
        is_cell = isinstance(item, str | bytes) or not isinstance(item, Iterable)
        if not (isinstance(item, Mapping) if begins_with_dict else is_cell):
            raise MaxentError(
                f"Document {row} is a {type(item).__name__}. Documents must be all strings or all dicts. "
                "Join tokens with spaces; for a matrix of numbers, use maxent.fit."
            )
    return [str(as_text(item)) for item in items]


def numbers_in(documents: Documents, column: str) -> Array:
    """Return a column as numbers, with NaN for an empty cell."""
    cells = documents.column(column)
    try:
        numbers = np.array(cells, np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(list(map(_number, cells)))
    if numbers.ndim != 1 or (wrong := np.abs(numbers) > 1e30).any():
        position = int(wrong.argmax()) if numbers.ndim == 1 else 0
        raise MaxentError(
            f"Row {documents.row_numbers[position]}: column '{column}' holds {cells[position]!r:.40}, which is not a "
            "finite number. Write numbers like 1234.5, with no units or thousands separators, or leave the cell empty."
        )
    return numbers


def _number(cell: Any) -> float:
    if is_missing(cell) or (isinstance(cell, str) and cell.strip().lower() in ("", "na", "n/a", "null")):
        return math.nan
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.inf


def is_corpus(given: Any) -> bool:
    """Return whether `given` is a corpus, read here or on a cluster. Asking by its class would import pyarrow."""
    return hasattr(given, "multilabel")


def followed_by(first: Documents, others: Sequence[Documents], columns: Sequence[str]) -> Documents:
    """Return some documents and then others, all in the form of the first.

    The others bring their text, whatever its columns are called, and those of `columns` that they have.
    """
    row_numbers = np.concatenate([each.row_numbers for each in (first, *others)])
    if first.are_strings:
        return Documents([text for each in (first, *others) for text in each.texts()], first.text, row_numbers)
    parts: list[dict[str, list[Any]]] = []
    for other in others:
        shared = [name for name in (*columns, *first.text) if other.find(name) and not other.are_strings]
        if all(name in shared for name in first.text):
            texts = {name: list(map(as_text, other.text_cells(name))) for name in first.text}
        else:
            texts = {name: [""] * len(other) for name in first.text} | {first.text[0]: other.texts()}
        parts.append({name: other.column(name) for name in shared if name not in texts} | texts)
    if first.are_mappings:
        rows = (dict(zip(part, row, strict=True)) for part in parts for row in zip(*part.values(), strict=True))
        return Documents([*first.items, *rows], first.text, row_numbers)
    from maxent.corpus.tables.arrow import with_rows

    return Documents(with_rows(first.items, parts), first.text, row_numbers)
