"""The compile cache: a checksummed file of machine code for each compiled variant of a kernel."""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from maxent.atomic import replacing
from maxent.errors import MaxentError

_CHECKSUM_BYTES = 4


def _paths(name: str) -> Iterator[Path]:
    """The places for one file, best first. The user's own cache serves when the first is read-only or full."""
    file = f"{name}.kernel"
    yield Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name("__pycache__")).absolute() / file
    import platformdirs

    yield platformdirs.user_cache_path("maxent") / "kernels" / file


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def load(name: str) -> bytes | None:
    """Return what was saved under `name`, if a whole copy can be read. Damaged machine code would crash the process."""
    for path in _paths(name):
        with suppress(OSError):
            stored = path.read_bytes()
            if (content := stored[_CHECKSUM_BYTES:]) and stored[:_CHECKSUM_BYTES] == _checksum(content):
                return content
    return None


def save(name: str, content: bytes) -> None:
    """Keep `content` in the first place that takes it, if any does."""
    for path in _paths(name):
        with suppress(MaxentError):
            with replacing(path) as draft:
                draft.write_bytes(_checksum(content) + content)
            return
