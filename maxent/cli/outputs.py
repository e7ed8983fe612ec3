"""Checks on where a command will write, made before its long work."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from maxent.errors import MaxentError


def check_output(path: Path, inputs: Iterable[Any]) -> None:
    """Refuse a file that cannot be written, or that is among `inputs`: paths, globs, lists of them, or None."""
    from maxent.corpus.sources import is_among

    if is_among(path, inputs):
        raise MaxentError(f"{path}: this is also an input, and would be lost. Write to another name.")
    try:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise MaxentError(f"{path}: cannot write here, because it is not an ordinary file. Name a file.")
        tempfile.TemporaryFile(dir=next(folder for folder in path.resolve().parents if folder.exists())).close()
    except OSError as error:
        raise MaxentError(f"{path}: cannot write it: {error.strerror}. Name another place.") from None


def unused_name(path: Path, mark: str) -> Path:
    """A name beside `path` that no file has: tickets.MARK.maxent, else tickets.MARK-2.maxent, and so on."""
    candidate, number = path.with_stem(f"{path.stem}.{mark}"), 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}.{mark}-{number}")
    return candidate
