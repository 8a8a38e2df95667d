"""What a run tells as it goes, and how that is drawn: on one line in a terminal or a notebook, or in a log."""

import math
import os
import sys
import time
from datetime import timedelta
from typing import Any, NamedTuple, TextIO

from sweep.analysis.rerun_hints import CellLabels, RerunHint, label_text
from sweep.errors import counted
from sweep.schema import Cause
from sweep.streams import best_effort

_BAR_WIDTH = 20
_MOST_PRINTED_LINES, _PRINTED_WIDTH = 30, 200
_MOST_CAUSES = 20
_PATIENCE_SECONDS = 8


class Log:
    """Takes lines and never changes them."""

    redraws = False

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = best_effort(stream)

    def pause(self, elapsed: float) -> float:
        """The least seconds between two drawings of the bar."""
        return min(60, max(3, elapsed / 10))

    def say(self, text: str) -> None:
        print(text, file=self._stream, flush=True)

    def draw(self, bar: str) -> None:
        self.say(bar)

    def close(self) -> None:
        """Leave the bar as it stands."""


class Terminal(Log):
    """The bar is the last line, and messages go above it."""

    redraws = True
    _bar = ""

    def pause(self, elapsed: float) -> float:
        return 0.1

    def say(self, text: str) -> None:
        super().say(f"\r{' ' * len(self._bar)}\r{text}" if self._bar else text)
        if self._bar:
            self.draw(self._bar)

    def draw(self, bar: str) -> None:
        # A line that wraps cannot be redrawn.
        self._bar = bar.ljust(len(self._bar))[: self._columns() - 1]
        print(f"\r{self._bar}", end="", file=self._stream, flush=True)

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        except (OSError, ValueError):  # the terminal has been closed
            return 80

    def close(self) -> None:
        if self._bar:
            self._bar = ""
            self.say("")


class Notebook(Log):
    """The bar is one output of the cell, in plain text, which the kernel replaces."""

    redraws = True
    _output: Any = None

    def pause(self, elapsed: float) -> float:
        return 0.25

    def draw(self, bar: str) -> None:
        from IPython.display import display

        if self._output:
            self._output.update({"text/plain": bar}, raw=True)
        else:
            self._output = display({"text/plain": bar}, raw=True, display_id=True)


def current_screen() -> Log:
    """Standard error, which keeps a script's own output clean. A notebook would paint that red."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return Notebook(sys.stdout)
    is_terminal = best_effort(sys.stderr).isatty()
    return Terminal(sys.stderr) if is_terminal else Log(sys.stderr)


class Running(NamedTuple):
    cell: CellLabels
    n_cells: int  # that are computed together, of which this is the first
    host: str
    worker: str
    since: float  # as `time.time`


class Snapshot(NamedTuple):
    """A run at one moment."""

    n_done: int
    n_cells: int
    seconds_left: float | None
    committed_at: float | None  # as `time.time`
    running: tuple[Running, ...] = ()  # without those of tasks that have just begun


class Listener:
    """Hears of a run's events, and shows none."""

    latest: Snapshot | None = None

    def started(self, n_cells: int, n_tasks: int, n_threads: int) -> None:
        pass

    def advanced(self, snapshot: Snapshot) -> None:
        """Comes many times a second."""
        self.latest = snapshot

    def note(self, message: str) -> None:
        """Something that the user is waiting to hear, such as that workers are queued."""

    def dashboard(self, message: str) -> None:
        """Where the dashboard is that the user asked for."""

    def failed(self, cell: CellLabels, cause: Cause) -> None:
        """This cell has failed, for a cause not yet seen in this run."""

    def printed(self, cell: CellLabels, text: str) -> None:
        """What the methods of a finished cell have printed."""


class Quiet(Listener):
    """Shows only what was asked for by name."""

    def __init__(self, screen: Log) -> None:
        self._screen = screen

    def dashboard(self, message: str) -> None:
        self._screen.say(message)


class Progress(Quiet):
    def __init__(self, screen: Log, hint: RerunHint) -> None:
        super().__init__(screen)
        self._hint, self._lines_left = hint, _MOST_PRINTED_LINES
        self._n_causes, self._has_explained_wait = 0, False
        self._started = self._drawn = time.monotonic()

    def started(self, n_cells: int, n_tasks: int, n_threads: int) -> None:
        self._started = time.monotonic()
        threads = counted(n_threads, "worker thread")
        self._screen.say(f"Computing {counted(n_cells, 'cell')} in {counted(n_tasks, 'task')} on {threads}.")

    def advanced(self, snapshot: Snapshot) -> None:
        super().advanced(snapshot)
        now, (n_done, n_cells, left, *_) = time.monotonic(), snapshot
        elapsed, has_begun = now - self._started, n_done or snapshot.running
        if not has_begun and not self._has_explained_wait and elapsed > _PATIENCE_SECONDS:
            self.note("No result yet. The very first run also compiles.")
        is_due = now - self._drawn >= self._screen.pause(elapsed) and (has_begun or self._screen.redraws)
        if (is_due or n_done == n_cells) and self._drawn < math.inf:
            self._drawn, left = (math.inf, 0) if n_done == n_cells else (now, left)
            bar = ("#" * (_BAR_WIDTH * n_done // n_cells)).ljust(_BAR_WIDTH, ".")
            times = f"{clock(left)} left, {clock(elapsed)} so far"
            self._screen.draw(f"[{bar}] {100 * n_done // n_cells:3}%  {n_done:,}/{n_cells:,} cells  {times}")

    def note(self, message: str) -> None:
        self._has_explained_wait = True
        self._screen.say(message)

    def failed(self, cell: CellLabels, cause: Cause) -> None:
        self._n_causes += 1
        if self._n_causes <= _MOST_CAUSES:
            self._screen.say(f"failed: {cause.step} on {cell['dataset']}: {cause.error}\n  {self._hint.of(cell)}")
        elif self._n_causes == _MOST_CAUSES + 1:
            self._screen.say("More cells have failed, for other causes. `sweep status` lists them.")

    def printed(self, cell: CellLabels, text: str) -> None:
        if self._lines_left > 0:
            lines = [
                line if len(line) <= _PRINTED_WIDTH else f"{line[:_PRINTED_WIDTH]}..." for line in text.splitlines()
            ]
            lines = lines if len(lines) <= 7 else [*lines[:3], "[...]", *lines[-3:]]
            name = "/".join(map(label_text, cell.values()))
            self._screen.say("\n".join(f"{name}: {line}" for line in lines))
            self._lines_left -= len(lines)
            if self._lines_left <= 0:
                self._screen.say("Further prints are not shown here. `sweep log` has each cell's.")


def clock(seconds: float | None) -> str:
    return "-:--:--" if seconds is None else str(timedelta(seconds=round(seconds)))
