"""95% intervals and paired tests for means over rows.

Rows that share a value of `groups` (copies of a text, one customer's messages, one row met in several repeats of a
cross-validation) count as one draw. The uncertainty is that of the rows tested, given the fitted models, unless a
`variance_inflation` says how much their training rows add. It is all in closed form, with no seed.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxent._util.types import Array
from maxent.errors import MaxentError

ALPHA = 0.05
# The confidence of the bound behind a promise. It is tried at every threshold and the best is kept, so each try must be
# far surer than the promise as a whole. On samples of 50 to 2,000 rows of twelve corpora, 0.95 kept a promise of
# precision on fresh rows only five times in six.
CONFIDENCE = 0.99
# With equal variants on 300 rows of mr and trec, the true factor was from 1.2 to 2.1, and highest with no signal.
_CROSS_VALIDATION = 2.0
# On the same rows, it was up to 1.2 for folds in time order and for a held-out fifth.
_LEAST_ONE_WAY = 1.25


class Interval(NamedTuple):
    """The two ends of a 95% interval."""

    low: float
    high: float

    def to_list(self) -> list[float | None]:
        """Return the two ends, with None for an unbounded one, since JSON has no infinity."""
        return [end if math.isfinite(end) else None for end in self]


@dataclass(frozen=True)
class PairedTest:
    """A variant's mean minus the baseline's, its interval, and the two-sided p-value of there being no difference."""

    difference: float
    interval: Interval
    p_value: float

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as values that JSON can hold."""
        return asdict(self) | {"interval": self.interval.to_list()}


def proportion_interval(
    values: ArrayLike, groups: ArrayLike | None = None, extra_variance: float = 0.0, variance_inflation: float = 1.0
) -> Interval:
    """Return Wilson's interval for a mean in [0, 1], at the number of independent trials with the same variance."""
    mean = _Mean.of(values, groups)
    if mean.draws < 2:
        return Interval(0.0, 1.0)
    share = min(max(mean.value, 0.0), 1.0)
    spread = share * (1 - share)
    variance = mean.variance + extra_variance * mean.rows / mean.draws
    trials = spread / variance if spread > 1e-12 and variance > 1e-24 else mean.draws
    pull = mean.quantile**2 * variance_inflation / trials
    centre = (share + pull / 2) / (1 + pull)
    radius = math.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return Interval(float(min(share, max(centre - radius, 0.0))), float(max(share, min(centre + radius, 1.0))))


def lower_bounds(successes: Array, trials: Array | int) -> Array:
    """Return Clopper and Pearson's one-sided lower bounds on proportions, at CONFIDENCE."""
    from scipy.special import betaincinv

    return np.asarray(betaincinv(successes, trials - successes + 1, 1 - CONFIDENCE))


def loss_interval(losses: ArrayLike, groups: ArrayLike | None = None, variance_inflation: float = 1.0) -> Interval:
    """Return an interval for a mean loss. It is made on the log scale, because a few rows hold most of a loss."""
    mean = _Mean.of(losses, groups)
    if mean.draws < 2:
        return Interval(0.0, math.inf)
    with np.errstate(over="ignore"):
        factor = float(np.exp(mean.radius * math.sqrt(variance_inflation) / mean.value)) if mean.value > 0 else 1.0
    return Interval(mean.value / factor, mean.value * factor)


def paired_test(
    baseline: ArrayLike, variant: ArrayLike, groups: ArrayLike | None = None, variance_inflation: float = 1.0
) -> PairedTest:
    """Run Student's paired test on two variants' results for the same rows, such as their `Evaluation.row_scores`.

    The variance of the difference is multiplied by `variance_inflation`. The interval excludes 0 just when p < ALPHA.
    """
    from scipy.special import stdtr

    before, after = np.asarray(baseline, dtype=np.float64), np.asarray(variant, dtype=np.float64)
    if before.shape != after.shape:
        raise MaxentError(f"A paired test needs results for the same rows, but got {before.size} and {after.size}.")
    mean = _Mean.of(after - before, groups)
    if mean.draws < 2:
        return PairedTest(mean.value, Interval(-math.inf, math.inf), 1.0)
    mean, p_value = replace(mean, variance=variance_inflation * mean.variance), 0.0
    if mean.variance > 0:
        p_value = 2 * float(stdtr(mean.draws - 1, -abs(mean.value) / math.sqrt(mean.variance)))
    # Student's curve flatters a handful of disagreements: k of them all fall one way by chance in 2 of 2^k trials.
    p_value = min(1.0, max(p_value, 2.0 ** (1 - mean.nonzero_groups)))
    low, high = mean.value - mean.radius, mean.value + mean.radius
    if p_value >= ALPHA:
        low, high = min(low, 0.0), max(high, 0.0)
    return PairedTest(mean.value, Interval(low, high), p_value)


def format_p_value(p_value: float) -> str:
    """Write a p-value to three places."""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's adjusted p-values, in the order given. They bound the chance of any false finding."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p_value) for p_value in adjusted]


def group_codes(groups: ArrayLike, rows: int) -> NDArray[np.intp]:
    """Return each row's group as a number from 0, with none skipped."""
    names = np.asarray(groups)
    if names.shape != (rows,):
        raise MaxentError(f"There are {rows} rows but {names.size} group values. Give one group for each row.")
    return np.unique(names, return_inverse=True)[1]


@dataclass(frozen=True)
class _Mean:
    """A mean over rows, with its cluster-robust variance."""

    value: float
    variance: float
    rows: int
    draws: float
    nonzero_groups: int

    @classmethod
    def of(cls, values: ArrayLike, groups: ArrayLike | None) -> "_Mean":
        results = np.asarray(values, dtype=np.float64)
        rows = results.size
        if results.ndim != 1 or not rows or not np.isfinite(results).all():
            raise MaxentError("An interval or a test needs one finite number for each row, and at least one row.")
        codes = np.arange(rows) if groups is None else group_codes(groups, rows)
        totals, sizes = np.bincount(codes, results), np.bincount(codes)
        value = float(results.mean())
        if len(sizes) == 1:
            return cls(value, math.inf, rows, 1.0, 1)
        # A group pulls the mean towards itself by its share of the rows, which shrinks its own residual.
        variance = float(np.sum((totals - value * sizes) ** 2 / (1 - sizes / rows))) / rows**2
        # Kish's count: a few large groups among many small ones are worth few draws.
        draws = max(2.0, rows**2 / float(sizes @ sizes))
        return cls(value, variance, rows, draws, int(np.count_nonzero(totals)))

    @property
    def quantile(self) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.draws - 1, 1 - ALPHA / 2))

    @property
    def radius(self) -> float:
        return self.quantile * math.sqrt(self.variance)


def variance_inflation(splits: Sequence[tuple[Array, Array]]) -> float:
    """Return the factor by which the variance of a mean over the tested rows of `splits` exceeds that of independent
    rows.

    Write row i's result as a part of its own, plus an effect h(i, j) of each row j that its model was trained on. The
    spread of the results shows Σ h(i, j)². Cross-validation also tests j on a model trained on i, and rows that are
    alike help each other alike, so the mean's variance has Σ h(i, j)·h(j, i) too. By Cauchy and Schwarz, that at most
    doubles it. Repeats meet the same pairs of rows again, so the bound holds for each row's mean over them.
    """
    (first_train, _), (last_train, last_test) = splits[0], splits[-1]
    if any(np.isin(test, first_train).any() for _, test in splits[1:]):
        return _CROSS_VALIDATION
    # No two rows swap roles, which leaves the luck of the training rows: Nadeau and Bengio's term for one split.
    return max(_LEAST_ONE_WAY, 1 + len(last_test) / len(last_train))
