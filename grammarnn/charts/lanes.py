"""Eight doubles that compiled code adds and multiplies at once.

Rows of a chart are a few dozen numbers long, too short for the compiler's own vectoriser, whose
set-up then costs more than the loop. LLVM maps these operations to the widest registers there are.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from grammarnn.compiled import kernel

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


_operation: Any = intrinsic  # callers leave out the first argument, which type checkers cannot see


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="grammarnn.Lanes")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index:index + WIDTH]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(array, types.intp), emit


@_operation
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index:index + WIDTH] = value`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _LANES), emit


@_operation
def fill(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _LANES(types.float64), emit


@_operation
def times(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments)

    return _LANES(_LANES, _LANES), emit


@_operation
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _LANES(_LANES, _LANES, _LANES), emit


@_operation
def across(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, half = arguments[0], WIDTH // 2
        while half:
            turned = _INDICES([(lane + half) % WIDTH for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, turned))
            half //= 2
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(_LANES), emit


@kernel
def aligned(size: int) -> np.ndarray:
    """An uninitialised array in which no group of lanes straddles two cache lines."""
    memory = np.empty(size + WIDTH)
    skip = -np.int64(memory.ctypes.data // 8) % WIDTH
    return memory[skip : skip + size]
