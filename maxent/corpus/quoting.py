"""A check of a block's quotes at the speed of memory. pyarrow makes none: it merges rows after a stray quote."""

from typing import NamedTuple

import numpy as np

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
