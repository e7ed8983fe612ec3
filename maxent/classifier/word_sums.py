"""The weights of each known word's character n-grams, added up once, so that a text needs one look-up for the word.

Where `chars` counts per word, a word of t known n-grams with the scales s_j adds Σ s_j·w_j to the scores and Σ s_j² to
the row's squared length, for each unit of its logged count. So does one predicate that occurs t times, if its scale is
the root mean square of those, and its weights are Σ s_j·w_j / (t·scale). Each known word gets a column of that kind.
"""

from typing import NamedTuple

import numpy as np

from maxent._util.types import Array
from maxent.features.builtin.ngrams import Chars, Words, char_ngrams
from maxent.features.key_tables import MISSING
from maxent.features.keys import keys_of
from maxent.features.rows import RowWriter, reads_plain_tokens
from maxent.features.space import Vectoriser
from maxent.features.terms import Names
from maxent.features.text.tokeniser import SPACE, each_alone
from maxent.features.weighting import UNIT_BY_WORD
from maxent.linear.sparse import FeatureMatrix, SparseRows
from maxent.linear.weights import Pairs, Weights

# The sums go into a copy of the weights, which is not made of more than this many.
_MOST_WEIGHTS = 2**26


class Scorer(NamedTuple):
    """A writer of rows, and the weights for its columns. Together they give the classifier's own scores."""

    writer: RowWriter
    weights: Weights


def with_word_sums(vectoriser: Vectoriser, weights: Weights) -> Scorer:
    """Give a column to each word of the vocabulary that has known n-grams, if the features and weights allow."""
    writer, pairs = vectoriser.writer, weights.pairs
    blocks = {
        block: owner
        for block, (owner, rule) in enumerate(zip(vectoriser.owners, vectoriser.rules[::2], strict=True))
        if isinstance(owner, Chars) and rule == UNIT_BY_WORD and reads_plain_tokens(owner)
    }
    if not blocks:
        return Scorer(writer, weights)
    # A word's n-grams together would have a weight for nearly every label, which sparse weights cannot afford.
    if pairs.starts is not None or pairs.size > _MOST_WEIGHTS or not len(words := _words(vectoriser)):
        no_words = np.empty(0, np.uint64), np.empty(0, np.float32), np.empty((0, 2), np.float32)
        return Scorer(writer.by_word(blocks, *no_words), weights)
    parts = (_sums(vectoriser, weights, words, *each) for each in blocks.items())
    keys, scales, sizes, sums = map(np.concatenate, zip(*parts, strict=True))
    named = len(vectoriser.names) * pairs.width
    values = np.concatenate([weights.values[:named], sums.ravel(), weights.values[named:]])
    pairs = Pairs(pairs.n_predicates + len(keys), pairs.n_labels, pairs.first)
    return Scorer(writer.by_word(blocks, keys, scales, sizes), Weights(pairs, values))


def _words(vectoriser: Vectoriser) -> Names:
    """Return the single words of the first block of word n-grams."""
    spans = (
        span for span, owner in zip(vectoriser.spans(), vectoriser.owners, strict=True) if isinstance(owner, Words)
    )
    ngrams = vectoriser.names.take(np.arange(*next(spans, (0, 0))))
    return ngrams.take(np.flatnonzero(~ngrams.holding(SPACE) & (ngrams.sizes > 0)))


def _sums(
    vectoriser: Vectoriser, weights: Weights, words: Names, block: int, chars: Chars
) -> tuple[Array, Array, Array, Array]:
    """Return the keys, scales, sizes and weights of the columns that words get in one block."""
    terms = char_ngrams(each_alone(words.text, words.ends), *chars.ngrams, per_word=False)
    columns, sizes = vectoriser.writer.table.find(terms, block), np.diff(terms.indptr)
    is_known, owners = columns != MISSING, np.repeat(np.arange(len(words)), sizes)
    columns[~is_known] = 0
    rows = SparseRows(terms.indptr, columns, vectoriser.scales.take(columns) * is_known, vectoriser.n_columns)
    kept = np.flatnonzero(known := np.bincount(owners, is_known, len(words)))
    scales = np.sqrt(np.bincount(owners, rows.values**2, len(words))[kept] / known[kept]).astype(np.float32)
    sums = weights.scores(FeatureMatrix(rows))[kept, weights.pairs.first :]
    sums /= np.where(scales > 0, scales * known[kept], 1)[:, None]
    keys = keys_of(words.data, words.ends[:-1][kept], words.ends[1:][kept], block)
    return keys, scales, np.column_stack([known, sizes - known])[kept].astype(np.float32), sums.astype(np.float32)
