"""Eight doubles or sixteen singles as one value in a kernel, with `+`, `-` and `*`. A number may come before these.

The compiler's own vectors suit long loops. Over a few hundred patients it spends most of its time entering and leaving
them, and it never keeps a block of sums in registers. It splits these to suit any processor. No bounds are checked, so
arrays are `padded`.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from spanflow.arrays import Array
from spanflow.jit import inner

Vector = Any
_CACHE_LINE = 64
# Of a vector of doubles.
WIDTH = 8
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        super().__init__(f"vector of {number}")
        self.number = number
        self.width = 8 * _CACHE_LINE // number.bitwidth


@register_model(_VectorType)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: _VectorType) -> Any:
    return models.PrimitiveModel(
        manager, kind, ir.VectorType(manager[kind.number].get_value_type(), kind.width)
    )


@inner
def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@inner
def aligned(rows: int, columns: int) -> Array:
    """Zeros that start where a line of the cache does, as a vector that straddles two takes twice as long."""
    room = np.zeros(rows * columns + WIDTH)
    start = (_CACHE_LINE - np.int64(room.ctypes.data) % _CACHE_LINE) // room.itemsize
    return room[start : start + rows * columns].reshape(rows, columns)


def _pointer(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    kind, place = signature.args[:2]
    assert kind.layout == "C"
    indices = cgutils.unpack_tuple(builder, given[1]) if isinstance(place, types.BaseTuple) else [given[1]]
    array = context.make_array(kind)(context, builder, given[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(first, context.get_value_type(_VectorType(kind.dtype)).as_pointer())


def _width_of(_: Any, array: Any) -> Any:
    width = _VectorType(array.dtype).width
    return types.intp(array), lambda context, builder, signature, given: context.get_constant(
        types.intp, width
    )


def _load(_: Any, array: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, given), align=4)

    return _VectorType(array.dtype)(array, place), code


def _store(_: Any, array: Any, place: Any, values: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _pointer(context, builder, signature, given), align=4)

    return types.none(array, place, _VectorType(array.dtype)), code


def _repeated(_: Any, number: Any, like: Any) -> Any:
    kind = like if isinstance(like, _VectorType) else _VectorType(like.dtype)

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(context.get_value_type(kind)(ir.Undefined), given[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, kind.width)(None))

    return kind(kind.number, like), code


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


# A place is the index of a vector's first number, in an array in C's order.
width_of = cast(Callable[[Array], int], intrinsic(_width_of))
load = cast(Callable[[Array, int | tuple[int, int]], Vector], intrinsic(_load))
store = cast(Callable[[Array, int | tuple[int, int], Vector], None], intrinsic(_store))
# The number throughout a vector, in the precision of that array or vector.
repeated = cast(Callable[[float, Any], Vector], intrinsic(_repeated))
total = cast(Callable[[Vector], float], intrinsic(_total))
any_above = cast(Callable[[Vector, Vector], bool], intrinsic(_any_above))


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            return getattr(builder, instruction)(*given, flags=("contract",))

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
