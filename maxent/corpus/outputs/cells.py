"""Cells of any type as text."""

import json
import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.tables.arrow import NUMBER

_FORMULA = r"^\s*[=+\-@＝＋－＠]"
_HARMLESS = rf"^\s*({NUMBER}%?|[+-]?\d[\d,.]*|[=+\-@])\s*$"


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(column: pa.ChunkedArray) -> list[str]:
    """Each cell in JSON, which has no NaN or infinity: they become null."""
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    if pa.types.is_map(column.type):
        return [encode(cell and _finite(dict(cell)) if cell != [] else {}) for cell in column.to_pylist()]
    return [encode(_finite(cell)) for cell in column.to_pylist()]


def as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell as text, with lists and maps in JSON and nulls as empty strings."""
    if pa.types.is_nested(column.type):
        column = pc.if_else(column.is_null(), "", pa.chunked_array([as_json(column)], pa.string()))
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        return pa.chunked_array([["" if cell is None else str(cell) for cell in column.to_pylist()]], pa.string())


def escape_formulas(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """Put an apostrophe before each string that a spreadsheet would run, and count them."""
    risky = pc.match_substring_regex(column, _FORMULA)
    if not pc.any(risky).as_py():
        return column, 0
    risky = pc.and_not(risky, pc.match_substring_regex(column, _HARMLESS))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column), pc.sum(risky).as_py()
