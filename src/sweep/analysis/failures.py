"""Failed cells by cause, each cause with the command that computes one of its cells again."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from sweep.analysis.rerun_hints import SPEC_FORM, CellLabels, RerunHint, label_text
from sweep.cell_table.table import Cells
from sweep.errors import counted, listing
from sweep.schema import DIMENSIONS, Status

_COLUMNS = ["cells", "step", "error", "datasets", "algorithms", "traceback", "splits", "ratios", "noises", "command"]


def labels_at(cells: Cells, row: int) -> CellLabels:
    return {axis: cells.coordinate(axis).item(cells.values(axis)[row]) for axis in DIMENSIONS}


def failures(cells: Cells, store: str | None = None, name_of: Callable[[str], str] = str) -> pd.DataFrame:
    """One row for each cause, the most frequent first. Without the store's name, commands are calls on `cube`."""
    failed, causes = cells.take((cells.state == Status.FAILED) & (cells.values("failure") >= 0)), []
    for number in np.unique(failed.values("failure")):
        rows = failed.values("failure") == number
        places = {
            f"{axis}s": listing((name_of(label_text(one)) for one in failed.named(rows, axis)), 3)
            for axis in DIMENSIONS
        }
        first = int(rows.argmax())
        run = cells.attrs["runs"][failed.values("run")[first] if failed.has("run") else -1]
        command = RerunHint(store, run.get(SPEC_FORM, "file")).of(labels_at(failed, first))
        causes.append({"cells": int(rows.sum()), **places, **cells.attrs["failures"][number], "command": command})
    table = pd.DataFrame(causes, columns=_COLUMNS)
    return table.sort_values("cells", ascending=False, kind="stable", ignore_index=True)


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
