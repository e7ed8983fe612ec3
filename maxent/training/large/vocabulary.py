"""One vocabulary from many shards, in memory that follows the predicates that are kept.

Most predicates are too rare to keep, and all of them together may not fit. So each shard sorts its keys into ranges,
and the counts are merged one range at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maxent._util import progress
from maxent._util.spill import spilled
from maxent._util.types import Array
from maxent.features.fitting import document_counts, least_counts
from maxent.features.function import Function
from maxent.features.keys import KeyTable
from maxent.features.terms import Names
from maxent.linear.sparse import offsets
from maxent.training.large.shard import Shard
from maxent.training.large.shards import Shards

_RANGES = 256
_KEYS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class _Seen:
    """The predicates of a shard's training rows, by range."""

    edges: Array
    keys: Array
    frequencies: Array
    numbers: Array
    blocks: Array
    names: Names


def _seen(shard: Shard, rows: Array, functions: Sequence[Function], rows_each: int) -> _Seen:
    extraction = shard.extraction(rows_each)
    with progress.listening(None):
        blocks = extraction.blocks_of(functions)
    frequencies, (keys, owners) = document_counts(extraction, blocks, rows), extraction.keys(blocks)
    numbers = np.flatnonzero(frequencies).astype(np.uint32)
    # Bits that the hash table does not use to place a key, so that one range still spreads over a whole table.
    ranges = (keys[numbers] >> np.uint64(8)).astype(np.uint8)
    numbers = numbers[np.argsort(ranges, kind="stable")]
    keys, frequencies, numbers, owners = spilled(keys[numbers], frequencies[numbers], numbers, owners[numbers])
    return _Seen(offsets(np.bincount(ranges, minlength=_RANGES)), keys, frequencies, numbers, owners, extraction.names)


def _edges(seen: _Seen) -> Array:
    return seen.edges


def _in_ranges(seen: _Seen, first: int, last: int) -> tuple[Array, Array, Array]:
    part = slice(seen.edges[first], seen.edges[last])
    return seen.keys[part], seen.frequencies[part], seen.blocks[part]


def _names_at(seen: _Seen, positions: Array) -> Names:
    return seen.names.take(seen.numbers[positions])


def merged(
    shards: Shards, rows: Sequence[Array], functions: Sequence[Function], rows_each: int, small: bool
) -> tuple[Names, Array, Array]:
    """The names that are frequent enough, grouped by block; the blocks' edges; and each name's frequency."""
    least = np.array(least_counts(functions, sum(map(len, rows)), small), np.int64)
    with progress.task("Extracting features from shards"):
        seen = shards.map(_seen, functions, rows_each, own=rows)
        edges = list(seen.gather(_edges))
    step = int(np.clip(_RANGES * _KEYS_AT_ONCE // max(sum(each[-1] for each in edges), 1), 1, _RANGES))
    kept: list[list[tuple[Array, Array, Array]]] = [[] for _ in edges]
    with progress.task("Agreeing on a vocabulary", _RANGES) as advance:
        for first in range(0, _RANGES, step):
            last, table, introduced = min(first + step, _RANGES), KeyTable(), []
            totals = np.zeros(sum(each[last] - each[first] for each in edges), np.uint32)
            table.reserve(min(len(totals), _KEYS_AT_ONCE) // 2)
            for keys, frequencies, blocks in seen.gather(_in_ranges, first, last):
                numbers = np.empty(len(keys), np.uint32)
                fresh = table.intern(np.require(keys, requirements=["A", "W"]), numbers)
                totals[numbers] += frequencies
                introduced.append((fresh.copy(), numbers[fresh], blocks[fresh]))
            for shard, (fresh, numbers, blocks) in enumerate(introduced):
                enough = totals[numbers] >= least[blocks]
                kept[shard].append((edges[shard][first] + fresh[enough], totals[numbers[enough]], blocks[enough]))
            advance(last - first)
    positions, frequencies, blocks = ([np.concatenate([part[i] for part in parts]) for parts in kept] for i in range(3))
    names, owners = Names.joined(list(seen.gather(_names_at, own=positions))), np.concatenate(blocks)
    order = np.argsort(owners, kind="stable")
    return names.take(order), offsets(np.bincount(owners, minlength=len(least))), np.concatenate(frequencies)[order]
