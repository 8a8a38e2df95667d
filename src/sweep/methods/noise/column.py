"""Real noise: the labels of another column, such as a weak annotator's."""

import math
from dataclasses import dataclass

import numpy as np

from sweep.arrays import Labels
from sweep.methods.method import Parameter, Params, TooFewRows
from sweep.methods.noise.base import NoiseModel, NoiseRequest, rows_hit


@dataclass(frozen=True)
class _ColumnName(Parameter):
    default: str = ""

    def checked(self, value: object) -> str:
        if not isinstance(value, str) or not value:
            raise ValueError("Allowed: the name of a column.")
        return value


def corrupt(request: NoiseRequest, column: str) -> Labels:
    classes, given = request.classes, request.other_labels[column]
    labels = classes.to_dataset(request.y)
    differs = ~np.isnan(given) & (given != labels)
    hit = np.flatnonzero(differs) if math.isnan(request.rate) else rows_hit(request, differs.astype(np.float64))
    if not differs[hit].all():
        raise TooFewRows(f"the column {column!r} differs from the target in too few rows to reach the rate")
    labels[hit] = given[hit]
    # A learner knows only the classes of the clean training rows.
    if classes.names and len(absent := np.setdiff1d(labels, classes.dataset_codes)):
        raise TooFewRows(
            f"the column {column!r} gives the class {classes.names[absent[0]]!r}, which no training row has"
        )
    return classes.to_split(labels)


def _require_column(params: Params) -> None:
    if not params["column"]:
        raise ValueError('it needs the column that holds the noisy labels, such as column = "weak_label".')


COLUMN = NoiseModel(
    description="The labels of another column: all of them, or with a rate, drawn from those that differ",
    revision=1,
    parameters={"column": _ColumnName()},
    check=_require_column,
    corrupt=corrupt,
    needs_rate=False,
    control={"classification": "uniform", "regression": "gaussian"},
)
