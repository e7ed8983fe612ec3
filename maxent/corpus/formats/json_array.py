"""JSON: an array of objects, which may be the one array in an object."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from maxent.corpus.files import DataFile
from maxent.corpus.formats import Format, json_lines
from maxent.corpus.options import Reading
from maxent.corpus.records import as_record, parse_json, table_of_records
from maxent.corpus.tables import BATCH_ROWS
from maxent.errors import MaxentError


def _rows_in(value: Any, source: str) -> list[Any]:
    if isinstance(value, list):
        return value
    items = list(value.values()) if isinstance(value, dict) else []
    arrays = [item for item in items if isinstance(item, list) and item and isinstance(item[0], dict)]
    if len(arrays) == 1:
        return arrays[0]
    if not arrays and any(type(item) is str for item in items):
        return [value]
    raise MaxentError(
        f"{source}: expected one array of objects, one for each row. From pandas, save with orient='records'."
    )


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    # JSON Lines is often saved as .json.
    if not file.head or (len(file.head) > 1 and json_lines.first_object(file)):
        yield from json_lines.read(file, reading)
        return
    rows = _rows_in(parse_json(file.text(), file.name), file.name)
    for start in range(0, len(rows), BATCH_ROWS):
        numbered = enumerate(rows[start : start + BATCH_ROWS], start + 1)
        yield table_of_records([as_record(row, f"{file.name}, row {number}") for number, row in numbered], file.name)


def recognises(file: DataFile, reading: Reading) -> bool:
    return b"".join(file.first.data[:200].split()).startswith(b'[{"')


FORMATS = (Format("json", read, (".json",), recognises=recognises),)
