"""The rows behind the scores, as long tables: predictions, prototypes and corrupted rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweep.analysis.notes import Note
from sweep.analysis.results import TableResult
from sweep.arrays import Ints, Mask
from sweep.cell_table.lists import entries, require_lists
from sweep.cell_table.table import Array, Cells
from sweep.errors import InputError, counted
from sweep.schema import count_variable


class _Listed(NamedTuple):
    """The entries of one part's lists, end to end."""

    cells: Cells
    rows: Ints  # for each entry, its cell
    within: Ints  # and its place in the cell's list
    warnings: list[Note]

    def read(self, name: str, part: str) -> Array:
        return entries(self.cells, name, self.cells.values(f"{part}_start")[self.rows] + self.within)

    def labels(self, name: str, part: str) -> Array:
        """With class names in place of their codes."""
        codes, datasets = self.read(name, part), self.cells.values("dataset")[self.rows]
        definitions = self.cells.definitions("dataset")
        classes = {d: definitions[d]["classes"] for d in np.unique(datasets) if definitions[d]["classes"]}
        labels = codes.astype(object) if classes else codes
        for d, names in classes.items():
            labels[datasets == d] = np.array(names, object)[codes[datasets == d].astype(int)]
        return labels

    def table(self, columns: dict[str, Array]) -> TableResult:
        frame = pd.concat([self.cells.labels_of(self.rows), pd.DataFrame(columns, copy=False)], axis=1)
        return TableResult(frame, warnings=self.warnings)


def _with_lists(cells: Cells) -> Mask:
    return np.asarray(cells.done & (cells.values("test_start") >= 0))


def _listed(cells: Cells, part: str) -> _Listed:
    require_lists(cells, cells.done, "Rows are read from the store")
    if cells.entries is None:
        raise InputError("No cell here has rows: none is done.")
    if not cells.has("test_start"):
        raise InputError("This cube keeps no rows: it was run with predictions = false.")
    absent = int((cells.expected & ~_with_lists(cells)).sum())
    reasons = "pending, failed, skipped for too few rows or run without predictions"
    warnings = [Note(f"Left out: {counted(absent, 'cell')} {reasons}.")] if absent else []
    rows = np.flatnonzero(_with_lists(cells) & (cells.values(f"{part}_start") >= 0))
    lengths = cells.values(count_variable(part))[rows].astype(np.int64)
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return _Listed(cells, np.repeat(rows, lengths), within, warnings)


def predictions(cells: Cells) -> TableResult:
    listed = _listed(cells, "test")
    columns = {
        "row": listed.read("test_row", "test"),
        "true": listed.labels("test_label", "test"),
        "predicted": listed.labels("prediction", "prediction"),
    }
    starts, datasets = cells.values("score_start")[listed.rows], cells.values("dataset")[listed.rows]
    for d in np.unique(datasets[starts >= 0]):
        scored, classes = (datasets == d) & (starts >= 0), cells.definitions("dataset")[d]["classes"]
        positions = (starts[scored] + listed.within[scored] * len(classes))[:, None] + np.arange(len(classes))
        scores = entries(cells, "score", positions.ravel()).reshape(positions.shape)
        for name, column in zip(classes, scores.T, strict=True):
            if (key := f"score_{name}") not in columns:
                columns[key] = np.full(len(starts), np.nan)
            columns[key][scored] = column
    return listed.table(columns)


def prototypes(cells: Cells) -> TableResult:
    listed = _listed(cells, "prototype")
    if generated := int((_with_lists(cells) & (cells.values("prototype_start") < 0)).sum()):
        reason = "whose prototypes are generated points, not rows of the file"
        listed.warnings.append(Note(f"Left out: {counted(generated, 'cell')} {reason}."))
    return listed.table({"row": listed.read("prototype_row", "prototype")})


def corrupted(cells: Cells) -> TableResult:
    listed = _listed(cells, "corrupted")
    rows, labels = listed.read("corrupted_row", "corrupted"), listed.labels("corrupted_label", "corrupted")
    return listed.table({"row": rows, "label": labels})


def suspicions(cells: Cells) -> TableResult:
    listed = _listed(cells, "suspicion")
    if earlier := int((_with_lists(cells) & (cells.values("n_suspicions") < 0)).sum()):
        listed.warnings.append(Note(f"Left out: {counted(earlier, 'cell')} of a version that kept no suspicions."))
    rows, hit = listed.read("suspicion_row", "suspicion"), _listed(cells, "corrupted")
    # One number for each pair of a cell and a row.
    is_hit = np.isin(listed.rows * 2**31 + rows, hit.rows * 2**31 + hit.read("corrupted_row", "corrupted"))
    return listed.table({"row": rows, "suspicion": listed.read("suspicion", "suspicion"), "corrupted": is_hit})
