"""Printing. Everything passes through `inert`, so users' text never acts as markup or as a terminal's escape."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Literal

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Control characters but for tab and newline, and those that reorder the rest of a line.
CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_COLOURS = {"warning": "bold yellow", "error": "bold red"}


def inert(value: object) -> str:
    """`value` with its control characters spelt out."""
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], str(value))


def say(value: object = "") -> None:
    """A result, on standard output."""
    sys.stdout.write(f"{inert(value)}\n")


def say_json(value: Any) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    unsafe = CONTROLS if sys.stdout.encoding.lower() == "utf-8" else "[^\n -~]"
    say(re.sub(unsafe, lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text))


def say_table(rows: Iterable[Sequence[object]], align: str = "", indent: int = 0) -> None:
    """Rows in columns. `align` has < or > for each column; the default is left. No cell is ever cut short."""
    cells = [[inert(cell).replace("\n", "\\n").replace("\t", "\\t") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        sides = align.ljust(len(row))
        padded = (gap + cell if side == ">" else cell + gap for cell, gap, side in zip(row, gaps, sides, strict=True))
        say((" " * indent + "  ".join(padded)).rstrip())


def note(value: object, kind: Literal["warning", "error"] | None = None) -> None:
    """Anything that is not a result, on standard error and above any progress bars."""
    opening = (f"{kind}: ", _COLOURS[kind]) if kind else ""
    standard_error().print(Text.assemble(opening, inert(value)), soft_wrap=True)


@cache
def standard_error() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)
