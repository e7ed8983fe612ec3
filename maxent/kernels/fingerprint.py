"""A digest of all that goes into a kernel's machine code, so that a cached copy is never stale."""

import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

# These shape machine code without being named in it: by operators on lanes, and by how Numba is called.
_IMPLICIT = ("lanes.py", "numba_internals.py")
_LIBRARIES = ("numpy", "numba", "llvmlite", "math", "operator")


def fingerprint(*values: Any) -> str:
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
