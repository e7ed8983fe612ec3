"""JSON values kept in a column of strings, so that the label 1.10 stays apart from 1.1 and a column may mix types.

A column that holds anything but strings is marked. There, a value that is no string is spelt in JSON, and so is a
string that could be mistaken for such a value. Every other string stands as it is.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

MARK = {b"maxent.json": b"true"}
JSON_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_SPELT = re.compile(rf'(?s:["\[{{].*)|true|false|{JSON_NUMBER}')


class JsonNumber(str):
    """A JSON number, as it was typed."""


_EXACT = json.JSONDecoder(parse_int=JsonNumber, parse_float=JsonNumber)


def holds_json(field: pa.Field) -> bool:
    return MARK.items() <= (field.metadata or {}).items()


def json_spelling(value: Any) -> str:
    """Return a value in JSON, with its numbers as they were typed."""
    if isinstance(value, JsonNumber):
        return value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(json_spelling, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json_spelling(key)}: {json_spelling(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)


def as_typed(value: Any) -> str:
    """Return a value as a cell of a CSV file would have it: a string as it is, and null as nothing."""
    return "" if value is None else str(value) if isinstance(value, str) else json_spelling(value)


def encoded(value: Any) -> str | None:
    """Return the cell that stands for a value in a marked column."""
    return value if value is None or (type(value) is str and not _SPELT.fullmatch(value)) else json_spelling(value)


def decoded(cell: str | None) -> Any:
    """Return the value that a cell of a marked column stands for, with each number as a `JsonNumber`."""
    return _EXACT.decode(cell) if cell and _SPELT.fullmatch(cell) else cell


def as_python(cell: str | None) -> Any:
    """Return the value that a cell of a marked column stands for, as `json.loads` would have given it."""
    try:
        return json.loads(cell) if cell and _SPELT.fullmatch(cell) else cell
    except ValueError:
        # Python refuses to convert an integer of thousands of digits.
        return decoded(cell)


def values_of(table: pa.Table, name: str) -> list[Any]:
    """Return a column's values, with dicts for JSON's objects and for Arrow's structs and maps alike."""
    cells: list[Any] = table[name].to_pylist(maps_as_pydicts="lossy")
    return list(map(decoded, cells)) if holds_json(table.field(name)) else cells


def _rewritten(column: pa.ChunkedArray, pattern: str, rewrite: Callable[[str], Any]) -> pa.ChunkedArray:
    chunks = []
    for chunk in column.chunks:
        found = pc.match_substring_regex(chunk, pattern).fill_null(False)
        cells = list(map(rewrite, chunk.filter(found).to_pylist()))
        chunks.append(pc.replace_with_mask(chunk, found, pa.array(cells, chunk.type)) if cells else chunk)
    return pa.chunked_array(chunks, column.type)


def marked(table: pa.Table, name: str) -> pa.Table:
    """Return the table with a column of plain strings encoded, so that it can join the marked column of another."""
    column = _rewritten(table[name].cast(pa.string()), f"^(?:{_SPELT.pattern})$", json_spelling)
    return table.set_column(table.column_names.index(name), pa.field(name, pa.string(), metadata=MARK), column)


def unmarked(table: pa.Table) -> pa.Table:
    """Return the table with every JSON value as plain text: strings as they are, and the rest as it was typed."""
    for position, field in enumerate(table.schema):
        if holds_json(field):
            table = table.set_column(position, field.remove_metadata(), _rewritten(table[position], '^"', decoded))
    return table
