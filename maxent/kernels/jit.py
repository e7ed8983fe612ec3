"""The decorators that compile kernels.

Kernels take arrays and scalars, allocate nothing and check no bounds: their callers size every output, and validate
whatever comes from outside. Without allocation they need no reference counting, which makes them quicker to compile
and to call.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from maxent.kernels.numba_internals import njit

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}


def kernel(function: F, *, nogil: bool = True) -> F:
    """Compile on first call, and keep the machine code on disk where there is somewhere to write."""
    return cast(F, njit(function, cached=True, nogil=nogil, **_OPTIONS))


def inline(function: F) -> F:
    """Compile a helper that exists only inside kernels."""
    return cast(F, njit(function, cached=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation that Python cannot spell, by the LLVM instructions that it stands for."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))
