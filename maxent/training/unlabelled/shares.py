"""How common each label is among the unlabelled rows, and the scaling of guesses towards that."""

from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import SettingError
from maxent.labels import LabelEncoder

# The value of χ² for each degree of freedom up to which two sets of answers are taken to have the same mix. It is
# below 1 because rows that were chosen label by label vary less than a random sample does.
_SAME_MIX = 0.7
_SINKHORN_STEPS = 20
# How far estimated shares are insisted on, from the least to the most. Among few labels one often has most of the rows,
# and it takes some dozens of held-out rows to show that. So the firmness grows with the labels and with those rows.
_FIRMNESS_BY_LABELS, _FIRMNESS_BY_ROWS = ((10, 50), (0.2, 0.8)), ((20, 60), (0.2, 0.6))


def estimated_shares(label_counts: Array, held_out: Array, unlabelled: Array) -> Array:
    """Estimate the shares from the labelled rows' counts, and from how often a model of those rows gives each label.

    `held_out` counts its answers for labelled rows that it had not seen. If those have the same mix as its answers for
    the unlabelled rows, the labelled rows are a fair sample. The more they differ, the more its answers count.
    """
    prior, size = (label_counts + 1) / (label_counts + 1).sum(), held_out.sum()
    if not size:
        return np.asarray(prior)
    expected = unlabelled / unlabelled.sum() * size
    chi_squared = ((held_out - expected) ** 2 / ((held_out + expected + 1) / 2)).sum() / (len(prior) - 1)
    trust = 1 - _SAME_MIX / max(chi_squared, _SAME_MIX)
    shares = prior * ((expected + 0.5) / (prior * size + 0.5)) ** trust
    return np.asarray(shares / shares.sum())


def firmness_of(n_labels: int, held_out_rows: float) -> float:
    """Return how far estimated shares are to be insisted on, from 0 to 1."""
    return float(max(np.interp(n_labels, *_FIRMNESS_BY_LABELS), np.interp(held_out_rows, *_FIRMNESS_BY_ROWS)))


def given_shares(given: dict[Any, float], labels: LabelEncoder) -> Array:
    """Return the setting `label_shares` as a share for each label, which is NaN for one that it leaves out."""
    shares = np.full(len(labels), np.nan)
    for label, share in given.items():
        shares[labels.required(label, "label_shares")] = share
    is_whole, total = not np.isnan(shares).any(), np.nansum(shares)
    if not given or (not total if is_whole else total >= 1):
        message = "label_shares needs a number for every label, not all 0, or shares of some that add up to under 1."
        raise SettingError(message, ("label_shares",))
    return shares / total if is_whole else shares


def completed(given: Array, estimated: Array) -> Array:
    """Return the given shares, with what they leave over divided among the other labels as estimated."""
    rest = np.where(np.isnan(given), estimated, 0)
    return np.asarray(np.nan_to_num(given) + rest * (1 - np.nansum(given)) / max(rest.sum(), 1e-300))


def towards_shares(probabilities: Array, shares: Array, firmness: Array, steps: int = _SINKHORN_STEPS) -> Array:
    """Scale the columns of rows × labels, in place, until the rows' distributions average about `shares`.

    This is Sinkhorn's algorithm, unbalanced (Chizat et al. 2018): where a label's `firmness` is below 1, the rows can
    outvote its share. One row is added to both sides, so that a handful of rows is not forced to follow the shares.
    """
    factors, wanted = np.ones(len(shares), np.float32), shares * len(probabilities)
    for _ in range(steps):
        inverses = 1 / (np.einsum("ik,k->i", probabilities, factors) + np.float32(1e-25))
        found = np.einsum("i,ik->k", inverses, probabilities) * factors.astype(np.float64)
        factors = (factors * (wanted + (shares > 0)) / (found + 1)) ** firmness
        factors = (np.clip(factors, 1e-12, 1e12) * (shares > 0)).astype(np.float32)
    probabilities *= factors
    probabilities /= np.einsum("ik->i", probabilities)[:, None] + np.float32(1e-35)
    return probabilities
