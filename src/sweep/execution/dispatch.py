"""Sending blocks to a cluster as `dask.delayed` tasks, and taking their results back."""

import time
import uuid
import warnings
from collections import deque
from typing import Any

from dask.base import annotate
from dask.delayed import delayed
from distributed import Client, as_completed

from sweep.errors import RunError
from sweep.execution.blocks import Job
from sweep.grid import Grid
from sweep.schema import Results
from sweep.trial.block import Design
from sweep.trial.task import run_block

# Blocks in flight for each thread. Bounded, so results cannot pile up faster than they are stored.
_IN_FLIGHT = 64


def _node(value: Any) -> Any:
    return value


class Dispatcher:
    def __init__(self, client: Client, grid: Grid, jobs: list[Job], n_threads: int) -> None:
        self._client, self._grid = client, grid
        self._waiting = deque(jobs)
        self._window = _IN_FLIGHT * n_threads
        self._flying: dict[str, Job] = {}
        self._arrivals = as_completed(loop=client.loop, with_results=True, raise_errors=False)
        # Keys are unique to the run, so a shared cluster never serves another run's result.
        self._token, self._sent = uuid.uuid4().hex, 0
        spec = grid.spec
        self._design = self._share(
            "design", Design(spec.splitter, spec.ratios, spec.algorithms, spec.noises, spec.predictions)
        )
        self._datasets: dict[int, Any] = {}

    @property
    def finished(self) -> bool:
        return not self._waiting and not self._flying

    def _share(self, name: str, value: Any) -> Any:
        """One task that yields the value. Unlike scattered data, it survives the loss of a worker."""
        literal = delayed(value, name=f"{name}-value-{self._token}", traverse=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.compute(delayed(_node)(literal, dask_key_name=f"{name}-{self._token}"), priority=1)

    def _submit(self) -> None:
        if not self._waiting or len(self._flying) > self._window // 2:
            return
        tasks = []
        while self._waiting and len(self._flying) < self._window:
            job = self._waiting.popleft()
            position = job.block.dataset_position
            if position not in self._datasets:
                self._datasets[position] = self._share(f"dataset-{position}", self._grid.datasets[position])
            self._sent += 1
            key = f"block-{self._token}-{self._sent}"
            self._flying[key] = job
            block = delayed(job.block, name=f"cells-{self._token}-{self._sent}", traverse=False)
            with annotate(priority=-self._sent):
                tasks.append(delayed(run_block)(self._datasets[position], self._design, block, dask_key_name=key))
        self._arrivals.update(self._client.compute(tasks, optimize_graph=False))

    def collect(self) -> list[tuple[Job, Results]]:
        """The blocks that have come in, after a short wait if there are none."""
        self._submit()
        if not self._arrivals.has_ready():
            time.sleep(0.02)
            return []
        collected = []
        for future, result in self._arrivals.next_batch(block=False):
            job = self._flying.pop(future.key)
            if not isinstance(result, Results):
                raise RunError(
                    f"The cluster could not compute a block: {result[1] if isinstance(result, tuple) else result}"
                )
            future.release()
            collected.append((job, result))
        return collected

    def close(self) -> None:
        """Leave nothing behind on a cluster that goes on running."""
        for future in (*list(self._arrivals.futures), *self._datasets.values(), self._design):
            future.release()
