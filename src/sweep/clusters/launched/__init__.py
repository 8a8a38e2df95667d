"""Clusters that sweep starts by SSH or in batch jobs, and the settings of their workers and scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sweep.clusters.dashboard import ADDRESS, serving_pages
from sweep.trial.process_group import ONE_THREAD

LAUNCHED_WORKER = ONE_THREAD | {
    # So that a learner may start processes of its own.
    "DASK_DISTRIBUTED__WORKER__DAEMON": "False",
    # A block's memory is not Dask's to spill, so a worker that paused for it might never go on.
    "DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    # TLS does not cover the HTTP port, which anyone on the host can reach.
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
}

# Without a dashboard, schedulers and workers still serve HTTP, by default on every interface.
HTTP_ADDRESS = "127.0.0.1:0"

# How long a starting worker looks for its scheduler.
SCHEDULER_WAIT_SECONDS = 60


@contextmanager
def scheduler_pages(dashboard: bool) -> Iterator[dict[str, Any]]:
    """The options of a scheduler that starts within. Its pages show all logs and tasks, so by default it has none."""
    import dask

    with serving_pages() if dashboard else dask.config.set({"distributed.scheduler.http.routes": []}):
        yield {"dashboard": dashboard, "dashboard_address": ADDRESS if dashboard else HTTP_ADDRESS}
