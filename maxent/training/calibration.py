"""Temperature scaling (Guo et al. 2017) and stacking (Wolpert 1992) of held-out scores.

Both find the few coefficients that give a sum of score tables its least log loss. The tables are dense and there are at
most ten, so Newton's method is run on them as they are.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.losses import LogLoss, normalise
from maxent.training.blend import Blend, Component, Part, Prior

# However useless the scores seem on held-out rows, they keep their order.
_LEAST_INVERSE_TEMPERATURE = 0.05
_MOST_STEPS, _SETTLED = 50, 1e-2
_SCORES_AS_THEY_ARE = (1.0, 1.0)


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """The scores of rows × labels, each from a model that had not seen the row."""

    base: Array
    """The maximum-entropy scores, with −∞ for a label that the row could not be given."""
    others: dict[Part, Array]
    y: Array
    row_weights: Array
    loss: LogLoss = field(default_factory=LogLoss)
    """It says how to read `y`."""
    log_counts: Array | None = None
    """Where the labels are a sample, the logarithm of how many each stands for."""

    @staticmethod
    def joined(parts: Sequence["HeldOutScores"]) -> "HeldOutScores":
        """Lay the scores of several folds end to end, with the parts of the blend that all of them have."""
        shared = [name for name in parts[0].others if all(name in part.others for part in parts)]
        others = {name: np.concatenate([part.others[name] for part in parts]) for name in shared}
        base, y, row_weights = map(np.concatenate, zip(*((p.base, p.y, p.row_weights) for p in parts), strict=True))
        log_counts = None if parts[0].log_counts is None else np.concatenate([part.log_counts for part in parts])
        return HeldOutScores(base, others, y, row_weights, parts[0].loss, log_counts)

    @property
    def is_possible(self) -> Array:
        """Whether each row could be given its own label, which it could not if no other row had it."""
        possible: Array = np.isfinite(self.loss.true_scores(self.base, self.y))
        return possible


@kernel
def _add_log_loss(
    tables: Array, bars: Array, row_weights: Array, coefficients: Array, scratch: Array, gradient: Array, hessian: Array
) -> float:
    """Return the log loss of Σ_c coefficients[c]·tables[c] + bars, where the right answer scores 0, and its
    derivatives.

    `tables` is parts × rows × labels. `scratch` is float32, with room for two rows and one of each part.
    """
    count, rows, n_labels = tables.shape
    chances, weighted, means, loss = scratch[:n_labels], scratch[n_labels : 2 * n_labels], scratch[2 * n_labels :], 0.0
    for i in range(rows):
        for k in range(n_labels):
            chances[k] = bars[i, k]
        for c in range(count):
            for k in range(n_labels):
                chances[k] += coefficients[c] * tables[c, i, k]
        top, mass = normalise(chances, 0, n_labels)
        loss += row_weights[i] * (top + math.log(mass))
        for c in range(count):
            mean = np.float32(0)
            for k in range(n_labels):
                weighted[k] = chances[k] * tables[c, i, k]
                mean += weighted[k]
            means[c] = mean
            gradient[c] += row_weights[i] * mean
            for d in range(c + 1):
                product = np.float32(0)
                for k in range(n_labels):
                    product += weighted[k] * (tables[d, i, k] - means[d])
                hessian[c, d] += row_weights[i] * product
    return loss


def _fit(held: HeldOutScores, columns: list[Array], priors: list[Prior], row_weights: Array) -> tuple[Array, float]:
    """Return the best coefficients of these tables, of which the first is the inverse temperature, and their loss with
    the priors'.

    A row that could not be given its own label counts as having any one of those that it could.
    """
    allowed, impossible = np.isfinite(held.base), np.flatnonzero(~held.is_possible)
    bars = np.where(allowed, 0 if held.log_counts is None else held.log_counts, -np.inf).astype(np.float32)
    shares = np.exp(bars[impossible], dtype=np.float64)
    shares /= shares.sum(axis=1, keepdims=True)
    tables = np.zeros((len(columns), *allowed.shape), np.float32)
    for table, scores in zip(tables, columns, strict=True):
        right = held.loss.true_scores(scores, held.y)
        right[impossible] = (np.where(shares > 0, scores[impossible], 0) * shares).sum(axis=1)
        np.subtract(scores, right[:, None], out=table, where=allowed, casting="same_kind")
    scratch, (centre, deviations) = np.empty(2 * allowed.shape[1] + len(columns), np.float32), np.array(priors).T
    precisions, least = deviations**-2, np.append(_LEAST_INVERSE_TEMPERATURE, np.full(len(columns) - 1, -np.inf))

    def objective(point: Array) -> tuple[float, Array, Array]:
        gradient, hessian = precisions * (point - centre), np.diag(precisions)
        prior = float(gradient @ (point - centre)) / 2
        loss = _add_log_loss(tables, bars, row_weights, point.astype(np.float32), scratch, gradient, hessian)
        return prior + loss, gradient, hessian + np.tril(hessian, -1).T

    point = centre
    loss, gradient, hessian = objective(point)
    for _ in range(_MOST_STEPS):
        free, step = (point > least) | (gradient < 0), np.zeros(len(point))
        step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        while (
            -(gradient @ step) > _SETTLED and (found := objective(moved := np.maximum(point + step, least)))[0] > loss
        ):
            step /= 2
        if not -(gradient @ step) > _SETTLED:
            break
        point, (loss, gradient, hessian) = moved, found
    return point, loss


def best_blend(held: HeldOutScores, priors: Mapping[Part, Prior]) -> Blend:
    """Choose the best temperature for the scores or, if that has less loss, the best blend with the others.

    `priors` has one for each of the others, and one for the maximum-entropy scores beside them.
    """
    row_weights = held.row_weights * held.is_possible
    (inverse_temperature,), loss = _fit(held, [held.base], [_SCORES_AS_THEY_ARE], row_weights)
    plain = Blend(float(inverse_temperature), loss=loss, unblended=float(inverse_temperature))
    # Where nothing was learnt, a blend would fit only noise.
    if not held.others or inverse_temperature <= _LEAST_INVERSE_TEMPERATURE:
        return plain
    columns: dict[Part, Array] = {Component.MAXIMUM_ENTROPY: held.base, **held.others}
    shares, loss = _fit(held, list(columns.values()), [priors[name] for name in columns], row_weights)
    mixed = Blend(float(shares[0]), dict(zip(held.others, shares[1:].tolist(), strict=True)), loss, plain.unblended)
    return mixed if mixed.loss < plain.loss else plain


def calibrated(found: Blend, held: HeldOutScores) -> Blend:
    """Soften a blend to allow for new rows whose label the training rows lack, if held-out ones had such labels."""
    return found if held.is_possible.all() else rescaled(found, held)


def rescaled(found: Blend, held: HeldOutScores) -> Blend:
    """Return the multiple of a blend that has the least loss on some held-out rows."""
    factors, _ = _fit(held, [found.scores(held.base, held.others)], [_SCORES_AS_THEY_ARE], held.row_weights)
    return found.times(float(factors[0]))
