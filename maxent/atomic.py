"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maxent.errors import MaxentError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a new file to fill, which takes the place of `path` only if the block finishes."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise MaxentError(f"{path}: cannot write here, because it is not an ordinary file. Name a file.")
    draft = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise MaxentError(f"{path}: cannot write it: {error.strerror or error}. Nothing was replaced.") from error
