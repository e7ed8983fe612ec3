"""Choosing and scaling predicates from the training rows of an extraction, and making those rows into a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.features.extraction import Extraction
from maxent.features.function import Function
from maxent.features.keys import MISSING
from maxent.features.space import Vectoriser, Weighting
from maxent.features.weighting import LabelCounts, chi_squared, divergence, information_gain, inverse_frequency, weigh
from maxent.kernels.jit import kernel
from maxent.linear.sparse import SparseRows, cut, offsets

# The minimum count grows with the corpus, so that the model does not.
_DOCUMENTS_PER_COUNT = 100_000
_ENTRIES_PER_RANGE = 2**18


class Selection(NamedTuple):
    by: Literal["count", "chi2", "information_gain"]
    keep: int


class Memberships(NamedTuple):
    """The training rows of each label: label k has rows[edges[k] : edges[k + 1]]."""

    rows: Array
    edges: Array

    @staticmethod
    def of(rows: Array, truth: Array, n_labels: int) -> "Memberships":
        return Memberships(
            rows[np.argsort(truth.astype(np.uint16), kind="stable")], offsets(np.bincount(truth, minlength=n_labels))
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


@kernel
def _note_holders(rows: Array, groups: Array, spans: Array, numbers: Array, columns: Array, notes: Array) -> None:
    """For each column: its rows, and their lowest and highest group. `notes` has a spare last line."""
    for position, i in enumerate(rows):
        for b in range(len(spans)):
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                column, group = min(columns[numbers[p]], np.uint32(len(notes) - 1)), groups[position]
                notes[column, 0] += 1
                notes[column, 1], notes[column, 2] = min(notes[column, 1], group), max(notes[column, 2], group)


class Holders(NamedTuple):
    """For each predicate, how many of some rows have it, and the lowest and the highest group among those."""

    counts: Array
    lowest: Array
    highest: Array

    def merged(self, other: "Holders") -> "Holders":
        lowest, highest = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return Holders(self.counts + other.counts, lowest, highest)


@dataclass(frozen=True, eq=False)
class Features:
    """A vectoriser while it is being fitted, wherever the training rows are."""

    vectoriser: Vectoriser
    frequencies: Array  # Training documents with each named column.

    def keeping(self, kept: Array) -> Self:
        return replace(self, vectoriser=self.vectoriser.take(kept), frequencies=self.frequencies[kept])

    def scaled(self, scales: Array) -> Self:
        return replace(self, vectoriser=replace(self.vectoriser, scales=scales.astype(np.float32)))

    def label_counts(self, members: Memberships) -> LabelCounts:
        raise NotImplementedError

    def holders(self, rows: Array, groups: Array) -> Holders:
        raise NotImplementedError


Some = TypeVar("Some", bound=Features)


@dataclass(frozen=True, eq=False)
class FittedFeatures(Features):
    """Tied to one extraction."""

    extraction: Extraction
    spans: Array  # Of the vectoriser's blocks.
    columns: Array  # uint32: the column of each of the extraction's numbers, or MISSING.

    def keeping(self, kept: Array) -> Self:
        size = len(self.vectoriser.names)
        columns = _columns_for(kept, size + 1)[np.minimum(self.columns, size)]
        return replace(super().keeping(kept), columns=columns)

    def label_counts(self, members: Memberships) -> LabelCounts:
        named, extraction = len(self.vectoriser.names), self.extraction

        def count(labels: range) -> list[tuple[Array, Array]]:
            (zeros, found, counts), parts = np.zeros((3, named + 1), np.uint32), []
            for k in labels:
                rows = members.rows[members.edges[k] : members.edges[k + 1]]
                size = int(_count_distinct(rows, self.spans, extraction.numbers, self.columns, zeros, found, counts))
                parts.append((found[:size].astype(np.int64), counts[:size].astype(np.float64)))
            return parts

        shares = extraction.threads if len(extraction.numbers) > 4 * _ENTRIES_PER_RANGE else 1
        groups = (
            cut(members.edges, len(members.rows) // (4 * shares) + 1) if shares > 1 else [(0, len(members.edges) - 1)]
        )
        parts = [part for group in parallel_map(lambda span: count(range(*span)), groups, shares) for part in group]
        predicates, amounts = (np.concatenate(each) for each in zip(*parts, strict=True))
        labels = np.repeat(np.arange(len(parts)), [len(part) for part, _ in parts])
        return LabelCounts.of(predicates, labels, amounts, named, np.diff(members.edges))

    def holders(self, rows: Array, groups: Array) -> Holders:
        notes = np.zeros((len(self.vectoriser.names) + 1, 3), np.uint32)
        notes[:, 1] = MISSING
        _note_holders(rows, groups, self.spans, self.extraction.numbers, self.columns, notes)
        return Holders(*notes[:-1].T)

    def matrix(self, rows: Array, threads: int) -> tuple[SparseRows, Array]:
        """Any of the extraction's documents as rows, and each one's evidence."""
        vectoriser, numbers, rows = self.vectoriser, self.extraction.numbers, _each_row(rows, self.extraction.rows_each)
        entries = (self.spans[:, 1::2] - self.spans[:, ::2]).sum(axis=0)[rows]
        parts = [slice(*span) for span in cut(offsets(entries + 8), _ENTRIES_PER_RANGE)]
        sizes = np.full(len(rows), int(vectoriser.bias))
        parallel_map(
            lambda part: _count_kept(rows[part], self.spans, numbers, self.columns, sizes[part]), parts, threads
        )
        indptr, evidence = offsets(sizes), np.empty(len(rows), np.float32)
        indices, values = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32)

        def fill(part: slice) -> None:
            room = entries[part].max() + 1
            weigh(
                rows[part], self.spans.ravel(), vectoriser.rules, numbers, self.extraction.counts, self.columns,
                vectoriser.scales, vectoriser.bias, np.empty(room, np.uint32), np.empty(room, np.float32),
                indptr[part.start : part.stop + 1], indices, values, evidence[part],
            )  # fmt: skip

        parallel_map(fill, parts, threads)
        return SparseRows(indptr, indices, values, vectoriser.n_columns), evidence


def _each_row(documents: Array, rows_each: int) -> Array:
    return documents if rows_each == 1 else (documents[:, None] * rows_each + np.arange(rows_each)).ravel()


def _columns_for(numbers: Array, size: int) -> Array:
    columns = np.full(size, MISSING, np.uint32)
    columns[numbers] = np.arange(len(numbers), dtype=np.uint32)
    return columns


def least_counts(functions: Sequence[Function], documents: int, small: bool) -> list[int]:
    """For each block, the fewest training documents that a predicate must be in."""
    usual = 1 if small else max(2, documents // _DOCUMENTS_PER_COUNT)
    return [usual if each.guards_text else each.min_count or 1 for each in functions for _ in each.kinds]


def document_counts(extraction: Extraction, blocks: Sequence[int], rows: Array) -> Array:
    """For each of the extraction's predicates; 0 for those of other blocks."""
    spans, frequencies = extraction.spans[np.array(blocks, np.int64)], np.zeros(len(extraction.names), np.uint32)
    _count_documents(_each_row(rows, extraction.rows_each), spans, extraction.numbers, frequencies)
    return frequencies


def frequent_features(
    extraction: Extraction, functions: Sequence[Function], rows: Array, weighting: Weighting, bias: bool, small: bool
) -> FittedFeatures:
    """The predicates that are in enough of `rows`, not yet scaled."""
    blocks = extraction.blocks_of(functions)
    names, owners, kept = extraction.names, extraction.blocks, [np.empty(0, np.int64)]
    frequencies = document_counts(extraction, blocks, rows)[: len(names)]
    for block, least in zip(blocks, least_counts(functions, len(rows), small), strict=True):
        kept.append(np.flatnonzero((frequencies >= least) & (owners[: len(names)] == block)))
    numbers, edges = np.concatenate(kept), offsets(np.array([len(part) for part in kept[1:]], np.int64))
    chosen = names if len(blocks) == 1 and len(numbers) == len(names) else names.take(numbers)
    scales, spans = np.ones(len(numbers), np.float32), extraction.spans[np.array(blocks, np.int64)]
    vectoriser = Vectoriser(tuple(functions), weighting, chosen, edges, scales, bias, extraction.rows_each)
    return FittedFeatures(vectoriser, frequencies[numbers], extraction, spans, _columns_for(numbers, len(names)))


def selected(features: Some, members: Memberships, selection: Selection) -> Some:
    if selection.keep >= len(features.frequencies):
        return features
    merits = features.frequencies.astype(np.float64)
    if selection.by != "count":
        measure = chi_squared if selection.by == "chi2" else information_gain
        merits = measure(features.label_counts(members))
    # Ties go by name, since the order in which predicates were first seen depends on rows outside the training set.
    by_name = features.vectoriser.sorted_columns()
    return features.keeping(np.sort(by_name[np.argsort(-merits[by_name], kind="stable")[: selection.keep]]))


def weighted(features: Some, members: Memberships, documents: int, label_sizes: Array | None = None) -> Some:
    """`documents` and `label_sizes` may count rows from earlier training too."""
    if features.vectoriser.weighting == "tfidf":
        return features.scaled(inverse_frequency(features.frequencies, documents))
    if features.vectoriser.weighting == "informative":
        counts = features.label_counts(members)
        counts = counts if label_sizes is None else replace(counts, label_sizes=label_sizes)
        return features.scaled(np.sqrt(divergence(counts)))
    return features


def attached(vectoriser: Vectoriser, extraction: Extraction) -> FittedFeatures:
    """A vectoriser that was fitted elsewhere, ready to make matrices of this extraction's documents."""
    blocks = extraction.blocks_of(vectoriser.functions)
    columns, spans = vectoriser.table.look_up(extraction.keys(blocks)[0]), extraction.spans[np.array(blocks, np.int64)]
    return FittedFeatures(vectoriser, np.empty(0, np.uint32), extraction, spans, columns)
