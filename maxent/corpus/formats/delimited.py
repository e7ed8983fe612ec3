"""CSV and TSV. pyarrow reads regular chunks; the csv module reads the rest, and can name the line of a fault."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from maxent import limits
from maxent.corpus.files import Chunk, DataFile, line_count, lines_in
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.formats.dialect import QUOTE, Dialect, find_dialect, quotes_are_text, scan_quotes, swallowing_cell
from maxent.corpus.formats.grid import (
    SAMPLE_ROWS,
    Layout,
    filled_cells,
    find_layout,
    known_names,
    table_of,
    tidied,
    usual_width,
)
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import too_large
from maxent.corpus.tables.columns import is_categorical
from maxent.errors import MaxentError, counted, listed, warn

_SEPARATOR_LINE = re.compile(rb'"?sep=([^\r\n])"?[,;\t ]*(\r\n?|\n)', re.IGNORECASE)
_SAMPLE_BYTES = 2**18
_QUOTE_ADVICE = 'A cell that starts with " must end with one, and a " inside it must be doubled.'


@dataclass
class _Parser:
    source: str
    dialect: Dialect
    layout: Layout
    quotes_in_doubt: bool
    cells_span_lines: bool = False
    short_rows: int = 0
    short_lines: list[int] = field(default_factory=list)

    def tables(self, chunks: Iterator[Chunk]) -> Iterator[pa.Table]:
        rest, rest_line = b"", 0
        for data, line, last in chunks:
            chunk = Chunk(rest + data, rest_line if rest else line, last)
            unsettled = self.quotes_in_doubt and not self.cells_span_lines
            if unsettled and quotes_are_text(chunk, self.dialect, len(self.layout.names)):
                self.dialect = self.dialect._replace(quoted=False)
            table, end = self._regular(chunk) or self._irregular(chunk)
            if self.quotes_in_doubt and QUOTE in chunk.data and len(table) < lines_in(chunk.data[:end]):
                self.cells_span_lines = True
                self._refuse_merged_rows(table, chunk)
            if rest := chunk.data[end:]:
                rest_line = chunk.line + line_count(chunk.data[:end])
            if len(rest) > limits.DOCUMENT_BYTES:
                raise MaxentError(f"{too_large(f'{self.source}:{rest_line}')} {_QUOTE_ADVICE}")
            yield table
        if self.short_rows:
            warn(
                f"{self.source}: found {counted(self.short_rows, 'row')} with too few cells, and took the rest "
                f"as empty. See line {listed(self.short_lines)}."
            )

    def _refuse_merged_rows(self, table: pa.Table, chunk: Chunk) -> None:
        if text := swallowing_cell(table, self.dialect.separator, self.dialect.padded):
            start = max(chunk.data.find(QUOTE + text.replace('"', '""').encode()), 0)
            raise MaxentError(
                f"{self.source}:{chunk.line + line_count(chunk.data[:start])}: a quote opens here and closes "
                f"{counted(line_count(text.encode()), 'line')} further on, but each of those lines looks like a row. "
                "If they are rows, remove the two quotes or give --no-quotes. If they are one text, give --quotes."
            )

    def _regular(self, chunk: Chunk) -> tuple[pa.Table, int] | None:
        separator, quoted, padded = self.dialect
        regular, end = scan_quotes(chunk.data, separator) if quoted else (True, len(chunk.data))
        if padded or not regular or not separator.isascii() or (chunk.last and end < len(chunk.data)):
            return None
        names, quoted = self.layout.names, quoted and QUOTE in chunk.data
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(chunk.data)[:end]),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        return table, end

    def _irregular(self, chunk: Chunk) -> tuple[pa.Table, int]:
        lines = chunk.data.splitlines(keepends=True)
        trimmed = self.dialect.without_spaces_around_quotes(chunk.data).splitlines(keepends=True)
        reader = self.dialect.reader(map(bytes.decode, trimmed), strict=True)
        rows, done = [], 0
        try:
            for row in reader:
                rows.append(self._fitted(row, chunk.line + done))
                done = reader.line_num
        except csv.Error as error:
            where = f"{self.source}:{chunk.line + done}"
            if "field limit" in str(error):
                raise too_large(where) from error
            if chunk.last or "end of data" not in str(error):
                raise MaxentError(f"{where}: a quote in this row never closes properly. {_QUOTE_ADVICE}") from error
        return table_of(rows, self.layout.names), sum(map(len, lines[:done]))

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width, named = len(self.layout.names), self.layout.named or len(self.layout.names)
        if len(row) == width:
            return row
        # A lone cell is more likely the rest of a broken line than a row.
        if filled_cells(row[width:]) or (len(row) == 1 < named and filled_cells(row)):
            raise MaxentError(
                f"{self.source}:{line}: this row has {counted(len(row), 'cell')}, but the table has "
                f"{counted(width, 'column')}. Put quotes around text that holds {self.dialect.separator!r} or a line "
                "break, or set --separator. For one text a line, use --format lines."
            )
        if len(row) < named and filled_cells(row):
            self.short_rows += 1
            self.short_lines += [line][: 5 - len(self.short_lines)]
        return (row + [""] * width)[:width]


def _opening(file: DataFile, reading: Reading, usual: str) -> tuple[Dialect, Chunk, list[bytes]]:
    """Return the dialect, the first chunk without any sep= line, and that chunk's first lines."""
    chunk, declared = file.first, None
    if match := _SEPARATOR_LINE.match(chunk.data):
        chunk, declared = Chunk(chunk.data[match.end() :], 2, chunk.last), match[1].decode("latin-1")
    # A sample needs a few rows, however long they are.
    lines = list(islice(io.BytesIO(chunk.data), 5))
    lines = chunk.data[: max(_SAMPLE_BYTES, sum(map(len, lines)))].splitlines(keepends=True)
    if sum(map(len, lines)) < len(chunk.data):
        lines.pop()
    return find_dialect(lines, reading, file.name, declared, usual), chunk, lines


def read(file: DataFile, reading: Reading, usual: str) -> Iterator[pa.Table]:
    """Read a delimited file, whose separator is likeliest to be `usual`."""
    dialect, first, lines = _opening(file, reading, usual)
    sample, ends = dialect.sample(lines, SAMPLE_ROWS)
    layout = find_layout(sample, reading, file)
    above = ends[layout.start - 1] if layout.start else 0
    # A survey's questions, under the header, may well run over several lines.
    to_header = sample[: sample.index(list(layout.header)) + 1] if layout.header else []
    if any(re.search(r"[\r\n].*" + re.escape(dialect.separator), cell) for row in to_header for cell in row):
        raise MaxentError(f"{file.name}:{first.line}: a quote in the header never closes properly. {_QUOTE_ADVICE}")
    first = Chunk(first.data[sum(map(len, lines[:above])) :], first.line + above, first.last)
    parser = _Parser(file.name, dialect, layout, quotes_in_doubt=reading.quotes is None)
    tables = parser.tables(chain([first], islice(file.chunks(), 1, None)))
    return tidied(tables, layout, file.name)


def recognises(file: DataFile, reading: Reading, tabs: bool) -> bool:
    """Return whether a file is delimited. Prose has commas too, so they count only with column names or labels."""
    dialect, _, lines = _opening(file, reading, "\t")
    if tabs != (dialect.separator == "\t"):
        return False
    if reading.separator or reading.columns or reading.header or _SEPARATOR_LINE.match(file.first.data):
        return True
    rows = [row for row in dialect.sample(lines, SAMPLE_ROWS)[0] if filled_cells(row)]
    width = usual_width(rows)
    full = [row for row in rows if len(row) == width]
    if width < 2 or len(full) < 0.9 * len(rows) - 3:
        return False
    if any(known_names(row, reading) > 1 for row in rows[:4]):
        return True
    columns = [[cell for cell in column if cell] for column in zip(*full, strict=True)]
    labels = any(is_categorical(cells) or is_categorical(cells[1:]) for cells in columns)
    return len(full) >= 0.9 * len(rows) and (tabs or (labels and len(full) > 3))


_OPTIONS = ("encoding", "separator", "header", "columns", "quotes")
FORMATS.register(
    Format("csv", partial(read, usual=","), (".csv",), _OPTIONS, partial(recognises, tabs=False), loose=True)
)
FORMATS.register(
    Format("tsv", partial(read, usual="\t"), (".tsv", ".tab"), _OPTIONS, partial(recognises, tabs=True), loose=True)
)
