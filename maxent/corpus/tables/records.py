"""JSON objects as rows. Every cell is a string as it was typed, so that the label 1.10 stays apart from 1.1."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from maxent.corpus.tables.arrow import table_of_columns
from maxent.corpus.tables.json_cells import MARK, JsonNumber, encoded
from maxent.errors import MaxentError, counted, warn

_SURROGATE = re.compile("[\ud800-\udfff]")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key '{max(record, key=keys.count)}' is given twice in one object")
    return record


# Python writes a missing value from a data frame as NaN.
_DECODER = json.JSONDecoder(
    parse_int=JsonNumber,
    parse_float=JsonNumber,
    parse_constant=lambda _: None,
    object_pairs_hook=_unique_keys,
    strict=False,
)


def parse_json(text: str, source: str, line: int = 1) -> Any:
    """Return the value that `text` spells, where `line` is the number of its first line."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise MaxentError(
            f"{source}:{line + error.lineno - 1}: not valid JSON at column {error.colno}: {error.msg}. "
            "Mend the line, or name the format with --format."
        ) from error
    except (ValueError, RecursionError) as error:
        reason = error if isinstance(error, ValueError) else "the JSON is nested too deeply"
        raise MaxentError(f"{source}:{line}: {reason}. Mend it and try again.") from error


def string_array(cells: Sequence[str | None], source: str) -> pa.Array:
    """Return the cells as an Arrow array, which cannot hold half of a surrogate pair, as in a tweet cut short."""
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:
        mended = [cell and _SURROGATE.sub("\ufffd", cell) for cell in cells]
        changed = sum(before != after for before, after in zip(cells, mended, strict=True))
        warn(f"{source}: replaced half of a character (a lone surrogate) with U+FFFD in {counted(changed, 'cell')}.")
        return pa.array(mended, pa.string())


def column_of(name: str, values: Sequence[Any], source: str) -> tuple[pa.Field, pa.Array]:
    """Turn JSON values into a field and its column, which is marked unless they are all strings."""
    plain = set(map(type, values)) <= {str, type(None)}
    try:
        cells = values if plain else list(map(encoded, values))
    except RecursionError:
        raise MaxentError(f"{source}: the JSON under '{name}' is nested too deeply. Flatten it.") from None
    field = pa.field(_SURROGATE.sub("\ufffd", name), pa.string(), metadata=None if plain else MARK)
    return field, string_array(cells, source)


def table_of_records(records: Sequence[dict[str, Any]], source: str) -> pa.Table:
    """Make a table of JSON objects, with a column for each key."""
    keys = dict.fromkeys(key for record in records for key in record)
    return table_of_columns([column_of(key, [record.get(key) for record in records], source) for key in keys])
