"""From a batch of documents to the rows of a model: the plan and the memory for `maxent.features.row_kernel`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.features import row_kernel
from maxent.features.builtin.affixes import Affixes, Prefixes, Suffixes
from maxent.features.builtin.columns import bin_names
from maxent.features.builtin.lexicon import Lexicon
from maxent.features.builtin.negation import Negation
from maxent.features.builtin.ngrams import Chars, Skipgrams, WordPairs, Words
from maxent.features.builtin.position import Edge, FirstWords, LastWords, Length
from maxent.features.builtin.word_classes import Shape
from maxent.features.function import Batch, Function, TokenFunction, all_terms, rows_per_document
from maxent.features.key_tables import KeyTable
from maxent.features.keys import keys_of
from maxent.features.row_kernel import STEP, Given, Lookup, Scratch, add_given, write_pair_keys, write_rows
from maxent.features.terms import Names, Terms, require_room, terms_named
from maxent.features.text.characters import Case
from maxent.features.text.tokeniser import Tokens
from maxent.linear.sparse import SparseRows, equal_ranges, offsets

# Rows are worked out in groups of about this many bytes, whose terms stay in the cache.
_GROUP, _SLACK = 2**12, 32
# A subclass of one of these may find other terms, so it is run like any other function.
_KNOWN = Words, Shape, Chars, WordPairs, Skipgrams, Prefixes, Suffixes, FirstWords, LastWords, Length, Negation, Lexicon


class _Step(NamedTuple):
    """How the kernel is to find one block's terms."""

    finder: int = row_kernel.GIVEN
    case: Case | None = None
    shortest: int = 1
    longest: int = 1
    option: int = 0
    tables: tuple[Array, ...] = ()
    meanings: int = 1
    """The most terms that one n-gram gives."""

    def most_terms(self, tokens: int, size: int) -> int:
        """Return the most terms that it finds in so many tokens and bytes."""
        places = size if self.finder in (row_kernel.CHARS, row_kernel.CHARS_BY_WORD) else tokens
        return places * (self.longest - self.shortest + 1) * self.meanings if self.case else 0


def reads_plain_tokens(function: Function) -> bool:
    """Return whether the kernel knows a function, and that takes the text's tokens just as the tokeniser gives them."""
    is_plain = not isinstance(function, TokenFunction) or function.uses_plain_tokens
    return type(function) in _KNOWN and is_plain and function.reads == (None,)


def _step(function: Function, block: int) -> _Step:
    match function if reads_plain_tokens(function) else None:
        case Words() as words:
            return _Step(row_kernel.WORDS, words.case, *words.ngrams, bool(words.markers))
        case Shape() as shape:
            return _Step(row_kernel.WORDS, "shape", *shape.ngrams)
        case Chars() as chars if not chars.per_word:
            return _Step(row_kernel.CHARS, chars.case, *chars.ngrams)
        case WordPairs() as pairs:
            return _Step(row_kernel.PAIRS, pairs.case, 1, pairs.window)
        case Skipgrams() as pairs:
            return _Step(row_kernel.PAIRS, pairs.case, 2, pairs.skip + 1, True)
        case Affixes() as affixes:
            return _Step(row_kernel.AFFIXES, affixes.case, *affixes.lengths, affixes.from_end)
        case Edge() as edge:
            return _Step(row_kernel.EDGES, edge.case, 1, edge.count, edge.from_end)
        case Length() as length:
            bins = _keys(terms_named(bin_names(length.bins), ()), block)
            return _Step(row_kernel.LENGTH, length.case, tables=(np.array(length.bins, np.float64), bins))
        case Negation() as negation:
            words_table, roles = negation.roles
            return _Step(row_kernel.NEGATION, negation.case, 1, 1, negation.reach, (words_table.slots, roles))
        case Lexicon() as lexicon:
            phrases, longest, meanings = lexicon.index
            tables = phrases.slots, meanings.indptr, _keys(meanings, block), meanings.values.astype(np.float64)
            return _Step(row_kernel.LEXICON, lexicon.case, 1, longest, 0, tables, int(np.diff(meanings.indptr).max()))
    return _Step()


def _keys(terms: Terms, block: int) -> Array:
    return keys_of(terms.data, terms.starts, terms.ends, block)


@dataclass(frozen=True, eq=False)
class RowWriter:
    """Some feature functions and their vocabulary, made ready for the kernel that writes rows."""

    owners: Sequence[Function]
    """The function of each block."""
    steps: list[_Step]
    rules: Array
    table: KeyTable
    """The vectoriser's, but that a pair of words has a key made from those of its words."""
    scales: Array
    bias: bool
    words: tuple[KeyTable, Array]
    """The words that have a column in place of their character n-grams, and their sizes, as in a Lookup."""

    @staticmethod
    def of(
        owners: Sequence[Function], rules: Array, names: Names, edges: Array, keys: Array, scales: Array, bias: bool
    ) -> "RowWriter":
        """Plan how to find a vectoriser's terms, given its parts. `keys` is overwritten."""
        steps = [_step(owner, block) for block, owner in enumerate(owners)]
        for block, step in enumerate(steps):
            if step.finder == row_kernel.PAIRS:
                first, last = edges[block : block + 2]
                write_pair_keys(names.data, names.ends[first : last + 1], block, bool(step.option), keys[first:last])
        return RowWriter(
            owners, steps, rules, KeyTable(keys), scales, bias, (KeyTable(keys[:0]), scales[:0].reshape(0, 2))
        )

    def by_word(self, blocks: Mapping[int, Chars], keys: Array, scales: Array, sizes: Array) -> "RowWriter":
        """Find some blocks' n-grams in the kernel, where the words with these keys get columns before the bias.

        The rows may then have a column twice, so they serve only for scores.
        """
        changed = {block: _Step(row_kernel.CHARS_BY_WORD, chars.case, *chars.ngrams) for block, chars in blocks.items()}
        steps = [changed.get(block, step) for block, step in enumerate(self.steps)]
        return replace(self, steps=steps, scales=np.append(self.scales, scales), words=(KeyTable(keys), sizes))

    @cached_property
    def cases(self) -> list[Case]:
        """How the case is treated in each stream of tokens that the kernel reads."""
        return list(dict.fromkeys(step.case for step in self.steps if step.case))

    @cached_property
    def given_blocks(self) -> list[int]:
        """The numbers of the blocks whose terms are given."""
        return [block for block, step in enumerate(self.steps) if not step.case]

    @cached_property
    def others(self) -> list[Function]:
        """The functions of those blocks."""
        return list({id(self.owners[block]): self.owners[block] for block in self.given_blocks}.values())

    @cached_property
    def lookup(self) -> Lookup:
        """All that the kernel needs of the vectoriser."""
        steps, tables = np.zeros(len(self.steps), STEP), [np.empty(0, np.uint64)]
        for block, step in enumerate(self.steps):
            edges = sum(map(len, tables)) + offsets(np.array([*map(len, step.tables), 0, 0, 0, 0][:4]))
            stream = self.cases.index(step.case) if step.case else 0
            steps[block] = step.finder, stream, step.shortest, step.longest, step.option, edges
            tables += [table.view(np.uint64) for table in step.tables]
        words, sizes = self.words
        return Lookup(
            steps, np.concatenate(tables), self.rules, self.table.slots, self.scales, self.bias, words.slots, sizes
        )

    def most_terms(self, tokens: int, size: int, given: int) -> tuple[int, int]:
        """Return the most terms that one block, and all together, have in so many tokens, bytes and given terms."""
        each = [given, *(step.most_terms(tokens, size) for step in self.steps)]
        return max(each) + _SLACK, sum(each) + _SLACK

    def scratch(self, rows: int, tokens: int, size: int, given: int) -> Scratch:
        """Make room for a group of so many rows, tokens, bytes and given terms."""
        room, total = self.most_terms(tokens, size, given)
        require_room(total)
        return Scratch.of(rows, len(self.steps), room, total)

    def given(self, terms: int, rows: int) -> Given:
        """Make room for so many given terms of so many rows."""
        edges = np.zeros((len(self.given_blocks), rows + 1), np.int64)
        return Given(np.empty(terms, np.uint64), np.empty(terms, np.float32), edges)

    def fill(self, given: Given, blocks: Sequence[Terms]) -> None:
        """Write the terms of `others` where the kernel reads them."""
        at, (keys, values, edges) = 0, given
        for g, terms in enumerate(blocks):
            arrays = terms.data, terms.starts, terms.ends, terms.values, terms.indptr
            at = add_given(*arrays, self.given_blocks[g], at, keys, values, edges[g])

    def transform(self, batch: Batch) -> tuple[SparseRows, Array]:
        """Return a batch's weighted rows, and each one's evidence, as `weigh` defines it."""
        rows, blocks = len(batch) * rows_per_document(self.others), all_terms(self.others, batch)
        self.fill(given := self.given(sum(map(len, blocks)), rows), blocks)
        tokens = np.empty(0, np.uint8), np.zeros(1, np.uint32), np.zeros((1, rows + 1), np.int64)
        data, starts, documents = (
            Tokens.arrays_of([batch.tokens(None, each) for each in self.cases]) if self.cases else tokens
        )
        groups, largest = np.array([0, rows]), (whole := [rows, len(starts), len(data), len(given.keys)])
        if sum(whole) > _GROUP:
            totals = np.array(
                [
                    np.arange(rows + 1),
                    *(each.sum(axis=0, dtype=np.int64) for each in (documents, starts[documents], given.edges)),
                ]
            )
            totals -= totals[:, :1]
            groups = np.array([0, *(last for _, last in equal_ranges(totals.sum(axis=0), _GROUP))])
            largest = np.diff(totals[:, groups]).max(axis=1, initial=0).tolist()
        room, evidence = self.most_terms(*whole[1:])[1] + rows, np.empty(rows, np.float32)
        indptr, indices, values = np.zeros(rows + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
        write_rows(
            data,
            starts,
            documents,
            groups,
            given,
            self.lookup,
            self.scratch(*largest),
            indptr,
            indices,
            values,
            evidence,
        )
        return SparseRows(indptr, indices[: indptr[-1]], values[: indptr[-1]], len(self.scales) + self.bias), evidence
