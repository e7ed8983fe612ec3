"""The mixture of held-out scores with the least log loss. This is itself a small problem with joint features."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from maxent import progress
from maxent.kernels.jit import Array
from maxent.kernels.pairs import Pairs
from maxent.kernels.sparse import SparseRows
from maxent.solvers.blocks import Block
from maxent.solvers.penalty import Penalty
from maxent.solvers.problem import Problem
from maxent.solvers.solve import solve

# Labels far down a row's ranking hardly move the coefficients, so only this many take part in choosing them.
_RIVALS = 8
# However useless the scores seem on held-out rows, they keep their order.
_LEAST_SHARPNESS = 0.05
# An ingredient must pay for itself with this many nats, twice what fitting noise would gain on average.
_PRICE = 1.0
_NEGATIVES_PER_EXPECTED_POSITIVE = 10


@dataclass(frozen=True)
class Mixture:
    loss: float = 0.0
    """Summed over the held-out rows, with the prior on the coefficients."""
    sharpness: float = 1.0
    coefficients: dict[str, float] = field(default_factory=dict)

    def scores(self, base: Array, others: Mapping[str, Array]) -> Array:
        return sum((share * others[name] for name, share in self.coefficients.items()), self.sharpness * base)


def _coefficients(columns: list[Array], truth: Array, row_weights: Array) -> tuple[Array, float]:
    """For scores of rows × labels, under a unit Gaussian prior that is centred on the first alone.

    The others are scaled down to a like size, but never up: one that hardly varies here must not get a huge share.
    """
    rows, labels = columns[0].shape
    allowed = np.isfinite(columns[0])
    values = np.stack([np.where(allowed, each - each[np.arange(rows), truth][:, None], 0) for each in columns], axis=2)
    count, cells = len(columns), rows * labels
    spreads = np.sqrt(2 * np.einsum("ikc,ikc->c", values, values) / cells).clip(min=1)
    spreads[0] = 1
    values /= spreads
    joint = SparseRows(
        np.arange(cells + 1) * count, np.tile(np.arange(count, dtype=np.uint32), cells), values.ravel(), count
    )
    nothing = SparseRows(np.zeros(rows + 1, np.int64), np.empty(0, np.uint32), np.empty(0), 0)
    block, centres = Block(nothing, truth, row_weights, joint, None if allowed.all() else allowed), np.eye(count)[0]
    with progress.listening(None):
        problem = Problem(block, Pairs(0, labels), Penalty(l2=1.0, centres=centres), count, tol=1e-4)
        result = solve(problem, "irls", 50, centres.copy())
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result.weights / spreads, result.objective


def sharpened(scores: Array, truth: Array, row_weights: Array) -> Mixture:
    """Temperature scaling (Guo et al. 2017)."""
    (sharpness,), loss = _coefficients([scores], truth, row_weights)
    return Mixture(loss, max(float(sharpness), _LEAST_SHARPNESS))


def mixture(base: Array, others: Mapping[str, Array], truth: Array, row_weights: Array) -> Mixture:
    """Judged among each row's label and its nearest rivals."""
    if base.shape[1] > _RIVALS:
        ranks = -base
        ranks[np.arange(len(truth)), truth] = -np.inf
        kept = np.argpartition(ranks, (0, _RIVALS - 1), axis=1)[:, :_RIVALS]
        base, truth = np.take_along_axis(base, kept, 1), np.zeros_like(truth)
        others = {name: np.take_along_axis(scores, kept, 1) for name, scores in others.items()}
    plain = sharpened(base, truth, row_weights)
    if not others or plain.sharpness <= 2 * _LEAST_SHARPNESS:
        return plain
    shares, loss = _coefficients([base, *others.values()], truth, row_weights)
    mixed = Mixture(loss + _PRICE * len(others), float(shares[0]), dict(zip(others, shares[1:].tolist(), strict=True)))
    return mixed if mixed.loss < plain.loss else plain


def calibrated(found: Mixture, base: Array, others: Mapping[str, Array], truth: Array, row_weights: Array) -> Mixture:
    """The same proportions, at the temperature that suits all the labels."""
    if base.shape[1] <= _RIVALS:
        return found
    factor = sharpened(found.scores(base, others), truth, row_weights).sharpness
    coefficients = {name: factor * share for name, share in found.coefficients.items()}
    return Mixture(
        found.loss,
        max(factor * found.sharpness, _LEAST_SHARPNESS) if not coefficients else factor * found.sharpness,
        coefficients,
    )


def as_two_labels(
    base: Array, others: Mapping[str, Array], truth: Array, row_weights: Array, draws: Array
) -> tuple[Array, dict[str, Array], Array, Array]:
    """Multi-label log-odds as rows of a yes-or-no problem. Most answers are an easy no, so those are sampled.

    `draws` are uniform numbers, the same for every l2 so that losses can be compared.
    """
    chances = np.where(
        truth, 1, np.clip(_NEGATIVES_PER_EXPECTED_POSITIVE * np.exp(np.minimum(base, 0)), truth.mean(), 1)
    )
    rows, labels = kept = np.nonzero(draws < chances)

    def against_no(scores: Array) -> Array:
        return np.column_stack([np.zeros(len(labels)), scores[kept]])

    chosen = {name: against_no(scores) for name, scores in others.items()}
    return against_no(base), chosen, truth[kept].astype(np.int64), row_weights[rows] / chances[kept]
