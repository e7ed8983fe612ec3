"""Files and tables to corpora, and tables back to files.

Names are imported on use, so that `labels` and `options` can be had without loading pyarrow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maxent.corpus.options import Reading

if TYPE_CHECKING:
    from maxent.corpus.columns import choose_text
    from maxent.corpus.corpus import Corpus, labelled
    from maxent.corpus.entries import catalogue
    from maxent.corpus.named import named_corpus, splits_of
    from maxent.corpus.reading import read_batches, read_corpus
    from maxent.corpus.tables import notes_of, texts_of, with_columns
    from maxent.corpus.writing import table_writer

__all__ = [
    "Corpus",
    "Reading",
    "catalogue",
    "choose_text",
    "labelled",
    "named_corpus",
    "notes_of",
    "read_batches",
    "read_corpus",
    "splits_of",
    "table_writer",
    "texts_of",
    "with_columns",
]

_MODULES = ("entries", "tables", "columns", "corpus", "reading", "named", "writing")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
