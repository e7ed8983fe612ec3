"""What the look of the documents decides: the features that they get when none are named, and what is evidence."""

from collections.abc import Sequence

import numpy as np

from maxent.errors import MaxentError
from maxent.features.builtin.columns import Category, Fields, Number, numbers_in
from maxent.features.builtin.ngrams import Chars, Words
from maxent.features.builtin.word_pairs import WordPairs
from maxent.features.documents import Documents
from maxent.features.function import Function, Kind
from maxent.features.tokeniser import tokenise
from maxent.features.tokens import Tokens
from maxent.kernels.jit import Array

_SAMPLE = 200
# In longer texts, pairs of nearby words cost much and add nothing that the words do not.
_SHORT_TEXT = 60
# Names, codes and search terms have up to this many tokens. A handful of short rows is not taken for a list of them.
_NAME, _FEWEST_NAMES = 3, 30


def default_features(documents: Documents, n_labels: int, reserved: Sequence[str] = ()) -> list[Function]:
    """Choose feature functions by the look of the documents. `reserved` names columns that are no features."""
    if documents.are_strings or documents.text:
        tokens = _sample_tokens(documents, np.arange(len(documents)), None)
        is_short = tokens.sizes.mean() <= _SHORT_TEXT
        # In Chinese and the like, two tokens are only a word. With two labels, long texts can afford trigrams too.
        # Cross-validation on samples of five corpora gained about 0.2 points in these cases, and nothing in others.
        words = Words(ngrams=(1, 3)) if _is_unspaced(tokens) or (n_labels == 2 and not is_short) else Words()
        return [words, Chars(), WordPairs()] if is_short else [words, Chars()]
    columns = [name for name in documents.columns if name not in map(documents.find, reserved)]
    sample = documents[:_SAMPLE]
    for name in filter(columns.__contains__, sample.columns):
        cells = [cell for cell in sample.column(name) if isinstance(cell, str)]
        if sum(len(cell.split()) > 3 or len(cell) > 40 for cell in cells) > len(sample) / 2:
            raise MaxentError(
                f"Column '{name}' looks like text. Name it with text=, or list the features that you want."
            )
    if documents.are_mappings and len(columns) == len(documents.columns):
        return [Fields()]
    if "features" in columns and isinstance(sample.column("features")[0], list | dict):
        return [Fields(column="features")]
    if not columns:
        raise MaxentError("The documents have no columns to learn from.")
    return [Number(column=name) if _is_numeric(documents, name) else Category(column=name) for name in columns]


def are_names(documents: Documents, rows: Array, functions: Sequence[Function]) -> bool:
    """Whether the texts that are cut into parts of words are so short that a new one seldom has a known word."""
    columns = {function.reads[0] for function in functions if Kind.FRAGMENTS in function.kinds}
    samples = (_sample_tokens(documents, rows, column) for column in columns)
    return len(rows) >= _FEWEST_NAMES and any(tokens.sizes.mean() <= _NAME for tokens in samples)


def _sample_tokens(documents: Documents, rows: Array, column: str | None) -> Tokens:
    sample = documents[rows[:: max(len(rows) // _SAMPLE, 1)]]
    return tokenise([text[:2000] for text in sample.texts(column)])


def _is_unspaced(tokens: Tokens) -> bool:
    """Whether most tokens are single characters of a script that is written without spaces, which take three bytes."""
    sizes, first_bytes = np.diff(tokens.starts) - 1, tokens.data[tokens.starts[:-1]]
    return bool(2 * np.count_nonzero((sizes == 3) & (first_bytes >= 0xE0)) > tokens.sizes.sum())


def _is_numeric(documents: Documents, column: str) -> bool:
    try:
        numbers_in(documents, column)
    except MaxentError:
        return False
    return True
