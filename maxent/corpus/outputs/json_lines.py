"""JSON Lines. Numbers, lists and objects that were read from JSON are written as they were typed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from maxent.corpus.outputs.writer import OUTPUTS, Output, Write, as_json
from maxent.corpus.tables.json_cells import decoded, holds_json, json_spelling
from maxent.corpus.tables.sheet_cells import as_shown, sheet_values


def _from_sheet(value: object) -> str:
    return as_shown(value) if isinstance(value, float) else json_spelling(None if value == "" else value)


def _members(field: pa.Field, column: pa.ChunkedArray) -> list[str]:
    key = json.dumps(field.name, ensure_ascii=False)
    if holds_json(field):
        cells = [json_spelling(decoded(cell)) for cell in column.to_pylist()]
    elif values := sheet_values(field, column):
        cells = list(map(_from_sheet, values))
    else:
        cells = as_json(column)
    return [f"{key}: {cell}" for cell in cells]


@contextmanager
def _open(stream: IO[bytes], schema: pa.Schema, name: str) -> Iterator[Write]:
    def write(table: pa.Table) -> None:
        rows = zip(*map(_members, table.schema, table.columns), strict=True)
        stream.write("".join(f"{{{', '.join(row)}}}\n" for row in rows).encode())

    yield write


OUTPUTS.register(Output("jsonl", _open, (".jsonl", ".ndjson"), fixed_columns=False))
