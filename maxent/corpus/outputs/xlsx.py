"""Excel workbooks, written a row at a time. Text is always a string cell, so none is run as a formula."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

import pyarrow as pa

from maxent._util.files import scratch
from maxent.corpus.outputs.writer import OUTPUTS, Output, Write, as_strings
from maxent.corpus.tables.arrow import NUMBER
from maxent.corpus.tables.json_cells import JsonNumber, as_typed, decoded, holds_json
from maxent.corpus.tables.sheet_cells import sheet_values
from maxent.errors import MaxentError

ROWS, COLUMNS, CELL_LENGTH = 1_048_576, 16_384, 32_767
_DIGITS = 15
_TIME_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_FIRST_YEAR = 1900


def _number(cell: str) -> float | str:
    """Return the number that a cell spells, if Excel can hold it. A long id would lose its last digits."""
    exact = re.fullmatch(NUMBER, cell) and not (cell.lstrip("-").isdecimal() and len(cell.lstrip("-")) > _DIGITS)
    return float(cell) if exact and math.isfinite(float(cell)) else cell


def _from_json(value: Any) -> Any:
    return (
        value if isinstance(value, bool) else _number(str(value)) if isinstance(value, JsonNumber) else as_typed(value)
    )


def _cells(field: pa.Field, column: pa.ChunkedArray) -> list[Any]:
    if values := sheet_values(field, column):
        return values
    if holds_json(field):
        return [_from_json(decoded(cell)) for cell in column.to_pylist()]
    if pa.types.is_boolean(field.type) or pa.types.is_date(field.type):
        return list(column.to_pylist())
    # A sheet has no time zones, so a time that has one stays text.
    if pa.types.is_timestamp(field.type) and field.type.tz is None:
        return list(column.cast(pa.timestamp("us"), safe=False).to_pylist())
    cells = as_strings(column).to_pylist()
    return list(map(_number, cells) if pa.types.is_integer(field.type) or pa.types.is_floating(field.type) else cells)


@dataclass
class _Sheet:
    worksheet: Any
    name: str
    time_formats: dict[type, Any]
    row: int = 0

    def write(self, table: pa.Table) -> None:
        if self.row + len(table) > ROWS:
            raise self.past_limit(f"a sheet holds at most {ROWS:,} rows")
        for cells in zip(*map(_cells, table.schema, table.columns), strict=True):
            self.write_row(cells)

    def write_row(self, cells: Sequence[Any]) -> None:
        if len(cells) > COLUMNS:
            raise self.past_limit(f"a sheet holds at most {COLUMNS:,} columns")
        for column, cell in enumerate(cells):
            if isinstance(cell, bool | float):
                self.worksheet.write(self.row, column, cell)
            elif type(cell) in self.time_formats and getattr(cell, "year", _FIRST_YEAR) >= _FIRST_YEAR:
                self.worksheet.write_datetime(self.row, column, cell, self.time_formats[type(cell)])
            elif cell:
                self._write_text(column, str(cell))
        self.row += 1

    def _write_text(self, column: int, text: str) -> None:
        too_long = len(text) > CELL_LENGTH // 2 and len(text.encode("utf-16-le")) > 2 * CELL_LENGTH
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup, and copy it into the sheet's XML unescaped.
            failed = self.worksheet.write_rich_string(self.row, column, text[0], text[1], text[2:])
        else:
            failed = self.worksheet.write_string(self.row, column, text)
        if too_long or failed:
            raise self.past_limit(f"row {self.row} has a cell of more than {CELL_LENGTH:,} characters, Excel's limit")

    def past_limit(self, problem: str) -> MaxentError:
        return MaxentError(f"{self.name}: {problem}. Nothing was written. Use .csv, .jsonl or .parquet.")


@contextmanager
def _open(stream: IO[bytes], schema: pa.Schema, name: str) -> Iterator[Write]:
    import xlsxwriter

    with scratch(Path(mkdtemp())) as folder:
        book = xlsxwriter.Workbook(stream, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        time_formats = {kind: book.add_format({"num_format": shown}) for kind, shown in _TIME_FORMATS.items()}
        sheet = _Sheet(book.add_worksheet(), name, time_formats)
        try:
            sheet.write_row(schema.names)
            yield sheet.write
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.worksheet.row_data_fh.close()


OUTPUTS.register(Output("xlsx", _open, (".xlsx",), compressed=True))
