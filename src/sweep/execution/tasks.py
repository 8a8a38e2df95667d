"""Blocks as `dask.delayed` tasks, with one node for each thing that they share."""

import concurrent.futures
import math
import uuid
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from dask.base import annotate
from dask.delayed import delayed
from distributed import Client, Future, Queue

from sweep.clusters.dask_internals import allow_workers, in_background
from sweep.clusters.resources import Addresses
from sweep.execution.blocks import MOST_REPEATED, Job
from sweep.execution.remote import Order, compute_blocks, halt, hold, packed
from sweep.grid import Grid
from sweep.trial.ahead import CutSearch, Work
from sweep.trial.block import Design, Patience

# Between two reports of a task. Each costs the driver a little, so many workers send fewer.
_SHORTEST_INTERVAL, _LONGEST_INTERVAL, _INTERVAL_PER_THREAD = 0.5, 1.5, 0.01
_OVERRUN = 1.5  # times its estimate, beyond which a job hands back the rest
_MOST_REPEATED_FOR_IDLERS = 0.5
DESIGN = -1  # jobs share it, and the datasets, which go by their positions


@dataclass
class Sent:
    future: "Future[Any]"
    workers: Addresses
    keys: tuple[str, ...]  # of its tasks in Dask

    def stranded(self, workers: frozenset[str]) -> bool:
        """Only departed workers may run it, so it would wait for good."""
        return self.workers is not None and self.workers.isdisjoint(workers) and not self.future.done()


class Tasks:
    def __init__(self, client: Client, grid: Grid, ahead: list[list[Work]], fail_fast: bool, n_threads: int) -> None:
        self._client, self._datasets, self._ahead, self._n_threads = client, grid.datasets, ahead, n_threads
        # Keys are unique to the run, so a shared cluster never serves another run's result.
        self._token, self._n_keys = uuid.uuid4().hex, 0
        self.design = Design.of(grid.spec, fail_fast, self._token)
        self.shared: dict[int, Sent] = {}
        self._queue = Queue(self._token, client)
        self.has_room = True  # for a block on every thread, and so for the parts of a cut search
        self.interval = min(_LONGEST_INTERVAL, _SHORTEST_INTERVAL + _INTERVAL_PER_THREAD * n_threads)

    def send(self, jobs: list[Job], allowed: Addresses, usable: Addresses, has_idlers: bool) -> list[Sent]:
        """They start in the order in which they are sent."""
        tasks = []
        for job in jobs:
            data = self._share(job.dataset, self._datasets[job.dataset], usable)
            design, key = self._share(DESIGN, self.design, usable), self._key("block")
            seconds = max(_OVERRUN * job.seconds, job.longest, 1.0) if self._n_threads > 1 else math.inf
            patience = Patience(seconds, _MOST_REPEATED_FOR_IDLERS if has_idlers else MOST_REPEATED)
            order = packed(Order(key, job.blocks, patience, self.interval, job.seconds > self.interval))
            with annotate(priority=-self._n_keys):
                tasks.append(delayed(compute_blocks)(data, design, order, dask_key_name=key))
        return self._compute(tasks, allowed)

    def ask_for_reports(self) -> "concurrent.futures.Future[list[bytes]]":
        """All that running tasks have sent."""

        async def ask() -> Any:
            return await self._queue.get(batch=True)

        return in_background(self._client, ask())

    def halt(self) -> None:
        async def tell() -> None:
            await self._client.run(halt, self._token, on_error="ignore")

        in_background(self._client, tell())

    def close(self) -> None:
        """Leave nothing behind on a cluster that goes on running."""
        self.drop(list(self.shared))
        self._queue.close()

        async def forget() -> None:
            await self._client.set_metadata(self._token, None)

        if self._client.status == "running":
            in_background(self._client, forget())

    def ask_for_a_worker(self) -> "Future[Any]":
        """An adaptive cluster starts workers only for tasks that wait. This one waits for good."""
        return self._compute([delayed(abs)(0, dask_key_name=self._key("wake"))], frozenset([self._token]))[0].future

    def allow(self, sent: list[Sent], workers: frozenset[str]) -> bool:
        """Let these workers take them too. False if the scheduler has not heard of them all yet, or is too busy."""
        wider = [(task, task.workers | workers) for task in sent if task.workers and not workers <= task.workers]
        if wider and not allow_workers(self._client, {key: list(new) for task, new in wider for key in task.keys}):
            return False
        for task, new in wider:
            task.workers = new
        return True

    def drop(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            if sent := self.shared.pop(node, None):
                sent.future.release()

    def _key(self, name: str) -> str:
        self._n_keys += 1
        return f"{name}-{self._token}-{self._n_keys}"

    def _literal(self, value: Any) -> Any:
        return delayed(value, name=self._key("value"), traverse=False)

    def _share(self, position: int, value: Any, usable: Addresses) -> "Future[Any]":
        """One task that yields the value. Unlike scattered data, it survives the loss of a worker."""

        def task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
            return delayed(function)(*arguments, dask_key_name=self._key(name))

        if position not in self.shared:
            node = plain = task("shared", hold, self._literal(value))
            for work in () if position == DESIGN else self._ahead[position]:
                if isinstance(work, CutSearch) and not self.has_room:
                    continue
                held = task("work", hold, self._literal(work))
                parts = [task("distances", type(work).part, held, plain, number) for number in range(work.n_parts)]
                node = task("supplied", type(work).supplied, held, node, *parts)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                (self.shared[position],) = self._compute([node], usable, priority=1)
        return self.shared[position].future

    def _compute(self, tasks: list[Any], workers: Addresses, **options: Any) -> list[Sent]:
        allowed = None if workers is None else list(workers)
        futures = self._client.compute(tasks, optimize_graph=False, workers=allowed, **options)
        return [Sent(future, workers, tuple(task.dask)) for future, task in zip(futures, tasks, strict=True)]
