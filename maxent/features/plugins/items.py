"""From the names and values that a plug-in or a dict of ready-made features gives, to terms."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress, repeat
from numbers import Integral, Real
from operator import itemgetter
from typing import Any

import numpy as np

from maxent import limits
from maxent.errors import MaxentError
from maxent.features.terms import Terms, named

_BARE = object()
_NAMES: Any = (str, int, Integral)
_NUMBERS: Any = (float, int, Real, np.bool_)


class BadItem(MaxentError):
    """`position` is that of the document, or the call, that gave it."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


def items_of(result: Any) -> Iterable[Any]:
    """What a plug-in returned, which may be one item, a dict or None."""
    if isinstance(result, str):
        return (result,)
    if isinstance(result, Mapping):
        return result.items()
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], _NUMBERS):
        return (result,)
    if isinstance(result, (*_NUMBERS, bytes)):
        raise MaxentError(f"it returned {result!r:.40} with no name. Return a name and a number, as in ('size', 3).")
    return () if result is None else result


def _in_bulk(items: list[Any], ends: Sequence[int], apart: bool) -> list[Terms]:
    """The usual case, with no loop in Python: strings, and pairs of a string and a number. Anything else raises."""
    is_bare = np.fromiter(map(isinstance, items, repeat(str)), bool, len(items))
    pairs = list(compress(items, (~is_bare).tolist()))
    if (is_bare.any() and not apart) or set(map(type, pairs)) != {tuple} or set(map(len, pairs)) != {2}:
        raise TypeError
    numbers = list(map(itemgetter(1), pairs))
    if not set(map(type, numbers)) <= {float, int, bool, np.float64}:
        raise TypeError
    values = np.array(numbers, np.float64)
    if not (np.abs(values) <= limits.FEATURE_VALUE).all():
        raise ValueError
    before = np.searchsorted(np.flatnonzero(is_bare), ends)
    measured = named(list(map(itemgetter(0), pairs)), np.asarray(ends) - before, values).where(values != 0)
    return [named(list(compress(items, is_bare.tolist())), before), measured] if apart else [measured]


def sorted_out(items: list[Any], ends: Sequence[int], apart: bool) -> list[Terms]:
    """Bare names and names with values, as two blocks if `apart`, or else as one where a bare name has value 1."""
    with suppress(TypeError):
        return [named(items, ends), named([], np.zeros(len(ends)))] if apart else [named(items, ends)]
    with suppress(TypeError, ValueError, OverflowError):
        return _in_bulk(items, ends, apart)
    bare, measured, values, is_bare, is_measured = [], [], [], np.zeros(len(items), bool), np.zeros(len(items), bool)
    for position, item in enumerate(items):
        name, value = item if isinstance(item, tuple | list) and len(item) == 2 else (item, _BARE)
        if isinstance(value, str) and isinstance(name, _NAMES):
            name, value = f"{name}={value}", _BARE
        if value is _BARE and not apart:
            value = 1
        if value is _BARE and isinstance(name, _NAMES):
            bare.append(f"{name}")
            is_bare[position] = True
        elif isinstance(name, _NAMES) and isinstance(value, _NUMBERS) and abs(value) <= limits.FEATURE_VALUE:
            if value:
                measured.append(f"{name}")
                values.append(value)
                is_measured[position] = True
        elif value is not None:
            numeric = isinstance(name, _NAMES) and isinstance(value, _NUMBERS)
            wanted = (
                f"a finite number within ±{limits.FEATURE_VALUE:g}" if numeric else "a name, or a name and a number"
            )
            raise BadItem(
                f"it gave {item!r:.80}, which is not {wanted}.", int(np.searchsorted(ends, position, "right")) - 1
            )
    before = [np.searchsorted(np.flatnonzero(chosen), ends) for chosen in (is_bare, is_measured)]
    blocks = [named(bare, before[0]), named(measured, before[1], values)]
    return blocks if apart else blocks[1:]
