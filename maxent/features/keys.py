"""A 64-bit key for each predicate's name, and the counts of a document's terms by their keys.

This is not the hashing trick. Two names share a weight only if about 60 bits of their keys agree, which among ten
million predicates happens to any pair in about one model in 50,000.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.features.terms import Terms
from maxent.kernels.intrinsics import choose, folded_product, read_word
from maxent.kernels.jit import inline, kernel

# The first two hold a byte that UTF-8 never does, so no text can turn a factor into 0.
_A, _B, _C = np.uint64(0x9E3779FB7F4A7C15), np.uint64(0xD6E8FEB86659FD93), np.uint64(0xA0761D6478BD642F)
_BYTE_MASKS = np.array([2 ** (8 * min(max(size, 0), 8)) - 1 for size in range(-8, 17)], np.uint64)


@inline
def key_of(data: Array, start: Any, end: Any, block: int) -> Any:
    """Return the 64-bit key of the name data[start:end] in a block."""
    at, left = np.int64(start), np.int64(end) - np.int64(start)
    state = np.uint64(block) << np.uint64(32) ^ np.uint64(left)
    while left > 16:
        state = folded_product(folded_product(read_word(data, at) ^ _A, read_word(data, at + 8) ^ _B) ^ state, _C)
        at, left = at + 16, left - 16
    low = read_word(data, at) & _BYTE_MASKS[np.uint64(left + 8)]
    high = read_word(data, at + 8) & _BYTE_MASKS[np.uint64(left)]
    return folded_product(folded_product(low ^ _A, high ^ _B) ^ state, _C) | np.uint64(1)  # 0 marks a free slot.


@kernel
def write_keys(data: Array, starts: Array, ends: Array, block: int, keys: Array) -> None:
    """Write the key of each name data[starts[t] : ends[t]] in a block."""
    for t in range(len(starts)):
        keys[t] = key_of(data, starts[t], ends[t], block)


@kernel
def write_keys_by_block(data: Array, ends: Array, blocks: Array, keys: Array) -> None:
    """Write the keys of names that lie end to end, each in a block of its own."""
    for t in range(len(keys)):
        keys[t] = key_of(data, ends[t], ends[t + 1], blocks[t])


def keys_of(data: Array, starts: Array, ends: Array, block: int = 0) -> Array:
    """Return the key of each name data[starts[t] : ends[t]] in a block."""
    keys = np.empty(len(starts), np.uint64)
    write_keys(data, starts, ends, block, keys)
    return keys


@inline
def _table_size(terms: int) -> int:
    """Return a power of two, roomy so that probing is rare."""
    size = 64
    while size < min(8 * terms, terms + max(terms, 2**16)):
        size *= 2
    return size


def seen_size(terms: int) -> int:
    """Return how large `seen` must be in `merge_repeats`, for documents of up to this many terms."""
    return min(16 * terms + 64, 4 * terms + 2**17)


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
class TermCounts:
    """A block is one stream of terms from one function. Document i has entries spans[b, 2i : 2i + 2] in block b."""

    blocks: Sequence[Terms]
    spans: Array  # int64
    keys: Array  # uint64
    counts: Array  # float32
    firsts: Array  # uint32: the first of its block's terms that had this key


def count_terms(blocks: Sequence[Terms], documents: int, first_block: int = 0) -> TermCounts:
    """Count each document's distinct terms in some blocks, which are numbered from `first_block`."""
    room = sum(map(len, blocks))
    keys, counts, firsts = np.empty(room, np.uint64), np.empty(room, np.float32), np.empty(room, np.uint32)
    spans, at = np.empty((len(blocks), 2 * documents), np.int64), 0
    seen = np.empty(seen_size(max(map(len, blocks), default=0)), np.uint32)
    for number, terms in enumerate(blocks):
        write_keys(terms.data, terms.starts, terms.ends, first_block + number, keys[at:])
        at = merge_repeats(terms.indptr, terms.values, at, keys, counts, firsts, spans[number], seen)
    return TermCounts(blocks, spans, keys[:at], counts[:at], firsts[:at])
