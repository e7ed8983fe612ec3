"""Where a command writes: checked before its long work, and never at the cost of something better."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maxent.atomic import check_writable
from maxent.cli.console import note
from maxent.errors import MaxentError

if TYPE_CHECKING:
    from maxent.model.model import Model


def check_output(path: Path, inputs: Iterable[Any]) -> None:
    """Refuse a file that cannot be written, or that is among `inputs`: paths, globs, lists of them, or None."""
    from maxent.corpus.sources import is_among

    if is_among(path, inputs) or _is_standard_input(path):
        raise MaxentError(f"{path}: this is also an input, and would be lost. Write to another name.")
    if str(path) == "-":
        raise MaxentError("This output cannot go to standard output. Name a file in place of -.")
    check_writable(path)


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
