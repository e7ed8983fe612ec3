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
from maxent.kernels.jit import Array

_SAMPLE = 200
# In longer texts, pairs of nearby words cost much and add nothing that the words do not.
_SHORT_TEXT = 60
# Names, codes and search terms have up to this many tokens. A handful of short rows is not taken for a list of them.
_NAME, _FEWEST_NAMES = 3, 30


def default_features(documents: Documents, reserved: Sequence[str] = ()) -> list[Function]:
    """Choose feature functions by the look of the documents. `reserved` names columns that are no features."""
    if documents.are_strings or documents.text:
        is_short = _mean_tokens(documents, np.arange(len(documents)), None) <= _SHORT_TEXT
        return [Words(), Chars(), WordPairs()] if is_short else [Words(), Chars()]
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
    return len(rows) >= _FEWEST_NAMES and any(_mean_tokens(documents, rows, each) <= _NAME for each in columns)


def _mean_tokens(documents: Documents, rows: Array, column: str | None) -> float:
    sample = documents[rows[:: max(len(rows) // _SAMPLE, 1)]]
    return float(tokenise([text[:2000] for text in sample.texts(column)]).sizes.mean())


def _is_numeric(documents: Documents, column: str) -> bool:
    try:
        numbers_in(documents, column)
    except MaxentError:
        return False
    return True
