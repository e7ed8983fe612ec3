"""JSON Lines and JSON, and where the rows are in a document of JSON or YAML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.json

from maxent.corpus.files import Chunk, DataFile, lines_in
from maxent.corpus.formats import FORMATS, Format, refuse_unused
from maxent.corpus.formats.grid import SAMPLE_ROWS, find_layout, known_names
from maxent.corpus.options import Reading
from maxent.corpus.split_names import chosen_split, refuse_split, split_called, split_in
from maxent.corpus.tables.arrow import BATCH_ROWS, folded_name
from maxent.corpus.tables.columns import LABEL_NAMES, TEXT_NAMES, is_prose
from maxent.corpus.tables.json_cells import as_typed
from maxent.corpus.tables.records import parse_json, table_of_records
from maxent.corpus.tools import rasa
from maxent.errors import MaxentError, counted, warn_skipped

OPTIONS = ("encoding", "header", "columns", "split")
_DEEPEST = 4
_GROUP_NAMES, _GROUP_LISTS = (*LABEL_NAMES, "name"), ("patterns", "examples", "utterances", "samples", "phrases")


def _has_text(row: Any, depth: int = 1) -> bool:
    """Return whether a row, or an object that it wraps, has a text under a usual name."""
    return isinstance(row, dict) and any(
        (isinstance(value, str) and folded_name(key) in TEXT_NAMES) or (depth and _has_text(value, depth - 1))
        for key, value in row.items()
    )


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _tables_in(document: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Yield the arrays of objects or of arrays in a document, by their dotted paths."""
    for key, value in document.items():
        if _is_table(value):
            yield key, value
        elif isinstance(value, dict) and depth < _DEEPEST:
            yield from ((f"{key}.{path}", rows) for path, rows in _tables_in(value, depth + 1))


def _is_one_row(document: dict[str, Any]) -> bool:
    """Return whether a document is a row with lists of its own, as a tool's file for one task or conversation is."""
    task = isinstance(document.get("data"), dict) and "annotations" in document
    turns = document.get("messages")
    return isinstance(document.get("text"), str) or task or (_is_table(turns) and "role" in document["messages"][0])


def _from_columns(document: dict[str, Any], reading: Reading) -> list[Any] | None:
    """Return the rows of a document that has a list or mapping for each column, or a list of texts for each label."""
    values = list(document.values())
    named = known_names(list(document), reading) > 0
    if values and all(isinstance(value, dict) for value in values):
        if all(_has_text(value, depth=0) for value in values):
            return values
        if named and all(value.keys() == values[0].keys() for value in values):
            return [{name: cells[key] for name, cells in document.items()} for key in values[0]]
    if values and all(isinstance(value, list) for value in values):
        texts = [all(type(cell) is str for cell in cells) and is_prose(cells) for cells in values]
        if named and len(set(map(len, values))) == 1 and (len(values) == 1 or not all(texts)):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if not named and len(values) > 1 and sum(texts) > len(texts) / 2 and not any(map(_is_table, values)):
            return [{"text": text, "label": label} for label, cells in document.items() for text in cells]
    return None


def _ungrouped(rows: list[Any]) -> list[Any]:
    """Return a row for each text, where a chatbot's file has one for each label, such as {"tag": …, "patterns":
    […]}."""
    first = rows[0] if rows and isinstance(rows[0], dict) else {}
    name = next((key for key in _GROUP_NAMES if isinstance(first.get(key), str)), None)
    lists = (*_GROUP_LISTS, "text") if "responses" in first else _GROUP_LISTS
    texts = next((key for key in lists if isinstance(first.get(key), list)), None)
    if name is None or texts is None or isinstance(first.get("text"), str):
        return rows
    if not all(isinstance(row, dict) and isinstance(row.get(texts, []), list) for row in rows):
        return rows
    found = ((text, row.get(name)) for row in rows for text in row.get(texts, []))
    return [(text if isinstance(text, dict) else {"text": text}) | {"label": label} for text, label in found]


def _splits_in(document: dict[str, Any], reading: Reading) -> dict[str, Any]:
    parts = {key: value for key, value in document.items() if isinstance(value, dict | list)}
    if parts and all(map(split_called, parts)):
        return parts
    tables = dict(_tables_in(document))
    if any(split_in(path) for path in tables) or reading.split is not None:
        return tables
    with_text = {path: rows for path, rows in tables.items() if _has_text(rows[0])}
    return with_text if len(with_text) > 1 else tables if len(tables) > 1 and not with_text else {}


def rows_in(document: Any, reading: Reading, source: str) -> list[Any]:
    """Return the rows of a whole document, from the split that is wanted if it has several."""
    if isinstance(document, dict) and not rasa.is_rasa(document) and not _is_one_row(document):
        if (columns := _from_columns(document, reading)) is not None and not all(map(split_called, document)):
            document = columns
        elif splits := _splits_in(document, reading):
            return rows_in(splits[chosen_split(splits, reading, source)], replace(reading, split=None), source)
    refuse_split(reading, source)
    if isinstance(document, list):
        return _ungrouped(document)
    if isinstance(document, dict):
        if rasa.is_rasa(document):
            return rasa.examples_in(document, source)
        if _is_one_row(document):
            return [document]
        if isinstance(names := document.get("columns"), list) and _is_table(document.get("data")):
            return [dict(zip(map(as_typed, names), row, strict=False)) for row in document["data"]]
        if tables := [rows for _, rows in _tables_in(document)]:
            return _ungrouped(next((rows for rows in tables if _has_text(rows[0])), tables[0]))
        if any(type(value) is str for value in document.values()):
            return [document]
    raise MaxentError(f'{source}: found no rows. Save an array of objects, such as [{{"text": "…", "label": "…"}}].')


class RowReader:
    """A maker of tables from one file's rows, which are objects, texts or arrays. The first rows settle the columns."""

    def __init__(self, file: DataFile, reading: Reading, place: str) -> None:
        """`place` goes between the file's name and a row's number in messages."""
        self._file, self._reading, self._place = file, reading, place
        self._names: list[str] | None = None

    def table(self, rows: Sequence[Any], numbers: Iterable[int]) -> pa.Table:
        """Make a table of some rows, whose `numbers` in the file serve for messages."""
        numbered = list(zip(rows, numbers, strict=False))
        if self._names is None and rows:
            del numbered[: self._settle(rows)]
        return table_of_records(
            [row if type(row) is dict else self._record(row, n) for row, n in numbered], self._file.name
        )

    def _settle(self, rows: Sequence[Any]) -> int:
        """Name the columns, and say how many rows are above the data."""
        if not isinstance(rows[0], list):
            refuse_unused(self._reading, ("format", "encoding", "split"), self._file.name, "rows that are objects")
            self._names = []
            return 0
        sample = [list(map(as_typed, row if isinstance(row, list) else [row])) for row in rows[:SAMPLE_ROWS]]
        layout = find_layout(sample, self._reading, self._file)
        self._names = layout.names
        return layout.start

    def _record(self, row: Any, number: int) -> dict[str, Any]:
        where, names = f"{self._file.name}{self._place}{number}", self._names or []
        if type(row) is str and not names:
            return {"text": row}
        if not names:
            raise MaxentError(f'{where}: a row must be an object, such as {{"text": "…", "label": "…"}}.')
        if not isinstance(row, list) or len(row) != len(names):
            raise MaxentError(f"{where}: this row is not an array of {counted(len(names), 'item')}, as the others are.")
        return dict(zip(names, row, strict=True))


def tables_in(document: Any, file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Yield the rows of a whole document, as tables of bounded size."""
    rows, reader = rows_in(document, reading, file.name), RowReader(file, reading, ", row ")
    for start in range(0, len(rows), BATCH_ROWS):
        yield reader.table(rows[start : start + BATCH_ROWS], range(start + 1, len(rows) + 1))


def _all_strings(chunk: Chunk, keys: list[str]) -> pa.Table | None:
    """Return the chunk as pyarrow reads it, if every line is an object of strings under these keys."""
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
    """Return the object or array that the first line is by itself, if it is one."""
    for line in file.head[:1]:
        with suppress(MaxentError):
            if isinstance(value := parse_json(line, file.name), dict | list):
                return value
    return None


def is_json_lines(file: DataFile, reading: Reading) -> bool:
    """Return whether a file starts as JSON Lines does."""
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
    """Return whether a file starts as a JSON document of rows does."""
    return bool(re.match(rb'\s*(\[\s*[\[{]\s*"|\{\s*[\r\n]\s*")', file.first.data[:200]))


FORMATS.register(Format("json", read_json, (".json",), OPTIONS, is_json))
