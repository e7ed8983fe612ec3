"""The distinct terms of each document, and how often each occurs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maxent.features.keys import write_keys
from maxent.features.terms import Terms
from maxent.kernels.jit import Array, inline, kernel
from maxent.kernels.machine import choose


@inline
def _table_size(terms: int) -> int:
    """A power of two, roomy so that probing is rare."""
    size = 64
    while size < min(8 * terms, terms + max(terms, 2**16)):
        size *= 2
    return size


@kernel
def merge_repeats(
    indptr: Array, values: Array, at: int, keys: Array, counts: Array, firsts: Array, spans: Array, seen: Array
) -> int:
    """Compact the keys from keys[at] in place, so that document i has spans[2i] to spans[2i + 1]. Return their end.

    `seen` remembers where each key was written. Earlier documents' places are too low to be mistaken for this one's.
    """
    kept, cleared = at, 0
    for i in range(len(indptr) - 1):
        size = _table_size(indptr[i + 1] - indptr[i])
        for slot in range(cleared, size):
            seen[slot] = 0
        cleared, opening, mask = max(cleared, size), kept, np.uint64(size - 1)
        for t in range(indptr[i], indptr[i + 1]):
            key, free = keys[np.uint64(at + t)], np.uint64(kept)
            keys[free], counts[free], firsts[free] = key, 0, t
            slot = key >> np.uint64(1)
            while True:
                after = np.int64(seen[slot & mask])
                place = np.uint64(choose(after > opening, after - 1, kept))
                if keys[place] == key:
                    break
                slot += np.uint64(1)
            seen[slot & mask] = place + np.uint64(1)
            counts[place] += values[np.uint64(t)] if len(values) else np.float32(1)
            kept += place == free
        spans[2 * i], spans[2 * i + 1] = opening, kept
    return kept


@dataclass(frozen=True, eq=False)
class Tally:
    """A block is one stream of terms from one function. Document i has entries spans[b, 2i : 2i + 2] in block b."""

    blocks: Sequence[Terms]
    spans: Array  # int64
    keys: Array  # uint64
    counts: Array  # float32
    firsts: Array  # uint32: the first of its block's terms that had this key


def tally(blocks: Sequence[Terms], documents: int, first_block: int = 0) -> Tally:
    room = sum(map(len, blocks))
    keys, counts, firsts = np.empty(room, np.uint64), np.empty(room, np.float32), np.empty(room, np.uint32)
    spans, at = np.empty((len(blocks), 2 * documents), np.int64), 0
    seen = np.empty(4 * max(map(len, blocks), default=0) + 2**17, np.uint32)
    for number, terms in enumerate(blocks):
        write_keys(terms.data, terms.starts, terms.ends, first_block + number, keys[at:])
        at = merge_repeats(terms.indptr, terms.values, at, keys, counts, firsts, spans[number], seen)
    return Tally(blocks, spans, keys[:at], counts[:at], firsts[:at])
