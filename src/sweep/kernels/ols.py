"""Orthogonal least squares: picking columns by Gram-Schmidt, with one pass over half the matrix for each."""

import numpy as np
from scipy.linalg import blas

from sweep.arrays import Floats, Ints
from sweep.kernels.least_squares import distinct_rows

# A column whose squared norm has fallen below this share of its start lies in the span of those picked.
_EXHAUSTED = 1e-12
# Norms are kept up by subtraction, which loses digits. One that has fallen by this factor is computed anew.
_STALE = 1e-5
# Gains this close are tied, and the lower column wins.
_TIE = 1e-9
_COLUMNS_AT_ONCE = 128


def forward_selection(design: Floats, targets: Floats, count: int) -> Ints:
    """The `count` columns of a symmetric Φ that explain most of the (n, P) targets beside a constant, as picked.

    Once the rest add nothing, they follow in their own order.
    """
    kept, group = distinct_rows(design)
    roots, sums = np.sqrt(np.bincount(group)), np.zeros((len(kept), targets.shape[1]))
    np.add.at(sums, group, targets)
    if len(kept) < len(group):  # equal rows become one of more weight; the scale of a column changes no gain
        design = design[np.ix_(kept, kept)]
        design *= roots
        design *= roots[:, None]
    picked = kept[_picks(np.ascontiguousarray(design), roots, sums / roots[:, None], min(count, len(kept)))]
    return np.concatenate([picked, np.setdiff1d(np.arange(len(group)), picked)])[:count]


def _picks(design: Floats, constant: Floats, targets: Floats, count: int) -> list[int]:
    n, floors = len(design), _EXHAUSTED * _squared_norms(design)
    basis, along = np.empty((2, count, n))  # orthonormal directions, and how far each column goes along them
    # Of what the basis leaves of each column: its squared norm, and its products with the targets.
    norms, last_computed, products = np.zeros(n), np.full(n, np.inf), np.zeros_like(targets)
    picked, usable, direction = [], np.ones(n, bool), constant
    for step in range(count):
        basis[step] = direction = direction / np.linalg.norm(direction)
        along[step] = blas.dsymv(1.0, design.T, direction, lower=True)
        spanned, explained = basis[: step + 1], direction @ targets
        norms -= np.square(along[step])
        products -= np.outer(along[step], explained)
        targets = targets - np.outer(direction, explained)
        stale = np.flatnonzero(usable & (norms < _STALE * last_computed))
        for top in range(0, len(stale), _COLUMNS_AT_ONCE):
            columns = stale[top : top + _COLUMNS_AT_ONCE]
            rests = design[columns] - along[: step + 1, columns].T @ spanned
            norms[columns] = last_computed[columns] = _squared_norms(rests)
            products[columns] = rests @ targets
        usable &= norms > floors
        if not usable.any():
            break
        gains = np.divide(_squared_norms(products), norms, out=np.full(n, -1.0), where=usable)
        picked.append(best := int(np.argmax(gains >= gains.max() * (1 - _TIE))))
        usable[best] = False
        direction = design[best] - along[: step + 1, best] @ spanned
        direction -= spanned @ direction @ spanned  # once leaves rounding errors as large as a small remainder
    return picked


def _squared_norms(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))
