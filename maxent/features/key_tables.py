"""Two hash tables of keys: one that grows as it numbers those of a corpus, and a compact one for looking them up.

Both probe buckets in turn. A bucket is one cache line, whose slots are compared at once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maxent._util.memory import aligned_zeros
from maxent._util.types import Array
from maxent.features.keys import keys_of
from maxent.features.terms import Terms, terms_named
from maxent.kernels.intrinsics import choose, leading_zeros, matches, prefetch, trailing_zeros
from maxent.kernels.jit import inline, kernel

MISSING = 2**32 - 1
_AHEAD, _BUCKET = 32, 8
_EVERY_SLOT, _EVERY_OTHER_SLOT = np.uint64(0b11111111), np.uint64(0b01010101)
# Distinct terms grow as about this power of the text. Growing straight to that size spares most of the moves.
_HEAPS_LAW, _SPARE, _MOST_GROWTH = 0.75, 1.2, 8.0


@inline
def _home(key: int, slots: Array) -> np.uint64:
    """Return where a key's bucket begins. It comes from the high bits, so that a move to a larger table is in order."""
    return (key >> np.uint64(32)) * np.uint64(len(slots) // _BUCKET) >> np.uint64(32) << np.uint64(3)


@inline
def _slot_of(keys: Array, t: int, slots: Array, shift: Any, among: Any) -> np.uint64:
    """Return the first slot, `among` those of a bucket, that is free or holds keys[t] shifted left."""
    prefetch(slots, _home(keys[np.uint64(min(t + _AHEAD, len(keys) - 1))], slots))
    bucket, below = _home(keys[t], slots), (np.uint64(1) << shift) - np.uint64(1)
    while True:
        found = matches(slots, bucket, keys[t] << shift, below) & among
        if found:
            return np.uint64(bucket + trailing_zeros(found))
        bucket = bucket + np.uint64(_BUCKET) if bucket + np.uint64(_BUCKET) < np.uint64(len(slots)) else np.uint64(0)


@inline
def _number_bits(slots: Array) -> np.uint64:
    """Return how many low bits of a KeyTable's slots hold the number."""
    return np.uint64(np.uint64(63) - leading_zeros(len(slots)))


@inline
def fetch_slots(keys: Array, slots: Array) -> None:
    """Ask for the buckets of the first keys, some time before `look_up` is to read them."""
    for t in range(min(_AHEAD, len(keys))):
        prefetch(slots, _home(keys[t], slots))


@kernel
def look_up(keys: Array, slots: Array, numbers: Array) -> None:
    """Write the number of each key in a KeyTable's slots, or MISSING."""
    bits = _number_bits(slots)
    for t in range(len(keys)):
        held = slots[_slot_of(keys, t, slots, bits, _EVERY_SLOT)]
        numbers[t] = choose(held == 0, MISSING, held ^ keys[t] << bits)


@kernel
def _insert(keys: Array, slots: Array) -> int:
    bits, distinct = _number_bits(slots), 0
    for t in range(len(keys)):
        slot = _slot_of(keys, t, slots, bits, _EVERY_SLOT)
        distinct += slots[slot] == 0
        slots[slot] = keys[t] << bits | np.uint64(t)
    return distinct


class KeyTable:
    """A table from each of some keys to its position among them.

    A slot holds the position and the key's low bits. Its bucket stands for the high ones.
    """

    def __init__(self, keys: Array) -> None:
        self.slots = aligned_zeros((_BUCKET * (len(keys) // 4 + 4),), np.uint64)
        self.size = _insert(keys, self.slots)
        """How many of the keys are distinct."""

    @staticmethod
    def of_phrases(phrases: Sequence[str]) -> "KeyTable":
        """Number distinct phrases, each with its tokens separated by spaces, so that `find` can look for them."""
        terms = terms_named(phrases, [0, len(phrases)])
        return KeyTable(keys_of(terms.data, terms.starts, terms.ends))

    def find(self, terms: Terms, block: int = 0) -> Array:
        """Return the number of each term, or MISSING."""
        return self.look_up(keys_of(terms.data, terms.starts, terms.ends, block))

    def look_up(self, keys: Array) -> Array:
        """Return each key's number, or MISSING."""
        numbers = np.empty(len(keys), np.uint32)
        look_up(keys, self.slots, numbers)
        return numbers


@kernel
def _intern(keys: Array, slots: Array, size: int, numbers: Array, fresh: Array) -> int:
    added = 0
    for t in range(len(keys)):
        slot = _slot_of(keys, t, slots, np.uint64(0), _EVERY_OTHER_SLOT)
        free = slots[slot] == 0
        number = choose(free, size + added, slots[slot + np.uint64(1)])
        slots[slot], slots[slot + np.uint64(1)], numbers[t], fresh[np.uint64(added)] = keys[t], number, number, t
        added += free
    return added


@kernel
def _move(old: Array, slots: Array) -> None:
    for source in range(0, len(old), 2):
        if old[source]:
            slot = _slot_of(old[source : source + 1], 0, slots, np.uint64(0), _EVERY_OTHER_SLOT)
            slots[slot], slots[slot + np.uint64(1)] = old[source], old[source + 1]


class Numbering:
    """A table that numbers keys from `first`, as they are first seen. Its slots alternate keys and their numbers."""

    def __init__(self, first: int = 0) -> None:
        self._slots, self._first, self._size = aligned_zeros((_BUCKET,), np.uint64), first, 0

    def reserve(self, keys: int, outlook: float = 1.0) -> None:
        """Keep the table at most half full with this many keys in it. `outlook` times as many may come."""
        if 4 * keys > len(self._slots):
            growth = min(max(_SPARE * outlook**_HEAPS_LAW, 1.5), _MOST_GROWTH)
            old, self._slots = self._slots, aligned_zeros((_BUCKET * (int(keys * growth) // 2 + 1),), np.uint64)
            if self._size:
                _move(old, self._slots)

    def intern(self, keys: Array, numbers: Array, outlook: float = 1.0) -> Array:
        """Write each key's number, and return the positions of the keys that were new."""
        self.reserve(self._size + len(keys), outlook)
        fresh = np.empty(len(keys) + 1, np.int64)
        added = _intern(keys, self._slots, self._first + self._size, numbers, fresh)
        self._size += added
        return fresh[:added]
