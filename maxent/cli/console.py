"""Printing. Everything passes through `inert`, so users' text never acts as markup or as a terminal's escape."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from typing import Any, Literal

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from maxent._util import progress
from maxent._util.unicode import character_edge
from maxent.errors import MaxentError

# Control characters but for tab and newline, and those that reorder the rest of a line.
CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_COLOURS = {"warning": "bold yellow", "error": "bold red"}
_SECONDS_UNSEEN = 0.4


def inert(value: object) -> str:
    """Return `value` as text, with its control characters spelt out."""
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], str(value))


def say(value: object = "") -> None:
    """Print a result on standard output."""
    sys.stdout.write(f"{inert(value)}\n")


def say_json(value: Any) -> None:
    """Print a value as JSON, with any character that a terminal would act on escaped."""
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str)
    unsafe = CONTROLS if sys.stdout.encoding.lower() == "utf-8" else "[^\n -~]"
    say(re.sub(unsafe, lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text))


def shortened(text: str, length: int = 60) -> str:
    """Return the start of a text, for a table, cut between whole characters."""
    return text if len(text) <= length else f"{text[: character_edge(text, length)]}…"


def say_table(rows: Iterable[Sequence[object]], align: str = "", indent: int = 0) -> None:
    """Print rows in columns. `align` has < or > for each column; the default is left. No cell is ever cut short."""
    cells = [[inert(cell).replace("\n", "\\n").replace("\t", "\\t") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        sides = align.ljust(len(row))
        padded = (gap + cell if side == ">" else cell + gap for cell, gap, side in zip(row, gaps, sides, strict=True))
        say((" " * indent + "  ".join(padded)).rstrip())


def note(value: object, kind: Literal["warning", "error"] | None = None) -> None:
    """Print anything that is not a result, on standard error and above any progress bars."""
    opening = (f"{kind}: ", _COLOURS[kind]) if kind else ""
    standard_error().print(Text.assemble(opening, inert(value)), soft_wrap=True)


@cache
def standard_error() -> Console:
    """Return the one console on standard error."""
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


class _Descriptor(io.FileIO):
    """The file behind standard output, which names itself when a write fails."""

    def write(self, data: Any, /) -> int:
        try:
            return os.write(self.fileno(), data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise MaxentError(
                f"standard output: cannot write it: {error.strerror}. What it holds is incomplete. "
                "Make room, or send it to another place."
            ) from error


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Put standard output behind a buffer. The block must flush it to learn of a failure.

    Under PYTHONUNBUFFERED, Python's own drops whatever a short write leaves over, as on a disk that fills up.
    """
    given = sys.stdout
    binary = getattr(given, "buffer", None)
    if not isinstance(given, io.TextIOWrapper) or not isinstance(getattr(binary, "raw", binary), io.FileIO):
        yield  # A Windows console, or a stream in memory.
        return
    given.flush()
    buffer = io.BufferedWriter(_Descriptor(given.fileno(), "w", closefd=False))
    by_line = given.line_buffering or given.write_through
    checked = io.TextIOWrapper(buffer, given.encoding, given.errors, line_buffering=by_line)
    try:
        with redirect_stdout(checked):
            yield
    finally:
        with suppress(MaxentError, OSError):  # The failure that ended the block is the one to report.
            checked.close()


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw a bar for each task that turns out to be long, if standard error is a terminal."""
    if not standard_error().is_interactive:
        yield
        return
    from rich.console import RenderableType
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    class Bars(Progress):
        def get_renderables(self) -> Iterator[RenderableType]:
            yield self.make_tasks_table(task for task in self.tasks if (task.elapsed or 0) > _SECONDS_UNSEEN)

    bars = Bars(
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=standard_error(),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )

    @contextmanager
    def listener(description: str, total: int | None) -> Iterator[progress.Advance]:
        task = bars.add_task(inert(description), total=total, note="")

        def advance(amount: int = 1, note: str = "") -> None:
            bars.update(task, advance=amount, note=inert(note))

        # The display runs only while there is a task, so that results are never drawn over.
        bars.start()
        try:
            yield advance
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    with progress.listening(listener):
        yield
