"""All that sweep takes from Numba's private names. It only saves time, and `jit` does without it if they change."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime.nrt import rtsys
from platformdirs import user_cache_path

_config: Any = numba.config
# Numba misses a change to a function that a kernel calls from another file, so the cache is
# named after all the sources together.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_cache = Path(_config.CACHE_DIR or user_cache_path("sweep"), "kernels", hashlib.sha256(_sources).hexdigest()[:16])


def speed_up(dispatcher: Any, options: dict[str, bool]) -> None:
    dispatcher._cache = _OptionalCache(dispatcher.py_func)  # type: ignore[no-untyped-call]  # as `cache=True` does
    known = dispatcher.targetdescr.options
    dispatcher.targetoptions.update({name: value for name, value in options.items() if hasattr(known, name)})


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
        """Numba's own would first import all that the compiler needs. Compiled code needs only the runtime."""
        with suppress(Exception):  # unpickling a damaged file can raise anything
            rtsys.initialize(context)
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)  # type: ignore[no-untyped-call]
        except Exception:
            # The index is damaged, or was written and now names a file that is absent or holds older code.
            with suppress(OSError, AttributeError):
                Path(self._cache_file._index_path).unlink()
