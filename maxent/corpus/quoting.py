"""Checks of a block's quotes. pyarrow makes none: it merges rows after a stray quote."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.files import matches

QUOTE = b'"'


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


def swallowing_cell(table: pa.Table, separator: str) -> str | None:
    """The first quoted cell whose lines are whole rows of the table, as when two stray quotes have paired up.

    Prose can have the right number of commas by chance, so the lines must also hold what look like labels.
    """
    mark, width = rf"\x{{{ord(separator):x}}}", table.num_columns
    cell = rf"[^{mark}\r\n]*"
    for position, column in enumerate(table.columns if width > 1 else ()):
        first, whole, last = (mark.join([cell] * cells) for cells in (width - position, width, position + 1))
        shaped = column.filter(pc.match_substring_regex(column, rf"^{first}[\r\n]+(?:{whole}[\r\n]+)*{last}$"))
        others = [at for at in range(width) if at != position] if len(shaped) else []
        seen = {at: {value.strip() for value in pc.unique(table[at]).to_pylist()} for at in others}
        for text in shaped.to_pylist():
            lines = re.split("[\r\n]+", separator * position + text + separator * (width - position - 1))
            rows = [line.split(separator) for line in lines]
            for at in others:
                hidden = [row[at] for row in (rows[:-1] if at > position else rows[1:])]
                known = sum(value.strip() in seen[at] for value in hidden if value.strip())
                are_words = len(hidden) > 1 and all(value.isascii() and value.isidentifier() for value in hidden)
                if are_words or known > len(hidden) / 4:
                    return str(text)
    return None
