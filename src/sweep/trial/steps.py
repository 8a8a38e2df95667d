"""Running each shared step once, and keeping its result, its time or its failure."""

import time
import traceback
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from sweep.schema import Cause

Value = TypeVar("Value")


class Timed(NamedTuple, Generic[Value]):
    value: Value
    seconds: float


class StepFailed(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.error)
        self.cause = cause


def cause_of(step: str, error: BaseException) -> Cause:
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = "\n".join(f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames)
    return Cause(step, f"{type(error).__name__}: {error}"[:1000], places)


class Steps:
    def __init__(self) -> None:
        self._results: dict[Hashable, Timed[Any]] = {}
        self._failures: dict[Hashable, Cause] = {}
        # Reads the seconds spent on distances, which are charged to no step that happens to ask first.
        self.common_seconds: Callable[[], float] = lambda: 0.0

    def run(self, key: Hashable, name: str, work: Callable[[], Value]) -> Timed[Value]:
        """Do the work, unless it is known to fail; a failure raises StepFailed."""
        if key not in self._failures:
            started = time.perf_counter() - self.common_seconds()
            try:
                return Timed(work(), max(0.0, time.perf_counter() - self.common_seconds() - started))
            except Exception as error:
                self._failures[key] = cause_of(name, error)
        raise StepFailed(self._failures[key])

    def shared(self, key: Hashable, name: str, work: Callable[[], Value]) -> Timed[Value]:
        """Like `run`, but only once for each key."""
        if key not in self._results:
            self._results[key] = self.run(key, name, work)
        return self._results[key]

    def forget(self, key: Hashable) -> None:
        self._results.pop(key, None)
