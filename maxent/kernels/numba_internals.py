"""Everything that rests on Numba's private names. Without them, kernels are compiled plainly in each process."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import llvmlite
import numba

from maxent.kernels.cache import code_digest, load_kernel, save_kernel

_NEEDED = attrgetter("core.cpu.CPUTargetOptions._nrt", "core.compiler.CompileResult._rebuild", "core.serialize.dumps")


def njit(function: Callable[..., Any], *, cached: bool, **options: Any) -> Any:
    """Wrap `function` as `numba.njit` does, but with no reference counting and, if `cached`, with our own cache."""
    try:
        _NEEDED(numba)
    except AttributeError:
        return numba.njit(**options)(function)
    dispatcher = numba.njit(_nrt=False, **options)(function)
    if cached:
        dispatcher._cache = _Cache(dispatcher)
    return dispatcher


@dataclass(frozen=True)
class _Cache:
    """The cache that a dispatcher consults around each compilation. Any failure in here only means compiling.

    Numba's own ignores a folder that it cannot write to, raises on a damaged file or a full disk, and watches only the
    kernel's own file. It also imports all that it can compile before it looks, which is a third of a process's start.
    """

    dispatcher: Any
    cache_path = None  # Read by the dispatcher's `stats`.

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            if content := load_kernel(self._name(signature, context.codegen())):
                return numba.core.compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            if not compiled.library.has_dynamic_globals:  # These are addresses, valid in this process alone.
                save_kernel(self._name(signature, compiled.codegen), numba.core.serialize.dumps(compiled._reduce()))

    def _name(self, signature: Any, codegen: Any) -> str:
        versions = sys.implementation.cache_tag, getattr(sys, "abiflags", ""), numba.__version__, llvmlite.__version__
        target = codegen.magic_tuple(), bool(numba.config.BOUNDSCHECK), repr(numba.config.OPT)
        arguments = str(signature), list(map(_fields, signature))
        return f"{self.dispatcher.__name__}-{code_digest(self.dispatcher, arguments, versions, target)}"


def _fields(kind: Any) -> Any:
    """Return the names of the fields of any named tuples in a type, which its own name leaves out."""
    kind = getattr(kind, "instance_type", kind)
    return [getattr(kind, "fields", None), *map(_fields, kind)] if isinstance(kind, numba.types.BaseTuple) else None
