"""Where the damped weights are tied."""

import numpy as np

from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.kernels.sparse import ranges_of
from maxent.solvers.dual_ascent.damping import Damping


class Anchors:
    """They act in place on the scaled weights that the sweeps see, of which a predicate owns `stride`."""

    def __init__(self, damping: Damping, pairs: Pairs, places: Array, weights: Array, stride: int) -> None:
        """`places` are laid out as `pairs` says."""
        tied = damping.tied
        few, places = pairs.take(tied, places)
        sizes = np.bincount(few.repeat(np.arange(len(tied))), minlength=len(tied))
        self._positions = ranges_of(tied * stride if pairs.starts is None else pairs.starts[tied], sizes)
        self._shares, self._places = few.repeat(damping.shares), places / few.repeat(damping.scales[tied])
        weights[self._positions] += self._shares * (self._places - weights[self._positions])

    def tension(self, weights: Array) -> float:
        """Their part of the duality gap, over l2."""
        pulls = self._shares * (weights[self._positions] - self._places)
        return 0.5 * float((pulls * pulls / (1 - self._shares)).sum())

    def move(self, weights: Array) -> None:
        """To where the weights now are, which draws those on by their share of the distance."""
        places = weights[self._positions]
        weights[self._positions] = places + self._shares * (places - self._places)
        self._places = places
