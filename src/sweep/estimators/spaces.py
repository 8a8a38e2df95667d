"""From an estimator's X, which holds vectors or distances, to a space."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_non_negative

from sweep.arrays import (
    Floats,
    Inputs,
    Ints,
    Labels,
    SparseRows,
    dense,
    is_only_sparse,
    is_worth_keeping_sparse,
    task_of,
)
from sweep.chain.settings import ConfiguredReduction
from sweep.errors import InputError
from sweep.methods import distances
from sweep.methods.distances import SPARSE_DISTANCES, VECTOR_DISTANCES, Lookup, Points, further_points, objection
from sweep.methods.mixed_distances import HVDM, MIXED_DISTANCES, MixedDistance
from sweep.methods.reductions import Rows
from sweep.methods.space import Space
from sweep.seeds import Seed

PRECOMPUTED = "precomputed"
METRICS = [*VECTOR_DISTANCES, *MIXED_DISTANCES, PRECOMPUTED]
# Of the largest entry, as for a dataset's matrix.
_ROUNDING = 1e-6


def as_inputs(X: Any, metric: str) -> Inputs:
    """A checked array as it is. A sparse matrix stays sparse if the metric allows, and if that is the faster."""
    if isinstance(X, np.ndarray):
        return X
    rows = SparseRows.unplanned(X)
    if metric not in SPARSE_DISTANCES:
        return made_dense(rows, f"metric = {metric!r}", "Set metric = 'euclidean' or 'cosine' or 'manhattan'")
    return rows if rows.only_sparse or is_worth_keeping_sparse(*rows.shape, rows.matrix.nnz) else dense(rows)


def made_dense(X: Inputs, what: str, advice: str) -> Floats:
    if is_only_sparse(X):
        raise InputError(
            f"{what} needs dense inputs, which would take {8e-9 * len(X) * X.shape[1]:,.1f} GB. "
            f"{advice}, reduce X with TruncatedSVD, or pass X.toarray()."
        )
    return dense(X)


def categories_of(X: Any) -> dict[int, pd.Index]:
    """By position, the values of a DataFrame's columns of categories, texts or booleans."""
    columns = enumerate(column for _, column in X.items()) if isinstance(X, pd.DataFrame) else ()
    named = ((i, column.dropna()) for i, column in columns if column.dtype.kind in "Ob")
    return {
        i: pd.Index(values.unique().tolist(), dtype=object) for i, values in named if not _are_boxed_numbers(values)
    }


def _are_boxed_numbers(values: pd.Series) -> bool:
    return values.dtype == object and pd.api.types.is_any_real_numeric_dtype(values.infer_objects())


def coded(X: Any, categories: dict[int, pd.Index]) -> Any:
    """A copy with numbers for those categories: −1 for any other, and NaN for a gap."""
    if not categories:
        return X
    frame = pd.DataFrame(X, copy=True)
    for i in (i for i in categories if i < frame.shape[1]):
        column = frame.iloc[:, i]
        frame.isetitem(i, np.where(column.isna(), np.nan, categories[i].get_indexer(pd.Index(column))))
    return frame


def mixed_space(X: Floats, y: Labels, metric: str, categories: dict[int, pd.Index], seed: Seed) -> Space:
    if metric == HVDM and task_of(y) == "regression":
        raise InputError("metric = 'hvdm' compares categories by their classes, and y holds numbers. Use 'heom'.")
    return Space(X, X[:0], distances.taught(distances.mixed_points(metric, X, X[:0], categories), y), seed)


def training_space(X: Inputs, metric: str, seed: Seed) -> Space:
    if metric != PRECOMPUTED:
        _check_vectors(X, metric)
        return Space(X, X[:0], metric, seed)
    X = dense(X)
    if X.shape[0] != X.shape[1]:
        raise InputError(f"X has shape {X.shape}, but metric = 'precomputed' needs a square matrix to fit.")
    check_non_negative(X, "metric = 'precomputed'")
    slack = _ROUNDING * X.max()
    if X.diagonal().max() > slack:
        i = int((X.diagonal() > slack).argmax())
        raise InputError(f"X[{i}, {i}] is {X[i, i]}, but a row's distance to itself is 0. Are these similarities?")
    if len(asymmetric := np.argwhere(slack < X - X.T)):
        i, j = asymmetric[0]
        raise InputError(f"X is not symmetric: X[{i}, {j}] is {X[i, j]}, but X[{j}, {i}] is {X[j, i]}.")
    matrix = (X + X.T) / 2
    np.fill_diagonal(matrix, 0)
    return Space.of_matrices(matrix, X[:0], seed)


class FittedReduction(NamedTuple):
    reduction: ConfiguredReduction
    statistics: Floats  # of the training rows
    matrix: Floats | None  # among them, if the distances are precomputed

    def applied_to(self, space: Space) -> Space:
        if self.matrix is not None:
            space = Space.of_matrices(self.matrix, space.test, space.seed)
        method, k = self.reduction.method, self.reduction.needs.neighbours
        nearest = space.test_neighbours(space.rows, k) if k else None
        return method.apply(space, self.statistics, method.describe(Rows(space, "test", nearest)))


@dataclass
class FittedSpace:
    """What a fit keeps to measure new rows. What the first of them builds, such as a tree, serves the later ones."""

    train: Inputs
    metric: str
    seed: Seed
    prototypes: Ints | Floats  # training rows, or generated points
    reduction: FittedReduction | None
    mixed: Points | None = None  # under a distance for mixed columns

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def to_prototypes(self, X: Inputs) -> Space:
        if self.metric == PRECOMPUTED:
            check_non_negative(X := dense(X), "metric = 'precomputed'")
            points = Points(np.arange(len(self.train)), np.arange(len(X)), Lookup(X))
            return self._of_prototypes(Space(self.train, X[:, :0], points, self.seed))
        if self.mixed and isinstance(self.mixed.between, MixedDistance):
            points = self.mixed._replace(test=self.mixed.between.points(dense(X)))
            return self._of_prototypes(Space(self.train, X, points, self.seed))
        if VECTOR_DISTANCES[self.metric].takes == "bits":  # amounts below 0, as a scaler leaves them, count as 0
            _check_vectors(X, self.metric)
        if isinstance(X, SparseRows) and not isinstance(self.train, SparseRows):  # both must be embedded alike
            return self._of_prototypes(Space(self.train, X, self.metric, self.seed))
        space = self._searched.with_test_rows(X, further_points(self.metric, self.train, self._searched.points, X))
        return self._of_prototypes(space) if self.reduction else space

    @cached_property
    def _searched(self) -> Space:
        space = Space(self.train, self.train[:0], self.metric, self.seed)
        return space if self.reduction else self._of_prototypes(space)

    def _of_prototypes(self, space: Space) -> Space:
        space = self.reduction.applied_to(space) if self.reduction else space
        prototypes: Any = self.prototypes
        return space.subset(prototypes) if prototypes.ndim == 1 else space.of_points(prototypes)


def _check_vectors(X: Inputs, metric: str) -> None:
    if need := objection(metric, X):
        raise InputError(f"metric = {metric!r} needs {need}. Scale X to suit it, or choose another metric.")
