"""The failure of a cell that outlasts a batch job, and holds only for jobs that are no longer."""

import re

import numpy as np

from sweep.arrays import Ints
from sweep.schema import CELL_VARIABLES, SPENT_TIME, STARTS, Cause, Results, Status

_STEP = "wall time"


def too_long(cells: Ints, seconds: float, wall_time: float) -> Results:
    """Of cells that ran together for these seconds, from the start of a job to its end."""
    error = (
        f"WallTimeError: the cell does not fit into the wall time of {wall_time:.0f} s, though it began with its job. "
        "A run with a longer one takes it up again."
    )
    n_cells = cells.shape[1]
    values = {name: np.full(n_cells, v.fill, v.dtype) for name, v in (CELL_VARIABLES | STARTS).items()}
    values["status"] = np.full(n_cells, Status.FAILED, np.int8)
    values["failure"][:], values[SPENT_TIME][:] = 0, seconds / n_cells
    return Results(cells, values, causes=[Cause(_STEP, error)])


def may_fit(cause: Cause, wall_time: float | None) -> bool:
    """Whether a failure was for want of time that a run with this limit has."""
    before = re.search(r"(\d+) s,", cause.error)
    return cause.step == _STEP and not (wall_time and before and round(wall_time) <= int(before[1]))
