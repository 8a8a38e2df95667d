"""Requests to an S3 bucket: conditions, retries, and failures in plain words."""

import base64
import hashlib
import os
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import fsspec.asyn
import fsspec.config
import s3fs
from aiohttp import ClientError as TransferError
from botocore import exceptions as boto
from botocore.parsers import ResponseParserError
from botocore.utils import parse_timestamp

# Short, so that a wrong endpoint is reported at once.
BRIEF_RETRY_SECONDS = 2.0

_NETWORK_ERRORS = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, TransferError, TimeoutError)
_TRANSIENT_CODES = ("ConditionalRequestConflict", "RequestTimeout", "SlowDown")
_BAD_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")
_CLIENT_SETTINGS = {
    # The retries of botocore and s3fs multiply, and would keep a user with a wrong endpoint waiting for minutes.
    "retries": {"total_max_attempts": 1},
    # Otherwise a body goes over HTTPS as `aws-chunked` with a trailing checksum, which many servers reject.
    "request_checksum_calculation": "when_required",
    "response_checksum_validation": "when_required",
}

T = TypeVar("T")
# Called before each attempt at a change. It raises an OSError if the change may no longer be made.
Guard = Callable[[], None]


class S3Object(NamedTuple):
    content: bytes
    etag: str
    age: float  # seconds since it was written, by the server's clock alone


class Bucket:
    def __init__(self, name: str) -> None:
        self._name = name
        self.bare_etags = False  # whether If-Match goes without the quotes, as Ceph needs
        self._files = _file_system(
            os.getpid(), frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        )

    def get(self, key: str, retry_seconds: float) -> S3Object | None:
        def attempt() -> S3Object:
            response = self._call("get_object", Key=key)
            content = fsspec.asyn.sync(self._files.loop, response["Body"].read)
            now, written = response["ResponseMetadata"]["HTTPHeaders"].get("date"), response.get("LastModified")
            age = (parse_timestamp(now) - written).total_seconds() if now and written else 0.0
            return S3Object(content, response["ETag"], age)

        return self._retried(attempt, retry_seconds, none_for=("NoSuchKey",))

    def put(
        self, key: str, content: bytes, replacing: str | None, retry_seconds: float, guard: Guard = lambda: None
    ) -> str | None:
        """Write only over the given ETag, or with None only where nothing is. The new ETag, or None if refused."""
        options = {"ContentMD5": base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()}
        if replacing is None:
            options["IfNoneMatch"] = "*"
        else:
            options["IfMatch"] = replacing.strip('"') if self.bare_etags else replacing

        def attempt() -> str:
            guard()
            return str(self._call("put_object", Key=key, Body=content, **options)["ETag"])

        return self._retried(attempt, retry_seconds, none_for=("PreconditionFailed", "NoSuchKey"))

    def delete(self, key: str, retry_seconds: float, guard: Guard) -> None:
        def attempt() -> None:
            guard()
            self._call("delete_object", Key=key)

        self._retried(attempt, retry_seconds, none_for=("NoSuchKey",))

    def etags(self, prefix: str, retry_seconds: float, most: int | None = None) -> dict[str, str]:
        """Of the keys that start with `prefix`: all, or the first `most`."""
        found: dict[str, str] = {}
        options: dict[str, Any] = {"Prefix": prefix, "MaxKeys": most or 1000}
        while True:
            page = self._retried(lambda: self._call("list_objects_v2", **options), retry_seconds) or {}
            found |= {item["Key"]: item.get("ETag", "") for item in page.get("Contents", ())}
            if not page.get("IsTruncated") or (most and len(found) >= most):
                return found
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **arguments: Any) -> Any:
        try:
            return self._files.call_s3(method, Bucket=self._name, **arguments)
        except OSError as error:
            # s3fs turns the server's answer into an OSError, which no longer tells a missing key from a missing bucket.
            if isinstance(error.__cause__, boto.ClientError):
                raise error.__cause__ from None
            raise

    def _retried(self, attempt: Callable[[], T], retry_seconds: float, none_for: tuple[str, ...] = ()) -> T | None:
        deadline, pause = time.monotonic() + retry_seconds, 0.1
        while True:
            try:
                return attempt()
            except (
                boto.ClientError,
                boto.BotoCoreError,
                ResponseParserError,
                ValueError,
                *_NETWORK_ERRORS,
            ) as error:
                if _code(error) in none_for:
                    return None
                if not _is_transient(error) or time.monotonic() + pause > deadline:
                    reason = self._explained(error)
                    _file_system.cache_clear()  # so that a notebook picks up repaired settings
                    raise OSError(reason) from error
            time.sleep(pause)
            pause = min(2 * pause, 5.0)

    def _explained(self, error: Exception) -> str:
        code = _code(error)
        if isinstance(error, boto.NoCredentialsError):
            return "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        if isinstance(error, boto.SSLError):
            return f"TLS with {self._endpoint} failed; for a private authority set AWS_CA_BUNDLE"
        if isinstance(error, _NETWORK_ERRORS):
            return f"no answer from {self._endpoint}; check the network and AWS_ENDPOINT_URL"
        if code == "NoSuchBucket":
            return f"there is no bucket {self._name!r} at {self._endpoint}; create it first"
        if code in _BAD_CREDENTIALS:
            return f"{self._endpoint} rejects the AWS credentials ({code})"
        if code == "AccessDenied":
            return f"{self._endpoint} denies access with these AWS credentials"
        if code == "NotImplemented" and isinstance(error, boto.ClientError) and error.operation_name == "PutObject":
            said = " ".join(str(error.response["Error"].get("Message") or code).split()).rstrip(".")
            return (
                f"{self._endpoint} does not implement part of a write ({said}); "
                "a store needs conditional writes (If-Match, If-None-Match)"
            )
        return _without_password(" ".join(str(error).split())).rstrip(".")

    @property
    def _endpoint(self) -> str:
        try:
            return _without_password(self._files.s3.meta.endpoint_url)
        except (boto.BotoCoreError, boto.ClientError):  # it was the service that issues credentials
            return "AWS"


@lru_cache(maxsize=1)
def _file_system(process: int, environment: frozenset[tuple[str, str]]) -> Any:
    """A client is slow to make. Unlike fsspec's own cache, this one notices new settings in the environment."""
    settings = fsspec.config.conf.get("s3", {}).get("config_kwargs", {}) | _CLIENT_SETTINGS
    files = s3fs.S3FileSystem(config_kwargs=settings, skip_instance_cache=True)
    files.retries = 1
    return files


def _code(error: Exception) -> str | None:
    return error.response.get("Error", {}).get("Code") if isinstance(error, boto.ClientError) else None


def _is_transient(error: Exception) -> bool:
    if isinstance(error, boto.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status in (429, 500, 502, 503, 504) or _code(error) in _TRANSIENT_CODES
    return isinstance(error, (ResponseParserError, *_NETWORK_ERRORS))


def _without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
