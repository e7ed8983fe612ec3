"""The compile cache: a checksummed file of machine code for each variant of a kernel, found by a digest of its code."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from maxent._util.files import replacing
from maxent.errors import MaxentError

_CHECKSUM_BYTES = 4
# These shape machine code without being named in it: by operators on lanes, and by how Numba is called.
_IMPLICIT = ("simd.py", "numba_internals.py")
_LIBRARIES = ("numpy", "numba", "llvmlite", "math", "operator")


def _paths(name: str) -> Iterator[Path]:
    """Yield the places for one file, best first. The user's own cache serves when the first is read-only or full."""
    file = f"{name}.kernel"
    yield Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name("__pycache__")).absolute() / file
    import platformdirs

    yield platformdirs.user_cache_path("maxent") / "kernels" / file


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def load_kernel(name: str) -> bytes | None:
    """Return what was saved under `name`, if a whole copy can be read. Damaged machine code would crash the process."""
    for path in _paths(name):
        with suppress(OSError):
            stored = path.read_bytes()
            if (content := stored[_CHECKSUM_BYTES:]) and stored[:_CHECKSUM_BYTES] == _checksum(content):
                return content
    return None


def save_kernel(name: str, content: bytes) -> None:
    """Keep `content` in the first place that takes it, if any does."""
    for path in _paths(name):
        with suppress(MaxentError):
            with replacing(path) as draft:
                draft.write_bytes(_checksum(content) + content)
            return


def code_digest(*values: Any) -> str:
    """Return a digest of the values. For a kernel, it covers the helpers that it calls and the constants they read."""
    described = "\n".join(_describe(values, set()))
    return hashlib.sha256(_implicit_sources() + described.encode()).hexdigest()[:32]


@cache
def _implicit_sources() -> bytes:
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in _IMPLICIT)


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    """Yield strings that identify `value`, and that are the same in every process."""
    if is_jitted(value):
        yield from _describe((value.py_func, sorted(value.targetoptions.items())), seen)
    elif isinstance(function := getattr(value, "__wrapped__", value), FunctionType):  # Intrinsics wrap a function.
        yield f"{function.__module__}.{function.__qualname__}"
        if function not in seen and function.__module__.partition(".")[0] not in _LIBRARIES:
            seen.add(function)
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            used = list(_globals_used(function.__globals__, sorted(set(_names(function.__code__)))))
            yield from _describe((function.__code__, function.__defaults__, cells, used), seen)
    elif isinstance(value, CodeType):
        yield from _describe((value.co_code, value.co_names, value.co_consts), seen)
    elif isinstance(value, tuple | list | set | frozenset):
        yield f"{len(value)} items"
        for item in value if isinstance(value, tuple | list) else sorted(value, key=repr):
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    else:
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _globals_used(namespace: dict[str, Any], names: list[str], within: tuple[ModuleType, ...] = ()) -> Iterator[Any]:
    """Yield the values that these names may stand for, as globals or as attributes of modules among those."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if isinstance(value, ModuleType) and value not in within and value.__name__.partition(".")[0] not in _LIBRARIES:
            yield from _globals_used(vars(value), names, (*within, value))
