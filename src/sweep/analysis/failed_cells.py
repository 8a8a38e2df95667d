"""Failed cells by cause, each cause with the command that computes one of its cells again."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.cell_values import array_of
from sweep.analysis.rerun_hints import SPEC_FORM, CellLabels, RerunHint, label_text
from sweep.errors import counted, listing
from sweep.schema import DIMENSIONS, Status

_COLUMNS = ["cells", "step", "error", "datasets", "algorithms", "traceback", "splits", "ratios", "noises", "command"]


def labels_at(cube: xr.Dataset, position: tuple[int, ...]) -> CellLabels:
    return {axis: cube[axis].to_numpy().item(i) for axis, i in zip(DIMENSIONS, position, strict=True)}


def run_of(cube: xr.Dataset, position: tuple[int, ...]) -> dict[str, Any] | None:
    """The entry of the run that computed a cell, if one has."""
    number = int(array_of(cube, "run")[position]) if "run" in cube else -1
    return cube.attrs["runs"][number] if number >= 0 else None


def failures(cube: xr.Dataset, store: str | None = None, most_named: int = 3) -> pd.DataFrame:
    """One row for each cause, the most frequent first. Without the store's name, commands are calls on `cube`."""
    causes = np.where(array_of(cube, "status") == Status.FAILED, array_of(cube, "failure"), -1)
    rows = []
    for number in np.unique(causes[causes >= 0]):
        positions = np.nonzero(causes == number)
        places = {
            f"{axis}s": listing(map(label_text, cube[axis].to_numpy()[np.unique(along)]), most_named)
            for axis, along in zip(DIMENSIONS, positions, strict=True)
        }
        first = tuple(int(along[0]) for along in positions)
        run = run_of(cube, first) or cube.attrs["runs"][-1]
        command = RerunHint(store, run.get(SPEC_FORM, "file")).of(labels_at(cube, first))
        rows.append({"cells": len(positions[0]), **places, **cube.attrs["failures"][number], "command": command})
    return pd.DataFrame(rows, columns=_COLUMNS).sort_values("cells", ascending=False, kind="stable", ignore_index=True)


def describe_failures(causes: pd.DataFrame, tracebacks: bool = False) -> list[str]:
    """The rows of `failures` as lines of text."""
    lines = []
    for cause in causes.to_dict("records"):
        lines += [
            f"{counted(cause['cells'], 'cell')} failed in {cause['step']}: {cause['error']}",
            f"  datasets: {cause['datasets']}; algorithms: {cause['algorithms']}",
            f"  splits: {cause['splits']}; ratios: {cause['ratios']}; noise: {cause['noises']}",
            *(f"    {line}" for line in cause["traceback"].splitlines() if tracebacks),
            "  To compute one of them again:",
            f"    {cause['command']}",
        ]
    return lines
