"""What the training rows say about each predicate: the figures behind weighting and selection."""

import math
from dataclasses import dataclass

import numpy as np

from maxent.kernels.jit import Array

_PSEUDO_DOCUMENTS = 1.0


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """In how many documents each predicate occurs with each label. Only pairs that occur are listed."""

    predicates: Array
    labels: Array
    counts: Array
    frequencies: Array  # Documents with each predicate, counted once for each of their labels.
    label_sizes: Array

    @staticmethod
    def of(predicates: Array, labels: Array, counts: Array, size: int, label_sizes: Array) -> "LabelCounts":
        return LabelCounts(
            predicates, labels, counts, np.bincount(predicates, counts, size), label_sizes.astype(np.float64)
        )

    @property
    def documents(self) -> float:
        return float(self.label_sizes.sum())

    @property
    def priors(self) -> Array:
        """Of each listed pair's label."""
        priors: Array = (self.label_sizes / self.documents)[self.labels]
        return priors

    def per_predicate(self, terms: Array) -> Array:
        return np.bincount(self.predicates, terms, len(self.frequencies))


def inverse_frequency(frequencies: Array, documents: int) -> Array:
    """Smoothed, as in scikit-learn."""
    scales: Array = np.log((1 + documents) / (1 + frequencies)) + 1
    return scales


def divergence(table: LabelCounts) -> Array:
    """KL(P(label | predicate) ‖ P(label)), with the first smoothed by pseudo-documents that follow the second.

    Labels that never occur with a predicate all have the same ratio, so they are summed in closed form.
    """
    extra, priors = _PSEUDO_DOCUMENTS, table.priors
    listed = (table.counts + extra * priors) * np.log(table.counts / priors + extra) - extra * math.log(extra) * priors
    total = table.frequencies + extra
    divergences: Array = (table.per_predicate(listed) + extra * math.log(extra)) / total - np.log(total)
    return np.maximum(divergences, 0)


def chi_squared(table: LabelCounts) -> Array:
    """Pearson's statistic for the table of presence and absence against labels."""
    present = np.maximum(table.frequencies, 1)
    in_present_row = table.per_predicate(table.counts**2 / table.priors) / present - table.frequencies
    statistic: Array = in_present_row * table.documents / np.maximum(table.documents - present, 1)
    return statistic


def information_gain(table: LabelCounts) -> Array:
    """The mutual information between a predicate's presence and the label, in nats."""

    def x_log_x(x: Array | float) -> Array:
        product: Array = x * np.log(np.maximum(x, 1))
        return product

    sizes, total = table.label_sizes[table.labels], table.documents
    cells = table.per_predicate(x_log_x(table.counts) + x_log_x(sizes - table.counts) - x_log_x(sizes))
    gain: Array = (cells - x_log_x(table.frequencies) - x_log_x(total - table.frequencies) + x_log_x(total)) / total
    return gain
