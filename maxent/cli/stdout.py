"""Standard output that takes every byte or fails with a message."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from maxent.errors import MaxentError


class _Descriptor(io.FileIO):
    """The file behind standard output, which names itself when a write fails."""

    def write(self, data: Any, /) -> int:
        try:
            return os.write(self.fileno(), data)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise MaxentError(
                f"standard output: cannot write it: {error.strerror}. What it holds is incomplete. "
                "Make room, or send it to another place."
            ) from error


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Put standard output behind a buffer. The block must flush it to learn of a failure.

    Under PYTHONUNBUFFERED, Python's own drops whatever a short write leaves over, as on a disk that fills up.
    """
    given = sys.stdout
    binary = getattr(given, "buffer", None)
    if not isinstance(given, io.TextIOWrapper) or not isinstance(getattr(binary, "raw", binary), io.FileIO):
        yield  # A Windows console, or a stream in memory.
        return
    given.flush()
    buffer = io.BufferedWriter(_Descriptor(given.fileno(), "w", closefd=False))
    by_line = given.line_buffering or given.write_through
    checked = io.TextIOWrapper(buffer, given.encoding, given.errors, line_buffering=by_line)
    try:
        with redirect_stdout(checked):
            yield
    finally:
        with suppress(MaxentError, OSError):  # The failure that ended the block is the one to report.
            checked.close()
