"""What a place must offer to hold a cube."""

import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from sweep.errors import InputError

ROOT = "zarr.json"
# Inside an array's folder, where Zarr does not look for members of the group.
LOCK = "status/writer.lock"
# In a place without a root document, it shows that the files there are those of a copy that has not finished.
UNFINISHED_COPY = "status/unfinished.copy"
RENEWALS_PER_TERM = 10


class Backend(Protocol):
    """Files by key, for many readers and one writer. A failure is an OSError, worded for the user."""

    n_threads: int  # how many requests are worth making at once
    address: str  # the same for every spelling of the place, and ending in a slash

    def is_vacant(self) -> bool: ...

    def read(self, key: str) -> bytes | None: ...

    def keys(self, folder: str) -> set[str]: ...

    def all_keys(self) -> set[str]: ...

    def holder(self) -> str | None:
        """The process that is writing, if any."""

    def create(self, root: bytes) -> None:
        """Put the root document into a vacant place in one step, unless another process is first."""

    def lock(self) -> None:
        """Become the one writer, or raise an InputError that names it."""

    def unlock(self) -> None: ...

    def write(self, key: str, content: bytes) -> None:
        """Replace a file in one step. Only under the lock."""

    def remove(self, keys: Iterable[str]) -> None:
        """Delete those of the files that exist, in this order. Only under the lock."""

    def post(self, key: str, content: bytes | None) -> None:
        """Replace a file that is no part of the cube in one step, or with None delete it. Without the lock."""

    def flush(self) -> None:
        """Make the writes so far outlast a power cut."""

    def confirm(self) -> None:
        """Fail if the lock is no longer ours."""


def this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


class OccupiedError(InputError):
    def __init__(self, store_name: str, holder: str | None) -> None:
        super().__init__(store_name, holder)
        self.store_name, self.holder = store_name, holder

    def __str__(self) -> str:
        holder = self.holder or "another process"
        return f"{self.store_name} is being written by {holder}. Wait for it, or use another store."


def lease_seconds() -> float:
    """The term of a lock: for so long its holder must have stood still, before a rival on another machine takes it."""
    given = os.environ.get("SWEEP_LEASE_SECONDS") or "15"
    with suppress(ValueError):
        if 1 <= float(given) <= 3600:
            return float(given)
    raise InputError(f"SWEEP_LEASE_SECONDS = {given!r}: should be a number from 1 to 3600.")
