"""One writer for an S3 prefix: an object that its holder keeps rewriting, each time on condition that it is unchanged.

No two clocks are compared. A lease is over when a rival has watched it stand still for its whole term.
"""

import hashlib
import json
import math
import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sweep.errors import warn
from sweep.store.backends.base import RENEWALS_PER_TERM, OccupiedError, lease_seconds, this_process
from sweep.store.backends.bucket import BRIEF_RETRY_SECONDS, Bucket, S3Object

_TERMS_OF_RETRIES = 4
_SWAP_ATTEMPTS = 3
_NO_SUCH_ETAG = '"' + "0" * 32 + '"'
_IGNORES_CONDITIONS = "the server does not honour conditional writes (If-Match, If-None-Match), which the lock needs"
_REFUSES_CONDITIONS = "the server refuses a write whose condition (If-Match) holds, so the lock cannot work there"


class _WrongRefusalError(OSError):
    """The server refused to replace an ETag that the object has."""


class Claim(NamedTuple):
    """What the object holds. It is empty when the lease is free."""

    holder: str
    pid: int
    pid_space: str | None
    seconds: float
    token: str
    renewal: int  # gives each renewal another ETag

    @staticmethod
    def of(stored: S3Object | None) -> "Claim | None":
        """The claim, unless there is none or its process is known to be gone."""
        try:
            fields = json.loads(stored.content if stored else b"")
            claim = Claim(*(fields[name] for name in Claim._fields))
        except (ValueError, KeyError, TypeError):
            return None
        here = claim.pid_space is not None and claim.pid_space == _pid_space()
        return None if here and not _is_running(claim.pid) else claim


class Lease:
    def __init__(self, bucket: Bucket, key: str, store_name: str) -> None:
        self._bucket, self._key, self._store_name = bucket, key, store_name
        self._claim = Claim(this_process(), os.getpid(), _pid_space(), lease_seconds(), uuid.uuid4().hex, 0)
        self.retry_seconds = _TERMS_OF_RETRIES * self._claim.seconds  # for a server that does not answer
        self._renewing, self._released = threading.Lock(), threading.Event()
        self._lost: str | None = None
        self._renewed = (-math.inf, -math.inf)
        self._acquire(self._wait_until_free())
        try:
            self._check_conditions()
        except BaseException:
            self.release()
            raise
        threading.Thread(target=self._keep_renewing, name="sweep-lease", daemon=True).start()

    def _acquire(self, replacing: str | None) -> None:
        """Write our claim, and learn how this server wants an ETag spelled."""
        try:
            etag = self._swap(replacing, BRIEF_RETRY_SECONDS)
        except _WrongRefusalError:
            self._bucket.bare_etags = True
            etag = self._swap(replacing, BRIEF_RETRY_SECONDS)
        if etag is None:
            raise OccupiedError(self._store_name, holder(self._bucket, self._key))
        self._etag = etag

    def _wait_until_free(self) -> str | None:
        """The ETag to replace."""
        first = latest = self._bucket.get(self._key, BRIEF_RETRY_SECONDS)
        since, watched, warned = time.monotonic(), 0.0, False
        while first and latest and (claim := Claim.of(latest)):
            if latest.etag != first.etag:
                raise OccupiedError(self._store_name, claim.holder)
            if watched >= claim.seconds:
                break
            interval = claim.seconds / RENEWALS_PER_TERM
            if watched > 2 * interval and not warned:
                warned = True
                warn(
                    f"{self._store_name} is held by {claim.holder}, which seems to have stopped. "
                    f"Taking over in {math.ceil(claim.seconds - watched)} s, unless it answers."
                )
            time.sleep(min(interval, 0.5))
            watched = time.monotonic() - since
            latest = self._bucket.get(self._key, BRIEF_RETRY_SECONDS)
        return latest.etag if latest else None

    def _check_conditions(self) -> None:
        """A write that a server must take, and two that it must refuse, lest it grant everyone the lease."""
        self._acquire(self._etag)
        for wrong in (None, _NO_SUCH_ETAG):
            if etag := self._bucket.put(self._key, self._next_content(), wrong, BRIEF_RETRY_SECONDS):
                self._etag = etag
                raise OSError(_IGNORES_CONDITIONS)

    def _next_content(self) -> bytes:
        self._claim = self._claim._replace(renewal=self._claim.renewal + 1)
        return json.dumps(self._claim._asdict()).encode()

    def _swap(self, etag: str | None, retry_seconds: float) -> str | None:
        """Write our claim over `etag`. The new ETag, or None if the object is someone else's."""
        # An unchanged ETag is tried again, since a rival may have taken a free lease and given it back.
        for _ in range(_SWAP_ATTEMPTS):
            sent = _clocks()
            if written := self._bucket.put(self._key, self._next_content(), etag, retry_seconds):
                self._renewed = sent
                return written
            # A write of ours whose answer was lost has changed the ETag too.
            stored = self._bucket.get(self._key, retry_seconds)
            claim = Claim.of(stored)
            is_ours = claim is not None and claim.token == self._claim.token
            if not stored or not (is_ours or stored.etag == etag):
                return None
            etag = stored.etag
        raise _WrongRefusalError(_REFUSES_CONDITIONS)

    def _keep_renewing(self) -> None:
        while not self._lost and not self._released.wait(self._claim.seconds / RENEWALS_PER_TERM):
            with suppress(OSError):  # the next write reports what has not passed by then
                self._renew(retry_seconds=0)

    def _renew(self, retry_seconds: float) -> None:
        with self._renewing:
            if self._lost:
                raise OSError(self._lost)
            etag = self._swap(self._etag, retry_seconds)
            if etag is None:
                self._lost = "this run lost its lease to another writer"
                if successor := holder(self._bucket, self._key):
                    self._lost += f", {successor}"
                raise OSError(self._lost)
            self._etag = etag

    def renew(self) -> None:
        """Prove with the server that the lease is still ours."""
        self._renew(self.retry_seconds)

    def renew_if_old(self) -> None:
        """As `renew`, but free of cost while no rival can have seen the term run out."""
        elapsed = max(now - then for now, then in zip(_clocks(), self._renewed, strict=True))
        if self._lost or elapsed > self._claim.seconds / 2:
            self.renew()

    def release(self) -> None:
        self._released.set()
        with self._renewing, suppress(OSError):  # a lease that cannot be given back runs out
            if not self._lost:
                self._lost = "the lease has been given back"
                # It follows a renewal closely, and R2 takes only one write a second to a key.
                self._bucket.put(self._key, b"", self._etag, BRIEF_RETRY_SECONDS)


def holder(bucket: Bucket, key: str) -> str | None:
    stored = bucket.get(key, BRIEF_RETRY_SECONDS)
    claim = Claim.of(stored)
    # The server's times are cut to whole seconds.
    return claim.holder if stored and claim and stored.age <= claim.seconds + 1 else None


def _clocks() -> tuple[float, float]:
    """The first stands still while a laptop sleeps, and the second can be set back."""
    return time.monotonic(), time.time()


def _pid_space() -> str | None:
    """The same for processes that see each other's ids. Host names are no proof: containers share them."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return hashlib.sha256(f"{boot}{Path('/proc/self/ns/pid').readlink()}".encode()).hexdigest()[:16]
    except OSError:
        return None


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
