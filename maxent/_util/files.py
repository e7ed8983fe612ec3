"""Outputs that appear whole or not at all, and temporary files that are removed even on SIGTERM or SIGHUP."""

import errno
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from maxent.errors import MaxentError

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Each path's process, since a forked child inherits this table and must not remove its parent's files.
_owners: dict[Path, int] = {}


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Yield `path`, and remove whatever is there when the block ends or the process is told to stop.

    A signal that the program handles or ignores, as under nohup, is left alone. Only the main thread may set handlers.
    """
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [number for number in _SIGNALS if is_main and signal.getsignal(number) is signal.SIG_DFL]
    _owners[path] = os.getpid()
    try:
        for number in fatal:
            signal.signal(number, _remove_all_and_stop)
        yield path
    finally:
        _remove(path)
        del _owners[path]
        for number in fatal:
            if signal.getsignal(number) is _remove_all_and_stop:
                signal.signal(number, signal.SIG_DFL)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _remove_all_and_stop(number: int, frame: FrameType | None) -> None:
    """End as the signal would have. An exception could be swallowed on its way out, or wait for other threads."""
    for path, owner in _owners.copy().items():
        if owner == os.getpid():
            _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process survives a signal that it does not handle.


def exists(path: Path) -> bool:
    """Return whether there is something at `path`. A name too long or a closed folder raises, as in older Pythons."""
    try:
        path.stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return False
        raise
    return True


def _target(path: str | os.PathLike[str]) -> Path:
    """Return the file that `path` names, through any links."""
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
