"""Tables of what a cube holds beside the scores: tuned values, hubness diagnostics and the states of its cells."""

from itertools import product

import numpy as np
import pandas as pd

from sweep.analysis.left_out import skips_by_reason
from sweep.analysis.notes import Note, names
from sweep.analysis.results import TableResult
from sweep.arrays import Mask
from sweep.cell_table.in_memory import require_described
from sweep.cell_table.scoring import NOT_DIAGNOSED_YET, awaits_diagnostics
from sweep.cell_table.table import Cells, Keep, n_crossings
from sweep.errors import counted
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.schema import DIMENSIONS, Status


def tuned(cells: Cells) -> TableResult:
    """One row for each done cell that was tuned, with a column for each parameter."""
    require_described(cells, ("algorithm",))
    rows = cells.done & (cells.values("tuned") >= 0)
    grids = [definition.get("tune", {}) for definition in cells.definitions("algorithm")]
    candidates = [[dict(zip(grid, values, strict=True)) for values in product(*grid.values())] for grid in grids]
    picks = zip(cells.values("algorithm")[rows], cells.values("tuned")[rows], strict=True)
    picked = pd.DataFrame([candidates[algorithm][place] for algorithm, place in picks])
    table = cells.labels_of(rows).join(picked.rename(columns={axis: f"{axis}_tuned" for axis in DIMENSIONS}))
    absent = int((cells.within({"algorithm": np.array(grids, bool)}) & cells.expected & ~cells.done).sum())
    warning = Note(f"Left out: {counted(absent, 'tuned cell')} pending, failed or skipped for too few rows.")
    return TableResult(table, warnings=[warning] if absent else [])


def diagnostics(cells: Cells, per_algorithm: bool = False) -> pd.DataFrame:
    """One row for each dataset, split and noise setting with a done cell, since those cells hold the same values.

    `per_algorithm` gives a row for each algorithm too, in its own space.
    """
    axes = ["dataset", "split", *(["algorithm"] if per_algorithm else []), "noise"]
    variables = list(SPACE_DIAGNOSTICS if per_algorithm else DIAGNOSTICS)
    if not all(cells.shape):
        return pd.DataFrame(columns=[*axes, "hubness_k", *variables])
    key = np.ravel_multi_index([cells.values(axis)[cells.done] for axis in axes], list(map(cells.size, axes)))
    values = pd.DataFrame({name: pd.Series(cells.values(name)[cells.done]).groupby(key).max() for name in variables})
    at = dict(zip(axes, np.unravel_index(values.index.to_numpy(np.int64), list(map(cells.size, axes))), strict=True))
    labels = {axis: cells.coordinate(axis)[at[axis]] for axis in axes}
    table = pd.DataFrame(labels | {"hubness_k": cells.coordinate("hubness_k")[at["dataset"]]})
    return table.join(values.reset_index(drop=True)).dropna(subset=variables, how="all").reset_index(drop=True)


def undiagnosed(cells: Cells) -> list[Note]:
    """A warning, if some done cells wait for their diagnostics."""
    if not (rows := awaits_diagnostics(cells) & cells.done).any():
        return []
    count = counted(int(rows.sum()), "done cell")
    return [Note(f"No diagnostics for {count}, as {NOT_DIAGNOSED_YET} ({_places(cells, rows)}).")]


def mean_diagnostics(cells: Cells) -> pd.DataFrame:
    """For each noise setting and dataset, the means over its `n` splits."""
    groups = diagnostics(cells).groupby(["noise", "dataset"], sort=False)
    table = groups[list(DIAGNOSTICS)].mean().assign(n=groups.size())
    table.insert(0, "hubness_k", groups["hubness_k"].first().astype(int))
    return table.reset_index()


def without_diagnostics(cells: Cells, means: pd.DataFrame) -> list[str]:
    """The datasets that have cells at the noise setting of these rows of `mean_diagnostics`, but no row."""
    rows = cells.expected & cells.within({"noise": cells.coordinate("noise") == means["noise"].iloc[0]})
    return [name for name in cells.named(rows, "dataset") if name not in set(means["dataset"])]


def status_counts(cells: Cells, keep: Keep | None = None) -> TableResult:
    """For each dataset, the chosen cells in each state. Its notes have the totals, and why runs skipped some."""
    keep = keep or cells.everything()
    rows, n_datasets = cells.within(keep), cells.size("dataset")
    counts = {
        state.name.lower(): np.bincount(cells.values("dataset")[rows & (cells.state == state)], minlength=n_datasets)
        for state in (Status.DONE, Status.PENDING, Status.FAILED, Status.SKIPPED)
    }
    not_requested = n_crossings(keep | {"dataset": np.ones(1, bool)}) - np.sum(list(counts.values()), axis=0)
    table = pd.DataFrame({"dataset": cells.coordinate("dataset"), **counts, "not_requested": not_requested})
    done, pending, failed, skipped = (int(column.sum()) for column in counts.values())
    progress = f"{done:,} of {done + pending + failed:,} cells done, {pending:,} pending, {failed:,} failed"
    notes = [Note(f"{progress}; {skipped:,} skipped.")]
    for reason, own in sorted(skips_by_reason(cells, rows).items(), key=lambda item: -item[1].sum()):
        notes.append(Note(f"{counted(int(own.sum()), 'cell')} skipped: {reason} ({_places(cells, own)})."))
    return TableResult(table[keep["dataset"]].reset_index(drop=True), notes=notes)


def _places(cells: Cells, rows: Mask) -> str:
    return "; ".join(f"{axis}s: {names(cells.named(rows, axis), 3)}" for axis in ("dataset", "algorithm"))
