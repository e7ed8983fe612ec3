"""Running feature functions over a corpus once, and keeping the counts for any choice of rows and functions."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from maxent._util import progress
from maxent._util.memory import require_memory
from maxent._util.spill import spilled
from maxent._util.threads import parallel_imap
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.features.duplicates import Shingles, sampled_share, shingles_of
from maxent.features.function import Batch, Function
from maxent.features.keys import KeyTable, TermCounts, count_terms, write_keys_by_block
from maxent.features.terms import GrowingNames, Names, Terms, require_room
from maxent.linear.sparse import with_room


def term_counts(functions: Sequence[Function], batch: Batch, rows_each: int = 1, first_block: int = 0) -> TermCounts:
    blocks, terms = list[Terms](), 0
    for function in functions:
        found = function.terms(batch)
        blocks += found
        require_room(terms := terms + sum(map(len, found)))
    return count_terms(blocks, len(batch) * rows_each, first_block)


def usable_threads(functions: Sequence[Function], threads: int) -> int:
    """Users' code runs on one thread: it may not be safe on more, and would hold the interpreter's lock anyway."""
    return 1 if any(True for function in functions for _ in function.plugins()) else threads


class Extraction:
    """Every predicate of every document, numbered as first seen. Nothing in it is fitted, so folds can share it.

    With `rows_each` above 1 it holds joint features, with a row for each document and label.
    """

    def __init__(self, documents: Documents, threads: int, rows_each: int = 1, on_disk: bool = False) -> None:
        self.documents, self.threads, self.rows_each, self._on_disk = documents, threads, rows_each, on_disk
        self._lock = Lock()
        self._shingles: Shingles | None = None
        self._wants_shingles = not on_disk and rows_each == 1
        self.forget()

    def forget(self) -> None:
        """Free the counts. Features that were fitted from them can make no more matrices."""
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

    def keys(self, blocks: Sequence[int]) -> tuple[Array, Array]:
        """Each predicate's key in a vectoriser of these blocks, and its block there: len(blocks) if it is in none."""
        with self._lock:
            names, owners, positions = self.names, self.blocks, np.full(len(self.spans), len(blocks), np.uint16)
        positions[np.array(blocks, np.int64)] = np.arange(len(blocks))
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
        table, names, blocks, used = KeyTable(), GrowingNames(self.names), [self.blocks], len(self.numbers)
        table.size = len(self.names)  # Keys depend on their block, so earlier functions' keys cannot recur.
        numbers, counts = self.numbers, self.counts

        # Functions that quote the text need to know its copies, which costs little while its tokens are at hand.
        wanted = self._wants_shingles and not self._shingles and any(function.guards_text for function in functions)
        shingles, share = dict[int, Shingles](), self._shingle_share

        def run(rows: slice) -> TermCounts:
            batch = Batch(self.documents[rows])
            if wanted:
                shingles[rows.start] = Shingles.of(batch, share)
            return term_counts(functions, batch, self.rows_each, first_block)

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
    """`min_count` is applied after extraction, so it makes no difference here."""
    return type(left) is type(right) and replace(left, min_count=None) == replace(right, min_count=None)
