"""Term weighting: the scale that the training rows give each predicate, and from counts to a row's values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.features.key_tables import MISSING
from maxent.kernels.jit import inline, kernel

# What becomes of a block's counts. UNIT blocks are logged, scaled by predicate, and share a total length of 1.
# UNIT_BY_WORD ones share it too, but their counts were logged word by word. See `Chars`.
RAW, BINARY, LOGGED, UNIT, UNIT_BY_WORD = range(5)
# Almost any word shares a few character n-grams with the vocabulary. They are evidence only if half are known.
WHOLE_EVIDENCE, PARTIAL_EVIDENCE = range(2)
_HALF = 0.49999  # Logged counts are added up with rounding.
_TRACE = 1e-12  # Known predicates are evidence even if their scales are 0.
_LOGGED = np.array([0.0, *(1 + math.log(count) for count in range(1, 256))], np.float32)
_FEW = 16  # Most counts of documents are below this.
_PSEUDO_DOCUMENTS = 1.0  # On training rows of six corpora, half or twice this was as accurate.
# Character n-grams that say less than this share of the mean are a third to a half of all entries. On 200 to 12,000
# training rows of twelve corpora, leaving them out changed no accuracy beyond noise, and twice this began to.
_FAINT = 0.3


@inline
def logged(count: float) -> Any:
    """Return 1 + log(count), for a whole count from 1."""
    return _LOGGED[np.uint8(count)] if count < 256 else np.float32(1 + math.log(count))


@inline
def _sum(values: Array, start: Any, stop: Any) -> float:
    total = 0.0
    for p in range(np.uint64(start), np.uint64(stop)):
        total += values[p]
    return total


@kernel
def weigh(
    rows: Array, spans: Array, rules: Array, numbers: Array, counts: Array, columns: Array | None,
    scales: Array, bias: bool, known: Array, amounts: Array,
    indptr: Array, indices: Array, values: Array, evidence: Array,
) -> None:  # fmt: skip
    """Write `rows` one after another from indptr[0], leaving out MISSING predicates and silenced n-grams.

    `rules` holds each block's treatment and kind of evidence, and `spans` is as in TermCounts. `columns` maps
    numbers to columns, if they are not columns already. `known` and `amounts` are scratch for one block of a row.

    A row's evidence is 0 if nothing convincing in it is known. Otherwise it grows with the share of its predicates
    that are known, averaged over the blocks, and with how much those say about the label, as their scales show.
    """
    at, blocks = indptr[0], len(rules) // 2
    for position in range(len(rows)):
        i, opening, units, convincing = rows[position], at, 0, False
        present, shares, predicates, information = 0, 0.0, 0.0, 0.0
        # The blocks that share a length come first, so that they can be scaled together.
        for unit_pass in (True, False):
            for b in range(blocks):
                rule, start, stop = rules[2 * b], spans[b, 2 * i], spans[b, 2 * i + 1]
                if (rule >= UNIT) != unit_pass:
                    continue
                found = np.uint64(0)
                for p in range(np.uint64(start), np.uint64(stop)):
                    column = numbers[p] if columns is None else columns[numbers[p]]
                    known[found], amounts[found] = column, counts[p]
                    found += np.uint64(column != MISSING)
                size, total, factor, scaled, kept = float(found), float(stop - start), np.float32(1), 0.0, found
                if rule >= UNIT:
                    squares = 0.0
                    if rule == UNIT:
                        for p in range(found):
                            scale = scales[known[p]]
                            amounts[p] = logged(amounts[p]) * scale
                            squares, scaled = squares + amounts[p] * amounts[p], scaled + scale * scale
                    else:
                        size, total, kept = _sum(amounts, 0, found), _sum(counts, start, stop), np.uint64(0)
                        for p in range(found):
                            scale = scales[known[p]]
                            known[kept], amounts[kept] = known[p], amounts[p] * scale
                            squares += amounts[kept] * scale
                            kept += np.uint64(scale != 0)
                        scaled = squares
                    factor = np.float32(1 / math.sqrt(squares) if squares > 0 else 0)
                    units += squares > 0
                else:
                    scaled = size
                    for p in range(found if rule != RAW else 0):
                        amounts[p] = 1 if rule == BINARY else logged(amounts[p])
                convincing |= bool(size > 0 and (rules[2 * b + 1] == WHOLE_EVIDENCE or size >= _HALF * total))
                present, predicates = present + (stop > start), predicates + total
                shares += size / max(total, 1)
                for p in range(kept):
                    indices[np.uint64(at) + p], values[np.uint64(at) + p] = known[p], amounts[p] * factor
                at, information = at + np.int64(kept), information + scaled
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


@kernel
def _add_by_predicate(predicates: Array, counts: Array, sums: Array) -> None:
    for p in range(len(counts)):
        sums[predicates[p]] += counts[p]


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """The number of documents in which each predicate occurs with each label. Only pairs that occur are listed."""

    predicates: Array  # uint32, as are the next two
    labels: Array
    counts: Array
    frequencies: Array  # Documents with each predicate, counted once for each of their labels.
    label_sizes: Array

    @staticmethod
    def of(predicates: Array, labels: Array, counts: Array, size: int, label_sizes: Array) -> "LabelCounts":
        """Make the table from its listed pairs, for `size` predicates."""
        predicates, labels, counts = (each.astype(np.uint32, copy=False) for each in (predicates, labels, counts))
        frequencies = np.zeros(size)
        _add_by_predicate(predicates, counts, frequencies)
        return LabelCounts(predicates, labels, counts, frequencies, label_sizes.astype(np.float64))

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


@kernel
def _add_listed(predicates: Array, labels: Array, counts: Array, priors: Array, known: Array, sums: Array) -> None:
    """Add each listed pair's term of the divergence. `known` remembers one label's terms for small counts."""
    extra, label = _PSEUDO_DOCUMENTS, -1
    for p in range(len(counts)):
        if labels[p] != label:
            label = labels[p]
            for count in range(len(known)):
                known[count] = np.nan
        count, prior = min(int(counts[p]), len(known) - 1), priors[label]
        if count == len(known) - 1 or np.isnan(known[count]):
            known[count] = (counts[p] + extra * prior) * math.log(counts[p] / prior + extra) - extra * math.log(
                extra
            ) * prior
        sums[predicates[p]] += known[count]


def divergence(table: LabelCounts) -> Array:
    """Return KL(P(label | predicate) ‖ P(label)), with the first smoothed by pseudo-documents that follow the second.

    Labels that never occur with a predicate all have the same ratio, so they are summed in closed form.
    """
    extra, listed = _PSEUDO_DOCUMENTS, np.zeros(len(table.frequencies))
    _add_listed(
        table.predicates, table.labels, table.counts, table.label_sizes / table.documents, np.empty(_FEW), listed
    )
    total = table.frequencies + extra
    divergences: Array = (listed + extra * math.log(extra)) / total - np.log(total)
    return np.maximum(divergences, 0)


def silence_the_faint(divergences: Array, frequencies: Array) -> None:
    """Set to 0, in place, the divergences that are far below that of the usual predicate in a document."""
    mean = np.einsum("j,j->", divergences, frequencies) / max(frequencies.sum(), 1)
    divergences[divergences < _FAINT * mean] = 0
