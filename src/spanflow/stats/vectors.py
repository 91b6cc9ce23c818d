"""Eight doubles as one value in a kernel, with `+`, `-` and `*`, also by a number.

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
WIDTH = 8
_CACHE_LINE = 64
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("eight doubles")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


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
    assert (kind.dtype, kind.layout) == (types.float64, "C")
    indices = cgutils.unpack_tuple(builder, given[1]) if isinstance(place, types.BaseTuple) else [given[1]]
    first = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, given[0]), indices
    )
    return builder.bitcast(first, _DOUBLES.as_pointer())


def _load(_: Any, array: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, given), align=8)

    return _VECTOR(array, place), code


def _store(_: Any, array: Any, place: Any, values: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _pointer(context, builder, signature, given), align=8)

    return types.none(array, place, _VECTOR), code


def _repeated(_: Any, number: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_DOUBLES(ir.Undefined), given[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))

    return _VECTOR(types.float64), code


def _total(_: Any, values: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        sums = given[0]
        for half in (4, 2, 1):
            partners = ir.VectorType(_INDEX, WIDTH)([lane ^ half for lane in range(WIDTH)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_VECTOR), code


def _any_above(_: Any, values: Any, bars: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *given), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_VECTOR, _VECTOR), code


# A place is the index of the first of the eight, in an array of doubles in C's order.
load = cast(Callable[[Array, int | tuple[int, int]], Vector], intrinsic(_load))
store = cast(Callable[[Array, int | tuple[int, int], Vector], None], intrinsic(_store))
repeated = cast(Callable[[float], Vector], intrinsic(_repeated))
total = cast(Callable[[Vector], float], intrinsic(_total))
any_above = cast(Callable[[Vector, Vector], bool], intrinsic(_any_above))


def _define(symbols: tuple[Any, ...], instruction: str) -> None:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            return getattr(builder, instruction)(*given, flags=("contract",))

        return _VECTOR(_VECTOR, _VECTOR), code

    apply = intrinsic(typed)

    def choose(a: Any, b: Any) -> Any:
        if a == b == _VECTOR:
            return lambda a, b: apply(a, b)
        if (a, b) == (types.float64, _VECTOR):
            return lambda a, b: apply(repeated(a), b)
        return None

    for symbol in symbols:
        overload(symbol, strict=False)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul,), "fmul")
