"""Getting a cluster: on this machine, one that exists, or one that a launcher starts.

Workers and helper processes import this package, and a run with nothing to do needs no Dask: hence the late imports.
"""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from sweep.clusters.dashboard import check_bokeh
from sweep.errors import InputError

if TYPE_CHECKING:
    from sweep.clusters.base import Cluster, Notify


def check_cluster(cluster: str | os.PathLike[str] | None, client: Any = None, dashboard: bool = False) -> None:
    """Refuse a bad `--cluster` or `client`, or a dashboard that cannot open, before a store is touched."""
    schedules_here = client is None
    if cluster is not None:
        from sweep.clusters.settings import Existing, Ssh, check_requirements, read_cluster

        check_requirements(settings := read_cluster(cluster))
        schedules_here = not isinstance(settings, Existing | Ssh)
    if dashboard and schedules_here:
        check_bokeh()
    if client is not None:
        from distributed import Client

        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError(
                "client should be a distributed.Client that is connected, and not asynchronous. "
                "An address or a file goes in cluster=."
            )


def wall_time_of(cluster: str | os.PathLike[str] | None) -> float | None:
    """In seconds, if its workers are batch jobs that have one."""
    if cluster is None:
        return None
    from sweep.clusters.settings import Batch, read_cluster

    settings = read_cluster(cluster)
    return (settings.seconds or None) if isinstance(settings, Batch) else None


def open_cluster(
    cluster: str | os.PathLike[str] | None,
    client: Any,
    n_local_workers: int,
    packages: Mapping[str, str],
    notify: "Notify",
    dashboard: bool = False,
) -> "AbstractContextManager[Cluster]":
    """`packages` gives the revision that a worker must have of each package."""
    from sweep.clusters.local.cluster import local_cluster
    from sweep.clusters.local.processes import WorkerProcesses
    from sweep.clusters.remote.existing import existing_cluster
    from sweep.clusters.settings import Existing, Local, Ssh, read_cluster

    if client is not None:
        return existing_cluster(client, packages, notify, dashboard)
    settings = Local() if cluster is None else read_cluster(cluster)
    if isinstance(settings, Local):
        processes = WorkerProcesses(dashboard, settings.gpus)
        return local_cluster(settings.workers or settings.gpus or n_local_workers, processes, dashboard)
    if isinstance(settings, Existing):
        return existing_cluster(settings, packages, notify, dashboard)
    if isinstance(settings, Ssh):
        from sweep.clusters.launched.ssh import ssh_cluster

        return ssh_cluster(settings, packages, notify, dashboard)
    from sweep.clusters.launched.batch import batch_cluster

    return batch_cluster(settings, packages, notify, dashboard)
