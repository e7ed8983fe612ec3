"""Wording that the readers' messages share."""

import warnings
from collections.abc import Iterable

from maxent.errors import MaxentWarning

_LISTED = 12


def warn(message: str) -> None:
    warnings.warn(message, MaxentWarning, stacklevel=3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clipped(value: object) -> str:
    """A value cut to a length that suits a message."""
    text = str(value)
    return text if len(text) <= 40 else f"{text[:40]}…"


def listed(values: Iterable[object]) -> str:
    """The first few values, and how many more there are."""
    every = list(values)
    more = f" and {len(every) - _LISTED:,} more" if len(every) > _LISTED else ""
    return ", ".join(map(clipped, every[:_LISTED])) + more


def warn_skipped(source: object, count: int, noun: str) -> None:
    if count:
        warn(f"{source}: skipped {counted(count, noun)}.")
