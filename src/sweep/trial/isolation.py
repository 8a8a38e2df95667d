"""Running a block: where a method may hang or crash, in a child process, so that it fails only its own cells."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np

from sweep.data.dataset import Dataset
from sweep.plugins.opened import Revisions, with_opened
from sweep.plugins.sources import unpack
from sweep.schema import Cause, Results
from sweep.trial.block import Block, Design, mask_of
from sweep.trial.causes import in_real_files
from sweep.trial.compute import block_outcomes
from sweep.trial.outcomes import Diagnosed, Failed
from sweep.trial.pace import Message
from sweep.trial.process_group import ONE_THREAD, end_group
from sweep.trial.steps import Exhausted, MachineTrouble, Step
from sweep.trial.tally import Tally

_BETWEEN_STEPS = Step("between steps", "computing the block")
_ENVIRONMENT = ONE_THREAD | {"PYTHONUNBUFFERED": "1", "PYTHONHASHSEED": "0"}  # a set of texts has one order
_IDLE_SECONDS = 10.0
_POLL_SECONDS = 0.2
_PIPE_BYTES = 2**20  # as much as a pipe can hold


class Abandoned(Exception):
    """Nobody waits for the block any more."""


class _Lost(Exception):
    """The child must be replaced. Unless it is `certain`, the step may be innocent."""

    def __init__(self, step: Step, cause: Cause, certain: bool = False) -> None:
        self.step, self.cause, self.certain = step, cause, certain


class _Child:
    """Serves the blocks of one run, since it keeps the modules that it has imported."""

    def __init__(self, design: Design, scratch: str | None) -> None:
        self.run, self._data = design.run, ""
        self.opened: dict[int, Revisions] = {}  # the files so far, by the position of the code that opened them
        try:
            with ExitStack() as stack:
                self._start(design, scratch, stack)
                self._resources = stack.pop_all()
        except OSError as error:
            raise MachineTrouble(f"cannot start a child process: {error}") from None

    def _start(self, design: Design, scratch: str | None, stack: ExitStack) -> None:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="sweep-", dir=scratch, ignore_cleanup_errors=True)
        )
        for code in design.outside_code:
            unpack(code.files, Path(folder))
        self._copy, self._original = folder, next((code.fingerprint.folder for code in design.outside_code), Path())
        self._connection, theirs = Pipe()
        stack.enter_context(self._connection)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.trial.child", str(theirs.fileno()), folder, self._original],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )
        stack.enter_context(self._process)
        stack.callback(end_group, self._process.pid)
        assert self._process.stdout
        self._printed = self._process.stdout.fileno()

    def outcomes(
        self, data: Dataset, design: Design, block: Block, failures: dict[Hashable, Cause], wanted: Callable[[], bool]
    ) -> Iterator[Message]:
        step, started, left = _BETWEEN_STEPS, 0.0, int(block.todo.sum())
        try:
            with suppress(ConnectionError):  # it has ended, and may have said why
                self._connection.send(((data, design) if data.name != self._data else None, block, failures))
            self._data = data.name
            while left:
                if not wanted():
                    raise Abandoned
                ready = wait([self._connection, self._printed], _POLL_SECONDS)
                if self._printed in ready:
                    started += self._pass_on_printed()  # a slow terminal is not the method's time
                if self._connection in ready:
                    message = self._connection.recv()
                    if message is None or isinstance(message, Step):
                        step, started = message or _BETWEEN_STEPS, time.monotonic()
                    elif isinstance(message, dict):
                        self.opened = message
                    elif isinstance(message, Exhausted):
                        raise _Lost(message.step, self._in_real_files(message.cause))
                    elif isinstance(message, MachineTrouble):
                        raise _Lost(_BETWEEN_STEPS, Cause(_BETWEEN_STEPS.name, str(message)))
                    else:
                        left -= len(message.cells)
                        if isinstance(message, Failed | Diagnosed) and message.cause:
                            message.cause = self._in_real_files(message.cause)
                        yield message
                elif self._connection.poll():
                    continue
                elif self._process.poll() is not None:  # a process that it forked can hold the pipe open
                    raise EOFError
                elif step.limited and design.timeout and time.monotonic() - started > design.timeout:
                    error = f"TimeoutError: still running after timeout = {design.timeout:g} s"
                    raise _Lost(step, Cause(step.name, error), certain=True)
        except (EOFError, OSError):
            raise _Lost(step, Cause(step.name, _ending(self.end()))) from None

    def _in_real_files(self, cause: Cause) -> Cause:
        return in_real_files(cause, self._copy, self._original)

    def _pass_on_printed(self) -> float:
        """Copy what the child printed to stderr, whose faults so never reach a method. Returns the seconds it took."""
        text, started = os.read(self._printed, _PIPE_BYTES), time.monotonic()
        with suppress(OSError):
            while text and sys.__stderr__ is not None:
                text = text[os.write(2, text) :]
        return time.monotonic() - started

    def end(self) -> int:
        self._resources.close()
        return self._process.returncode


def _ending(code: int) -> str:
    if code >= 0:
        return f"ProcessDied: exit code {code}"
    reason = "killed, most likely for want of memory" if code == -signal.SIGKILL else signal.strsignal(-code)
    return f"ProcessDied: signal {-code} ({reason})"


class _IdleChildren:
    """Each is kept for a while, so that a cluster that goes on running is left clean."""

    def __init__(self) -> None:
        self._idle: dict[_Child, threading.Timer] = {}
        self._lock = threading.Lock()

    def take(self, design: Design, scratch: str | None) -> _Child:
        with self._lock:
            if child := next((child for child in self._idle if child.run == design.run), None):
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


_IDLE = _IdleChildren()


def run_block(
    data: Dataset,
    design: Design,
    block: Block,
    scratch: str | None = None,
    wanted: Callable[[], bool] = lambda: True,
    tally: Tally | None = None,
) -> Results | None:
    """What nobody has taken from the `tally` meanwhile.

    A child process keeps its files under `scratch`, and is ended once `wanted` turns false.
    """
    tally = tally or Tally(data, design, block)

    def results(messages: Iterator[Message]) -> Results | None:
        for message in messages:
            tally.add(message)
            if design.fail_fast and isinstance(message, Failed):
                break
        return tally.take()

    if not block.suspect and not design.needs_isolation:
        with suppress(Exhausted):
            options = block.only_diagnostics, block.searched, block.patience
            return results(block_outcomes(tally.rows, design, block.todo, {}, lambda step: None, *options))
    rest = replace(block, todo=block.todo & ~mask_of(tally.seen, block.todo.shape))
    return results(_isolated_outcomes(data, design, rest, scratch, wanted, tally.opened))


def _isolated_outcomes(
    data: Dataset,
    design: Design,
    block: Block,
    scratch: str | None,
    wanted: Callable[[], bool],
    opened: dict[int, Revisions],
) -> Iterator[Message]:
    """Every cell of the block, once, with the files that were `opened`. After a loss, a new child takes the rest."""
    block = replace(block, todo=block.todo.copy())
    failures: dict[Hashable, Cause] = {}
    losses: Counter[Hashable] = Counter()
    while block.todo.any():
        child = _Child(design, scratch) if losses.total() else _IDLE.take(design, scratch)
        try:
            for outcome in child.outcomes(data, design, block, failures, wanted):
                if outcome.cells:
                    block.todo[tuple(np.transpose(outcome.cells))] = False
                    losses[_BETWEEN_STEPS.key] = 0
                opened |= {i: with_opened(opened.get(i, {}), files) for i, files in child.opened.items()}
                yield outcome
        except _Lost as lost:
            child.end()
            losses[lost.step.key] += 1
            # Another process or an earlier step may have used up the memory, so a step gets a try in a fresh child.
            if lost.certain or losses[lost.step.key] > 1:
                if lost.step == _BETWEEN_STEPS:
                    raise MachineTrouble(f"in a child process, {lost.cause.error}") from None
                failures[lost.step.key] = lost.cause
        except BaseException:
            child.end()
            raise
        else:
            _IDLE.give_back(child)
