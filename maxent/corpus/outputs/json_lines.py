"""JSON Lines. Numbers, lists and objects that were read from JSON are written as they were typed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from maxent.corpus.cells import as_json
from maxent.corpus.outputs import Output, Write
from maxent.corpus.tables import ALL, json_cells


def _members(field: pa.Field, column: pa.ChunkedArray) -> list[str]:
    key = json.dumps(field.name, ensure_ascii=False)
    cells = column.to_pylist() if json_cells(field) == ALL else as_json(column)
    return [f"{key}: {cell or 'null'}" for cell in cells]


@contextmanager
def _open(stream: IO[bytes], schema: pa.Schema, name: str) -> Iterator[Write]:
    def write(table: pa.Table) -> None:
        rows = zip(*map(_members, table.schema, table.columns), strict=True)
        stream.write("".join(f"{{{', '.join(row)}}}\n" for row in rows).encode())

    yield write


FORMATS = (Output("jsonl", _open, (".jsonl", ".ndjson"), fixed_columns=False),)
