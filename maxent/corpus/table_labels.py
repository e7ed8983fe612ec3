"""Finding the columns of a table that hold its labels, and reading each row's labels from them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from maxent.corpus.marks import FILLED, marks_among, unconfirmed
from maxent.corpus.options import Reading, ReadingFor, as_names, separator_of_labels
from maxent.corpus.tables.arrow import (
    folded_name,
    is_from_file,
    is_text,
    with_columns,
)
from maxent.corpus.tables.columns import LABEL_NAMES, TEXT_NAMES, choose_label
from maxent.corpus.tables.json_cells import as_typed, decoded, holds_json, values_of
from maxent.corpus.tables.label_cells import (
    IF_SHARES,
    as_labels,
    distributions_in,
    flag_value,
    refuse_joined_labels,
    with_spelt_lists,
)
from maxent.corpus.tools import label_studio, prodigy
from maxent.errors import MaxentError, clipped, counted, listed, warn
from maxent.labels import (
    clean_label,
    clean_label_set,
    loose_spelling,
    refuse_infinite,
    whole_number_spellings,
)


def _distinct_cells(table: pa.Table, name: str) -> tuple[list[Any], NDArray[np.intp]]:
    """Return a column's values, without repeats unless Arrow holds them nested, and each row's position among them."""
    column = table[name]
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return values_of(table, name), np.arange(len(column))
    if is_text(column.type):
        column = column.cast(pa.large_string())
    elif pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    cells = coded.dictionary.to_pylist()
    if holds_json(table.field(name)):
        cells = [value if isinstance(value, list | dict) else as_typed(value) for value in map(decoded, cells)]
    return cells, coded.indices.to_numpy()


def _flagged_labels(table: pa.Table, names: Sequence[str], source: str, first_row: int) -> list[list[str]]:
    """Return, for each row, the names of the columns that hold a 1."""
    labels: list[list[str]] = [[] for _ in range(len(table))]
    blanks = {}
    for name in names:
        cells, positions = _distinct_cells(table, name)
        flags = list(map(flag_value, cells))
        if None in flags:
            wrong = flags.index(None)
            raise MaxentError(
                f"{source}, row {first_row + int(np.argmax(positions == wrong))}: column '{name}' holds "
                f"'{clipped(cells[wrong])}'. When --label names several columns, each must hold 0 or 1, or "
                f"shares with the same total in every row. {IF_SHARES}"
            )
        for row in np.flatnonzero(np.array(flags, bool)[positions]).tolist():
            labels[row].append(name)
        if count := int(np.array([clean_label(cell) is None for cell in cells], bool)[positions].sum()):
            blanks[name] = count
    if blanks:
        warn(f"{source}: took {counted(sum(blanks.values()), 'blank cell')} as 0, in column {listed(blanks)}.")
    return labels


def spread_labels(table: pa.Table, names: Sequence[str], reading: ReadingFor, source: str, first_row: int) -> pa.Array:
    """Return the labels that have a column each as one column: of shares if they are that, or else of lists."""
    columns = [_distinct_cells(table, name) for name in names]
    if reading.soft or any(flag_value(cell) is None for cells, _ in columns for cell in cells):
        by_row = zip(*(np.fromiter(cells, object, len(cells))[positions] for cells, positions in columns), strict=True)
        if shares := distributions_in([dict(zip(names, row, strict=True)) for row in by_row], reading.soft):
            return pa.array(shares)
    return pa.array(_flagged_labels(table, names, source, first_row), pa.list_(pa.string()))


def _has_fractions(cells: Sequence[Any]) -> bool:
    values = (value for cell in cells for value in (cell if isinstance(cell, list) else [cell]))
    return any(isinstance(value, float) and isinstance(clean_label(value), str) for value in values)


def _cleaned(cells: Sequence[Any], separator: str | None, multilabel: bool, integers: bool) -> list[Any]:
    """Return each cell's label or tuple of labels, and None for a blank. `integers` keeps whole numbers as numbers."""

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


def label_columns(table: pa.Table, reading: Reading, source: str) -> tuple[str, ...]:
    """Return the label columns or paths: those that `reading` names, else an annotation tool's, else the clear one."""
    label = reading.label or label_studio.label_column(table, source) or prodigy.label_column(table, source)
    return choose_label(table, replace(reading, label=label), source)


def with_label_column(table: pa.Table, reading: ReadingFor, source: str) -> tuple[pa.Table, tuple[str, ...]]:
    """Return a table and its label columns. Where labels are expected and no column has any, an empty one is added."""
    if reading.label or not reading.expected_labels:
        return table, label_columns(table, reading, source)
    expected = set(map(loose_spelling, reading.expected_labels))
    named = [name for name in table.column_names if folded_name(name) in LABEL_NAMES[:2]]
    holding = named or [
        name
        for name in table.column_names
        if name not in (*as_names(reading.text), *marks_among(table.column_names))
        and folded_name(name) not in TEXT_NAMES
        and (cells := {loose_spelling(str(cell)) for cell in _distinct_cells(table, name)[0] if clean_label(cell)})
        and 2 * len(cells & expected) >= len(cells)
    ]
    if holding:
        return table, (holding[0],) if len(holding) == 1 else label_columns(table, reading, source)
    if likely := [name for name in table.column_names if folded_name(name) in LABEL_NAMES]:
        return table, tuple(likely) if len(likely) == 1 else label_columns(table, reading, source)
    return with_columns(table, {"label": pa.nulls(len(table), pa.string())}), ("label",)


def are_guesses(table: pa.Table, label: str, source: str) -> NDArray[np.bool_]:
    """Mark the rows whose label is still the one that `predict --fill` gave them, and warn of them."""
    column = next((name for name in table.column_names if folded_name(name) == FILLED and name != label), None)
    if column is None:
        return np.zeros(len(table), bool)
    guesses = unconfirmed(values_of(table, column), values_of(table, label), source)
    return np.array(guesses, bool)


def labels_in(
    table: pa.Table, name: str, reading: ReadingFor, source: str, several: bool
) -> tuple[list[Any], NDArray[np.intp], bool]:
    """Return a column's cleaned cells, each row's position among them, and whether a row may have several labels.

    `several` says that it may if the cells are lists, even where none happens to hold more than one.
    """
    cells, positions = _distinct_cells(table, name)
    separator, where = separator_of_labels(reading), f"{source}, column '{name}'"
    whole = reading.label_separator is not None and separator is None
    cells = list(cells if whole else with_spelt_lists(cells))
    if shares := distributions_in(cells, reading.soft):
        return shares, positions, False
    cells, multilabel = as_labels(cells, source, name)
    lists = [cell for cell in cells if isinstance(cell, list)]
    multilabel |= separator is not None or any(several or len(clean_label_set(cell)) > 1 for cell in lists)
    if whole and multilabel:
        raise MaxentError(f"{where}: its rows hold lists of labels, so --label-separator does not apply. Leave it out.")
    typed = not is_from_file(table) and not _has_fractions(cells)
    if typed and pa.types.is_boolean(table[name].type) and not multilabel:
        return cells, positions, False
    cleaned = _cleaned(cells, separator, multilabel, integers=typed)
    distinct = dict.fromkeys(
        label for cell in cleaned if cell is not None for label in (cell if multilabel else [cell])
    )
    refuse_infinite(distinct, where)
    if not multilabel and not whole and not lists:
        refuse_joined_labels(set(map(str, distinct)), where)
    if plain := whole_number_spellings(distinct):
        changed = (f"{label} as {plain[label]}" for label in plain if label != plain[label])
        warn(f"{where}: whole numbers are spelt in more than one way. Read {listed(changed)}.")
        cleaned = [
            cell and clean_label_set(map(plain.get, cell)) if multilabel else plain.get(cell) for cell in cleaned
        ]
    return cleaned, positions, multilabel
