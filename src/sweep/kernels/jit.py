"""The one place where Numba is configured."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

Compilable = TypeVar("Compilable", bound=Callable[..., Any])


def kernel(function: Compilable) -> Compilable:
    return _compiled(function)


def inner(function: Compilable) -> Compilable:
    """A kernel that makes no array. It counts no references, which in a hot loop costs more than the arithmetic."""
    return _compiled(function, _nrt=False, forceinline=True)


def part(function: Compilable) -> Compilable:
    """An `inner` kernel that Python must not call. Unpacking long tuples for Python would take long to compile."""
    return _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _compiled(function: Compilable, **private_options: bool) -> Compilable:
    """Without fast-math, whose reordering would make ties depend on the processor."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(ImportError, AttributeError, TypeError):  # a Numba with other insides gives the same results, later
        from sweep.kernels.numba_internals import speed_up

        speed_up(dispatcher, private_options)
    return cast(Compilable, dispatcher)


def _trailing_zeros(typing_context: Any, bits: Any) -> Any:
    def instruction(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))  # defined for 0 too

    return bits(bits), instruction


trailing_zeros = cast(Callable[[Any], int], intrinsic(_trailing_zeros))
