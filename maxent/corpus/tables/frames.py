"""Data that Python already holds: pandas, Polars and Arrow tables, and NLTK's categorised corpora."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from maxent.corpus.tables.arrow import BATCH_ROWS, is_list
from maxent.corpus.tables.records import string_array
from maxent.errors import MaxentError

_NLTK_BATCH_FILES = 1000


def _as_strings(series: Any, source: str) -> pa.Array:
    cells = zip(series, series.isna(), strict=True)
    return string_array([None if missing else str(cell) for cell, missing in cells], source)


def _pandas_column(series: Any, source: str) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, UnicodeEncodeError, OverflowError):
        # A column of objects can mix types, as when a spreadsheet's text cell holds a number.
        return _as_strings(series, source)


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if pa.types.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field))
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain_field(kind.value_field), kind.list_size)
    if is_list(kind):
        return (pa.large_list if pa.types.is_large_list(kind) else pa.list_)(_plain_field(kind.value_field))
    return pa.large_string() if kind == pa.string_view() else pa.large_binary() if kind == pa.binary_view() else kind


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def with_plain_types(table: pa.Table) -> pa.Table:
    """Return the table without the types that few of Arrow's functions take.

    Polars hands over strings and bytes as views, at any depth. pandas's intervals and periods become their text.
    """
    for position, field in enumerate(table.schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if getattr(kind, "extension_name", "").startswith("pandas."):
            chunks = [chunk.dictionary_decode() if kind != field.type else chunk for chunk in table[position].chunks]
            values = kind.to_pandas_dtype().__from_arrow__(pa.chunked_array(chunks, kind))
            table = table.set_column(position, field.name, _as_strings(values, field.name))
    return table.cast(pa.schema(map(_plain_field, table.schema)))


def read_frame(frame: Any, source: str) -> Iterator[pa.Table]:
    """Read a pandas, Polars or Arrow table."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = [_pandas_column(series, source) for _, series in frame.items()]
        table = with_plain_types(pa.table(columns, names=[str(name) for name in frame.columns]))
    else:
        try:
            table = with_plain_types(pa.table(frame))
        except (TypeError, ValueError, AttributeError, pa.ArrowException) as error:
            raise MaxentError(
                f"Cannot read {source} as a corpus. Give a path, a list of paths, a pandas, Polars or Arrow table, "
                "or a categorised NLTK corpus."
            ) from error
    for start in range(0, len(table) or 1, BATCH_ROWS):
        yield table.slice(start, BATCH_ROWS)


def read_nltk(reader: Any, source: str) -> Iterator[pa.Table]:
    """Yield a row for each of the reader's files, with its categories as labels."""
    every = reader.fileids()
    for start in range(0, len(every), _NLTK_BATCH_FILES):
        files = every[start : start + _NLTK_BATCH_FILES]
        try:
            texts = [reader.raw(file) for file in files]
        except (OSError, UnicodeError) as error:
            raise MaxentError(f"{source}: cannot read its files: {error}. Check its root and encoding.") from error
        labels = pa.array([reader.categories(file) or None for file in files], pa.list_(pa.string()))
        yield pa.table({"file": string_array(files, source), "text": string_array(texts, source), "label": labels})
