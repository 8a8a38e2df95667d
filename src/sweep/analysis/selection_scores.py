"""Scoring the choice of prototypes: how many were kept, and how many of them are corrupted."""

import numpy as np
import xarray as xr

from sweep.analysis.cell_values import GENERATED_POINTS, WITHOUT_PREDICTIONS, CellValues, array_of, stored_values
from sweep.analysis.rows import WITHOUT_ROWS, Entries, batches_by_weight, read_lists, without_rows
from sweep.analysis.sizes import SIZES, filters_of, generated, keeps_every_row
from sweep.arrays import Floats, Mask
from sweep.errors import listing
from sweep.methods.selectors import SELECTORS
from sweep.metrics import RowCounts, SelectionMetric
from sweep.schema import Status
from sweep.sparse_cells import cell_array

COUNTS = (*SIZES, "n_corrupted")
LISTS = ("rows/prototype_start", "rows/corrupted_start")


def _row_counts(cube: xr.Dataset) -> RowCounts:
    """Without the corrupted rows that were kept, which are in no denominator."""
    train, prototypes, corrupted = (stored_values(cube, name) for name in ("n_train", "n_prototypes", "n_corrupted"))
    return RowCounts(train, prototypes, corrupted, np.full_like(train, np.nan))


def rows_behind(cube: xr.Dataset, metric: object) -> Floats:
    """For each cell, the number of rows that its score is taken over."""
    return metric.quotient(_row_counts(cube))[1] if isinstance(metric, SelectionMetric) else array_of(cube, "n_test")


def nothing_to_measure(cube: xr.Dataset, metric: object, cells: Mask) -> dict[str, Mask]:
    """By reason, those of the cells that are done and yet have no such score. Unlike a gap, no run could fill them."""
    if not isinstance(metric, SelectionMetric):
        return {}
    found, left = {}, cells & (array_of(cube, "status") == Status.DONE) & ~generated(cube)
    for reason, undefined in metric.undefined(_row_counts(cube)).items():
        found[reason], left = left & undefined, left & ~undefined
    return {reason: own for reason, own in found.items() if own.any()}


def score_selection(cube: xr.Dataset, entries: Entries | None, metric: SelectionMetric, cells: Mask) -> CellValues:
    """The scores of the given done cells, and NaN for all others."""
    corrupted_kept = _corrupted_kept(cube, entries, cells) if metric.needs_rows else np.full_like(cells, np.nan, float)
    above, below = metric.quotient(_row_counts(cube)._replace(corrupted_kept=corrupted_kept))
    found = CellValues(above / np.where(cells & (below != 0), below, np.nan))
    if metric.needs_rows:
        found.leave_out(cells & generated(cube), GENERATED_POINTS)
        for reason, undefined in nothing_to_measure(cube, metric, cells).items():
            found.leave_out(undefined, reason)
        unknown, earlier = cells & np.isnan(corrupted_kept), "an earlier version computed them, and"
        if WITHOUT_ROWS in cube:
            found.leave_out(unknown & without_rows(cube), f"{earlier} this Dataset's store no longer has their lists")
        found.leave_out(unknown, f"{earlier} {WITHOUT_PREDICTIONS}")
    return found


def lacks_counts(cube: xr.Dataset) -> bool:
    """Whether some done cell is of a version that did not count the corrupted rows that it kept."""
    if "n_corrupted_kept" not in cube:
        return True
    return bool(((cube["n_corrupted_kept"] == -1) & (cube["status"] == Status.DONE)).any())


def _corrupted_kept(cube: xr.Dataset, entries: Entries | None, cells: Mask) -> Floats:
    """As stored. For a cell of an earlier version, from its other counts or else from its lists."""
    counts, n_corrupted = stored_values(cube, "n_corrupted_kept"), array_of(cube, "n_corrupted")
    unknown = cells & np.isnan(counts) & ~generated(cube)
    evident = unknown & ((n_corrupted == 0) | keeps_every_row(cube))
    counts = np.where(evident, n_corrupted, counts)
    if entries is None or "prototype_start" not in cube:
        return counts
    listed = unknown & ~evident & (array_of(cube, "prototype_start") >= 0) & (array_of(cube, "corrupted_start") >= 0)
    listed &= ~without_rows(cube)
    places, kept = np.flatnonzero(listed), []
    for batch in batches_by_weight(array_of(cube, "n_train").take(places)):
        prototypes, corrupted = (read_lists(cube, entries, part, places[batch]) for part in ("prototype", "corrupted"))
        kept += [np.isin(hit, rows).sum() for hit, rows in zip(corrupted, prototypes, strict=True)]
    return np.where(listed, cell_array(cells.shape, places, np.array(kept, float), np.nan), counts)


def two_stage_note(cube: xr.Dataset, cells: Mask, ratios: Floats) -> str:
    """Empty unless some of the cells have a filter and, after it, a selector that may remove more."""
    names = cube["selector"].to_numpy()
    own_size = np.array([name not in SELECTORS or SELECTORS[name].chooses_size for name in names], bool)
    selects = (ratios < 1) | own_size
    both = (cells.any(axis=(0, 1, 4)) & selects).any(axis=0) & np.array(filters_of(cube), bool)
    if not both.any():
        return ""
    return (
        "Every training row that is no prototype counts as removed, whether the filter or the selector dropped it: "
        f"{listing(cube['algorithm'].to_numpy()[both], 6)}. To score a filter alone, run it without a selector."
    )
