"""Labelled documents, and how a table becomes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from maxent.corpus.marks import FILLED, marks_among, unconfirmed
from maxent.corpus.options import JOINED_LABELS, Reading, ReadingFor, as_names, separator_of_labels
from maxent.corpus.tables.arrow import (
    BATCH_ROWS,
    folded_name,
    is_blank,
    is_from_file,
    is_text,
    notes_of,
    spilled_tables,
    take_rows,
    texts_of,
    with_columns,
)
from maxent.corpus.tables.columns import LABEL_NAMES, TEXT_NAMES, choose_label, choose_text
from maxent.corpus.tables.json_cells import as_typed, decoded, holds_json, values_of
from maxent.corpus.tables.label_cells import (
    IF_SHARES,
    as_labels,
    distributions_in,
    flag_value,
    refuse_joined_labels,
    with_spelt_lists,
)
from maxent.corpus.tables.nested import with_paths
from maxent.corpus.tools import label_studio, prodigy
from maxent.errors import MaxentError, clipped, counted, listed, warn
from maxent.labels import (
    LEARN_FROM_THEM,
    check_label_count,
    clean_label,
    clean_label_set,
    distinct_labels,
    loose_spelling,
    refuse_infinite,
    warn_of_look_alikes,
    whole_number_spellings,
)

# A test set may have one row for each of many labels, so reading asks for more rows than training before it cries "id".
_ROWS_THAT_SHOW_IDS = 200
_NO_LABEL_COLUMN = "No column has any of the labels, so every row is unlabelled. If one has, name it with --label."


@dataclass(frozen=True, eq=False)
class Corpus:
    """A table of documents with their labels, as read from a file or a data frame."""

    table: pa.Table = field(repr=False)
    """Every column of the source."""
    text: tuple[str, ...]
    """The names of the text columns, if there are any."""
    label: str
    """The name of the label column."""
    labels: list[Any] = field(repr=False)
    """A label for each row, a tuple of labels if `multilabel`, or a dict from labels to their shares."""
    multilabel: bool
    rows: NDArray[np.int64] = field(repr=False)
    """Each row's number in the source, where 1 is the first row of data."""
    notes: tuple[str, ...]
    """Sentences for a summary, about what was worked out from the data."""
    source: str
    with_blanks: "Corpus | None" = field(default=None, repr=False)
    """If rows with no label were left out, the corpus that has them too. Their label is None."""

    @cached_property
    def texts(self) -> list[str]:
        """The text columns, joined by a newline."""
        return texts_of(self.table, self.text)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: ArrayLike) -> "Corpus":
        """Return the rows at these positions, in this order, or those where a mask is true."""
        chosen = np.asarray(indices)
        positions = np.arange(len(self))[chosen if chosen.size else slice(0)]
        labels = [self.labels[position] for position in positions.tolist()]
        table = take_rows(self.table, positions)
        return replace(self, table=table, labels=labels, rows=self.rows[positions], with_blanks=None)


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


def _spread_labels(table: pa.Table, names: Sequence[str], reading: ReadingFor, source: str, first_row: int) -> pa.Array:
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


def _with_label_column(table: pa.Table, reading: ReadingFor, source: str) -> tuple[pa.Table, tuple[str, ...]]:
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


def _are_guesses(table: pa.Table, label: str, source: str) -> NDArray[np.bool_]:
    """Mark the rows whose label is still the one that `predict --fill` gave them, and warn of them."""
    column = next((name for name in table.column_names if folded_name(name) == FILLED and name != label), None)
    if column is None:
        return np.zeros(len(table), bool)
    guesses = unconfirmed(values_of(table, column), values_of(table, label), source)
    return np.array(guesses, bool)


def _labels_in(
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


def _filtered(table: pa.Table, kept: NDArray[np.bool_], source: str) -> pa.Table:
    """Return the rows that are kept, copied a batch at a time."""
    if kept.all():
        return table
    starts = range(0, len(table), BATCH_ROWS)
    parts = (table.slice(start, BATCH_ROWS).filter(kept[start : start + BATCH_ROWS]) for start in starts)
    return pa.concat_tables(spilled_tables(parts, source))


def corpus_from_table(
    table: pa.Table, reading: Reading, source: str, first_row: int = 1, *, several: bool = False
) -> Corpus:
    """Choose the columns, clean the labels and leave out rows that have none.

    `first_row` numbers the first row. `several` says that lists of labels are sets, in which one or none is allowed.
    """
    table = with_paths(table, (*as_names(reading.label), *as_names(reading.text)), source)
    reading, width = ReadingFor.of(reading), table.num_columns
    table, names = _with_label_column(table, reading, source)
    found = f"Labels are from column '{names[0]}'." if table.num_columns == width else _NO_LABEL_COLUMN
    table = with_paths(table, names, source)
    text = choose_text(table, replace(reading, label=list(names)), source)
    table = with_paths(table, text, source)
    if both := set(text) & set(names):
        raise MaxentError(f"{source}: column '{both.pop()}' cannot be both text and label. Change --text or --label.")
    if reading.label_separator is not None and (len(names) > 1 or not reading.label_separator):
        raise MaxentError(f"{source}: --label-separator needs a character, and one label column to split with it.")
    label = names[0]
    if len(names) > 1:
        table = with_columns(table, {JOINED_LABELS: _spread_labels(table, names, reading, source, first_row)})
        label = table.column_names[-1]
    table, confirmed = prodigy.accepted(table, label, source)
    table, rows = _filtered(table, confirmed, source), np.flatnonzero(confirmed).astype(np.int64) + first_row
    cleaned, positions, multilabel = _labels_in(table, label, reading, source, several or len(names) > 1)

    labels, guessed = np.fromiter(cleaned, object, len(cleaned))[positions], _are_guesses(table, label, source)
    labels[guessed] = None
    kept = np.array([value is not None for value in cleaned], bool)[positions] & ~guessed

    notes = list(notes_of(table))
    if reading.text is None and text:
        notes.append(f"Text is from column '{text[0]}'.")
    if not reading.label:
        notes.append(found)
    whole = Corpus(table, text, label, labels.tolist(), multilabel, rows, tuple(notes), source)
    if kept.all():
        return whole
    if not reading.unlabelled:
        blank, advice = rows[~kept].tolist(), LEARN_FROM_THEM * (reading.purpose == "train" and not multilabel)
        warn(f"{source}: left out {counted(len(blank), 'row')} with no label in '{label}': {listed(blank)}.{advice}")
    table = _filtered(table, kept, source)
    return replace(whole, table=table, labels=labels[kept].tolist(), rows=rows[kept], with_blanks=whole)


def _check_texts(corpus: Corpus) -> None:
    """Refuse a corpus whose texts are all empty, and warn if most are."""
    empty = np.ones(len(corpus), bool)
    for name in corpus.text:
        column = corpus.table[name]
        column = column if column.type in (pa.string(), pa.large_string()) else column.cast(pa.large_string())
        empty &= is_blank(column).fill_null(True).to_numpy()
    if empty.all():
        raise MaxentError(f"{corpus.source}: column {listed(corpus.text)} is empty. Name the text with --text.")
    if empty.mean() > 0.5:
        warn(
            f"{corpus.source}: column {listed(corpus.text)} is empty in {empty.sum():,} of {len(corpus):,} rows: "
            f"{listed(corpus.rows[empty].tolist())}. If their text is in another column, add that to --text."
        )


def checked_corpus(corpus: Corpus, unlabelled: bool = False) -> Corpus:
    """Return a whole corpus, once it is known to have texts, and labels that can be labels.

    With `unlabelled`, its rows with no label count too.
    """
    whole = corpus.with_blanks if unlabelled and corpus.with_blanks else corpus
    if not len(whole):
        raise MaxentError(
            f"{corpus.source}: no row has a label in '{corpus.label}'. Check the file, or --label. To train with no "
            "labelled rows, give keywords."
        )
    if corpus.text:
        _check_texts(whole)
    distinct, least_rows = distinct_labels(corpus.labels), len(whole) + 1 if corpus.multilabel else _ROWS_THAT_SHOW_IDS
    check_label_count(distinct, len(whole), f"{corpus.source}, column '{corpus.label}'", least_rows=least_rows)
    warn_of_look_alikes(distinct, corpus.source)
    return corpus
