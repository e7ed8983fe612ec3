"""Training rows as solvers see them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from maxent._util.threads import both
from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.losses import LogLoss
from maxent.linear.sparse import FeatureMatrix, equal_ranges
from maxent.linear.weights import Pairs, Weights

R = TypeVar("R")
S = TypeVar("S")
_WORTH_A_THREAD, _PART = 2**16, 2**24


class TrainingSet(Protocol):
    """The training rows as solvers see them, wherever they are kept: in memory, on disk or on a cluster."""

    @property
    def loss(self) -> LogLoss:
        """The loss that is summed over the rows."""

    @property
    def whole(self) -> "Examples | None":
        """All the rows together, if this process can reach them."""

    def map_reduce(self, function: Callable[..., R], *args: Any, combine: Callable[[R, R], R] = operator.iadd) -> R:
        """Call function(examples, *args) on each part of the rows, and combine the results in a fixed order."""

    def relabelled(self, y: Array, row_weights: Array) -> "TrainingSet":
        """Return the same features with other labels."""


def add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> Any:
    """Combine two results that are tuples of sums."""
    return tuple(map(operator.iadd, left, right))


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
def _add_by_label(indptr: Array, indices: Array, values: Array, y: Array, row_weights: Array, sums: Array) -> None:
    for i in range(len(y)):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            sums[indices[p], np.uint64(y[i])] += row_weights[i] * values[p]


@dataclass(frozen=True, eq=False, kw_only=True)
class Examples(FeatureMatrix):
    """Some labelled rows within this process's reach, and the sums over them from which the objective is made.

    `weights` are laid out as in `Weights`. A `stamp` names them, so that their probabilities are computed only once.
    """

    y: Array
    """Each row's label as an int64 or, for soft labels, each label's share of each row."""
    row_weights: Array
    loss: LogLoss = field(default_factory=LogLoss)
    threads: int = 1
    in_memory: bool = True
    """Rows on disk keep no array of rows × labels between calls."""
    _remembered: dict[int, Array] = field(default_factory=dict, init=False, repr=False)
    _sums: dict[tuple[str, int], Array] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def labelled(features: FeatureMatrix, y: Array, row_weights: Array, loss: LogLoss, threads: int = 1) -> "Examples":
        """Give the rows of a feature matrix their labels, their weights and a loss."""
        arrays = features.matrix, features.joint, features.candidates
        return Examples(*arrays, y=y, row_weights=row_weights, loss=loss, threads=threads)

    def map_reduce(self, function: Callable[..., R], *args: Any, combine: Callable[[R, R], R] = operator.iadd) -> R:
        """Call function(self, *args), since these rows are all in one part."""
        return function(self, *args)

    @property
    def whole(self) -> "Examples":
        return self

    def relabelled(self, y: Array, row_weights: Array) -> "Examples":
        """Return the same features with other labels. Several labellings are worked on at once, so each takes one
        thread."""
        return replace(self, y=y, row_weights=row_weights, threads=1)

    def part(self, rows: slice) -> "Examples":
        """Return a view of some of the rows, which must have no joint features."""
        candidates = None if self.candidates is None else self.candidates[rows]
        y, row_weights = self.y[rows], self.row_weights[rows]
        return replace(
            self, matrix=self.matrix.part(rows), candidates=candidates, y=y, row_weights=row_weights, threads=1
        )

    def parts(self, n_labels: int) -> list[tuple[slice, "Examples"]]:
        """Cut the rows into parts that are small enough to have arrays of rows × labels in memory."""
        if self.in_memory:
            return [(slice(0, len(self)), self)]
        spans = equal_ranges(self.matrix.indptr + n_labels * np.arange(len(self) + 1), _PART)
        return [(slice(*span), self.part(slice(*span))) for span in spans]

    def concurrently(self, first: Callable[[], R], second: Callable[[], S]) -> tuple[R, S]:
        """Make two passes over the rows, side by side if they are long enough to be worth a thread."""
        return both(first, second, self.threads if len(self.matrix.values) > _WORTH_A_THREAD else 1)

    @property
    def is_tall(self) -> bool:
        """With fewer columns than rows, the rows contend for the same weights."""
        return self.matrix.n_columns < len(self)

    def true_cells(self, n_labels: int) -> Array:
        """Return where each row's plain label lies in a flattened rows × labels array."""
        cells: Array = np.arange(len(self)) * n_labels + self.y
        return cells

    def shares(self, n_labels: int) -> Array:
        """Return each label's share of each row, as rows × labels. Plain labels give a mask."""
        return self.y if self.y.ndim == 2 else np.asarray(self.y[:, None] == np.arange(n_labels))

    def scores(self, pairs: Pairs, weights: Array) -> Array:
        """Return Σ_j w_j·f_j(x_i, k) as rows × labels, with 0 where k is no candidate."""
        return Weights(pairs, weights).scores(self, self.threads, barred=0.0)

    def counts(self, pairs: Pairs, coefficients: Array) -> Array:
        """Return Σ_ik coefficients[i, k]·f_j(x_i, k) for every feature j."""
        counts = np.zeros(pairs.size + self.n_joint, coefficients.dtype)
        pairs.add_counts(self.matrix, coefficients, counts, self.threads)
        if self.joint is not None:
            Pairs(self.n_joint, 1).add_counts(self.joint, coefficients, counts[pairs.size :], 1)
        return counts

    def predict(self, pairs: Pairs, weights: Array) -> tuple[Array, Array]:
        """Return p(k | x_i) as rows × labels, and each row's loss."""
        return self.loss.evaluate(Weights(pairs, weights).scores(self, self.threads), self.y, self.threads)

    def probabilities(self, pairs: Pairs, weights: Array, stamp: int) -> Array:
        """Return p(k | x_i), computed once for the weights that `stamp` stands for. Callers must not change it."""
        found = self._remembered.get(stamp)
        return self._remember(stamp, self.predict(pairs, weights)[0]) if found is None else found

    def _remember(self, stamp: int, probabilities: Array) -> Array:
        if self.in_memory:
            self._remembered.clear()
            self._remembered[stamp] = probabilities
        return probabilities

    def feature_sums(self, pairs: Pairs) -> Array:
        """Return f#(x_i, k) = Σ_j f_j(x_i, k), as rows × labels."""
        key = (pairs.kind, pairs.size)
        sums = self._sums[key] if key in self._sums else self.scores(pairs, np.ones(pairs.size + self.n_joint))
        return self._sums.setdefault(key, sums) if self.in_memory else sums

    def gradient(self, pairs: Pairs, probabilities: Array, dtype: type = np.float64) -> Array:
        """Return the loss's gradient in the weights: for the log loss, the expected counts less the observed ones."""
        return self.counts(pairs, self.loss.gradient(probabilities, self.y, self.row_weights).astype(dtype, copy=False))

    def loss_and_gradient(self, pairs: Pairs, weights: Array, stamp: int) -> tuple[float, Array, int]:
        """Return the summed loss, its gradient, and how many rows give their label at most half the probability."""
        probabilities, losses = self.predict(pairs, weights)
        mistakes = np.count_nonzero((losses > 0.693) & (self.row_weights > 0))
        gradient = self.gradient(pairs, self._remember(stamp, probabilities))
        return float((losses * self.row_weights).sum()), gradient, int(mistakes)

    def summed_loss(self, pairs: Pairs, weights: Array) -> float:
        """Return the summed loss alone."""
        return float((self.predict(pairs, weights)[1] * self.row_weights).sum())

    def observed(self, pairs: Pairs) -> Array:
        """Return each feature's observed count, Σ_i s_i·f_j(x_i, y_i)."""
        return self.counts(pairs, self.shares(pairs.n_labels) * self.row_weights[:, None])

    def label_sums(self, n_labels: int) -> Array:
        """Return each predicate's total over the rows of each label, as float32 predicates × labels."""
        sums = np.zeros((self.matrix.n_columns, n_labels), np.float32)
        if self.y.ndim == 1:
            _add_by_label(*self.matrix.arrays, self.y, self.row_weights, sums)
        else:
            Pairs(len(sums), sums.shape[1]).add_counts(
                self.matrix, self.y * self.row_weights[:, None], sums.ravel(), self.threads
            )
        return sums

    def entropy(self, pairs: Pairs, weights: Array, stamp: int, share: float) -> float:
        """Return Σ s_i·H(q_i), where q_i is `share` of the model's distribution and the rest on the true label."""
        mixed = share * self.probabilities(pairs, weights, stamp)
        mixed += (1 - share) * self.shares(pairs.n_labels)
        return self.entropy_of(mixed)

    def entropy_of(self, distributions: Array) -> float:
        """Return Σ s_i·H(q_i) for a distribution q_i for each row."""
        terms = np.log(np.maximum(distributions, 1e-300))
        return float(-(np.einsum("ik,ik->i", terms, distributions) * self.row_weights).sum())

    def hessian_vector_product(self, pairs: Pairs, weights: Array, stamp: int, direction: Array) -> Array:
        """Return the loss's Hessian times `direction`."""
        probabilities, change = self.probabilities(pairs, weights, stamp), self.scores(pairs, direction)
        change -= np.einsum("ik,ik->i", probabilities, change)[:, None]
        change *= probabilities
        change *= self.row_weights[:, None]
        return self.counts(pairs, change)

    def hessian_diagonal(self, pairs: Pairs, weights: Array, stamp: int) -> Array:
        """Return the diagonal of the loss's Hessian. For a joint feature it leaves out the terms between labels."""
        probabilities = self.probabilities(pairs, weights, stamp)
        joint = None if self.joint is None else self.joint.with_values(self.joint.values**2)
        squared = replace(self, matrix=self.matrix.with_values(self.matrix.values**2), joint=joint)
        return squared.counts(pairs, probabilities * (1 - probabilities) * self.row_weights[:, None])

    def moments(self, n_labels: int) -> Array:
        """Return Σ s·x, Σ s·|x| and Σ s·x² for each predicate, then each joint feature, as three columns."""
        moments = np.zeros((self.matrix.n_columns + self.n_joint, 3))
        _add_moments(*self.matrix.arrays, self.row_weights, moments)
        if self.joint is not None:
            shares = np.repeat(self.row_weights / n_labels, n_labels)
            _add_moments(*self.joint.arrays, shares, moments[self.matrix.n_columns :])
        return moments

    def column_squares(self, factors: Array, step: int = 1) -> Array:
        """Return Σ_i factors_i·x_ij² for each predicate, in float32, over every `step`th row."""
        sums = np.zeros(self.matrix.n_columns, np.float32)
        _add_squares(*self.matrix.arrays, factors, step, sums)
        return sums

    def squared_lengths(self) -> float:
        """Return Σ s_i·‖x_i‖², with the joint features averaged over the labels."""
        return float(self.moments(1 if self.joint is None else len(self.joint) // max(len(self), 1))[:, 2].sum())

    def least_value(self) -> float:
        """Return the least feature value, or 0 if none is negative."""
        return min(float(rows.values.min(initial=0)) for rows in (self.matrix, self.joint) if rows is not None)

    def seen_pairs(self, n_labels: int) -> Any:
        """Return a SciPy matrix of predicates × labels, with an entry for each pair that occurs in a row that
        counts."""
        from scipy.sparse import csr_array

        rows = np.flatnonzero(self.row_weights)
        among, labels = (slice(None), self.y[rows]) if self.y.ndim == 1 else np.nonzero(self.y[rows])
        members = csr_array((np.ones(len(labels), np.float32), (labels, rows[among])), shape=(n_labels, len(self)))
        return (members @ self.matrix.with_values((self.matrix.values != 0).astype(np.float32)).to_scipy()).T


def first_barred(candidates: Array, y: Array) -> tuple[int, int] | None:
    """Return the first row whose own label is not among its candidates, and that label; or None if there is none."""
    rows, labels = (np.arange(len(y)), y) if y.ndim == 1 else np.nonzero(y)
    barred = np.flatnonzero(~candidates[rows, labels])
    return (int(rows[barred[0]]), int(labels[barred[0]])) if len(barred) else None
