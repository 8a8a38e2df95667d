"""The private names of distributed that a run can do without. If one changes, only its function here gives up."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from distributed import Client, Scheduler, Worker

_ANSWER_SECONDS, _SENDING_SECONDS = 3, 300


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


def in_background(owner: Client | Worker, work: Coroutine[Any, Any, Any]) -> Future[Any]:
    loop: Any = owner.loop
    return asyncio.run_coroutine_threadsafe(work, loop.asyncio_loop)


def send_report(worker: Worker, queue: str, task: str, content: bytes) -> bool:
    """Put it into a `Queue`, and note that the task has done so. The public way costs each worker a client."""

    async def send() -> None:
        await worker.scheduler.set_metadata(keys=[queue, task], value=True)
        await worker.scheduler.queue_put(name=queue, data=content)

    try:
        in_background(worker, send()).result(_SENDING_SECONDS)
    except Exception:  # the task's result then carries it
        return False
    return True


def has_reported(worker: Worker, queue: str, task: str) -> bool:
    try:
        asking = worker.scheduler.get_metadata(keys=[queue, task], default=False)
        return bool(in_background(worker, asking).result(_SENDING_SECONDS))
    except Exception:
        return False
