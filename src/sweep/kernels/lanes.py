"""`LANES` numbers that kernels compute with as one, in vector registers of whatever width the processor has.

Each lane is rounded as a lone number would be. They take +, -, *, /, `abs`, `min` and `max`, also with a float, and
comparisons give 1 or 0.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sweep.arrays import Floats

LANES = 32
Lanes = Any
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic  # callers give no typing context
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Any, instruction: Callable[..., Any]) -> None:
    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return instruction(builder, *(_spread(builder, value) for value in values))

    def result(first: Any, second: Any = None) -> Any:
        return _lanes if _lanes in (first, second) else None

    type_callable(function)(lambda context: result)
    for kinds in [(_lanes,), (_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]:
        lower_builtin(function, *kinds)(lowered)


def _magnitude(builder: Any, values: Any) -> Any:
    function = builder.module.declare_intrinsic(f"llvm.fabs.v{LANES}f64", fnty=ir.FunctionType(_VECTOR, [_VECTOR]))
    return builder.call(function, [values])


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.eq, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("==", a, b), _VECTOR))
_define(operator.ne, lambda builder, a, b: builder.uitofp(builder.fcmp_unordered("!=", a, b), _VECTOR))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(abs, _magnitude)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


@_intrinsic
def filled(typing_context: Any, value: Any) -> Any:
    return _lanes(types.float64), lambda context, builder, signature, values: _spread(builder, values[0])


@_intrinsic
def load(typing_context: Any, floats: Any, start: Any) -> Any:
    """From a contiguous array, as if it were flat. Nothing checks its end."""

    def instruction(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, values), align=4)
        return builder.fpext(loaded, _VECTOR) if floats.dtype == types.float32 else loaded

    return _lanes(floats, types.int64), instruction


@_intrinsic
def store(typing_context: Any, floats: Any, start: Any, lanes: Any) -> Any:
    def instruction(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(floats, types.int64, _lanes), instruction


@_intrinsic
def not_above(typing_context: Any, lanes: Any, limits: Any) -> Any:
    """A bit for each lane."""

    def instruction(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.fcmp_unordered("<=", values[0], values[1])
        return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes, _lanes), instruction


def aligned(n: int) -> Floats:
    """Zeros of shape (n, LANES) that begin with a cache line, which halves the time to load them."""
    values = np.zeros(n * LANES + 8)
    return values[-values.ctypes.data % 64 // 8 :][: n * LANES].reshape(n, LANES)
