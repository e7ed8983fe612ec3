"""Blocks of training rows, and the sums over one examples from which a problem is made."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.losses import softmax
from maxent.linear.sparse import SparseRows, cut
from maxent.linear.weights import Pairs

R = TypeVar("R")
S = TypeVar("S")
_WORTH_A_THREAD, _PART = 2**16, 2**24


class TrainingSet(Protocol):
    """Training rows, wherever they are kept: one examples in memory, shards on disk, or blocks on a cluster."""

    def map_reduce(self, function: Callable[..., R], *args: Any, combine: Callable[[R, R], R] = operator.iadd) -> R:
        """function(examples, *args) for every examples, combined in a fixed order."""

    @property
    def whole(self) -> "Examples | None":
        """Every row as one examples, if this process can reach them all."""

    def relabelled(self, y: Array, row_weights: Array) -> "TrainingSet":
        """The same features, with other labels."""


def add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> Any:
    """Combines results that are tuples of sums."""
    return tuple(map(operator.iadd, left, right))


class Loss(NamedTuple):
    value: float
    gradient: Array
    mistakes: int  # Rows whose label has no more than half the probability.


@kernel
def _add_moments(indptr: Array, indices: Array, values: Array, row_weights: Array, moments: Array) -> None:
    for i in range(len(row_weights)):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            weighted = row_weights[i] * values[p]
            moments[indices[p], 0] += weighted
            moments[indices[p], 1] += abs(weighted)
            moments[indices[p], 2] += weighted * values[p]


@kernel
def _add_squares(indptr: Array, indices: Array, values: Array, factors: Array, step: int, sums: Array) -> None:
    for i in range(0, len(factors), step):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            sums[indices[p]] += factors[i] * values[p] * values[p]


@kernel
def _write_residuals(distributions: Array, y: Array, row_weights: Array, residuals: Array) -> None:
    for i in range(len(y)):
        for k in range(distributions.shape[1]):
            residuals[i, k] = row_weights[i] * (distributions[i, k] - (k == y[i]))


@kernel
def _add_by_label(indptr: Array, indices: Array, values: Array, y: Array, row_weights: Array, sums: Array) -> None:
    for i in range(len(y)):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            sums[indices[p], np.uint64(y[i])] += row_weights[i] * values[p]


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows in memory. Weights are those of `pairs`, followed by one for each joint feature."""

    matrix: SparseRows  # rows × predicates
    y: Array  # int64: each row's label
    row_weights: Array  # float64
    joint: SparseRows | None = None  # (rows·labels) × joint features: row i·labels + k holds f(x_i, k)
    candidates: Array | None = None  # bool, rows × labels: the labels that a row may take
    threads: int = 1
    in_memory: bool = True  # A examples on disk keeps no rows × labels arrays between calls.
    _remembered: dict[int, Array] = field(default_factory=dict, init=False, repr=False)
    _sums: dict[tuple[str, int], Array] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.y)

    def map_reduce(self, function: Callable[..., R], *args: Any, combine: Callable[[R, R], R] = operator.iadd) -> R:
        return function(self, *args)

    @property
    def whole(self) -> "Examples":
        return self

    def relabelled(self, y: Array, row_weights: Array) -> "Examples":
        """Several labellings are worked on at once, so each takes one thread."""
        return replace(self, y=y, row_weights=row_weights, threads=1)

    def part(self, rows: slice) -> "Examples":
        """A view of some rows of a examples with no joint features."""
        candidates = None if self.candidates is None else self.candidates[rows]
        return Examples(
            self.matrix.part(rows), self.y[rows], self.row_weights[rows], None, candidates, 1, self.in_memory
        )

    def parts(self, n_labels: int) -> list[tuple[slice, "Examples"]]:
        """Pieces that are small enough to have arrays of rows × labels in memory."""
        if self.in_memory:
            return [(slice(0, len(self)), self)]
        spans = cut(self.matrix.indptr + n_labels * np.arange(len(self) + 1), _PART)
        return [(slice(*span), self.part(slice(*span))) for span in spans]

    def both(self, first: Callable[[], R], second: Callable[[], S]) -> tuple[R, S]:
        """Two passes over the rows, side by side if they are long enough to be worth a thread."""
        works: list[Callable[[], Any]] = [first, second]
        left, right = parallel_map(
            operator.call, works, self.threads if len(self.matrix.values) > _WORTH_A_THREAD else 1
        )
        return left, right

    @property
    def is_tall(self) -> bool:
        """With fewer columns than rows, the rows contend for the same weights."""
        return self.matrix.n_columns < len(self)

    @property
    def joint_size(self) -> int:
        return 0 if self.joint is None else self.joint.n_columns

    def true_cells(self, n_labels: int) -> Array:
        """Where each row's label lies in a flattened rows × labels array."""
        cells: Array = np.arange(len(self)) * n_labels + self.y
        return cells

    def scores(self, pairs: Pairs, weights: Array, barred: float = 0.0) -> Array:
        """Σ_j w_j f_j(x_i, k) as rows × labels, or `barred` where k is no candidate."""
        scores = np.zeros((len(self), pairs.n_labels))
        spans = self.matrix.ranges(pairs.width)
        parallel_map(lambda span: pairs.add_scores(self.matrix, weights, scores, span), spans, self.threads)
        if self.joint is not None:
            Pairs(self.joint_size, 1).add_scores(self.joint, weights[pairs.size :], scores, (0, len(self.joint)))
        if self.candidates is not None:
            scores[~self.candidates] = barred
        return scores

    def counts(self, pairs: Pairs, coefficients: Array) -> Array:
        """Σ_ik coefficients[i, k]·f_j(x_i, k) for every feature j."""
        counts = np.zeros(pairs.size + self.joint_size, coefficients.dtype)
        pairs.add_counts(self.matrix, coefficients, counts, self.threads)
        if self.joint is not None:
            Pairs(self.joint_size, 1).add_counts(self.joint, coefficients, counts[pairs.size :], 1)
        return counts

    def predict(self, pairs: Pairs, weights: Array) -> tuple[Array, Array]:
        """p(k | x_i) as rows × labels, and each row's −log p(y_i | x_i)."""
        scores = self.scores(pairs, weights, barred=-np.inf)
        true_scores, (tops, masses) = scores.take(self.true_cells(pairs.n_labels)), np.empty((2, len(self)))
        step = max(2**17 // max(pairs.n_labels, 8), 1)
        spans = [slice(start, start + step) for start in range(0, len(self), step)]
        parallel_map(
            lambda span: softmax(scores[span].ravel(), pairs.n_labels, tops[span], masses[span]), spans, self.threads
        )
        tops -= true_scores
        return scores, tops + np.log(masses, out=masses)

    def probabilities(self, pairs: Pairs, weights: Array, stamp: int) -> Array:
        """p(k | x_i), computed once for the weights that `stamp` stands for. Callers must not change it."""
        found = self._remembered.get(stamp)
        return self._remember(stamp, self.predict(pairs, weights)[0]) if found is None else found

    def _remember(self, stamp: int, probabilities: Array) -> Array:
        if self.in_memory:
            self._remembered.clear()
            self._remembered[stamp] = probabilities
        return probabilities

    def feature_sums(self, pairs: Pairs) -> Array:
        """f#(x_i, k) = Σ_j f_j(x_i, k), as rows × labels."""
        key = (pairs.kind, pairs.size)
        sums = self._sums[key] if key in self._sums else self.scores(pairs, np.ones(pairs.size + self.joint_size))
        return self._sums.setdefault(key, sums) if self.in_memory else sums

    def excess(self, pairs: Pairs, distributions: Array, dtype: type = np.float64) -> Array:
        """Expected counts under `distributions`, less the observed counts."""
        coefficients = np.empty(distributions.shape)
        _write_residuals(distributions, self.y, self.row_weights, coefficients)
        return self.counts(pairs, coefficients.astype(dtype, copy=False))

    def loss(self, pairs: Pairs, weights: Array, stamp: int) -> Loss:
        probabilities, losses = self.predict(pairs, weights)
        mistakes = np.count_nonzero((losses > 0.693) & (self.row_weights > 0))
        gradient = self.excess(pairs, self._remember(stamp, probabilities))
        return Loss(float((losses * self.row_weights).sum()), gradient, int(mistakes))

    def bare_loss(self, pairs: Pairs, weights: Array) -> float:
        return float((self.predict(pairs, weights)[1] * self.row_weights).sum())

    def observed(self, pairs: Pairs) -> Array:
        return -self.excess(pairs, np.zeros((len(self), pairs.n_labels)))

    def label_sums(self, n_labels: int) -> Array:
        """float32, predicates × labels: like `observed` for all pairs, at a cost that does not grow with the labels."""
        sums = np.zeros((self.matrix.n_columns, n_labels), np.float32)
        _add_by_label(*self.matrix.arrays, self.y, self.row_weights, sums)
        return sums

    def entropy(self, pairs: Pairs, weights: Array, stamp: int, share: float) -> float:
        """Σ s_i·H(q_i), where q_i is `share` of the model's distribution and the rest on the true label."""
        mixed = share * self.probabilities(pairs, weights, stamp)
        mixed.ravel()[self.true_cells(pairs.n_labels)] += 1 - share
        return self.entropy_of(mixed)

    def entropy_of(self, distributions: Array) -> float:
        terms = np.log(np.maximum(distributions, 1e-300))
        return float(-(np.einsum("ik,ik->i", terms, distributions) * self.row_weights).sum())

    def hessian_vector_product(self, pairs: Pairs, weights: Array, stamp: int, direction: Array) -> Array:
        """The loss's Hessian times `direction`."""
        probabilities, change = self.probabilities(pairs, weights, stamp), self.scores(pairs, direction)
        change -= np.einsum("ik,ik->i", probabilities, change)[:, None]
        change *= probabilities
        change *= self.row_weights[:, None]
        return self.counts(pairs, change)

    def curvatures(self, pairs: Pairs, weights: Array, stamp: int) -> Array:
        """The diagonal of the loss's Hessian. For a joint feature it leaves out the terms between labels."""
        probabilities = self.probabilities(pairs, weights, stamp)
        joint = None if self.joint is None else self.joint.with_values(self.joint.values**2)
        squared = replace(self, matrix=self.matrix.with_values(self.matrix.values**2), joint=joint)
        return squared.counts(pairs, probabilities * (1 - probabilities) * self.row_weights[:, None])

    def moments(self, n_labels: int) -> Array:
        """Σ s·x, Σ s·|x| and Σ s·x² for each predicate, then each joint feature: (predicates + joint) × 3."""
        moments = np.zeros((self.matrix.n_columns + self.joint_size, 3))
        _add_moments(*self.matrix.arrays, self.row_weights, moments)
        if self.joint is not None:
            shares = np.repeat(self.row_weights / n_labels, n_labels)
            _add_moments(*self.joint.arrays, shares, moments[self.matrix.n_columns :])
        return moments

    def column_squares(self, factors: Array, step: int = 1) -> Array:
        """float32: Σ_i factors_i·x_ij² for each predicate, over every `step`th row."""
        sums = np.zeros(self.matrix.n_columns, np.float32)
        _add_squares(*self.matrix.arrays, factors, step, sums)
        return sums

    def squared_lengths(self) -> Array:
        """Σ s_i·‖x_i‖² with the joint features averaged over labels, and the number of rows."""
        n_labels = 1 if self.joint is None else len(self.joint) // max(len(self), 1)
        return np.array([self.moments(n_labels)[:, 2].sum(), len(self)])

    def least_value(self) -> float:
        return min(float(rows.values.min(initial=0)) for rows in (self.matrix, self.joint) if rows is not None)

    def seen_pairs(self, n_labels: int) -> Any:
        """A SciPy matrix of predicates × labels, with an entry for each pair that occurs in a row that counts."""
        from scipy.sparse import csr_array

        rows = np.flatnonzero(self.row_weights)
        members = csr_array((np.ones(len(rows), np.float32), (self.y[rows], rows)), shape=(n_labels, len(self)))
        return (members @ self.matrix.with_values((self.matrix.values != 0).astype(np.float32)).to_scipy()).T
