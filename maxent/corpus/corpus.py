"""Labelled documents, and how a table becomes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from maxent.corpus.columns import choose_label, choose_text
from maxent.corpus.json_cells import as_typed, decoded, holds_json
from maxent.corpus.labels import Label, check_label_count, clean_label, clean_label_set, warn_of_look_alikes
from maxent.corpus.messages import clipped, counted, listed, warn
from maxent.corpus.options import Reading
from maxent.corpus.tables import (
    BATCH_ROWS,
    held,
    is_from_file,
    is_list,
    is_text,
    notes_of,
    take_rows,
    texts_of,
    with_columns,
)
from maxent.errors import MaxentError

# A test set may have one row for each of many labels, so reading asks for more rows than training before it cries "id".
_ROWS_THAT_SHOW_IDS = 200
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled documents."""

    table: pa.Table = field(repr=False)
    """Every column of the source."""
    text: tuple[str, ...]
    """The names of the text columns, if there are any."""
    label: str
    """The name of the label column."""
    labels: list[Any] = field(repr=False)
    """A label for each row, or a tuple of labels if `multilabel`."""
    multilabel: bool
    rows: NDArray[np.int64] = field(repr=False)
    """Each row's number in the source, where 1 is the first row of data."""
    notes: tuple[str, ...]
    """Sentences for a summary, about what was worked out from the data."""
    source: str

    @cached_property
    def texts(self) -> list[str]:
        """The text columns, joined by a newline."""
        return texts_of(self.table, self.text)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: ArrayLike) -> "Corpus":
        """The rows at these positions, in this order, or those where a mask is true."""
        chosen = np.asarray(indices)
        positions = np.arange(len(self))[chosen if chosen.size else slice(0)]
        labels = [self.labels[position] for position in positions.tolist()]
        return replace(self, table=take_rows(self.table, positions), labels=labels, rows=self.rows[positions])


def _distinct_cells(table: pa.Table, name: str) -> tuple[list[Any], NDArray[np.intp]]:
    """A column's values, without repeats unless they are lists, and each row's position among them."""
    column = table[name]
    if is_list(column.type) or pa.types.is_null(column.type):
        return column.to_pylist(), np.arange(len(column))
    if is_text(column.type):
        column = column.cast(pa.large_string())
    elif pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def _flagged_labels(table: pa.Table, names: Sequence[str], source: str, first_row: int) -> list[list[str]]:
    """For each row, the names of the columns that hold a 1."""
    labels: list[list[str]] = [[] for _ in range(len(table))]
    for name in names:
        cells, positions = _distinct_cells(table, name)
        flags = [_FLAGS.get("" if cell is None else str(cell).strip().lower()) for cell in cells]
        if None in flags:
            wrong = flags.index(None)
            raise MaxentError(
                f"{source}, row {first_row + int(np.argmax(positions == wrong))}: column '{name}' holds "
                f"'{clipped(cells[wrong])}'. When --label names several columns, each must hold 0 or 1."
            )
        for row in np.flatnonzero(np.array(flags, bool)[positions]).tolist():
            labels[row].append(name)
    return labels


def _has_fractions(cells: Sequence[Any]) -> bool:
    values = (value for cell in cells for value in (cell if isinstance(cell, list) else [cell]))
    return any(isinstance(value, float) and isinstance(clean_label(value), str) for value in values)


def _cleaned(cells: Sequence[Any], separator: str | None, multilabel: bool, integers: bool) -> list[Any]:
    """Each cell's label or tuple of labels, and None for a blank. `integers` keeps whole numbers as numbers."""

    def cleaned(cell: Any) -> Any:
        if not multilabel and not isinstance(cell, list):
            label = clean_label(cell)
            return label if integers or label is None else str(label)
        if separator and isinstance(cell, str):
            values = cell.split(separator)
        else:
            values = cell if isinstance(cell, list) else [cell]
        found = tuple(label if integers else str(label) for label in clean_label_set(values))
        if multilabel:
            # An empty list says that no label applies. An empty cell says nothing.
            return found if found or cell == [] else None
        return found[0] if found else None

    return list(map(cleaned, cells))


def labelled(table: pa.Table, reading: Reading, source: str, first_row: int = 1) -> Corpus:
    """Choose the columns, clean the labels and leave out rows that have none. `first_row` numbers the first row."""
    names = choose_label(table, reading, source)
    text = choose_text(table, replace(reading, label=list(names)), source)
    if both := set(text) & set(names):
        raise MaxentError(f"{source}: column '{both.pop()}' cannot be both text and label. Change --text or --label.")
    if reading.label_separator is not None and (len(names) > 1 or not reading.label_separator):
        raise MaxentError(f"{source}: --label-separator needs a character, and one label column to split with it.")
    label = names[0]
    if len(names) > 1:
        flagged = pa.array(_flagged_labels(table, names, source, first_row), pa.list_(pa.string()))
        table = with_columns(table, {"labels": flagged})
        label = table.column_names[-1]
    if pa.types.is_nested(kind := table[label].type) and not is_list(kind):
        raise MaxentError(f"{source}: column '{label}' holds {kind}, not labels. Name another with --label.")

    cells, positions = _distinct_cells(table, label)
    if holds_json(table.field(label)):
        cells = [value if isinstance(value, list) else as_typed(value) for value in map(decoded, cells)]
    several = any(isinstance(cell, list) and len(clean_label_set(cell)) > 1 for cell in cells)
    multilabel = several or len(names) > 1 or reading.label_separator is not None
    typed = not is_from_file(table) and not _has_fractions(cells)
    booleans = typed and pa.types.is_boolean(kind) and not multilabel
    cleaned = cells if booleans else _cleaned(cells, reading.label_separator, multilabel, integers=typed)

    kept = np.array([value is not None for value in cleaned], bool)[positions]
    rows = np.arange(first_row, first_row + len(table), dtype=np.int64)
    if not kept.all():
        blank = rows[~kept]
        warn(f"{source}: left out {counted(len(blank), 'row')} with no label in '{label}': {listed(blank.tolist())}.")
        starts = range(0, len(table), BATCH_ROWS)
        parts = (table.slice(start, BATCH_ROWS).filter(kept[start : start + BATCH_ROWS]) for start in starts)
        table, rows, positions = pa.concat_tables(held(parts, source)), rows[kept], positions[kept]
    labels = np.fromiter(cleaned, object, len(cleaned))[positions].tolist()

    notes = list(notes_of(table))
    if reading.text is None and text:
        notes.append(f"Text is from column '{text[0]}'.")
    if not reading.label:
        notes.append(f"Labels are from column '{label}'.")
    return Corpus(table, text, label, labels, multilabel, rows, tuple(notes), source)


def checked(corpus: Corpus) -> Corpus:
    """A whole corpus, once it is known to have labels that can be labels."""
    if not len(corpus):
        raise MaxentError(f"{corpus.source}: no row has a label in '{corpus.label}'. Check the file, or --label.")
    columns = [corpus.table[name] for name in corpus.text]
    if columns and not any(cell.as_py() not in (None, "") for column in columns for cell in column):
        raise MaxentError(f"{corpus.source}: column {listed(corpus.text)} is empty. Name the text with --text.")
    distinct: dict[Label, None] = dict.fromkeys(corpus.labels)
    if corpus.multilabel:
        distinct = dict.fromkeys(label for labels in corpus.labels for label in labels)
    least_rows = len(corpus) + 1 if corpus.multilabel else _ROWS_THAT_SHOW_IDS
    check_label_count(distinct, len(corpus), f"{corpus.source}, column '{corpus.label}'", least_rows=least_rows)
    warn_of_look_alikes(distinct, corpus.source)
    return corpus
