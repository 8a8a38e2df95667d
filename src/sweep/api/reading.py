"""Tables from a cube. `store` is a path, an s3:// URL or, where it says so, a cube in memory."""

from collections.abc import Iterable

import pandas as pd
import xarray as xr

from sweep.analysis import findings, progress
from sweep.analysis.filters import Where, select
from sweep.analysis.rows import NEEDED, RowTables
from sweep.analysis.summary import metric_names, summarise
from sweep.cube.reader import Reader
from sweep.cube.storage import Storage, StoreLike
from sweep.errors import warn
from sweep.methods.hubness import DIAGNOSTICS


def open(store: StoreLike) -> xr.Dataset:
    """The cube, checked and in memory. Safe during a run: only finished cells have values."""
    return Reader(store).dataset()


def query(
    store: StoreLike | xr.Dataset,
    metric: Iterable[str] | str | None = None,
    where: Where = None,
    by: Iterable[str] | str | None = None,
) -> pd.DataFrame:
    """Mean, sample sd and n over splits.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    metric : str or list of str, optional
        By default accuracy for classes and MSE for numbers.
    where : dict or list of "key=value", optional
        Dimensions or coordinates, such as ``{"ratio": 0.2, "k": [1, 3]}``.
    by : str or list of str, optional
        The dimensions or coordinates to keep; by default all dimensions but split. The rest are
        averaged within each split, and a split counts only if none of those cells is missing.

    Returns
    -------
    pandas.DataFrame
        A column for each of `by`, then ``metric, mean, sd, n``. Missing cells draw a warning.
    """
    return _warned(summarise(select(_cube(store, metric_names(metric)), where), metric, by))


def status(store: StoreLike | xr.Dataset) -> pd.DataFrame:
    """For each dataset, the number of cells in each state."""
    table = progress.counts(_cube(store, []))
    if not isinstance(store, xr.Dataset) and (writer := Storage(store).holder()):
        table.attrs["notes"].append(f"Being written by {writer}.")
    return table


def failures(store: StoreLike | xr.Dataset) -> pd.DataFrame:
    """The failed cells, grouped by cause."""
    return progress.failures(_cube(store, ["failure"]))


def tuned(store: StoreLike | xr.Dataset, where: Where = None) -> pd.DataFrame:
    """One row for each tuned cell, with a column for each parameter that was picked."""
    return findings.tuned(select(_cube(store, ["tuned"]), where))


def diagnostics(store: StoreLike | xr.Dataset, where: Where = None) -> pd.DataFrame:
    """The hubness of the training rows, for each dataset, split and noise setting."""
    return findings.diagnostics(select(_cube(store, list(DIAGNOSTICS)), where))


def predictions(store: StoreLike, where: Where = None) -> pd.DataFrame:
    """One row for each cell and test row: ``row, true, predicted`` and each ``score_<class>``."""
    return _warned(_rows(store, where).predictions())


def prototypes(store: StoreLike, where: Where = None) -> pd.DataFrame:
    """One row for each cell and prototype, with its ``row`` in the source file, counted from 0."""
    return _warned(_rows(store, where).prototypes())


def corrupted(store: StoreLike, where: Where = None) -> pd.DataFrame:
    """One row for each cell and corrupted training row: ``row`` and the ``label`` it was given."""
    return _warned(_rows(store, where).corrupted())


def _cube(store: StoreLike | xr.Dataset, variables: list[str]) -> xr.Dataset:
    if not isinstance(store, xr.Dataset):
        return Reader(store).dataset(variables)
    # `.sel(ratio=0.2)` turns an axis and its coordinates into scalars.
    for dimension, labels in store.attrs["labels"].items():
        if dimension not in store.dims:
            own = {name for label in labels for name in label["coordinates"]} & set(store.coords)
            store = store.expand_dims(dimension).assign_coords(
                {name: (dimension, [store[name].item()]) for name in own}
            )
    return store


def _rows(store: StoreLike, where: Where) -> RowTables:
    reader = Reader(store)
    return RowTables(select(reader.dataset(NEEDED), where), reader.entries)


def _warned(table: pd.DataFrame) -> pd.DataFrame:
    for message in table.attrs["warnings"]:
        warn(message)
    return table
