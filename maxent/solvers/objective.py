"""The objective that every solver minimises, its gradient, and how far a point is from its optimum.

p(y | x) = exp(Σ_j w_j f_j(x, y)) / Z(x)
F(w)     = Σ_i s_i·−log p(y_i | x_i) + l1·‖w‖₁ + ½·Σ_j precision_j·(w_j − centre_j)²
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.losses import LogLoss, SoftLogLoss
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples, TrainingSet, add_each

_PIECE = 2**18
# F is a long sum in float64: differences below this share of it are rounding.
ROUNDING = 4e-15
# With L1 alone, Σ g²/2h times this was near or above F − F* on text and on tables, for weak and strong penalties.
_L1_CAUTION = 4.0
# Step sizes take in only this share of the curvature at w = 0. On text, the whole of it takes more steps.
_CURVATURE_SHARE = 0.1


def pieces(size: int) -> list[slice]:
    """Cut a vector into the pieces that threads share, which are the same however many threads there are."""
    return [slice(start, start + _PIECE) for start in range(0, size, _PIECE)]


@kernel
def _dot(left: Array, right: Array) -> float:
    result = 0.0
    for j in range(len(left)):
        result += np.float64(left[j]) * right[j]
    return result


@kernel
def _add_then_dot(target: Array, factor: float, addend: Array, other: Array) -> float:
    result = 0.0
    for j in range(len(target)):
        target[j] += factor * addend[j]
        result += target[j] * other[j]
    return result


def dot(left: Array, right: Array, threads: int = 1) -> float:
    """Return the inner product of two vectors. Unlike BLAS's, it is the same however many threads there are."""
    if len(left) <= _PIECE:
        return _dot(left, right)
    return sum(parallel_map(lambda piece: _dot(left[piece], right[piece]), pieces(len(left)), threads))


def add_then_dot(target: Array, factor: float, addend: Array, other: Array, threads: int = 1) -> float:
    """Add factor·addend to `target`, and return target·other, in one pass over memory."""
    if len(target) <= _PIECE:
        return _add_then_dot(target, factor, addend, other)
    parts = parallel_map(lambda p: _add_then_dot(target[p], factor, addend[p], other[p]), pieces(len(target)), threads)
    return sum(parts)


@kernel
def _apply(
    weights: Array, gradient: Array | None, l1: float, l2: float, precisions: Array | None, centres: Array | None
) -> tuple[float, float]:
    value = gap = 0.0
    for j in range(len(weights)):
        weight = weights[j]
        precision = l2 if precisions is None else precisions[j]
        offset = weight if centres is None else weight - centres[j]
        value += l1 * abs(weight) + 0.5 * precision * offset * offset
        if gradient is not None:
            slope = gradient[j] = gradient[j] + precision * offset
            # The gap is what the best step on this weight would gain if the loss were linear.
            step = min(max(weight, (slope - l1) * (1 / precision)), (slope + l1) * (1 / precision))
            gap += step * (slope - 0.5 * precision * step) + l1 * (abs(weight) - abs(weight - step))
    return value, gap


@kernel
def _least_slopes(weights: Array, gradient: Array, l1: float, slopes: Array) -> None:
    for j in range(len(weights)):
        least, most = (l1 if weights[j] > 0 else -l1), (-l1 if weights[j] < 0 else l1)
        slopes[j] = gradient[j] + min(max(-gradient[j], least), most)


@dataclass(frozen=True, eq=False)
class Penalty:
    """The penalty in F: an L1 term and a Gaussian prior, which by default has precision l2 and is centred on 0."""

    l1: float = 0.0
    l2: float = 0.0
    precisions: Array | None = None  # For each weight, in place of l2; equal among the weights of one predicate.
    centres: Array | None = None

    @property
    def absent(self) -> bool:
        """Whether there is no penalty at all."""
        return not (self.l1 or self.l2)

    @property
    def spherical(self) -> bool:
        """Whether rotating the weights leaves it unchanged."""
        return self.l2 > 0 and not self.l1 and self.precisions is None and self.centres is None

    @property
    def precision(self) -> Array | float:
        return self.l2 if self.precisions is None else self.precisions

    @property
    def centre(self) -> Array | float:
        return 0.0 if self.centres is None else self.centres

    def only(self, chosen: Array | slice) -> "Penalty":
        """Return the penalty on some of the weights."""
        precisions, centres = (None if each is None else each[chosen] for each in (self.precisions, self.centres))
        return replace(self, precisions=precisions, centres=centres)

    def apply(self, weights: Array, gradient: Array | None, threads: int) -> tuple[float, float]:
        """Add the smooth part's slope to the loss's `gradient`. Return the penalty and, if l2 > 0, the duality gap."""

        def apply_to(piece: slice) -> tuple[float, float]:
            part, slopes = self.only(piece), None if gradient is None else gradient[piece]
            return _apply(weights[piece], slopes, self.l1, self.l2, part.precisions, part.centres)

        parts = parallel_map(apply_to, pieces(len(weights)), threads)
        return sum(value for value, _ in parts), sum(gap for _, gap in parts)

    def conjugate(self, gradient: Array, threads: int) -> float:
        """Return the convex conjugate at −gradient: the most that −gradient·w less the penalty reaches, with no L1."""
        if self.precisions is None:
            value = dot(gradient, gradient, threads) / (2 * self.l2)
        else:
            value = sum(dot(gradient[p], gradient[p] / self.precisions[p]) for p in pieces(len(gradient))) / 2
        return value if self.centres is None else value - dot(gradient, self.centres, threads)

    def pseudo_gradient(self, weights: Array, gradient: Array) -> Array:
        """Return the subgradient of F with the least norm, given the gradient of its smooth part."""
        slopes = np.empty_like(gradient)
        _least_slopes(weights, gradient, self.l1, slopes)
        return slopes


@dataclass(frozen=True, eq=False)
class Point:
    """Some weights, with what is known exactly about them."""

    weights: Array
    objective: float
    gap: float | None  # An upper bound on F − F*, where one comes at no extra cost.
    relative_gap: float  # The measure that `tol` bounds.
    gradient: Array  # Of F's smooth part. Empty for a point reached through the dual.
    stamp: int  # Names the weights to blocks that remember their probabilities.
    separates: bool = False


@dataclass(frozen=True, eq=False)
class LazyPoint:
    """A step whose exact point costs extra, and is computed only if the loop may stop there."""

    objective: float
    relative_gap: float
    exact: Callable[[], Point]


@dataclass(frozen=True, eq=False)
class Problem:
    """The objective F over a training set, with its derivatives and the tolerance to which it is to be minimised."""

    rows: TrainingSet
    pairs: Pairs
    penalty: Penalty
    n_joint: int = 0
    tol: float = 1e-4
    threads: int = 1
    seed: int = 0
    inexact: bool = False
    """Whether a solver's own estimate of the gap will do, as for a fit that only tries out a setting."""
    known_moments: Array | None = None

    @property
    def size(self) -> int:
        return self.pairs.size + self.n_joint

    @property
    def has_log_loss(self) -> bool:
        """Whether the loss is the log loss, of plain or soft labels, on which the dual and several tests rest."""
        return type(self.rows.loss) in (LogLoss, SoftLogLoss)

    def map_reduce(self, function: Callable[..., Any], *args: Any) -> Any:
        """Add up function(examples, pairs, *args) over the parts of the training set."""
        return self.rows.map_reduce(function, self.pairs, *args)

    def dot(self, left: Array, right: Array) -> float:
        """Return the inner product of two vectors as long as the weights."""
        return dot(left, right, self.threads)

    def at(self, weights: Array) -> Point:
        """Evaluate F, its gradient and the relative gap at some weights."""
        stamp = secrets.randbits(63)
        loss, gradient, mistakes = self.rows.map_reduce(
            Examples.loss_and_gradient, self.pairs, weights, stamp, combine=add_each
        )
        penalty, gap = self.penalty.apply(weights, gradient, self.threads)
        objective = loss + penalty
        if self.penalty.l2:
            return _bounded(weights, objective, gap, gradient, stamp)
        if self.penalty.l1:
            # At the optimum the residuals under a non-zero weight add up to l1, so its curvature h is about l1·x.
            # A weight far above 1/x is held up by collinear ones, and its curvature along with them is less.
            slopes = self.penalty.pseudo_gradient(weights, gradient)
            gain = _likely_gain(slopes, weights, self.typical_values) / self.penalty.l1
            return Point(weights, objective, None, _L1_CAUTION * gain / max(objective, 1e-300), gradient, stamp)
        imbalance = float((np.abs(gradient) / self.totals).max(initial=0))
        separates = type(self.rows.loss) is LogLoss and not mistakes
        return Point(weights, objective, None, imbalance, gradient, stamp, separates)

    def bounded_by(self, examples: Examples, weights: Array, distributions: Callable[[slice], Array]) -> Point:
        """Evaluate F at `weights`, and measure their gap from a distribution q_i for each of all the rows. The dual's
        value there is Σ s_i·H(q_i) less the conjugate of the penalty."""

        def primal() -> float:
            return (
                float(self.map_reduce(Examples.summed_loss, weights))
                + self.penalty.apply(weights, None, self.threads)[0]
            )

        def dual() -> float:
            parts = ((part, distributions(rows)) for rows, part in examples.parts(self.pairs.n_labels))
            entropy, gradient = reduce(
                add_each, ((part.entropy_of(q), part.gradient(self.pairs, q)) for part, q in parts)
            )
            return float(entropy - self.penalty.conjugate(gradient, self.threads))

        bound, objective = examples.concurrently(dual, primal)
        return _bounded(weights, objective, objective - bound, np.empty(0), secrets.randbits(63))

    def gap(self, point: Point) -> float:
        """Return a bound on F − F*. With no L2 term the dual needs |expected − observed| ≤ l1, which is met by moving
        the model's distributions towards the labels; with no penalty at all that leaves only F* ≥ 0."""
        if point.gap is not None:
            return point.gap
        if not self.has_log_loss:
            return point.objective
        share = min(1.0, self.penalty.l1 / max(float(np.abs(point.gradient).max(initial=0)), 1e-300))
        dual: float = self.map_reduce(Examples.entropy, point.weights, point.stamp, share)
        return max(point.objective - dual, 0.0) + ROUNDING * point.objective

    @cached_property
    def observed(self) -> Array:
        """Σ_i s_i·f_j(x_i, y_i)."""
        counts: Array = self.map_reduce(Examples.observed)
        return counts

    def expected(self, point: Point) -> Array:
        """Return each feature's expected count, Σ_i s_i Σ_k p(k | x_i)·f_j(x_i, k)."""
        pull = self.penalty.precision * (point.weights - self.penalty.centre)
        counts: Array = np.maximum(point.gradient - pull + self.observed, 0)
        return counts

    def hessian_vector_product(self, point: Point, direction: Array) -> Array:
        """Return ∇²F·direction, for F's smooth part."""
        product: Array = self.map_reduce(Examples.hessian_vector_product, point.weights, point.stamp, direction)
        product += self.penalty.precision * direction
        return product

    def hessian_diagonal(self, point: Point) -> Array:
        """Return the diagonal of the loss's Hessian."""
        diagonal: Array = self.map_reduce(Examples.hessian_diagonal, point.weights, point.stamp)
        return diagonal

    @cached_property
    def moments(self) -> Array:
        """Σ s·x, Σ s·|x| and Σ s·x² for each predicate, then each joint feature."""
        known = self.known_moments
        return self.rows.map_reduce(Examples.moments, self.pairs.n_labels) if known is None else known

    def per_weight(self, per_column: Array) -> Array:
        """Return a value for each weight, from one for each predicate and then each joint feature."""
        crossed = self.pairs.repeat(per_column[: self.pairs.n_predicates])
        return np.concatenate([crossed, per_column[self.pairs.n_predicates :]]) if self.n_joint else crossed

    @cached_property
    def totals(self) -> Array:
        """For each weight, Σ s·|x| over its predicate's values."""
        return self.per_weight(np.maximum(self.moments[:, 1], 1e-300))

    @cached_property
    def typical_values(self) -> Array:
        """For each weight, the typical size of its predicate's values."""
        _, sizes, squares = self.moments.T
        return self.per_weight(np.divide(squares, sizes, out=np.ones(len(sizes)), where=squares > 0))

    @cached_property
    def preconditioner(self) -> Array:
        """A fixed stand-in for 1/diag(∇²F), so that columns of any scale or frequency take steps of a fitting size."""
        curvature = (
            self.per_weight(self.moments[:, 2] * (_CURVATURE_SHARE / self.pairs.n_labels)) + self.penalty.precision
        )
        if self.penalty.l1:
            curvature += self.penalty.l1 * self.typical_values
        scales: Array = 1 / np.where(curvature > 0, curvature, 1)
        return scales


@kernel
def _likely_gain(slopes: Array, weights: Array, typical_values: Array) -> float:
    gain = 0.0
    for j in range(len(slopes)):
        gain += 0.5 * slopes[j] * slopes[j] * max(1 / typical_values[j], abs(weights[j]))
    return gain


def _bounded(weights: Array, objective: float, gap: float, gradient: Array, stamp: int) -> Point:
    gap = max(gap, 0.0) + ROUNDING * objective
    return Point(weights, objective, gap, gap / max(objective, 1e-300), gradient, stamp)
