"""The functions that a worker runs. Every worker imports this module, so it imports none of the driver's."""

import pickle
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from distributed import get_worker

from sweep.clusters.dask_internals import cancellation_check, has_reported, send_report
from sweep.data.dataset import Dataset
from sweep.schema import Results
from sweep.trial.block import Block, Cell, Design, Patience
from sweep.trial.isolation import run_block
from sweep.trial.pace import StageSeconds
from sweep.trial.tally import Tally


class Order(NamedTuple):
    """What a task is to do."""

    key: str
    blocks: tuple[Block, ...]
    patience: Patience
    interval: float  # seconds between two reports
    is_long: bool  # as far as is known


class Begun(NamedTuple):
    """The cells that a task is at."""

    split: int
    cells: list[Cell]
    seconds: float  # so far
    is_first: bool  # of all that this thread has computed for the run
    worker: str
    host: str


@dataclass
class Report:
    """What a task has finished since its last one."""

    key: str
    results: list[Results] = field(default_factory=list)
    stages: StageSeconds = field(default_factory=dict)
    begun: Begun | None = None
    has_earlier: bool = False  # in the run's queue
    is_second_start: bool = False  # the worker of the first is gone


_thread = threading.local()
_halted: set[str] = set()


def halt(run: str) -> None:
    """Its tasks on this worker return what they have, so that none finishes a cell that the run would not store."""
    _halted.add(run)


def hold(value: Any) -> Any:
    return value


def packed(value: Order | Report) -> bytes:
    """Dask would look into it, and send each of its many small arrays as a frame of its own."""
    return pickle.dumps(value, protocol=5)


class _Reporter:
    """Sends the driver what a task has finished, through the run's queue. A quick task sends nothing."""

    def __init__(self, run: str, order: Order) -> None:
        self._worker, self._run, self._order = get_worker(), run, order
        self._is_cancelled = cancellation_check(self._worker)
        self.tally: Tally | None = None
        self.report = Report(order.key)
        self._told: object = None  # of `Tally.running`
        self._is_first = False
        self._due = time.monotonic() + (0 if order.is_long else order.interval)
        self.lock = threading.Lock()

    def wanted(self) -> bool:
        """Dask cannot stop a thread, so after Ctrl-C a method that hangs would keep a shared worker for good."""
        return not self._is_cancelled() and self._run not in _halted

    def on_begin(self) -> None:
        """Sends from the task's own thread too, since the next call may keep the GIL."""
        self._is_first, _thread.run = getattr(_thread, "run", None) != self._run, self._run
        self.send_if_due()

    def add(self, results: Results | None) -> None:
        self.report.results += [results] if results else []
        self.report.stages |= self.tally.stages if self.tally else {}

    def send_if_due(self, now: bool = False) -> None:
        with self.lock:
            if not self.tally or not (now or time.monotonic() >= self._due) or self._is_cancelled():
                return
            cells, since = running = self.tally.running
            is_first = self._is_first and not self.tally.seen
            self.add(self.tally.take())
            if self.report.results or (cells and running is not self._told):
                place = self._worker.address, socket.gethostname()
                self.report.begun = Begun(
                    self.tally.block.split_position, cells, time.monotonic() - since, is_first, *place
                )
                if send_report(self._worker, self._run, self._order.key, packed(self.report)):
                    self.report, self._told = Report(self._order.key, has_earlier=True), running
                self._due = time.monotonic() + self._order.interval

    @contextmanager
    def sending(self) -> Iterator[None]:
        ended = threading.Event()

        def keep_sending() -> None:
            while not ended.wait(max(self._due - time.monotonic(), self._order.interval / 5)):
                self.send_if_due()

        threading.Thread(target=keep_sending, name="sweep-reports", daemon=True).start()
        try:
            yield
        except Exception:
            self.send_if_due(now=True)
            raise
        finally:
            with self.lock:
                self.tally = None
            ended.set()


def compute_blocks(data: Dataset, design: Design, content: bytes) -> bytes:
    """From a packed order to its last report."""
    order: Order = pickle.loads(content)
    worker, reporter, started = get_worker(), _Reporter(design.run, order), time.monotonic()
    # Dask starts a dead worker's tasks anew. Only the driver knows which of their cells are left.
    if (order.is_long or design.needs_isolation) and has_reported(worker, design.run, order.key):
        return packed(Report(order.key, has_earlier=True, is_second_start=True))
    with reporter.sending():
        for block in order.blocks:
            if not reporter.wanted():
                break
            block = replace(block, patience=order.patience._replace(since=time.monotonic()))
            reporter.tally = tally = Tally(data, design, block, reporter.on_begin)
            results = run_block(data, design, block, worker.local_directory, reporter.wanted, tally)
            with reporter.lock:
                reporter.add(results)
            if time.monotonic() - started > order.patience.seconds:
                break
    return packed(reporter.report)
