"""Where downloads are kept. A file enters the cache whole and checked, or not at all."""

import gzip
import io
import os
import re
import sys
import tempfile
import time
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import TypeVar
from urllib.error import HTTPError

from platformdirs import user_cache_path

from sweep.data import limits
from sweep.data.reading.files import matches
from sweep.errors import InputError
from sweep.streams import best_effort

_TIMEOUT_SECONDS = 20
RETRY_SECONDS = (1, 2, 4)
_TOO_MANY_REQUESTS = 429
_OPENML_IS_BUSY = re.compile(rb"code\W+107\b")  # its database is overloaded, which it reports with status 412
_BYTES_AT_ONCE = 2**20
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, KeyError, ValueError)

Content = TypeVar("Content")


class Unreachable(InputError):
    """The network or the cache is at fault, not the dataset, so trying another is pointless."""


def cache_folder() -> Path:
    return Path(os.environ.get("SWEEP_CACHE") or user_cache_path("sweep")).expanduser()


def searched_folders() -> list[Path]:
    given = os.environ.get("SWEEP_DATA")
    return [Path(given).expanduser(), cache_folder()] if given else [cache_folder()]


def address(variable: str, default: str) -> str:
    return (os.environ.get(variable) or default).rstrip("/")


def cached(
    what: str,
    file: Path,
    server: str,
    write: Callable[[Path], None],
    read: Callable[[Path], Content],
    parts: str = "",
    by_hand: str = "",
) -> Content:
    """What `read` takes from the file below SWEEP_DATA or the cache.

    If neither has it, `write` makes it at the path that it is given, and it is kept if `read` takes it.
    With the pattern `parts`, it is a folder of such files. `by_hand` says how else to get it.
    """
    path = next((folder / file for folder in searched_folders() if matches(folder / file / parts)), None)
    if path is None:
        path = cache_folder() / file
        with _scratch(what, path.parent) as scratch, _failures_explained(what, file, server, by_hand):
            write(fresh := Path(scratch, file.name))
            try:
                read(fresh)
            except InputError as error:
                raise ValueError(str(error).replace(f"{scratch}{os.sep}", "")) from error
            if not matches(path / parts):  # another run may have been quicker
                fresh.replace(path)
    try:
        return read(path)
    except (OSError, *_DAMAGE) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it, and it is downloaded again.") from error


def _scratch(what: str, folder: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=folder, prefix=".partial-")
    except OSError as error:
        raise Unreachable(
            f"{what} is not on this machine, and {folder} cannot be written ({error.strerror}). "
            "Set SWEEP_CACHE to a folder that can."
        ) from error


@contextmanager
def _failures_explained(what: str, file: Path, server: str, by_hand: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (HTTPError, HTTPException, *_DAMAGE) as error:
        raise InputError(f"Downloading {what} from {server} failed ({error}). It was not kept.{by_hand}") from error
    except OSError as error:
        raise Unreachable(
            f"{what} is not on this machine, and downloading it from {server} failed "
            f"({getattr(error, 'reason', error)}). Run `sweep plan` on the spec where there is a network, "
            f"and copy that machine's cache folder {file.parts[0]}/ to {cache_folder() / file.parts[0]}.{by_hand}"
        ) from error


def download(url: str, path: Path, compressed: bool = False) -> None:
    """With `compressed`, the server may send the file through gzip."""
    with _opened(url, {"Accept-Encoding": "gzip"} if compressed else {}) as response, path.open("wb") as file:
        limits.check_bytes(url, response.length or 0)
        body = gzip.open(response) if compressed and response.getheader("Content-Encoding") == "gzip" else response  # noqa: SIM115
        while block := body.read(_BYTES_AT_ONCE):
            file.write(block)
            limits.check_bytes(url, file.tell())
        if response.length:
            raise EOFError(f"it was cut off after {file.tell():,} bytes")


def _opened(url: str, headers: dict[str, str]) -> HTTPResponse:
    """A server that is busy is asked again."""
    waits = iter(RETRY_SECONDS)
    while True:
        try:
            request = urllib.request.Request(url, headers=headers)
            response: HTTPResponse = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
            return response
        except HTTPError as error:
            with error:
                body = error.read(_BYTES_AT_ONCE)
            if error.headers.get("Content-Encoding") == "gzip":
                body = zlib.decompressobj(wbits=31).decompress(body, _BYTES_AT_ONCE)
            if error.code < 500 and error.code != _TOO_MANY_REQUESTS and not _OPENML_IS_BUSY.search(body):
                raise HTTPError(url, error.code, error.msg, error.headers, io.BytesIO(body)) from None
            if (seconds := next(waits, None)) is None:
                raise Unreachable(
                    f"The server of {url} is busy or down ({error}, {len(RETRY_SECONDS) + 1} times). "
                    "Try again later: what was downloaded is kept."
                ) from error
        time.sleep(seconds)


def announce(what: str) -> None:
    print(f"Downloading {what}", file=best_effort(sys.stderr), flush=True)
