"""A cube in a folder."""

import errno
import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sweep.errors import require_unix
from sweep.store.backends import file_lock
from sweep.store.backends.base import LOCK, ROOT, OccupiedError, this_process

WRITER = "status/writer"  # the folder that is the cube's lock
_ANY_PARTIAL = "[0-9a-f]" * 32 + ".partial"
_READ_ATTEMPTS = 5
_NO_FULL_SYNC = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)


class Folder:
    n_threads = 4

    def __init__(self, name: str, role: str = "", lock: str = WRITER) -> None:
        """A rival is told the `role` of the process that holds the `lock`."""
        self._name, self._role, self._lock_key = name, role, lock
        self._path = Path(name).expanduser().resolve()
        self.address = f"{str(self._path).rstrip('/')}/"
        self._lock: file_lock.FileLock | None = None
        self._unsynced: set[Path] = set()

    def is_vacant(self) -> bool:
        """Absent, or empty but for what an unfinished creation leaves."""
        if not self._path.is_dir():
            return not self._path.exists()
        status = (self._path / WRITER).parent
        entries = [entry for path in self._path.iterdir() for entry in (_inside(path) if path == status else [path])]
        return all(entry in (self._path / WRITER, self._path / LOCK) or entry.match(_ANY_PARTIAL) for entry in entries)

    def read(self, key: str) -> bytes | None:
        path = self._path / key
        with suppress(OSError):
            os.close(os.open(path.parent, os.O_RDONLY))  # until this, NFS may go by what it remembers of the name
        try:
            return _read_file(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def keys(self, folder: str) -> set[str]:
        return {f"{folder}/{name}" for name in file_lock.names_in(self._path / folder)}

    def all_keys(self) -> set[str]:
        def below(folder: Path) -> list[Path]:
            entries = (folder / name for name in file_lock.names_in(folder) if folder != self._path / WRITER)
            return [path for entry in entries for path in (below(entry) if entry.is_dir() else [entry])]

        return {path.relative_to(self._path).as_posix() for path in below(self._path)}

    def holder(self) -> str | None:
        return next(self.holders([WRITER]), None) or file_lock.flock_holder(self._path / LOCK)

    def holders(self, locks: Iterable[str], clear: bool = False) -> Iterator[str]:
        return file_lock.holders([self._path / key for key in locks], clear)

    def create(self, root: bytes) -> None:
        require_unix()
        if self._path.exists():
            self._create_in_place(root)
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        staging = self._path.with_name(f".{self._path.name}.{uuid.uuid4().hex}.partial")
        try:
            staging.mkdir()
            _replace_file(staging / ROOT, root, staging)
            _sync_folder(staging)
            staging.rename(self._path)
            _sync_folder(self._path.parent)
        except OSError:
            if self.is_vacant():
                raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _create_in_place(self, root: bytes) -> None:
        """A folder that the user made may be a mount point or have permissions of its own, so it is kept."""
        self.lock()
        try:
            if self.is_vacant():
                self.write(ROOT, root)
                self.flush()
        finally:
            self.unlock()

    def lock(self) -> None:
        if holder := file_lock.flock_holder(self._path / LOCK):
            raise OccupiedError(self._name, holder)
        self.unlock()
        holder = f"{self._role}, {this_process()}" if self._role else this_process()
        self._lock = file_lock.FileLock(self._path / self._lock_key, holder, self._name)
        if self._lock_key == WRITER:
            self._remove_attempts(self._lock.own_folder)

    def _remove_attempts(self, own_folder: Path) -> None:
        """What others have left who tried to take a lock or create the store. One who is at it now tries again."""
        with suppress(OSError):
            for staging in self._path.parent.glob(f".{glob.escape(self._path.name)}.{_ANY_PARTIAL}"):
                shutil.rmtree(staging, ignore_errors=True)
            for staging in filter(Path.is_dir, (self._path / WRITER).parent.glob(_ANY_PARTIAL)):
                staging.rename(own_folder / staging.name)  # in one step, as it may be about to become a shard's lock

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()

    def write(self, key: str, content: bytes) -> None:
        assert self._lock
        self.confirm()
        path = self._path / key
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._unsynced.update(self._path / parent for parent in Path(key).parents)
        _replace_file(path, content, self._lock.own_folder)
        self._unsynced.add(path.parent)

    def remove(self, keys: Iterable[str], prune: bool = True) -> None:
        self.confirm()
        for key in keys:
            (self._path / key).unlink(missing_ok=True)
            self._unsynced.update(self._path / parent for parent in Path(key).parents)
        for folder, _, _ in os.walk(self._path, topdown=False) if prune else ():
            with suppress(OSError):  # unless it is empty
                Path(folder).rmdir()
        self._unsynced = {folder for folder in self._unsynced if folder.is_dir()}

    def post(self, key: str, content: bytes | None) -> None:
        path = self._path / key
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.with_suffix(".new").write_bytes(content)
            path.with_suffix(".new").replace(path)

    def flush(self) -> None:
        # Otherwise a power cut could keep a later rename and lose an earlier one.
        while self._unsynced:
            _sync_folder(self._unsynced.pop())

    def confirm(self) -> None:
        assert self._lock
        self._lock.confirm()


def _inside(path: Path) -> list[Path]:
    return list(path.iterdir()) if path.is_dir() else [path]


def _read_file(path: Path) -> bytes:
    """On NFS an open file goes stale when another host replaces it. Opening it again finds the new one."""
    for _ in range(_READ_ATTEMPTS - 1):
        try:
            return path.read_bytes()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
    return path.read_bytes()


def _replace_file(path: Path, content: bytes, scratch: Path) -> None:
    """Atomically, and flushed first: a file that is only renamed can come out empty after a power cut."""
    partial = scratch / f"{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            _sync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def _sync_folder(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder, and a parent may be closed to reading.
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP, errno.EACCES):
            raise


def _sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves the bytes in the drive's cache, from where they reach the disk in any order."""
    import fcntl

    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
        except OSError as error:
            if error.errno not in _NO_FULL_SYNC:  # as on a network share
                raise
        else:
            return
    os.fsync(descriptor)
