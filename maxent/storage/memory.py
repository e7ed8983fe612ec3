"""The feature store in memory, which runs each feature function over the corpus once and keeps the counts."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from maxent._util import progress
from maxent._util.memory import require_memory
from maxent._util.spill import spilled
from maxent._util.threads import parallel_imap, parallel_map
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.features.custom import Candidates
from maxent.features.duplicates import Shingles, sampled_share, shingles_of
from maxent.features.function import Batch, Function, rows_per_document, term_counts, usable_threads
from maxent.features.key_tables import MISSING, Numbering
from maxent.features.keys import TermCounts, write_keys_by_block
from maxent.features.terms import GrowingNames, Names
from maxent.features.weighting import LabelCounts, weigh
from maxent.kernels.jit import kernel
from maxent.linear.sparse import SparseRows, equal_ranges, offsets, with_room
from maxent.storage.store import STORES, FeatureStore, Vocabulary, columns_for
from maxent.targets.base import Memberships

_ENTRIES_PER_RANGE = 2**18


@STORES.register
class MemoryStore(FeatureStore):
    """A feature store in this process's memory or, as one shard of a larger store, in files that are mapped into it."""

    name = "memory"

    def __init__(self, documents: Documents, threads: int, on_disk: bool = False) -> None:
        super().__init__(documents, threads)
        self._on_disk, self._lock = on_disk, Lock()
        self.extractions: dict[int, Extraction] = {}
        """By the number of rows that a document has: one for the usual functions, and one for joint features."""
        self._masks: list[tuple[Candidates, Array]] = []

    def extraction(self, functions: Sequence[Function]) -> "tuple[Extraction, Array]":
        """Run any of the functions that have not been run. Return their extraction, and their blocks in it."""
        size = rows_per_document(functions)
        with self._lock:
            if size not in self.extractions:
                self.extractions[size] = Extraction(self.documents, self.threads, size, self._on_disk)
            extraction = self.extractions[size]
        return extraction, np.array(extraction.blocks_of(functions), np.int64)

    def extract(self, functions: Sequence[Function]) -> None:
        self.extraction(functions)

    def release(self) -> None:
        self.extractions.clear()

    def shingles(self) -> Shingles:
        return self.extraction(())[0].shingles()

    def document_frequencies(self, functions: Sequence[Function], rows: Array) -> Array:
        """Count the documents among `rows` that have each of the extraction's predicates, or 0 for other functions'."""
        extraction, blocks = self.extraction(functions)
        spans, frequencies = extraction.spans[blocks], np.zeros(len(extraction.names), np.uint32)
        _count_documents(each_row(rows, extraction.rows_each), spans, extraction.numbers, frequencies)
        return frequencies

    def vocabulary(self, functions: Sequence[Function], rows: Array, least_counts: Sequence[int]) -> Vocabulary:
        extraction, blocks = self.extraction(functions)
        # Another thread may be adding other functions' predicates at the end.
        names, kept = extraction.names, [np.empty(0, np.int64)]
        owners, frequencies = extraction.blocks[: len(names)], self.document_frequencies(functions, rows)[: len(names)]
        for block, least in zip(blocks.tolist(), least_counts, strict=True):
            kept.append(np.flatnonzero((frequencies >= least) & (owners == block)))
        numbers, edges = np.concatenate(kept), offsets(np.array([len(part) for part in kept[1:]], np.int64))
        chosen = names if len(blocks) == 1 and len(numbers) == len(names) else names.take(numbers)
        found = Vocabulary.of(functions, chosen, edges, frequencies[numbers])
        return replace(found, columns=columns_for(numbers, len(names)))

    def _entries(self, vocabulary: Vocabulary) -> "tuple[Extraction, Array, Array]":
        """Return a vocabulary's extraction, the spans of its blocks there, and the column of each number."""
        (extraction, blocks), columns = self.extraction(vocabulary.vectoriser.functions), vocabulary.columns
        if columns is None:
            columns = vocabulary.vectoriser.table.look_up(extraction.keys(blocks)[0])
        # The blocks are usually all that were extracted, in order, and then need no copy.
        is_all = np.array_equal(blocks, np.arange(len(spans := extraction.spans)))
        return extraction, spans if is_all else spans[blocks], columns

    def label_counts(self, vocabulary: Vocabulary, members: Memberships) -> LabelCounts:
        (extraction, spans, columns), named = self._entries(vocabulary), len(vocabulary.vectoriser.names)

        def count(labels: range) -> list[tuple[Array, Array]]:
            (zeros, found, counts), parts = np.zeros((3, named + 1), np.uint32), []
            for k in labels:
                rows = members.rows[members.edges[k] : members.edges[k + 1]]
                size = int(_count_distinct(rows, spans, extraction.numbers, columns, zeros, found, counts))
                parts.append((found[:size].copy(), counts[:size].copy()))
            return parts

        shares = self.threads if len(extraction.numbers) > 4 * _ENTRIES_PER_RANGE else 1
        groups = (
            [(0, len(members.edges) - 1)]
            if shares == 1
            else equal_ranges(members.edges, len(members.rows) // (4 * shares) + 1)
        )
        parts = [part for group in parallel_map(lambda span: count(range(*span)), groups, shares) for part in group]
        predicates, amounts = (np.concatenate(each) for each in zip(*parts, strict=True))
        labels = np.repeat(np.arange(len(parts), dtype=np.uint32), [len(part) for part, _ in parts])
        return LabelCounts.of(predicates, labels, amounts, named, np.diff(members.edges))

    def holders(self, vocabulary: Vocabulary, rows: Array, groups: Array) -> Array:
        extraction, spans, columns = self._entries(vocabulary)
        notes = np.zeros((len(vocabulary.vectoriser.names) + 1, 3), np.uint32)
        notes[:, 1] = MISSING
        _note_holders(rows, groups, spans, extraction.numbers, columns, notes)
        return notes[:-1].T

    def matrix(self, vocabulary: Vocabulary, rows: Array, threads: int) -> tuple[SparseRows, Array]:
        (extraction, spans, columns), vectoriser = self._entries(vocabulary), vocabulary.vectoriser
        numbers, rows = extraction.numbers, each_row(rows, extraction.rows_each)
        entries = (spans[:, 1::2] - spans[:, ::2]).sum(axis=0)[rows]
        parts = [slice(*span) for span in equal_ranges(offsets(entries + 8), _ENTRIES_PER_RANGE)]
        sizes = np.full(len(rows), int(vectoriser.bias))
        is_kept = np.append(vectoriser.gives_entries, False).take(columns, mode="clip")
        parallel_map(lambda part: _count_kept(rows[part], spans, numbers, is_kept, sizes[part]), parts, threads)
        indptr, evidence = offsets(sizes), np.empty(len(rows), np.float32)
        indices, values = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32)

        def fill(part: slice) -> None:
            room = entries[part].max() + 1
            weigh(
                rows[part], spans, vectoriser.rules, numbers, extraction.counts, columns,
                vectoriser.scales, vectoriser.bias, np.empty(room, np.uint32), np.empty(room, np.float32),
                indptr[part.start : part.stop + 1], indices, values, evidence[part],
            )  # fmt: skip

        parallel_map(fill, parts, threads)
        return SparseRows(indptr, indices, values, vectoriser.n_columns), evidence

    def candidate_mask(self, candidates: Candidates, rows: Array) -> Array:
        if self._on_disk:
            return candidates.mask_of(self.documents[rows])
        with self._lock:
            if not any(known == candidates for known, _ in self._masks):
                self._masks.append((candidates, candidates.mask_of(self.documents)))
            return np.asarray(next(mask for known, mask in self._masks if known == candidates)[rows])


class Extraction:
    """The counts of every predicate of every document, numbered as first seen. Folds share it, as nothing is fitted.

    With `rows_each` above 1 it holds joint features, with a row for each document and label.
    """

    def __init__(self, documents: Documents, threads: int, rows_each: int = 1, on_disk: bool = False) -> None:
        self.documents, self.threads, self.rows_each, self._on_disk = documents, threads, rows_each, on_disk
        self._lock = Lock()
        self._shingles: Shingles | None = None
        self._wants_shingles = not on_disk and rows_each == 1
        self.numbers, self.counts = np.empty(0, np.uint32), np.empty(0, np.float32)
        self.spans = np.empty((0, 2 * len(self.documents) * self.rows_each), np.int64)
        self.names = Names.joined([])
        self.blocks = np.empty(0, np.uint16)
        """The block to which each predicate belongs."""
        self._done: list[tuple[Function, range]] = []

    def blocks_of(self, functions: Sequence[Function]) -> list[int]:
        """Run the functions that have not been run yet. Arrays are replaced, never changed, so readers need no lock."""
        with self._lock:
            new: list[Function] = []
            for function in functions:
                if self._find(function) is None and not any(_alike(function, other) for other in new):
                    new.append(function)
            if new:
                self._run(new)
        return [block for function in functions for block in self._find(function) or ()]

    def keys(self, blocks: Array) -> tuple[Array, Array]:
        """Return each predicate's key in a vectoriser of these blocks, and its block there: len(blocks) if it is in
        none."""
        with self._lock:
            names, owners, positions = self.names, self.blocks, np.full(len(self.spans), len(blocks), np.uint16)
        positions[blocks] = np.arange(len(blocks))
        keys, owners = np.empty(len(names), np.uint64), positions[owners]
        write_keys_by_block(names.data, names.ends, owners, keys)
        return keys, owners

    def shingles(self) -> Shingles:
        """Hand over the documents' shingles, which are not kept."""
        found, self._shingles, self._wants_shingles = self._shingles, None, False
        return found or shingles_of(self.documents, self._shingle_share, self.threads)

    @property
    def _shingle_share(self) -> float:
        return sampled_share(len(self.documents), int(self.documents.sizes.sum()))

    def _find(self, function: Function) -> range | None:
        return next((blocks for done, blocks in self._done if _alike(done, function)), None)

    def _run(self, functions: list[Function]) -> None:
        for column in {column for function in functions for column in function.reads if column}:
            self.documents.require(column)
        first_block, batches = len(self.spans), self.documents.batches(max(2**16 // self.rows_each, 1))
        spans = np.empty((sum(len(function.kinds) for function in functions), self.spans.shape[1]), np.int64)
        table = Numbering(len(self.names))  # Keys depend on their block, so earlier functions' keys cannot recur.
        names, blocks, used = GrowingNames(self.names), [self.blocks], len(self.numbers)
        numbers, counts = self.numbers, self.counts

        # Functions that quote the text need to know its copies, which costs little while its tokens are at hand.
        wanted = self._wants_shingles and not self._shingles and any(function.guards_text for function in functions)
        shingles, share = dict[int, Shingles](), self._shingle_share

        def run(rows: slice) -> TermCounts:
            batch = Batch(self.documents[rows])
            if wanted:
                shingles[rows.start] = Shingles.of(batch, share)
            return term_counts(functions, batch, first_block)

        threads = min(usable_threads(functions, self.threads), len(batches))
        with progress.task("Extracting features", len(self.documents)) as advance:
            for done, (rows, found) in enumerate(zip(batches, parallel_imap(run, batches, threads), strict=True)):
                end = used + len(found.keys)
                outlook = 1 + 1.15 * (len(batches) - done - 1) / (done + 1)
                if end > len(numbers):
                    room = int(end + (outlook - 1) * (end - len(self.numbers)))
                    require_memory(16 * room, "Keeping the features of this corpus", "Use fewer or shorter n-grams.")
                    numbers, counts = with_room(numbers, used, room, 1), with_room(counts, used, room, 1)
                fresh = table.intern(found.keys, numbers[used:end], outlook)
                counts[used:end] = found.counts
                spans[:, 2 * rows.start * self.rows_each : 2 * rows.stop * self.rows_each] = found.spans + used
                edges = [0, *np.searchsorted(fresh, found.spans[:, -1]).tolist()]
                for block, terms in enumerate(found.blocks):
                    names.add(terms, found.firsts, own := fresh[edges[block] : edges[block + 1]], min(outlook, 64))
                    blocks.append(np.full(len(own), first_block + block, np.uint16))
                used = end
                advance(rows.stop - rows.start)
        if shingles:
            self._shingles = Shingles.joined([shingles.pop(rows.start) for rows in batches])
        every = names.names()
        arrays = [
            numbers[:used],
            counts[:used],
            np.concatenate([self.spans, spans]),
            np.concatenate(blocks),
            every.data,
            every.ends,
        ]
        self.numbers, self.counts, self.spans, self.blocks, data, ends = spilled(*arrays) if self._on_disk else arrays
        self.names = Names(data, ends)
        for function in functions:
            self._done.append((function, range(first_block, first_block + len(function.kinds))))
            first_block += len(function.kinds)


def _alike(left: Function, right: Function) -> bool:
    """Return whether two functions give the same terms. `min_count` is applied later, so it may differ."""
    return type(left) is type(right) and replace(left, min_count=None) == replace(right, min_count=None)


@kernel
def _count_documents(rows: Array, spans: Array, numbers: Array, frequencies: Array) -> None:
    for i in rows:
        for b in range(len(spans)):
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                frequencies[numbers[p]] += 1


@kernel
def _count_kept(rows: Array, spans: Array, numbers: Array, is_kept: Array, sizes: Array) -> None:
    for position, i in enumerate(rows):
        for b in range(len(spans)):
            size = 0
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                size += is_kept[numbers[p]]
            sizes[position] += size


@kernel
def _count_distinct(
    rows: Array, spans: Array, numbers: Array, columns: Array, zeros: Array, found: Array, counts: Array
) -> np.int64:
    """Return the columns in `rows`, and in how many each occurs. `zeros` has a spare last cell, and is restored."""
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
    """Note each column's number of rows, and their lowest and highest group. `notes` has a spare last line."""
    for position, i in enumerate(rows):
        for b in range(len(spans)):
            for p in range(np.uint64(spans[b, 2 * i]), np.uint64(spans[b, 2 * i + 1])):
                column, group = min(columns[numbers[p]], np.uint32(len(notes) - 1)), groups[position]
                notes[column, 0] += 1
                notes[column, 1], notes[column, 2] = min(notes[column, 1], group), max(notes[column, 2], group)


def each_row(documents: Array, rows_each: int) -> Array:
    """Return the rows of some documents, when each document has `rows_each` rows."""
    return documents if rows_each == 1 else (documents[:, None] * rows_each + np.arange(rows_each)).ravel()
