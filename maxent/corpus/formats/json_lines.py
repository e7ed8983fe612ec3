"""JSON Lines: an object or an array a line."""

import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.json

from maxent.corpus.files import Block, DataFile, lines_in
from maxent.corpus.formats import Format
from maxent.corpus.json_rows import RowReader, tables_in
from maxent.corpus.messages import warn_skipped
from maxent.corpus.options import Reading
from maxent.corpus.records import parse_json
from maxent.corpus.split_names import refuse_split
from maxent.errors import MaxentError


def _all_strings(block: Block, keys: list[str]) -> pa.Table | None:
    """The block as pyarrow reads it, if every line is an object of strings under these keys."""
    schema = pa.schema(dict.fromkeys(keys, pa.string()))
    with suppress(pa.ArrowInvalid):
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(block.data), parse_options=options)
        table.validate(full=True)
        if len(table) == lines_in(block.data):
            return table
    return None


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    refuse_split(reading, file.name)
    first, reader = first_row(file), RowReader(file, reading, ":")
    # One array of objects is often saved as .jsonl.
    if re.match(rb"\s*\[\s*\{", file.first.data) and (first is None or len(file.head) == 1):
        yield from tables_in(parse_json(file.text(), file.name), file, reading)
        return
    keys = list(first) if isinstance(first, dict) and reading.header is None and reading.columns is None else []
    blank = 0
    for block in file.blocks():
        table = _all_strings(block, keys) if keys else None
        if table is None:
            lines = block.data.splitlines()
            filled = {number: line for number, line in enumerate(lines, block.line) if line.strip()}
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


def recognises(file: DataFile, reading: Reading) -> bool:
    return file.head[0].lstrip().startswith('{"') or len(first_row(file) or ()) > 1


FORMATS = (Format("jsonl", read, (".jsonl", ".ndjson"), ("encoding", "header", "columns"), recognises),)
