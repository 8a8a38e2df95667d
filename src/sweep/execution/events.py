"""What a run tells its caller while it goes."""

from sweep.schema import Cause


class Listener:
    def started(self, n_cells: int, n_tasks: int, n_threads: int) -> None:
        pass

    def advanced(self, n_cells: int, share_of_work: float) -> None:
        """Cells finished so far, and the estimated share of the time that they stand for."""

    def note(self, message: str) -> None:
        """Something that the user is waiting to hear, such as that workers are queued."""

    def failed(self, dataset: str, cause: Cause) -> None:
        """Cells have failed, for a cause not yet seen in this run."""
