"""Training rows in shards, as solvers take them."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from typing import TypeVar

import numpy as np

from maxent._util.spill import append, mapped, spill_file, spilled
from maxent._util.types import Array
from maxent.linear.sparse import SparseRows, offsets
from maxent.solvers.examples import Examples
from maxent.training.large.shards import LocalShards, Shards

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class ShardedRows:
    blocks: Shards
    edges: Array
    """Shard i has the rows from edges[i] to edges[i + 1]."""
    whole: Examples | None = None

    @staticmethod
    def of_whole(whole: Examples, edges: Array) -> "ShardedRows":
        parts = [whole.part(rows) for rows in starmap(slice, pairwise(edges.tolist()))]
        return ShardedRows(LocalShards(parts, whole.threads).side_by_side(), edges, whole)

    def map_reduce(self, function: Callable[..., R], *args: object, combine: Callable[[R, R], R] = operator.iadd) -> R:
        result: R = self.blocks.map_reduce(function, *args, combine=combine)
        return result

    def relabelled(self, truth: Array, row_weights: Array) -> "ShardedRows":
        """They come in the shards' order, which is that of the dataset."""
        if self.whole is not None:
            return ShardedRows.of_whole(self.whole.relabelled(truth, row_weights), self.edges)
        own = list(zip(np.split(truth, self.edges[1:-1]), np.split(row_weights, self.edges[1:-1]), strict=True))
        return replace(self, blocks=self.blocks.map(_relabelled, own=own).side_by_side())


def _relabelled(block: Examples, own: tuple[Array, Array]) -> Examples:
    return block.relabelled(*own)


def joined_on_disk(blocks: Iterable[Examples], threads: int) -> Examples:
    """Blocks with no joint features, end to end in files. Only one of them is in memory at a time."""
    small = []
    with spill_file() as indices, spill_file() as values, spill_file() as candidates:
        for block in blocks:
            small.append((np.diff(block.matrix.indptr), block.y, block.row_weights))
            append(indices, block.matrix.indices)
            append(values, block.matrix.values)
            if block.candidates is not None:
                append(candidates, block.candidates)
        sizes, truth, row_weights = map(np.concatenate, zip(*small, strict=True))
        arrays = mapped(indices).view(np.uint32), mapped(values).view(block.matrix.values.dtype)
        mask = None if block.candidates is None else mapped(candidates).view(bool).reshape(len(truth), -1)
    indptr, truth, row_weights = spilled(offsets(sizes), truth, row_weights)
    matrix = SparseRows(indptr, *arrays, block.matrix.n_columns)
    return Examples(matrix, truth, row_weights, None, mask, threads, in_memory=False)
