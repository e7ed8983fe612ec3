"""Extra precision for the commonest predicates, which lets the dual take longer steps.

A row's step shrinks as its load Σ_j x_ij²/precision_j grows, and much of that load is the bias and common words, whose
weights the other rows already pin down. So those weights are also tied to an anchor, which moves to them after each
pass. That is the proximal point method (Rockafellar 1976): at rest the tie pulls on nothing, and the optimum is F's.

Dividing column j by √(total precision_j / l2) turns any precisions into the one l2, so sweeps know of neither.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from maxent.kernels.jit import Array, kernel
from maxent.kernels.pairs import Pairs
from maxent.kernels.threads import spread
from maxent.solvers.blocks import Block
from maxent.solvers.penalty import Penalty
from maxent.spill import spilled_zeros

# A predicate's precision is multiplied by √(1 + this·curvature/precision), where the loss's curvature in its weights is
# that of a model that knows only how common the labels are. More makes the anchors slow to arrive.
_STRENGTH_WHEN_WIDE, _STRENGTH_WHEN_TALL = 0.012, 0.1
# Below this factor a predicate is not worth an anchor, and above this share of the load none is worth a copy of it.
_LEAST_FACTOR, _MOST_LOAD_LEFT = 1.05, 0.85
_MOST_FACTOR, _SAMPLE = 1e6, 512


@kernel
def _scale(indices: Array, values: Array, scales: Array, scaled: Array) -> None:
    for p in range(len(indices)):
        scaled[p] = values[p] * scales[indices[p]]


@dataclass(frozen=True, eq=False)
class Damping:
    scales: Array
    """For each predicate: its weights are this multiple of those that the sweeps see."""
    tied: Array
    """The predicates that have an anchor."""
    shares: Array
    """For each of them, the anchor's share of the total precision."""

    def scaled(self, block: Block, dtype: DTypeLike) -> Block:
        matrix = block.matrix
        values = (np.empty if block.in_memory else spilled_zeros)(matrix.values.shape, dtype)
        parts = [slice(matrix.indptr[start], matrix.indptr[stop]) for start, stop in matrix.ranges()]
        spread(lambda p: _scale(matrix.indices[p], matrix.values[p], self.scales, values[p]), parts, block.threads)
        return replace(block, matrix=matrix.with_values(values))


def damping_for(block: Block, pairs: Pairs, penalty: Penalty, share: float) -> Damping | None:
    """At `share` of the usual strength. None if the sweeps can take the matrix as it is."""
    priors = np.bincount(block.truth, block.row_weights) / block.row_weights.sum()
    share *= _STRENGTH_WHEN_TALL if block.is_tall else _STRENGTH_WHEN_WIDE
    strength = share * (1 - priors @ priors) / (pairs.labels - 1)
    precisions = np.asarray(penalty.l2)
    if penalty.precisions is not None:
        precisions = np.full(pairs.predicates, penalty.l2)
        precisions[pairs.repeat(np.arange(pairs.predicates))] = penalty.precisions
    elif _load_left(block, strength / penalty.l2) > _MOST_LOAD_LEFT:
        return None
    step = min(max(len(block) // (8 * _SAMPLE), 1), 4)  # Only common predicates matter, and a sample finds them.
    factors = np.sqrt(1 + block.column_squares(block.row_weights, step) * (step * strength / precisions))
    factors = np.where(factors < _LEAST_FACTOR, 1, np.minimum(factors, _MOST_FACTOR))
    tied = np.flatnonzero(factors > 1)
    return Damping(np.sqrt(penalty.l2 / (precisions * factors)), tied, 1 - 1 / factors[tied])


@kernel
def _loads_before_and_after(squares: Array, strength: float) -> tuple[float, float]:
    before = after = np.float32(0)
    for j in range(len(squares)):
        before += squares[j]
        after += squares[j] / np.sqrt(np.float32(1) + squares[j] * np.float32(strength))
    return float(before), float(after)


def _load_left(block: Block, strength: float) -> float:
    """The share of the rows' load that damping would leave, judged on a sample."""
    step = max(len(block) // _SAMPLE, 1)
    before, after = _loads_before_and_after(block.column_squares(block.row_weights, step), strength * step)
    return after / before if before > 0 else 1.0
