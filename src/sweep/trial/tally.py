"""What a block has finished so far, which another thread may take at any time."""

import threading
import time
from collections.abc import Callable

import numpy as np

from sweep.data.dataset import Dataset
from sweep.plugins.opened import Revisions, with_opened
from sweep.schema import SPENT_TIME, Results
from sweep.trial.block import Block, Cell, Design, SplitRows
from sweep.trial.outcomes import BlockOutcome
from sweep.trial.pace import Message, News, StageSeconds
from sweep.trial.record import record


class Tally:
    def __init__(self, data: Dataset, design: Design, block: Block, on_begin: Callable[[], None] = lambda: None):
        self.block, self._design, self._on_begin = block, design, on_begin
        self._clock = time.monotonic()
        self.rows = SplitRows.of(data, design.splitter, block.split)
        self.opened: dict[int, Revisions] = {}  # the files so far, by the position of the code that opened them
        self.stages: StageSeconds = {}
        self.seen: list[Cell] = []
        self.running: tuple[list[Cell], float] = [], 0.0  # and since when
        self._finished: list[tuple[BlockOutcome[Cell], float]] = []  # each with its seconds
        self._lock = threading.Lock()

    def add(self, message: Message) -> None:
        now = time.monotonic()
        if not isinstance(message, News):
            with self._lock:
                self._finished.append((message, max(0.0, now - self._clock)))
            self.seen += message.cells
            self._clock = now
        elif message.stages:
            self.stages = message.stages
        elif message.begun and message.begun != self.running[0]:
            if self._design.needs_isolation and not self.seen:  # the child process had to start
                self._clock = now
            self.running = message.begun, now
            self._on_begin()

    def take(self) -> Results | None:
        with self._lock:
            finished, self._finished = self._finished, []
        if not finished:
            return None
        results = record(self.block, self.rows, [outcome for outcome, _ in finished], self._design.predictions)
        counts = [len(outcome.cells) for outcome, _ in finished]
        results.values[SPENT_TIME][:] = np.repeat(np.divide([seconds for _, seconds in finished], counts), counts)
        results.opened = _by_label(dict(self.opened), self._design, results)
        return results


def _by_label(opened: dict[int, Revisions], design: Design, results: Results) -> dict[tuple[str, str], Revisions]:
    algorithms, noises = (set(positions) for positions in results.cells[3:].tolist())
    methods = {("algorithm", design.algorithms[i].label): design.algorithms[i].methods for i in algorithms}
    methods |= {("noise", design.noises[i].label): [design.noises[i].model] for i in noises}
    by_label: dict[tuple[str, str], Revisions] = {}
    for position, files in opened.items():
        for label, of_label in methods.items():
            if any(method.code is design.outside_code[position] for method in of_label):
                by_label[label] = with_opened(by_label.get(label, {}), files)
    return by_label
