"""Reading a file in its format, and several files as the parts of one table."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.files import DataFile, unpacked_name
from maxent.corpus.formats import format_of, refuse_unused
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import folded_name, is_blank, with_columns, with_notes
from maxent.errors import MaxentError, listed

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_file(path: Path, reading: Reading) -> Iterator[pa.Table]:
    """Read one file, in the format that it has or that the options name."""
    file = DataFile(path, reading.encoding)
    chosen = format_of(file, reading)
    refuse_unused(reading, ("format", *chosen.options), file.name, f"the {chosen.name} format")
    for table in chosen.read(file, reading):
        yield with_notes(table, file.notes)


def _shared_length(lists: Sequence[Sequence[str]]) -> int:
    """Return how many items all the lists start with."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False)))


def _labels_in_names(paths: Sequence[Path]) -> list[str]:
    """Return what tells the paths apart: pos and neg, for reviews.pos and reviews.neg or for pos.txt and neg.txt."""
    parts = [re.split(r"([./\\])", str(unpacked_name(path.absolute()))) for path in paths]
    start = _shared_length(parts)
    end = _shared_length([part[start:][::-1] for part in parts])
    return [
        "".join(part[start : len(part) - end]).strip(".") or path.name for part, path in zip(parts, paths, strict=True)
    ]


def partitions(path: Path, root: Path) -> dict[str, str | None]:
    """Return the columns that partitions, which are folders such as year=2024, give the files below them."""
    pairs = (name.partition("=") for name in Path(os.path.relpath(path.parent, root)).parts)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, mark, value in pairs if key and mark}


def common_folder(paths: Sequence[Path]) -> Path:
    """Return the deepest folder that holds all the paths."""
    return Path(os.path.commonpath([os.path.abspath(path.parent) for path in paths]))  # noqa: PTH100


def read_files(paths: Sequence[Path], reading: Reading, folder: Path | None = None) -> Iterator[pa.Table]:
    """Read the parts of one corpus or, where a file holds nothing but text, a file for each label.

    If they are in folders within a `folder`, those are a column: their partitions, or else their names.
    """
    root = folder or common_folder(paths)
    names: dict[str, str] = {}
    for path, label in zip(paths, _labels_in_names(paths), strict=True):
        shared = partitions(path, root)
        if folder and not shared and path.parent != folder:
            shared = {"folder": path.relative_to(folder).parts[0]}
        for position, table in enumerate(read_file(path, reading)):
            for name, value in shared.items():
                if table.num_columns and folded_name(name) not in map(folded_name, table.column_names):
                    table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
            if table.num_columns == 1 and not pa.types.is_nested(table[0].type):
                blank = is_blank(table[0].cast(pa.string()))
                table = with_columns(table, {"label": pc.if_else(blank, None, label)})
            own = {folded_name(name): name for name in table.column_names}
            names = names or own
            if not position and len(table) and not (own.keys() <= names.keys() or names.keys() <= own.keys()):
                raise MaxentError(
                    f"{path}: its columns ({listed(own.values())}) are not those of {paths[0]} "
                    f"({listed(names.values())}). Give the files the same header."
                )
            spellings = set(names.values())
            renamed = [name if name in spellings else names.get(folded_name(name), name) for name in table.column_names]
            fields = [field.with_name(name) for field, name in zip(table.schema, renamed, strict=True)]
            yield pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))
