"""Checks of a block's quotes. pyarrow makes none: it merges rows after a stray quote."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.files import matches

QUOTE = b'"'
_LABEL_BYTES = 80


class Quoting(NamedTuple):
    regular: bool
    """Every quote opens a cell, closes one or is doubled inside one."""
    end: int
    """If regular, where the last whole row ends."""


def scan_quotes(data: bytes, separator: str) -> Quoting:
    """Check whole lines that start a row. In regular quoting, quotes open and close by turns: "" does both."""
    if QUOTE not in data:
        return Quoting(True, len(data))
    codes = np.frombuffer(data, np.uint8)
    quotes = np.concatenate([np.flatnonzero(mask) + at for at, mask in matches(data, QUOTE)])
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
    """The values in a column that are short enough to be labels."""
    return set(pc.unique(column.filter(pc.less_equal(pc.binary_length(column), _LABEL_BYTES))).to_pylist()) - {""}


def _hidden_cells(lines: list[list[str]], at: int, position: int, width: int) -> list[str]:
    """What column `at` would hold in the lines of a cell in column `position`, were they rows."""
    if at == position:
        return [cells[at] for cells in lines]
    return [cells[at - width] for cells in lines[:-1]] if at > position else [cells[at] for cells in lines[1:]]


def swallowing_cell(table: pa.Table, separator: str, padded: bool) -> str | None:
    """The first quoted cell whose lines are whole rows of the table, as when two stray quotes have paired up.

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
