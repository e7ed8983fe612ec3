"""Which predicates to keep: those that say most about the labels, and none that would give one message's text away."""

import re
from collections.abc import Callable

import numpy as np

from maxent._util.types import Array
from maxent.data.documents import Documents, as_documents
from maxent.features.function import Batch
from maxent.features.key_tables import MISSING
from maxent.features.space import Vectoriser
from maxent.features.terms import Names
from maxent.features.text.tokeniser import SPACE
from maxent.features.weighting import LabelCounts

# More rows than one person's message and its replies are likely to fill.
_STOCK_TEXT = 20
# Numbers of over three digits, mixes of letters and digits, mail and web addresses, and runs of letters too long to
# be words.
_UNUSUAL = re.compile(
    r"(?:\d\D?){4}|[^\W\d]\W?\d|\d\W?[^\W\d]|[@_]|://|www\.|[^\W\d]\.[a-z]{2}|[a-z]{25}", re.IGNORECASE
)
# Chinese and Japanese have no spaces, and their characters are no part of a number that stands between them.
_PIECE = re.compile(r"[^\s\u2e80-\u9fff]+")


def best_predicates(vectoriser: Vectoriser, merits: Array, count: int) -> Array:
    """Return the `count` columns of highest merit, in rising order."""
    # Ties go by name, since the order in which predicates were first seen depends on rows outside the training set.
    by_name = vectoriser.sorted_columns()
    return np.sort(by_name[np.argsort(-merits[by_name], kind="stable")[:count]])


def chi_squared(table: LabelCounts) -> Array:
    """Return Pearson's statistic for each predicate's table of presence and absence against labels."""
    present = np.maximum(table.frequencies, 1)
    in_present_row = table.per_predicate(table.counts / table.priors * table.counts) / present - table.frequencies
    statistic: Array = in_present_row * table.documents / np.maximum(table.documents - present, 1)
    return statistic


def information_gain(table: LabelCounts) -> Array:
    """Return the mutual information between a predicate's presence and the label, in nats."""

    def x_log_x(x: Array | float) -> Array:
        product: Array = x * np.log(np.maximum(x, 1.0))
        return product

    sizes, total = table.label_sizes[table.labels], table.documents
    cells = table.per_predicate(x_log_x(table.counts) + x_log_x(sizes - table.counts) - x_log_x(sizes))
    gain: Array = (cells - x_log_x(table.frequencies) - x_log_x(total - table.frequencies) + x_log_x(total)) / total
    return gain


def lone_text(
    vectoriser: Vectoriser, frequencies: Array, holders: Callable[[Array, Array], Array],
    documents: Documents, rows: Array, groups: Array, is_small: bool,
) -> Array:  # fmt: skip
    """Mark the predicates that only one group of near-copies holds, and that could be chained back into its text.

    `groups` numbers the group of each of `rows`, and `holders` is as in a feature store. Ordinary single words stay in
    a small corpus, and wherever they are in so many rows that the text is a stock one, which the model would
    otherwise know nothing of.
    """
    sizes = np.bincount(groups)[groups]
    guarded = np.repeat([each.guards_text for each in vectoriser.owners], np.diff(vectoriser.edges))
    lone: Array = guarded & (frequencies < 2)
    if len(repeated := np.flatnonzero(sizes > 1)):
        counts, lowest, highest = holders(rows[repeated], groups[repeated])
        lone |= guarded & (counts == frequencies) & (lowest == highest)
    least_rows = 1 if is_small else _STOCK_TEXT
    if (spared := lone & (frequencies >= least_rows)).any():
        unusual = _are_unusual(vectoriser, documents[rows[sizes >= least_rows]])
        lone &= ~spared | unusual | _are_phrases(vectoriser.names)
    return lone


def _are_phrases(names: Names) -> Array:
    """Return whether each name has a space inside it. One at either end only marks the edge of a word."""
    spaces, ends = np.flatnonzero(names.text == SPACE), names.ends.astype(np.int64)
    inside: Array = np.searchsorted(spaces, ends[1:] - 1) > np.searchsorted(spaces, ends[:-1] + 1)
    return inside


def _are_unusual(vectoriser: Vectoriser, documents: Documents) -> Array:
    """Return whether each predicate comes from something in the documents that is no ordinary word."""
    unusual, guarded = np.zeros(len(vectoriser.names), bool), [each for each in vectoriser.owners if each.guards_text]
    columns = {column for function in guarded for column in function.reads}
    pieces = {piece for column in columns for text in Batch(documents).texts(column) for piece in _PIECE.findall(text)}
    cells = ["text", *filter(None, columns)]
    if found := [dict.fromkeys(cells, piece) for piece in filter(_UNUSUAL.search, pieces)]:
        batch = Batch(as_documents(found))
        for block, function in enumerate(vectoriser.owners):
            if function.guards_text:
                (terms,) = function.terms(batch)
                known = vectoriser.table.find(terms, block)
                unusual[known[known != MISSING]] = True
    return unusual
