"""Counting results as they arrive, and committing them in batches."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from sweep.analysis.rerun_hints import CellLabels
from sweep.arrays import Ints
from sweep.execution.progress import Listener, Running, Snapshot
from sweep.grid import Grid
from sweep.plugins.objects import PREFIX
from sweep.schema import SKIP_REASON, Cause, Results, Status, start_path
from sweep.store.shards import ShardWriter
from sweep.store.writer import Writer

if TYPE_CHECKING:
    from sweep.execution.backlog import InProgress

# A result should be stored within 5 s, of which a worker takes up to 1.5.
# Commits take CPU time from local workers, so quick ones are spaced out.
_SHORTEST_GAP, _LONGEST_GAP = 2.0, 3.0
COMMIT_BYTES = 64e6


@dataclass
class CellCounts:
    """Counts of the spec's cells that the run is about."""

    computed: int = 0
    arrived: int = 0  # in this run, whatever came of them or of their diagnostics
    diagnosed: int = 0  # among those already done
    failed_diagnostics: Counter[str] = field(default_factory=Counter)  # likewise, by the error
    already_done: int = 0
    failed: int = 0
    skipped: int = 0
    pending: int = 0
    skip_reasons: Counter[str] = field(default_factory=Counter)  # found by computing; the other cells do not apply
    stopped: bool = False  # by request, or at its deadline
    unchosen: int = 0  # pending, and left to another run
    pending_outside_spec: int = 0  # of the cube's other cells
    unrepeatable: dict[str, str] = field(default_factory=dict)  # by a method's identity, the remark on it
    warned: int = 0
    warnings: Counter[str] = field(default_factory=Counter)  # of those, by the message


def size_of(results: Results) -> int:
    return sum(array.nbytes for arrays in (results.values, results.entries) for array in arrays.values())


class Collector:
    def __init__(
        self, grid: Grid, writer: Writer | ShardWriter, listener: Listener, counts: CellCounts, n_cells: int
    ) -> None:
        self._grid, self._writer, self._listener, self._counts = grid, writer, listener, counts
        self._n_total = n_cells
        self._committed_at: float | None = None
        self._in_progress: object = None
        self._running: tuple[Running, ...] = ()
        self._batch: list[Results] = []
        self._batch_bytes, self._due = 0, time.monotonic() + _SHORTEST_GAP
        self._diagnostics: list[Results] = []
        self.causes: set[Cause] = set()

    def add(self, arrived: list[Results]) -> None:
        for results in arrived:
            self._add(results)

    def _add(self, results: Results) -> None:
        self._counts.arrived += results.cells.shape[1]
        if results.only_diagnostics:
            self._diagnostics.append(results)
            failures = results.values["failure"]
            self._counts.diagnosed += int((failures < 0).sum())
            self._counts.failed_diagnostics.update(results.causes[number].error for number in failures[failures >= 0])
            return
        for identity in sorted(results.unrepeatable - self._counts.unrepeatable.keys()):
            self._remark_on(identity)
        self._batch.append(results)
        self._batch_bytes += size_of(results)
        by_status = np.bincount(results.values["status"], minlength=len(Status)).tolist()
        self._counts.computed += by_status[Status.DONE]
        self._counts.failed += by_status[Status.FAILED]
        self._counts.skipped += by_status[Status.SKIPPED]
        reasons = results.values[SKIP_REASON]
        self._counts.skip_reasons.update(results.skip_reasons[number].text for number in reasons[reasons >= 0])
        self._counts.pending -= sum(by_status)
        for number, cause in enumerate(results.causes):
            if cause not in self.causes:
                self.causes.add(cause)
                self._listener.failed(
                    self._labels_at(results.cells[:, np.argmax(results.values["failure"] == number)]), cause
                )
        for cell in np.flatnonzero(results.values["log_length"] > 0).tolist():
            start, length = results.values[start_path("log")][cell], results.values["log_length"][cell]
            log = json.loads(results.entries["log"][start : start + length].tobytes())
            self._counts.warned += bool(log["warnings"])
            self._counts.warnings.update(log["warnings"].keys())
            if log["printed"]:
                self._listener.printed(self._labels_at(results.cells[:, cell]), log["printed"])

    def _labels_at(self, position: Ints) -> CellLabels:
        return {axis: labels[i]["label"] for (axis, labels), i in zip(self._grid.labels.items(), position, strict=True)}

    def _remark_on(self, identity: str) -> None:
        """At every label that uses the method."""
        spec = self._grid.spec
        users = [("algorithm", one.label, method) for one in spec.algorithms for method in one.methods]
        users += [("noise", one.label, one.model) for one in spec.noises]
        users = [user for user in users if user[2].identity == identity]
        text = self._counts.unrepeatable[identity] = (
            f"{users[0][2].name.removeprefix(PREFIX)} does not repeat itself: it gave two answers to the same data and "
            "seed, so another run gives other results. Draw its random numbers from `rng` or a `random_state`, and "
            "keep no state between calls."
        )
        self._writer.remark({(axis, label) for axis, label, _ in users}, text)

    def tend(self, in_progress: "list[InProgress]", end: float | None) -> None:
        if in_progress is not self._in_progress:
            self._in_progress = in_progress
            self._running = tuple(
                Running(self._labels_at(at.cells[:, 0]), len(at.begun.cells), at.begun.host, at.begun.worker, at.since)
                for at in in_progress
            )
        left = end and max(0.0, end - time.time())
        self._listener.advanced(Snapshot(self._counts.arrived, self._n_total, left, self._committed_at, self._running))
        if time.monotonic() > self._due or self._batch_bytes > COMMIT_BYTES:
            self.commit()

    def commit(self) -> None:
        batch, diagnostics, started = self._batch, self._diagnostics, time.monotonic()
        self._batch, self._diagnostics, self._batch_bytes = [], [], 0
        if batch:
            self._writer.commit(batch)
        if diagnostics:
            self._writer.commit_diagnostics(diagnostics)
        if batch or diagnostics:
            self._committed_at = time.time()
            self._due = started + max(_SHORTEST_GAP, _LONGEST_GAP - 2 * (time.monotonic() - started))
