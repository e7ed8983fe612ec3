"""One shard of documents, and what is asked of it. Its features are kept on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maxent._util.spill import spilled
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.features.duplicates import Shingles, shingles_of
from maxent.features.extraction import Extraction
from maxent.features.fitting import Holders, Memberships, attached
from maxent.features.plugins.functions import Candidates
from maxent.features.space import Vectoriser
from maxent.linear.sparse import SparseRows, cut, offsets
from maxent.model.scorer import Inputs
from maxent.solvers.examples import Examples
from maxent.training.inputs import inputs_of
from maxent.training.large.shards import LocalShards

# The text in one shard, counting 24 more for each row. Extracting it takes some tens of times as much memory.
CHARACTERS = 2**23


@dataclass(frozen=True, eq=False)
class Shard:
    documents: Documents
    threads: int
    labels: Sequence[Any] = ()
    """As they were read, where a worker read the shard."""
    report: Any = None
    _extractions: dict[int, Extraction] = field(default_factory=dict, init=False, repr=False)

    def extraction(self, rows_each: int) -> Extraction:
        return self._extractions.setdefault(
            rows_each, Extraction(self.documents, self.threads, rows_each, on_disk=True)
        )


def shards_of(documents: Documents, threads: int, labels: Sequence[Any] = ()) -> LocalShards:
    parts = (slice(*span) for span in cut(offsets(documents.sizes + 24), CHARACTERS))
    return LocalShards([Shard(documents[rows], threads, labels[rows]) for rows in parts], threads)


def row_count(shard: Shard) -> int:
    return len(shard.documents)


def text_size(shard: Shard) -> int:
    return int(shard.documents.sizes.sum())


def shingles(shard: Shard, share: float) -> Shingles:
    return shingles_of(shard.documents, share, shard.threads)


def holders(shard: Shard, own: tuple[Array, Array], vectoriser: Vectoriser) -> Holders:
    return attached(vectoriser, shard.extraction(1)).holders(*own)


def label_counts(shard: Shard, members: Memberships, vectoriser: Vectoriser) -> Any:
    """A SciPy matrix of labels × predicates."""
    from scipy.sparse import csr_array

    found = attached(vectoriser, shard.extraction(1)).label_counts(members)
    indptr = np.searchsorted(found.labels, np.arange(len(members.edges))).astype(np.int32)
    shape = (len(members.edges) - 1, len(vectoriser.names))
    return csr_array((found.counts, found.predicates.astype(np.int32), indptr), shape=shape)


@dataclass(frozen=True, eq=False)
class Recipe:
    """A design, without the dataset that it was fitted on."""

    vectoriser: Vectoriser
    joint: Vectoriser | None
    candidates: Candidates | None


def inputs(shard: Shard, rows: Array, recipe: Recipe) -> Inputs:
    features = attached(recipe.vectoriser, shard.extraction(1))
    joint = attached(recipe.joint, shard.extraction(recipe.joint.rows_each)) if recipe.joint else None
    mask = recipe.candidates.mask_of(shard.documents[rows]) if recipe.candidates else None
    return inputs_of(features, joint, mask, rows, shard.threads)


def block(shard: Shard, own: tuple[Array, Array, Array], recipe: Recipe) -> Examples:
    rows, truth, row_weights = own
    found = inputs(shard, rows, recipe)
    if recipe.candidates and found.candidates is not None:
        recipe.candidates.require_among(found.candidates, truth, shard.documents.row_numbers[rows])
    return Examples(found.matrix, truth, row_weights, found.joint, found.candidates)


def block_on_disk(shard: Shard, own: tuple[Array, Array, Array], recipe: Recipe) -> Examples:
    made = block(shard, own, recipe)
    optional = [
        *(made.joint.arrays if made.joint is not None else ()),
        *([] if made.candidates is None else [made.candidates]),
    ]
    indptr, indices, values, truth, row_weights, *rest = spilled(
        *made.matrix.arrays, made.y, made.row_weights, *optional
    )
    joint = None if made.joint is None else SparseRows(rest[0], rest[1], rest[2], made.joint.n_columns)
    matrix = SparseRows(indptr, indices, values, made.matrix.n_columns)
    return Examples(matrix, truth, row_weights, joint, None if made.candidates is None else rest[-1], in_memory=False)
