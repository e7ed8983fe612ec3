"""Dotted paths, such as data.text or messages.0.content, into the objects and lists that cells hold."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.tables.arrow import concatenated, folded_name, spilled_tables, table_of_columns, take_rows
from maxent.corpus.tables.json_cells import holds_json, values_of
from maxent.corpus.tables.label_cells import is_named_flag, marks_a_span
from maxent.corpus.tables.records import column_of

_SAMPLE_ROWS, _MOST_PATHS, _DEEPEST = 500, 200, 8
_ROWS_AT_ONCE = 4096


def is_nested(table: pa.Table, name: str) -> bool:
    """Return whether a column holds any lists or objects."""
    if not holds_json(table.field(name)):
        return bool(pa.types.is_nested(table[name].type))
    return bool(pc.any(pc.match_substring_regex(table[name], r"^[\[{]")).as_py())


def follow(value: Any, steps: Sequence[str]) -> Any:
    """Return what a path leads to, or None. In a list a number picks an item, and a key is looked up in every item."""
    for done, step in enumerate(steps):
        if isinstance(value, dict):
            if (rest := ".".join(steps[done:])) in value:
                return value[rest]
            keys = [step] if step in value else [key for key in value if folded_name(str(key)) == folded_name(step)]
            value = value[keys[0]] if keys else None
        elif isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        elif isinstance(value, list):
            found = [each for item in value if (each := follow(item, steps[done:])) is not None]
            if len(found) == 1 or (value and not found):
                return found[0] if found else None
            return [item for each in found for item in (each if isinstance(each, list) else [each])]
        else:
            return None
    return value


def _root(table: pa.Table, path: str) -> tuple[str, list[str]] | None:
    """Return the nested column at which a path starts, and the steps from there."""
    steps = path.split(".")
    for count in range(len(steps) - 1, 0, -1):
        for name in table.column_names:
            if folded_name(name) == folded_name(".".join(steps[:count])) and is_nested(table, name):
                return name, steps[count:]
    return None


def values_in(table: pa.Table, name: str) -> Iterator[list[Any]]:
    """Yield a column's values, a few thousand at a time, since they take far more room as Python objects."""
    return (values_of(table.slice(start, _ROWS_AT_ONCE), name) for start in range(0, len(table), _ROWS_AT_ONCE))


def with_values(table: pa.Table, name: str, values: Iterable[Sequence[Any]], source: str) -> pa.Table:
    """Return the table with one more column, whose JSON values come in runs of rows."""
    parts = (table_of_columns([column_of(name, run, source)]) for run in values)
    column = concatenated(spilled_tables(parts, source), source)
    return table.append_column(column.field(0), column[0])


def with_paths(table: pa.Table, names: Iterable[str], source: str) -> pa.Table:
    """Return the table with a column for each of the names that is a path to something, and no column yet."""
    for path in names:
        if (
            "." in path
            and folded_name(path) not in map(folded_name, table.column_names)
            and (root := _root(table, path))
        ):
            values = ([follow(value, root[1]) for value in run] for run in values_in(table, root[0]))
            if (wider := with_values(table, path, values, source))[-1].null_count < len(table):
                table = wider
    return table


def _paths(value: Any, path: str, through_lists: bool) -> Iterator[str]:
    if path.count(".") >= _DEEPEST:
        return
    if isinstance(value, dict) and not marks_a_span(value) and not is_named_flag(value):
        for key, item in value.items():
            if item is not None:
                yield f"{path}.{key}"
                yield from _paths(item, f"{path}.{key}", through_lists) if "." not in str(key) else ()
    elif isinstance(value, list) and through_lists:
        for item in value[:10]:
            yield from _paths(item, path, through_lists) if isinstance(item, dict) else ()


def _sample(table: pa.Table) -> pa.Table:
    return take_rows(table, np.arange(0, len(table), len(table) // _SAMPLE_ROWS + 1))


def paths_in(table: pa.Table, *, through_lists: bool) -> list[str]:
    """Return the paths that lead to something in a sample of the rows. The keys of a map are data, and no paths."""
    roots = [name for name in table.column_names if is_nested(table, name) and not pa.types.is_map(table[name].type)]
    sample = _sample(table.select(roots))
    found = (path for name in roots for value in values_of(sample, name) for path in _paths(value, name, through_lists))
    return list(islice(dict.fromkeys(found), _MOST_PATHS))


def sample_with_paths(table: pa.Table, source: str) -> pa.Table:
    """Return a sample of the rows with a column for each field of their objects, or the table itself if it has none."""
    paths = paths_in(table, through_lists=False)
    return with_paths(_sample(table), paths, source) if paths else table
