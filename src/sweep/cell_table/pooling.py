"""`--pooled`: a table in which the folds of a repeat are one split, with their predictions joined."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.arrays import Ints
from sweep.cell_table.conditions import Where, conditions
from sweep.cell_table.lists import entries, without_lists
from sweep.cell_table.measures import Measure
from sweep.cell_table.prototypes import off_ratio
from sweep.cell_table.selecting import axis_of, masks
from sweep.cell_table.table import Array, Cells, categorical
from sweep.errors import InputError
from sweep.metrics import Metric
from sweep.schema import DIMENSIONS, PARTS

_OF_TEST_ROWS = ("test", "prediction", "score")
NO_TEST = (
    "--pooled leaves one score for each repeat, and all repeats score the same rows, so their spread allows no test "
    "on one dataset. Leave it out, or test across datasets with `rank --reference` or `effects`."
)


def from_predictions(measure: Measure) -> Measure:
    """Whatever is stored of it is for single folds."""
    of_training = {"prototypes", "corrupted", "n_train"} & measure.keywords.keys()
    if of_training or not (measure.function or isinstance(measure.metric, Metric)):
        raise InputError(f"--pooled joins the predictions of folds, and {measure.name} is no score of those alone.")
    return replace(measure, variable=None)


def pooled(cells: Cells, where: Where) -> tuple[Cells, dict[str, list[Any]]]:
    """Of the folds that `where` selects; and the conditions that are left. A repeat is done if all of those are."""
    cells = cells.cut({"split": masks(cells, where)["split"]})
    left = {key: values for key, values in conditions(where) if axis_of(cells, key) != "split"}
    numbers, repeat = np.unique(cells.coordinate("repeat"), return_inverse=True)
    codes = {axis: cells.values(axis) for axis in DIMENSIONS} | {"split": repeat[cells.values("split")]}
    _, whole = np.unique(np.ravel_multi_index(list(codes.values()), cells.shape), return_inverse=True)
    # The fold that stands for a repeat is one that spoils it, if any does.
    order = np.lexsort((~without_lists(cells), cells.done, ~cells.expected, whole))
    first = order[np.diff(whole[order], prepend=-1) > 0]
    index = pd.Index([f"r{number}" for number in numbers], dtype=object)
    joined = replace(
        cells,
        frame=cells.frame.iloc[first].reset_index(drop=True).assign(split=categorical(codes["split"][first], index)),
        labels=cells.labels | {"split": pd.DataFrame({"repeat": numbers, "fold": 0}, index)},
    )
    folds = np.flatnonzero(cells.done)
    folds = folds[np.argsort(whole[folds], kind="stable")]

    def summed(values: Array) -> Ints:
        return np.bincount(whole[folds], values[folds], len(first)).astype(np.int64)

    if cells.has("n_prototypes") and cells.has("n_train"):  # the share kept, where it is not the ratio
        differs = summed(off_ratio(cells)) > 0
        sizes = ("n_prototypes", "n_train")
        joined = joined.assign(**{n: np.where(differs, summed(cells.values(n)), joined.values(n)) for n in sizes})
    if cells.entries is None or not cells.has("test_start"):
        return joined, left

    # Each part becomes a list in which the folds of a repeat follow each other. Nothing is read until it is scored.
    n_classes = np.array([len(one["classes"]) for one in cells.definitions("dataset")])[cells.values("dataset")]
    columns, places = {"n_test": summed(cells.values("n_test"))}, dict[str, tuple[Ints, Ints]]()
    for part in _OF_TEST_ROWS:
        starts = cells.values(f"{part}_start")
        lengths = cells.values("n_test").astype(np.int64) * (n_classes if part == "score" else 1)
        totals = summed(lengths)
        columns[f"{part}_start"] = np.where(summed(starts < 0) > 0, -1, np.cumsum(totals) - totals)
        ends = np.cumsum(lengths[folds])
        places |= dict.fromkeys(PARTS[part], (ends, starts[folds] - (ends - lengths[folds])))

    def joined_entries(name: str, positions: Ints) -> Array:
        ends, shifts = places[name]
        return entries(cells, name, positions + shifts[np.searchsorted(ends, positions, "right")])

    return replace(joined.assign(**columns), entries=joined_entries), left
