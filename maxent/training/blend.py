"""The blend: base models whose weights held-out rows may add to the maximum-entropy ones.

Maximum entropy stops learning from a predicate once its rows are classified well, and so wastes rare ones. Naive
Bayes does not. Each base model here is linear in the same features and comes in closed form from each predicate's
total under each label, so any weighted sum of them is still one table of weights.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.classifier.summary import Summary
from maxent.features.space import Vectoriser
from maxent.features.weighting import UNIT
from maxent.linear.weights import Pairs, Weights
from maxent.targets.base import Targets


class Component(StrEnum):
    """A set of scores that gets a coefficient in the blend, under the name that users see."""

    MAXIMUM_ENTROPY = "maximum entropy"
    NAIVE_BAYES = "naive Bayes"
    SMOOTH_NAIVE_BAYES = "smooth naive Bayes"
    COMPLEMENT_NAIVE_BAYES = "complement naive Bayes"
    CENTROID = "centroid"
    LABEL_PRIOR = "label prior"
    OFFSET = "offset"


Part: TypeAlias = Component | int
"""A component, or the number of a block of text features whose maximum-entropy weights get their own factor."""
Prior: TypeAlias = tuple[float, float]
"""The mean and the standard deviation of a Gaussian prior on a coefficient."""

# Smoothing, in typical feature values. On training rows of six corpora, half or twice each was as accurate.
_LIGHT, _HEAVY, _COMPLEMENT = 0.03, 1.0, 0.2
_COSINE_SCALE = 30.0  # Brings cosines to the size of log-odds.
_MOST_BLOCKS = 4
_CELLS_IN_CACHE = 2**16
# The prior on each coefficient, with two labels and with more. A few dozen rows cannot settle eight coefficients, and
# with few rows the blend gains most. These were chosen on samples of 50, 200 and 600 training rows of sixteen corpora,
# by the accuracy and log loss on other training rows. The label prior's is below 0 because common words already
# favour the labels that have more rows.
_PRIORS: dict[Part, tuple[Prior, Prior]] = {
    Component.MAXIMUM_ENTROPY: ((0.4, 0.25), (0.4, 0.4)),
    Component.NAIVE_BAYES: ((-0.02, 0.05), (-0.03, 0.05)),
    Component.SMOOTH_NAIVE_BAYES: ((0.1, 0.07), (0.05, 0.12)),
    Component.COMPLEMENT_NAIVE_BAYES: ((0.15, 0.06), (0.3, 0.35)),
    Component.CENTROID: ((0.0, 0.05), (0.0, 0.15)),
    Component.LABEL_PRIOR: ((-0.2, 1.0), (-1.3, 1.0)),
}
_OF_FRAGMENTS, _OF_OTHER_BLOCKS = ((1.0, 0.7), (1.0, 1.2)), ((-0.2, 0.25), (-0.5, 0.4))


class _Piece(NamedTuple):
    """The label sums of a run of predicates, with what broadcasts a figure for each label or predicate over them."""

    sums: Array
    labels: Array | slice
    totals: Array
    """Each predicate's total over all labels."""


@dataclass(frozen=True, eq=False)
class BaseModels:
    """The naive Bayes and centroid classifiers over the text features of a vectoriser."""

    vectoriser: Vectoriser
    sums: Weights
    """float32: totals of the text predicates over each label's rows, and 0 for the others. Pairs may be listed."""
    label_sizes: Array
    typical_value: float
    threads: int

    @staticmethod
    def of(
        vectoriser: Vectoriser, sums: Weights, label_sizes: Array, typical_value: float, threads: int
    ) -> "BaseModels":
        """Make the base models from every predicate's totals, of which those outside the text are set to 0 in place."""
        edges = [0, *(edge for rows in text_blocks(vectoriser).values() for edge in (rows.start, rows.stop))]
        for start, stop in zip(edges[::2], [*edges[1::2], vectoriser.n_columns], strict=True):
            sums.values[sums.pairs.span(slice(start, stop))] = 0
        return BaseModels(vectoriser, sums, label_sizes, typical_value, threads)

    @cached_property
    def _masses(self) -> Array:
        return self._by_label(1) + self.typical_value

    @cached_property
    def _lengths(self) -> Array:
        return np.asarray(np.sqrt(self._by_label(2)) + self.typical_value)

    def _by_label(self, power: int) -> Array:
        pairs = self.sums.pairs
        if pairs.members is not None:
            return np.bincount(pairs.members, self.sums.values**power, pairs.n_labels)
        return np.asarray(np.einsum(",".join(["jk"] * power) + "->k", *[self.sums.table()] * power, dtype=np.float64))

    def _piece(self, rows: slice) -> _Piece:
        pairs, own = self.sums.pairs, self.sums.values[span := self.sums.pairs.span(rows)]
        if pairs.starts is None or pairs.members is None:
            table = own.reshape(-1, pairs.n_labels)
            return _Piece(table, slice(None), np.einsum("jk->j", table)[:, None])
        owners = np.repeat(np.arange(rows.stop - rows.start), np.diff(pairs.starts[rows.start : rows.stop + 1]))
        return _Piece(own, pairs.members[span], np.bincount(owners, own).astype(np.float32)[owners])

    def _naive_bayes(self, smoothing: float, piece: _Piece) -> Array:
        """Return log P(predicate | label), smoothed in proportion to each label's mass so that no label gains by it."""
        pseudo_counts = smoothing * self.typical_value * len(self._masses) * self._masses / self._masses.sum()
        table: Array = piece.sums * (1 / pseudo_counts).astype(np.float32)[piece.labels]
        table += 1
        return np.log(table, out=table)

    def _complement(self, piece: _Piece) -> Array:
        """Return −log P(predicate | any other label) (Rennie et al. 2003), which suits labels of unequal size."""
        smoothing = _COMPLEMENT * self.typical_value
        totals = piece.totals + np.float32(smoothing)
        shares: Array = (totals - piece.sums) / totals
        np.maximum(shares, 1e-7, out=shares)
        if isinstance(piece.labels, slice):  # Pairs that are not listed would need this too. With many labels it is 1.
            others = self._masses.sum() - self._masses + smoothing * self.sums.pairs.n_predicates
            shares *= (others.mean() / others).astype(np.float32)
        return np.negative(np.log(shares, out=shares), out=shares)

    def _centroid(self, piece: _Piece) -> Array:
        table: Array = piece.sums * (_COSINE_SCALE / self._lengths).astype(np.float32)[piece.labels]
        return table

    @property
    def _makers(self) -> dict[Part, Callable[[_Piece], Array]]:
        """For each base model, the function that gives the weights of some text predicates."""
        return {
            Component.NAIVE_BAYES: partial(self._naive_bayes, _LIGHT),
            Component.SMOOTH_NAIVE_BAYES: partial(self._naive_bayes, _HEAVY),
            Component.COMPLEMENT_NAIVE_BAYES: self._complement,
            Component.CENTROID: self._centroid,
        }

    def scores(self, score: Callable[[Weights], Array]) -> dict[Part, Array]:
        """Return what `score` makes of each base model's weights."""
        weights, scores = replace(self.sums, values=np.zeros_like(self.sums.values)), {}
        for part in [*self._makers, *[Component.LABEL_PRIOR] * self.vectoriser.bias]:
            self.write_sum({part: 1}, weights.values)
            scores[part] = score(weights)
        return scores

    def write_sum(self, coefficients: Mapping[Part, float], values: Array) -> None:
        """Write Σ coefficient·weights, laid out as the sums are, into values that are 0 outside the text and bias."""
        makers = [(make, np.float32(coefficients[part])) for part, make in self._makers.items() if part in coefficients]
        pairs = self.sums.pairs
        step = max(_CELLS_IN_CACHE * pairs.n_predicates // pairs.size, 1)

        def write(rows: slice) -> None:
            piece, own = self._piece(rows), values[pairs.span(rows)]
            own[:] = 0
            for make, share in makers:
                own += (make(piece) * share).ravel()

        blocks = text_blocks(self.vectoriser).values()
        pieces = [slice(at, min(at + step, rows.stop)) for rows in blocks for at in range(rows.start, rows.stop, step)]
        self._masses, self._lengths  # noqa: B018 (worked out here once, and not by every thread)
        parallel_map(write, pieces, self.threads)
        if self.vectoriser.bias:
            prior = np.log((self.label_sizes + 1) / (self.label_sizes.mean() + 1)).astype(np.float32)
            values[-pairs.n_labels :] = prior * np.float32(coefficients.get(Component.LABEL_PRIOR, 0))

    def weighted_sum(self, pairs: Pairs, coefficients: Mapping[Part, float]) -> Array:
        """Return Σ coefficient·weights, laid out as `pairs` has it."""
        self.write_sum(coefficients, values := np.zeros_like(self.sums.values))
        # Of listed pairs, a label with no rows has only the bias.
        table = (values if pairs.members is None else values[-pairs.n_labels :]).reshape(-1, pairs.n_labels)
        if not (present := self.label_sizes > 0).all():
            # Held-out rows say nothing of a label with no rows, so it must gain no more than any other.
            table[:, ~present] = table.min(axis=1, where=present, initial=np.inf, keepdims=True)
        return (table[:, 1:] - table[:, :1]).ravel() if pairs.first else values


@dataclass(frozen=True)
class Blend:
    """The stacking weights: what multiplies the maximum-entropy scores, and each other part's, in their sum."""

    inverse_temperature: float = 1.0
    coefficients: dict[Part, float] = field(default_factory=dict)
    loss: float = 0.0
    """The log loss of the held-out rows that chose it, with the prior on the coefficients."""
    unblended: float = 1.0
    """The inverse temperature that those rows would give the maximum-entropy scores by themselves."""

    @staticmethod
    def of(training: Summary) -> "Blend":
        """Read the blend that a model records."""
        parts = [int(name[6:]) if name.startswith("block ") else Component(name) for name in training.blend]
        return Blend(training.inverse_temperature, dict(zip(parts, training.blend.values(), strict=True)))

    @property
    def named(self) -> dict[str, float]:
        """The coefficients under the names that a model records."""
        return {f"block {part}" if isinstance(part, int) else str(part): c for part, c in self.coefficients.items()}

    @property
    def has_base_models(self) -> bool:
        """Whether naive Bayes and the centroids are mixed in. They come together, or not at all."""
        return Component.CENTROID in self.coefficients

    def times(self, factor: float) -> "Blend":
        """Return the blend whose scores are this multiple of this one's."""
        coefficients = {part: factor * c for part, c in self.coefficients.items()}
        return replace(self, inverse_temperature=factor * self.inverse_temperature, coefficients=coefficients)

    def scores(self, base: Array, others: Mapping[Part, Array]) -> Array:
        """Add up the maximum-entropy scores and the other parts', each times its coefficient."""
        return sum((c * others[part] for part, c in self.coefficients.items()), self.inverse_temperature * base)

    def apply(self, weights: Weights, vectoriser: Vectoriser, base_models: BaseModels | None) -> Weights:
        """Turn maximum-entropy weights into those that give the blend's scores."""
        if self.inverse_temperature == 1 and not self.coefficients:
            return weights
        factors, addends = self._terms(weights, vectoriser, base_models)
        factors *= weights.values
        addends += factors
        return replace(weights, values=addends)

    def undo(self, weights: Weights, vectoriser: Vectoriser, base_models: BaseModels | None) -> Weights:
        """Recover the maximum-entropy weights from blended ones, which spares a model file a second table of them."""
        factors, addends = self._terms(weights, vectoriser, base_models)
        plain = np.divide(weights.values - addends, factors, out=np.zeros_like(factors), where=np.abs(factors) > 1e-4)
        return replace(weights, values=plain)

    def _terms(self, weights: Weights, vectoriser: Vectoriser, base_models: BaseModels | None) -> tuple[Array, Array]:
        """Return what each maximum-entropy weight is multiplied by, and what is then added to it."""
        pairs, by_predicate = weights.pairs, np.full(vectoriser.n_columns, self.inverse_temperature, np.float32)
        for block, rows in adjustable_blocks(vectoriser).items():
            by_predicate[rows] += self.coefficients.get(block, 0)
        factors = pairs.repeat(by_predicate)
        addends = base_models.weighted_sum(pairs, self.coefficients) if base_models else np.zeros_like(factors)
        if Component.OFFSET in self.coefficients:
            addends[-pairs.n_labels :] += self.coefficients[Component.OFFSET]
        if not (n_joint := len(weights.joint)):
            return factors, addends
        return np.pad(factors, (0, n_joint), constant_values=self.inverse_temperature), np.pad(addends, (0, n_joint))


def text_blocks(vectoriser: Vectoriser) -> dict[int, slice]:
    """Return the columns of each block of text features, by the block's number."""
    spans = enumerate(zip(vectoriser.spans(), vectoriser.rules[::2], strict=True))
    return {block: slice(*span) for block, (span, rule) in spans if rule >= UNIT}


def has_text(vectoriser: Vectoriser) -> bool:
    """Return whether there is any text predicate for base models to weigh."""
    return any(rows.stop > rows.start for rows in text_blocks(vectoriser).values())


def adjustable_blocks(vectoriser: Vectoriser) -> dict[int, slice]:
    """Return the text blocks after the first, whose maximum-entropy weights may each get a factor of their own."""
    return dict(list(text_blocks(vectoriser).items())[1:_MOST_BLOCKS])


def coefficient_priors(vectoriser: Vectoriser, targets: Targets) -> dict[Part, Prior]:
    """Return a prior for each coefficient. With several labels a row, they are centred on the plain model."""
    priors = _PRIORS | {
        b: _OF_FRAGMENTS if kind.is_fragments else _OF_OTHER_BLOCKS for b, kind in enumerate(vectoriser.kinds)
    }
    if targets.independent:
        centred: dict[Part, Prior] = {part: (0.0, deviation) for part, (_, (_, deviation)) in priors.items()}
        return centred | {Component.MAXIMUM_ENTROPY: (1.0, 1.0), Component.OFFSET: (0.0, 1.0)}
    return {part: both[len(targets.labels) > 2] for part, both in priors.items()}
