"""What a stage uses and says: CPU time, memory, warnings and prints."""

import json
import math
import mmap
import os
import re
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

MOST_CHARACTERS, MOST_MESSAGES = 4000, 10  # in the log of a cell
_MESSAGE_CHARACTERS, _COUNTED_MESSAGES = 400, 100
_END_BYTES = 2**18  # that are read at either end of what a stage printed
_NOTABLE_SECONDS = 0.005  # a shorter stage has no time to fill memory or to wait for a subprocess
_GAP = "\n[...]\n"
# As this module prints one, or as Python does in a subprocess: with its further lines, and then its source line.
_WARNING = re.compile(r"(?m)^(?::0: (.*)|.+?:\d+: (\w*Warning: .*(?:(?:\n.*){0,15}?(?=\n  \S))?)(?:\n  \S.*)?)\n")
_CONTROL = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Usage(NamedTuple):
    cpu_seconds: float = math.nan
    peak_memory: float = math.nan
    warnings: Mapping[str, int] = {}  # how often, by the message
    printed: str = ""

    @classmethod
    def total(cls, parts: "Sequence[Usage]") -> "Usage":
        seconds, peaks, warned, printed = zip(*parts, strict=True) if parts else [()] * 4
        counts: Mapping[str, int] = sum(map(Counter, warned), Counter()) if any(warned) else {}
        is_known = not math.isnan(sum(peaks))
        return cls(sum(seconds), max(peaks, default=0) if is_known else math.nan, counts, _clipped("".join(printed)))

    @property
    def log(self) -> bytes:
        """As the cube stores it."""
        commonest = dict(Counter(self.warnings).most_common(MOST_MESSAGES))
        return json.dumps({"warnings": commonest, "printed": self.printed}, ensure_ascii=False).encode(errors="replace")


def _clipped(text: str) -> str:
    head = MOST_CHARACTERS // 4
    return text if len(text) <= MOST_CHARACTERS else text[:head] + _GAP + text[head + len(_GAP) - MOST_CHARACTERS :]


def _one_line(message: str) -> str:
    return _CONTROL.sub("", " ".join(message.split()))[:_MESSAGE_CHARACTERS].strip()


def take_printed(descriptor: int) -> Usage:
    """Empty the file to which a child process prints. Of a progress bar, the last state is kept."""
    if not (size := os.fstat(descriptor).st_size):
        return Usage()
    head, tail = (os.pread(descriptor, _END_BYTES, start) for start in (0, max(_END_BYTES, size - _END_BYTES)))
    os.ftruncate(descriptor, 0)
    text = (_GAP.encode() if size > 2 * _END_BYTES else b"").join([head, tail]).decode(errors="replace")
    lines = (_CONTROL.sub("", line.rstrip().rpartition("\r")[2]) for line in _WARNING.sub("", text).split("\n"))
    messages = Counter(_one_line(ours or theirs) for ours, theirs in _WARNING.findall(text))
    return Usage(warnings=messages, printed=_clipped("".join(f"{line}\n" for line in lines if line)))


class ChildMeter:
    """Of a process that computes one stage at a time, with its subprocesses. A fork of it must `tend` it."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.printed = os.dup(1)  # a method may point that at a file of its own
        self.tender = 0  # that fork, which is none of a method's subprocesses
        self._of_subprocesses = memoryview(mmap.mmap(-1, 8)).cast("q")  # the most bytes seen in this stage
        self._seconds = 0.0
        self._times: dict[psutil.Process, object] = {}

    def tend(self) -> None:
        """Free the middle of a flood of prints, which only Linux can, and see what the subprocesses hold."""
        if (middle := os.fstat(self.printed).st_size - 3 * _END_BYTES) > 0:
            with suppress(AttributeError, OSError, ValueError), mmap.mmap(self.printed, 0) as content:
                content.madvise(mmap.MADV_REMOVE, _END_BYTES, middle)
        with suppress(psutil.Error, OSError):
            before, self._times = self._times, {one: one.cpu_times() for one in self._subprocesses(self.pid)}
            # joblib keeps idle ones, which are no need of this stage.
            held = sum(one.memory_info().rss for one, times in self._times.items() if times != before.get(one))
            self._of_subprocesses[0] = max(self._of_subprocesses[0], held)

    def take(self) -> tuple[float, int]:
        """The CPU seconds and the bytes of subprocesses since the last call."""
        with suppress(psutil.Error, OSError):
            seconds = sum(os.times()[2:4]) + sum(sum(one.cpu_times()[:4]) for one in self._subprocesses(self.pid))
            taken = max(0.0, seconds - self._seconds), self._of_subprocesses[0]
            self._seconds, self._of_subprocesses[0] = seconds, 0
            return taken
        return 0.0, 0

    def _subprocesses(self, pid: int) -> Iterator[psutil.Process]:
        """psutil would read of every process on the machine."""
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208
                for child in set(map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())):
                    if child != self.tender:
                        yield psutil.Process(child)
                        yield from self._subprocesses(child)


class _Meter:
    """Of this process. In a worker, each thread may be at a stage of its own, and only built-in code runs."""

    def __init__(self) -> None:
        self.child: ChildMeter | None = None
        self._warned: dict[int | None, Counter[str]] = {}  # by thread
        self._lock, self._held = threading.Lock(), 0.0
        self._shown = warnings.showwarning

    @contextmanager
    def measuring(self, found: dict[Any, Usage], key: Hashable) -> Iterator[None]:
        thread, clock = (None, time.process_time) if self.child else (threading.get_ident(), time.thread_time)
        self._listen(thread)
        started, seconds = time.perf_counter(), clock()
        try:
            yield
        finally:
            seconds, more_seconds, more_bytes = clock() - seconds, 0.0, 0
            if time.perf_counter() - started > _NOTABLE_SECONDS or not self._held:
                peak, self._held = _peak_and_present_bytes()
                more_seconds, more_bytes = self.child.take() if self.child else (0.0, 0)
            else:
                peak = self._held
            warned = self._heard(thread)
            _, _, heard, printed = take_printed(self.child.printed) if self.child else Usage()
            if heard:  # which has the first of each that this process gave
                warned += Counter(heard) - Counter(warned.keys())
            found[key] = Usage(seconds + more_seconds, peak + more_bytes, warned, printed)

    def _listen(self, thread: int | None) -> None:
        """`catch_warnings` would undo what other threads have set meanwhile."""
        with self._lock:
            if not self._warned:
                self._shown, warnings.showwarning = warnings.showwarning, partial(self._hear, warnings.showwarning)
            self._warned[thread] = Counter()
            warnings.simplefilter("always", append=True)  # in place of once for each line of code

    def _heard(self, thread: int | None) -> Counter[str]:
        with self._lock:
            if len(self._warned) == 1:
                warnings.showwarning = self._shown
                with suppress(ValueError):
                    warnings.filters.remove(("always", None, Warning, None, 0))  # type: ignore[attr-defined]
            return self._warned.pop(thread)

    def _hear(self, show: Callable[..., None], warning: Warning, category: type, *rest: Any, **more: Any) -> None:
        counts = self._warned.get(None if self.child else threading.get_ident())
        if counts is None:
            return show(warning, category, *rest, **more)
        message = _one_line(f"{category.__name__}: {warning}")
        if message not in counts and len(counts) >= _COUNTED_MESSAGES:
            message = f"{category.__name__}: (various messages)"
        # Printed, it outlives a crash, and it gets here from a fork.
        if self.child and (message not in counts or os.getpid() != self.child.pid):
            os.write(self.child.printed, f"\n:0: {message}\n".encode(errors="replace"))
        counts[message] += 1
        return None


@cache
def _memory_files(pid: int) -> tuple[int, int]:
    resetting = os.open(f"/proc/{pid}/clear_refs", os.O_WRONLY)
    return os.open(f"/proc/{pid}/status", os.O_RDONLY), resetting


def _peak_and_present_bytes() -> tuple[float, float]:
    """Resident in this process. The peak is since the last call, which only Linux can tell."""
    with suppress(OSError):
        reading, resetting = _memory_files(os.getpid())
        status = os.pread(reading, 2**16, 0)
        os.write(resetting, b"5")
        peak, present = (1024 * int(size) for size in re.findall(rb"Vm(?:HWM|RSS):\s*(\d+)", status))
        return peak, present
    return math.nan, math.nan


METER = _Meter()
