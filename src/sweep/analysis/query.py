"""Mean, sd and n over splits, with or without a pivot, and the cells themselves as a long table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.analysis.duplicates import named_copies, originals
from sweep.analysis.left_out import note_own_sizes_elsewhere
from sweep.analysis.log import Log
from sweep.analysis.results import Summary, TableResult
from sweep.analysis.spaces import spaces_of
from sweep.analysis.usable import applicable, measurable, usable_scores
from sweep.arrays import Floats, Ints, Mask
from sweep.cell_table.measures import Measure
from sweep.cell_table.selecting import axis_of, column_names, coordinate_named
from sweep.cell_table.table import Cells
from sweep.errors import InputError, choices, listing
from sweep.schema import DIMENSIONS, Status

SETTINGS = [axis for axis in DIMENSIONS if axis != "split"]
_STATISTICS = ["mean", "sd", "n"]


class _Groups(NamedTuple):
    """The labels of one axis, grouped by some of its coordinates."""

    of_label: Ints
    values: dict[str, np.ndarray]  # by key, for each group

    @property
    def size(self) -> int:
        return int(self.of_label.max(initial=-1)) + 1


def query(
    cells: Cells, measures: Sequence[Measure], by: list[str], splits: bool, pivot: str | None, log: Log
) -> Summary:
    """The summary by these axes and coordinates, with `pivot` spread over the columns."""
    for key in by:
        coordinate_named(cells, key, "--by")
    columns = column_names(cells)
    if pivot == "metric" and "metric" in columns:
        log.note(f"The columns are the scores' names. --pivot {columns['metric']} spreads the parameter.")
    elif pivot:
        pivot = columns.get(pivot, pivot)
    keys = _keys_for(cells, [columns.get(key, key) for key in by], splits, pivot)
    for parameter, column in columns.items():
        if column in keys:
            log.note(f"{column} is the learners' parameter `{parameter}`.")
    note_own_sizes_elsewhere(cells, measures, cells.everything(), log)
    summary = summarise(cells, measures, keys, log)
    summary.attrs["by"] = keys
    return pivoted(summary, pivot) if pivot else summary


def _keys_for(cells: Cells, by: list[str], splits: bool, pivot: str | None) -> list[str]:
    """The axes and coordinates that a summary keeps."""
    keys = [*by] or [*(DIMENSIONS if splits else SETTINGS)]
    if by and splits:
        keys.append("split")
    if pivot and pivot != "metric":
        axis = axis_of(cells, pivot, "--pivot")
        if not by and axis != pivot and axis in keys:
            keys[keys.index(axis) : keys.index(axis) + 1] = _distinguishing_keys(cells, axis, pivot)
        keys.append(pivot)
    return list(dict.fromkeys(keys))


def _distinguishing_keys(cells: Cells, axis: str, pivot: str) -> list[str]:
    """Coordinates that tell an axis's labels apart, with `pivot`. By label, each row would fill only one column."""
    keys, columns = [pivot], column_names(cells)
    for name in (columns.get(name, name) for name in cells.labels[axis].columns):
        if _groups(cells, [*keys, name], axis).size > _groups(cells, keys, axis).size:
            keys.append(name)
    return keys[1:] if axis != "dataset" and _groups(cells, keys, axis).size == cells.size(axis) else [axis]


def summarise(cells: Cells, measures: Sequence[Measure], keys: list[str], log: Log) -> Summary:
    """One row for each group and metric. Within a split, the cells of a group are averaged first."""
    groups = {axis: _groups(cells, keys, axis) for axis in DIMENSIONS}
    tables = [
        _summarise(cells, measure, rows, groups, log)[[*keys, "metric", *_STATISTICS]]
        for measure, rows in applicable(cells, measures, cells.everything(), log)
    ]
    if "k" in keys and "tune" in cells.axes and (cells.coordinate("tune")[cells.coordinate("k") == 0] != "").any():
        log.note(
            "k = 0 stands for algorithms that tune k or have none. --by k,tune parts them, "
            "and --metric tuned_k gives the picks."
        )
    return log.annotated(Summary(_joined(tables, [*keys, "metric", *_STATISTICS], log), keys), cells)


def long_table(cells: Cells, measures: Sequence[Measure], log: Log) -> TableResult:
    """One row for each cell and metric, missing cells included."""
    note_own_sizes_elsewhere(cells, measures, cells.everything(), log)
    tables, states = [], np.array([status.name.lower() for status in Status], object)
    for measure, rows in applicable(cells, measures, cells.everything(), log):
        labels = {axis: _taken(cells.coordinate(axis), cells.values(axis)[rows]) for axis in DIMENSIONS}
        values, status = usable_scores(cells, measure, rows, log)[rows], _taken(states, cells.state[rows])
        tables.append(pd.DataFrame(labels | {"metric": measure.name, "value": values, "status": status}))
    return log.annotated(TableResult(_joined(tables, [*DIMENSIONS, "metric", "value", "status"], log)), cells)


def _taken(labels: np.ndarray, index: np.ndarray) -> pd.Index:
    """The type is inferred from the few labels, and not from a million copies."""
    few: pd.Index = pd.Index(labels.tolist())
    return few.take(index)


def _joined(tables: list[pd.DataFrame], columns: list[str], log: Log) -> pd.DataFrame:
    if not tables:
        log.note("No cell here has a result: all are skipped or were never requested.")
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _groups(cells: Cells, keys: list[str], axis: str) -> _Groups:
    """In the order of their first labels."""
    own = {key: cells.coordinate(coordinate_named(cells, key, "--by")) for key in keys if axis_of(cells, key) == axis}
    of_label = np.zeros(cells.size(axis), np.int64)
    for values in own.values():
        of_label = pd.factorize(of_label * len(values) + pd.factorize(values, use_na_sentinel=False)[0])[0]
    firsts = np.unique(of_label, return_index=True)[1]
    return _Groups(of_label, {key: values[firsts] for key, values in own.items()})


def _numbered(cells: Cells, rows: Mask | Ints, groups: dict[str, Ints]) -> tuple[Ints, Ints]:
    """Group rows by the groups of their labels. Returns each one's group, and a member of each, in the axes' order."""
    key, n_keys = np.zeros(len(cells), np.int64), 1
    for axis, of_label in groups.items():
        if (n_groups := int(of_label.max()) + 1) > 1:
            key *= n_groups
            key += of_label[cells.values(axis)]
            n_keys *= n_groups
    if n_keys <= len(cells):  # no sorting is needed
        is_used = np.zeros(n_keys, bool)
        is_used[key[rows]] = True
        of_row = (np.cumsum(is_used) - 1)[key[rows]]
    else:
        of_row = np.unique(key[rows], return_inverse=True)[1]
    members = np.empty(of_row.max(initial=-1) + 1, np.int64)
    members[of_row] = np.arange(len(of_row))
    return of_row, members


def _pooled(cells: Cells, rows: Ints, values: Floats, groups: dict[str, Ints]) -> tuple[Ints, Floats, Ints]:
    """For each group, one of its rows, its mean, and its size. The mean is NaN if any of its values is."""
    if all(len(set(of_label.tolist())) == len(of_label) for of_label in groups.values()):
        return rows, values, np.broadcast_to(1, len(rows))
    of_row, members = _numbered(cells, rows, groups)
    sizes = np.bincount(of_row)
    return rows[members], np.bincount(of_row, values) / sizes, sizes


def _summarise(cells: Cells, measure: Measure, wanted: Mask, groups: dict[str, _Groups], log: Log) -> pd.DataFrame:
    means, rows = usable_scores(cells, measure, wanted, log), np.flatnonzero(measurable(cells, measure, wanted, log))
    by_keys = {axis: group.of_label for axis, group in groups.items()}
    by_label = {axis: np.arange(cells.size(axis)) for axis in DIMENSIONS}
    # The datasets of a group that hold the same data count as one, with the mean of their scores.
    same_data = np.unique(list(originals(cells, cells.coordinate("dataset")).values()), return_inverse=True)[1]
    copies = pd.factorize(by_keys["dataset"] * len(same_data) + same_data)[0]
    rows, means, _ = _pooled(cells, rows, means[rows], by_label | {"dataset": copies})
    # A split with a cell missing would stand for other cells than the rest do, so its mean is NaN and does not count.
    rows, means, sizes = _pooled(cells, rows, means, by_keys | {"split": by_label["split"]})
    _explain_pooling(cells, measure, wanted, by_keys, sizes, log)

    of_row = np.zeros(len(cells), np.int64)
    of_row[wanted], members = _numbered(cells, wanted, by_keys)
    of_split, means = of_row[rows[~np.isnan(means)]], means[~np.isnan(means)]
    n, spread = np.bincount(of_split, minlength=len(members)), np.zeros(len(members))
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.bincount(of_split, means, len(members)) / n
        np.hypot.at(spread, of_split, means - mean[of_split])  # squares could overflow
        sd = np.where(n > 1, spread / np.sqrt(n - 1), np.nan)
    shown = np.flatnonzero(wanted)[members]
    columns = {
        key: _taken(labels, group.of_label[cells.values(axis)[shown]])
        for axis, group in groups.items()
        for key, labels in group.values.items()
    }
    return pd.DataFrame(columns | {"metric": measure.name, "mean": mean, "sd": sd, "n": n})


def _cover_different_settings(cells: Cells, rows: Mask, groups: dict[str, Ints]) -> bool:
    """Whether one row has a setting that another lacks, on the axes that all rows average over in full."""
    settings = pd.DataFrame(np.argwhere(cells.present(rows, *SETTINGS)), columns=SETTINGS)
    kept = [axis for axis in SETTINGS if groups[axis].any()]
    averaged = [axis for axis in SETTINGS if axis not in kept]
    if not kept or not averaged:
        return False
    settings = settings.assign(**{axis: groups[axis][settings[axis]] for axis in kept}).drop_duplicates()
    return len(settings) < len(settings[kept].drop_duplicates()) * len(settings[averaged].drop_duplicates())


def _explain_pooling(
    cells: Cells, measure: Measure, rows: Mask, groups: dict[str, Ints], sizes: Ints, log: Log
) -> None:
    used = {axis: np.flatnonzero(cells.present(rows, axis)) for axis in SETTINGS}
    pooled = [axis for axis in SETTINGS if len(np.unique(groups[axis][used[axis]])) < len(used[axis])]
    if pooled:
        log.note(f"Each split's {measure.name} is a mean over {listing(pooled)}.")
        if (sizes != sizes[:1]).any():
            log.note("The rows are means over different numbers of cells: not every setting applies to all.")
        elif _cover_different_settings(cells, rows, groups):
            log.note("The rows are means over different settings: not every setting applies to all.")
    if "algorithm" in pooled:
        spaces, first = spaces_of(cells), dict[int, object]()
        if any(first.setdefault(groups["algorithm"][a], spaces[a]) != spaces[a] for a in used["algorithm"]):
            log.note("Some rows are means over algorithms of different spaces. --by algorithm parts them.")
    if "dataset" in pooled:
        datasets, of_dataset = cells.coordinate("dataset")[used["dataset"]], groups["dataset"][used["dataset"]]
        for group in np.unique(of_dataset):
            if copies := named_copies(originals(cells, datasets[of_dataset == group])):
                log.note(f"The same data counts as one dataset, with the mean of its scores: {copies}.")
        if any(map(measure.has_unit, cells.coordinate("task")[used["dataset"]])):
            log.warn(
                f"{measure.name} is averaged across datasets, whose targets differ in scale; "
                "add --by dataset, or use r2."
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
    summary.attrs["spread"] = titles
    return replace(summary, frame=pd.concat([labels, pd.DataFrame(columns)], axis=1), spread=titles, pivot=key)


def _title(key: str, value: object, taken: list[str]) -> str:
    text = ("" if np.isnan(value) else f"{value:.12g}") if isinstance(value, float) else str(value)
    return f"no {key}" if not text else f"{key}={text}" if text in taken else text
