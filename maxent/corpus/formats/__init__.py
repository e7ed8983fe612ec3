"""The formats that can be read. A file here that registers one is found without being listed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from maxent._util.registry import Registry
from maxent.corpus.files import DataFile
from maxent.corpus.options import Reading
from maxent.errors import MaxentError, suggestion

# A file in one of these may also be a label and some words on each line.
_WORDS_ON_LINES = ("csv", "tsv", "libsvm", "fasttext", "events")


@dataclass(frozen=True)
class Format:
    """A format in which data can be read, and how to recognise it."""

    name: str
    read: Callable[[DataFile, Reading], Iterator[pa.Table]]
    """Yields the file's rows as one or more tables of bounded size."""
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ("encoding",)
    """Which of the options that depend on the format it honours."""
    recognises: Callable[[DataFile, Reading], bool] | None = None
    """Whether a file whose name says nothing is in this format."""
    loose: bool = False
    """Whether files in other formats can pass for this one, which is therefore tried after them."""
    reads_anything: bool = False
    """Whether it finds labels in any lines at all, so that it must not be used on a file in another format."""


FORMATS = Registry[Format](__name__)


def format_by_suffix(suffix: str) -> Format | None:
    """Return the format that a file's ending stands for, if there is one."""
    return next((each for each in FORMATS.values() if suffix in each.suffixes), None)


def _recognised(file: DataFile, reading: Reading) -> Format | None:
    ordered = sorted(FORMATS.values(), key=lambda each: each.loose)
    return next((each for each in ordered if each.recognises and file.head and each.recognises(file, reading)), None)


def format_of(file: DataFile, reading: Reading) -> Format:
    """Return the format that `reading` names, else that of the file's name or first lines, else plain lines."""
    if reading.format is not None:
        name = reading.format.lower()
        if named := FORMATS.get(name) or format_by_suffix(f".{name}"):
            own = (format_by_suffix(file.suffix) or _recognised(file, reading)) if named.reads_anything else None
            if own and own.name not in _WORDS_ON_LINES:
                raise MaxentError(f"{file.name}: this file is {own.name}, not {named.name}. Give --format {own.name}.")
            return named
        raise MaxentError(f"{file.name}: no format '{reading.format}'. {suggestion(name, FORMATS)}")
    if usual := format_by_suffix(file.suffix):
        return usual
    if found := _recognised(file, reading):
        file.note(f"The format is {found.name}; --format overrides that.")
        return found
    return FORMATS["lines"]


def refuse_unused(reading: Reading, honoured: tuple[str, ...], source: str, kind: str) -> None:
    """Refuse an option that would have no effect on this kind of source."""
    for option in ("format", "encoding", "separator", "header", "columns", "quotes", "sheet", "split"):
        if option not in honoured and getattr(reading, option) is not None:
            raise MaxentError(f"{source}: --{option} does not apply to {kind}. Leave it out.")
