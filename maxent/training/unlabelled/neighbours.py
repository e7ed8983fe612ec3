"""A graph that joins each vector to its nearest ones, found in time that grows about as the vectors do.

A few random trees each halve the vectors until their leaves are small, and only vectors that share a leaf are compared
(Dasgupta and Freund 2008). Each split parts two clusters, so that few close pairs are cut by all the trees.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array

_LEAF, _TREES, _SAMPLE, _REFINEMENTS = 2048, 4, 512, 2


def neighbour_graph(vectors: Array, count: int, seed: int, threads: int) -> Any:
    """Return a symmetric SciPy matrix with the cosine of each unit vector and about its `count` nearest."""
    from scipy.sparse import csr_array

    size, rng = len(vectors), np.random.default_rng(seed)
    nearest, cosines = np.zeros((size, count), np.int32), np.zeros((size, count), np.float32)

    def improve(leaf: Array) -> None:
        own = vectors[leaf]
        table = own @ own.T
        np.fill_diagonal(table, 0)
        found = np.argpartition(table, -min(count, len(leaf)), axis=1)[:, -count:]
        names, values = leaf[found], np.take_along_axis(table, found, axis=1)
        values[((names[:, :, None] == nearest[leaf][:, None]) & (cosines[leaf] > 0)[:, None]).any(axis=2)] = 0
        names, values = np.hstack([nearest[leaf], names]), np.hstack([cosines[leaf], values])
        best = np.argsort(-values, axis=1, kind="stable")[:, :count]
        nearest[leaf], cosines[leaf] = np.take_along_axis(names, best, 1), np.take_along_axis(values, best, 1)

    for _ in range(_TREES if size > _LEAF else 1):
        parallel_map(improve, list(_leaves(vectors, np.arange(size), rng)), threads)
    graph = csr_array((cosines.ravel(), nearest.ravel(), np.arange(size + 1) * count), (size, size))
    graph.eliminate_zeros()
    return graph + graph.T


def _leaves(vectors: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield the leaves of one tree over some rows."""
    if len(rows) <= _LEAF:
        yield rows
        return
    sample, direction = vectors[rng.choice(rows, _SAMPLE)], rng.standard_normal(vectors.shape[1], np.float32)
    for _ in range(_REFINEMENTS):
        lower, upper = np.split(np.argsort(np.einsum("ij,j->i", sample, direction), kind="stable"), 2)
        direction = sample[upper].mean(axis=0) - sample[lower].mean(axis=0)
    order = np.argsort(np.einsum("ij,j->i", vectors[rows], direction), kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from _leaves(vectors, half, rng)
