"""Counting results as they arrive, and committing them in batches."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from sweep.analysis.rerun_hints import CellLabels
from sweep.execution.progress import Listener, Snapshot, TimeLeft
from sweep.grid import Grid
from sweep.plugins.objects import PREFIX
from sweep.schema import SKIP_REASON, Cause, Results, Status, start_path
from sweep.store.writer import Writer

# A result should be stored within 5 s. Commits take CPU time from local workers, so quick ones are spaced out.
_SHORTEST_GAP, _LONGEST_GAP = 2.0, 4.0
COMMIT_BYTES = 64e6
_DIAGNOSTICS_GAP = 30.0


@dataclass
class CellCounts:
    """Counts of the spec's cells that the run is about."""

    computed: int = 0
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
        self, grid: Grid, writer: Writer, listener: Listener, counts: CellCounts, total_work: float, n_cells: int
    ) -> None:
        self._grid, self._writer, self._listener, self._counts = grid, writer, listener, counts
        self._total_work, self._work, self._n_cells = total_work, 0.0, 0
        self._n_total, self._time_left = n_cells, TimeLeft(time.monotonic())
        self._committed_at: float | None = None
        self._batch: list[Results] = []
        self._batch_bytes, self._due = 0, time.monotonic() + _SHORTEST_GAP
        self._diagnostics: list[Results] = []
        self._diagnostics_due = time.monotonic() + _DIAGNOSTICS_GAP
        self.causes: set[Cause] = set()

    def add(self, work: float, results: Results) -> None:
        self._work += work
        self._n_cells += results.cells.shape[1]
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
                self._listener.failed(self._labels(results, int(np.argmax(results.values["failure"] == number))), cause)
        for cell in np.flatnonzero(results.values["log_length"] > 0).tolist():
            start, length = results.values[start_path("log")][cell], results.values["log_length"][cell]
            log = json.loads(results.entries["log"][start : start + length].tobytes())
            self._counts.warned += bool(log["warnings"])
            self._counts.warnings.update(log["warnings"].keys())
            if log["printed"]:
                self._listener.printed(self._labels(results, cell), log["printed"])

    def _labels(self, results: Results, cell: int) -> CellLabels:
        axes = zip(self._grid.labels.items(), results.cells[:, cell], strict=True)
        return {axis: labels[i]["label"] for (axis, labels), i in axes}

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

    def tend(self) -> None:
        left = self._time_left.seconds(time.monotonic(), self._work / self._total_work)
        self._listener.advanced(Snapshot(self._n_cells, self._n_total, left, self._committed_at))
        if time.monotonic() > self._due or self._batch_bytes > COMMIT_BYTES:
            self._commit()
        if time.monotonic() > self._diagnostics_due:
            self._commit_diagnostics()

    def close(self) -> None:
        self._commit()
        self._commit_diagnostics()

    def _commit_diagnostics(self) -> None:
        if self._diagnostics:
            batch, self._diagnostics = self._diagnostics, []
            self._writer.commit_diagnostics(batch)
            self._diagnostics_due = time.monotonic() + _DIAGNOSTICS_GAP

    def _commit(self) -> None:
        if self._batch:
            batch, self._batch, self._batch_bytes, started = self._batch, [], 0, time.monotonic()
            self._writer.commit(batch)
            self._committed_at = time.time()
            self._due = started + max(_SHORTEST_GAP, _LONGEST_GAP - 2 * (time.monotonic() - started))
