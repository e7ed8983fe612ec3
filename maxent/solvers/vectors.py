"""Sums over vectors as long as the weights. Unlike BLAS, these give one result however many threads there are."""

import numpy as np

from maxent.kernels.jit import Array, kernel
from maxent.kernels.threads import spread

_PIECE = 2**18


def pieces(size: int) -> list[slice]:
    return [slice(start, start + _PIECE) for start in range(0, size, _PIECE)]


@kernel
def _dot(left: Array, right: Array) -> float:
    result = 0.0
    for j in range(len(left)):
        result += np.float64(left[j]) * right[j]
    return result


@kernel
def _add_then_dot(target: Array, factor: float, addend: Array, other: Array) -> float:
    result = 0.0
    for j in range(len(target)):
        target[j] += factor * addend[j]
        result += target[j] * other[j]
    return result


def dot(left: Array, right: Array, threads: int = 1) -> float:
    if len(left) <= _PIECE:
        return _dot(left, right)
    return sum(spread(lambda piece: _dot(left[piece], right[piece]), pieces(len(left)), threads))


def add_then_dot(target: Array, factor: float, addend: Array, other: Array, threads: int = 1) -> float:
    """target += factor·addend, and then target·other, in one pass over memory."""
    if len(target) <= _PIECE:
        return _add_then_dot(target, factor, addend, other)
    parts = spread(lambda p: _add_then_dot(target[p], factor, addend[p], other[p]), pieces(len(target)), threads)
    return sum(parts)
