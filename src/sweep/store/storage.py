"""Where a cube's bytes live."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sweep.errors import InputError
from sweep.store.backends.base import Backend
from sweep.store.backends.folder import Folder

StoreLike = str | os.PathLike[str]
Document = dict[str, Any]
T = TypeVar("T")
U = TypeVar("U")


class UnreadableError(InputError):
    """The store gave no answer, which says nothing about what it holds."""

    def __init__(self, store_name: str, reason: str) -> None:
        super().__init__(store_name, reason)
        self.store_name, self.reason = store_name, reason

    def __str__(self) -> str:
        return f"Cannot read the store {self.store_name}: {self.reason}."


class Storage:
    """Reads a store. Only the Writer and a copy go past this, to `backend`."""

    def __init__(self, location: StoreLike, backend: Backend | None = None) -> None:
        self.name = os.fspath(location)
        self.backend = backend or _backend(self.name)

    def is_vacant(self) -> bool:
        with self.reading():
            return self.backend.is_vacant()

    def read(self, key: str) -> bytes | None:
        with self.reading():
            return self.backend.read(key)

    def keys(self, folder: str) -> set[str]:
        with self.reading():
            return self.backend.keys(folder)

    def all_keys(self) -> set[str]:
        with self.reading():
            return self.backend.all_keys()

    def holder(self) -> str | None:
        with self.reading():
            return self.backend.holder()

    def each(self, action: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """For work on independent files, most of which is waiting. Nothing is still running when it raises."""
        listed = list(items)
        if len(listed) < 2:
            return [action(item) for item in listed]
        with ThreadPoolExecutor(self.backend.n_threads) as pool:
            return list(pool.map(action, listed))

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnreadableError(self.name, reason_of(error)) from error


def reason_of(error: OSError) -> str:
    return error.strerror or str(error)


def local_path(store: StoreLike) -> Path | None:
    """Absolute, with its links as they are. None for an address."""
    name = os.fspath(store)
    return None if "://" in name else Path(os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111


def _backend(name: str) -> Backend:
    if name.lower().startswith("s3://"):
        try:
            from sweep.store.backends.s3 import S3Prefix
        except ImportError as error:
            raise InputError("A store on S3 needs the extra `s3`: pip install 'sweep-cube[s3]'.") from error
        return S3Prefix(name)
    if name.lower().startswith("s3:/"):
        raise InputError("An S3 store starts with s3://. Give it as text, since a Path drops one of the slashes.")
    if scheme := re.match(r"[\w+.:-]+://", name):
        raise InputError(f"A store cannot be at {scheme[0]}. Give the path of a folder, or s3://bucket/prefix.")
    return Folder(name)
