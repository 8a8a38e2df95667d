"""Who has whom among their k nearest, and what follows for the labels (Buza, Nanopoulos and Nagy, 2015).

A `graph` has shape (n, k): each row's nearest others. R(x) holds the rows that list x, and N_k(x) = |R(x)|.
"""

import numpy as np

from sweep.arrays import Floats, Ints, Labels, Mask, task_of

DEFAULT_K = 10
REVISION = 2
# Values whose sd is within this share of the largest differ only by rounding.
_EQUAL = 1e-10

DIAGNOSTICS = {
    "hubness_skewness": "Skewness of N_k over the training rows",
    "robin_hood": "Robin Hood index of N_k: the share of all occurrences that would have to move to even it out",
    "hub_share": "Share of training rows with N_k > 2k",
    "antihub_share": "Share of training rows with N_k = 0",
    "bad_hub_share": "Share of training rows that are hubs with an error above the mean, under the cell's noise",
    "duplicate_share": "Share of training rows at distance 0 from an earlier one",
}
# By the name of each in an algorithm's own space. After a hubness reduction, a distance of 0 marks no duplicate.
SPACE_DIAGNOSTICS = {f"space_{name}": name for name in DIAGNOSTICS if name != "duplicate_share"}
ALL_DIAGNOSTICS = (*DIAGNOSTICS, *SPACE_DIAGNOSTICS)


def occurrences(graph: Ints) -> Ints:
    return np.bincount(graph.ravel(), minlength=len(graph))


def _sums(graph: Ints, amounts: Floats) -> Floats:
    """For each x, the sum over z in R(x) of the amount on the edge from z to x."""
    return np.asarray(np.bincount(graph.ravel(), np.broadcast_to(amounts, graph.shape).ravel(), len(graph)), np.float64)


def errors(graph: Ints, y: Labels) -> Floats:
    """The mean of |y(z) − y(x)| over R(x), and 0 where that is empty. For classes BN_k: those of another class."""
    if task_of(y) == "classification":
        return _sums(graph, np.asarray(y[:, None] != y[graph], np.float64))
    return _sums(graph, np.abs(y[:, None] - y[graph])) / np.maximum(occurrences(graph), 1)


def badness(graph: Ints, y: Labels) -> Floats:
    """`errors` standardised: for numbers over the rows with N_k > 0, for classes over all. 0 if their sd is 0."""
    values = errors(graph, y)
    values = values / (values.max() or 1.0)
    counted = values if task_of(y) == "classification" else values[occurrences(graph) > 0]
    spread = counted.std()
    return np.asarray((values - counted.mean()) / spread) if spread > _EQUAL else np.zeros(len(y))


def corrected(graph: Ints, y: Floats) -> Floats:
    """The mean label of R(x), without x itself; its own where that is empty."""
    counts = occurrences(graph)
    return np.where(counts > 0, _sums(graph, y[:, None]) / np.maximum(counts, 1), y)


def class_occurrences(graph: Ints, y: Ints, n_classes: int) -> Ints:
    """N′_c, shape (n, C): the members of class c in R(x) and x itself."""
    listed = np.column_stack([graph, np.arange(len(y))])
    return np.bincount((listed * n_classes + y[:, None]).ravel(), minlength=len(y) * n_classes).reshape(len(y), -1)


def hubs(graph: Ints) -> Mask:
    return np.asarray(occurrences(graph) > 2 * graph.shape[1])


def high_error(graph: Ints, y: Labels) -> Mask:
    """The rows whose error is above the mean by more than rounding."""
    return np.asarray(badness(graph, y) > _EQUAL)


def diagnose(graph: Ints, distances: Floats, y: Labels, tie_places: Ints) -> dict[str, float]:
    """The `DIAGNOSTICS`, from a graph with its distances. The skewness is 0 if all N_k are equal."""
    n, k = graph.shape
    excess = (occurrences(graph) - k).astype(np.float64)
    variance = np.square(excess).mean()
    return {
        "hubness_skewness": float((excess**3).mean() / variance**1.5) if variance else 0.0,
        "robin_hood": float(np.abs(excess).sum() / (2 * n * k)),
        "hub_share": float(hubs(graph).mean()),
        "antihub_share": float((excess == -k).mean()),
        "bad_hub_share": float((hubs(graph) & high_error(graph, y)).mean()),
        # Among copies each row's nearest is the next in the tie order, which is a later one for all but the last.
        "duplicate_share": float(((distances[:, 0] == 0) & (tie_places[graph[:, 0]] > tie_places)).mean()),
    }
