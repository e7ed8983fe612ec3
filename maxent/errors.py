"""The errors and the warning that users see, and the wording that their messages share."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12


class MaxentError(Exception):
    """Something that the user can put right. The message says where, what and how to go on."""


class SettingError(MaxentError):
    """A mistake in one setting. `key` is its path, from which a config file's reader finds the line."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class BadValue(MaxentError, ValueError):
    """For the adapters, whose host libraries and their users catch ValueError."""


class MaxentWarning(UserWarning):
    """The work went on, but the result may not be what the user expects."""


def suggestion(given: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `given`, or lists them all when none is near."""
    names = list(valid)
    nearest = get_close_matches(str(given).lower(), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."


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
