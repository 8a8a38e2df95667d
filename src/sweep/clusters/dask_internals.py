"""The private names of distributed that a run can do without. If one changes, only its function here gives up."""

from collections.abc import Callable
from typing import Any

from distributed import Client, Scheduler, Worker

_ANSWER_SECONDS = 3


class QueueingScheduler(Scheduler):
    def is_rootish(self, ts: Any) -> bool:
        """Such tasks wait here for a free worker. Dask would pile them on those that hold their dataset."""
        try:
            return not (ts.worker_restrictions or ts.host_restrictions or ts.resource_restrictions)
        except AttributeError:
            return super().is_rootish(ts)


def cancellation_check(worker: Worker) -> Callable[[], bool]:
    """Tells whether the task that calls this has been cancelled since."""
    try:
        task = worker.state.tasks[worker.get_current_task()]
    except AttributeError:
        return lambda: False
    return lambda: getattr(task, "state", None) == "cancelled"


def allow_workers(client: Client, by_task: dict[str, list[str]]) -> bool:
    """Change where tasks that were sent may run. False if the scheduler lacks one of them yet, or is too busy."""
    scheduler: Any = client.scheduler
    if scheduler is None or not hasattr(Scheduler, "set_restrictions"):  # None once the connection is lost
        return False
    try:
        client.sync(scheduler.set_restrictions, worker=by_task, callback_timeout=_ANSWER_SECONDS)
    except (KeyError, TimeoutError, TypeError):
        return False
    return True
