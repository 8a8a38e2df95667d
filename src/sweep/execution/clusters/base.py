"""What the driver needs of any cluster."""

from distributed import Client

from sweep.execution.memory import Pool


class Cluster:
    """A client, and whatever it takes to keep its workers going."""

    def __init__(self, client: Client) -> None:
        self.client = client

    @property
    def n_threads(self) -> int:
        """Threads expected once all workers have come, at least 1."""
        return max(1, sum(self.client.nthreads().values()))

    def usable(self) -> dict[str, int] | None:
        """The live workers that may get work, as address to threads; None if all may. Returns at once."""
        return None

    def pools(self) -> list[Pool]:
        """The memory of the usable workers."""
        return []

    @property
    def settled(self) -> bool:
        """Whether it is known of every worker that is there if it may get work."""
        return True

    def tend(self) -> None:
        """Called often while results are awaited. Raises RunError if the cluster is beyond use."""
