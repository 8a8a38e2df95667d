"""Where a cube's bytes live."""

import asyncio
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zarr
from zarr.abc.store import Store
from zarr.core.buffer import Buffer, default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import LocalStore, StorePath

from sweep.errors import InputError

StoreLike = str | os.PathLike[str]
Document = dict[str, Any]
PARTIAL = ".partial"


def replace_file(path: Path, content: bytes) -> None:
    """Atomically, and flushed first: Zarr's own writes can come out empty after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _DurableStore(LocalStore):
    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(self.set_sync, key, value)

    def set_sync(self, key: str, value: Buffer) -> None:
        replace_file(self.root / key, value.to_bytes())


class Storage:
    def __init__(self, location: StoreLike, writable: bool = False) -> None:
        self.name = os.fspath(location)
        if "://" in self.name:
            raise InputError(f"The store {self.name!r} is a URL; give the path of a folder.")
        self.folder = Path(location).expanduser().resolve()
        self.store: Store = _DurableStore(self.folder, read_only=not writable)

    def is_vacant(self) -> bool:
        return not self.folder.exists() or (self.folder.is_dir() and not any(self.folder.iterdir()))

    def read(self, key: str) -> bytes | None:
        if not self.folder.is_dir():
            return None
        with self._reading():
            content = sync(self.store.get(key, default_buffer_prototype()))
        return None if content is None else content.to_bytes()

    def write(self, key: str, content: bytes) -> None:
        sync(self.store.set(key, default_buffer_prototype().buffer.from_bytes(content)))

    def delete(self, key: str) -> None:
        sync(self.store.delete(key))

    def keys(self, prefix: str) -> set[str]:
        async def listed() -> set[str]:
            return {key async for key in self.store.list_prefix(f"{prefix}/")}

        with self._reading():
            return sync(listed())

    def array(self, path: str, document: Document) -> "zarr.Array[Any]":
        """The array as `document` describes it, whatever its own metadata file says."""
        metadata: Any = document
        # All-NaN chunks are written too, so that a missing chunk is always damage.
        return zarr.Array(zarr.AsyncArray(metadata, StorePath(self.store, path), {"write_empty_chunks": True}))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot read the store {self.name}: {error}.") from error
