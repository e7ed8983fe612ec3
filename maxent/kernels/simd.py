"""Eight floats as one value inside kernels, with + - * / between them and with scalars.

Loops over labels are a few vectors long. LLVM's own vectoriser spends more on their set-up and remainder than on
their body, so those loops are written in lanes. LLVM maps lanes to whatever registers the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from maxent.kernels.intrinsics import address
from maxent.kernels.jit import instruction

LANES = 8
_FUSED = ("contract",)


class Lanes(types.Type):  # type: ignore[misc]
    """The Numba type of a SIMD vector of eight floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


register_model(Lanes)(_LanesModel)


def _broadcast(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(single, single, ir.VectorType(cgutils.int32_t, LANES)(None))


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Lanes) -> Any:
    if not isinstance(source, Lanes):
        return _broadcast(builder, context.cast(builder, value, source, target.dtype))
    if source == target:
        return value
    resize = builder.fpext if target.dtype == types.float64 else builder.fptrunc
    return resize(value, context.get_value_type(target))


def _wider(left: Any, right: Any) -> Lanes | None:
    return max((t for t in (left, right) if isinstance(t, Lanes)), key=lambda t: t.dtype.bitwidth, default=None)


def _elementwise(operation: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return operation(builder, *(_convert(context, builder, *pair, signature.return_type) for pair in pairs))

    return emit


def _define_operator(name: str, method: str) -> None:
    emit = _elementwise(lambda builder, left, right: getattr(builder, method)(left, right, flags=_FUSED))
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda _: _wider)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(emit)


for _names in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define_operator(*_names)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), right, left)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), right, left)


@instruction
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Return the larger of two values in each lane."""
    return _wider(left, right)(left, right), _elementwise(_larger)  # type: ignore[misc]


@instruction
def minimum(_: Any, left: Any, right: Any) -> Any:
    """Return the smaller of two values in each lane."""
    return _wider(left, right)(left, right), _elementwise(_smaller)  # type: ignore[misc]


@instruction
def splat(_: Any, value: Any, like: Any) -> Any:
    """Return `value` in every lane, at the precision of the array `like`."""
    lanes = Lanes(like.dtype)
    return lanes(value, like), lambda context, builder, _, args: _convert(context, builder, args[0], value, lanes)


def _first(builder: Any, count: Any) -> Any:
    """Return a mask of the first `count` lanes."""
    positions = ir.VectorType(count.type, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", positions, _broadcast(builder, count))


def _vector_address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, count: Any) -> tuple[Any, Any]:
    """Return the address of a vector, and whether `count` fills it."""
    whole = builder.icmp_signed(">=", count, count.type(LANES))
    pointer = address(context, builder, array_type, array, at, builder.select(whole, count.type(LANES), count))
    return builder.bitcast(pointer, context.get_value_type(Lanes(array_type.dtype)).as_pointer()), whole


def _masked(builder: Any, name: str, dtype: Any, returns: Any, args: list[Any]) -> Any:
    shape = ir.FunctionType(returns, [value.type for value in args])
    full_name = f"llvm.masked.{name}.v{LANES}f{dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), args)


@instruction
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Return the values from array[at]. Lanes past `count` are 0, and their memory is not read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, whole = _vector_address(context, builder, array, *args)
        vector = context.get_value_type(signature.return_type)
        loaded = cgutils.alloca_once(builder, vector)
        with builder.if_else(whole) as (entire, partial):
            with entire:
                builder.store(builder.load(pointer, align=1), loaded)
            with partial:
                operands = [pointer, cgutils.int32_t(1), _first(builder, args[2]), vector(None)]
                builder.store(_masked(builder, "load", array.dtype, vector, operands), loaded)
        return builder.load(loaded)

    return Lanes(array.dtype)(array, types.int64, types.int64), emit


@instruction
def store(_: Any, array: Any, at: Any, count: Any, lanes: Any) -> Any:
    """Write at most `count` lanes from array[at]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, whole = _vector_address(context, builder, array, *args[:3])
        vector = _convert(context, builder, args[3], lanes, Lanes(array.dtype))
        with builder.if_else(whole) as (entire, partial):
            with entire:
                builder.store(vector, pointer, align=1)
            with partial:
                operands = [vector, pointer, cgutils.int32_t(1), _first(builder, args[2])]
                _masked(builder, "store", array.dtype, ir.VoidType(), operands)

    return types.none(array, types.int64, types.int64, lanes), emit


@instruction
def keep(_: Any, lanes: Any, count: Any, rest: Any) -> Any:
    """Return the first `count` lanes, with `rest` in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_first(builder, args[1]), args[0], _convert(context, builder, args[2], rest, lanes))

    return lanes(lanes, types.int64, rest), emit


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, distance = args[0], LANES // 2
        while distance:
            partners = ir.VectorType(cgutils.int32_t, LANES)([lane ^ distance for lane in range(LANES)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
            distance //= 2
        return builder.extract_element(vector, cgutils.int32_t(0))

    return emit


@instruction
def sum_lanes(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""
    return lanes.dtype(lanes), _reduction(lambda builder, left, right: builder.fadd(left, right))


@instruction
def max_lanes(_: Any, lanes: Any) -> Any:
    """Return the largest of the lanes."""
    return lanes.dtype(lanes), _reduction(_larger)


@instruction
def exp(_: Any, lanes: Any) -> Any:
    """Return e^x = 2^n·e^r in each lane, with n = round(x/ln 2) and e^r from its Taylor series.

    It is exactly 0 far below zero, before results become denormal and slow. x must not be large enough to overflow.
    """
    bits = lanes.dtype.bitwidth
    degree, mantissa, floor = (6, 23, -60.0) if bits == 32 else (12, 52, -660.0)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (x,) = args
        integers = ir.VectorType(ir.IntType(bits), LANES)

        def constant(value: float) -> Any:
            return x.type([value] * LANES)

        def multiply_add(left: Any, right: Any, addend: Any) -> Any:
            return builder.fadd(builder.fmul(left, right, flags=_FUSED), addend, flags=_FUSED)

        # Adding this rounds to an integer, and leaves n plus the exponent's bias in the lowest bits.
        rounder = constant(1.5 * 2**mantissa + 2 ** (bits - mantissa - 2) - 1)
        shifted = multiply_add(x, constant(1 / math.log(2)), rounder)
        n = builder.fsub(shifted, rounder, flags=_FUSED)
        r = multiply_add(n, constant(-math.log(2)), x)
        series = constant(1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = multiply_add(series, r, constant(1 / math.factorial(power)))
        scale = builder.bitcast(builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * LANES)), x.type)
        return builder.select(builder.fcmp_ordered("<", x, constant(floor)), constant(0.0), builder.fmul(series, scale))

    return lanes(lanes), emit
