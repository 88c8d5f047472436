"""Short stretches of an array's row that compiled code holds in the processor's vector registers.

numba's own loops pass each partial sum through memory. With these, a sum over many rows stays in
registers, which is about three times as quick. They can be added, and multiplied by a number.
Nothing checks bounds, so they are for arrays from :func:`zeros` only.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_jitable, register_model

from .._arrays import Array

BYTES = 128 if binding.get_host_cpu_features().get("avx512f") else 64  # two registers, or more
CACHE_LINE = 64  # bytes: rows start on one, which is twice as quick
FUSED = ("contract",)  # a product and a sum may be one instruction

Typed = tuple[Any, Callable[..., Any]]  # a signature, and what writes its code
intrinsic: Callable[[Callable[..., Typed]], Any] = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, 8 * BYTES // lanes.dtype.bitwidth))


@intrinsic
def count(_: Any, array: Any) -> Typed:
    """How many of its numbers make one stretch."""

    def code(context: Any, _: Any, __: Any, ___: Any) -> Any:
        return context.get_constant(types.intp, 8 * BYTES // array.dtype.bitwidth)

    return types.intp(array), code


@register_jitable
def zeros(rows: int, columns: int, like: Array) -> Array:
    """With at least these columns, in whole stretches."""
    width = -(-columns // count(like)) * count(like)
    room = np.zeros(rows * width + count(like), like.dtype)
    first = (CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // like.itemsize
    return room[first : first + rows * width].reshape(rows, width)


def _pointer(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """To array[row, column], given those three."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    place = [context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kinds[0], array, place)
    return builder.bitcast(pointer, context.get_value_type(Lanes(kinds[0].dtype)).as_pointer())


@intrinsic
def nothing(_: Any, array: Any) -> Typed:
    """Zeros of an array's precision."""

    def code(context: Any, _: Any, signature: Any, __: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Lanes(array.dtype)(array), code


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Typed:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature.args, values), align=CACHE_LINE)

    return Lanes(array.dtype)(array, row, column), code


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Typed:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature.args, values)
        builder.store(values[3], pointer, align=CACHE_LINE)

    return types.void(array, row, column, lanes), code


@intrinsic
def _sum(_: Any, first: Any, second: Any) -> Typed:
    def code(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=FUSED)

    return first(first, second), code


@intrinsic
def _product(_: Any, number: Any, lanes: Any) -> Typed:
    def code(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind, index = values[1].type, ir.IntType(32)
        first = builder.insert_element(kind(None), values[0], index(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(index, kind.count)(None))
        return builder.fmul(repeated, values[1], flags=FUSED)

    return lanes(lanes.dtype, lanes), code


@overload(operator.add, strict=False)
@overload(operator.iadd, strict=False)
def _add(first: Any, second: Any) -> Any:
    return (lambda first, second: _sum(first, second)) if isinstance(first, Lanes) else None


@overload(operator.mul, strict=False)
def _multiply(number: Any, lanes: Any) -> Any:
    return (lambda number, lanes: _product(number, lanes)) if isinstance(lanes, Lanes) else None
