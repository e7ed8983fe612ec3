"""The weights of a linear model and its two products: scores from weights, and feature counts from coefficients.

Weights are one flat array. With `starts` None, predicate j owns `width` of them from j·width, one for each label.
Otherwise it owns starts[j] to starts[j + 1], and `members` says whose each one is. Numba compiles the cases apart.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from maxent._util.blocks import Blocks, row_spans
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.intrinsics import prefetch
from maxent.kernels.jit import inline, kernel
from maxent.kernels.simd import LANES, load, splat, store
from maxent.linear.sparse import FeatureMatrix, SparseRows, equal_ranges, offsets, ranges_of

# Weights are fetched ahead when they take more bytes than this, and no more than so many of one predicate.
_FAR_CACHE, _MOST_FETCHED = 2**23, 128
_WORK_PER_THREAD = 2**20
_WORK_PER_WEIGHT, _MOST_PARTS = 16, 8


@inline
def dot_row(indices: Array, values: Array, start: int, stop: int, weights: Array) -> float:
    """Return the inner product of one row, the entries from `start` to `stop`, with a vector of weights."""
    product = 0.0
    for p in range(np.uint64(start), np.uint64(stop)):
        product += np.float64(values[p]) * weights[indices[p]]
    return product


@inline
def add_row(indices: Array, values: Array, start: int, stop: int, counts: Array, coefficient: float) -> None:
    """Add a multiple of one row, the entries from `start` to `stop`, to a vector of counts."""
    for p in range(np.uint64(start), np.uint64(stop)):
        counts[indices[p]] += values[p] * coefficient


@inline
def gather(
    indices: Array, values: Array, start: int, stop: int,
    weights: Array, width: int, starts: Array | None, members: Array | None,
    scores: Array, at: int,
) -> None:  # fmt: skip
    """Add Σ values[p]·weight(indices[p], k) over the entries p of one row to scores[at + k], for each label k."""
    if starts is not None and members is not None:
        for p in range(np.uint64(start), np.uint64(stop)):
            first, last, amount = starts[indices[p]], starts[indices[p] + 1], scores.dtype.type(values[p])
            if last - first == width:  # It has every label, as the bias does.
                for k in range(0, width, LANES):
                    added = splat(amount, scores) * load(weights, first + k, width - k)
                    store(scores, at + k, width - k, load(scores, at + k, width - k) + added)
                continue
            for pair in range(np.uint64(first), np.uint64(last)):
                scores[np.uint64(at) + members[pair]] += amount * weights[pair]
    elif width == 1:
        scores[at] += dot_row(indices, values, start, stop, weights)
    else:
        for k in range(0, width, 2 * LANES):
            left, low, high = width - k, splat(0, scores), splat(0, scores)
            for p in range(np.uint64(start), np.uint64(stop)):
                row, value = np.int64(indices[p]) * width + k, splat(values[p], scores)
                low += value * load(weights, row, left)
                if left > LANES:
                    high += value * load(weights, row + LANES, left - LANES)
            store(scores, at + k, left, load(scores, at + k, left) + low)
            if left > LANES:
                store(scores, at + k + LANES, left - LANES, load(scores, at + k + LANES, left - LANES) + high)


@inline
def scatter(
    indices: Array, values: Array, start: int, stop: int,
    counts: Array, width: int, starts: Array | None, members: Array | None,
    coefficients: Array, at: int,
) -> None:  # fmt: skip
    """Add values[p]·coefficients[at + k] to count(indices[p], k), for each entry p of one row and each label k."""
    if starts is not None and members is not None:
        for p in range(np.uint64(start), np.uint64(stop)):
            for pair in range(np.uint64(starts[indices[p]]), np.uint64(starts[indices[p] + 1])):
                counts[pair] += values[p] * coefficients[at + members[pair]]
    elif width == 1:
        add_row(indices, values, start, stop, counts, coefficients[at])
    else:
        for k in range(0, width, 2 * LANES):
            left = width - k
            low = high = load(coefficients, at + k, left)
            if left > LANES:
                high = load(coefficients, at + k + LANES, left - LANES)
            for p in range(np.uint64(start), np.uint64(stop)):
                row, value = np.int64(indices[p]) * width + k, values[p]
                store(counts, row, left, load(counts, row, left) + value * low)
                if left > LANES:
                    store(counts, row + LANES, left - LANES, load(counts, row + LANES, left - LANES) + value * high)


@inline
def fetch_row(indices: Array, values: Array, start: int, stop: int) -> None:
    """Ask for a row ahead of its use. Short rows all take the same number of steps, which the processor foresees."""
    for p in range(start, max(stop, start + 48), 16):
        prefetch(indices, p)
        prefetch(values, p)
        prefetch(values, p + 8)


@inline
def fetch_weights(indices: Array, start: int, stop: int, weights: Array, width: int) -> None:
    """Ask for the weights of a row's predicates ahead of their use, so that the cache misses overlap."""
    for p in range(np.uint64(start), np.uint64(stop)):
        row = np.int64(indices[p]) * width
        for k in range(0, min(width, _MOST_FETCHED) - 1, 64 // weights.itemsize):
            prefetch(weights, row + k)
        prefetch(weights, row + width - 1)


@kernel
def _add_scores(
    indptr: Array, indices: Array, values: Array, first_row: int, last_row: int,
    weights: Array, width: int, starts: Array | None, members: Array | None,
    scores: Array, stride: int,
) -> None:  # fmt: skip
    """Add to the scores of a range of rows; row i's begin at scores[i·stride]."""
    fetches = starts is None and width > LANES and weights.nbytes > _FAR_CACHE
    for i in range(first_row, last_row):
        if fetches and i + 1 < last_row:
            fetch_weights(indices, indptr[i + 1], indptr[i + 2], weights, width)
        gather(indices, values, indptr[i], indptr[i + 1], weights, width, starts, members, scores, i * stride)


@kernel
def _add_counts(
    indptr: Array, indices: Array, values: Array, share: int, shares: int, own_indices: Array, own_values: Array,
    counts: Array, width: int, starts: Array | None, members: Array | None,
    coefficients: Array, stride: int,
) -> None:  # fmt: skip
    """Add every row to the counts of one share of the predicates, of a power of two of shares.

    Threads own predicates, not rows, so each count is summed in row order with no copy for each thread.
    `own_indices` and `own_values` are scratch, as long as the longest row.
    """
    for i in range(len(indptr) - 1):
        columns, amounts, start, stop = indices, values, indptr[i], indptr[i + 1]
        if shares > 1:
            owned = np.uint64(0)
            for p in range(np.uint64(start), np.uint64(stop)):
                own_indices[owned], own_values[owned] = indices[p], values[p]
                owned += np.uint64((indices[p] >> 6) & (shares - 1) == share)
            columns, amounts, start, stop = own_indices, own_values, 0, np.int64(owned)
        if starts is None and width > LANES and counts.nbytes > _FAR_CACHE:
            fetch_weights(columns, start, stop, counts, width)
        scatter(columns, amounts, start, stop, counts, width, starts, members, coefficients, i * stride)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The (predicate, label) pairs that have a weight: all from the label `first` on, or those that `members` lists."""

    n_predicates: int
    n_labels: int
    first: int = 0
    starts: Array | None = None  # int64: predicate j owns the weights from starts[j] to starts[j + 1]
    members: Array | None = None  # uint32: the label of each weight

    @property
    def kind(self) -> Literal["all", "observed", "reference"]:
        return "observed" if self.starts is not None else "reference" if self.first else "all"

    @property
    def width(self) -> int:
        """The number of labels that can have weights."""
        return self.n_labels - self.first

    @property
    def size(self) -> int:
        """The number of pairs."""
        return self.n_predicates * self.width if self.members is None else len(self.members)

    @property
    def layout(self) -> tuple[int, Array | None, Array | None]:
        """As kernels take it."""
        return self.width, self.starts, self.members

    def repeat(self, per_predicate: Array) -> Array:
        """Return a value for each weight, from a value for each predicate."""
        return np.repeat(per_predicate, self.width if self.starts is None else np.diff(self.starts))

    def span(self, predicates: slice) -> slice:
        """Return where the weights of a run of predicates lie."""
        first, last = predicates.start, predicates.stop
        return (
            slice(first * self.width, last * self.width) if self.starts is None else slice(*self.starts[[first, last]])
        )

    def label_of_each(self) -> Array:
        """Return the label of each weight."""
        return (
            np.tile(np.arange(self.first, self.n_labels), self.n_predicates) if self.members is None else self.members
        )

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Return the predicate and the label of the weights at these positions."""
        if self.starts is None or self.members is None:
            return positions // self.width, positions % self.width + self.first
        return np.searchsorted(self.starts, positions, "right") - 1, self.members[positions].astype(np.int64)

    def table(self, weights: Array, dtype: Any = None) -> Array:
        """Return weights as predicates × labels, with 0 for the pairs that have none."""
        if self.kind == "all":
            return np.asarray(weights, dtype).reshape(self.n_predicates, self.n_labels)
        table = np.zeros((self.n_predicates, self.n_labels), dtype or weights.dtype)
        if self.members is None:
            table[:, self.first :] = weights.reshape(self.n_predicates, self.width)
        else:
            table[self.repeat(np.arange(self.n_predicates)), self.members] = weights
        return table

    def take(self, predicates: Array, weights: Array) -> "tuple[Pairs, Array]":
        """Return the pairs and weights of some predicates, in the order given."""
        if self.starts is None or self.members is None:
            taken = weights.reshape(self.n_predicates, self.width).take(predicates, axis=0)
            return replace(self, n_predicates=len(predicates)), taken.ravel()
        sizes = self.starts[predicates + 1] - self.starts[predicates]
        positions = ranges_of(self.starts[predicates], sizes)
        return Pairs(len(predicates), self.n_labels, 0, offsets(sizes), self.members[positions]), weights[positions]

    def only(self, chosen: Array) -> "Pairs":
        """Return the pairs of the weights that the mask `chosen` marks."""
        positions = np.flatnonzero(chosen)
        if self.starts is None or self.members is None:
            starts, members = np.arange(self.n_predicates + 1) * self.width, positions % self.width + self.first
        else:
            starts, members = self.starts, self.members[positions]
        return Pairs(self.n_predicates, self.n_labels, 0, np.searchsorted(positions, starts), members.astype(np.uint32))

    @staticmethod
    def none(n_predicates: int, n_labels: int) -> "Pairs":
        """Return an empty list of pairs."""
        return Pairs(n_predicates, n_labels, 0, np.zeros(n_predicates + 1, np.int64), np.empty(0, np.uint32))

    @staticmethod
    def listed(table: Any) -> "Pairs":
        """Return the stored entries of a SciPy matrix of predicates × labels."""
        rows = table.tocsr().sorted_indices()
        return Pairs(table.shape[0], table.shape[1], 0, rows.indptr.astype(np.int64), rows.indices.astype(np.uint32))

    def add_counts(self, rows: SparseRows, coefficients: Array, counts: Array, threads: int) -> None:
        """Add Σ_i rows[i, j]·coefficients[i, k] to count(j, k), for every pair.

        Where counts are few, each range of rows gets its own, and otherwise each thread a share of the predicates.
        """
        work, flat = len(rows.values) * self.width, coefficients.ravel()[self.first :]
        parts = min(work // max(_WORK_PER_WEIGHT * self.size, _WORK_PER_THREAD // 2), _MOST_PARTS)
        if parts > 1:
            spans = equal_ranges(rows.indptr, len(rows.values) // (parts // 2 * 2) + 1)
            for part in parallel_map(lambda span: self._counts_of(rows, span, flat, counts.dtype), spans, threads):
                counts[: self.size] += part
            return
        # Every thread reads all the rows to find its share, which pays only when an entry has several labels to add.
        shares = 1 << max(min(threads, self.width, work // _WORK_PER_THREAD).bit_length() - 1, 0)
        parallel_map(lambda share: self._add_share(rows, share, shares, flat, counts), range(shares), shares)

    def _counts_of(self, rows: SparseRows, span: tuple[int, int], flat: Array, dtype: Any) -> Array:
        counts = np.zeros(self.size, dtype)
        self._add_share(rows.part(slice(*span)), 0, 1, flat[span[0] * self.n_labels :], counts)
        return counts

    def _add_share(self, rows: SparseRows, share: int, shares: int, flat: Array, counts: Array) -> None:
        longest = int(np.diff(rows.indptr).max()) + 1 if shares > 1 else 0
        scratch = np.empty(longest, np.uint32), np.empty(longest, rows.values.dtype)
        _add_counts(
            *rows.arrays, share, shares, *scratch, counts, self.width, self.starts, self.members, flat, self.n_labels
        )


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of a linear model: one for each of `pairs`, and then one for each joint feature."""

    pairs: Pairs
    values: Array

    @staticmethod
    def of_table(table: Array) -> "Weights":
        """Make a weight of every cell in a table of predicates × labels."""
        return Weights(Pairs(*table.shape), table.ravel())

    @staticmethod
    def none(n_predicates: int, n_labels: int) -> "Weights":
        """Return the weights of no pairs."""
        return Weights(Pairs.none(n_predicates, n_labels), np.empty(0, np.float32))

    @property
    def crossed(self) -> Array:
        """The weights of the (predicate, label) pairs."""
        return self.values[: self.pairs.size]

    @property
    def joint(self) -> Array:
        """The weights of the joint features."""
        return self.values[self.pairs.size :]

    def scores(self, features: FeatureMatrix, threads: int = 1, barred: float = -np.inf) -> Array:
        """Return Σ_j w_j·f_j(x_i, k) as rows × labels, with `barred` where label k is no candidate."""
        matrix, pairs, scores = features.matrix, self.pairs, np.zeros((len(features), self.pairs.n_labels))
        flat = scores.ravel()

        def add(span: tuple[int, int]) -> None:
            _add_scores(
                *matrix.arrays, span[0], span[1], self.values, *pairs.layout, flat[pairs.first :], pairs.n_labels
            )

        parallel_map(add, matrix.ranges(pairs.width) if threads > 1 else [(0, len(matrix))], threads)
        if features.joint is not None:
            _add_scores(*features.joint.arrays, 0, len(flat), self.joint, 1, None, None, flat, 1)
        if features.candidates is not None:
            scores[~features.candidates] = barred
        return scores

    def scores_in_blocks(self, features: FeatureMatrix, threads: int | None = 1) -> Blocks:
        """Return the scores as blocks that are worked out when they are wanted."""
        n_labels = self.pairs.n_labels
        spans = row_spans(len(features), n_labels)
        parts = [features.view(rows, n_labels) for rows in spans] if len(spans) > 1 else [features]
        return Blocks(n_labels, list(map(len, parts)), [partial(self.scores, part) for part in parts], threads)

    def only(self, chosen: Array) -> "Weights":
        """Return the weights of the pairs that a mask marks, and of the joint features."""
        return Weights(self.pairs.only(chosen), np.append(self.crossed[chosen], self.joint))

    def table(self, dtype: Any = None) -> Array:
        """Return predicates × labels, with 0 where there is no weight. If every pair has one, it is a view."""
        return self.pairs.table(self.crossed, dtype)

    def take(self, predicates: Array, joint: Array | slice = slice(None)) -> "Weights":
        """Return the weights of some predicates and joint features, in the order given."""
        pairs, crossed = self.pairs.take(predicates, self.crossed)
        return Weights(pairs, np.concatenate([crossed, self.joint[joint]]) if len(self.joint) else crossed)

    def combined(self, predicates: Array, factors: Array) -> Array:
        """Return Σ_k factors[k]·weight(j, k) for some predicates j, where few factors are not 0."""
        if self.pairs.members is None:
            labels, table = factors[self.pairs.first :].nonzero()[0], self.crossed.reshape(-1, self.pairs.width)
            return np.asarray(table[predicates[:, None], labels] @ factors[labels + self.pairs.first])
        pairs, values = self.pairs.take(predicates, self.crossed)
        return np.bincount(pairs.repeat(np.arange(len(predicates))), values * factors[pairs.members], len(predicates))

    def on(self, pairs: Pairs) -> "Weights":
        """Lay the same weights out for other pairs of the same predicates and labels."""
        if pairs is self.pairs:
            return self
        cells = (pairs.repeat(np.arange(pairs.n_predicates)), pairs.label_of_each()) if pairs.kind != "all" else ...
        return Weights(pairs, np.append(self.table()[cells], self.joint))
