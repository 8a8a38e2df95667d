"""A Dask cluster on this machine, which only its owner can reach."""

import resource
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import dask
import psutil
from distributed import Client, SpecCluster

from sweep.clusters.base import Cluster, dask_silenced
from sweep.clusters.dashboard import announcement, port_of
from sweep.clusters.local.processes import WorkerProcesses
from sweep.clusters.local.sockets import PrivateScheduler, SchedulerWithDashboard
from sweep.clusters.resources import Pool
from sweep.errors import RunError, counted

_SCHEDULER_CONFIG = {
    # A dead local worker is seen by its connection; a silent one is only busy, or the laptop slept.
    "distributed.scheduler.worker-ttl": None,
    # No task waits on one worker while another is free.
    "distributed.scheduler.worker-saturation": 1.0,
}
# The scheduler's loop, its client and a commit need these; each worker keeps two connections open.
_DRIVER_FILES, _FILES_PER_WORKER = 16, 2


class _LocalCluster(Cluster):
    def __init__(self, client: Client, processes: WorkerProcesses, n_workers: int) -> None:
        super().__init__(client, n_workers)
        self._processes = processes

    def pools(self) -> list[Pool]:
        return [Pool.of_this_machine(self.n_threads)]

    def poll(self) -> None:
        self._processes.poll()


def _check_file_limit(n_workers: int) -> None:
    """A scheduler that cannot accept a connection tries again for ever, and says nothing."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = psutil.Process().num_fds() + _DRIVER_FILES + _FILES_PER_WORKER * n_workers
    if limit != resource.RLIM_INFINITY and limit < needed:
        raise RunError(
            f"A run with {counted(n_workers, 'worker')} needs at least {needed} open files, and the limit is {limit}. "
            "Raise it with `ulimit -n`, or use fewer workers."
        )


@contextmanager
def local_cluster(
    n_workers: int, processes: WorkerProcesses | None = None, dashboard: bool = False
) -> Iterator[Cluster]:
    workers = processes or WorkerProcesses(monitored=dashboard)
    with ExitStack() as stack:
        stack.enter_context(dask_silenced())
        stack.enter_context(dask.config.set(workers.monitoring | _SCHEDULER_CONFIG))
        stack.enter_context(closing(workers))
        workers.prepare()
        _check_file_limit(n_workers)
        spec = {
            "cls": SchedulerWithDashboard if dashboard else PrivateScheduler,
            "options": {"folder": workers.socket_folder},
        }
        try:
            scheduler = stack.enter_context(SpecCluster(scheduler=spec))
            client = stack.enter_context(Client(scheduler, set_as_default=False))
        except (OSError, RuntimeError) as error:
            raise RunError(f"Cannot start the local scheduler: {error.__cause__ or error}.") from error
        stack.callback(workers.kill)  # or the scheduler would wait for their tasks
        workers.join(scheduler.scheduler_address, n_workers)
        cluster = _LocalCluster(client, workers, n_workers)
        if dashboard:
            cluster.dashboard = announcement(port_of(client))
        yield cluster
