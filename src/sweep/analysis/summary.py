"""Mean, sd and n over splits, with or without a pivot, and the cells themselves as a long table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.duplicates import named_copies, originals
from sweep.analysis.entrants import note_own_sizes_elsewhere
from sweep.analysis.filters import column_names, coordinate, masks
from sweep.analysis.measures import Measure
from sweep.analysis.results import Summary, TableResult
from sweep.analysis.scores import Scores
from sweep.analysis.skipped_cells import TOO_FEW_ROWS
from sweep.analysis.spaces import SpaceDefinition, spaces_of
from sweep.arrays import Floats, Mask
from sweep.errors import InputError, choices, listing
from sweep.schema import DIMENSIONS, Status
from sweep.sparse_cells import held_like

SETTINGS = [dimension for dimension in DIMENSIONS if dimension != "split"]
_STATISTICS = ["mean", "sd", "n"]
_SPLIT = DIMENSIONS.index("split")


def query(scores: Scores, by: list[str], splits: bool, pivot: str | None) -> Summary:
    """The summary by these dimensions and coordinates, with `pivot` spread over the columns."""
    for key in by:
        coordinate(scores.cube, key, "--by")
    columns = column_names(scores.cube)
    if pivot == "metric" and "metric" in columns and not _pivots_parameter(scores, by):
        scores.note(f"The columns are the scores' names. --pivot {columns['metric']} spreads the parameter.")
    elif pivot:
        pivot = columns.get(pivot, pivot)
    scores.cube = scores.cube.rename_vars(columns)
    keys = _keys_for(scores.cube, [columns.get(key, key) for key in by], splits, pivot)
    for parameter, column in columns.items():
        if column in keys:
            scores.note(f"{column} is the learners' parameter `{parameter}`.")
    note_own_sizes_elsewhere(scores, masks(scores.cube, None))
    summary = summarise(scores, keys)
    return pivoted(summary, pivot) if pivot else summary


def _pivots_parameter(scores: Scores, by: list[str]) -> bool:
    """Whether `--pivot metric` means a learner's parameter of that name, and not the names of the scores.

    It does if there is no choice of scores to spread, and the rows name the parameter or would average over it.
    """
    if not by or (scores.named and len(scores.measures) > 1):
        return False
    keys = [str(coordinate(scores.cube, key, "--by").name) for key in by]
    with_parameter, without = (_groups(scores.cube, kept, "algorithm")[0] for kept in ([*keys, "metric"], keys))
    return "metric" in keys or len(with_parameter) > len(without)


def _keys_for(cube: xr.Dataset, by: list[str], splits: bool, pivot: str | None) -> list[str]:
    """The dimensions and coordinates that a summary keeps."""
    keys = [*by] or [*(DIMENSIONS if splits else SETTINGS)]
    if by and splits:
        keys.append("split")
    if pivot and pivot != "metric":
        axis = str(coordinate(cube, pivot, "--pivot").dims[0])
        if not by and axis != pivot and axis in keys:
            keys[keys.index(axis) : keys.index(axis) + 1] = _distinguishing_keys(cube, axis, pivot)
        keys.append(pivot)
    return list(dict.fromkeys(keys))


def _distinguishing_keys(cube: xr.Dataset, axis: str, pivot: str) -> list[str]:
    """Coordinates that tell an axis's labels apart, with `pivot`. By label, each row would fill only one column."""
    keys = [pivot]
    for name in (str(name) for name in cube.coords if cube[name].dims == (axis,) and name != axis):
        if len(_groups(cube, [*keys, name], axis)[0]) > len(_groups(cube, keys, axis)[0]):
            keys.append(name)
    return keys[1:] if axis != "dataset" and len(_groups(cube, keys, axis)[0]) == cube.sizes[axis] else [axis]


def summarise(scores: Scores, keys: list[str]) -> Summary:
    """One row for each group and metric. Within a split, the cells of a group are averaged first."""
    tables = [_summarise(scores, measure, cells, keys) for measure, cells in scores.applicable()]
    if "k" in keys and "tune" in scores.cube.coords and (scores["tune"][scores["k"] == 0] != "").any():
        scores.note(
            "k = 0 stands for algorithms that tune k or have none. --by k,tune parts them, "
            "and --metric tuned_k gives the picks."
        )
    return scores.annotated(Summary(_joined(scores, tables, [*keys, "metric", *_STATISTICS]), keys))


def long_table(scores: Scores) -> TableResult:
    """One row for each cell and metric, missing cells included."""
    note_own_sizes_elsewhere(scores, masks(scores.cube, None))
    tables = []
    states = np.array([status.name.lower() for status in Status], object)
    for measure, cells in scores.applicable():
        labels = {axis: _taken(scores[axis], i) for axis, i in zip(DIMENSIONS, np.nonzero(cells), strict=True)}
        codes = scores["status"][cells]
        status = _taken(states, np.where(codes == TOO_FEW_ROWS, Status.SKIPPED, codes))
        values = scores.of(measure, cells)[cells]
        tables.append(pd.DataFrame(labels | {"metric": measure.name, "value": values, "status": status}))
    return scores.annotated(TableResult(_joined(scores, tables, [*DIMENSIONS, "metric", "value", "status"])))


def _taken(labels: np.ndarray, index: np.ndarray) -> pd.Index:
    """The type is inferred from the few labels, and not from a million copies."""
    few: pd.Index = pd.Index(labels.tolist())
    return few.take(index)


def _joined(scores: Scores, tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    if not tables:
        scores.note("No cell here has a result: all are skipped or were never requested.")
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _groups(cube: xr.Dataset, keys: list[str], dimension: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct values of the keys along one dimension, and each label's group."""
    values = pd.DataFrame({key: cube[key].to_numpy() for key in keys if cube[key].dims == (dimension,)})
    if values.columns.empty:
        return pd.DataFrame(index=[0]), np.zeros(cube.sizes[dimension], int)
    groups = values.groupby(list(values), sort=False, dropna=False).ngroup().to_numpy()
    return values.drop_duplicates().reset_index(drop=True), groups


def _pooled(values: np.ndarray, groups: list[np.ndarray], axes: list[int], how: np.ufunc = np.add) -> np.ndarray:
    """Sums over the labels of each group, along the given axes."""
    for axis in axes:
        order = np.argsort(groups[axis], kind="stable")
        firsts = np.flatnonzero(np.diff(groups[axis][order], prepend=-1))
        if len(firsts) < len(order):
            values = how.reduceat(values.take(order, axis), firsts, axis)
    return values


def _copies_as_one(
    scores: Scores, values: Floats, cells: Mask, groups: list[np.ndarray]
) -> tuple[Floats, Mask, list[np.ndarray]]:
    """With one dataset, of their mean values, in place of those in a group that hold the same data."""
    original_of = originals(scores.cube, scores["dataset"])
    places: dict[tuple[int, str], int] = {}
    keys = zip(groups[0], map(original_of.__getitem__, scores["dataset"]), strict=True)
    merged = [np.array([places.setdefault(key, len(places)) for key in keys])]
    if len(places) == len(groups[0]):
        return values, cells, groups
    total, n = _pooled(values, merged, [0]), _pooled(cells.astype(int), merged, [0])
    return total / np.maximum(n, 1), n > 0, [np.array([group for group, _ in places]), *groups[1:]]


def _summarise(scores: Scores, measure: Measure, wanted: Mask, keys: list[str]) -> pd.DataFrame:
    values = scores.of(measure, wanted)
    expected = scores.measurable(measure, wanted)
    frames, groups = map(list, zip(*(_groups(scores.cube, keys, dimension) for dimension in DIMENSIONS), strict=True))
    others = [axis for axis in range(len(DIMENSIONS)) if axis != _SPLIT]
    is_row = _pooled(wanted, groups, [*others, _SPLIT], np.logical_or)
    values, expected, distinct = _copies_as_one(scores, np.where(expected, values, 0), expected, groups)
    # A split with a cell missing would stand for other cells than the rest do, so its total stays NaN.
    total, n_expected = (_pooled(array, distinct, others) for array in (values, expected.astype(int)))
    whole = ~np.isnan(total) & (n_expected > 0)
    means = np.where(whole, total / np.maximum(n_expected, 1), 0)
    n = _pooled(whole.astype(int), groups, [_SPLIT])
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = _pooled(means, groups, [_SPLIT]) / n
        by_split = held_like(mean, np.nan, like=means).take(groups[_SPLIT], _SPLIT)
        deviations = np.where(whole, means - by_split, 0)
        sd = np.where(n > 1, _pooled(deviations, groups, [_SPLIT], np.hypot) / np.sqrt(n - 1), np.nan)
    shown = np.nonzero(is_row)
    columns = {key: _taken(frame[key].to_numpy(), i) for frame, i in zip(frames, shown, strict=True) for key in frame}
    _explain_pooling(scores, measure, wanted, groups, n_expected)
    statistics = {"metric": measure.name, "mean": mean[shown], "sd": sd[shown], "n": n[shown]}
    return pd.DataFrame({key: columns[key] for key in keys} | statistics)


def _cover_different_settings(wanted: Mask, groups: list[np.ndarray]) -> bool:
    """Whether one row has a setting that another lacks, on the axes that all rows average over in full."""
    averaged = tuple(axis for axis, group in enumerate(groups) if axis != _SPLIT and not group.any())
    kept = [axis for axis in range(wanted.ndim) if axis != _SPLIT and axis not in averaged]
    covers = _pooled(np.asarray(wanted.any(axis=_SPLIT, keepdims=True)), groups, kept, np.logical_or)
    in_some_row, is_row = covers.any(axis=tuple(kept), keepdims=True), covers.any(axis=averaged, keepdims=True)
    return bool((is_row & in_some_row & ~covers).any())


def _pools_spaces(cube: xr.Dataset, groups: np.ndarray, used: Mask | np.bool_) -> bool:
    spaces = spaces_of(cube)
    first: dict[int, SpaceDefinition] = {}
    return any(first.setdefault(groups[a], spaces[a]) != spaces[a] for a in np.flatnonzero(used))


def _explain_pooling(
    scores: Scores, measure: Measure, wanted: Mask, groups: list[np.ndarray], n_wanted: np.ndarray
) -> None:
    used = {
        name: wanted.any(axis=tuple(other for other in range(wanted.ndim) if other != axis))
        for axis, name in enumerate(DIMENSIONS)
    }
    pooled = [
        name
        for name, group in zip(DIMENSIONS, groups, strict=True)
        if name != "split" and len(np.unique(group[used[name]])) < used[name].sum()
    ]
    if pooled:
        scores.note(f"Each split's {measure.name} is a mean over {listing(pooled)}.")
        if len(np.unique(n_wanted[n_wanted > 0])) > 1:
            scores.note("The rows are means over different numbers of cells: not every setting applies to all.")
        elif _cover_different_settings(wanted, groups):
            scores.note("The rows are means over different settings: not every setting applies to all.")
    if "algorithm" in pooled and _pools_spaces(scores.cube, groups[DIMENSIONS.index("algorithm")], used["algorithm"]):
        scores.note("Some rows are means over algorithms of different spaces. --by algorithm parts them.")
    if "dataset" in pooled:
        dataset_groups = groups[DIMENSIONS.index("dataset")]
        for group in np.unique(dataset_groups):
            if copies := named_copies(
                originals(scores.cube, scores["dataset"][used["dataset"] & (dataset_groups == group)])
            ):
                scores.note(f"The same data counts as one dataset, with the mean of its scores: {copies}.")
    if "dataset" in pooled and any(map(measure.has_unit, scores["task"][used["dataset"]])):
        scores.warn(
            f"{measure.name} is averaged across datasets, whose targets differ in scale; add --by dataset, or use r2."
        )


def pivoted(summary: Summary, key: str) -> Summary:
    """For each value V of `key`, the columns `V` (the mean), `V sd` and `V n`."""
    table = summary.frame
    keys = [str(column) for column in table if column not in _STATISTICS]
    if key not in keys:
        raise InputError(f"--pivot {key}: not a column of this table. {choices(key, keys)}")
    keys.remove(key)
    rows = table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    places, values = pd.factorize(table[key], use_na_sentinel=False)
    labels = table[keys].iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
    grid = np.full((len(labels), len(values), len(_STATISTICS)), [np.nan, np.nan, 0])
    grid[rows, places] = table[_STATISTICS].to_numpy(float)
    # A value such as "a n" would otherwise take the place of the n of "a".
    taken = [*keys, *(f"{value} {statistic}" for value in values for statistic in ("sd", "n"))]
    titles = [_title(key, value, taken) for value in values]
    columns: dict[str, np.ndarray] = {}
    for title, (mean, sd, n) in zip(titles, grid.transpose(1, 2, 0), strict=True):
        columns |= {title: mean, f"{title} sd": sd, f"{title} n": n.astype(int)}
    return replace(summary, frame=pd.concat([labels, pd.DataFrame(columns)], axis=1), spread=titles, pivot=key)


def _title(key: str, value: object, taken: list[str]) -> str:
    text = ("" if np.isnan(value) else f"{value:.12g}") if isinstance(value, float) else str(value)
    return f"no {key}" if not text else f"{key}={text}" if text in taken else text
