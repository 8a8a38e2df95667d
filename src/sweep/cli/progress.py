"""A progress bar on stderr: redrawn in a terminal, and a line now and then in a log."""

import time
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.text import Text

from sweep.errors import counted
from sweep.execution.events import Listener
from sweep.schema import Cause

_WIDTH = 24
_MOST_CAUSES = 20


class ProgressBar(Listener):
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._total = self._causes = 0
        self._excused = False
        self._started = self._shown = time.monotonic()
        # Time and share at the first result: start-up and compiling say nothing about the time left.
        self._first: tuple[float, float] | None = None

    def started(self, n_cells: int, n_tasks: int, n_threads: int) -> None:
        self._total = n_cells
        threads = counted(n_threads, "worker thread")
        self._console.print(f"Computing {counted(n_cells, 'cell')} in {counted(n_tasks, 'task')} on {threads}.")
        if self._console.is_terminal:
            self._live.start()

    def advanced(self, n_cells: int, share_of_work: float) -> None:
        now = time.monotonic()
        if n_cells and self._first is None:
            self._first = now, share_of_work
        pause = 0.1 if self._console.is_terminal else min(60, max(3, (now - self._started) / 10))
        if not n_cells and not self._excused and now - self._started > 8:
            self._excused = True
            self._console.print("No result yet. Results come a task at a time, and the very first run also compiles.")
        if not n_cells and not self._console.is_terminal:
            return
        if now - self._shown < pause and n_cells < self._total:
            return
        self._shown = now
        left = "-:--:--"
        if n_cells == self._total:
            left, share_of_work = "0:00:00", 1.0
        elif self._first and share_of_work > self._first[1]:
            pace = (now - self._first[0]) / (share_of_work - self._first[1])
            left = str(timedelta(seconds=round(pace * (1 - share_of_work))))
        bar = ("#" * int(_WIDTH * share_of_work)).ljust(_WIDTH, ".")
        line = f"[{bar}] {share_of_work:4.0%}  {n_cells:,}/{self._total:,} cells  {left} left"
        if self._console.is_terminal:
            self._live.update(Text(line), refresh=True)
        else:
            self._console.print(line)

    def note(self, message: str) -> None:
        self._excused = True
        self._console.print(message)

    def failed(self, dataset: str, cause: Cause) -> None:
        self._causes += 1
        if self._causes <= _MOST_CAUSES:
            self._console.print(f"failed: {cause.step} on {dataset}: {cause.error}")

    def close(self) -> None:
        if self._live.is_started:
            self._live.stop()
