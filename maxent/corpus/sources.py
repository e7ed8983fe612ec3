"""Whatever a user names as data, as a stream of tables."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.columns import folded
from maxent.corpus.files import STDIN, DataFile, unpacked_name
from maxent.corpus.folders import read_folder, visible
from maxent.corpus.formats import format_by_suffix, format_of, refuse_unused
from maxent.corpus.frames import read_frame, read_nltk
from maxent.corpus.messages import listed
from maxent.corpus.options import Reading
from maxent.corpus.tables import with_columns, with_notes
from maxent.errors import MaxentError


def _names(source: Any) -> list[str] | None:
    """The paths or patterns that a source consists of, if it is that kind of source."""
    parts = source if isinstance(source, list | tuple) else [source]
    return [os.fspath(part) for part in parts] if all(isinstance(part, str | os.PathLike) for part in parts) else None


def describe(source: Any) -> str:
    """What messages call a source."""
    if names := _names(source):
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return "standard input" if names == [STDIN] else ", ".join(names[:3]) + more
    return f"the {type(source).__name__}"


def _paths(name: str) -> list[Path]:
    if not name:
        raise MaxentError("The name of the data is empty. Name a file or folder; the current folder is '.'.")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    if name == STDIN or os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 - the pattern may be absolute
        return [Path(match) for match in matches]
    raise MaxentError(f"{name[:300]}: no such file or folder. Check the path.")


def _distinct_paths(names: Iterable[str]) -> list[Path]:
    """In order, and once each however many names lead to them."""
    return list({os.path.realpath(path): path for name in names for path in _paths(name)}.values())


def is_among(path: Path, sources: Iterable[Any]) -> bool:
    """Whether `path` is one of the files that these sources stand for, under any name."""
    if not os.path.exists(path):  # noqa: PTH110
        return False
    for name in (name for source in sources for name in _names(source) or () if name != STDIN):
        with suppress(MaxentError):
            if any(path.samefile(other) or other.resolve() in path.resolve().parents for other in _paths(name)):
                return True
    return False


def _read_file(path: Path, reading: Reading) -> Iterator[pa.Table]:
    file = DataFile(path, reading.encoding)
    chosen = format_of(file, reading)
    refuse_unused(reading, ("format", *chosen.options), file.name, f"the {chosen.name} format")
    for table in chosen.read(file, reading):
        yield with_notes(table, file.notes)


def _shared_length(lists: Sequence[Sequence[str]]) -> int:
    """How many items all the lists start with."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False)))


def _labels_in_names(paths: Sequence[Path]) -> list[str]:
    """What tells the paths apart: pos and neg, for reviews.pos and reviews.neg or for pos.txt and neg.txt."""
    parts = [re.split(r"([./\\])", str(unpacked_name(path.absolute()))) for path in paths]
    start = _shared_length(parts)
    end = _shared_length([part[start:][::-1] for part in parts])
    return [
        "".join(part[start : len(part) - end]).strip(".") or path.name for part, path in zip(parts, paths, strict=True)
    ]


def _read_files(paths: Sequence[Path], reading: Reading) -> Iterator[pa.Table]:
    """Parts of one corpus or, where a file holds nothing but text, a file for each label."""
    names: dict[str, str] = {}
    for path, label in zip(paths, _labels_in_names(paths), strict=True):
        for position, table in enumerate(_read_file(path, reading)):
            if table.num_columns == 1 and not pa.types.is_nested(table[0].type):
                blank = pc.equal(pc.utf8_trim_whitespace(table[0].cast(pa.string())), "")
                table = with_columns(table, {"label": pc.if_else(blank, None, label)})
            own = {folded(name): name for name in table.column_names}
            names = names or own
            if not position and len(table) and not (own.keys() <= names.keys() or names.keys() <= own.keys()):
                raise MaxentError(
                    f"{path}: its columns ({listed(own.values())}) are not those of {paths[0]} "
                    f"({listed(names.values())}). Give the files the same header."
                )
            spellings = set(names.values())
            renamed = [name if name in spellings else names.get(folded(name), name) for name in table.column_names]
            fields = [field.with_name(name) for field, name in zip(table.schema, renamed, strict=True)]
            yield pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))


def _holds_tables(folder: Path, reading: Reading) -> bool:
    entries = visible(folder)
    named = reading.format or all(format_by_suffix(unpacked_name(path).suffix.lower()) for path in entries)
    return bool(entries and named) and not any(path.is_dir() for path in entries)


def table_files(source: Any, reading: Reading) -> list[Path]:
    """The files of a source if each can be read by itself, as a table with a header; otherwise none."""
    paths = _distinct_paths(_names(source) or ())
    if len(paths) == 1 and paths[0].is_dir() and _holds_tables(paths[0], reading):
        paths = visible(paths[0])
    if len(paths) < 2 or not all(path.is_file() for path in paths):
        return []
    return paths if next(_read_file(paths[0], reading), pa.table({})).num_columns > 1 else []


def tables_of(source: Any, reading: Reading) -> Iterator[pa.Table]:
    names = _names(source)
    if names is None:
        refuse_unused(reading, (), describe(source), "data that is already in memory")
        is_nltk = hasattr(source, "fileids") and hasattr(source, "categories")
        return (read_nltk if is_nltk else read_frame)(source, describe(source))
    paths = _distinct_paths(names)
    if not paths:
        raise MaxentError("The list of files is empty. Name at least one.")
    if len(paths) == 1 and paths[0].is_dir():
        if not _holds_tables(paths[0], reading):
            return read_folder(visible(paths[0]), reading, describe(source))
        paths = visible(paths[0])
    if any(path.is_dir() for path in paths):
        return read_folder(paths, reading, describe(source))
    return _read_file(paths[0], reading) if len(paths) == 1 else _read_files(paths, reading)
