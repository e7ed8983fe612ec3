"""The objective that every solver minimises, its gradient, and how far a point is from its optimum.

p(y | x) = exp(Σ_j w_j f_j(x, y)) / Z(x)
F(w)     = Σ_i s_i·−log p(y_i | x_i) + penalty(w)
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from maxent.kernels.jit import Array, kernel
from maxent.kernels.pairs import Pairs
from maxent.solvers.blocks import Block, Rows, add_each
from maxent.solvers.penalty import Penalty
from maxent.solvers.vectors import dot

# F is a long sum in float64: differences below this share of it are rounding.
ROUNDING = 4e-15
# With L1 alone, Σ g²/2h times this was near or above F − F* on text and on tables, for weak and strong penalties.
_L1_CAUTION = 4.0
# Step sizes take in only this share of the curvature at w = 0. On text, the whole of it takes more steps.
_CURVATURE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Point:
    """Weights, with what is known exactly about them."""

    weights: Array
    objective: float
    gap: float | None  # An upper bound on F − F*, where one comes at no extra cost.
    distance: float  # The measure that `tol` bounds.
    gradient: Array  # Of F's smooth part. Empty for a point reached through the dual.
    stamp: int  # Names the weights to blocks that remember their probabilities.
    separates: bool = False


@dataclass(frozen=True, eq=False)
class Estimate:
    """A step whose exact point costs extra, and is computed only if the loop may stop there."""

    objective: float
    distance: float
    exact: Callable[[], Point]


@dataclass(frozen=True, eq=False)
class Problem:
    rows: Rows
    pairs: Pairs
    penalty: Penalty
    joint_size: int = 0
    tol: float = 1e-4
    threads: int = 1
    seed: int = 0
    rough: bool = False
    """Whether a solver's own estimate of the gap will do, as for a fit that only tries out a setting."""
    known_moments: Array | None = None

    @property
    def size(self) -> int:
        return self.pairs.size + self.joint_size

    def total(self, function: Callable[..., Any], *args: Any) -> Any:
        """Σ function(block, pairs, *args) over the blocks of rows."""
        return self.rows.total(function, self.pairs, *args)

    def dot(self, left: Array, right: Array) -> float:
        return dot(left, right, self.threads)

    def at(self, weights: Array) -> Point:
        stamp = secrets.randbits(63)
        loss, gradient, mistakes = self.rows.total(Block.loss, self.pairs, weights, stamp, combine=add_each)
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
        return Point(weights, objective, None, imbalance, gradient, stamp, separates=not mistakes)

    def bounded_by(self, block: Block, weights: Array, distributions: Callable[[slice], Array]) -> Point:
        """`weights`, with their gap measured from a distribution q_i for each row of the whole `block`. The dual's
        value there is Σ s_i·H(q_i) less the conjugate of the penalty."""

        def primal() -> float:
            return float(self.total(Block.bare_loss, weights)) + self.penalty.apply(weights, None, self.threads)[0]

        def dual() -> float:
            parts = ((part, distributions(rows)) for rows, part in block.parts(self.pairs.labels))
            entropy, excess = reduce(add_each, ((part.entropy_of(q), part.excess(self.pairs, q)) for part, q in parts))
            return float(entropy - self.penalty.conjugate(excess, self.threads))

        bound, objective = block.both(dual, primal)
        return _bounded(weights, objective, objective - bound, np.empty(0), secrets.randbits(63))

    def gap(self, point: Point) -> float:
        """A bound on F − F*. With no L2 term the dual needs |expected − observed| ≤ l1, which is met by moving the
        model's distributions towards the labels; with no penalty at all that leaves only F* ≥ 0."""
        if point.gap is not None:
            return point.gap
        share = min(1.0, self.penalty.l1 / max(float(np.abs(point.gradient).max(initial=0)), 1e-300))
        dual: float = self.total(Block.entropy, point.weights, point.stamp, share)
        return max(point.objective - dual, 0.0) + ROUNDING * point.objective

    @cached_property
    def observed(self) -> Array:
        """Σ_i s_i·f_j(x_i, y_i)."""
        counts: Array = self.total(Block.observed)
        return counts

    def expected(self, point: Point) -> Array:
        """Σ_i s_i Σ_k p(k | x_i)·f_j(x_i, k)."""
        pull = self.penalty.precision * (point.weights - self.penalty.centre)
        counts: Array = np.maximum(point.gradient - pull + self.observed, 0)
        return counts

    def curvature_along(self, point: Point, direction: Array) -> Array:
        """∇²F·direction, for F's smooth part."""
        product: Array = self.total(Block.curvature_along, point.weights, point.stamp, direction)
        product += self.penalty.precision * direction
        return product

    def curvatures(self, point: Point) -> Array:
        """The diagonal of the loss's Hessian."""
        diagonal: Array = self.total(Block.curvatures, point.weights, point.stamp)
        return diagonal

    @cached_property
    def moments(self) -> Array:
        """Σ s·x, Σ s·|x| and Σ s·x² for each predicate, then each joint feature."""
        known = self.known_moments
        return self.rows.total(Block.moments, self.pairs.labels) if known is None else known

    def per_weight(self, per_column: Array) -> Array:
        """A value for each weight, from one for each predicate and then each joint feature."""
        crossed = self.pairs.repeat(per_column[: self.pairs.predicates])
        return np.concatenate([crossed, per_column[self.pairs.predicates :]]) if self.joint_size else crossed

    @cached_property
    def totals(self) -> Array:
        return self.per_weight(np.maximum(self.moments[:, 1], 1e-300))

    @cached_property
    def typical_values(self) -> Array:
        _, sizes, squares = self.moments.T
        return self.per_weight(np.divide(squares, sizes, out=np.ones(len(sizes)), where=squares > 0))

    @cached_property
    def step_scales(self) -> Array:
        """A fixed stand-in for 1/diag(∇²F), so that columns of any scale or frequency take steps of a fitting size."""
        curvature = (
            self.per_weight(self.moments[:, 2] * (_CURVATURE_SHARE / self.pairs.labels)) + self.penalty.precision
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
