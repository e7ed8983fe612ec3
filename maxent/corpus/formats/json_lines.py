"""JSON Lines: an object a line."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.json

from maxent.corpus.files import Block, DataFile, line_count
from maxent.corpus.formats import Format
from maxent.corpus.messages import warn_skipped
from maxent.corpus.options import Reading
from maxent.corpus.records import as_record, parse_json, table_of_records
from maxent.errors import MaxentError


def _all_strings(block: Block, keys: list[str]) -> pa.Table | None:
    """The block as pyarrow reads it, if every line is an object of strings under these keys."""
    schema = pa.schema(dict.fromkeys(keys, pa.string()))
    with suppress(pa.ArrowInvalid):
        options = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(block.data), parse_options=options)
        table.validate(full=True)
        if len(table) == line_count(block.data) + (not block.data.endswith((b"\n", b"\r"))):
            return table
    return None


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    keys = list(first_object(file))
    blank = 0
    for block in file.blocks():
        table = _all_strings(block, keys) if keys else None
        if table is None:
            lines = block.data.splitlines()
            records = [
                as_record(parse_json(line.decode(), file.name, number), f"{file.name}:{number}")
                for number, line in enumerate(lines, block.line)
                if line.strip()
            ]
            blank += len(lines) - len(records)
            table = table_of_records(records, file.name)
        yield table
    warn_skipped(file.name, blank, "empty line")


def first_object(file: DataFile) -> dict[str, object]:
    for line in file.head[:1]:
        with suppress(MaxentError):
            if isinstance(value := parse_json(line, file.name), dict):
                return value
    return {}


def recognises(file: DataFile, reading: Reading) -> bool:
    return file.head[0].lstrip().startswith('{"') or bool(first_object(file))


FORMATS = (Format("jsonl", read, (".jsonl", ".ndjson"), recognises=recognises),)
