"""Several numbers as one value in a kernel, with `+`, `-` and `*`. A number may come before these.

The compiler's own vectors suit long loops. Over a few hundred patients it spends most of its time entering and leaving
them, and it never keeps a block of sums in registers. It splits these to suit any processor, and may fuse a product with
a sum but reorders nothing, so a lane's result is the same whatever the width. No bounds are checked, so arrays are `padded`.

A vector from an array is a line of the cache: eight doubles or sixteen singles. One from an `address` is `LANES` singles.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from spanflow.arrays import Array
from spanflow.jit import inner

Vector = Any
# An array in C's order or an `address`, and the index in it of a vector's first number.
Memory = Array | int
Place = int | tuple[int, int]

_CACHE_LINE = 64
# The doubles in a line of the cache, and the singles.
WIDTH = 8
LINE = 16
# Two registers of singles. The processor's features are also part of the key to numba's cache.
MOST_LANES = 32
LANES = MOST_LANES if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else MOST_LANES // 2

_INDEX = cgutils.int32_t
# numba would give an operation without flags the kernel's, which allow reordering.
_IN_ORDER = ("contract",)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, width: int) -> None:
        super().__init__(f"vector of {width} {number}")
        self.number = number
        self.width = width


@register_model(_VectorType)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: _VectorType) -> Any:
    number = manager[kind.number].get_value_type()
    return models.PrimitiveModel(manager, kind, ir.VectorType(number, kind.width))


@inner
def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@inner
def aligned(count: int, number: Any) -> Array:
    """Zeros that start where a line of the cache does, as a vector that straddles two takes twice as long."""
    room = np.zeros(count + _CACHE_LINE, number)
    start = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[start : start + count]


def address(array: Array) -> int:
    """Of singles in one piece. Kernels may take these, since passing arrays on costs a count each time."""
    assert array.dtype == np.float32
    assert array.flags.c_contiguous
    return int(array.ctypes.data)


def _kind_of(like: Any) -> _VectorType:
    if isinstance(like, types.Array):
        return _VectorType(like.dtype, 8 * _CACHE_LINE // like.dtype.bitwidth)
    return like if isinstance(like, _VectorType) else _VectorType(types.float32, LANES)


def _pointer(context: Any, builder: Any, signature: Any, given: Any, target: Any) -> Any:
    """To a `target` at the memory and the place that are the first two arguments."""
    memory, place = signature.args[:2]
    if isinstance(place, types.BaseTuple):
        indices = cgutils.unpack_tuple(builder, given[1])
    else:
        indices = [context.cast(builder, given[1], place, types.intp)]
    if isinstance(memory, types.Array):
        assert memory.layout == "C"
        array = context.make_array(memory)(context, builder, given[0])
        first = cgutils.get_item_pointer(context, builder, memory, array, indices)
    else:
        first = builder.gep(builder.inttoptr(given[0], ir.FloatType().as_pointer()), indices)
    return builder.bitcast(first, context.get_value_type(target).as_pointer())


def _spread(builder: Any, number: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, width)(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, width)(None))


def _width_of(_: Any, array: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return context.get_constant(types.intp, _kind_of(array).width)

    return types.intp(array), code


def _load(_: Any, memory: Any, place: Any) -> Any:
    kind = _kind_of(memory)

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, given, kind), align=4)

    return kind(memory, place), code


def _store(_: Any, memory: Any, place: Any, values: Any) -> Any:
    kind = _kind_of(memory)

    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _pointer(context, builder, signature, given, kind), align=4)

    return types.none(memory, place, kind), code


def _prefetch(_: Any, memory: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        pointer = _pointer(context, builder, signature, given, types.int8)
        options = [_INDEX(option) for option in (0, 2, 1)]  # to read, to the second cache, as data
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *[_INDEX] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(function, [pointer, *options])

    return types.none(memory, place), code


def _repeated(_: Any, number: Any, like: Any) -> Any:
    kind = _kind_of(like)

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _spread(builder, given[0], kind.width)

    return kind(kind.number, like), code


def _repeated_from(_: Any, memory: Any, place: Any) -> Any:
    kind = _kind_of(memory)

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        number = builder.load(_pointer(context, builder, signature, given, kind.number))
        return _spread(builder, number, kind.width)

    return kind(memory, place), code


def _full(_: Any, number: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _spread(builder, given[0], LANES)

    return _VectorType(types.float32, LANES)(types.float32), code


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = given[0].type
        name = f"llvm.fmuladd.v{a.width}f{a.number.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name)
        return builder.call(function, given)

    return a(a, a, a), code


def _larger(_: Any, a: Any, b: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *given, flags=_IN_ORDER), *given)

    return a(a, a), code


def _total(_: Any, values: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        sums = given[0]
        half = values.width
        while half := half // 2:
            partners = ir.VectorType(_INDEX, values.width)([lane ^ half for lane in range(values.width)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return context.cast(builder, builder.extract_element(sums, _INDEX(0)), values.number, types.float64)

    return types.float64(values), code


def _any_above(_: Any, values: Any, bars: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *given), ir.IntType(values.width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(values, values), code


width_of = cast(Callable[[Array], int], intrinsic(_width_of))
load = cast(Callable[[Memory, Place], Vector], intrinsic(_load))
store = cast(Callable[[Memory, Place, Vector], None], intrinsic(_store))
# Only a hint, so any place will do.
prefetch = cast(Callable[[Memory, Place], None], intrinsic(_prefetch))
# One number in every lane: of a vector like that array's or vector's, of one from that place, and of `LANES` singles.
repeated = cast(Callable[[float, Any], Vector], intrinsic(_repeated))
repeated_from = cast(Callable[[Memory, Place], Vector], intrinsic(_repeated_from))
full = cast(Callable[[float], Vector], intrinsic(_full))
# Unlike `a * b + c`, it leaves the compiler no choice of what to fuse.
multiply_add = cast(Callable[[Vector, Vector, Vector], Vector], intrinsic(_multiply_add))
larger = cast(Callable[[Vector, Vector], Vector], intrinsic(_larger))
total = cast(Callable[[Vector], float], intrinsic(_total))
any_above = cast(Callable[[Vector, Vector], bool], intrinsic(_any_above))


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            return getattr(builder, instruction)(*given, flags=_IN_ORDER)

        return b(b, b), code

    apply = intrinsic(typed)

    def choose(a: Any, b: Any) -> Any:
        if not isinstance(b, _VectorType):
            return None
        return (lambda a, b: apply(a, b)) if a == b else (lambda a, b: apply(repeated(a, b), b))

    for symbol in symbols:
        overload(symbol, strict=False)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul,), "fmul")
