"""A column of times as numbers that sort in time order."""

import math
from datetime import UTC, datetime
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.data.documents import as_text
from maxent.errors import MaxentError, clipped


def times_in(cells: list[Any], row_numbers: Array) -> Array:
    """Only numbers and ISO dates are taken, since 03/04/2024 is in March for some and in April for others."""
    times: list[float] = []
    first: dict[str, int] = {}
    for cell, row in zip(cells, row_numbers.tolist(), strict=True):
        text = as_text(cell).strip()
        if (parsed := _parsed(text)) is None:
            found = f"the time '{clipped(text)}', whose order is not certain" if text else "no time"
            raise MaxentError(f"row {row} has {found}. Write a number, or an ISO date such as 2024-03-31 14:05.")
        first.setdefault(parsed[0], row)
        if len(first) > 1:
            kinds = " and ".join(f"row {row} has {kind}" for kind, row in first.items())
            raise MaxentError(f"{kinds}, so their order is not certain. Write every time in one way.")
        times.append(parsed[1])
    return np.array(times)


def _parsed(text: str) -> tuple[str, float] | None:
    try:
        return ("a number", number) if math.isfinite(number := float(text)) else None
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(f"{text}-01" if len(text) == len("2024-03") else text)
    except ValueError:
        return None
    kind = "a date with a time zone" if moment.tzinfo else "a date with no time zone"
    return kind, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
