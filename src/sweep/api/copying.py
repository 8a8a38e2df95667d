"""Backing up, trimming, merging and exporting cubes."""

import json
import os
from collections.abc import Iterable

import pandas as pd
import xarray as xr

from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, open_dataset
from sweep.errors import InputError
from sweep.execution.copying import copy_stores
from sweep.spec.load import SpecLike
from sweep.store.storage import StoreLike, local_path


def copy(
    stores: StoreLike | Iterable[StoreLike],
    to: StoreLike,
    where: Where = None,
    spec: SpecLike | None = None,
    *,
    keep_results: bool = False,
) -> pd.DataFrame:
    """Write a new cube from one or more: a backup, a trimmed cube or a merger. No source is changed.

    A source may be in the middle of a run. Predictions and the log of runs come along, and no data file is read.

    Parameters
    ----------
    stores : path, or list of paths
        Folders or ``s3://`` addresses. Of a cell that is done in several, the first with predictions is kept.
    to : path
        A place that does not exist, or is empty. It holds no cube until the copy is whole.
    where : dict, str or list of str, optional
        Copy only the cells that meet these conditions, as in `query`. `resume` then adds no label to the copy.
    spec : path, name of a preset, or dict, optional
        Copy only the cells that this spec asks for. `resume` then continues this spec.
    keep_results : bool
        Merge cubes whose code, libraries or revisions differ, as in `run`. The copy takes those of the latest run.

    Returns
    -------
    pandas.DataFrame
        For each ``source``, the cells that it gave (``done``, ``failed``, ``skipped``, ``pending``), those that
        another source gave instead (``duplicate``), and those that were not chosen (``left_out``).
        ``attrs["notes"]`` says what was left out, and what `resume` will do.

    Raises
    ------
    InputError
        If a label means two things, a chosen cell is damaged, or `to` is taken.
    RunError
        If `to` could not be written.
    """
    listed = [stores] if isinstance(stores, str | os.PathLike | xr.Dataset) else list(stores)
    if not listed or not all(isinstance(store, str | os.PathLike) for store in (*listed, to)):
        raise InputError("sweep.copy takes the paths or addresses of one or more stores, and that of the new one.")
    if not os.fspath(to):
        raise InputError("--to is empty. Give the path or address of the new cube.")
    return copy_stores(listed, to, where, spec, keep_results)


def export(store: CubeLike, to: str | os.PathLike[str]) -> None:
    """Save a cube's variables as netCDF or plain Zarr, for other programs. Predictions are left out.

    Attributes that nest become JSON texts, which is all that keeps ``cube.to_netcdf`` from working by itself.
    Functions that read a cube take the result of ``xarray.open_dataset(to)``.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    to : path
        Ends in ``.nc`` or ``.zarr``, and does not exist yet.
    """
    path = local_path(to)
    if path is None or path.suffix not in (".nc", ".zarr") or path.exists():
        raise InputError(f"Cannot export to {to}: give a new name on this machine that ends in .nc or .zarr.")
    cube = (store if isinstance(store, xr.Dataset) else open_dataset(store)).drop_encoding().copy()
    for attrs in (cube.attrs, *(variable.attrs for variable in cube.variables.values())):
        attrs.update({key: json.dumps(one) for key, one in attrs.items() if isinstance(one, dict | list)})
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".nc":
        cube.to_netcdf(path)
    else:
        cube.to_zarr(path, zarr_format=2)
