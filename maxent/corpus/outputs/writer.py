"""Writing tables, a batch at a time, to a file that appears whole or not at all."""

import gzip
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from maxent._util.files import replacing
from maxent._util.registry import Registry
from maxent.corpus.tables.arrow import NUMBER
from maxent.corpus.tables.json_cells import unmarked
from maxent.errors import MaxentError, listed, suggestion

Write = Callable[[pa.Table], None]
_FORMULA = r"^\s*[=+\-@＝＋－＠]"
_HARMLESS = rf"^\s*({NUMBER}%?|[+-]?\d[\d,.]*|[=+\-@])\s*$"


@dataclass(frozen=True)
class Output:
    """A format in which tables can be written."""

    name: str
    open: Callable[[IO[bytes], pa.Schema, str], AbstractContextManager[Write]]
    """Given a stream, the first table's schema and a name for messages, yields the function that writes a table."""
    suffixes: tuple[str, ...]
    runs_formulas: bool = False
    """Whether a spreadsheet that opens the file takes text such as =1+1 for a formula."""
    fixed_columns: bool = True
    """Whether every table must have the columns of the first."""
    compressed: bool = False
    """Whether the format compresses itself, so that its readers would not take it inside a .gz."""


OUTPUTS = Registry[Output](str(__package__))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(column: pa.ChunkedArray) -> list[str]:
    """Return each cell in JSON, which has no NaN or infinity: they become null."""
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    if pa.types.is_map(column.type):
        return [encode(cell and _finite(dict(cell)) if cell != [] else {}) for cell in column.to_pylist()]
    return [encode(_finite(cell)) for cell in column.to_pylist()]


def as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return each cell as text, with lists and maps in JSON and nulls as empty strings."""
    if pa.types.is_nested(column.type):
        column = pc.if_else(column.is_null(), "", pa.chunked_array([as_json(column)], pa.string()))
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        return pa.chunked_array([["" if cell is None else str(cell) for cell in column.to_pylist()]], pa.string())


def escape_formulas(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """Put an apostrophe before each string that a spreadsheet would run, and count them."""
    risky = pc.match_substring_regex(column, _FORMULA)
    if not pc.any(risky).as_py():
        return column, 0
    risky = pc.and_not(risky, pc.match_substring_regex(column, _HARMLESS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column), pc.sum(risky).as_py()


class TableWriter:
    """One output to which tables are appended. `rows` counts what it wrote, and `escaped` the formula-like cells."""

    def __init__(self, output: Output, stream: IO[bytes], name: str, raw: bool, stack: ExitStack) -> None:
        self.rows = self.escaped = 0
        self._output, self._stream, self._name, self._raw, self._stack = output, stream, name, raw, stack
        self._schema: pa.Schema | None = None
        self._write: Write | None = None

    def write(self, table: pa.Table) -> None:
        """Append a table's rows."""
        if self._schema is None:
            self._schema = table.schema
        elif self._output.fixed_columns:
            table = self._conformed(table, self._schema)
        if self._output.runs_formulas:
            table = pa.table([self._text(column) for column in unmarked(table).columns], table.column_names)
        if self._write is None:
            schema = table.schema
            if self._output.runs_formulas:
                schema = pa.schema((name, pa.string()) for name in self._text(pa.array(schema.names)).to_pylist())
            self._write = self._stack.enter_context(self._output.open(self._stream, schema, self._name))
        self._write(table)
        self._stream.flush()
        self.rows += len(table)

    def _text(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        text = as_strings(column)
        if not self._raw and not pa.types.is_floating(column.type):
            text, count = escape_formulas(text)
            self.escaped += count
        return text

    def _conformed(self, table: pa.Table, first: pa.Schema) -> pa.Table:
        if new := [name for name in table.column_names if name not in first.names]:
            raise MaxentError(
                f"{self._name}: column {listed(new)} first appears after row {self.rows:,}, when the columns are "
                "already fixed. Write .jsonl, or give the first row of the input every column."
            )
        for field in first:
            if field.name not in table.column_names:
                table = table.append_column(field, pa.nulls(len(table), field.type))
        return table.select(first.names)


def output_for(path: Path | None, format: str | None = None) -> Output:
    """Return the format that is named, else the one that the path's ending shows, else CSV for standard output."""
    if format is not None or path is None:
        output = OUTPUTS.get((format or "csv").lower())
        if output is None:
            raise MaxentError(f"Cannot write the format '{format}'. {suggestion(format, OUTPUTS)}")
    else:
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        output = next((each for each in OUTPUTS.values() if suffix in each.suffixes), None)
        if output is None:
            endings = ", ".join(each.suffixes[0] for each in OUTPUTS.values())
            raise MaxentError(f"{path}: cannot tell which format to write. End the name with one of {endings}.")
    if output.compressed and path and path.suffix.lower() == ".gz":
        raise MaxentError(f"{path}: {output.name} is compressed already. Leave out the .gz.")
    return output


@contextmanager
def table_writer(
    path: str | os.PathLike[str] | None, *, format: str | None = None, raw: bool = False
) -> Iterator[TableWriter]:
    """Write tables to `path`, in the format that its name or `format` gives, or as CSV to standard output.

    `raw` leaves text that looks like a formula unescaped in CSV and TSV.
    """
    target = None if path is None else Path(path)
    output = output_for(target, format)
    with ExitStack() as stack:
        stream: IO[bytes]
        if target is None:
            sys.stdout.flush()
            stream = sys.stdout.buffer
        else:
            stream = stack.enter_context(stack.enter_context(replacing(target)).open("wb"))
            if target.suffix.lower() == ".gz":
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(target.stem, "wb", 6, stream, mtime=0)))
        yield TableWriter(output, stream, str(target or "standard output"), raw, stack)
