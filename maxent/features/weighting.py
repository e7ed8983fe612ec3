"""Term weighting: the scale that the training rows give each predicate, and from counts to a row's values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.features.keys import MISSING
from maxent.kernels.jit import inline, kernel

# What becomes of a block's counts. UNIT blocks are logged, scaled by predicate, and share a total length of 1.
RAW, BINARY, LOGGED, UNIT = range(4)
# Almost any word shares a few character n-grams with the vocabulary. They are evidence only if half are known.
WHOLE_EVIDENCE, PARTIAL_EVIDENCE = range(2)
_TRACE = 1e-12  # Known predicates are evidence even if their scales are 0.
_LOGGED = np.array([0.0, *(1 + math.log(count) for count in range(1, 256))], np.float32)
_PSEUDO_DOCUMENTS = 1.0  # On training rows of six corpora, half or twice this was as accurate.


@inline
def _logged(count: float) -> Any:
    return _LOGGED[np.uint8(count)] if count < 256 else np.float32(1 + math.log(count))


@kernel
def weigh(
    rows: Array, spans: Array, rules: Array, numbers: Array, counts: Array, columns: Array | None,
    scales: Array, bias: bool, known: Array, amounts: Array,
    indptr: Array, indices: Array, values: Array, evidence: Array,
) -> None:  # fmt: skip
    """Write `rows` one after another from indptr[0], leaving out the predicates that are MISSING.

    `rules` holds each block's treatment and kind of evidence, and `spans` is as in a Tally, flattened. `columns` maps
    numbers to columns, if they are not columns already. `known` and `amounts` are scratch for one block of a row.

    A row's evidence is 0 if nothing convincing in it is known. Otherwise it grows with the share of its predicates
    that are known, averaged over the blocks, and with how much those say about the label, as their scales show.
    """
    at, blocks = indptr[0], len(rules) // 2
    stride = len(spans) // max(blocks, 1)
    for position in range(len(rows)):
        i, opening, units, convincing = rows[position], at, 0, False
        present, shares, predicates, information = 0, 0.0, 0, 0.0
        # The blocks that share a length come first, so that they can be scaled together.
        for unit_pass in (True, False):
            for b in range(blocks):
                rule, start, stop = rules[2 * b], spans[b * stride + 2 * i], spans[b * stride + 2 * i + 1]
                if (rule == UNIT) != unit_pass:
                    continue
                found = np.uint64(0)
                for p in range(np.uint64(start), np.uint64(stop)):
                    column = numbers[p] if columns is None else columns[numbers[p]]
                    known[found], amounts[found] = column, counts[p]
                    found += np.uint64(column != MISSING)
                size = np.int64(found)
                convincing |= bool(size > 0 and (rules[2 * b + 1] == WHOLE_EVIDENCE or 2 * size >= stop - start))
                present, predicates = present + (stop > start), predicates + stop - start
                shares += size / max(stop - start, 1)
                factor, scaled = np.float32(1), np.float32(0 if rule == UNIT else size)
                if rule == UNIT:
                    squares = 0.0
                    for p in range(found):
                        scale = scales[known[p]]
                        amounts[p] = _logged(amounts[p]) * scale
                        squares, scaled = squares + amounts[p] * amounts[p], scaled + scale * scale
                    factor = np.float32(1 / math.sqrt(squares) if squares > 0 else 0)
                    units += squares > 0
                elif rule != RAW:
                    for p in range(found):
                        amounts[p] = 1 if rule == BINARY else _logged(amounts[p])
                for p in range(found):
                    indices[np.uint64(at) + p], values[np.uint64(at) + p] = known[p], amounts[p] * factor
                at, information = at + size, information + float(scaled)
            if unit_pass and units > 1:
                share = np.float32(1 / math.sqrt(units))
                for p in range(np.uint64(opening), np.uint64(at)):
                    values[p] *= share
        if bias:
            indices[at], values[at] = len(scales), 1
            at += 1
        indptr[position + 1], evidence[position] = at, 0
        if convincing:
            evidence[position] = math.sqrt(shares / present * math.sqrt(information / predicates + _TRACE))


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """The number of documents in which each predicate occurs with each label. Only pairs that occur are listed."""

    predicates: Array
    labels: Array
    counts: Array
    frequencies: Array  # Documents with each predicate, counted once for each of their labels.
    label_sizes: Array

    @staticmethod
    def of(predicates: Array, labels: Array, counts: Array, size: int, label_sizes: Array) -> "LabelCounts":
        """Make the table from its listed pairs, for `size` predicates."""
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
        """Add up a term for each listed pair, by predicate."""
        return np.bincount(self.predicates, terms, len(self.frequencies))


def inverse_frequency(frequencies: Array, documents: int) -> Array:
    """Return each predicate's inverse document frequency, smoothed as in scikit-learn."""
    scales: Array = np.log((1 + documents) / (1 + frequencies)) + 1
    return scales


def divergence(table: LabelCounts) -> Array:
    """Return KL(P(label | predicate) ‖ P(label)), with the first smoothed by pseudo-documents that follow the second.

    Labels that never occur with a predicate all have the same ratio, so they are summed in closed form.
    """
    extra, priors = _PSEUDO_DOCUMENTS, table.priors
    listed = (table.counts + extra * priors) * np.log(table.counts / priors + extra) - extra * math.log(extra) * priors
    total = table.frequencies + extra
    divergences: Array = (table.per_predicate(listed) + extra * math.log(extra)) / total - np.log(total)
    return np.maximum(divergences, 0)
