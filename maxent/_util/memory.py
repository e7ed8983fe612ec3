"""Memory: refusing a job that cannot fit before anything is allocated for it, aligning it, and giving it back."""

import ctypes
import math
import sys
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError


def installed_memory() -> int:
    """Return the bytes that this process could use at most: its container's tightest limit, or the machine's memory."""
    import proclimits
    import psutil

    budget = proclimits.get_memory_budget()
    return budget.limit if budget else int(psutil.virtual_memory().total)


def require_memory(size: float, job: str, advice: str) -> None:
    """Refuse a job that needs `size` bytes if this process can never have that many."""
    if size > 2**28 and size > (installed := installed_memory()):
        raise MaxentError(
            f"{job} needs about {size / 2**30:.1f} GB of memory, and there is {installed / 2**30:.1f} GB. {advice}"
        )


def release_freed_memory() -> None:
    """Hand freed memory back to the system. glibc keeps arrays of up to 32 MB, which between shards add up."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return zeros that start on a cache line, so that nothing which is read together straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, dtype)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + size].reshape(shape)
