"""Whatever a user names as data, as a stream of tables."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from maxent.corpus.files import STDIN, suffix_of
from maxent.corpus.formats import format_by_suffix, refuse_unused
from maxent.corpus.options import Reading
from maxent.corpus.sources.folders import (
    files_under,
    is_documentation,
    is_mail,
    read_documents,
    read_folder,
    visible_entries,
)
from maxent.corpus.sources.parts import common_folder, partitions, read_file, read_files
from maxent.corpus.split_names import chosen_split, split_in, split_paths
from maxent.corpus.tables.arrow import with_notes
from maxent.corpus.tables.frames import read_frame, read_nltk
from maxent.corpus.tools import dialogflow
from maxent.errors import MaxentError, counted, listed, warn


def _names(source: Any) -> list[str] | None:
    """Return the paths or patterns that a source consists of, if it is that kind of source."""
    parts = source if isinstance(source, list | tuple) else [source]
    return [os.fspath(part) for part in parts] if all(isinstance(part, str | os.PathLike) for part in parts) else None


def source_name(source: Any) -> str:
    """Return what messages call a source."""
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
    """Return the paths that some names lead to, in order and once each."""
    return list({os.path.realpath(path): path for name in names for path in _paths(name)}.values())


def is_among(path: Path, sources: Iterable[Any]) -> bool:
    """Return whether `path` is one of the files that these sources stand for, under any name."""
    if not os.path.exists(path):  # noqa: PTH110
        return False
    for name in (name for source in sources for name in _names(source) or () if name != STDIN):
        with suppress(MaxentError):
            if any(path.samefile(other) or other.resolve() in path.resolve().parents for other in _paths(name)):
                return True
    return False


def _are_tables(paths: Iterable[Path], reading: Reading) -> bool:
    """Return whether each file holds rows, and is not one document."""
    if reading.format:
        return not is_mail(reading)
    return all(format_by_suffix(suffix_of(path)) and suffix_of(path) != ".eml" for path in paths)


def _tables_under(folder: Path, reading: Reading) -> list[Path]:
    """Return the files in and below a folder, if they are all tables."""
    paths = []
    for path in files_under(folder):
        # Among lists of lines, license.txt may be a label's.
        if not is_documentation(path) or (reading.format and path.name.lower() in ("license.txt", "licence.txt")):
            if not _are_tables([path], reading):
                return []
            paths.append(path)
    return paths


def _splits_under(folder: Path, reading: Reading) -> dict[str, list[Path]]:
    splits = split_paths([path for path in visible_entries(folder) if not is_documentation(path)])
    # Several documents or lists of lines that share a word in their names are not the parts of a split.
    return splits if all(len(paths) == 1 or _are_tables(paths, reading) for paths in splits.values()) else {}


def table_files(source: Any, reading: Reading) -> list[Path]:
    """Return the files of a source if each can be read by itself, as a table with a header; otherwise none."""
    paths = _distinct_paths(_names(source) or ())
    if len(paths) == 1 and (folder := paths[0]).is_dir():
        paths = (
            [] if _splits_under(folder, reading) or dialogflow.phrase_files(folder) else _tables_under(folder, reading)
        )
        if any(path.parent != folder for path in paths):
            return []
    if len(paths) < 2 or not all(path.is_file() for path in paths):
        return []
    root = common_folder(paths)
    if any(partitions(path, root) for path in paths):
        return []
    return paths if next(read_file(paths[0], reading), pa.table({})).num_columns > 1 else []


def _read_whole_folder(folder: Path, reading: Reading, source: str) -> Iterator[pa.Table]:
    """Yield a folder that was named by itself: an agent, splits, the parts of a table, or documents."""
    if phrases := dialogflow.phrase_files(folder):
        refuse_unused(reading, ("encoding",), source, "a Dialogflow agent")
        notes = ["Read as a Dialogflow agent."]
        return (with_notes(table, notes) for table in dialogflow.read_agent(phrases, reading, source))
    if splits := _splits_under(folder, reading):
        others = [
            path.name for path in visible_entries(folder) if not split_in(path.name) and not is_documentation(path)
        ]
        if others:
            warn(f"{source}: left out {counted(len(others), 'file')} in no split: {listed(others)}.")
        return _read_paths(splits[chosen_split(splits, reading, source)], replace(reading, split=None), source)
    inside = [path for path in visible_entries(folder) if not is_documentation(path)]
    if len(inside) == 1 and inside[0].is_dir() and _splits_under(inside[0], reading):
        return _read_whole_folder(inside[0], reading, source)
    tables = _tables_under(folder, reading)
    if len(tables) == 1 and tables[0].parent == folder:
        return read_file(tables[0], reading)
    return read_files(tables, reading, folder) if tables else read_folder(visible_entries(folder), reading, source)


def _read_paths(paths: Sequence[Path], reading: Reading, source: str) -> Iterator[pa.Table]:
    folders = [path for path in paths if path.is_dir()]
    if len(paths) == 1:
        return _read_whole_folder(paths[0], reading, source) if folders else read_file(paths[0], reading)
    if not folders:
        if any(suffix_of(path) != ".eml" for path in paths):
            return read_files(paths, reading)
        labelled = len({path.parent for path in paths}) > 1
        return read_documents([(path, path.parent if labelled else None) for path in paths], reading, source)
    if len(folders) == len(paths) and all(
        split_in(p.name) and any(map(Path.is_dir, visible_entries(p))) for p in folders
    ):
        # Splits that are named together are read together, each with its own folders of labels.
        return chain.from_iterable(_read_whole_folder(path, reading, source) for path in folders)
    if all(tables := [_tables_under(path, reading) for path in folders]) and len(folders) == len(paths):
        files = [Path(os.path.abspath(path)) for each in tables for path in each]  # noqa: PTH100
        return read_files(files, reading, common_folder(paths))
    return read_folder(paths, reading, source)


def tables_of(source: Any, reading: Reading) -> Iterator[pa.Table]:
    """Read any source as a stream of tables: paths, globs, folders, data frames or an NLTK corpus."""
    names = _names(source)
    if names is None:
        refuse_unused(reading, (), source_name(source), "data that is already in memory")
        is_nltk = hasattr(source, "fileids") and hasattr(source, "categories")
        return (read_nltk if is_nltk else read_frame)(source, source_name(source))
    if not (paths := _distinct_paths(names)):
        raise MaxentError("The list of files is empty. Name at least one.")
    return _read_paths(paths, reading, source_name(source))
