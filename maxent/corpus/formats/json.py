"""JSON Lines, and JSON as one document."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.json

from maxent.corpus.files import Chunk, DataFile, lines_in
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.formats.json_rows import OPTIONS, RowReader, tables_in
from maxent.corpus.options import Reading
from maxent.corpus.split_names import refuse_split
from maxent.corpus.tables.records import parse_json
from maxent.errors import MaxentError, warn_skipped


def _all_strings(chunk: Chunk, keys: list[str]) -> pa.Table | None:
    """The chunk as pyarrow reads it, if every line is an object of strings under these keys."""
    schema = pa.schema(dict.fromkeys(keys, pa.string()))
    with suppress(pa.ArrowInvalid):
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(chunk.data), parse_options=options)
        table.validate(full=True)
        if len(table) == lines_in(chunk.data):
            return table
    return None


def read_json_lines(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read JSON Lines: an object or an array a line."""
    refuse_split(reading, file.name)
    first, reader = first_row(file), RowReader(file, reading, ":")
    # One array of objects is often saved as .jsonl.
    if re.match(rb"\s*\[\s*\{", file.first.data) and (first is None or len(file.head) == 1):
        yield from tables_in(parse_json(file.text(), file.name), file, reading)
        return
    keys = list(first) if isinstance(first, dict) and reading.header is None and reading.columns is None else []
    blank = 0
    for chunk in file.chunks():
        table = _all_strings(chunk, keys) if keys else None
        if table is None:
            lines = chunk.data.splitlines()
            filled = {number: line for number, line in enumerate(lines, chunk.line) if line.strip()}
            blank += len(lines) - len(filled)
            table = reader.table([parse_json(line.decode(), file.name, at) for at, line in filled.items()], filled)
        yield table
    warn_skipped(file.name, blank, "empty line")


def first_row(file: DataFile) -> dict[str, object] | list[object] | None:
    """The object or array that the first line is by itself, if it is one."""
    for line in file.head[:1]:
        with suppress(MaxentError):
            if isinstance(value := parse_json(line, file.name), dict | list):
                return value
    return None


def is_json_lines(file: DataFile, reading: Reading) -> bool:
    return file.head[0].lstrip().startswith('{"') or len(first_row(file) or ()) > 1


FORMATS.register(
    Format("jsonl", read_json_lines, (".jsonl", ".ndjson"), ("encoding", "header", "columns"), is_json_lines)
)


def read_json(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read JSON: one document, with its rows in an array or in another shape that `json_rows` knows."""
    # JSON Lines is often saved as .json.
    if not file.head or (len(file.head) > 1 and first_row(file)):
        return read_json_lines(file, reading)
    return tables_in(parse_json(file.text(), file.name), file, reading)


def is_json(file: DataFile, reading: Reading) -> bool:
    return bool(re.match(rb'\s*(\[\s*[\[{]\s*"|\{\s*[\r\n]\s*")', file.first.data[:200]))


FORMATS.register(Format("json", read_json, (".json",), OPTIONS, is_json))
