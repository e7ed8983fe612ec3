"""Labelled documents, and how a table becomes them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from maxent.corpus.options import JOINED_LABELS, Reading, ReadingFor, as_names
from maxent.corpus.table_labels import are_guesses, labels_in, spread_labels, with_label_column
from maxent.corpus.tables.arrow import (
    BATCH_ROWS,
    is_blank,
    notes_of,
    spilled_tables,
    take_rows,
    texts_of,
    with_columns,
)
from maxent.corpus.tables.columns import choose_text
from maxent.corpus.tables.nested import with_paths
from maxent.corpus.tools import prodigy
from maxent.errors import MaxentError, counted, listed, warn
from maxent.labels import (
    LEARN_FROM_THEM,
    check_label_count,
    distinct_labels,
    warn_of_look_alikes,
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

    def numbered(self, rows: ArrayLike) -> pa.Table:
        """Return the table's rows that have these numbers in the source. The corpus must be in the source's order."""
        return take_rows(self.table, np.searchsorted(self.rows, np.asarray(rows, np.int64)))

    def take(self, indices: ArrayLike) -> "Corpus":
        """Return the rows at these positions, in this order, or those where a mask is true."""
        chosen = np.asarray(indices)
        positions = np.arange(len(self))[chosen if chosen.size else slice(0)]
        labels = [self.labels[position] for position in positions.tolist()]
        table = take_rows(self.table, positions)
        return replace(self, table=table, labels=labels, rows=self.rows[positions], with_blanks=None)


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
    table, names = with_label_column(table, reading, source)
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
        table = with_columns(table, {JOINED_LABELS: spread_labels(table, names, reading, source, first_row)})
        label = table.column_names[-1]
    table, confirmed = prodigy.accepted(table, label, source)
    table, rows = _filtered(table, confirmed, source), np.flatnonzero(confirmed).astype(np.int64) + first_row
    cleaned, positions, multilabel = labels_in(table, label, reading, source, several or len(names) > 1)

    labels, guessed = np.fromiter(cleaned, object, len(cleaned))[positions], are_guesses(table, label, source)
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
