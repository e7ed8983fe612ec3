"""The errors and the warning that users see, and the wording that their messages share."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_LISTED = 12


class MaxentError(Exception):
    """A mistake that the user can put right. The message says where, what and how to go on."""


class SettingError(MaxentError):
    """A mistake in one setting. `key` is its path, from which a config file's reader finds the line."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class NothingToLearn(MaxentError):
    """Some rows leave nothing to train on. If they are only a fold, training goes on without holding rows out."""


class BadValue(MaxentError, ValueError):
    """A mistake that is also a ValueError, which the adapters' host libraries and their users catch."""


class MaxentWarning(UserWarning):
    """The work went on, but the result may not be what the user expects."""


def suggestion(given: object, valid: Iterable[str]) -> str:
    """Return a sentence that offers the valid name nearest to `given`, or lists them all when none is near."""
    names = list(valid)
    nearest = get_close_matches(str(given).lower(), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."


def warn(message: str) -> None:
    """Issue a MaxentWarning."""
    warnings.warn(message, MaxentWarning, stacklevel=3)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Return a share as a percentage to one place, which is never rounded to 0 or 100."""
    text = f"{share:.1%}"
    return ">99.9%" if text == "100.0%" and share < 1 else "<0.1%" if text == "0.0%" and share > 0 else text


def chance(probability: float) -> str:
    """Return a model's probability as a percentage. It is never certain, whatever floating point makes of it."""
    return percent(min(probability, 1 - 1e-9))


def clipped(value: object) -> str:
    """Return a value cut to a length that suits a message."""
    text = str(value)
    return text if len(text) <= 40 else f"{text[:40]}…"


def listed(values: Iterable[object]) -> str:
    """Return the first few values, and how many more there are."""
    every = list(values)
    more = f" and {len(every) - _LISTED:,} more" if len(every) > _LISTED else ""
    return ", ".join(map(clipped, every[:_LISTED])) + more


def warn_skipped(source: object, count: int, noun: str) -> None:
    """Warn that some things in a source were skipped, if any were."""
    if count:
        warn(f"{source}: skipped {counted(count, noun)}.")


@contextmanager
def under_key(*key: str | int) -> Iterator[None]:
    """Put this key before that of any SettingError which the block raises."""
    try:
        yield
    except SettingError as error:
        error.key = (*key, *error.key)
        raise
