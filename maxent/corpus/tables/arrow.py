"""Operations on Arrow tables, and what a reader records in their metadata."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from maxent import limits
from maxent._util.spill import spilled
from maxent._util.unicode import normal_form
from maxent.corpus.tables.json_cells import encoded, holds_json, marked, unmarked
from maxent.errors import MaxentError

BATCH_ROWS = 65_536
LOT_BYTES = 2**27
BATCH_BYTES = 8 * 2**20
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""

_NOTES = b"maxent.notes"


def with_notes(table: pa.Table, notes: Iterable[str]) -> pa.Table:
    """Mark a table as read from a file, and attach sentences about how."""
    return table.replace_schema_metadata({_NOTES: json.dumps(list(dict.fromkeys(notes)))})


def notes_of(table: pa.Table) -> tuple[str, ...]:
    """Return what the reader has to say about a table, such as its file's encoding."""
    return tuple(json.loads((table.schema.metadata or {}).get(_NOTES, "[]")))


def is_from_file(table: pa.Table) -> bool:
    """Return whether a table was read from a file, and not given in memory."""
    return _NOTES in (table.schema.metadata or {})


def is_text(kind: pa.DataType) -> bool:
    """Return whether an Arrow type holds strings."""
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    """Return whether an Arrow type holds lists."""
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return which strings are empty, or white space alone."""
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))


def folded_name(name: str) -> str:
    """Return a column name as it is compared."""
    return normal_form(name).strip().casefold()


def free_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, or else the first of name_2, name_3, … that is not taken. `taken` is stripped and case-folded."""
    candidate, number = name, 1
    while candidate.casefold() in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def table_of_columns(columns: Sequence[tuple[pa.Field, Any]]) -> pa.Table:
    """Return a table of these fields and their columns. A field's metadata says what its strings stand for."""
    return pa.Table.from_arrays([column for _, column in columns], schema=pa.schema(field for field, _ in columns))


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    """Append columns. One whose name the table already has gets a free name, so nothing is overwritten."""
    for name, values in columns.items():
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        taken = {other.strip().casefold() for other in table.column_names}
        table = table.append_column(free_name(name, taken), array)
    return table


def beside(table: pa.Table, other: pa.Table) -> pa.Table:
    """Append another table's columns, as `with_columns` does, with what their fields say of them."""
    names = with_columns(table, dict(zip(other.column_names, other.columns, strict=True))).column_names
    fields = (field.with_name(name) for field, name in zip([*table.schema, *other.schema], names, strict=True))
    return table_of_columns(list(zip(fields, [*table.columns, *other.columns], strict=True)))


def texts_of(table: pa.Table, text: Sequence[str]) -> list[str]:
    """Return one string a row: the `text` columns joined by a newline, with nulls as empty strings."""
    if not text:
        return [""] * len(table)
    parts = [unmarked(table.select([name]))[0].cast(pa.large_string()).fill_null("") for name in text]
    newline = pa.scalar("\n", pa.large_string())
    joined = parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, newline)
    return list(joined.to_numpy(zero_copy_only=False))


def text_sizes(table: pa.Table) -> NDArray[np.int64]:
    """Return how many bytes each row has in its columns of text."""
    sizes = np.zeros(len(table), np.int64)
    for column in table.columns:
        if is_text(column.type) and len(column):
            sizes += np.concatenate([_lengths(chunk).fill_null(0).to_numpy() for chunk in column.chunks])
    return sizes


def _lengths(chunk: pa.Array) -> pa.Array:
    coded = pa.types.is_dictionary(chunk.type)
    return pc.binary_length(chunk.dictionary).take(chunk.indices) if coded else pc.binary_length(chunk)


def take_rows(table: pa.Table, positions: NDArray[np.intp]) -> pa.Table:
    """Return the rows at these positions, in this order.

    Arrow's own `take` first joins each column's chunks, which copies the whole table and fails past 2 GiB of text.
    """
    if not len(positions):
        return table.slice(0, 0)
    others = sum(column.nbytes for column in table.columns if not is_text(column.type))
    ends = np.cumsum(text_sizes(table)[positions] + others // len(table))
    if max(table.nbytes, ends[-1]) <= LOT_BYTES:
        return table.take(positions)
    edges = [0, *(np.flatnonzero(np.diff(ends // LOT_BYTES)) + 1), len(positions)]
    batches = table.to_batches()
    starts = np.cumsum([0, *map(len, batches)])

    def lots() -> Iterator[pa.Table]:
        for first, last in pairwise(edges):
            wanted, order = np.unique(positions[first:last], return_inverse=True)
            shares = zip(batches, starts, np.split(wanted, np.searchsorted(wanted, starts[1:-1])), strict=False)
            parts = [batch.take(rows - start) for batch, start, rows in shares if len(rows)]
            yield pa.Table.from_batches(parts).take(order)

    return pa.concat_tables(spilled_tables(lots(), "The rows"))


def concatenated(tables: Sequence[pa.Table], source: str) -> pa.Table:
    """Return the rows of all the tables. A column that some lack is null there."""
    spelt = {field.name for table in tables for field in table.schema if holds_json(field)}
    parts = []
    for table in tables:
        for field in table.schema:
            if field.name in spelt and not holds_json(field) and (is_text(field.type) or pa.types.is_null(field.type)):
                table = marked(table, field.name)
        parts.append(table)
    try:
        whole = pa.concat_tables(parts, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise MaxentError(f"{source}: its parts disagree about a column: {error}. Save them alike.") from error
    return (
        with_notes(whole, (note for table in tables for note in notes_of(table))) if is_from_file(tables[0]) else whole
    )


def with_rows(table: pa.Table, parts: Sequence[Mapping[str, list[Any]]]) -> pa.Table:
    """Return a table with more rows, given as the cells of some of its columns. Cells take their column's type."""

    def column(field: pa.Field, cells: list[Any]) -> tuple[pa.Field, pa.Array]:
        try:
            return field, pa.array(list(map(encoded, cells)) if holds_json(field) else cells).cast(field.type)
        except pa.ArrowException as error:
            raise MaxentError(f"The rows disagree about column '{field.name}': {error}. Save them alike.") from error

    added = (table_of_columns([column(table.field(name), cells) for name, cells in part.items()]) for part in parts)
    return concatenated([table, *added], "The rows")


def spilled_tables(tables: Iterable[pa.Table], source: str) -> list[pa.Table]:
    """Return the same rows, moved a lot at a time to files that are mapped into memory, once there are many."""
    on_disk, lot, size = list[pa.Table](), list[pa.Table](), 0
    for table in tables:
        lot.append(table)
        if (size := size + table.nbytes) > LOT_BYTES:
            whole, sink = concatenated(lot, source), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, whole.schema) as writer:
                writer.write_table(whole)
            (stored,) = spilled(np.frombuffer(sink.getvalue(), np.uint8))
            on_disk.append(pa.ipc.open_stream(pa.py_buffer(stored)).read_all())
            lot, size = [], 0
            del whole, sink
            pa.default_memory_pool().release_unused()
    return on_disk + lot


def too_large(where: str) -> MaxentError:
    """Make the error for a document that is larger than the limit."""
    return MaxentError(
        f"{where}: a document is larger than the limit of {limits.DOCUMENT_BYTES / 2**20:g} MiB. "
        "Split it, or check that the format is right."
    )


def check_document_sizes(table: pa.Table, source: str, first_row: int) -> None:
    """Refuse a table that has a document larger than the limit, naming its row."""
    for column in table.columns:
        if column.type in (pa.string(), pa.large_string()) and column.nbytes > limits.DOCUMENT_BYTES:
            row = pc.index(pc.greater(pc.binary_length(column), limits.DOCUMENT_BYTES), True).as_py()
            if row >= 0:
                raise too_large(f"{source}, row {first_row + row}")
