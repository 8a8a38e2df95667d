"""What the driver needs of any cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client

from sweep.clusters.resources import Machine, Pool

# Tells the user what the run is waiting for, such as jobs in a queue.
Notify = Callable[[str], None]


class Cluster:
    """A client, and whatever it takes to keep its workers going."""

    dashboard = ""  # if one was asked for, the sentence that says where it is

    def __init__(self, client: Client, n_threads: int | None = None) -> None:
        self.client, self._n_threads = client, n_threads

    @property
    def n_threads(self) -> int:
        """Threads expected once all workers have come, at least 1."""
        return self._n_threads or max(1, sum(self.client.nthreads().values()))

    def usable(self) -> dict[str, int] | None:
        """The live workers that may get work, as address to threads; None if all may. Returns at once."""
        return None

    def pools(self) -> list[Pool]:
        """The memory of the usable workers."""
        return []

    def machines(self) -> list[Machine]:
        """The usable workers, as they share cores and memory."""
        return [Machine.this(self.n_threads)]

    @property
    def all_checked(self) -> bool:
        """Whether every worker that has joined has been either accepted or refused."""
        return True

    def poll(self) -> None:
        """Called often while results are awaited. Raises RunError if the cluster is beyond use."""


@contextmanager
def dask_silenced() -> Iterator[None]:
    """Dask logs a traceback for each broken connection; what matters of that is said in our own errors."""

    def is_grave(record: logging.LogRecord) -> bool:  # one for each run, as runs in threads may overlap
        return record.levelno >= logging.CRITICAL

    with ExitStack() as stack:
        for handler in logging.getLogger("distributed").handlers:
            if isinstance(handler, logging.StreamHandler):
                handler.addFilter(is_grave)
                stack.callback(handler.removeFilter, is_grave)
        yield
