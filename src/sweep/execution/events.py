"""What a run tells its caller while it goes."""

from sweep.analysis.rerun_hints import CellLabels
from sweep.schema import Cause


class Listener:
    def started(self, n_cells: int, n_tasks: int, n_threads: int) -> None:
        pass

    def advanced(self, n_cells: int, share_of_work: float) -> None:
        """Cells finished so far, and the estimated share of the time that they stand for."""

    def note(self, message: str) -> None:
        """Something that the user is waiting to hear, such as that workers are queued."""

    def dashboard(self, message: str) -> None:
        """Where the dashboard is that the user asked for."""

    def failed(self, cell: CellLabels, cause: Cause) -> None:
        """This cell has failed, for a cause not yet seen in this run."""
