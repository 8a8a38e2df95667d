"""Tables of what the cube notes beside the scores: tuned values and hubness diagnostics."""

from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from sweep.errors import counted
from sweep.methods.hubness import DIAGNOSTICS
from sweep.schema import DIMENSIONS, Status


def tuned(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each done cell that was tuned, with a column for each parameter."""
    picks = cube["tuned"].where(cube["status"] == Status.DONE, -1).transpose(*DIMENSIONS).to_numpy()
    cells = np.nonzero(picks >= 0)
    table = pd.DataFrame({axis: cube[axis].to_numpy()[i] for axis, i in zip(DIMENSIONS, cells, strict=True)})
    grids = {own["label"]: own["definition"].get("tune", {}) for own in cube.attrs["labels"]["algorithm"]}
    candidates = {
        label: [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        for label, grid in grids.items()
    }
    picked = [candidates[label][place] for label, place in zip(table["algorithm"], picks[cells], strict=True)]
    table = table.join(pd.DataFrame(picked).rename(columns={axis: f"{axis}_tuned" for axis in DIMENSIONS}))
    status = cube["status"].isel(algorithm=[bool(grids[label]) for label in cube["algorithm"].to_numpy()])
    table.attrs["warnings"] = []
    if absent := int(((status < Status.SKIPPED) & (status != Status.DONE)).sum()):
        table.attrs["warnings"].append(
            f"Left out: {counted(absent, 'tuned cell')} pending, failed or skipped for too few rows."
        )
    return table


def diagnostics(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each dataset, split and noise setting with a done cell. Its cells all hold the same values."""
    done = cube[list(DIAGNOSTICS)].where(cube["status"] == Status.DONE)
    columns = ["dataset", "split", "noise", "hubness_k", *DIAGNOSTICS]
    if not cube["status"].size:
        return pd.DataFrame(columns=columns)
    table = done.reduce(np.fmax.reduce, ["ratio", "algorithm"]).to_dataframe().reset_index()
    return table.dropna(subset=list(DIAGNOSTICS), how="all")[columns].reset_index(drop=True)
