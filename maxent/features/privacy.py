"""Keeping the text of any one message, and of its near-copies, out of a model."""

import re
from collections.abc import Callable

import numpy as np

from maxent.features.batch import Batch
from maxent.features.documents import Documents, as_documents
from maxent.features.fitting import Some
from maxent.features.keys import MISSING, keys_of
from maxent.features.names import Names
from maxent.features.tokens import SPACE
from maxent.features.vectoriser import Vectoriser
from maxent.kernels.jit import Array

# Numbers, mixes of letters and digits, mail and web addresses, and runs of letters too long to be words.
_UNUSUAL = re.compile(r"[\d@_]|://|www\.|[^\W\d]\.[a-z]{2}|[a-z]{25}", re.IGNORECASE)
# Chinese and Japanese have no spaces, and their characters are no part of a number that stands between them.
_PIECE = re.compile(r"[^\s\u2e80-\u9fff]+")


def without_lone_text(features: Some, rows: Array, groups: Array, small: Callable[[], Documents] | None) -> Some:
    """Drop the pieces of text that only one group of near-copies holds, which could be chained back into it.

    `groups` numbers the group of each of `rows`. A small corpus gives its documents, and keeps its ordinary words.
    """
    vectoriser = features.vectoriser
    guarded = np.repeat([each.guards_text for each in vectoriser.owners], np.diff(vectoriser.edges))
    lone = guarded & (features.frequencies < 2)
    if len(repeated := np.flatnonzero(np.bincount(groups)[groups] > 1)):
        counts, lowest, highest = features.holders(rows[repeated], groups[repeated])
        lone |= guarded & (counts == features.frequencies) & (lowest == highest)
    if small and lone.any():
        lone &= _are_phrases(vectoriser.names) | _are_unusual(vectoriser, small())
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
