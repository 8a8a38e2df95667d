"""One writer for a folder. The operating system frees the lock of a process that dies."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

from sweep.errors import require_unix
from sweep.store.backends.base import occupied, this_process

_ENOTSUPP = 524  # internal to Linux, so `errno` has no name for it, but Cray's DVS passes it on
_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, _ENOTSUPP)
_NO_LOCKS = (
    "its file system has no locks (flock), so a second writer could not be kept out; "
    "put the store on another file system, or on S3"
)


class FileLock:
    def __init__(self, path: Path, store_name: str) -> None:
        require_unix()
        path.parent.mkdir(exist_ok=True)
        self._path, self._file = path, path.open("a+b", buffering=0)
        try:
            self._acquire(store_name)
        except BaseException:
            self._file.close()
            raise

    def _acquire(self, store_name: str) -> None:
        # A reader that asks who is writing holds the lock for an instant.
        for _ in range(10):
            if _flock(self._file, "LOCK_EX"):
                self._file.truncate(0)
                self._file.write(this_process().encode())
                return
            time.sleep(0.05)
        raise occupied(store_name, holder(self._path))

    def confirm(self) -> None:
        """A lock follows its file, so it says nothing about another cube that has taken this path."""
        try:
            if not self._file.closed and os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                return
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ESTALE):  # the latter on NFS, if another host deleted it
                raise
        raise OSError("the store or its lock file was moved or deleted during the run")

    def release(self) -> None:
        if not self._file.closed:
            with self._file, suppress(OSError):
                self._file.truncate(0)
                # Closing alone would leave the lock with any forked child.
                _flock(self._file, "LOCK_UN")


def holder(path: Path) -> str | None:
    try:
        with path.open(errors="replace") as file:
            return None if _flock(file, "LOCK_SH") else file.read()
    except (OSError, ImportError):
        return None


def _flock(file: IO[Any], operation: Literal["LOCK_EX", "LOCK_SH", "LOCK_UN"]) -> bool:
    """False if another process holds the lock."""
    import fcntl  # which Windows lacks, where cubes are still read

    try:
        fcntl.flock(file, getattr(fcntl, operation) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno in _UNSUPPORTED:
            raise OSError(_NO_LOCKS) from error
        raise
    return True
