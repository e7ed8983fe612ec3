"""Arrays that live in a file, so that the system can drop them from memory and read them back."""

import mmap
import tempfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxent.errors import MaxentError

_ALIGNMENT = 64


def spilled(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
    """Copies in one temporary file. It has no name, so it goes when they do, however the process ends."""
    starts = []
    try:
        with tempfile.TemporaryFile(prefix="maxent-") as file:
            for array in arrays:
                starts.append(file.tell())
                file.write(np.ascontiguousarray(array).ravel().view(np.uint8).data)
                file.write(bytes(_ALIGNMENT - file.tell() % _ALIGNMENT))
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0)
    except OSError as error:
        raise MaxentError(
            f"Cannot keep the corpus on disk in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room; if too many files are open, raise `ulimit -n`."
        ) from error
    pairs = zip(arrays, starts, strict=True)
    return [np.frombuffer(mapped, array.dtype, array.size, start).reshape(array.shape) for array, start in pairs]
