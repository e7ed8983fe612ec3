"""A workbook's numbers, booleans, dates and times, kept as text that can be turned back into them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa

_KINDS = b"maxent.sheet"


def as_shown(cell: object) -> str:
    """Return a cell as a spreadsheet shows it by default, where a whole number has no decimal point."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


def _duration(text: str) -> timedelta:
    if not (parts := re.fullmatch(r"(?:(-?\d{1,6}) days?, )?(\d\d?):(\d\d):([\d.]{2,9})", text)):
        raise ValueError(text)
    days, hours, minutes, seconds = map(float, parts.groups("0"))
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


_PARSERS: dict[str, Callable[[str], Any]] = {
    "bool": "TRUE".__eq__,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "float": float,
    "time": time.fromisoformat,
    "timedelta": _duration,
}


def _restored(text: str | None, kinds: Sequence[str]) -> Any:
    """Return the value of one of these kinds that is shown as `text`, or else the text."""
    for kind in kinds if text else ():
        with suppress(ValueError):
            if as_shown(value := _PARSERS[kind](str(text))) == text:
                return value
    return text


def field_for(name: str, cells: Sequence[object]) -> pa.Field:
    """Return a field of strings that records its cells' other kinds, unless a text cell could pass for one."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    found = {"float" if kind is int else kind.__name__ for kind in set(map(type, cells))}
    kinds = [kind for kind in _PARSERS if kind in found and all(_restored(text, [kind]) is text for text in texts)]
    return pa.field(name, pa.string(), metadata={_KINDS: " ".join(kinds)} if kinds else None)


def sheet_values(field: pa.Field, column: pa.ChunkedArray) -> list[Any] | None:
    """Return the values that a column had in its workbook, or None if it is not from one or was all text."""
    kinds = (field.metadata or {}).get(_KINDS, b"").decode().split()
    return [_restored(text, kinds) for text in column.to_pylist()] if kinds else None
