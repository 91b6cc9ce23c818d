"""Two vector registers of single-precision numbers as one value in a kernel, with `+` and `-`.

The compiler keeps a block of sums in registers only if it is told of vectors. It splits these to suit any processor,
and since it may not reorder their arithmetic, the result is the same whatever their width. No bounds are checked.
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

Lanes = Any
MOST_LANES = 32
LINE = 16  # numbers in a line of the processor's cache
# The processor's features are also part of the key to numba's cache.
LANES = MOST_LANES if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else MOST_LANES // 2

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_AS_WRITTEN = ("nsz",)  # numba would give an operation without flags the kernel's, which allow reordering


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(count: int) -> Array:
    """Room for that many numbers, starting where a line of the processor's cache does."""
    room = np.empty(count + LINE, np.float32)
    start = -room.ctypes.data // 4 % LINE
    return room[start : start + count]


def address(array: Array) -> int:
    """Of single-precision numbers in one piece. Kernels take these, since passing arrays on costs a count each time."""
    assert array.dtype == np.float32
    assert array.flags.c_contiguous
    return int(array.ctypes.data)


def _pointer(builder: Any, start: Any, place: Any) -> Any:
    return builder.gep(builder.inttoptr(start, ir.FloatType().as_pointer()), [place])


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _load(_: Any, start: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(builder.bitcast(_pointer(builder, *given), _VECTOR.as_pointer()), align=4)

    return _LANES(types.intp, types.intp), code


def _store(_: Any, start: Any, place: Any, values: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], builder.bitcast(_pointer(builder, *given[:2]), _VECTOR.as_pointer()), align=4)

    return types.none(types.intp, types.intp, _LANES), code


def _prefetch(_: Any, start: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        pointer = builder.bitcast(_pointer(builder, *given), cgutils.voidptr_t)
        options = [cgutils.int32_t(option) for option in (0, 2, 1)]  # to read, to the second cache, as data
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *[cgutils.int32_t] * 3])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), [pointer, *options]
        )

    return types.none(types.intp, types.intp), code


def _repeated(_: Any, start: Any, place: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _spread(builder, builder.load(_pointer(builder, *given)))

    return _LANES(types.intp, types.intp), code


def _full(_: Any, number: Any) -> Any:
    return _LANES(types.float32), lambda context, builder, signature, given: _spread(builder, *given)


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), given
        )

    return _LANES(_LANES, _LANES, _LANES), code


def _of_two(build: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, given: build(builder, *given)

    return intrinsic(typed)


def _as_operator(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _of_two(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_AS_WRITTEN))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_as_operator(operator.add, "fadd")
_as_operator(operator.sub, "fsub")

# A `start` is an `address`, and a `place` counts numbers from there.
load = cast(Callable[[int, int], Lanes], intrinsic(_load))
store = cast(Callable[[int, int, Lanes], None], intrinsic(_store))
prefetch = cast(Callable[[int, int], None], intrinsic(_prefetch))  # only a hint, so any place will do
repeated = cast(
    Callable[[int, int], Lanes], intrinsic(_repeated)
)  # the one number at that place, in every lane
full = cast(Callable[[float], Lanes], intrinsic(_full))
multiply_add = cast(Callable[[Lanes, Lanes, Lanes], Lanes], intrinsic(_multiply_add))
larger = cast(
    Callable[[Lanes, Lanes], Lanes],
    _of_two(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b, flags=_AS_WRITTEN), a, b)),
)
