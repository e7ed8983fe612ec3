"""Choosing and scaling predicates from the training rows of an extraction, and making those rows into a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from maxent.features import statistics, weighing
from maxent.features.extraction import Extraction
from maxent.features.function import Function
from maxent.features.keys import MISSING
from maxent.features.statistics import LabelCounts
from maxent.features.tokens import SPACE
from maxent.features.vectoriser import Vectoriser, Weighting
from maxent.kernels.jit import Array, kernel
from maxent.kernels.sparse import SparseRows, cut, offsets
from maxent.kernels.threads import spread

# Below this many rows, most of what a corpus can teach lies in words that it has once.
SMALL_CORPUS = 200
_ENTRIES_PER_RANGE = 2**18


class Selection(NamedTuple):
    by: Literal["count", "chi2", "information_gain"]
    keep: int


class Memberships(NamedTuple):
    """The training rows of each label: label k has rows[edges[k] : edges[k + 1]]."""

    rows: Array
    edges: Array

    @staticmethod
    def of(rows: Array, truth: Array, labels: int) -> "Memberships":
        return Memberships(
            rows[np.argsort(truth.astype(np.uint16), kind="stable")], offsets(np.bincount(truth, minlength=labels))
        )


@kernel
def _count_documents(rows: Array, spans: Array, numbers: Array, frequencies: Array) -> None:
    for i in rows:
        for b in range(len(spans)):
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                frequencies[numbers[p]] += 1


@kernel
def _count_kept(rows: Array, spans: Array, numbers: Array, columns: Array, sizes: Array) -> None:
    for position, i in enumerate(rows):
        for b in range(len(spans)):
            size = 0
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                size += columns[numbers[p]] != MISSING
            sizes[position] += size


@kernel
def _count_distinct(
    rows: Array, spans: Array, numbers: Array, columns: Array, zeros: Array, found: Array, counts: Array
) -> np.int64:
    """The columns in `rows`, and in how many each occurs. `zeros` has a spare last cell, and is left as it was."""
    size, spare = np.uint64(0), np.uint32(len(zeros) - 1)
    zeros[spare] = 1
    for i in rows:
        for b in range(len(spans)):
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                found[size] = column = min(columns[numbers[p]], spare)
                size += np.uint64(zeros[column] == 0)
                zeros[column] += 1
    for position in range(size):
        counts[position], zeros[found[position]] = zeros[found[position]], 0
    return np.int64(size)


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """A vectoriser, tied to the extraction from which it was fitted."""

    vectoriser: Vectoriser
    extraction: Extraction
    spans: Array  # Of the vectoriser's blocks.
    numbers: Array  # The extraction's number for each named column.
    columns: Array  # uint32: the column of each of the extraction's numbers, or MISSING.
    frequencies: Array  # Training documents with each named column.

    def keeping(self, kept: Array) -> "FittedFeatures":
        numbers = self.numbers[kept]
        columns = _columns_for(numbers, len(self.columns))
        vectoriser = self.vectoriser.take(kept)
        return replace(
            self, vectoriser=vectoriser, numbers=numbers, columns=columns, frequencies=self.frequencies[kept]
        )

    def scaled(self, scales: Array) -> "FittedFeatures":
        return replace(self, vectoriser=replace(self.vectoriser, scales=scales.astype(np.float32)))

    def label_counts(self, members: Memberships) -> LabelCounts:
        size = len(self.numbers) + 1
        zeros, found, counts, parts = (
            np.zeros(size, np.uint32),
            np.empty(size, np.uint32),
            np.empty(size, np.uint32),
            [],
        )
        for rows in np.split(members.rows, members.edges[1:-1]):
            size = int(_count_distinct(rows, self.spans, self.extraction.numbers, self.columns, zeros, found, counts))
            parts.append((found[:size].astype(np.int64), counts[:size].astype(np.float64)))
        predicates, amounts = (np.concatenate(each) for each in zip(*parts, strict=True))
        labels = np.repeat(np.arange(len(parts)), [len(part) for part, _ in parts])
        frequencies = np.bincount(predicates, amounts, len(self.numbers))
        return LabelCounts(predicates, labels, amounts, frequencies, np.diff(members.edges).astype(np.float64))

    def matrix(self, rows: Array, threads: int) -> tuple[SparseRows, Array]:
        """Any of the extraction's documents as rows, and whether each has any known evidence."""
        vectoriser, numbers, rows = self.vectoriser, self.extraction.numbers, _each_row(rows, self.extraction.rows_each)
        entries = (self.spans[:, 1::2] - self.spans[:, ::2]).sum(axis=0)[rows]
        parts = [slice(*span) for span in cut(offsets(entries + 8), _ENTRIES_PER_RANGE)]
        sizes = np.full(len(rows), int(vectoriser.bias))
        spread(lambda part: _count_kept(rows[part], self.spans, numbers, self.columns, sizes[part]), parts, threads)
        indptr, evidence = offsets(sizes), np.empty(len(rows), np.uint8)
        indices, values = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32)

        def fill(part: slice) -> None:
            room = entries[part].max() + 1
            weighing.weigh(
                rows[part], self.spans.ravel(), vectoriser.rules, numbers, self.extraction.counts, self.columns,
                vectoriser.scales, vectoriser.bias, np.empty(room, np.uint32), np.empty(room, np.float32),
                indptr[part.start : part.stop + 1], indices, values, evidence[part],
            )  # fmt: skip

        spread(fill, parts, threads)
        return SparseRows(indptr, indices, values, vectoriser.columns), evidence.view(bool)


def _each_row(documents: Array, rows_each: int) -> Array:
    return documents if rows_each == 1 else (documents[:, None] * rows_each + np.arange(rows_each)).ravel()


def _columns_for(numbers: Array, size: int) -> Array:
    columns = np.full(size, MISSING, np.uint32)
    columns[numbers] = np.arange(len(numbers), dtype=np.uint32)
    return columns


def frequent_features(
    extraction: Extraction, functions: Sequence[Function], rows: Array, weighting: Weighting, bias: bool,
    seen: int = 0,
) -> FittedFeatures:  # fmt: skip
    """The predicates that are in enough of `rows`, not yet scaled. A model being updated has `seen` more rows."""
    blocks = extraction.blocks_of(functions)
    names, owners, spans = extraction.names, extraction.blocks, extraction.spans[np.array(blocks, np.int64)]
    frequencies, kept = np.zeros(len(names), np.uint32), [np.empty(0, np.int64)]
    _count_documents(_each_row(rows, extraction.rows_each), spans, extraction.numbers, frequencies)
    for block, function in zip(blocks, (each for each in functions for _ in each.kinds), strict=True):
        least: Array | int = function.min_count or (2 if function.quotes_text else 1)
        if function.quotes_text and not function.min_count and max(len(rows), seen) < SMALL_CORPUS:
            # One-off phrases stay out even so, because they could be chained back into the documents.
            least = 1 + names.holding(SPACE)[: len(frequencies)] if function.name != "chars" else 2
        kept.append(np.flatnonzero((frequencies >= least) & (owners[: len(frequencies)] == block)))
    numbers, edges = np.concatenate(kept), offsets(np.array([len(part) for part in kept[1:]], np.int64))
    chosen = names if len(blocks) == 1 and len(numbers) == len(names) else names.take(numbers)
    scales = np.ones(len(numbers), np.float32)
    vectoriser = Vectoriser(tuple(functions), weighting, chosen, edges, scales, bias, extraction.rows_each)
    return FittedFeatures(
        vectoriser, extraction, spans, numbers, _columns_for(numbers, len(names)), frequencies[numbers]
    )


def selected(features: FittedFeatures, members: Memberships, selection: Selection) -> FittedFeatures:
    if selection.keep >= len(features.numbers):
        return features
    merits = features.frequencies.astype(np.float64)
    if selection.by != "count":
        measure = statistics.chi_squared if selection.by == "chi2" else statistics.information_gain
        merits = measure(features.label_counts(members))
    # Ties go by name, since the order in which predicates were first seen depends on rows outside the training set.
    by_name = features.vectoriser.sorted_columns()
    return features.keeping(np.sort(by_name[np.argsort(-merits[by_name], kind="stable")[: selection.keep]]))


def weighted(
    features: FittedFeatures, members: Memberships, documents: int, label_sizes: Array | None = None
) -> FittedFeatures:
    """`documents` and `label_sizes` may count rows from earlier training too."""
    if features.vectoriser.weighting == "tfidf":
        return features.scaled(statistics.inverse_frequency(features.frequencies, documents))
    if features.vectoriser.weighting == "informative":
        counts = features.label_counts(members)
        counts = counts if label_sizes is None else replace(counts, label_sizes=label_sizes)
        return features.scaled(np.sqrt(statistics.divergence(counts)))
    return features


def attached(vectoriser: Vectoriser, extraction: Extraction) -> FittedFeatures:
    """A vectoriser that was fitted elsewhere, ready to make matrices of this extraction's documents."""
    unlimited = [replace(function, min_count=1) for function in vectoriser.functions]
    rows = np.arange(len(extraction.documents))
    every = frequent_features(extraction, unlimited, rows, vectoriser.weighting, vectoriser.bias)
    columns = np.full(len(every.columns), MISSING, np.uint32)
    columns[every.numbers] = vectoriser.table.look_up(every.vectoriser.keys())
    return replace(every, vectoriser=vectoriser, columns=columns)
