"""Keeping the text of any one message, and of its near-copies, out of a model."""

import re

import numpy as np

from maxent._util.types import Array
from maxent.data.documents import Documents, as_documents
from maxent.features.fitting import Some
from maxent.features.function import Batch
from maxent.features.keys import MISSING, keys_of
from maxent.features.space import Vectoriser
from maxent.features.terms import Names
from maxent.features.text.tokeniser import SPACE

# More rows than one person's message and its replies are likely to fill.
_STOCK_TEXT = 20
# Numbers of over three digits, mixes of letters and digits, mail and web addresses, and runs of letters too long to
# be words.
_UNUSUAL = re.compile(
    r"(?:\d\D?){4}|[^\W\d]\W?\d|\d\W?[^\W\d]|[@_]|://|www\.|[^\W\d]\.[a-z]{2}|[a-z]{25}", re.IGNORECASE
)
# Chinese and Japanese have no spaces, and their characters are no part of a number that stands between them.
_PIECE = re.compile(r"[^\s\u2e80-\u9fff]+")


def without_lone_text(features: Some, documents: Documents, rows: Array, groups: Array, small: bool) -> Some:
    """Drop the pieces of text that only one group of near-copies holds, which could be chained back into it.

    `groups` numbers the group of each of `rows`. Ordinary single words stay in a `small` corpus, and wherever they
    are in so many rows that the text is a stock one, which the model would otherwise know nothing of.
    """
    vectoriser, frequencies, sizes = features.vectoriser, features.frequencies, np.bincount(groups)[groups]
    guarded = np.repeat([each.guards_text for each in vectoriser.owners], np.diff(vectoriser.edges))
    lone = guarded & (frequencies < 2)
    if len(repeated := np.flatnonzero(sizes > 1)):
        counts, lowest, highest = features.holders(rows[repeated], groups[repeated])
        lone |= guarded & (counts == frequencies) & (lowest == highest)
    least_rows = 1 if small else _STOCK_TEXT
    if (spared := lone & (frequencies >= least_rows)).any():
        unusual = _are_unusual(vectoriser, documents[rows[sizes >= least_rows]])
        lone &= ~spared | unusual | _are_phrases(vectoriser.names)
    return features.keeping(np.flatnonzero(~lone)) if lone.any() else features


def _are_phrases(names: Names) -> Array:
    """Whether each name has a space inside it. One at either end only marks the edge of a word."""
    spaces, ends = np.flatnonzero(names.text == SPACE), names.ends.astype(np.int64)
    inside: Array = np.searchsorted(spaces, ends[1:] - 1) > np.searchsorted(spaces, ends[:-1] + 1)
    return inside


def _are_unusual(vectoriser: Vectoriser, documents: Documents) -> Array:
    """Whether each predicate comes from something in the documents that is no ordinary word."""
    unusual, guarded = np.zeros(len(vectoriser.names), bool), [each for each in vectoriser.owners if each.guards_text]
    columns = {column for function in guarded for column in function.reads}
    pieces = {piece for column in columns for text in documents.texts(column) for piece in _PIECE.findall(text)}
    cells = ["text", *filter(None, columns)]
    if found := [dict.fromkeys(cells, piece) for piece in filter(_UNUSUAL.search, pieces)]:
        batch = Batch(as_documents(found))
        for block, function in enumerate(vectoriser.owners):
            if function.guards_text:
                (terms,) = function.terms(batch)
                known = vectoriser.table.look_up(keys_of(terms.data, terms.starts, terms.ends, block))
                unusual[known[known != MISSING]] = True
    return unusual
