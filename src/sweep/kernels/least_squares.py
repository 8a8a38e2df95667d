"""W = Φ⁺Y for many Y, by the cheapest factorisation that agrees with the pseudo-inverse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import lapack, norm

from sweep.arrays import Floats, Ints

Solve = Callable[[Floats], Floats]
Targets = Callable[[slice], Floats]  # gives those rows of Y

# The least reciprocal condition numbers at which each method is trusted. Cholesky's is that of ΦᵀΦ:
# there, a step of refinement still gains three digits.
_LU_LIMIT = 1e-9
_CHOLESKY_LIMIT = 1e-13
_ONE_REFINEMENT_LIMIT = 1e-11
MOST_REFINEMENTS = 3
_NEARLY_SQUARE = 0.7  # the least K / n at which interpolating is faster than forming ΦᵀΦ


class Solver(Protocol):
    @property
    def well_conditioned(self) -> bool: ...

    def solve_each(self, target_sets: Sequence[Targets]) -> list[Floats]:
        """The (K, P) weights for each (n, P) set of targets. No set's rounding depends on the others."""


@dataclass(frozen=True)
class Factorisation:
    solve: Solve  # (n, P) targets to (K, P) weights
    well_conditioned: bool

    def solve_each(self, target_sets: Sequence[Targets]) -> list[Floats]:
        return [self.solve(targets(slice(None))) for targets in target_sets]


def factorise(design: Floats, centres: Ints | None = None) -> Factorisation:
    """Factor an (n, K) matrix once, in O(n K²).

    Equal columns are merged and share their weight equally, as under the pseudo-inverse. What remains
    goes to LU if merging equal rows makes it square, else to Cholesky on the normal equations, and to
    the SVD if those are ill-conditioned. If Φ holds the distances to the rows `centres`, a shorter way is tried first.
    """
    kept, group = distinct_rows(design.T)
    merged = design if len(kept) == design.shape[1] else design.take(kept, axis=1)
    solve = None if centres is None else _by_interpolation(merged, centres[kept])
    solve = solve or _by_lu(merged) or _by_cholesky(merged)
    if solve is None:
        return Factorisation(_by_svd(design), well_conditioned=False)
    copies = np.bincount(group)[group, None]
    return Factorisation(lambda targets: solve(targets)[group] / copies, well_conditioned=True)


def factorise_ridge(design: Floats, ridge: float, n_penalised: int) -> Factorisation:
    """For W = (ΦᵀΦ + λI)⁻¹ΦᵀY, with the penalty on the first columns only. λ is `ridge` × their mean squared norm.

    This is least squares with a further row for each of them, which holds √λ and has the target 0.
    """
    root = np.sqrt(ridge / n_penalised) * norm(design[:, :n_penalised].ravel(), check_finite=False)
    augmented = factorise(np.concatenate([design, root * np.eye(n_penalised, design.shape[1])]))
    return replace(augmented, solve=lambda targets: augmented.solve(np.pad(targets, ((0, n_penalised), (0, 0)))))


def distinct_rows(matrix: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and for every row the position of its set."""
    # Wrapping integer sums are exact, so equal rows get equal keys whatever the order of summation.
    keys = matrix.view(np.uint64).sum(axis=1)
    original = np.arange(len(matrix))
    _, key_group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(sizes[key_group] > 1):
        original[row] = seen.setdefault(matrix[row].tobytes(), int(row))
    return np.unique(original, return_inverse=True)


def _by_interpolation(design: Floats, centres: Ints) -> Solve | None:
    """The network's values u at the centres determine its weights, and its values Bu at the other rows.

    The best u has the normal matrix I + BᵀB, whose inverse follows from that of the small I + BBᵀ (Woodbury).
    """
    interpolate = _interpolation(design[centres]) if len(centres) >= max(2, _NEARLY_SQUARE * len(design)) else None
    others = np.delete(np.arange(len(design)), centres)
    if interpolate is None or not len(others):
        return interpolate and (lambda targets: interpolate(targets[centres]))
    spread = interpolate(design[others].T).T  # B
    factorised = cholesky_factor((spread @ spread.T + np.eye(len(others))).T)
    if factorised is None or factorised[1] < _LU_LIMIT:
        return None

    def solve(targets: Floats) -> Floats:
        missed = targets[others] - spread @ targets[centres]
        return interpolate(targets[centres] + spread.T @ lapack.dpotrs(factorised[0], missed, lower=True)[0])

    return solve


def _interpolation(distances: Floats) -> Solve | None:
    """Overwrites them with d(i, 0) + d(0, j) − d(i, j), which beyond row 0 is positive definite for Euclid's."""
    to_first = distances[0].copy()
    distances -= to_first
    np.subtract(to_first[:, None], distances, out=distances)
    distances[0, 0] = to_first.max()
    factorised = cholesky_factor(distances.T)
    if factorised is None or factorised[1] < _LU_LIMIT:
        return None
    rising = lapack.dpotrs(factorised[0], to_first, lower=True)[0]

    def solve(values: Floats) -> Floats:
        weights = lapack.dpotrs(factorised[0], values[0] - values, lower=True, overwrite_b=True)[0]
        total = (values[0] - to_first @ weights) / (to_first @ rising)
        weights += np.outer(total, rising).T
        weights[0] = total - weights.sum(axis=0)
        return np.asarray(weights)

    return solve


def _by_lu(design: Floats) -> Solve | None:
    kept, group = distinct_rows(design)
    if len(kept) != design.shape[1]:
        return None
    transposed = design[kept].T  # LAPACK's order, at no cost
    size = float(norm(transposed, 1, check_finite=False))
    factors, pivots, singular = lapack.dgetrf(transposed, overwrite_a=True)
    if singular or not lapack.dgecon(factors, size)[0] > _LU_LIMIT:
        return None
    copies = np.bincount(group)[:, None]

    def solve(targets: Floats) -> Floats:
        sums = np.zeros((len(kept), targets.shape[1]))
        np.add.at(sums, group, targets)
        return np.asarray(lapack.dgetrs(factors, pivots, sums / copies, trans=1)[0])

    return solve


def _by_cholesky(design: Floats) -> Solve | None:
    if design.shape[0] < design.shape[1]:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        factorised = cholesky_factor((design.T @ design).T)
    if factorised is None:
        return None
    factor, reciprocal_condition = factorised

    def solve(targets: Floats) -> Floats:
        weights = lapack.dpotrs(factor, (targets.T @ design).T, lower=True)[0]
        for _ in range(1 if reciprocal_condition > _ONE_REFINEMENT_LIMIT else MOST_REFINEMENTS):
            weights += lapack.dpotrs(factor, ((targets.T - weights.T @ design.T) @ design).T, lower=True)[0]
        return np.asarray(weights)

    return solve


def cholesky_factor(gram: Floats) -> tuple[Floats, float] | None:
    """In the place of ΦᵀΦ, with its reciprocal condition number; None if that is too small to trust."""
    with np.errstate(over="ignore", invalid="ignore"):
        size = float(norm(gram, 1, check_finite=False))
    if not np.isfinite(size):
        return None
    factor, indefinite = lapack.dpotrf(gram, lower=True, overwrite_a=True, clean=False)
    reciprocal_condition = 0.0 if indefinite else lapack.dpocon(factor, size, uplo="L")[0]
    return (factor, reciprocal_condition) if reciprocal_condition > _CHOLESKY_LIMIT else None


def numerical_rank(singular: Floats, shape: tuple[int, ...]) -> int:
    return int(np.count_nonzero(singular > singular[0] * max(shape) * np.finfo(np.float64).eps))


def _by_svd(design: Floats) -> Solve:
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    rank = numerical_rank(singular, design.shape)
    return lambda targets: right[:rank].T @ (left[:, :rank].T @ targets / singular[:rank, None])
