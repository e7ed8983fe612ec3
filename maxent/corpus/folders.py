"""A folder for each label, with a file for each document."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from maxent import limits
from maxent.corpus.files import DataFile
from maxent.corpus.formats import refuse_unused
from maxent.corpus.messages import counted, listed, warn
from maxent.corpus.options import Reading
from maxent.corpus.records import strings
from maxent.corpus.tables import BATCH_BYTES, BATCH_ROWS, too_large, with_notes
from maxent.errors import MaxentError

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "_success")


def visible(folder: Path) -> list[Path]:
    """What a folder holds, in order, without the files that operating systems and editors leave there."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise MaxentError(f"{folder}: cannot read it: {error.strerror}. Check its permissions.") from error
    return [
        path for path in entries if not path.name.startswith((".", "~$")) and path.name.lower() not in _SYSTEM_FILES
    ]


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for path in visible(folder):
        yield from _files_under(path, (*above, real)) if path.is_dir() else [path]


def _document(file: DataFile) -> str:
    data = bytearray()
    for block in file.blocks():
        data += block.data
        if len(data) > limits.DOCUMENT_BYTES:
            raise too_large(file.name)
    return data.decode()


def _refuse_nested(folders: Sequence[Path], source: str) -> None:
    """A pattern such as data/** finds a folder and those in it, whose files would be read once for each."""
    whole = {Path(os.path.normpath(folder.absolute())): folder for folder in folders}
    for path, folder in whole.items():
        if outer := next((whole[parent] for parent in path.parents if parent in whole), None):
            raise MaxentError(f"{source}: {folder} is inside {outer}. Name only the folder that holds the others.")


def read_folder(entries: Sequence[Path], reading: Reading, source: str) -> Iterator[pa.Table]:
    """A row for each file under the folders among `entries`. With no folders, a row for each entry, with no label."""
    refuse_unused(reading, ("encoding",), source, "a folder of documents")
    folders = [path for path in entries if path.is_dir()]
    loose = [path for path in entries if not path.is_dir()]
    _refuse_nested(folders, source)
    if folders and loose:
        warn(f"{source}: left out {counted(len(loose), 'file')} in no label's folder: {listed(p.name for p in loose)}.")
    documents: list[tuple[Path, Path | None]] = (
        [(path, folder) for folder in folders for path in _files_under(folder)]
        if folders
        else [(path, None) for path in loose]
    )
    rows: list[tuple[str, ...]] = []
    notes: list[str] = []
    size = 0
    for number, (path, folder) in enumerate(documents, 1):
        file = DataFile(path, reading.encoding)
        text = _document(file)
        rows.append((path.relative_to(folder.parent).as_posix(), text, folder.name) if folder else (path.name, text))
        notes += file.notes
        size += len(text)
        if size > BATCH_BYTES or len(rows) == BATCH_ROWS or number == len(documents):
            columns = [strings(column, source) for column in zip(*rows, strict=True)]
            yield with_notes(pa.table(columns, names=["file", "text", "label"][: len(columns)]), notes)
            rows, notes, size = [], [], 0
