"""Orthogonal least squares: picking columns by modified Gram-Schmidt."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.jit import kernel

# A column whose squared norm has fallen below this share of its start lies in the span of those picked.
_EXHAUSTED = 1e-12
# Gains this close are tied, and the lower column wins.
_TIE = 1e-9


@kernel
def forward_selection(columns: Floats, outputs: Ints, targets: Floats, count: int) -> Ints:
    """The `count` columns that explain most of Y beside a constant, in the order of picking. O(count · n · K).

    Parameters
    ----------
    columns : (n, K) array
        It is overwritten.
    outputs, targets : (n,) arrays
        Row i of Y is 0 but for `targets[i]` in the column `outputs[i]`.
    """
    n_rows, n_columns = columns.shape
    floors = np.zeros(n_columns)
    for i in range(n_rows):
        floors += _EXHAUSTED * columns[i] * columns[i]
    picked, is_picked = np.empty(count, np.int64), np.zeros(n_columns, np.bool_)
    direction = np.full(n_rows, 1 / np.sqrt(n_rows))
    for step in range(count):
        norms, products = _project_out(columns, direction, outputs, targets)
        usable = ~is_picked & (norms > floors)
        if not usable.any():
            picked[step:] = np.flatnonzero(~is_picked)[: count - step]
            break
        gains = np.where(usable, (products * products).sum(axis=0) / norms, -1.0)
        best = np.argmax(gains >= gains.max() * (1 - _TIE))
        picked[step], is_picked[best] = best, True
        direction = columns[:, best] / np.sqrt(norms[best])
    return picked


@kernel
def _project_out(columns: Floats, direction: Floats, outputs: Ints, targets: Floats) -> tuple[Floats, Floats]:
    """Take a unit vector out of all columns. Returns their squared norms, and their products with Y's columns."""
    n_rows, n_columns = columns.shape
    along, norms, products = np.zeros(n_columns), np.zeros(n_columns), np.zeros((outputs.max() + 1, n_columns))
    for i in range(n_rows):
        row, weight = columns[i], direction[i]
        for j in range(n_columns):
            along[j] += weight * row[j]
    for i in range(n_rows):
        row, weight, product, target = columns[i], direction[i], products[outputs[i]], targets[i]
        for j in range(n_columns):
            rest = row[j] - weight * along[j]
            row[j] = rest
            norms[j] += rest * rest
            product[j] += target * rest
    return norms, products
