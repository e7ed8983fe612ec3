"""Data that Python already holds: pandas, Polars and Arrow tables, and NLTK's categorised corpora."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from maxent.corpus.records import strings
from maxent.corpus.tables import BATCH_ROWS
from maxent.errors import MaxentError

_NLTK_BATCH_FILES = 1000


def _pandas_column(series: Any, source: str) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, UnicodeEncodeError, OverflowError):
        # A column of objects can mix types, as when a spreadsheet's text cell holds a number.
        cells = zip(series, series.isna(), strict=True)
        return strings([None if missing else str(cell) for cell, missing in cells], source)


def without_views(table: pa.Table) -> pa.Table:
    """Polars hands over string views, which few of Arrow's functions take."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type))
        if pa.types.is_large_list(kind):
            return pa.large_list(plain(kind.value_type))
        return pa.large_string() if kind == pa.string_view() else kind

    return table.cast(pa.schema([field.with_type(plain(field.type)) for field in table.schema]))


def read_frame(frame: Any, source: str) -> Iterator[pa.Table]:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = [_pandas_column(series, source) for _, series in frame.items()]
        table = pa.table(columns, names=[str(name) for name in frame.columns])
    else:
        try:
            table = without_views(pa.table(frame))
        except (TypeError, ValueError, AttributeError, pa.ArrowException) as error:
            raise MaxentError(
                f"Cannot read {source} as a corpus. Give a path, a list of paths, a pandas, Polars or Arrow table, "
                "or a categorised NLTK corpus."
            ) from error
    for start in range(0, len(table) or 1, BATCH_ROWS):
        yield table.slice(start, BATCH_ROWS)


def read_nltk(reader: Any, source: str) -> Iterator[pa.Table]:
    """A row for each of the reader's files, with its categories as labels."""
    every = reader.fileids()
    for start in range(0, len(every), _NLTK_BATCH_FILES):
        files = every[start : start + _NLTK_BATCH_FILES]
        try:
            texts = [reader.raw(file) for file in files]
        except (OSError, UnicodeError) as error:
            raise MaxentError(f"{source}: cannot read its files: {error}. Check its root and encoding.") from error
        labels = pa.array([reader.categories(file) or None for file in files], pa.list_(pa.string()))
        yield pa.table({"file": strings(files, source), "text": strings(texts, source), "label": labels})
