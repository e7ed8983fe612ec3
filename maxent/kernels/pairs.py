"""Which (predicate, label) pairs have a weight, and where each one lies in the flat array of weights."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.products import add_counts, add_scores
from maxent.kernels.sparse import SparseRows, cut, offsets, ranges_of
from maxent.kernels.threads import spread

_WORK_PER_THREAD = 2**20
_WORK_PER_WEIGHT, _MOST_PARTS = 16, 8


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every predicate with every label from `first` on, or else the pairs that `starts` and `members` list."""

    predicates: int
    labels: int
    first: int = 0
    starts: Array | None = None  # int64: predicate j owns the weights from starts[j] to starts[j + 1]
    members: Array | None = None  # uint32: the label of each weight

    @property
    def kind(self) -> Literal["all", "observed", "reference"]:
        return "observed" if self.starts is not None else "reference" if self.first else "all"

    @property
    def width(self) -> int:
        return self.labels - self.first

    @property
    def size(self) -> int:
        return self.predicates * self.width if self.members is None else len(self.members)

    @property
    def layout(self) -> tuple[int, Array | None, Array | None]:
        """As kernels take it."""
        return self.width, self.starts, self.members

    def repeat(self, per_predicate: Array) -> Array:
        """A value for each weight, from a value for each predicate."""
        return np.repeat(per_predicate, self.width if self.starts is None else np.diff(self.starts))

    def label_of_each(self) -> Array:
        return np.tile(np.arange(self.first, self.labels), self.predicates) if self.members is None else self.members

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """The predicate and the label of the weights at these positions."""
        if self.starts is None or self.members is None:
            return positions // self.width, positions % self.width + self.first
        return np.searchsorted(self.starts, positions, "right") - 1, self.members[positions].astype(np.int64)

    def table(self, weights: Array, dtype: Any = None) -> Array:
        """Predicates × labels, with 0 for the pairs that have no weight."""
        if self.kind == "all":
            return np.asarray(weights, dtype).reshape(self.predicates, self.labels)
        table = np.zeros((self.predicates, self.labels), dtype or weights.dtype)
        if self.members is None:
            table[:, self.first :] = weights.reshape(self.predicates, self.width)
        else:
            table[self.repeat(np.arange(self.predicates)), self.members] = weights
        return table

    def take(self, predicates: Array, weights: Array) -> "tuple[Pairs, Array]":
        """The pairs and weights of some predicates, in the order given."""
        if self.starts is None or self.members is None:
            taken = weights.reshape(self.predicates, self.width).take(predicates, axis=0)
            return replace(self, predicates=len(predicates)), taken.ravel()
        sizes = self.starts[predicates + 1] - self.starts[predicates]
        positions = ranges_of(self.starts[predicates], sizes)
        return Pairs(len(predicates), self.labels, 0, offsets(sizes), self.members[positions]), weights[positions]

    def only(self, chosen: Array) -> "Pairs":
        """The pairs of the weights that the mask `chosen` marks."""
        positions = np.flatnonzero(chosen)
        if self.starts is None or self.members is None:
            starts, members = np.arange(self.predicates + 1) * self.width, positions % self.width + self.first
        else:
            starts, members = self.starts, self.members[positions]
        return Pairs(self.predicates, self.labels, 0, np.searchsorted(positions, starts), members.astype(np.uint32))

    @staticmethod
    def listed(table: Any) -> "Pairs":
        """The stored entries of a SciPy matrix of predicates × labels."""
        rows = table.tocsr().sorted_indices()
        return Pairs(table.shape[0], table.shape[1], 0, rows.indptr.astype(np.int64), rows.indices.astype(np.uint32))

    def add_scores(self, rows: SparseRows, weights: Array, scores: Array, span: tuple[int, int]) -> None:
        """scores[i, k] += Σ_j rows[i, j]·weight(j, k), for the rows in `span`."""
        flat = scores.ravel()[self.first :]
        add_scores(*rows.arrays, *span, weights, self.width, self.starts, self.members, flat, self.labels)

    def add_counts(self, rows: SparseRows, coefficients: Array, counts: Array, threads: int) -> None:
        """count(j, k) += Σ_i rows[i, j]·coefficients[i, k].

        Where counts are few, each range of rows gets its own, and otherwise each thread a share of the predicates.
        """
        work, flat = len(rows.values) * self.width, coefficients.ravel()[self.first :]
        parts = min(work // max(_WORK_PER_WEIGHT * self.size, _WORK_PER_THREAD // 2), _MOST_PARTS)
        if parts > 1:
            spans = cut(rows.indptr, len(rows.values) // (parts // 2 * 2) + 1)
            for part in spread(lambda span: self._counts_of(rows, span, flat, counts.dtype), spans, threads):
                counts[: self.size] += part
            return
        # Every thread reads all the rows to find its share, which pays only when an entry has several labels to add.
        shares = 1 << max(min(threads, self.width, work // _WORK_PER_THREAD).bit_length() - 1, 0)
        spread(lambda share: self._add_share(rows, share, shares, flat, counts), range(shares), shares)

    def _counts_of(self, rows: SparseRows, span: tuple[int, int], flat: Array, dtype: Any) -> Array:
        counts = np.zeros(self.size, dtype)
        self._add_share(rows.part(slice(*span)), 0, 1, flat[span[0] * self.labels :], counts)
        return counts

    def _add_share(self, rows: SparseRows, share: int, shares: int, flat: Array, counts: Array) -> None:
        longest = int(np.diff(rows.indptr).max()) + 1 if shares > 1 else 0
        scratch = np.empty(longest, np.uint32), np.empty(longest, rows.values.dtype)
        add_counts(
            *rows.arrays, share, shares, *scratch, counts, self.width, self.starts, self.members, flat, self.labels
        )
