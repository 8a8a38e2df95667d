"""The hubness of one whole dataset, without a sweep."""

import os
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Dataset
from sweep.data.load import load
from sweep.errors import InputError, choices, counted
from sweep.grid import check_distance
from sweep.methods import hubness as formulas
from sweep.spec.sources import home_expanded, lone_source
from sweep.trial.block import space_of
from sweep.trial.matrices import with_matrix

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DataLike = str | os.PathLike[str] | pd.DataFrame


class DatasetHubness(NamedTuple):
    dataset: str
    k: int
    summary: pd.DataFrame
    rows: pd.DataFrame

    def figure(self) -> "Figure":
        from sweep.reporting.figures.occurrences import occurrence_figure

        return occurrence_figure(self.rows, self.dataset, self.k)


def hubness(data: DataLike, *, k: int = formulas.DEFAULT_K, rows: bool = False, **keys: Any) -> pd.DataFrame:
    """The hubness diagnostics of all rows of a dataset, under its own labels.

    Takes up to n² distances. Of equally near rows, the earlier one is the neighbour.

    Parameters
    ----------
    data : path, name in the catalogue, or pandas.DataFrame
    k : int, default=10
        The k of N_k, below the number of rows.
    rows : bool, default=False
        Describe each row in place of the whole.
    **keys
        Keys of a spec's dataset, such as `target`, `task`, `drop`, `scale` and `distance`.

    Returns
    -------
    pandas.DataFrame
        One row: ``dataset, n_rows, hubness_k`` and the columns of `diagnostics`. With `rows`, one for each
        usable row, the bad hubs first and the highest error first: ``row`` (in the file, from 0), ``label,
        occurrences`` (N_k), ``error, badness, high_error, hub, bad_hub``.
    """
    found = dataset_hubness(data, k, keys)
    return found.rows if rows else found.summary


def hubness_figure(data: DataLike, *, k: int = formulas.DEFAULT_K, **keys: Any) -> "Figure":
    """The distribution of N_k for all rows, beside that of the high-error rows. The arguments are `hubness`'s."""
    return dataset_hubness(data, k, keys).figure()


def dataset_hubness(given: DataLike, k: int, keys: dict[str, Any]) -> DatasetHubness:
    data = _loaded(given, keys)
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or not 0 < k < data.n_rows:
        raise InputError(
            f"k = {k!r}: not allowed. {data.name} has {counted(data.n_rows, 'row')}, "
            f"so k is a whole number from 1 to {data.n_rows - 1:,}."
        )
    check_distance(data)
    everything, y, k = np.arange(data.n_rows), data.target, int(k)
    graph, distances = space_of(with_matrix(data), everything, everything[:0]).graph(everything, k)
    summary = {"dataset": data.name, "n_rows": data.n_rows, "hubness_k": k} | formulas.diagnose(graph, distances, y)
    rows = pd.DataFrame(
        {
            "row": data.source_rows,
            "label": np.array(data.classes, object)[y] if data.classes else y,
            "occurrences": formulas.occurrences(graph),
            "error": formulas.errors(graph, y),
            "badness": formulas.badness(graph, y),
            "high_error": formulas.high_error(graph, y),
            "hub": formulas.hubs(graph),
        }
    )
    rows["bad_hub"] = rows["hub"] & rows["high_error"]
    if not data.classes:  # a mean over no rows
        rows.loc[rows["occurrences"] == 0, ["error", "badness"]] = np.nan
    worst_first = rows.sort_values(["bad_hub", "error", "occurrences"], ascending=False, ignore_index=True)
    return DatasetHubness(data.name, k, pd.DataFrame([summary]), worst_first)


def _loaded(data: DataLike, keys: dict[str, Any]) -> Dataset:
    """As the only dataset of a spec."""
    if reserved := keys.keys() & {"path", "hubness_k"}:
        raise InputError(f"The key {min(reserved)} does not apply here: the file and k are arguments of their own.")
    table: dict[str, Any]
    if not isinstance(data, str | os.PathLike):
        table = {"name": "data", "data": data}
    elif os.path.isfile(home_expanded(data)):  # noqa: PTH113  (Path.is_file raises for a name that is too long)
        table = {"path": data}
    elif data in CATALOGUE:
        table = {"name": data}
    else:
        raise InputError(f"{str(data)!r} is neither a file nor in the catalogue. {choices(data, CATALOGUE)}")
    return load(lone_source(table | keys))
