"""A folder for each label, with a file for each document."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from maxent import limits
from maxent.corpus.files import DataFile, suffix_of
from maxent.corpus.formats import format_by_suffix, mail, refuse_unused
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import BATCH_BYTES, BATCH_ROWS, too_large, with_notes
from maxent.corpus.tables.records import string_array
from maxent.errors import MaxentError, counted, listed, warn

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "_success", "_metadata", "_common_metadata")
_DOCUMENTATION = ("readme", "license", "licence")
_MAILDIR = {"cur", "new", "tmp"}


def visible_entries(folder: Path) -> list[Path]:
    """Return what a folder holds, in order, without the files that operating systems and editors leave there."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise MaxentError(f"{folder}: cannot read it: {error.strerror}. Check its permissions.") from error
    return [
        path
        for path in entries
        if not path.name.startswith((".", "~$", "_started_", "_committed_")) and path.name.lower() not in _SYSTEM_FILES
    ]


def is_documentation(path: Path) -> bool:
    """Return whether a file is a README or a licence. A table or folder of that name may hold a label's rows."""
    named = path.name.partition(".")[0].lower() in _DOCUMENTATION
    return named and not format_by_suffix(suffix_of(path)) and path.is_file()


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the visible files in a folder and in those below it, in order."""
    if (real := folder.resolve()) in above:
        return
    for path in visible_entries(folder):
        yield from files_under(path, (*above, real)) if path.is_dir() else [path]


def is_mail(reading: Reading) -> bool:
    """Return whether the options name mail as the format."""
    return (reading.format or "").lower() in ("mail", "eml")


def _documents(file: DataFile, reading: Reading) -> Iterator[str]:
    """Yield a file's whole text or, if it is mail, the text of each message."""
    if reading.format or format_by_suffix(file.suffix) is mail.MAIL or mail.recognises(file, reading):
        yield from mail.texts_in(file, reading)
        return
    data = bytearray()
    for chunk in file.chunks():
        data += chunk.data
        if len(data) > limits.DOCUMENT_BYTES:
            raise too_large(file.name)
    yield data.decode()


def _refuse_nested(folders: Sequence[Path], source: str) -> None:
    """Refuse a folder given with those in it, as by data/**, whose files would be read once for each."""
    whole = {Path(os.path.normpath(folder.absolute())): folder for folder in folders}
    for path, folder in whole.items():
        if outer := next((whole[parent] for parent in path.parents if parent in whole), None):
            raise MaxentError(f"{source}: {folder} is inside {outer}. Name only the folder that holds the others.")


def read_folder(entries: Sequence[Path], reading: Reading, source: str) -> Iterator[pa.Table]:
    """Yield a row for each file under the folders among `entries`, or else an unlabelled row for each entry."""
    folders = [path for path in entries if path.is_dir()]
    loose = [path for path in entries if not path.is_dir()]
    _refuse_nested(folders, source)
    if folders and loose:
        warn(f"{source}: left out {counted(len(loose), 'file')} in no label's folder: {listed(p.name for p in loose)}.")
    files: list[tuple[Path, Path | None]] = [(path, folder) for folder in folders for path in files_under(folder)]
    if {folder.name for folder in folders} == _MAILDIR:
        files = [(path, None) for path, _ in files]
    return read_documents(files if folders else [(path, None) for path in loose], reading, source)


def read_documents(files: Sequence[tuple[Path, Path | None]], reading: Reading, source: str) -> Iterator[pa.Table]:
    """Yield a row for each document in these files, labelled with the name of the folder given beside it, if any."""
    refuse_unused(
        reading, ("encoding", "format") if is_mail(reading) else ("encoding",), source, "a folder of documents"
    )
    rows: list[tuple[str, ...]] = []
    notes: list[str] = []
    size = 0

    def table() -> pa.Table:
        columns = [string_array(column, source) for column in zip(*rows, strict=True)]
        return with_notes(pa.table(columns, names=["file", "text", "label"][: len(columns)]), notes)

    for path, folder in files:
        file = DataFile(path, reading.encoding)
        for text in _documents(file, reading):
            rows.append(
                (path.relative_to(folder.parent).as_posix(), text, folder.name) if folder else (path.name, text)
            )
            notes += file.notes
            size += len(text)
            if size > BATCH_BYTES or len(rows) == BATCH_ROWS:
                yield table()
                rows, notes, size = [], [], 0
    if rows:
        yield table()
