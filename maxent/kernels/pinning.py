"""Handing a kernel the same arguments again and again at no cost.

Numba takes about 20 ns to unpack each array that a call is given, and as long to check its type. For a kernel that has
dozens and runs for a microsecond, that is done once here, and the unpacked values are kept in a block of memory.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import instruction, kernel

_ROOM = 2**12


def _place(context: Any, builder: Any, memory_type: Any, memory: Any, kind: Any) -> Any:
    """Return a block of memory as the address of a value of some type."""
    layout = context.get_value_type(kind)
    assert context.get_abi_sizeof(layout) <= _ROOM
    return builder.bitcast(context.make_array(memory_type)(context, builder, memory).data, layout.as_pointer())


@instruction
def _store(_: Any, memory: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[1], _place(context, builder, memory, args[0], values))

    return numba.types.none(memory, values), emit


@instruction
def unpinned(_: Any, memory: Any, kind: Any) -> Any:
    """Return the tuple that `with_pinned` has put in a block of memory."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_place(context, builder, memory, args[0], kind.instance_type))

    return kind.instance_type(memory, kind), emit


@kernel
def _pin(memory: Array, values: Any) -> None:
    _store(memory, values)


def with_pinned(function: Any, values: tuple[Any, ...], *examples: Any) -> Callable[..., Any]:
    """Bind a kernel whose first two arguments are for `unpinned`. The rest must have just the types of `examples`."""
    memory, kind = np.zeros(_ROOM // 8, np.uint64), numba.typeof(values)
    _pin(memory, values)
    bound = partial(function.compile(tuple(map(numba.typeof, (memory, kind, *examples)))), memory, kind)
    vars(bound)["values"] = values  # The block holds their addresses, so they must live as long as it does.
    return bound
