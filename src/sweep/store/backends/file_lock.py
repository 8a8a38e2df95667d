"""A lock for machines that share only a file system. It needs an atomic rename, and neither `flock` nor equal clocks.

The lock is a folder that holds one other, its holder's. A rename onto it succeeds only while it is absent or empty.
The holder writes each file in its own folder first, so once a rival has removed that, it can change nothing.
"""

import errno
import json
import os
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from sweep.errors import require_unix
from sweep.store.backends.base import RENEWALS_PER_TERM, OccupiedError, lease_seconds

_CLAIM = "claim.lock"
_ATTEMPTS, _PAUSE = 40, 0.05
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ESTALE)  # the last on NFS, if another host deleted it
_LOST_RACE = (errno.ENOTEMPTY, errno.EEXIST, *_GONE)


class FileLock:
    def __init__(self, folder: Path, holder: str, store_name: str) -> None:
        require_unix()
        self.folder, self._holder, self._seconds = folder, holder, lease_seconds()
        self.own_folder, self._released = folder / uuid.uuid4().hex, threading.Event()
        folder.parent.mkdir(exist_ok=True)
        for attempts_left in reversed(range(_ATTEMPTS)):
            if rival := next(holders([folder], clear=True), None):
                raise OccupiedError(store_name, rival)
            try:
                self._acquire()
                break
            except OSError as error:  # a rival was first, and may have cleared our attempt away
                if error.errno not in _LOST_RACE:
                    raise
                winner = next(filter(None, (_claim(folder / name) for name in names_in(folder))), None)
                if winner or not attempts_left:
                    raise OccupiedError(store_name, winner.holder if winner else None) from error
            time.sleep(_PAUSE)
        threading.Thread(target=self._keep_renewing, name="sweep-lock", daemon=True).start()

    def _acquire(self) -> None:
        token = self.own_folder.name
        staging = self.folder.with_name(f"{token}.partial")
        try:
            (staging / token).mkdir(parents=True)
            self._file = (staging / token / _CLAIM).open("wb", buffering=0)
            try:
                machine = _machine(self._file) if _flock(self._file, "LOCK_EX") else None
                self._file.write(json.dumps([self._holder, machine, self._seconds]).encode())
                os.fsync(self._file.fileno())
                staging.rename(self.folder)
                (self.own_folder / _CLAIM).stat()
            except BaseException:
                self._file.close()
                raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _keep_renewing(self) -> None:
        while not self._released.wait(self._seconds / RENEWALS_PER_TERM):
            with suppress(OSError):  # the next write reports it
                os.utime(self.own_folder / _CLAIM)

    def confirm(self) -> None:
        try:
            (self.own_folder / _CLAIM).stat()
        except OSError as error:
            if error.errno not in _GONE:
                raise
            raise OSError("the store was moved or deleted during the run, or another writer took it over") from error

    def release(self) -> None:
        if not self._released.is_set():
            self._released.set()
            with suppress(OSError):
                self._file.close()  # first, since NFS keeps the name of an open file
            _remove(self.own_folder)


class _Claim(NamedTuple):
    holder: str
    seconds: float  # its term
    renewed: int  # by some clock; only a change counts
    is_alive: bool | None  # known at once on the holder's machine


def holders(locks: Iterable[Path], clear: bool = False) -> Iterator[str]:
    """The living holders of some locks, each as soon as it is seen to renew its claim.

    With `clear`, one that has stood still for its whole term loses its lock. Without, they get a few renewals' time.
    """
    folders = [lock / name for lock in locks for name in names_in(lock)]
    watched, since = {folder: _claim(folder) for folder in folders}, time.monotonic()
    while watched:
        waited = time.monotonic() - since
        for folder, first in list(watched.items()):
            now = _claim(folder)
            if now and first and (now.is_alive or (now.is_alive is None and now.renewed != first.renewed)):
                yield now.holder
            elif now and now.is_alive is None and waited < now.seconds * (1 if clear else 3 / RENEWALS_PER_TERM):
                continue
            elif clear:
                _remove(folder)
            del watched[folder]
        time.sleep(min(_PAUSE + waited / 2, 1) if watched else 0)  # hundreds may be watching


def _claim(folder: Path) -> _Claim | None:
    try:
        with (folder / _CLAIM).open("rb") as file:  # opening makes NFS ask the server
            holder, machine, seconds = json.load(file)
            is_free = _flock(file, "LOCK_SH") if machine == _machine(file) else None
            return _Claim(
                holder, seconds, os.fstat(file.fileno()).st_mtime_ns, None if is_free is None else not is_free
            )
    except ValueError:  # as in a copy that was cut short
        return None
    except OSError as error:
        if error.errno not in _GONE:
            raise
        return None


def flock_holder(path: Path) -> str | None:
    """Earlier versions of sweep lock one file, and write their name into it."""
    with suppress(OSError), path.open(errors="replace") as file:
        return file.read() if _flock(file, "LOCK_SH") is False else None
    return None


def names_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError as error:
        if error.errno not in _GONE:
            raise
        return []


def _remove(holders_folder: Path) -> None:
    shutil.rmtree(holders_folder, ignore_errors=True)
    with suppress(OSError):  # unless it has a new holder
        holders_folder.parent.rmdir()


def _machine(file: IO[Any]) -> str:
    """The same for processes that are sure to see each other's `flock` on a file."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return f"{boot.read_text().strip() if boot.exists() else socket.gethostname()} {os.fstat(file.fileno()).st_dev}"


def _flock(file: IO[Any], operation: str) -> bool | None:
    """False if another process holds the lock, and None if the system has no locks."""
    try:
        import fcntl  # which Windows lacks, where cubes are still read

        fcntl.flock(file, getattr(fcntl, operation) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except (OSError, ImportError):
        return None
    return True
