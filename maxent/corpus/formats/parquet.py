"""Parquet. Columns keep their types, and Hugging Face's class numbers become their names."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from maxent import limits
from maxent.corpus.files import DataFile, unpacks_too_large
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import BATCH_BYTES, BATCH_ROWS, is_list
from maxent.corpus.tables.frames import with_plain_types
from maxent.errors import MaxentError

# A row group's mean row says little of its longest, so it is decoded in steps that are gathered into batches.
_STEP_ROWS = 2048
_SMALL_STEP_ROWS = 32


def _longest_entry(array: pa.Array) -> int:
    """Return the length of the longest string in the dictionary of one column, which may lie in lists and structs."""
    if pa.types.is_dictionary(array.type):
        return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return max(map(_longest_entry, array.flatten()), default=0)
    return _longest_entry(array.values) if hasattr(array, "values") else 0


def _step(coded: Any, group: int) -> int:
    """Return how many rows of a row group fit in a batch, once its dictionaries are decoded."""
    about = coded.metadata.row_group(group)
    size, most = about.total_byte_size, _STEP_ROWS
    for number in range(about.num_columns):
        column = about.column(number)
        if "DELTA_BYTE_ARRAY" in column.encodings:
            # Nothing in the file bounds the size of strings that are stored as differences from the one before.
            most = _SMALL_STEP_ROWS
        elif column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page:
            # The first value comes with the whole dictionary.
            batches = coded.iter_batches(_SMALL_STEP_ROWS, [group], [column.path_in_schema])
            size += next(filter(None, (_longest_entry(batch[0]) for batch in batches)), 0) * column.num_values
    return int(max(1, min(most, about.num_rows * BATCH_BYTES // (size + 1))))


def _tables(parquet: Any, coded: Any) -> Iterator[pa.Table]:
    gathered, rows, size = [], 0, 0
    for group in range(parquet.num_row_groups):
        for batch in parquet.iter_batches(_step(coded, group), [group]):
            batch.validate(full=True)
            gathered.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
            if rows >= BATCH_ROWS or size >= BATCH_BYTES:
                yield pa.Table.from_batches(gathered).combine_chunks()
                gathered, rows, size = [], 0, 0
    yield pa.Table.from_batches(gathered, parquet.schema_arrow).combine_chunks()


def _class_names(schema: pa.Schema) -> dict[str, pa.Array]:
    """Return the classes' names for each column that Hugging Face's metadata calls a ClassLabel or a list of them."""
    found = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        for field in schema:
            feature = features.get(field.name, {})
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            numbers = field.type.value_type if is_list(field.type) else field.type
            if pa.types.is_integer(numbers) and feature.get("_type") == "ClassLabel" and feature.get("names"):
                found[field.name] = pa.array(map(str, feature["names"]), pa.string())
    return found


def _named(numbers: pa.Array, names: pa.Array, where: str) -> pa.Array:
    """Replace class numbers by their names. The number -1 marks a row whose label is withheld."""
    if is_list(numbers.type):
        lists = numbers.cast(pa.large_list(pa.int64()))
        return pa.LargeListArray.from_arrays(lists.offsets, _named(lists.values, names, where), mask=lists.is_null())
    if (largest := pc.max(numbers).as_py() or 0) >= len(names):
        raise MaxentError(f"{where} holds class {largest}, but its metadata names only {len(names)}. Save it again.")
    return names.take(pc.if_else(pc.less(numbers, 0), None, numbers))


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read a Parquet file in batches of bounded size."""
    from pyarrow.parquet import ParquetFile

    try:
        opened = partial(ParquetFile, file.path, buffer_size=2**20, pre_buffer=False)
        with opened() as parquet, opened(read_dictionary=range(parquet.metadata.num_columns)) as coded:
            about, room = parquet.metadata, limits.UNPACKED_BYTES + file.path.stat().st_size * 10
            if sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups)) > room:
                raise unpacks_too_large(file.name)
            classes = _class_names(parquet.schema_arrow)
            for table in _tables(parquet, coded):
                if (room := room - table.nbytes) < 0:
                    raise unpacks_too_large(file.name)
                for name, names in classes.items():
                    column = _named(table[name].combine_chunks(), names, f"{file.name}: column '{name}'")
                    table = table.set_column(table.column_names.index(name), name, column)
                yield with_plain_types(table)
    except (pa.ArrowException, OSError) as error:
        raise MaxentError(f"{file.name}: cannot read it as Parquet: {error} Check that it is whole.") from error


FORMATS.register(Format("parquet", read, (".parquet", ".pq"), options=()))
