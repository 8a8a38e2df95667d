"""The Jensen-Shannon distance."""

import numpy as np

from sweep.arrays import Floats
from sweep.kernels.distances import contiguous
from sweep.kernels.jit import inner


def jensen_shannon(rows: Floats, columns: Floats) -> Floats:
    """The greater of SciPy's for the two orders of a pair, whose sums round differently, and may do so below 0."""
    result = np.empty((len(rows), len(columns)))
    rows, columns = (contiguous(side * (1 / np.cumsum(side, axis=1)[:, -1:])) for side in (rows, columns))
    _fill(rows, columns, result)
    return result


@inner
def _fill(rows: Floats, columns: Floats, result: Floats) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            forth = back = 0.0
            for c in range(rows.shape[1]):
                p, q = rows[i, c], columns[j, c]
                of_p = p * np.log(p / ((p + q) / 2)) if p > 0 else 0.0
                of_q = q * np.log(q / ((p + q) / 2)) if q > 0 else 0.0
                forth, back = forth + of_p + of_q, back + of_q + of_p
            result[i, j] = np.sqrt(np.fmax(np.fmax(forth, back), 0.0) / 2)
