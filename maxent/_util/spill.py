"""Arrays that live in a file, so that the system can drop them from memory and read them back."""

import math
import mmap
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import IO, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from maxent.errors import MaxentError

_ALIGNMENT, _BYTES_AT_ONCE = 64, 2**24
_mappings: WeakSet[mmap.mmap] = WeakSet()
_listing = Lock()


@contextmanager
def spill_file() -> Iterator[IO[bytes]]:
    """Open a temporary file. It has no name, so it goes when the arrays mapped from it do, however the process ends."""
    try:
        with tempfile.TemporaryFile(prefix="maxent-") as file:
            yield file
    except OSError as error:
        raise MaxentError(
            f"Cannot keep the corpus on disk in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room; if too many files are open, raise `ulimit -n`."
        ) from error


def append_array(file: IO[bytes], array: NDArray[Any]) -> None:
    """Write an array's bytes at the end of a spill file."""
    file.write(np.ascontiguousarray(array).ravel().view(np.uint8).data)


def mapped_bytes(file: IO[bytes]) -> NDArray[np.uint8]:
    """Map all the bytes that have been written to a spill file into memory."""
    size = file.tell()
    file.write(bytes(_ALIGNMENT))  # An empty file cannot be mapped.
    file.flush()
    mapping = mmap.mmap(file.fileno(), 0)
    with _listing:
        _mappings.add(mapping)
    return np.frombuffer(mapping, np.uint8, size)


def release_pages_above(limit: float) -> None:
    """Let go of the pages of every spilled array, if more than `limit` bytes of this process are resident.

    That is safe while they are in use: the system keeps their contents, and maps each page again when it is touched.
    """
    import psutil

    if hasattr(mmap, "MADV_DONTNEED") and psutil.Process().memory_info().rss > limit:
        with _listing:
            mappings = list(_mappings)
        for mapping in mappings:
            mapping.madvise(mmap.MADV_DONTNEED)


def spilled(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
    """Copy arrays into one temporary file, and return them mapped from there."""
    starts = []
    with spill_file() as file:
        for array in arrays:
            starts.append(file.tell())
            append_array(file, array)
            file.write(bytes(-file.tell() % _ALIGNMENT))
        data = mapped_bytes(file)
    pairs = zip(arrays, starts, strict=True)
    return [data[start : start + array.nbytes].view(array.dtype).reshape(array.shape) for array, start in pairs]


def spilled_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return zeros mapped from a file. They are written out, since a hole would turn a full disk into a crash."""
    with spill_file() as file:
        for left in range(math.prod(shape) * np.dtype(dtype).itemsize, 0, -_BYTES_AT_ONCE):
            file.write(bytes(min(left, _BYTES_AT_ONCE)))
        zeros: NDArray[Any] = mapped_bytes(file).view(dtype).reshape(shape)
    return zeros
