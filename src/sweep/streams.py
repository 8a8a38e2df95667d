"""Standard output and error: keeping what outside code prints out of results, and going on when a stream breaks."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO, cast


class _BestEffortStream:
    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if self._stream is not None:
            with self._whatever_happens():
                self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        if self._stream is not None:
            with self._whatever_happens():
                self._stream.flush()

    @contextmanager
    def _whatever_happens(self) -> Iterator[None]:
        with suppress(OSError, ValueError):  # the second is for a closed file
            try:
                yield
            except BrokenPipeError:  # Python would try the rest again at exit, and then exit with 120
                with Path(os.devnull).open("w") as nowhere:
                    os.dup2(nowhere.fileno(), self.fileno())

    def isatty(self) -> bool:
        with suppress(OSError, ValueError):
            return self._stream is not None and self._stream.isatty()
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def best_effort(stream: TextIO | None) -> TextIO:
    """The stream, dropping what it cannot take: its terminal or its reader may be gone, or its disk full."""
    return cast(TextIO, _BestEffortStream(stream))


def fill_closed_descriptors() -> None:
    """Otherwise the next file to be opened, perhaps one of the store, would get whatever is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


@contextmanager
def error_descriptor() -> Iterator[int]:
    """Where printed text should go. In a process that started without stderr, descriptor 2 may be any file."""
    fill_closed_descriptors()
    descriptor = os.open(os.devnull, os.O_WRONLY) if sys.__stderr__ is None else os.dup(2)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Divert standard output, also that of C code and of subprocesses."""
    stderr = best_effort(sys.stderr)
    with error_descriptor() as target, redirect_stdout(stderr), redirect_stderr(stderr):
        _flush_stdout()
        original = os.dup(1)
        if sys.__stdout__ is not None:
            os.dup2(target, 1)
        try:
            yield
        finally:
            _flush_stdout()
            os.dup2(original, 1)
            os.close(original)


def _flush_stdout() -> None:
    best_effort(sys.__stdout__).flush()
    ctypes.CDLL(None).fflush(None)
