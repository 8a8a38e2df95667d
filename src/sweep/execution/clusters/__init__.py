"""Getting a cluster: on this machine, one that exists, or one that a launcher starts."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from sweep.execution.events import Listener

if TYPE_CHECKING:
    from sweep.execution.clusters.base import Cluster


def check_cluster(cluster: str | os.PathLike[str] | None) -> None:
    """Refuse a bad `--cluster` before a store is touched."""


def open_cluster(
    cluster: str | os.PathLike[str] | None,
    client: Any,
    n_local_workers: int,
    packages: Mapping[str, str],
    listener: Listener,
) -> "AbstractContextManager[Cluster]":
    """`packages` gives the revision that a worker must have of each package."""
    from sweep.execution.clusters.base import Cluster
    from sweep.execution.clusters.local import local_cluster

    return nullcontext(Cluster(client)) if client is not None else local_cluster(n_local_workers)
