"""How a delimited file separates and quotes its cells, and checks of its quotes.

pyarrow makes no such checks: it merges rows after a stray quote.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent import limits
from maxent.corpus.files import Chunk, find_byte
from maxent.corpus.formats.grid import filled_cells, known_names, usual_width
from maxent.corpus.options import Reading
from maxent.errors import MaxentError

QUOTE = b'"'
_LABEL_BYTES = 80
_USUAL_SEPARATORS = "\t,;|"
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SNIFFED_ROWS = 200
_QUOTED_CELL = rb'"(?:[^"]++|"")*+"'


class Quoting(NamedTuple):
    """What a scan found of the quotes in some lines."""

    regular: bool
    """Every quote opens a cell, closes one or is doubled inside one."""
    end: int
    """If regular, where the last whole row ends."""


def scan_quotes(data: bytes, separator: str) -> Quoting:
    """Check whole lines that start a row. In regular quoting, quotes open and close by turns: "" does both."""
    if QUOTE not in data:
        return Quoting(True, len(data))
    codes = np.frombuffer(data, np.uint8)
    quotes = np.concatenate([np.flatnonzero(mask) + at for at, mask in find_byte(data, QUOTE)])
    borders = np.zeros(256, bool)
    borders[list(b"\r\n" + QUOTE + separator.encode())] = True
    # At either end of the data, clipping makes a quote its own neighbour, which passes.
    outside = np.concatenate((quotes[0::2] - 1, quotes[1::2] + 1))
    if not borders[codes.take(outside, mode="clip")].all():
        return Quoting(False, 0)
    end, count = len(data), len(quotes)
    while count % 2:
        opening = int(quotes[count - 1])
        newline = data.rfind(b"\n", 0, opening)
        end = max(newline, data.rfind(b"\r", newline + 1, opening)) + 1
        count = int(np.searchsorted(quotes, end))
    return Quoting(True, end)


def _short_values(column: pa.ChunkedArray) -> set[str]:
    """Return the values in a column that are short enough to be labels."""
    return set(pc.unique(column.filter(pc.less_equal(pc.binary_length(column), _LABEL_BYTES))).to_pylist()) - {""}


def _hidden_cells(lines: list[list[str]], at: int, position: int, width: int) -> list[str]:
    """Return what column `at` would hold in the lines of a cell in column `position`, were they rows."""
    if at == position:
        return [cells[at] for cells in lines]
    return [cells[at - width] for cells in lines[:-1]] if at > position else [cells[at] for cells in lines[1:]]


def swallowing_cell(table: pa.Table, separator: str, padded: bool) -> str | None:
    """Return the first quoted cell whose lines are whole rows of the table, as when two stray quotes have paired up.

    Prose can have enough commas by chance, so the lines must also hold what look like labels.
    """
    width, cell = table.num_columns, rf"[^\r\n]*\x{{{ord(separator):x}}}"
    seen = cache(lambda at: _short_values(table[at]))
    has_words = cache(lambda at: all(len(value.split()) == 1 or "\n" in value for value in seen(at)))
    for position, column in enumerate(table.columns if width > 1 else ()):
        first, whole, last = (cell * count + r"[^\r\n]*" for count in (width - position - 1, width - 1, position))
        shaped = pc.match_substring_regex(column, rf"^{first}[\r\n]+(?:{whole}[\r\n]+)*{last}$")
        for text in column.filter(shaped).to_pylist():
            row = separator * position + text + separator * (width - position - 1)
            lines = [[x.strip() if padded else x for x in line.split(separator)] for line in re.split("[\r\n]+", row)]
            exact = len(lines) > 2 and all(len(cells) == width for cells in lines)
            for at in range(width):
                hidden = _hidden_cells(lines, at, position, width)
                known = sum(value in seen(at) for value in hidden) > len(hidden) / 4
                if at == position:
                    known = known and exact and has_words(at)
                if known or (exact and at != position and all(x.isascii() and x.isidentifier() for x in hidden)):
                    return str(text)
    return None


class Dialect(NamedTuple):
    """How a file separates and quotes its cells."""

    separator: str
    quoted: bool = True
    """Whether quotes enclose cells. If not, they are text like any other."""
    padded: bool = False
    """Whether spaces after a separator are layout."""

    def reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        """Return a reader of the csv module for these lines."""
        # The csv module has one limit for the whole process, so it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=self.padded, strict=strict)

    def without_spaces_around_quotes(self, data: bytes) -> bytes:
        """Remove the spaces that stand between a separator and a quoted cell."""
        if not self.quoted or self.separator == " ":
            return data
        inside = rb"[^%b\r\n]" % re.escape(self.separator.encode())
        return re.sub(rb"(?<!%b) *+(%b) *+(?!%b)" % (inside, _QUOTED_CELL, inside), rb"\1", data)

    def sample(self, lines: Sequence[bytes], count: int) -> tuple[list[list[str]], list[int]]:
        """Return the first rows, read leniently, and the number of the line on which each ends."""
        reader = self.reader(map(bytes.decode, lines), strict=False)
        rows, ends = [], []
        with suppress(csv.Error):
            for row in islice(reader, count):
                rows.append(row)
                ends.append(reader.line_num)
        return rows, ends


def quotes_are_text(chunk: Chunk, dialect: Dialect, width: int | None = None) -> bool:
    """Return whether a chunk was written with no quoting, as is common with tabs and spaces.

    It was if every line is a whole row as it stands, and some line has a quote that could not be quoting.
    """
    if not dialect.quoted or dialect.padded or not dialect.separator.isspace() or QUOTE not in chunk.data:
        return False
    separator = dialect.separator.encode()
    lines = [line for line in chunk.data.splitlines() if line.strip()]
    counts = [line.count(separator) + 1 for line in lines]
    # Without a width, the chunk is the top of a file, where titles may come first.
    top = 0 if width else next((at for at, count in enumerate(counts) if count > 1), 0)
    if set(counts[top:]) != {width or counts[top]}:
        return False
    cell = rb'(?:%b|[^"%b]*+)' % (_QUOTED_CELL, separator)
    row = re.compile(rb"%b(?:%b%b)*+" % (cell, separator, cell))
    # The last line of a chunk may be the start of a quoted cell that the next chunk ends.
    return any(QUOTE in line and not row.fullmatch(line) for line in (lines if chunk.last else lines[:-1]))


def _dialect_with(separator: str, lines: Sequence[bytes], quotes: bool | None) -> Dialect:
    plain = Dialect(separator, quoted=quotes is not False)
    if quotes is None and quotes_are_text(Chunk(b"".join(lines), 1, False), plain):
        plain = Dialect(separator, quoted=False)
    rows = [row for row in plain.sample(lines, _SNIFFED_ROWS)[0] if filled_cells(row) > 1]
    spaced = [all(cell.startswith(" ") for cell in row[1:] if cell) for row in rows]
    return plain._replace(padded=separator == " " or sum(spaced) > len(spaced) / 2 or spaced[:1] == [True])


def _fit(dialect: Dialect, lines: Sequence[bytes], reading: Reading) -> tuple[bool, float]:
    """Return whether the dialect reveals a header, and the share of rows that it splits alike, or 0 if few."""
    rows = [row for row in dialect.sample(lines, _SNIFFED_ROWS)[0] if filled_cells(row)]
    width = len(reading.columns or ()) or usual_width(rows)
    named = any(len(row) > 1 and known_names(row, reading) > (at > 0) for at, row in enumerate(rows[:10]))
    top = next((at for at, row in enumerate(rows[:10]) if len(row) == width), 0)
    alike = sum(len(row) == width for row in rows)
    share = alike / len(rows[top:]) if width > 1 and alike > top else 0.0
    return named, share if share > 0.7 else 0.0


def find_dialect(lines: Sequence[bytes], reading: Reading, source: str, declared: str | None, usual: str) -> Dialect:
    """Return the dialect of a file's first lines. Its sep= line gives `declared`, and its name `usual`."""
    if reading.separator is not None:
        declared = _SEPARATOR_WORDS.get(reading.separator, reading.separator)
        if len(declared) != 1 or declared in '"\r\n':
            raise MaxentError(f"{source}: cannot use {declared!r} as a separator. Give one character, tab or space.")
    if declared:
        return _dialect_with(declared, lines, reading.quotes)
    expected = _dialect_with(usual, lines, reading.quotes)
    for row in expected.sample(lines, 1)[0]:
        if known_names(row, reading) >= min(len(row), 2) > 0:
            return expected
    others = [each for each in _USUAL_SEPARATORS + (" " if reading.columns else "") if each != usual]
    dialects = [expected, *(_dialect_with(separator, lines, reading.quotes) for separator in others)]
    fits = {dialect: _fit(dialect, lines, reading) for dialect in dialects}
    # Text is far more often full of commas than of tabs, so tabs win a tie.
    return max(dialects, key=lambda dialect: (fits[dialect], any(fits[dialect]) and dialect.separator == "\t"))
