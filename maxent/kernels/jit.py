"""How kernels are compiled and cached.

Kernels take arrays and scalars, allocate nothing and check no bounds: their callers size every output, and validate
whatever comes from outside. Without allocation they need no reference counting, which makes them quicker to compile
and to call.
"""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}
_INTRINSICS = ("lanes.py", "machine.py", "jit.py")


@cache
def _source_digest(module: str) -> int:
    """Numba's cache watches a kernel's own file alone; this digest also covers the files that it calls into."""
    namespace = vars(sys.modules[module])
    called = {value.__module__ for value in namespace.values() if is_jitted(value)} - {module}
    digest = sum(map(_source_digest, called)) + bool(numba.config.BOUNDSCHECK)
    for path in (Path(namespace["__file__"]), *map(Path(__file__).with_name, _INTRINSICS)):
        digest = zlib.crc32(path.read_bytes(), digest % 2**32)
    return digest


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba imports all that it can compile, SciPy's linear algebra included, before it looks in its cache. That is a
    third of a new process's start-up, and machine code that allocates nothing needs none of it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: F, *, nogil: bool = True) -> F:
    """Compile on first call, and keep the machine code on disk where there is somewhere to write."""
    function.__qualname__ += f"_{_source_digest(function.__module__):08x}"
    compiled = numba.njit(nogil=nogil, **_OPTIONS)(function)
    with suppress(RuntimeError):  # A read-only install with no user cache folder.
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def inline(function: F) -> F:
    """A helper that exists only inside kernels."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation that Python cannot spell, defined by the LLVM instructions that it stands for."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))
