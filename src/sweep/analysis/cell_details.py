"""Tables of what a cube holds beside the scores: tuned values, hubness diagnostics, states and failures."""

from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.cell_values import NOT_DIAGNOSED_YET, array_of
from sweep.analysis.results import Note, TableResult
from sweep.analysis.skipped_cells import TOO_FEW_ROWS, skips_by_reason
from sweep.arrays import Mask
from sweep.errors import counted, listing
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.schema import DIAGNOSTICS_PENDING, DIMENSIONS, Status


def tuned(cube: xr.Dataset) -> TableResult:
    """One row for each done cell that was tuned, with a column for each parameter."""
    picks = np.where(array_of(cube, "status") == Status.DONE, array_of(cube, "tuned"), -1)
    cells = np.nonzero(picks >= 0)
    table = pd.DataFrame({axis: cube[axis].to_numpy()[i] for axis, i in zip(DIMENSIONS, cells, strict=True)})
    grids = {label["label"]: label["definition"].get("tune", {}) for label in cube.attrs["labels"]["algorithm"]}
    candidates = {
        label: [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        for label, grid in grids.items()
    }
    picked = [candidates[label][place] for label, place in zip(table["algorithm"], picks[cells], strict=True)]
    table = table.join(pd.DataFrame(picked).rename(columns={axis: f"{axis}_tuned" for axis in DIMENSIONS}))
    status = cube["status"].isel(algorithm=[bool(grids[label]) for label in cube["algorithm"].to_numpy()])
    absent = int(((status < Status.SKIPPED) & (status != Status.DONE)).sum())
    warning = Note(f"Left out: {counted(absent, 'tuned cell')} pending, failed or skipped for too few rows.")
    return TableResult(table, warnings=[warning] if absent else [])


def diagnostics(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each dataset, split and noise setting with a done cell. Its cells all hold the same values."""
    return _diagnostics_by(cube, ["dataset", "split", "noise"], list(DIAGNOSTICS))


def space_diagnostics(cube: xr.Dataset) -> pd.DataFrame:
    """As `diagnostics`, with a row for each algorithm, in its own space."""
    return _diagnostics_by(cube, ["dataset", "split", "algorithm", "noise"], list(SPACE_DIAGNOSTICS))


def _diagnostics_by(cube: xr.Dataset, axes: list[str], names: list[str]) -> pd.DataFrame:
    if not cube["status"].size:
        return pd.DataFrame(columns=[*axes, "hubness_k", *names])
    done = array_of(cube, "status") == Status.DONE
    others = tuple(i for i, axis in enumerate(DIMENSIONS) if axis not in axes)
    rows = np.nonzero(done.any(axis=others))
    columns = {axis: cube[axis].to_numpy()[index] for axis, index in zip(axes, rows, strict=True)}
    columns["hubness_k"] = cube["hubness_k"].to_numpy()[rows[0]]
    for name in names:
        columns[name] = np.fmax.reduce(np.where(done, array_of(cube, name), np.nan), axis=others)[rows]
    return pd.DataFrame(columns).dropna(subset=names, how="all").reset_index(drop=True)


def undiagnosed(cube: xr.Dataset) -> list[Note]:
    """A warning, if some done cells wait for their diagnostics."""
    if DIAGNOSTICS_PENDING not in cube:
        return []
    cells = (array_of(cube, DIAGNOSTICS_PENDING) == 1) & (array_of(cube, "status") == Status.DONE)
    if not cells.any():
        return []
    places = "; ".join(f"{axis}: {names}" for axis, names in _places(cube, cells).items())
    return [Note(f"No diagnostics for {counted(int(cells.sum()), 'done cell')}, as {NOT_DIAGNOSED_YET} ({places}).")]


def mean_diagnostics(cube: xr.Dataset) -> pd.DataFrame:
    """For each noise setting and dataset, the means over its `n` splits."""
    groups = diagnostics(cube).groupby(["noise", "dataset"], sort=False)
    table = groups[list(DIAGNOSTICS)].mean().assign(n=groups.size())
    table.insert(0, "hubness_k", groups["hubness_k"].first().astype(int))
    return table.reset_index()


def without_diagnostics(cube: xr.Dataset, means: pd.DataFrame) -> list[str]:
    """The datasets that have cells at the noise setting of these rows of `mean_diagnostics`, but no row."""
    status = cube["status"].sel(noise=means["noise"].iloc[0])
    has_cells = (status < Status.SKIPPED).any(["split", "ratio", "algorithm"]).to_numpy()
    return [name for name in cube["dataset"].to_numpy()[has_cells] if name not in set(means["dataset"])]


def status_counts(cube: xr.Dataset, cells: Mask | bool = True) -> TableResult:
    status = array_of(cube, "status")
    status = np.where(status == TOO_FEW_ROWS, Status.SKIPPED, status)
    kinds = (Status.DONE, Status.PENDING, Status.FAILED, Status.SKIPPED, Status.NOT_REQUESTED)
    columns = {kind.name.lower(): ((status == kind) & cells).sum(axis=(1, 2, 3, 4)) for kind in kinds}
    table = pd.DataFrame({"dataset": cube["dataset"].to_numpy(), **columns})
    done, pending, failed, skipped, _ = (int(column.sum()) for column in columns.values())
    progress = f"{done:,} of {done + pending + failed:,} cells done, {pending:,} pending, {failed:,} failed"
    notes = [f"{progress}; {skipped:,} skipped."]
    for skip in skips(cube).to_dict("records"):
        places = f"datasets: {skip['datasets']}; algorithms: {skip['algorithms']}"
        notes.append(f"{counted(skip['cells'], 'cell')} skipped: {skip['reason']} ({places}).")
    return TableResult(table, notes=list(map(Note, notes)))


def skips(cube: xr.Dataset) -> pd.DataFrame:
    """One row for each reason for which a run skipped cells, the most frequent first."""
    by_reason = skips_by_reason(cube, np.ones_like(array_of(cube, "status"), bool))
    rows = [
        {"cells": int(cells.sum()), "reason": reason, **_places(cube, cells)} for reason, cells in by_reason.items()
    ]
    table = pd.DataFrame(rows, columns=["cells", "reason", "datasets", "algorithms"])
    return table.sort_values("cells", ascending=False, kind="stable", ignore_index=True)


def _places(cube: xr.Dataset, cells: Mask) -> dict[str, str]:
    positions = dict(zip(DIMENSIONS, np.nonzero(cells), strict=True))
    return {
        f"{axis}s": listing(cube[axis].to_numpy()[np.unique(positions[axis])], 3) for axis in ("dataset", "algorithm")
    }
