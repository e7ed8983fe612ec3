"""The kernel that turns documents' tokens into the rows of a model, a few documents at a time.

It finds the terms of the built-in functions of plain tokens itself, on scratch memory that stays in the cache. Any
other function is run beforehand, and its terms are given. `maxent.features.rows` plans its work.
"""

from typing import Any, NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.features.builtin.affixes import find_affixes
from maxent.features.builtin.negation import find_scope
from maxent.features.builtin.ngrams import find_char_ngrams, find_pairs, find_word_ngrams, write_char_ngrams
from maxent.features.builtin.position import find_edges
from maxent.features.key_tables import MISSING, fetch_slots, look_up
from maxent.features.keys import key_of, merge_repeats, seen_size, write_keys
from maxent.features.text.tokeniser import SPACE
from maxent.features.weighting import logged, weigh
from maxent.kernels.jit import inline, kernel

# What finds a block's terms.
GIVEN, WORDS, CHARS, CHARS_BY_WORD, PAIRS, AFFIXES, EDGES, LENGTH, NEGATION, LEXICON = range(10)
STEP = np.dtype([
    ("finder", "i8"), ("stream", "i8"), ("shortest", "i8"), ("longest", "i8"), ("option", "i8"), ("tables", "i8", 5),
])  # fmt: skip
"""How to find one block's terms. `stream` numbers its tokens, and `tables` has the edges of its own in `Lookup`."""
# The rows of the arrays in a Scratch.
_TERMS, _TOKENS = range(2)
_STARTS, _ENDS, _WORD_STARTS, _WORD_ENDS, _FIRSTS, _COLUMNS = range(6)
_ROWS, _INDPTR, _WORD_SPANS, _BLOCKS = range(4)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Lookup(NamedTuple):
    """A vectoriser, as kernels take it."""

    steps: Array
    """A STEP for each block."""
    tables: Array
    """uint64: the tables of some finders, end to end."""
    rules: Array
    slots: Array
    scales: Array
    bias: bool
    word_slots: Array
    """A table of the words that have a column in place of their character n-grams. They are the last of `scales`."""
    word_sizes: Array
    """float32: how many known n-grams each of those words stands for, and how many unknown ones."""


class Given(NamedTuple):
    """The terms of the blocks that were found beforehand. In the gth, row i has those from edges[g, i]."""

    keys: Array
    values: Array
    edges: Array


class Scratch(NamedTuple):
    """The memory in which a group of rows is worked out. Its first four arrays have room for one block's terms."""

    keys: Array  # uint64, in the rows _TERMS and _TOKENS
    places: Array  # uint32, in the rows _STARTS to _COLUMNS
    amounts: Array  # float32, in the rows _TERMS and _TOKENS
    seen: Array  # uint32
    numbers: Array  # uint32, with room for all the blocks' terms
    counts: Array  # float32, the same
    spans: Array  # int64, two for each row, in the rows _ROWS to _WORD_SPANS and then one for each block

    @staticmethod
    def of(rows: int, blocks: int, room: int, total: int) -> "Scratch":
        """Make room for a group of so many rows, with so many terms in any one block and in all."""
        spans = np.empty((_BLOCKS + blocks, 2 * rows + 1), np.int64)
        spans[_ROWS] = np.arange(2 * rows + 1)
        return Scratch(
            np.empty((2, room), np.uint64), np.empty((6, room), np.uint32), np.empty((2, room), np.float32),
            np.empty(seen_size(room), np.uint32), np.empty(total, np.uint32), np.empty(total, np.float32), spans,
        )  # fmt: skip


@inline
def _pair_key(left: Any, right: Any, ordered: bool) -> Any:
    """Return the key of a pair of words from theirs, which spares spelling the pair out."""
    return (left * _ODD if ordered else left) + right + _ODD


@kernel
def write_pair_keys(data: Array, ends: Array, block: int, ordered: bool, keys: Array) -> None:
    """Write the keys of pairs of words from their names, which lie end to end."""
    for t in range(len(keys)):
        space = np.int64(ends[t])
        while space < ends[t + 1] - 1 and data[space] != SPACE:
            space += 1
        left, right = key_of(data, ends[t], space, block), key_of(data, min(space + 1, ends[t + 1]), ends[t + 1], block)
        keys[t] = _pair_key(left, right, ordered)


@inline
def _merge_and_look_up(indptr: Array, values: Array, slots: Array, scratch: Scratch, spans: Array, at: int) -> int:
    """Write, from `at`, the columns and counts of each row's distinct keys in the scratch. Return where they end."""
    keys = scratch.keys[_TERMS]
    fetch_slots(keys[: indptr[-1]], slots)
    size = merge_repeats(indptr, values, 0, keys, scratch.counts[at:], scratch.places[_FIRSTS], spans, scratch.seen)
    look_up(keys[:size], slots, scratch.numbers[at:])
    for i in range(2 * len(indptr) - 2):
        spans[i] += at
    return at + size


@inline
def _write_by_word(data: Array, rows: int, block: int, lookup: Lookup, scratch: Scratch, spans: Array, at: int) -> int:
    """Write the character n-grams of each row's distinct words in the scratch, or a word's own column if it has one.

    An n-gram of two words is listed twice, which the rule for such blocks allows.
    """
    places, keys, amounts, own = scratch.places, scratch.keys, scratch.amounts, scratch.spans[_WORD_SPANS]
    indptr, first_word = scratch.spans[_INDPTR, : rows + 1], len(lookup.scales) - len(lookup.word_sizes)
    write_keys(data, places[_WORD_STARTS, : indptr[-1]], places[_WORD_ENDS], block, keys[_TOKENS])
    fetch_slots(keys[_TOKENS, : indptr[-1]], lookup.word_slots)
    size = merge_repeats(indptr, amounts[0, :0], 0, keys[_TOKENS], amounts[_TOKENS], places[_FIRSTS], own, scratch.seen)
    look_up(keys[_TOKENS, :size], lookup.word_slots, places[_COLUMNS])
    shortest, longest = lookup.steps[block]["shortest"], lookup.steps[block]["longest"]
    for i in range(rows):
        spans[2 * i] = at
        for p in range(np.uint64(own[2 * i]), np.uint64(own[2 * i + 1])):
            amount, column, word = logged(amounts[_TOKENS, p]), places[_COLUMNS, p], places[_FIRSTS, p]
            if column != MISSING:
                known, unknown = lookup.word_sizes[column, 0], lookup.word_sizes[column, 1]
                scratch.numbers[at], scratch.counts[at] = first_word + column, amount * known
                scratch.numbers[at + 1], scratch.counts[at + 1] = MISSING, amount * unknown
                at += 1 + (unknown > 0)
                continue
            start, end = places[_WORD_STARTS, word], places[_WORD_ENDS, word]
            size = write_char_ngrams(
                data, start, end, shortest, longest, places[_STARTS], places[_ENDS], 0, scratch.seen
            )
            write_keys(data, places[_STARTS, :size], places[_ENDS], block, keys[_TERMS])
            fetch_slots(keys[_TERMS, :size], lookup.slots)
            for t in range(size):
                scratch.counts[at + t] = amount
            look_up(keys[_TERMS, :size], lookup.slots, scratch.numbers[at:])
            at += size
        spans[2 * i + 1] = at
    return at


@inline
def _table(lookup: Lookup, block: int, number: int) -> slice:
    """Return where one of a block's own tables lies."""
    edges = lookup.steps[block]["tables"]
    return slice(edges[number], edges[number + 1])


@inline
def _write_bins(documents: Array, edges: Array, bins: Array, keys: Array, indptr: Array) -> None:
    """Give each document the key of the bin that its number of tokens is in."""
    for i in range(len(documents) - 1):
        position = 0
        for edge in edges:
            position += documents[i + 1] - documents[i] - 2 >= edge
        keys[i], indptr[i], indptr[i + 1] = bins[position], i, i + 1


@inline
def _keep_negated(data: Array, block: int, lookup: Lookup, scratch: Scratch, indptr: Array) -> None:
    """Of the words in the scratch, whose numbers among the negators are known, keep the keys of the negated ones."""
    places, roles, first, count = scratch.places, lookup.tables[_table(lookup, block, 1)], 0, 0
    find_scope(places[_COLUMNS], roles, indptr, lookup.steps[block]["option"], places[_FIRSTS])
    for i in range(len(indptr) - 1):
        for t in range(first, indptr[i + 1]):
            if places[_FIRSTS, t]:
                scratch.keys[_TERMS, count] = key_of(data, places[_STARTS, t], places[_ENDS, t], block)
                count += 1
        first, indptr[i + 1] = indptr[i + 1], count


@inline
def _write_meanings(block: int, lookup: Lookup, scratch: Scratch, indptr: Array) -> None:
    """Replace the n-grams in the scratch, whose numbers in a lexicon are known, by their categories and values."""
    edges, keys = lookup.tables[_table(lookup, block, 1)], lookup.tables[_table(lookup, block, 2)]
    values = lookup.tables[_table(lookup, block, 3)].view(np.float64)
    first = count = 0
    for i in range(len(indptr) - 1):
        for phrase in scratch.places[_COLUMNS, first : indptr[i + 1]]:
            if phrase != MISSING:
                for meaning in range(edges[phrase], edges[phrase + 1]):
                    scratch.keys[_TERMS, count], scratch.amounts[_TERMS, count] = keys[meaning], values[meaning]
                    count += 1
        first, indptr[i + 1] = indptr[i + 1], count


@inline
def _write_keys(data: Array, tokens: Array, documents: Array, block: int, lookup: Lookup, scratch: Scratch) -> None:
    """Find one block's terms in some documents, and leave their keys and indptr in the scratch."""
    step = lookup.steps[block]
    finder, shortest, longest, option = step["finder"], step["shortest"], step["longest"], step["option"] > 0
    starts, ends, keys = scratch.places[_STARTS], scratch.places[_ENDS], scratch.keys[_TERMS]
    indptr = scratch.spans[_INDPTR, : len(documents)]
    if finder == PAIRS:
        first, own = documents[0], scratch.keys[_TOKENS]
        for t in range(np.uint64(first), np.uint64(documents[-1])):
            own[t - np.uint64(first)] = key_of(data, tokens[t], tokens[t + np.uint64(1)] - 1, block)
        find_pairs(documents, shortest, longest, starts, ends, indptr)
        for t in range(np.uint64(indptr[-1])):
            keys[t] = _pair_key(own[np.uint64(starts[t] - first)], own[np.uint64(ends[t] - first)], option)
        return
    if finder == LENGTH:
        edges = lookup.tables[_table(lookup, block, 0)].view(np.float64)
        _write_bins(documents, edges, lookup.tables[_table(lookup, block, 1)], keys, indptr)
        return
    if finder == CHARS:
        find_char_ngrams(data, tokens, documents, shortest, longest, starts, ends, indptr, scratch.seen)
    elif finder == AFFIXES:
        find_affixes(data, tokens, documents, shortest, longest, option, starts, ends, indptr)
    elif finder == EDGES:
        find_edges(tokens, documents, longest, option, starts, ends, indptr)
    else:
        find_word_ngrams(tokens, documents, shortest, longest, option and finder == WORDS, starts, ends, indptr)
    has_phrases = finder in (NEGATION, LEXICON)
    write_keys(data, starts[: indptr[-1]], ends, 0 if has_phrases else block, keys)
    if has_phrases:
        look_up(keys[: indptr[-1]], lookup.tables[_table(lookup, block, 0)], scratch.places[_COLUMNS])
    if finder == NEGATION:
        _keep_negated(data, block, lookup, scratch, indptr)
    elif finder == LEXICON:
        _write_meanings(block, lookup, scratch, indptr)


@kernel
def write_rows(
    data: Array, tokens: Array, documents: Array, groups: Array, given: Given, lookup: Lookup, scratch: Scratch,
    indptr: Array, indices: Array, values: Array, evidence: Array,
) -> None:  # fmt: skip
    """Write the weighted row and the evidence of each document, as `weigh` does.

    `documents` has a line of token positions for each stream of tokens, and `groups` cuts the documents into runs.
    """
    places = scratch.places
    for group in range(len(groups) - 1):
        first, last, at, g = groups[group], groups[group + 1], 0, 0
        terms = scratch.spans[_INDPTR, : last - first + 1]
        for block in range(len(lookup.steps)):
            step, spans = lookup.steps[block], scratch.spans[_BLOCKS + block]
            some, own_values = documents[step["stream"], first : last + 1], scratch.amounts[_TERMS]
            if step["finder"] == CHARS_BY_WORD:
                find_word_ngrams(tokens, some, 1, 1, False, places[_WORD_STARTS], places[_WORD_ENDS], terms)
                at = _write_by_word(data, last - first, block, lookup, scratch, spans, at)
                continue
            if step["finder"] == GIVEN:
                edges, g = given.edges[g, first : last + 1], g + 1
                for t in range(edges[0], edges[-1]):
                    scratch.keys[_TERMS, t - edges[0]] = given.keys[t]
                for i in range(len(edges)):
                    terms[i] = edges[i] - edges[0]
                own_values = given.values[edges[0] : edges[-1]]
            else:
                _write_keys(data, tokens, some, block, lookup, scratch)
                own_values = own_values if step["finder"] == LEXICON else own_values[:0]
            at = _merge_and_look_up(terms, own_values, lookup.slots, scratch, spans, at)
        weigh(
            scratch.spans[_ROWS, : last - first], scratch.spans[_BLOCKS:], lookup.rules, scratch.numbers,
            scratch.counts, None, lookup.scales, lookup.bias, places[_COLUMNS], scratch.amounts[_TERMS],
            indptr[first:], indices, values, evidence[first:],
        )  # fmt: skip


@kernel
def add_given(
    data: Array, starts: Array, ends: Array, own_values: Array, indptr: Array, block: int, at: int,
    keys: Array, values: Array, edges: Array,
) -> int:  # fmt: skip
    """Write one block's terms into a Given from `at`, and return where they end."""
    write_keys(data, starts, ends, block, keys[at:])
    for t in range(len(starts)):
        values[at + t] = own_values[t] if len(own_values) else 1
    for i in range(len(indptr)):
        edges[i] = at + indptr[i]
    return at + len(starts)
