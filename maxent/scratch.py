"""Temporary files and folders that are removed however their work ends, even by SIGTERM or SIGHUP."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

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
