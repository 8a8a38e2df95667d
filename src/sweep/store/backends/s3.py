"""A cube under a prefix of an S3 bucket."""

import re
from collections.abc import Iterable

from sweep.errors import InputError
from sweep.store.backends import lease
from sweep.store.backends.base import LOCK, ROOT
from sweep.store.backends.bucket import BRIEF_RETRY_SECONDS, Bucket


class S3Prefix:
    n_threads = 8

    def __init__(self, url: str) -> None:
        bucket, *steps = url.partition("://")[2].split("/")
        # The URL is not repeated, since what is wrong with it may be a password.
        if not re.fullmatch(r"[\w.-]+", bucket) or "?" in url or {".", ".."} & set(steps):
            raise InputError("An S3 store is written s3://bucket/prefix, with no credentials, port or options.")
        self._name, self._bucket = url, Bucket(bucket)
        self._prefix = "".join(f"{step}/" for step in steps if step)
        self.address = f"s3://{bucket}/{self._prefix}"
        self._lease: lease.Lease | None = None
        self._etags: dict[str, str] = {}

    @property
    def _retry_seconds(self) -> float:
        return self._lease.retry_seconds if self._lease else BRIEF_RETRY_SECONDS

    def is_vacant(self) -> bool:
        # Consoles mark an empty folder with a key that ends in a slash. A copy that failed leaves its lease.
        ignored = {self._prefix, self._prefix + LOCK}
        if self._bucket.etags(self._prefix, self._retry_seconds, most=len(ignored) + 1).keys() - ignored:
            return False
        as_a_file = self._prefix.removesuffix("/")
        return not as_a_file or as_a_file not in self._bucket.etags(as_a_file, self._retry_seconds, most=1)

    def read(self, key: str) -> bytes | None:
        stored = self._bucket.get(self._prefix + key, self._retry_seconds)
        return stored.content if stored else None

    def keys(self, folder: str) -> set[str]:
        found = self._bucket.etags(f"{self._prefix}{folder}/", self._retry_seconds)
        return {key.removeprefix(self._prefix) for key in found}

    def all_keys(self) -> set[str]:
        found = self._bucket.etags(self._prefix, self._retry_seconds)
        return {key.removeprefix(self._prefix) for key in found if not key.endswith("/")}

    def holder(self) -> str | None:
        return lease.holder(self._bucket, self._prefix + LOCK)

    def create(self, root: bytes) -> None:
        self._bucket.put(self._prefix + ROOT, root, None, self._retry_seconds)

    def lock(self) -> None:
        self._lease = lease.Lease(self._bucket, self._prefix + LOCK, self._name)
        self._etags = self._bucket.etags(self._prefix, self._retry_seconds)

    def unlock(self) -> None:
        if self._lease:
            self._lease.release()

    def write(self, key: str, content: bytes) -> None:
        """Each attempt is sent only while the lease holds, and only over the version that this writer knows.

        So a request that is held up past the lease cannot replace what a successor has written.
        """
        assert self._lease
        path = self._prefix + key
        etag = self._bucket.put(path, content, self._etags.get(path), self._retry_seconds, self._lease.renew_if_old)
        if etag is None:
            self._lease.renew()
            # A retry is refused if the first attempt arrived and only its answer was lost.
            stored = self._bucket.get(path, self._retry_seconds)
            if not stored or stored.content != content:
                raise OSError(
                    f"another process has changed {key} during this run, perhaps an earlier one by a late request"
                )
            etag = stored.etag
        self._etags[path] = etag
        self._lease.renew_if_old()  # a write that landed after a takeover is no success

    def remove(self, keys: Iterable[str]) -> None:
        assert self._lease
        for key in keys:
            self._bucket.delete(self._prefix + key, self._retry_seconds, self._lease.renew_if_old)
            self._etags.pop(self._prefix + key, None)

    def post(self, key: str, content: bytes | None) -> None:
        if content is None:
            self._bucket.delete(self._prefix + key, BRIEF_RETRY_SECONDS, lambda: None)
        else:
            stored = self._bucket.get(self._prefix + key, BRIEF_RETRY_SECONDS)
            self._bucket.put(self._prefix + key, content, stored.etag if stored else None, BRIEF_RETRY_SECONDS)

    def flush(self) -> None:
        """A write that S3 has answered is durable."""

    def confirm(self) -> None:
        assert self._lease
        self._lease.renew()
