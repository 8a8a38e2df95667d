"""Mean, sd and n over splits."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.filters import coordinate
from sweep.errors import InputError, choices, counted, listing
from sweep.metrics import DEFAULT_METRIC, METRICS
from sweep.schema import CELL_VARIABLES, DIMENSIONS, Status

_OTHERS = [dimension for dimension in DIMENSIONS if dimension != "split"]
QUERYABLE = [name for name in CELL_VARIABLES if name not in ("run", "failure", "tuned")]


def names_in(value: Iterable[str] | str | None) -> list[str]:
    """From `"a,b"`, `["a", "b"]` or `["a,b"]`."""
    texts = [value] if isinstance(value, str) else value or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",")))


def metric_names(metric: Iterable[str] | str | None) -> list[str]:
    for name in names_in(metric):
        if name not in QUERYABLE:
            raise InputError(f"--metric {name}: not known. {choices(name, QUERYABLE)}")
    return names_in(metric) or list(DEFAULT_METRIC.values())


def summarise(cube: xr.Dataset, metric: Iterable[str] | str | None, by: Iterable[str] | str | None) -> pd.DataFrame:
    """One row for each group and metric. Within a split, the cells of a group are averaged first."""
    keys = names_in(by) or _OTHERS
    for key in keys:
        coordinate(cube, key, "--by")
    tables: list[pd.DataFrame] = []
    notes: list[str] = []
    cautions: list[str] = []
    for name in metric_names(metric):
        own = cube
        if name in METRICS:
            fits = (cube["task"] == METRICS[name].task).to_numpy()
            own = cube.isel(dataset=fits)
            if names_in(metric) and not fits.all():
                message = f"{name} does not apply to {listing(cube['dataset'].to_numpy()[~fits], 12)}"
                if not fits.any() and len(fits):
                    usable = [other for other in METRICS if METRICS[other].task != METRICS[name].task]
                    raise InputError(f"{message}. Use one of: {listing(usable)}.")
                notes.append(f"{message}.")
        table = _summarise(own, name, keys, notes, cautions)
        if len(table):
            tables.append(table)
    if not tables:
        notes.append("No cell here has a result: all are skipped or were never requested.")
    result = (
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=[*keys, "metric", "mean", "sd", "n"])
    )
    result.attrs = {"notes": list(dict.fromkeys(notes)), "warnings": cautions}
    return result


def _groups(cube: xr.Dataset, keys: list[str], dimension: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct values of the keys along one dimension, and each label's group."""
    own = pd.DataFrame({key: cube[key].to_numpy() for key in keys if cube[key].dims == (dimension,)})
    if own.columns.empty:
        return pd.DataFrame(index=[0]), np.zeros(cube.sizes[dimension], int)
    groups = own.groupby(list(own), sort=False, dropna=False).ngroup().to_numpy()
    return own.drop_duplicates().reset_index(drop=True), groups


def _pooled(values: np.ndarray, groups: list[np.ndarray], axes: Iterable[int]) -> np.ndarray:
    """Sums over the labels of each group, along the given axes."""
    for axis in axes:
        order = np.argsort(groups[axis], kind="stable")
        firsts = np.flatnonzero(np.diff(groups[axis][order], prepend=-1))
        values = np.add.reduceat(values.take(order, axis), firsts, axis)
    return values


def _summarise(cube: xr.Dataset, name: str, keys: list[str], notes: list[str], cautions: list[str]) -> pd.DataFrame:
    status = cube["status"].transpose(*DIMENSIONS).to_numpy()
    if not status.size:
        return pd.DataFrame()
    values = cube[name].transpose(*DIMENSIONS).to_numpy().astype(float)
    wanted, usable = status < Status.SKIPPED, (status == Status.DONE) & ~np.isnan(values)
    frames, groups = zip(*(_groups(cube, keys, dimension) for dimension in DIMENSIONS), strict=True)
    split = DIMENSIONS.index("split")
    others = [axis for axis in range(len(DIMENSIONS)) if axis != split]
    total, n_usable, n_wanted = (
        _pooled(array, list(groups), others)
        for array in (np.where(usable, values, 0), usable.astype(int), wanted.astype(int))
    )
    # A split with a cell missing would stand for other cells than the rest do, so it does not count.
    whole = (n_usable == n_wanted) & (n_wanted > 0)
    scores = np.where(whole, total / np.maximum(n_usable, 1), 0)
    n = _pooled(whole.astype(int), list(groups), [split])
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = _pooled(scores, list(groups), [split]) / n
        squares = np.where(whole, scores - mean.take(groups[split], split), 0) ** 2
        sd = np.where(n > 1, np.sqrt(_pooled(squares, list(groups), [split]) / (n - 1)), np.nan)
    shown = np.nonzero(_pooled(n_wanted, list(groups), [split]))
    columns = {key: frame[key].to_numpy()[index] for frame, index in zip(frames, shown, strict=True) for key in frame}
    table = pd.DataFrame(
        {key: columns[key] for key in keys} | {"metric": name, "mean": mean[shown], "sd": sd[shown], "n": n[shown]}
    )

    cautions += _missing(cube, name, status, wanted & ~usable)
    pooled = [DIMENSIONS[axis] for axis in others if len(frames[axis]) < status.shape[axis]]
    if pooled:
        notes.append(f"Each split's {name} is a mean over {listing(pooled)}.")
        if len(np.unique(n_wanted[n_wanted > 0])) > 1:
            notes.append(
                "Some cells are skipped or not requested, so the rows are not all means over the same settings."
            )
    if "dataset" in pooled and name in ("mse", "rmse", "mae"):
        cautions.append(
            f"{name} is averaged across datasets, whose targets differ in scale; add --by dataset, or use r2."
        )
    return table


def _missing(cube: xr.Dataset, name: str, status: np.ndarray, missing: np.ndarray) -> list[str]:
    messages = []
    for kind, word in ((Status.FAILED, "failed"), (Status.PENDING, "pending"), (Status.DONE, f"with {name} undefined")):
        cells = missing & (status == kind)
        if cells.any():
            first = ", ".join(
                "/".join(str(cube[dimension].to_numpy()[i]) for dimension, i in zip(DIMENSIONS, cell, strict=True))
                for cell in np.argwhere(cells)[:3]
            )
            more = ", ..." if cells.sum() > 3 else ""
            messages.append(
                f"{name}: n is lower where cells are missing: {counted(int(cells.sum()), 'cell')} {word} "
                f"({first}{more})."
            )
    return messages
