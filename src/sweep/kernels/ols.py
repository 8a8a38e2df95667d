"""Orthogonal least squares: picking columns by Gram-Schmidt, with one pass over the matrix for each."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.least_squares import distinct_rows

# A column whose squared norm has fallen below this share of its start lies in the span of those picked.
_EXHAUSTED = 1e-12
# Norms are kept up by subtraction, which loses digits. One that has fallen by this factor is computed anew.
_STALE = 1e-5
# Gains this close are tied, and the lower column wins.
_TIE = 1e-9


def forward_selection(transposed: Floats, targets: Floats, count: int) -> Ints:
    """The `count` columns of Φ that explain most of the (n, P) targets beside a constant, in the order of picking.

    `transposed` is Φᵀ. Once the rest add nothing, they follow in their own order. O(count) passes over Φ.
    """
    candidates = distinct_rows(transposed)[0]
    columns = transposed[candidates]
    floors = _EXHAUSTED * _squared_norms(columns)
    basis = np.empty((count + 1, len(targets)))
    basis[0] = 1 / np.sqrt(len(targets))
    columns -= columns.mean(axis=1, keepdims=True)
    norms, products = _squared_norms(columns), columns @ targets
    last_computed, usable = norms.copy(), norms > floors
    picked: list[int] = []
    while len(picked) < count and usable.any():
        gains = np.divide(_squared_norms(products), norms, out=np.full(len(norms), -1.0), where=usable)
        best = int(np.argmax(gains >= gains.max() * (1 - _TIE)))
        picked.append(candidates[best])
        usable[best] = False
        direction = _orthogonal_to(basis[: len(picked)], columns[best])
        basis[len(picked)] = direction = direction / np.linalg.norm(direction)
        along = columns @ direction
        norms -= np.square(along)
        products -= np.outer(along, direction @ targets)
        if len(stale := np.flatnonzero(usable & (norms < _STALE * last_computed))):
            columns[stale] = rests = _orthogonal_to(basis[: len(picked) + 1], columns[stale])
            norms[stale] = last_computed[stale] = _squared_norms(rests)
            products[stale] = rests @ targets
        usable &= norms > floors
    others = np.setdiff1d(np.arange(len(transposed)), picked)
    return np.concatenate([np.array(picked, np.int64), others])[:count]


def _squared_norms(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def _orthogonal_to(basis: Floats, vectors: Floats) -> Floats:
    """Projected twice, since once leaves rounding errors as large as a small remainder."""
    for _ in range(2):
        vectors = vectors - vectors @ basis.T @ basis
    return vectors
