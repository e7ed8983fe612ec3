"""Outputs that appear whole or not at all."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maxent.errors import MaxentError
from maxent.scratch import scratch


def exists(path: Path) -> bool:
    """Whether there is something at `path`. A name too long or a closed folder raises, where newer Pythons say no."""
    try:
        path.stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return False
        raise
    return True


def _target(path: str | os.PathLike[str]) -> Path:
    """The file that `path` names, through any links."""
    if Path(path).parts[:1] == ("~",):
        raise MaxentError(f"{path}: this would make a folder named ~. Write out the path of your home folder.")
    target = Path(os.path.realpath(path))  # Path.resolve raises RuntimeError on a loop of links.
    if os.fspath(path).endswith(("/", os.sep)) or (exists(target) and not target.is_file()):
        raise MaxentError(f"{path}: cannot write here, because it is not an ordinary file. Name a file.")
    return target


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse, before some long work, a path that `replacing` would refuse after it. Nothing is left behind."""
    try:
        tempfile.TemporaryFile(dir=next(folder for folder in _target(path).parents if folder.exists())).close()
    except OSError as error:
        raise MaxentError(f"{path}: cannot write it: {error.strerror}. Name another place.") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a new file to fill, which takes the place of `path` only if the block finishes."""
    try:
        target = _target(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch(target.with_name(f".{secrets.token_hex(6)}.partial")) as draft:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        raise MaxentError(f"{path}: cannot write it: {error.strerror or error}. Nothing was replaced.") from error
