"""One pass of LVQ1 under the Euclidean distance."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import snap
from sweep.kernels.jit import kernel


@kernel
def lvq_pass(inputs: Floats, y: Ints, order: Ints, rates: Floats, transposed: Floats, labels: Ints) -> None:
    """Each row in turn moves its nearest prototype, the lower of equals. `transposed` (p, K) holds those."""
    n_inputs, n_prototypes = transposed.shape
    squares = np.empty(n_prototypes)
    for step, row in enumerate(order):
        squares[:] = 0.0
        for p in range(n_inputs):
            value, others = inputs[row, p], transposed[p]
            for j in range(n_prototypes):
                squares[j] += (value - others[j]) * (value - others[j])
        nearest, least, limit = 0, np.inf, np.inf
        for j in range(n_prototypes):
            if squares[j] < limit and snap(np.sqrt(squares[j])) < least:
                nearest, least, limit = j, snap(np.sqrt(squares[j])), squares[j]
        rate = rates[step] if labels[nearest] == y[row] else -rates[step]
        for p in range(n_inputs):
            transposed[p, nearest] += rate * (inputs[row, p] - transposed[p, nearest])
