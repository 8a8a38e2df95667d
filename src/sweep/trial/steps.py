"""Running each shared step once, and keeping its result, its time or its failure."""

import errno
import time
import traceback
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from sweep.schema import Cause

Value = TypeVar("Value")

_MACHINE_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENFILE)
_PROCESS_SHORTAGES = (errno.ENOMEM, errno.EMFILE, errno.EAGAIN)


class Step(NamedTuple):
    key: Hashable
    name: str
    limited: bool = False  # the spec's timeout applies


class Timed(NamedTuple, Generic[Value]):
    value: Value
    seconds: float


class StepFailed(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.error)
        self.cause = cause


class Exhausted(Exception):
    """A step ran out of what earlier steps may have used up, so it deserves a try in a fresh process."""

    def __init__(self, step: Step, cause: Cause) -> None:
        super().__init__(step, cause)
        self.step, self.cause = step, cause


class MachineTrouble(Exception):
    """A block cannot be computed, through no fault of its methods. Its cells stay pending."""


def _raise_if_short(step: Step, cause: Cause, error: BaseException) -> None:
    """Libraries wrap errors in their own, so the one that this was raised from counts too."""
    for reason in (error, error.__cause__):
        number = reason.errno if isinstance(reason, OSError) else None
        if number in _MACHINE_SHORTAGES:
            raise MachineTrouble(f"{step.name}: {cause.error}") from None
        no_thread = isinstance(reason, RuntimeError) and reason.args == ("can't start new thread",)
        if isinstance(reason, MemoryError) or number in _PROCESS_SHORTAGES or no_thread:
            raise Exhausted(step, cause) from None


def cause_of(step: str, error: BaseException) -> Cause:
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = [f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames]
    message = f"{type(error).__name__}: {' '.join(str(error).split())}"[:1000].removesuffix(": ")
    return Cause(step, _printable(message), "\n".join(map(_printable, places)))


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class Steps:
    """`failures` are those of an earlier attempt. `watch` hears of each step as it starts, and None as it ends."""

    def __init__(
        self,
        failures: Mapping[Hashable, Cause] = {},
        watch: Callable[[Step | None], None] = lambda step: None,
        scope: Hashable = None,
    ) -> None:
        self._scope = scope
        self._current: Step | None = None
        self._results: dict[Hashable, Timed[Any]] = {}
        self._failures, self._watch = dict(failures), watch
        # Reads the seconds spent on distances, which are charged to no step that happens to ask first.
        self.common_seconds: Callable[[], float] = lambda: 0.0

    def within(self, scope: Hashable) -> "Steps":
        """Steps with keys and results of their own."""
        return Steps(self._failures, self._watch, (self._scope, scope))

    def run(self, step: Step, work: Callable[[], Value]) -> Timed[Value]:
        """Do the work, unless it is known to fail; a failure raises StepFailed, Exhausted or MachineTrouble."""
        step = step._replace(key=(self._scope, step.key))
        if step.key not in self._failures:
            self._enter(step)
            started = time.perf_counter() - self.common_seconds()
            try:
                return Timed(work(), max(0.0, time.perf_counter() - self.common_seconds() - started))
            except BaseException as error:  # no Ctrl-C comes here, and a method may raise anything
                cause = cause_of(step.name, error)
                _raise_if_short(step, cause, error)
                self._failures[step.key] = cause
            finally:
                self._enter(None)
        raise StepFailed(self._failures[step.key])

    def _enter(self, step: Step | None) -> None:
        self._current = step
        self._watch(step)

    @contextmanager
    def unlimited(self) -> Iterator[None]:
        """For work that falls to whichever step asks first: a timeout on it would depend on the rest of the grid."""
        if not (step := self._current) or not step.limited:
            yield
            return
        self._enter(step._replace(limited=False))
        yield
        self._enter(step)

    def shared(self, step: Step, work: Callable[[], Value]) -> Timed[Value]:
        """Like `run`, but only once for each key."""
        if step.key not in self._results:
            self._results[step.key] = self.run(step, work)
        return self._results[step.key]

    def forget(self, step: Step) -> None:
        self._results.pop(step.key, None)
