"""The feature store on disk. The corpus is cut into shards, and only one of them is in memory at a time."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, TypeVar, cast

import numpy as np

from maxent._util import progress
from maxent._util.spill import append_array, mapped_bytes, spill_file, spilled
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.features.custom import Candidates
from maxent.features.duplicates import Shingles, sampled_share, shingles_of
from maxent.features.function import Function, rows_per_document
from maxent.features.key_tables import Numbering
from maxent.features.terms import Names
from maxent.features.weighting import LabelCounts
from maxent.linear.losses import LogLoss
from maxent.linear.sparse import SparseRows, equal_ranges, offsets
from maxent.solvers.examples import Examples, TrainingSet
from maxent.storage.memory import MemoryStore, each_row
from maxent.storage.shards import LocalShards, Shards
from maxent.storage.store import STORES, FeatureStore, Vocabulary
from maxent.targets.base import Memberships

R = TypeVar("R")
# The text in one shard, counting 24 more for each row. Extracting it takes some tens of times as much memory.
CHARACTERS = 2**23
_RANGES = 256
_KEYS_AT_ONCE = 2**22


def shard_slices(documents: Documents) -> list[slice]:
    """Cut documents into runs that each make a shard."""
    return [slice(*span) for span in equal_ranges(offsets(documents.sizes + 24), CHARACTERS)]


def shards_of(documents: Documents, threads: int) -> LocalShards:
    """Make a store of mapped files for each shard of some documents."""
    return LocalShards(
        [MemoryStore(documents[rows], threads, on_disk=True) for rows in shard_slices(documents)], threads
    )


@STORES.register
class DiskStore(FeatureStore):
    """A feature store in shards, each of which is a store of its own. Their answers are combined in a fixed order."""

    name = "disk"

    def __init__(self, documents: Documents, threads: int, shards: Shards | None = None) -> None:
        super().__init__(documents, threads)
        self.shards = shards_of(documents, threads) if shards is None else shards

    @cached_property
    def _edges(self) -> Array:
        return offsets(np.array(list(self.shards.gather(_row_count))))

    def split(self, rows: Array) -> tuple[list[Array], list[Array]]:
        """Return, for each shard, its positions among `rows`, and those rows as it numbers them."""
        owners = (np.searchsorted(self._edges, rows, "right") - 1).astype(np.uint16)
        ends = np.bincount(owners, minlength=len(self.shards)).cumsum()
        positions = np.split(np.argsort(owners, kind="stable"), ends[:-1])
        return positions, [rows[part] - first for part, first in zip(positions, self._edges, strict=False)]

    def vocabulary(self, functions: Sequence[Function], rows: Array, least_counts: Sequence[int]) -> Vocabulary:
        return merged_vocabulary(self.shards, functions, self.split(rows)[1], least_counts)

    def label_counts(self, vocabulary: Vocabulary, members: Memberships) -> LabelCounts:
        parts = zip(*self.split(members.rows), strict=True)
        own = [Memberships(local, np.searchsorted(part, members.edges)) for part, local in parts]
        with progress.task("Counting labels in the shards"):
            table = self.shards.map_reduce(_label_counts, vocabulary, own=own, combine=operator.add)
        labels = np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
        return LabelCounts.of(table.indices, labels, table.data, table.shape[1], np.diff(members.edges))

    def holders(self, vocabulary: Vocabulary, rows: Array, groups: Array) -> Array:
        own = [(local, groups[part]) for part, local in zip(*self.split(rows), strict=True)]
        return np.asarray(self.shards.map_reduce(_holders, vocabulary, own=own, combine=_merged_holders))

    def matrix(self, vocabulary: Vocabulary, rows: Array, threads: int) -> tuple[SparseRows, Array]:
        (positions, own), size = self.split(rows), rows_per_document(vocabulary.vectoriser.functions)
        matrices, evidence = zip(*self.shards.gather(_matrix, vocabulary, own=own), strict=True)
        order = each_row(np.argsort(np.concatenate(positions)), size)
        return SparseRows.stacked(matrices).take(order), np.concatenate(evidence)[order]

    def candidate_mask(self, candidates: Candidates, rows: Array) -> Array:
        positions, own = self.split(rows)
        masks = np.concatenate(list(self.shards.gather(_candidate_mask, candidates, own=own)))
        return np.asarray(masks[np.argsort(np.concatenate(positions))])

    def shingles(self) -> Shingles:
        share = sampled_share(int(self._edges[-1]), sum(self.shards.gather(_text_size)))
        return Shingles.joined(list(self.shards.gather(_shingles, share)))

    def training_set(
        self, crossed: Vocabulary, joint: Vocabulary | None, candidates: Candidates | None,
        rows: Array, y: Array, row_weights: Array, loss: LogLoss, threads: int,
    ) -> TrainingSet:  # fmt: skip
        own = [(local, y[part], row_weights[part]) for part, local in zip(*self.split(rows), strict=True)]
        edges, space = offsets(np.array([len(local) for local, _, _ in own])), (crossed, joint, candidates)
        with progress.task("Weighing the shards' features"):
            if joint or not isinstance(self.shards, LocalShards):
                return ShardedExamples(
                    self.shards.map(_spilled_examples, space, loss, own=own).side_by_side(), edges, loss
                )
            # One matrix lets the dual solver visit the rows in any order.
            return ShardedExamples.of_whole(
                _joined(self.shards.gather(_examples, space, loss, own=own), self.threads), edges
            )


@dataclass(frozen=True, eq=False)
class ShardedExamples:
    """A training set in shards, where shard i has the rows from edges[i] to edges[i + 1]."""

    shards: Shards
    edges: Array
    loss: LogLoss
    whole: Examples | None = None

    @staticmethod
    def of_whole(whole: Examples, edges: Array) -> "ShardedExamples":
        """View one matrix on disk as shards."""
        parts = [whole.part(rows) for rows in starmap(slice, pairwise(edges.tolist()))]
        return ShardedExamples(LocalShards(parts, whole.threads).side_by_side(), edges, whole.loss, whole)

    def map_reduce(self, function: Callable[..., R], *args: object, combine: Callable[[R, R], R] = operator.iadd) -> R:
        """Call function(examples, *args) on each shard, and combine the results in order."""
        result: R = self.shards.map_reduce(function, *args, combine=combine)
        return result

    def relabelled(self, y: Array, row_weights: Array) -> "ShardedExamples":
        """Return the same features with other labels, which come in the shards' order."""
        if self.whole is not None:
            return ShardedExamples.of_whole(self.whole.relabelled(y, row_weights), self.edges)
        own = list(zip(np.split(y, self.edges[1:-1]), np.split(row_weights, self.edges[1:-1]), strict=True))
        return replace(self, shards=self.shards.map(_relabelled, own=own).side_by_side())


def _joined(parts: Iterable[Examples], threads: int) -> Examples:
    """Lay examples with no joint features end to end in files. Only one part is in memory at a time."""
    small = []
    with spill_file() as indices, spill_file() as values, spill_file() as candidates:
        for part in parts:
            small.append((np.diff(part.matrix.indptr), part.y, part.row_weights))
            append_array(indices, part.matrix.indices)
            append_array(values, part.matrix.values)
            if part.candidates is not None:
                append_array(candidates, part.candidates)
        sizes, y, row_weights = map(np.concatenate, zip(*small, strict=True))
        arrays = mapped_bytes(indices).view(np.uint32), mapped_bytes(values).view(part.matrix.values.dtype)
        mask = None if part.candidates is None else mapped_bytes(candidates).view(bool).reshape(len(y), -1)
    indptr, y, row_weights = spilled(offsets(sizes), y, row_weights)
    matrix = SparseRows(indptr, *arrays, part.matrix.n_columns)
    return Examples(matrix, None, mask, y=y, row_weights=row_weights, loss=part.loss, threads=threads, in_memory=False)


# The functions below run on one shard, which may be on a cluster's worker.


def _row_count(shard: MemoryStore) -> int:
    return len(shard.documents)


def _text_size(shard: MemoryStore) -> int:
    return int(shard.documents.sizes.sum())


def _shingles(shard: MemoryStore, share: float) -> Shingles:
    return shingles_of(shard.documents, share, shard.threads)


def _label_counts(shard: MemoryStore, members: Memberships, vocabulary: Vocabulary) -> Any:
    """Return the counts as a SciPy matrix of labels × predicates, which can be added to other shards'."""
    from scipy.sparse import csr_array

    found = shard.label_counts(vocabulary, members)
    indptr = np.searchsorted(found.labels, np.arange(len(members.edges))).astype(np.int32)
    shape = (len(members.edges) - 1, len(vocabulary.vectoriser.names))
    return csr_array((found.counts, found.predicates.astype(np.int32), indptr), shape=shape)


def _holders(shard: MemoryStore, own: tuple[Array, Array], vocabulary: Vocabulary) -> Array:
    return shard.holders(vocabulary, *own)


def _merged_holders(left: Array, right: Array) -> Array:
    return np.array([left[0] + right[0], np.minimum(left[1], right[1]), np.maximum(left[2], right[2])])


def _matrix(shard: MemoryStore, rows: Array, vocabulary: Vocabulary) -> tuple[SparseRows, Array]:
    return shard.matrix(vocabulary, rows, shard.threads)


def _candidate_mask(shard: MemoryStore, rows: Array, candidates: Candidates) -> Array:
    return shard.candidate_mask(candidates, rows)


def _examples(
    shard: MemoryStore, own: tuple[Array, Array, Array], space: tuple[Any, Any, Any], loss: LogLoss
) -> Examples:
    return cast(Examples, shard.training_set(*space, *own, loss, shard.threads))


def _spilled_examples(shard: MemoryStore, own: tuple[Array, Array, Array], space: Any, loss: LogLoss) -> Examples:
    made = _examples(shard, own, space, loss)
    optional = [
        *(() if made.joint is None else made.joint.arrays),
        *([] if made.candidates is None else [made.candidates]),
    ]
    indptr, indices, values, y, row_weights, *rest = spilled(*made.matrix.arrays, made.y, made.row_weights, *optional)
    joint = None if made.joint is None else SparseRows(rest[0], rest[1], rest[2], made.n_joint)
    matrix = SparseRows(indptr, indices, values, made.matrix.n_columns)
    mask = None if made.candidates is None else rest[-1]
    return Examples(matrix, joint, mask, y=y, row_weights=row_weights, loss=loss, in_memory=False)


def _relabelled(examples: Examples, own: tuple[Array, Array]) -> Examples:
    return examples.relabelled(*own)


@dataclass(frozen=True, eq=False)
class _Seen:
    """The predicates of a shard's training rows, by range."""

    edges: Array
    keys: Array
    frequencies: Array
    numbers: Array
    blocks: Array
    names: Names


def _seen(shard: MemoryStore, rows: Array, functions: Sequence[Function]) -> _Seen:
    with progress.listening(None):
        extraction, blocks = shard.extraction(functions)
    frequencies, (keys, owners) = shard.document_frequencies(functions, rows), extraction.keys(blocks)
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


def merged_vocabulary(
    shards: Shards, functions: Sequence[Function], rows: Sequence[Array], least_counts: Sequence[int]
) -> Vocabulary:
    """Find the predicates that enough rows of all the shards have. `rows` has an array for each shard.

    Most predicates are too rare to keep, and all of them together may not fit. So each shard sorts its keys into
    ranges, and the counts are merged one range at a time.
    """
    least = np.array(least_counts, np.int64)
    with progress.task("Extracting features from shards"):
        seen = shards.map(_seen, functions, own=rows)
        edges = list(seen.gather(_edges))
    step = int(np.clip(_RANGES * _KEYS_AT_ONCE // max(sum(each[-1] for each in edges), 1), 1, _RANGES))
    kept: list[list[tuple[Array, Array, Array]]] = [[] for _ in edges]
    with progress.task("Agreeing on a vocabulary", _RANGES) as advance:
        for first in range(0, _RANGES, step):
            last, table, introduced = min(first + step, _RANGES), Numbering(), []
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
    block_edges = offsets(np.bincount(owners, minlength=len(least)))
    return Vocabulary.of(functions, names.take(order), block_edges, np.concatenate(frequencies)[order])
