"""The features that documents get when none are named."""

import numpy as np

from maxent.errors import MaxentError
from maxent.features.builtin.columns import Category, Fields, Number, numbers_in
from maxent.features.builtin.ngrams import Chars, Words
from maxent.features.builtin.word_pairs import WordPairs
from maxent.features.documents import Documents
from maxent.features.function import Function
from maxent.features.tokeniser import tokenise

_SAMPLE = 200
# In longer texts, pairs of nearby words cost much and add nothing that the words do not.
_SHORT_TEXT = 60


def default_features(documents: Documents, reserved: object = None) -> list[Function]:
    """`reserved` may name a column that is no feature."""
    if documents.are_strings or documents.text:
        sample = documents[np.arange(0, len(documents), max(len(documents) // _SAMPLE, 1))]
        is_short = tokenise([text[:2000] for text in sample.texts()]).sizes.mean() <= _SHORT_TEXT
        return [Words(), Chars(), WordPairs()] if is_short else [Words(), Chars()]
    columns = [
        name for name in documents.columns if not (isinstance(reserved, str) and name == documents.find(reserved))
    ]
    sample = documents[:_SAMPLE]
    for name in sample.columns:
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


def _is_numeric(documents: Documents, column: str) -> bool:
    try:
        numbers_in(documents, column)
    except MaxentError:
        return False
    return True
