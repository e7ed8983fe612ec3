"""Finding copies and near-copies of documents, in time linear in the corpus.

A document is reduced to its shingles (Broder 1997), which here are the pairs of adjacent words, leaving out numbers
and punctuation. It is a near-copy of another if that one has nearly all of its shingles, as when a word is changed, a
prefix is added or the whole is quoted. A shingle counts for less the more documents have it, so a signature or a
template that many unrelated rows share does not tie them together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.data.documents import Documents, as_text
from maxent.features.function import Batch
from maxent.features.key_tables import Numbering
from maxent.features.keys import key_of, keys_of, merge_repeats, seen_size
from maxent.features.text.tokeniser import tokenise
from maxent.kernels.intrinsics import choose, folded_product, prefetch
from maxent.kernels.jit import inline, kernel
from maxent.linear.sparse import offsets

# A corpus of long documents is compared on a sample of its shingles: as many as this much text has, in all or for
# each document, whichever is more.
_CHARACTERS_IN_ALL, _CHARACTERS_EACH = 2**23, 200

# The thresholds below were chosen on the training rows of eight corpora, with and without planted copies, replies and
# signatures. A shared shingle that n other documents have counts as 1/n of a piece of evidence.
# A changed word costs two shingles. A near-copy may lose those, and this share of the number that it keeps.
# Past a sentence's length the share is less, or a reply would be a copy of any message that it mostly quotes.
_CHANGED_WORD, _CHANGED_SHARE, _LONG_CHANGED_SHARE, _LEAST_EVIDENCE = 2, 0.35, 0.12, 0.25
# More than this many lost shingles in a row, and this many more for each piece of evidence, are another message.
_LONGEST_CHANGE, _CHANGE_PER_EVIDENCE = 3, 0.15
# Given this much evidence, shingles this many times commoner than the rarest shared one may differ, as signatures do.
_STRONG_EVIDENCE, _BOILERPLATE = 2.5, 8
# A text inside a much longer one is a quotation if it has this many shingles, or else if they are rare enough.
_QUOTATION, _SHORT_QUOTATION_EVIDENCE, _MUCH_LONGER = 6, 1.2, 2.0
# A text that is in more documents than this may be a signature, so it is tied only to the one that is most like it.
_FEW_DOCUMENTS = 8
# Others are looked for by a document's few rarest shingles, and never by one that more documents than this have.
_ANCHORS, _STOCK_PHRASE = 3, 64
# In a text with fewer words than this, a number may well be the message, as in "error code 404".
_FEWEST_WORDS = 4

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_MOST_COUNTED, _AHEAD = 255, 32
_RECIPROCALS = np.array([0, *(1 / count for count in range(1, _MOST_COUNTED + 1))], np.float32)
# What a token is, by its first byte. Punctuation is 0.
_NUMBER, _WORD = 1, 2
_KINDS = np.array([_WORD if b > 127 or chr(b).isalpha() else _NUMBER * chr(b).isdigit() for b in range(256)], np.uint8)

# One of a row's rarest shingles. With it go a 64-bit Bloom filter of the row's shingles and how many of them a
# near-copy may lack, which rule out most rows that have the anchor without a look at this one.
_ANCHOR = np.dtype([("bloom", "u8"), ("shingle", "u4"), ("row", "i4"), ("may_lose", "i4"), ("next", "i4")])


@dataclass(frozen=True, eq=False)
class Shingles:
    """What is compared of some documents."""

    keys: Array
    """uint64: equal for documents with the same words in the same order. Those of very few words must have the same
    numbers and punctuation too, and those with no text the same cells."""
    sizes: Array
    """int64: how many distinct shingles each document has."""
    hashes: Array
    """uint32: the shingles of all the documents, end to end."""

    @staticmethod
    def of(batch: Batch, share: float) -> "Shingles":
        """Find those of a batch's shingles that fall in a fixed sample, which is this share of all possible ones."""
        documents, tokens = batch.documents, batch.tokens()
        room = len(tokens.starts)
        hashes, indptr = np.empty(room, np.uint64), np.empty(len(batch) + 1, np.int64)
        keys = np.empty(len(batch), np.uint64)
        _write_shingles(*tokens.arrays, np.uint64(share * 2**32), hashes, indptr, keys)
        spans, counts = np.empty(2 * len(batch), np.int64), np.empty(room, np.float32)
        scratch = np.empty(room, np.uint32), spans, np.empty(seen_size(room), np.uint32)
        end = merge_repeats(indptr, counts[:0], 0, hashes, counts, *scratch)
        if not documents.are_strings and documents.columns and not tokens.sizes.all():
            rows = zip(tokens.sizes, *map(batch.cells, documents.columns), strict=True)
            cells = tokenise(["" if size else "¦".join(map(as_text, row)) for size, *row in rows])
            whole = keys_of(cells.data, cells.starts[cells.indptr[:-1]], cells.starts[cells.indptr[1:] - 1])
            keys = np.where(tokens.sizes > 0, keys, whole)
        return Shingles(keys, spans[1::2] - spans[::2], hashes[:end].astype(np.uint32))

    @staticmethod
    def joined(parts: Sequence["Shingles"]) -> "Shingles":
        """Lay the shingles of several batches end to end."""
        return Shingles(*(np.concatenate(each) for each in zip(*(vars(part).values() for part in parts), strict=True)))


def sampled_share(documents: int, characters: int) -> float:
    """Return the share of the shingles that are compared, in a corpus of this size."""
    return min(max(_CHARACTERS_IN_ALL, _CHARACTERS_EACH * documents) / max(characters, 1), 1.0)


def shingles_of(documents: Documents, share: float, threads: int) -> Shingles:
    """Tokenise documents for their shingles alone."""
    return Shingles.joined(
        parallel_map(lambda rows: Shingles.of(Batch(documents[rows]), share), documents.batches(), threads)
    )


def copies_among(documents: Documents, threads: int) -> Array:
    """Give each document the position of the first in its group of near-copies."""
    return group_copies(shingles_of(documents, sampled_share(len(documents), int(documents.sizes.sum())), threads))


def group_copies(shingles: Shingles) -> Array:
    """Give each document the position of the first in its group. Near-copies of near-copies are in one group too."""
    texts = np.empty(len(shingles.keys), np.uint32)
    firsts, indptr, hashes = Numbering().intern(shingles.keys, texts), offsets(shingles.sizes), shingles.hashes
    # Counters are shared at random, which now and then makes a rare shingle seem commoner than it is.
    counters, counts = np.zeros(min(max(2 * len(hashes), 2**19), 2**32), np.uint8), np.empty(len(hashes), np.uint8)
    _count_documents(firsts, indptr, hashes, counters, counts)
    anchors, roots = np.empty(_ANCHORS * len(firsts), _ANCHOR), np.arange(len(texts))
    anchors = anchors[: _choose_anchors(firsts, indptr, hashes, counts, anchors)]
    heads = np.full(4 * len(anchors) + 2**14, -1, np.int32)
    marks = np.zeros(max(8 * int(shingles.sizes.max(initial=0)), 2**14), np.uint32)
    _link(firsts, indptr, hashes, counts, anchors, heads, marks, np.full((len(texts), 2), -1, np.int32), roots)
    return np.asarray(roots[firsts[texts]])


@kernel
def _write_shingles(
    data: Array, starts: Array, documents: Array, limit: Any, hashes: Array, indptr: Array, keys: Array
) -> None:
    """Hash each pair of adjacent words, or a document's only word, and keep those whose top half is under `limit`.
    Write each document's key too.

    In a document with more numbers than words, the numbers are what it says, so they count as words.
    """
    count = indptr[0] = 0
    for i in range(len(documents) - 1):
        for least_kind in (_WORD, _NUMBER):
            count, previous, wording, words, numbers = indptr[i], np.uint64(0), np.uint64(0), 0, 0
            for t in range(np.uint64(documents[i] + 1), np.uint64(documents[i + 1] - 1)):
                start, end = starts[t], starts[t + np.uint64(1)] - 1
                word, kind = key_of(data, start, end, 0), _KINDS[data[start]]
                shingle, is_word = folded_product(previous ^ _MIXER, word), kind >= least_kind
                hashes[np.uint64(count + (not is_word))] = shingle
                count += is_word & (words > 0) & (shingle >> np.uint64(32) < limit)
                previous = np.uint64(choose(is_word, word, previous))
                wording = np.uint64(choose(is_word, wording * _MIXER + shingle, wording))
                words, numbers = words + is_word, numbers + (kind == _NUMBER)
            if numbers <= words:
                break
        indptr[i + 1] = count = count + (words == 1)
        if words < _FEWEST_WORDS:
            wording = key_of(data, starts[documents[i]], starts[documents[i + 1] - 1], 0)
        keys[i] = wording | np.uint64(1)


@inline
def _slot(shingle: Any, table: Array) -> np.uint64:
    return np.uint64(shingle) * np.uint64(len(table)) >> np.uint64(32)


@kernel
def _count_documents(rows: Array, indptr: Array, hashes: Array, counters: Array, counts: Array) -> None:
    """Write beside each shingle of `rows` how many of them have it."""
    last = np.uint64(max(len(hashes) - 1, 0))
    for counting in (True, False):
        for i in rows:
            for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                prefetch(counters, _slot(hashes[min(p + np.uint64(_AHEAD), last)], counters))
                slot = _slot(hashes[p], counters)
                if counting:
                    counters[slot] += counters[slot] < _MOST_COUNTED
                else:
                    counts[p] = counters[slot]


@inline
def _may_lose(shared: int, evidence: float) -> float:
    """Return how many of its shingles a document may have that its near-copy lacks."""
    if evidence < _LEAST_EVIDENCE:
        return 0.0
    return min(_CHANGED_WORD + min(_CHANGED_SHARE * shared, _LONG_CHANGED_SHARE * shared + 3, 2 * evidence), shared - 1)


@inline
def _bit(shingle: Any) -> np.uint64:
    return np.uint64(1) << np.uint64(shingle & 63)


@kernel
def _choose_anchors(rows: Array, indptr: Array, hashes: Array, counts: Array, anchors: Array) -> int:
    """Write each row's rarest shared shingles as anchors, and return how many there are.

    A row gets another only while it could be the near-copy of a row that lacked all those before, as in prefix
    filtering. Most rows have so many shingles of their own that they get none.
    """
    size = 0
    for i in rows:
        start, end, lost, evidence = np.uint64(indptr[i]), np.uint64(indptr[i + 1]), 0, np.float32(0)
        for p in range(start, end):
            lost += counts[p] == 1
            evidence += _RECIPROCALS[counts[p] - 1]
        rank, may_lose = (2 << 32) - 1, _may_lose(indptr[i + 1] - indptr[i] - lost, float(evidence))
        boilerplate = 2 * _BOILERPLATE if evidence >= _STRONG_EVIDENCE else _MOST_COUNTED + 1
        for _ in range(_ANCHORS):
            if lost > _may_lose(indptr[i + 1] - indptr[i] - lost, float(evidence)):
                break
            above, rank, bloom = rank, (_STOCK_PHRASE + 1) << 32, np.uint64(0)
            for p in range(start, end):
                found = int(np.int64(counts[p]) << 32 | np.int64(hashes[p]))
                rank = choose((above < found) & (found < rank), found, rank)
                bloom |= _bit(hashes[p]) * np.uint64(counts[p] < boilerplate)
            if rank >> 32 > _STOCK_PHRASE:
                break
            anchor = anchors[size]
            anchor["bloom"], anchor["shingle"], anchor["row"], anchor["may_lose"] = bloom, rank, i, int(may_lose)
            size, lost, evidence = size + 1, lost + 1, evidence - _RECIPROCALS[(rank >> 32) - 1]
    return size


@inline
def _root(roots: Array, row: Any) -> Any:
    while roots[row] != row:
        roots[row] = roots[roots[row]]
        row = roots[row]
    return row


@inline
def _unite(roots: Array, left: Any, right: Any) -> None:
    left, right = _root(roots, left), _root(roots, right)
    roots[max(left, right)] = min(left, right)


@inline
def _compare(hashes: Array, counts: Array, marks: Array, marked_weight: float) -> tuple[int, int]:
    """Compare a document's shingles with those in `marks`, whose weights, 1/count each, add up to `marked_weight`.

    Return how many are shared, or 0 if it is no near-copy; and the fewest documents that a shared one is in.
    """
    shared, evidence, rarest = 0, 0.0, _MOST_COUNTED
    for p in range(len(hashes)):
        is_shared = marks[_slot(hashes[p], marks)] == hashes[p]
        shared, rarest = shared + is_shared, min(rarest, choose(is_shared, counts[p], rarest))
        evidence += is_shared * _RECIPROCALS[counts[p] - 1]
        marked_weight -= is_shared * _RECIPROCALS[counts[p]]
    boilerplate = _BOILERPLATE * rarest if evidence >= _STRONG_EVIDENCE else _MOST_COUNTED + 1
    lost = run = longest = 0
    for p in range(len(hashes)):
        is_lacking = marks[_slot(hashes[p], marks)] != hashes[p]
        is_lost = is_lacking & (counts[p] < boilerplate)
        lost, run = lost + is_lost, (run + is_lost) * is_lacking
        longest = max(longest, run)
    is_kept = lost <= _may_lose(shared, evidence) and longest <= _LONGEST_CHANGE + _CHANGE_PER_EVIDENCE * evidence
    is_quoted = shared >= _QUOTATION or (lost == 0 and evidence >= _SHORT_QUOTATION_EVIDENCE)
    return shared * (is_kept and (is_quoted or marked_weight <= _MUCH_LONGER)), rarest


@inline
def _may_be_within(anchor: Any, bloom: np.uint64) -> bool:
    """Return whether few enough of the anchor's row's shingles are surely not among those in this Bloom filter."""
    lacking = anchor["bloom"] & ~bloom
    for _ in range(min(anchor["may_lose"], 64)):
        lacking &= lacking - np.uint64(1)
    return bool(lacking == 0)


@kernel
def _link(
    rows: Array, indptr: Array, hashes: Array, counts: Array, anchors: Array,
    heads: Array, marks: Array, closest: Array, roots: Array,
) -> None:  # fmt: skip
    """Compare each row with those whose anchors it has, and leave in `roots` the first row of each one's group.

    `heads` starts a chain of anchors for each hash, and `marks` holds the shingles of the row in hand. `closest` has
    for each row the one most like it, and how many shingles those two differ in.
    """
    for position in range(len(anchors)):
        slot = _slot(anchors[position]["shingle"], heads)
        anchors[position]["next"], heads[slot] = heads[slot], position
    last = np.uint64(max(len(hashes) - 1, 0))
    for holder in rows:
        start, end, total, bloom = np.uint64(indptr[holder]), np.uint64(indptr[holder + 1]), 0.0, np.uint64(0)
        for p in range(start, end):
            bloom |= _bit(hashes[p])
        for p in range(start, end):
            prefetch(heads, _slot(hashes[min(p + np.uint64(_AHEAD), last)], heads))
            following = choose((counts[p] > 1) & (counts[p] <= _STOCK_PHRASE), heads[_slot(hashes[p], heads)], -1)
            while following >= 0:
                anchor = anchors[following]
                row, following = anchor["row"], anchor["next"]
                if anchor["shingle"] != hashes[p] or row == holder or not _may_be_within(anchor, bloom):
                    continue
                for q in range(start, start if total else end):
                    marks[_slot(hashes[q], marks)], total = hashes[q], total + _RECIPROCALS[counts[q]]
                first, stop = indptr[row], indptr[row + 1]
                shared, rarest = _compare(hashes[first:stop], counts[first:stop], marks, total)
                distance = stop - first + np.int64(end - start) - 2 * shared
                if shared and rarest <= _FEW_DOCUMENTS:
                    _unite(roots, row, holder)
                elif shared and (closest[row, 0] < 0 or distance < closest[row, 1]):
                    closest[row, 0], closest[row, 1] = holder, distance
        for q in range(start, end if total else start):
            marks[_slot(hashes[q], marks)] = 0
    for row in rows:
        if closest[row, 0] >= 0:
            _unite(roots, row, closest[row, 0])
    for row in rows:
        roots[row] = _root(roots, row)
