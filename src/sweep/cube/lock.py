"""One writer at a time. The operating system frees the lock of a process that dies."""

import fcntl
import os
import socket
import time
from pathlib import Path

from sweep.errors import InputError

# Inside an array's folder, where Zarr does not look for members of the group.
LOCK = "status/writer.lock"


def this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


class FileLock:
    def __init__(self, folder: Path, store_name: str) -> None:
        path = folder / LOCK
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        # A reader that asks who is writing holds the lock for an instant.
        for _ in range(10):
            if _try_lock(self._file.fileno(), fcntl.LOCK_EX):
                self._file.truncate(0)
                self._file.write(this_process().encode())
                return
            time.sleep(0.05)
        self._file.close()
        raise InputError(f"{store_name} is being written by {path.read_text()}. Wait for it, or use another store.")

    def release(self) -> None:
        self._file.truncate(0)
        self._file.close()


def holder(folder: Path) -> str | None:
    try:
        with (folder / LOCK).open() as file:
            return None if _try_lock(file.fileno(), fcntl.LOCK_SH) else file.read()
    except FileNotFoundError:
        return None


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
