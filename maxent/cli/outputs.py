"""Where a command writes: checked before its long work, and never at the cost of something better."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maxent._util.files import check_writable
from maxent.cli.console import note
from maxent.errors import MaxentError

if TYPE_CHECKING:
    from maxent.model.model import Model


@dataclass(frozen=True)
class OutputKind:
    """What a command writes, and how to tell an earlier one, which alone it may replace."""

    name: str
    recognises: Callable[[Path], bool]


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**16)


def _is_model(path: Path) -> bool:
    from maxent.classifier.file_format import MAGIC

    return _start_of(path).startswith(MAGIC)


def _is_report(path: Path) -> bool:
    return bool(re.match(rb"<!doctype html>.*? maxent report</title>", _start_of(path), re.DOTALL))


MODEL, REPORT = OutputKind("a model", _is_model), OutputKind("a report", _is_report)


def table_of(rows: str, columns: Iterable[str], format: str | None = None) -> OutputKind:
    """Describe a table that always has these columns, in the given format or the one that its name shows."""

    def recognises(path: Path) -> bool:
        from maxent.corpus.files import DataFile
        from maxent.corpus.options import Reading
        from maxent.corpus.outputs.writer import output_for
        from maxent.corpus.reading import read_batches
        from maxent.corpus.tables.arrow import folded_name

        reading = Reading(format=output_for(path, format).name)
        with suppress(MaxentError), warnings.catch_warnings(action="ignore"):
            if path.suffix.lower() == ".gz" and not DataFile(path).first.data:  # JSON Lines with no rows.
                return True
            return set(columns) <= set(map(folded_name, next(read_batches(path, reading)).column_names))
        return False

    return OutputKind(f"a table of {rows}", recognises)


def check_output(path: Path, inputs: Iterable[Any], kind: OutputKind | None = None) -> None:
    """Refuse a file that cannot be written, that is among `inputs`, or that holds anything but an output of this kind.

    `inputs` are paths, globs, lists of them, or None.
    """
    from maxent.corpus.sources.paths import is_among

    if is_among(path, inputs) or _is_standard_input(path):
        raise MaxentError(f"{path}: this is also an input, and would be lost. Write to another name.")
    if str(path) == "-":
        raise MaxentError("This output cannot go to standard output. Name a file in place of -.")
    check_writable(path)
    if path.exists() and path.stat().st_size and not (kind and kind.recognises(path)):
        problem = f"is not {kind.name} that maxent wrote" if kind else "exists"
        raise MaxentError(f"{path}: this file {problem}, and would be lost. Write to another name, or remove it first.")


def _is_standard_input(path: Path) -> bool:
    try:
        return path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except (OSError, AttributeError):  # Standard input may be closed, or no file at all.
        return False


def save_trained(model: "Model", path: Path) -> Path:
    """Save, and give the path that was used. Interrupted weights never replace a file."""
    target, number = path, 1
    while model.training.status == "interrupted" and target.exists():
        target = path.with_stem(f"{path.stem}.interrupted" + (f"-{number}" if number > 1 else ""))
        number += 1
    model.save(target)
    if target != path:
        note(f"{path} is unchanged. The interrupted model is in {target}.")
    return target
