"""Operations on Arrow tables, and what a reader records in their metadata."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent import limits
from maxent.errors import MaxentError
from maxent.spill import spilled

BATCH_ROWS = 65_536
LOT_BYTES = 2**27
BATCH_BYTES = 8 * 2**20
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

# Field metadata for a column of strings whose cells (ALL or SOME of them) spell JSON numbers, lists and so on.
JSON_CELLS, ALL, SOME = b"maxent.json", b"all", b"some"
_NOTES = b"maxent.notes"


def with_notes(table: pa.Table, notes: Iterable[str]) -> pa.Table:
    """Mark a table as read from a file, and attach sentences about how."""
    return table.replace_schema_metadata({_NOTES: json.dumps(list(dict.fromkeys(notes)))})


def notes_of(table: pa.Table) -> tuple[str, ...]:
    """What the reader has to say about a table, such as its file's encoding."""
    return tuple(json.loads((table.schema.metadata or {}).get(_NOTES, "[]")))


def is_from_file(table: pa.Table) -> bool:
    return _NOTES in (table.schema.metadata or {})


def json_cells(field: pa.Field) -> bytes | None:
    return (field.metadata or {}).get(JSON_CELLS)


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, or else the first of name_2, name_3, … that is not taken. `taken` is stripped and case-folded."""
    candidate, number = name, 1
    while candidate.casefold() in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    """Append columns. One whose name the table already has gets a free name, so nothing is overwritten."""
    for name, values in columns.items():
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
        taken = {other.strip().casefold() for other in table.column_names}
        table = table.append_column(free_name(name, taken), array)
    return table


def texts_of(table: pa.Table, text: Sequence[str]) -> list[str]:
    """One string a row: the `text` columns joined by a newline, with nulls as empty strings."""
    if not text:
        return [""] * len(table)
    parts = [table[name].cast(pa.large_string()).fill_null("") for name in text]
    newline = pa.scalar("\n", pa.large_string())
    joined = parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, newline)
    return list(joined.to_numpy(zero_copy_only=False))


def concatenated(tables: Sequence[pa.Table], source: str) -> pa.Table:
    """The rows of all the tables. A column that some lack is null there."""
    try:
        whole = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise MaxentError(f"{source}: its parts disagree about a column: {error}. Save them alike.") from error
    marks_of = defaultdict(set)
    for table in tables:
        for field in table.schema:
            marks_of[field.name].add(json_cells(field))
    fields = []
    for field in whole.schema:
        marks = marks_of[field.name]
        mark = marks.pop() if len(marks) == 1 else SOME
        fields.append(field.with_metadata({JSON_CELLS: mark}) if mark else field)
    whole = pa.Table.from_arrays(whole.columns, schema=pa.schema(fields))
    return (
        with_notes(whole, (note for table in tables for note in notes_of(table))) if is_from_file(tables[0]) else whole
    )


def held(tables: Iterable[pa.Table], source: str) -> list[pa.Table]:
    """The same rows, moved a lot at a time to files that are mapped into memory, once there are many."""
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
    return MaxentError(
        f"{where}: a document is larger than the limit of {limits.DOCUMENT_BYTES / 2**20:g} MiB. "
        "Split it, or check that the format is right."
    )


def check_document_sizes(table: pa.Table, source: str, first_row: int) -> None:
    for column in table.columns:
        if column.type in (pa.string(), pa.large_string()) and column.nbytes > limits.DOCUMENT_BYTES:
            row = pc.index(pc.greater(pc.binary_length(column), limits.DOCUMENT_BYTES), True).as_py()
            if row >= 0:
                raise too_large(f"{source}, row {first_row + row}")
