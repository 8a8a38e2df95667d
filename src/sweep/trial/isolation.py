"""Running a block: where a method may hang or crash, in a child process, so that it fails only its own cells."""

import os
import pickle
import select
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
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from typing import IO

import numpy as np

from sweep.data.dataset import Dataset
from sweep.plugins.opened import Revisions, with_opened
from sweep.plugins.sources import unpack
from sweep.schema import Cause, Results
from sweep.trial.block import Block, Design, mask_of
from sweep.trial.causes import in_real_files
from sweep.trial.child import serve_as_fork
from sweep.trial.compute import block_outcomes
from sweep.trial.outcomes import Diagnosed, Failed
from sweep.trial.pace import Message
from sweep.trial.process_group import end_group, environment
from sweep.trial.steps import Exhausted, Failures, MachineTrouble, Step
from sweep.trial.tally import Tally
from sweep.trial.usage import Usage, take_printed

_BETWEEN_STEPS = Step("between steps", "computing the block")
_IDLE_SECONDS = 10.0
_POLL_SECONDS = 0.2
_STEP_BYTES = 2**16


class Abandoned(Exception):
    """Nobody waits for the block any more."""


class _Lost(Exception):
    """The child must be replaced. Unless it is `certain`, the step may be innocent."""

    def __init__(self, step: Step, cause: Cause, usage: Usage, certain: bool = False) -> None:
        self.step, self.cause, self.usage, self.certain = step, cause, usage, certain


def _shared_file() -> IO[bytes]:
    """In memory if possible, so that no method fails to print for a full disk."""
    return os.fdopen(os.memfd_create("sweep"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


class _Child:
    """Serves the blocks of one run, since it keeps the modules that it has imported.

    Its number of threads is fixed too: libraries read that as they are loaded, and not all can change it.
    """

    def __init__(self, scratch: str | None, threads: int, as_fork: bool = False) -> None:
        self.run: str | None = None  # until it has been given a run's code
        self.threads, self._data = threads, ""
        self.opened: dict[int, Revisions] = {}  # the files so far, by the position of the code that opened them
        try:
            with ExitStack() as stack:
                self._start(scratch, as_fork, stack)
                self._resources = stack.pop_all()
        except OSError as error:
            raise MachineTrouble(f"cannot start a child process: {error}") from None

    def _start(self, scratch: str | None, as_fork: bool, stack: ExitStack) -> None:
        self._copy = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="sweep-", dir=scratch, ignore_cleanup_errors=True)
        )
        self._connection, theirs = Pipe()
        stack.enter_context(self._connection)
        self._printed, self._step = (stack.enter_context(_shared_file()).fileno() for _ in range(2))
        passed = theirs.fileno(), self._step
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.trial.child", *map(str, passed), self._copy],
                stdin=subprocess.PIPE,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=passed,
                env=environment(self.threads),
                start_new_session=True,
                restore_signals=False,
                preexec_fn=partial(serve_as_fork, *passed, self._copy) if as_fork else None,
            )
        stack.enter_context(self._process)
        stack.callback(end_group, self._process.pid)
        self._incoming = select.poll()
        self._incoming.register(self._connection, select.POLLIN)

    def _give_code(self, design: Design) -> None:
        self.run, self._original = design.run, next((code.fingerprint.folder for code in design.outside_code), Path())
        try:
            for code in design.outside_code:
                unpack(code.files, Path(self._copy))
        except OSError as error:
            raise MachineTrouble(f"cannot start a child process: {error}") from None
        self._connection.send(str(self._original))

    def outcomes(
        self, data: Dataset, design: Design, block: Block, failures: Failures, wanted: Callable[[], bool]
    ) -> Iterator[Message]:
        noted, since, left = b"", 0.0, int(block.todo.sum())
        try:
            with suppress(ConnectionError):  # it has ended, and may have said why
                if self.run is None:
                    self._give_code(design)
                self._connection.send(((data, design) if data.name != self._data else None, block, failures))
            self._data = data.name
            while left:
                if not wanted():
                    raise Abandoned
                if self._incoming.poll(1000 * _POLL_SECONDS):
                    message = self._connection.recv()
                    if isinstance(message, dict):
                        self.opened = message
                    elif isinstance(message, Exhausted):
                        raise _Lost(message.step, self._in_real_files(message.cause), message.usage)
                    elif isinstance(message, MachineTrouble):
                        raise _Lost(_BETWEEN_STEPS, Cause(_BETWEEN_STEPS.name, str(message)), Usage())
                    else:
                        left -= len(message.cells)
                        if isinstance(message, Failed | Diagnosed) and message.cause:
                            message.cause = self._in_real_files(message.cause)
                        yield message
                elif self._process.poll() is not None and not self._connection.poll():
                    raise EOFError  # a process that it forked can hold the pipe open
                elif noted != (noted := os.pread(self._step, _STEP_BYTES, 0)):  # which may be half written
                    since = time.monotonic()
                elif design.timeout and time.monotonic() - since > design.timeout and (step := _step_in(noted)).limited:
                    error = f"TimeoutError: still running after timeout = {design.timeout:g} s"
                    raise _Lost(step, Cause(step.name, error), self._last_words(), certain=True)
        except (EOFError, OSError):
            usage, step = self._last_words(), _step_in(os.pread(self._step, _STEP_BYTES, 0))
            raise _Lost(step, Cause(step.name, _ending(self._process.wait())), usage) from None

    def _in_real_files(self, cause: Cause) -> Cause:
        return in_real_files(cause, self._copy, self._original)

    def _last_words(self) -> Usage:
        end_group(self._process.pid)
        return take_printed(self._printed)

    def end(self) -> None:
        self._resources.close()


def _step_in(noted: bytes) -> Step:
    return (noted and pickle.loads(noted)[1]) or _BETWEEN_STEPS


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

    def take(self, design: Design, scratch: str | None, threads: int) -> _Child:
        with self._lock:
            for child in self._idle:
                suits = _hides_no_module(design) if child.run is None else child.run == design.run
                if suits and child.threads == threads:
                    self._idle.pop(child).cancel()
                    return child
        return _Child(scratch, threads)

    def give_back(self, child: _Child) -> None:
        with self._lock:
            self._idle[child] = timer = threading.Timer(_IDLE_SECONDS, self._retire, [child])
            timer.daemon = True
            timer.start()

    def _retire(self, child: _Child) -> None:
        with self._lock:
            if self._idle.pop(child, None):
                child.end()


def _hides_no_module(design: Design) -> bool:
    """A fork has this process's modules, and would not import a user's of the same name."""
    return not any(Path(Path(name).parts[0]).stem in sys.modules for code in design.outside_code for name in code.files)


_IDLE = _IdleChildren()


def fork_first_child(scratch: str) -> None:
    """It need not import anew what this process has. That must have one thread, and the `environment` of one."""
    with suppress(MachineTrouble):
        _IDLE.give_back(_Child(scratch, 1, as_fork=True))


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
        with suppress(Abandoned):
            for message in messages:
                tally.add(message)
                if (design.fail_fast and isinstance(message, Failed)) or not wanted():
                    break
        return tally.take()

    if not block.suspect and not design.needs_isolation:
        with suppress(Exhausted):
            options = block.only_diagnostics, block.patience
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
    failures: dict[Hashable, tuple[Cause, Usage]] = {}
    losses: Counter[Hashable] = Counter()
    while block.todo.any():
        threads = int(design.threads[block.todo.any(axis=(0, 2))].min())
        alike = replace(block, todo=block.todo & (design.threads == threads)[:, None])
        child = _Child(scratch, threads) if losses.total() else _IDLE.take(design, scratch, threads)
        try:
            for outcome in child.outcomes(data, design, alike, failures, wanted):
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
                    raise MachineTrouble(
                        f"in a child process, {lost.cause.error}\n{lost.usage.printed}".strip()
                    ) from None
                failures[lost.step.key] = lost.cause, lost.usage
        except BaseException:
            child.end()
            raise
        else:
            _IDLE.give_back(child)
