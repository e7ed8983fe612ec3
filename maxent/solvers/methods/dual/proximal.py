"""Extra precision for the commonest predicates, which lets the dual take longer steps.

A row's step shrinks as its Q_ii = Σ_j x_ij²/precision_j grows, and much of that is the bias and common words, whose
weights the other rows already pin down. So those weights are also tied to a centre, which moves to them after each
pass. That is the proximal point method (Rockafellar 1976): at rest the tie pulls on nothing, and the optimum is F's.

Dividing column j by √(total precision_j / l2) turns any precisions into the one l2, so sweeps know of neither.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from maxent._util.spill import spilled_zeros
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.sparse import ranges_of
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.objective import Penalty

# A predicate's precision is multiplied by √(1 + this·curvature/precision), where the loss's curvature in its weights is
# that of a model that knows only how common the labels are. More makes the centre slow to arrive. On 1,000 and 8,000
# training rows of six corpora, half or twice these took as long, within noise.
_STRENGTH_WHEN_WIDE, _STRENGTH_WHEN_TALL = 0.012, 0.1
# Below this factor a predicate is not worth tying, and if this share of Q_ii would remain, none is.
_LEAST_FACTOR, _MOST_DIAGONAL_LEFT = 1.05, 0.85
_MOST_FACTOR, _SAMPLE = 1e6, 512


@kernel
def _scale(indices: Array, values: Array, scales: Array, scaled: Array) -> None:
    for p in range(len(indices)):
        scaled[p] = values[p] * scales[indices[p]]


@dataclass(frozen=True, eq=False)
class ProximalTerm:
    """The proximal term: which predicates it ties to its centre, how firmly, and the scaling that follows."""

    scales: Array
    """For each predicate: its weights are this multiple of those that the sweeps see."""
    tied: Array
    """The predicates that are tied to the centre."""
    shares: Array
    """For each of them, the tie's share of the total precision."""

    def scaled(self, examples: Examples, dtype: DTypeLike) -> Examples:
        """Return the rows with their columns scaled, as the sweeps take them."""
        matrix = examples.matrix
        values = (np.empty if examples.in_memory else spilled_zeros)(matrix.values.shape, dtype)
        parts = [slice(matrix.indptr[start], matrix.indptr[stop]) for start, stop in matrix.ranges()]
        parallel_map(
            lambda p: _scale(matrix.indices[p], matrix.values[p], self.scales, values[p]), parts, examples.threads
        )
        return replace(examples, matrix=matrix.with_values(values))


def proximal_term_for(examples: Examples, pairs: Pairs, penalty: Penalty, share: float) -> ProximalTerm | None:
    """Choose a proximal term at `share` of the usual strength, or None if the sweeps can do without one."""
    y, row_weights = examples.y, examples.row_weights
    priors = (np.bincount(y, row_weights) if y.ndim == 1 else np.einsum("i,ik->k", row_weights, y)) / row_weights.sum()
    share *= _STRENGTH_WHEN_TALL if examples.is_tall else _STRENGTH_WHEN_WIDE
    strength = share * (1 - priors @ priors) / (pairs.n_labels - 1)
    precisions = np.asarray(penalty.l2)
    if penalty.precisions is not None:
        precisions = np.full(pairs.n_predicates, penalty.l2)
        precisions[pairs.repeat(np.arange(pairs.n_predicates))] = penalty.precisions
    elif _diagonal_left(examples, strength / penalty.l2) > _MOST_DIAGONAL_LEFT:
        return None
    step = min(max(len(examples) // (8 * _SAMPLE), 1), 4)  # Only common predicates matter, and a sample finds them.
    factors = np.sqrt(1 + examples.column_squares(examples.row_weights, step) * (step * strength / precisions))
    factors = np.where(factors < _LEAST_FACTOR, 1, np.minimum(factors, _MOST_FACTOR))
    tied = np.flatnonzero(factors > 1)
    return ProximalTerm(np.sqrt(penalty.l2 / (precisions * factors)), tied, 1 - 1 / factors[tied])


@kernel
def _diagonal_before_and_after(squares: Array, strength: float) -> tuple[float, float]:
    before = after = np.float32(0)
    for j in range(len(squares)):
        before += squares[j]
        after += squares[j] / np.sqrt(np.float32(1) + squares[j] * np.float32(strength))
    return float(before), float(after)


def _diagonal_left(examples: Examples, strength: float) -> float:
    """Return the share of the rows' Q_ii that a proximal term would leave, judged on a sample."""
    step = max(len(examples) // _SAMPLE, 1)
    before, after = _diagonal_before_and_after(examples.column_squares(examples.row_weights, step), strength * step)
    return after / before if before > 0 else 1.0


class ProximalCentre:
    """The proximal term's centre. It acts in place on the sweeps' weights, of which a predicate owns `stride`."""

    def __init__(self, proximal: ProximalTerm, pairs: Pairs, centre: Array, weights: Array, stride: int) -> None:
        """`centre` is laid out as `pairs` says."""
        tied = proximal.tied
        few, centre = pairs.take(tied, centre)
        sizes = np.bincount(few.repeat(np.arange(len(tied))), minlength=len(tied))
        self._positions = ranges_of(tied * stride if pairs.starts is None else pairs.starts[tied], sizes)
        self._shares, self._centre = few.repeat(proximal.shares), centre / few.repeat(proximal.scales[tied])
        weights[self._positions] += self._shares * (self._centre - weights[self._positions])

    def proximal_gap(self, weights: Array) -> float:
        """Return the proximal term's part of the duality gap, over l2."""
        pulls = self._shares * (weights[self._positions] - self._centre)
        return 0.5 * float((pulls * pulls / (1 - self._shares)).sum())

    def move(self, weights: Array) -> None:
        """Re-centre the proximal term on the current weights, and shift the weights to match."""
        centre = weights[self._positions]
        weights[self._positions] = centre + self._shares * (centre - self._centre)
        self._centre = centre
