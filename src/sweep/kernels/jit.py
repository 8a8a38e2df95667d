"""The one place where Numba is configured."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.cpython.unsafe import numbers
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

trailing_zeros = cast(Callable[[Any], int], numbers.trailing_zeros)

_config: Any = numba.config
# Numba misses a change to a function that a kernel calls from another file, so the cache is
# named after all the sources together.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_cache = Path(_config.CACHE_DIR or user_cache_path("sweep"), "kernels", hashlib.sha256(_sources).hexdigest()[:16])


def kernel(function: Function) -> Function:
    return _compiled(function)


def inner(function: Function) -> Function:
    """A kernel that makes no array. It counts no references, which in a hot loop costs more than the arithmetic."""
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **options: Any) -> Function:
    """Without fast-math, whose reordering would make ties depend on the processor."""
    users_setting, _config.CACHE_DIR = _config.CACHE_DIR, str(_cache)
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        _config.CACHE_DIR = users_setting
