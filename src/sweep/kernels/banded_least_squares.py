"""W = Φ⁺Y for a tall Φ that is never held whole. Each pass over it takes a band of rows at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack, norm, svd

from sweep.arrays import Floats, Ints
from sweep.kernels.least_squares import (
    MOST_REFINEMENTS,
    Solver,
    Targets,
    cholesky_factor,
    distinct_rows,
    numerical_rank,
)

# Each call starts a pass. A band comes with its rows' place in Y, or with None if their targets are 0.
Passes = Callable[[], Iterable[tuple[slice | None, Floats]]]

# A step of refinement that is this small beside the weights leaves an error near its square.
_SETTLED = 1e-6
_REFLECTORS = 64  # that the QR applies at once


def factorise_in_bands(passes: Passes, n_columns: int, ridge: float, n_penalised: int) -> Solver:
    """As `factorise` or, with a `ridge`, as `factorise_ridge`. O(n K²) time and O(K²) memory."""
    if ridge:
        passes = _with_ridge(passes, ridge, n_penalised)
    gram, group = np.zeros((n_columns, n_columns), order="F"), np.zeros(n_columns, np.int64)
    for _, band in passes():
        gram = blas.dsyrk(1.0, band.T, 1.0, gram, lower=True, overwrite_c=True)
        group = _regrouped(group, band)
    _, kept = np.unique(group, return_index=True)
    if len(kept) < n_columns:
        gram = gram.T[np.ix_(kept, kept)].T
    for column in range(1, len(gram)):
        gram[:column, column] = gram[column, :column]
    factorised = cholesky_factor(gram)
    return NormalEquations(passes, factorised[0], kept, group) if factorised else Reflections(passes, n_columns)


def _with_ridge(passes: Passes, ridge: float, n_penalised: int) -> Passes:
    """With the further rows of `factorise_ridge`. They come last, so the first pass knows λ by then."""
    sizes: dict[int, float] = {}

    def augmented() -> Iterator[tuple[slice | None, Floats]]:
        height = 0
        for number, (rows, band) in enumerate(passes()):
            if number not in sizes:
                sizes[number] = norm(band[:, :n_penalised].ravel(), check_finite=False)
            height = max(height, len(band))
            yield rows, band
        root = np.sqrt(ridge / n_penalised) * norm(list(sizes.values()), check_finite=False)
        for top in range(0, n_penalised, height):
            yield None, root * np.eye(min(height, n_penalised - top), band.shape[1], top)

    return augmented


def _regrouped(group: Ints, band: Floats) -> Ints:
    """Columns stay in one group while they are equal in every band. Groups are numbered by their first columns."""
    shared = np.flatnonzero(np.bincount(group)[group] > 1)
    if not len(shared):
        return group
    first = np.arange(len(group))
    kept, position = distinct_rows(np.column_stack([group[shared], band[:, shared].T]))
    first[shared] = shared[kept[position]]
    return np.unique(first, return_inverse=True)[1]


@dataclass(frozen=True)
class NormalEquations:
    """Cholesky's factor of ΦᵀΦ, in which equal columns are merged."""

    passes: Passes
    factor: Floats
    kept: Ints
    group: Ints
    well_conditioned = True

    def solve_each(self, target_sets: Sequence[Targets]) -> list[Floats]:
        return [self._solve(targets) for targets in target_sets]

    def _solve(self, targets: Targets) -> Floats:
        """A pass for the weights, and one for each step of refinement."""
        weights = self._step(sum(targets(rows).T @ band for rows, band in self.passes() if rows))
        unsettled = np.ones(weights.shape[1], bool)
        for _ in range(MOST_REFINEMENTS):
            residuals = (((targets(rows) if rows else 0) - band @ weights, band) for rows, band in self.passes())
            step = self._step(sum(residual.T @ band for residual, band in residuals))
            weights[:, unsettled] += step[:, unsettled]
            unsettled &= np.abs(step).max(axis=0) > _SETTLED * np.abs(weights).max(axis=0)
            if not unsettled.any():
                break
        return weights

    def _step(self, products: Floats | int) -> Floats:
        """From YᵀΦ to the weights, which equal columns share."""
        merged = lapack.dpotrs(self.factor, np.transpose(products)[self.kept], lower=True)[0]
        return np.asarray(merged[self.group] / np.bincount(self.group)[self.group, None])


@dataclass(frozen=True)
class Reflections:
    """Φ = QR, by reflecting each band into R, which has Φ's singular values.

    Q is as large as Φ, so the work waits for the targets, and each band's part of Q is applied to them and dropped.
    """

    passes: Passes
    n_columns: int
    well_conditioned = False

    def solve_each(self, target_sets: Sequence[Targets]) -> list[Floats]:
        width, n_rows = self.n_columns, 0
        triangle = np.zeros((width, width), order="F")
        reflected = [np.zeros((width, targets(slice(0, 1)).shape[1]), order="F") for targets in target_sets]
        for rows, band in self.passes():
            n_rows += len(band)
            triangle, vectors, scales, _ = lapack.dtpqrt(0, min(_REFLECTORS, width), triangle, band, overwrite_a=True)
            for i, targets in enumerate(target_sets):
                own = targets(rows) if rows else np.zeros((len(band), reflected[i].shape[1]))
                reflected[i] = lapack.dtpmqrt(0, vectors, scales, reflected[i], own, trans="T", overwrite_a=True)[0]
        left, singular, right = svd(triangle, overwrite_a=True)
        rank = numerical_rank(singular, (n_rows, width))
        return [right[:rank].T @ (left[:, :rank].T @ targets / singular[:rank, None]) for targets in reflected]
