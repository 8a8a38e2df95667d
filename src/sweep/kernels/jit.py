"""The one place where Numba is configured."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.cpython.unsafe import numbers
from platformdirs import user_cache_path

Compilable = TypeVar("Compilable", bound=Callable[..., Any])

trailing_zeros = cast(Callable[[Any], int], numbers.trailing_zeros)

_config: Any = numba.config
# Numba misses a change to a function that a kernel calls from another file, so the cache is
# named after all the sources together.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_cache = Path(_config.CACHE_DIR or user_cache_path("sweep"), "kernels", hashlib.sha256(_sources).hexdigest()[:16])


def kernel(function: Compilable) -> Compilable:
    return _compiled(function)


def inner(function: Compilable) -> Compilable:
    """A kernel that makes no array. It counts no references, which in a hot loop costs more than the arithmetic."""
    return _compiled(function, _nrt=False, forceinline=True)


def part(function: Compilable) -> Compilable:
    """An `inner` kernel that Python must not call. Unpacking long tuples for Python would take long to compile."""
    return _compiled(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _compiled(function: Compilable, **options: Any) -> Compilable:
    """Without fast-math, whose reordering would make ties depend on the processor."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # What `cache=True` does, with another class.
    dispatcher._cache = _OptionalCache(function)  # type: ignore[no-untyped-call]
    return cast(Compilable, dispatcher)


class _Locator(caching._SourceFileBackedLocatorMixin, caching._CacheLocator):
    """Always our folder. Numba would pass over one that is read-only, even if it holds the kernels."""

    def __init__(self, function: Any, file: str) -> None:
        self._py_file, self._lineno = file, function.__code__.co_firstlineno

    def get_cache_path(self) -> str:
        return str(_cache / self.get_suitable_cache_subpath(self._py_file))  # type: ignore[no-untyped-call]

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _OptionalCache(caching.FunctionCache):
    """A cache that is full, read-only or damaged costs the time to compile, and nothing else."""

    _impl_class = _CacheFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # unpickling a damaged file can raise anything
            return super().load_overload(signature, context)  # type: ignore[no-untyped-call]
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)  # type: ignore[no-untyped-call]
        except Exception:
            # The index is damaged, or was written and now names a file that is absent or holds older code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()
