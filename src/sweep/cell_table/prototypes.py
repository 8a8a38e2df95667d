"""How many prototypes the cells have, which algorithms decide that for themselves, and how many are corrupted."""

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.cell_table.lists import batches_by_weight, read_lists, without_lists
from sweep.cell_table.table import Cells
from sweep.cell_table.values import GENERATED_POINTS, WITHOUT_PREDICTIONS, CellValues
from sweep.methods.selectors import SELECTORS
from sweep.metrics import DetectionMetric, RowCounts, SelectionMetric
from sweep.schema import GENERATED

SIZES = ("n_train", "n_prototypes", "n_corrupted_kept", "n_relabelled", "n_weighted")
COUNTS = (*SIZES, "n_corrupted", "n_wrong_kept", "n_suspicions")
LISTS = ("rows/prototype_start", "rows/corrupted_start")


def filters_of(cells: Cells) -> list[str]:
    """For each algorithm its filter, or an empty text. A coordinate of that name may be a learner's parameter."""
    return [definition.get("filter", [""])[0] for definition in cells.definitions("algorithm")]


def size_is_open(cells: Cells) -> Mask:
    """For each algorithm, whether only a run shows how many prototypes it has. A user's selector may be such a one."""
    selectors = [SELECTORS.get(name) for name in cells.coordinate("selector")]
    by_selector = [selector is None or selector.chooses_size or selector.generates for selector in selectors]
    return np.asarray(np.array(by_selector, bool) | np.array(filters_of(cells), bool))


def share_kept(cells: Cells) -> Floats:
    """NaN for the cells that are not done."""
    return np.where(cells.done, cells.numbers("n_prototypes") / cells.numbers("n_train"), np.nan)


def off_ratio(cells: Cells) -> Mask:
    """The done cells that have another number of prototypes than their ratio asks for."""
    asked = np.maximum((cells.numbers("n_train") * cells.by_row("ratio")).round(), 1)
    return np.asarray(cells.done & (cells.values("n_prototypes") != asked))


def generated(cells: Cells) -> Mask:
    """The cells whose prototypes are no training rows."""
    if not cells.has("n_corrupted_kept"):
        return np.zeros(len(cells), bool)
    return np.asarray(cells.values("n_corrupted_kept") == GENERATED)


def keeps_every_row(cells: Cells) -> Mask:
    """And as it was. Equal scores would not show that: a selector may drop rows to no effect."""
    revised = (_counts(cells, "n_relabelled") > 0) | (_counts(cells, "n_weighted") > 0)
    return np.asarray((cells.values("n_prototypes") == cells.values("n_train")) & ~generated(cells) & ~revised)


def _counts(cells: Cells, name: str) -> Floats:
    """Of a variable that a Dataset from an earlier version lacks."""
    return cells.numbers(name) if cells.has(name) else np.full(len(cells), np.nan)


def _row_counts(cells: Cells) -> RowCounts:
    """Without the corrupted rows that were kept, which are in no denominator."""
    train, prototypes, corrupted = map(cells.numbers, ("n_train", "n_prototypes", "n_corrupted"))
    unknown = np.full_like(train, np.nan)
    return RowCounts(train, prototypes, corrupted, unknown, unknown, _counts(cells, "n_suspicions"))


def rows_behind(cells: Cells, metric: object) -> Floats:
    """For each cell, the number of rows that its score is taken over."""
    if isinstance(metric, DetectionMetric):
        return cells.numbers("n_corrupted")
    return metric.quotient(_row_counts(cells))[1] if isinstance(metric, SelectionMetric) else cells.values("n_test")


def nothing_to_measure(cells: Cells, metric: object, rows: Mask) -> dict[str, Mask]:
    """By reason, those of the cells that are done and yet have no such score. Unlike a gap, no run could fill them."""
    if not isinstance(metric, SelectionMetric | DetectionMetric):
        return {}
    found, left = {}, rows & cells.done & (~generated(cells) | isinstance(metric, DetectionMetric))
    for reason, undefined in metric.undefined(_row_counts(cells)).items():
        found[reason], left = left & undefined, left & ~undefined
    return {reason: own for reason, own in found.items() if own.any()}


def score_selection(cells: Cells, metric: SelectionMetric, rows: Mask) -> CellValues:
    """The scores of the given done cells, and NaN for all others."""
    counts = _row_counts(cells)
    if metric.needs_rows:
        kept, wrong = _corrupted_kept(cells, rows), _counts(cells, "n_wrong_kept")
        counts = counts._replace(corrupted_kept=kept, wrong_kept=np.where(np.isnan(wrong), kept, wrong))
    above, below = metric.quotient(counts)
    found = CellValues(above / np.where(rows & (below != 0), below, np.nan))
    if metric.needs_rows:
        found.leave_out(rows & generated(cells), GENERATED_POINTS)
        for reason, undefined in nothing_to_measure(cells, metric, rows).items():
            found.leave_out(undefined, reason)
        unknown, earlier = rows & np.isnan(counts.corrupted_kept), "an earlier version computed them, and"
        found.leave_out(unknown & without_lists(cells), f"{earlier} this Dataset's store no longer has their lists")
        found.leave_out(unknown, f"{earlier} {WITHOUT_PREDICTIONS}")
    return found


def lacks_counts(cells: Cells) -> bool:
    """Whether some done cell is of a version that did not count the corrupted rows that it kept."""
    return not cells.has("n_corrupted_kept") or bool((cells.values("n_corrupted_kept")[cells.done] == -1).any())


def _corrupted_kept(cells: Cells, rows: Mask) -> Floats:
    """As stored. For a cell of an earlier version, from its other counts or else from its lists."""
    counts, n_corrupted = cells.numbers("n_corrupted_kept"), cells.values("n_corrupted")
    unknown = rows & np.isnan(counts) & ~generated(cells)
    evident = unknown & ((n_corrupted == 0) | keeps_every_row(cells))
    counts[evident] = n_corrupted[evident]
    if cells.entries is None or not cells.has("prototype_start"):
        return counts
    has_lists = (cells.values("prototype_start") >= 0) & (cells.values("corrupted_start") >= 0) & ~without_lists(cells)
    listed = np.flatnonzero(unknown & ~evident & has_lists)
    for batch in batches_by_weight(cells.values("n_train")[listed]):
        prototypes, corrupted = (read_lists(cells, part, listed[batch]) for part in ("prototype", "corrupted"))
        counts[listed[batch]] = [np.isin(hit, kept).sum() for hit, kept in zip(corrupted, prototypes, strict=True)]
    return counts
