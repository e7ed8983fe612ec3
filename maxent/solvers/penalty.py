"""The penalty in F: l1·‖w‖₁ + ½ Σ_j precision_j·(w_j − centre_j)², where by default precision = l2 and centre = 0."""

from dataclasses import dataclass, replace

import numpy as np

from maxent.kernels.jit import Array, kernel
from maxent.kernels.threads import spread
from maxent.solvers.vectors import dot, pieces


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
    l1: float = 0.0
    l2: float = 0.0
    precisions: Array | None = None  # For each weight, in place of l2; equal among the weights of one predicate.
    centres: Array | None = None

    @property
    def absent(self) -> bool:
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
        precisions, centres = (None if each is None else each[chosen] for each in (self.precisions, self.centres))
        return replace(self, precisions=precisions, centres=centres)

    def apply(self, weights: Array, gradient: Array | None, threads: int) -> tuple[float, float]:
        """Add the smooth part's slope to the loss's `gradient`. Return the penalty and, if l2 > 0, the duality gap."""

        def apply_to(piece: slice) -> tuple[float, float]:
            part, slopes = self.only(piece), None if gradient is None else gradient[piece]
            return _apply(weights[piece], slopes, self.l1, self.l2, part.precisions, part.centres)

        parts = spread(apply_to, pieces(len(weights)), threads)
        return sum(value for value, _ in parts), sum(gap for _, gap in parts)

    def conjugate(self, excess: Array, threads: int) -> float:
        """The most that −excess·w less the penalty reaches, when there is no L1 term."""
        if self.precisions is None:
            value = dot(excess, excess, threads) / (2 * self.l2)
        else:
            value = sum(dot(excess[p], excess[p] / self.precisions[p]) for p in pieces(len(excess))) / 2
        return value if self.centres is None else value - dot(excess, self.centres, threads)

    def pseudo_gradient(self, weights: Array, gradient: Array) -> Array:
        """The subgradient of F with the least norm, given the gradient of its smooth part."""
        slopes = np.empty_like(gradient)
        _least_slopes(weights, gradient, self.l1, slopes)
        return slopes
