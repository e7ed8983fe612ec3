"""Further sets of weights that held-out rows may mix into the maximum-entropy ones.

Maximum entropy stops learning from a predicate once its rows are classified well, and so wastes rare ones. Naive
Bayes does not. Each ingredient here is linear in the same features and comes in closed form from each predicate's
total under each label, so any mixture of them is still one table of weights.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.features.function import Kind
from maxent.features.space import Vectoriser
from maxent.features.weighting import UNIT
from maxent.linear.weights import Pairs
from maxent.training.stacking import BASE, Prior

# Smoothing, in units of a typical feature value.
_LIGHT, _HEAVY, _COMPLEMENT = 0.03, 1.0, 0.2
_COSINE_SCALE = 30.0  # Brings cosines to the size of log-odds.
_MOST_BLOCKS = 4
_CELLS_IN_CACHE = 2**16
_PRIOR = "label prior"

# What is believed of each coefficient before any row is held out, with two labels and with more. A few dozen rows
# cannot settle eight coefficients, and with few rows the blend gains most. These were chosen on samples of 50, 200
# and 600 training rows of sixteen corpora, by the accuracy and log loss on other training rows. The label prior's
# is below 0 because common words already favour the labels that have more rows.
_BELIEFS = {
    BASE: (Prior(0.4, 0.25), Prior(0.4, 0.4)),
    "naive Bayes": (Prior(-0.02, 0.05), Prior(-0.03, 0.05)),
    "smooth naive Bayes": (Prior(0.1, 0.07), Prior(0.05, 0.12)),
    "complement naive Bayes": (Prior(0.15, 0.06), Prior(0.3, 0.35)),
    "centroid": (Prior(0.0, 0.05), Prior(0.0, 0.15)),
    _PRIOR: (Prior(-0.2, 1.0), Prior(-1.3, 1.0)),
}
_OF_FRAGMENTS, _OF_OTHER_BLOCKS = (Prior(1.0, 0.7), Prior(1.0, 1.2)), (Prior(-0.2, 0.25), Prior(-0.5, 0.4))


@dataclass(frozen=True, eq=False)
class Ingredients:
    vectoriser: Vectoriser
    sums: Array
    """float32, predicates × labels: totals of the text predicates over each label's rows, and 0 for the others."""
    label_sizes: Array
    unit: float
    """A typical value of a text feature."""
    threads: int

    @staticmethod
    def of(vectoriser: Vectoriser, label_sums: Array, label_sizes: Array, unit: float, threads: int) -> "Ingredients":
        """`label_sums` is changed in place."""
        others = np.ones(len(label_sums), bool)
        for rows in _text_blocks(vectoriser).values():
            others[rows] = False
        label_sums[others] = 0
        return Ingredients(vectoriser, label_sums, label_sizes, unit, threads)

    @cached_property
    def _masses(self) -> Array:
        masses: Array = np.einsum("jk->k", self.sums, dtype=np.float64) + self.unit
        return masses

    @cached_property
    def _lengths(self) -> Array:
        lengths: Array = np.sqrt(np.einsum("jk,jk->k", self.sums, self.sums, dtype=np.float64)) + self.unit
        return lengths

    def _naive_bayes(self, smoothing: float, rows: slice) -> Array:
        """log P(predicate | label), smoothed in proportion to each label's mass so that no label gains by it."""
        pseudo_counts = smoothing * self.unit * len(self._masses) * self._masses / self._masses.sum()
        table: Array = self.sums[rows] * (1 / pseudo_counts).astype(np.float32)
        table += 1
        return np.log(table, out=table)

    def _complement(self, rows: slice) -> Array:
        """−log P(predicate | any other label) (Rennie et al. 2003), which is steadier when labels differ in size."""
        smoothing, sums = _COMPLEMENT * self.unit, self.sums[rows]
        totals = np.einsum("jk->j", sums)[:, None] + np.float32(smoothing)
        others = self._masses.sum() - self._masses + smoothing * len(self.sums)
        shares: Array = (totals - sums) / totals
        np.maximum(shares, 1e-7, out=shares)
        shares *= (others.mean() / others).astype(np.float32)
        return np.negative(np.log(shares, out=shares), out=shares)

    def _centroid(self, rows: slice) -> Array:
        table: Array = self.sums[rows] * (_COSINE_SCALE / self._lengths).astype(np.float32)
        return table

    @property
    def _makers(self) -> dict[str, Callable[[slice], Array]]:
        """Each gives the weights of some text predicates."""
        return {
            "naive Bayes": partial(self._naive_bayes, _LIGHT),
            "smooth naive Bayes": partial(self._naive_bayes, _HEAVY),
            "complement naive Bayes": self._complement,
            "centroid": self._centroid,
        }

    @property
    def names(self) -> list[str]:
        return [*self._makers, *([_PRIOR] if self.vectoriser.bias else [])]

    def write_sum(self, coefficients: Mapping[str, float], table: Array) -> None:
        """Σ coefficient·ingredient, into a table of predicates × labels that is 0 outside the text and the bias."""
        makers = [(make, np.float32(coefficients[name])) for name, make in self._makers.items() if name in coefficients]
        step = max(_CELLS_IN_CACHE // table.shape[1], 1)

        def write(rows: slice) -> None:
            table[rows] = sum(make(rows) * share for make, share in makers)

        blocks = _text_blocks(self.vectoriser).values()
        pieces = [slice(at, min(at + step, rows.stop)) for rows in blocks for at in range(rows.start, rows.stop, step)]
        parallel_map(write, pieces, self.threads)
        if self.vectoriser.bias:
            prior = np.log((self.label_sizes + 1) / (self.label_sizes.mean() + 1)).astype(np.float32)
            table[-1] = prior * np.float32(coefficients.get(_PRIOR, 0))

    def mixed(self, pairs: Pairs, coefficients: Mapping[str, float]) -> Array:
        """The ingredients' sum, laid out as `pairs` has it."""
        total = np.zeros(self.sums.shape, np.float32)
        self.write_sum(coefficients, total)
        if not (present := self.label_sizes > 0).all():
            # Held-out rows say nothing of a label with no rows, so it must gain no more than any other.
            total[:, ~present] = total.min(axis=1, where=present, initial=np.inf, keepdims=True)
        return (total[:, 1:] - total[:, :1] if pairs.first else total).ravel()


def _text_blocks(vectoriser: Vectoriser) -> dict[str, slice]:
    spans = enumerate(zip(vectoriser.spans(), vectoriser.rules[::2], strict=True))
    return {f"block {b}": slice(*span) for b, (span, rule) in spans if rule == UNIT}


def adjustable_blocks(vectoriser: Vectoriser) -> dict[str, slice]:
    """The text blocks after the first, whose maximum-entropy weights may each get a factor of their own."""
    return dict(list(_text_blocks(vectoriser).items())[1:_MOST_BLOCKS])


def priors(vectoriser: Vectoriser, n_labels: int, multilabel: bool) -> dict[str, Prior]:
    """A prior for each coefficient of the blend. With several labels a row, they are centred on the plain model."""
    blocks = {
        f"block {b}": _OF_FRAGMENTS if kind is Kind.FRAGMENTS else _OF_OTHER_BLOCKS
        for b, kind in enumerate(vectoriser.kinds)
    }
    if multilabel:
        centred = {name: Prior(0.0, many.deviation) for name, (_, many) in (_BELIEFS | blocks).items()}
        return centred | {BASE: Prior(1.0, 1.0), "offset": Prior(0.0, 1.0)}
    return {name: both[n_labels > 2] for name, both in (_BELIEFS | blocks).items()}


def has_text(vectoriser: Vectoriser) -> bool:
    return any(rows.stop > rows.start for rows in _text_blocks(vectoriser).values())


def can_blend(vectoriser: Vectoriser, pairs: Pairs) -> bool:
    return pairs.starts is None and has_text(vectoriser)


def is_blended(coefficients: Mapping[str, float]) -> bool:
    return "centroid" in coefficients


def factors(vectoriser: Vectoriser, sharpness: float, coefficients: Mapping[str, float]) -> Array:
    """What each predicate's maximum-entropy weights are multiplied by."""
    result = np.full(vectoriser.n_columns, sharpness, np.float32)
    for name, rows in adjustable_blocks(vectoriser).items():
        result[rows] += coefficients.get(name, 0)
    return result
