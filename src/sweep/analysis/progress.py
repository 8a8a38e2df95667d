"""How far a cube has come, and why cells failed."""

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.skipped_cells import TOO_FEW_ROWS
from sweep.errors import listing
from sweep.schema import DIMENSIONS, Status


def counts(cube: xr.Dataset) -> pd.DataFrame:
    status = cube["status"].transpose(*DIMENSIONS).to_numpy()
    status = np.where(status == TOO_FEW_ROWS, Status.SKIPPED, status)
    kinds = (Status.DONE, Status.PENDING, Status.FAILED, Status.SKIPPED, Status.NOT_REQUESTED)
    columns = {kind.name.lower(): (status == kind).sum(axis=(1, 2, 3, 4)) for kind in kinds}
    table = pd.DataFrame({"dataset": cube["dataset"].to_numpy(), **columns})
    done, pending, failed, skipped, _ = (int(column.sum()) for column in columns.values())
    table.attrs["notes"] = [
        f"{done:,} of {done + pending + failed:,} cells done, {pending:,} pending, {failed:,} failed; "
        f"{skipped:,} skipped."
    ]
    return table


def failures(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each cause, the most frequent first."""
    cause = cube["failure"].where(cube["status"] == Status.FAILED, -1).transpose(*DIMENSIONS).to_numpy()
    rows = []
    for number in np.unique(cause[cause >= 0]):
        cells = dict(zip(DIMENSIONS, np.nonzero(cause == number), strict=True))
        places = {
            f"{axis}s": listing(cube[axis].to_numpy()[np.unique(cells[axis])], 3) for axis in ("dataset", "algorithm")
        }
        rows.append({"cells": len(cells["dataset"]), **places, **cube.attrs["failures"][number]})
    columns = ["cells", "step", "error", "datasets", "algorithms", "traceback"]
    return pd.DataFrame(rows, columns=columns).sort_values("cells", ascending=False, kind="stable", ignore_index=True)
