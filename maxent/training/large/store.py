"""A dataset's features in shards, behind the same calls as features in memory."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent._util import progress
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.features.duplicates import Shingles, sampled_share
from maxent.features.fitting import Features, Holders, Memberships
from maxent.features.function import Function
from maxent.features.space import Vectoriser, Weighting
from maxent.features.weighting import LabelCounts
from maxent.linear.sparse import SparseRows, offsets
from maxent.model.scorer import Inputs
from maxent.solvers.examples import TrainingSet
from maxent.training.large import shard, vocabulary
from maxent.training.large.cluster import ClusterShards, equal_shares
from maxent.training.large.rows import ShardedRows, joined_on_disk
from maxent.training.large.shard import Recipe
from maxent.training.large.shards import LocalShards, Shards


@dataclass(frozen=True, eq=False)
class Store:
    shards: Shards

    @staticmethod
    def on_disk(documents: Documents, threads: int) -> "Store":
        return Store(shard.shards_of(documents, threads))

    @staticmethod
    def on_cluster(documents: Documents, client: Any) -> "Store":
        """Send each worker an equal share of documents that were read here."""
        spans = equal_shares(documents.sizes + 24, client)
        # The rows are copied, because Arrow would pickle a slice with all of its table.
        return Store(ClusterShards.made_by(client, shard.shards_of, [documents[np.arange(*span)] for span in spans]))

    @cached_property
    def edges(self) -> Array:
        return offsets(np.array(list(self.shards.gather(shard.row_count))))

    def split(self, rows: Array) -> tuple[list[Array], list[Array]]:
        """For each shard, its positions among `rows`, and those rows as it numbers them."""
        owners = (np.searchsorted(self.edges, rows, "right") - 1).astype(np.uint16)
        positions = np.split(
            np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(self.shards)).cumsum()[:-1]
        )
        return positions, [rows[part] - first for part, first in zip(positions, self.edges, strict=False)]

    def frequent(
        self, functions: Sequence[Function], rows: Array, weighting: Weighting, bias: bool, small: bool, rows_each: int
    ) -> Features:
        names, edges, frequencies = vocabulary.merged(self.shards, self.split(rows)[1], functions, rows_each, small)
        scales = np.ones(len(names), np.float32)
        vectoriser = Vectoriser(tuple(functions), weighting, names, edges, scales, bias, rows_each)
        return _ShardedFeatures(vectoriser, frequencies, self)

    def inputs(self, recipe: Recipe, rows: Array) -> Inputs:
        positions, own = self.split(rows)
        parts, order = list(self.shards.gather(shard.inputs, recipe, own=own)), np.argsort(np.concatenate(positions))
        joint = mask = None
        if recipe.joint:
            cells = (order[:, None] * recipe.joint.rows_each + np.arange(recipe.joint.rows_each)).ravel()
            joint = SparseRows.stacked([part.joint for part in parts]).take(cells)
        if recipe.candidates:
            mask = np.concatenate([part.candidates for part in parts])[order]
        matrix = SparseRows.stacked([part.matrix for part in parts]).take(order)
        return Inputs(matrix, np.concatenate([part.evidence for part in parts])[order], joint, mask)

    def blocks(self, recipe: Recipe, rows: Array, truth: Array, row_weights: Array) -> TrainingSet:
        own = [(local, truth[part], row_weights[part]) for part, local in zip(*self.split(rows), strict=True)]
        edges = offsets(np.array([len(local) for local, _, _ in own]))
        with progress.task("Weighing the shards' features"):
            if recipe.joint or not isinstance(self.shards, LocalShards):
                return ShardedRows(self.shards.map(shard.block_on_disk, recipe, own=own).side_by_side(), edges)
            blocks = self.shards.gather(shard.block, recipe, own=own)
            return ShardedRows.of_whole(joined_on_disk(blocks, self.shards.threads), edges)

    def shingles(self) -> Shingles:
        share = sampled_share(int(self.edges[-1]), sum(self.shards.gather(shard.text_size)))
        return Shingles.joined(list(self.shards.gather(shard.shingles, share)))


@dataclass(frozen=True, eq=False)
class _ShardedFeatures(Features):
    store: Store

    def label_counts(self, members: Memberships) -> LabelCounts:
        positions, rows = self.store.split(members.rows)
        own = [
            Memberships(local, np.searchsorted(part, members.edges))
            for part, local in zip(positions, rows, strict=True)
        ]
        with progress.task("Counting labels in the shards"):
            table = self.store.shards.map_reduce(shard.label_counts, self.vectoriser, own=own, combine=operator.add)
        labels = np.repeat(np.arange(table.shape[0]), np.diff(table.indptr))
        return LabelCounts.of(table.indices, labels, table.data, table.shape[1], np.diff(members.edges))

    def holders(self, rows: Array, groups: Array) -> Holders:
        own = [(local, groups[part]) for part, local in zip(*self.store.split(rows), strict=True)]
        found: Holders = self.store.shards.map_reduce(shard.holders, self.vectoriser, own=own, combine=Holders.merged)
        return found
