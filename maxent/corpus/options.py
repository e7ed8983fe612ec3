"""How to read a corpus: one declaration for Python keywords, YAML keys and command-line flags."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """Options for reading data. Whatever is left unset is worked out from the data."""

    text: str | list[str] | None = None
    """The column that holds the text, or several to join. An empty list means that no text is wanted."""

    label: str | list[str] | None = None
    """The column that holds the label, or several columns of 0 and 1, one for each label."""

    format: str | None = None
    """csv, tsv, jsonl, json, parquet, excel, lines, label-first, fasttext, libsvm, events or real-events."""

    encoding: str | None = None
    """The encoding of a text file, such as utf-8, cp1252 or gb18030."""

    separator: str | None = None
    """The character between cells, or the word tab or space."""

    header: bool | None = None
    """Whether the table starts with a row of column names."""

    columns: list[str] | None = None
    """Names for the columns of a table that has no header."""

    sheet: str | None = None
    """The sheet to read from a workbook."""

    label_separator: str | None = None
    """What stands between the labels in a cell, when a row can have several."""


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """The column names in an option that takes none, one or several."""
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))
