"""Computing a block in a child process, so that a step that hangs or crashes fails only its own cells."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path

import numpy as np

from sweep.data.dataset import Dataset
from sweep.methods.outside.sources import unpack
from sweep.schema import Cause
from sweep.trial.block import Block, Design
from sweep.trial.outcomes import Cell, Failed, Outcome
from sweep.trial.steps import Step
from sweep.trial.threads import ONE_THREAD

_BETWEEN_STEPS = Step("between steps", "computing the block")
_IDLE_SECONDS = 10.0
_POLL_SECONDS = 0.2


class Abandoned(Exception):
    """Nobody waits for the block any more."""


class _Lost(Exception):
    def __init__(self, step: Step, error: str, certain: bool) -> None:
        self.step, self.cause, self.certain = step, Cause(step.name, error), certain


class _Child:
    """Serves the blocks of one run, since it keeps the modules that it has imported."""

    def __init__(self, design: Design, scratch: str | None) -> None:
        self.run, self._data = design.run, ""
        self._folder = tempfile.TemporaryDirectory(prefix="sweep-", dir=scratch, ignore_cleanup_errors=True)
        unpack(design.files, Path(self._folder.name))
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.trial.child", str(theirs.fileno()), self._folder.name],
                stdin=subprocess.PIPE,
                stdout=2,
                pass_fds=[theirs.fileno()],
                env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )

    def outcomes(
        self, data: Dataset, design: Design, block: Block, failures: dict[Hashable, Cause], wanted: Callable[[], bool]
    ) -> Iterator[Outcome]:
        step, started, left = _BETWEEN_STEPS, 0.0, int(block.todo.sum())
        try:
            self._connection.send(((data, design) if data.name != self._data else None, block, failures))
            self._data = data.name
            while left:
                if not wanted():
                    raise Abandoned
                if self._connection.poll(_POLL_SECONDS):
                    message = self._connection.recv()
                    if message is None or isinstance(message, Step):
                        step, started = message or _BETWEEN_STEPS, time.monotonic()
                    else:
                        left -= len(message.cells)
                        yield message
                elif self._process.poll() is not None:  # a process that it forked can hold the pipe open
                    raise EOFError
                elif step.limited and design.timeout and time.monotonic() - started > design.timeout:
                    raise _Lost(step, f"TimeoutError: still running after timeout = {design.timeout:g} s", True)
        except (EOFError, OSError):
            raise _Lost(step, _ending(self.end()), False) from None

    def end(self) -> int:
        if not self._connection.closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._connection.close()
            self._folder.cleanup()
        return self._process.returncode


def _ending(code: int) -> str:
    if code >= 0:
        return f"ProcessDied: exit code {code}"
    reason = "killed, most likely for want of memory" if code == -signal.SIGKILL else signal.strsignal(-code)
    return f"ProcessDied: signal {-code} ({reason})"


class _Pool:
    """Idle children, each kept for a while, so that a cluster that goes on running is left clean."""

    def __init__(self) -> None:
        self._idle: dict[_Child, threading.Timer] = {}
        self._lock = threading.Lock()

    def take(self, design: Design, scratch: str | None) -> _Child:
        with self._lock:
            for child in (child for child in self._idle if child.run == design.run):
                self._idle.pop(child).cancel()
                return child
        return _Child(design, scratch)

    def give_back(self, child: _Child) -> None:
        with self._lock:
            timer = self._idle[child] = threading.Timer(_IDLE_SECONDS, self._retire, [child])
            timer.daemon = True
            timer.start()

    def _retire(self, child: _Child) -> None:
        with self._lock:
            if self._idle.pop(child, None):
                child.end()


_POOL = _Pool()


def isolated_outcomes(
    data: Dataset, design: Design, block: Block, scratch: str | None, wanted: Callable[[], bool]
) -> Iterator[Outcome]:
    """Every cell of the block, once. After a loss, a new child takes the cells that are left."""
    block = replace(block, todo=block.todo.copy())
    failures: dict[Hashable, Cause] = {}
    deaths: Counter[Hashable] = Counter()
    while block.todo.any():
        child = _POOL.take(design, scratch)
        try:
            for outcome in child.outcomes(data, design, block, failures, wanted):
                block.todo[tuple(np.transpose(outcome.cells))] = False
                yield outcome
        except _Lost as lost:
            child.end()
            deaths[lost.step.key] += 1
            # One death may be somebody else's doing, so a step is blamed only for its second.
            if lost.certain or deaths[lost.step.key] > 1:
                failures[lost.step.key] = lost.cause
            if _BETWEEN_STEPS.key in failures:
                yield Failed(list(map(Cell._make, np.argwhere(block.todo).tolist())), lost.cause)
                return
        except BaseException:
            child.end()
            raise
        else:
            _POOL.give_back(child)
