"""Single machine instructions that Numba does not expose."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from maxent.kernels.jit import instruction


def address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, span: Any = None) -> Any:
    """Return the address of array[at]. When Numba checks bounds, so does this, for `span` elements."""
    view = context.make_array(array_type)(context, builder, array)
    if span is not None and context.enable_boundscheck:
        for index in (at, builder.add(at, builder.sub(span, span.type(1)))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.gep(view.data, [at])


@instruction
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching array[at] into the cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(address(context, builder, array, *args), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [pointer, *map(cgutils.int32_t, (0, 3, 1))])

    return types.none(array, types.int64), emit


@instruction
def read_word(_: Any, data: Any, at: Any) -> Any:
    """Return the eight bytes from data[at] as one integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, data, args[0], args[1], cgutils.intp_t(8))
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.int64), emit


@instruction
def write_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    """Store one integer in the eight bytes from data[at]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, data, args[0], args[1], cgutils.intp_t(8))
        builder.store(args[2], builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.none(data, types.int64, types.uint64), emit


@instruction
def folded_product(_: Any, left: Any, right: Any) -> Any:
    """Return the two halves of a 128-bit product, combined by exclusive or."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(value, wide) for value in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), narrow)

    return types.uint64(types.uint64, types.uint64), emit


@instruction
def choose(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Return `yes if condition else no` for integers, without the branch that a processor would mispredict."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@instruction
def trailing_zeros(_: Any, word: Any) -> Any:
    """Return the position of the lowest bit that is set, in an integer that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.uint64), emit


@instruction
def leading_zeros(_: Any, word: Any) -> Any:
    """Return how many bits lie above the highest that is set, in an integer that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctlz(args[0], cgutils.true_bit)

    return types.uint64(types.uint64), emit


@instruction
def matches(_: Any, words: Any, at: Any, wanted: Any, ignored: Any) -> Any:
    """Return a bit for each of the eight uint64 from words[at], which is set if that is 0 or matches `wanted`.

    The bits of `ignored`, which are the lowest, need not match.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.VectorType(ir.IntType(64), 8)

        def copies(word: Any) -> Any:
            first = builder.insert_element(shape(None), word, cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, 8)(None))

        pointer = address(context, builder, words, args[0], args[1], cgutils.intp_t(8))
        held = builder.load(builder.bitcast(pointer, shape.as_pointer()), align=8)
        is_wanted = builder.icmp_unsigned("<=", builder.xor(held, copies(args[2])), copies(args[3]))
        found = builder.or_(is_wanted, builder.icmp_unsigned("==", held, shape(None)))
        return builder.zext(builder.bitcast(found, ir.IntType(8)), ir.IntType(64))

    return types.uint64(words, types.int64, types.uint64, types.uint64), emit
