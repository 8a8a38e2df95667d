"""A Dask cluster on this machine, on loopback only."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import dask
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from sweep.execution.clusters.base import Cluster
from sweep.execution.clusters.processes import UNWATCHED, WorkerProcesses
from sweep.execution.memory import Pool

# A dead local worker is seen by its connection; a silent one is only busy, or the laptop slept.
_SCHEDULER_CONFIG = UNWATCHED | {"distributed.scheduler.worker-ttl": None}


class _Local(Cluster):
    def __init__(self, client: Client, processes: WorkerProcesses, n_workers: int) -> None:
        super().__init__(client)
        self._processes, self._n_workers = processes, n_workers

    @property
    def n_threads(self) -> int:
        return self._n_workers

    def pools(self) -> list[Pool]:
        return [Pool.of_this_machine(self._n_workers)]

    def tend(self) -> None:
        self._processes.tend()


@contextmanager
def local_cluster(n_workers: int, processes: WorkerProcesses | None = None) -> Iterator[Cluster]:
    with (
        # The cluster's own silence ends before its connections to the killed workers have said that they are closed.
        silence_logging_cmgr(logging.CRITICAL),
        dask.config.set(_SCHEDULER_CONFIG),
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address=None,
            # Without a dashboard the scheduler still serves HTTP, by default on every interface.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as scheduler,
        Client(scheduler, set_as_default=False) as client,
        closing(processes or WorkerProcesses()) as workers,
    ):
        workers.join(scheduler.scheduler_address, n_workers)
        yield _Local(client, workers, n_workers)
