"""Refusing a job that cannot fit in memory before anything is allocated for it, and giving memory back."""

import ctypes
import sys
from pathlib import Path

from maxent.errors import MaxentError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def installed_memory() -> int:
    """Bytes that this process could use at most."""
    import psutil

    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    total: int = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def require_memory(size: float, job: str, advice: str) -> None:
    if size > 2**28 and size > (installed := installed_memory()):
        raise MaxentError(
            f"{job} needs about {size / 2**30:.1f} GB of memory, and there is {installed / 2**30:.1f} GB. {advice}"
        )


def release_freed_memory() -> None:
    """glibc keeps freed arrays of up to 32 MB for reuse. Between shards, that adds up to hundreds of megabytes."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
