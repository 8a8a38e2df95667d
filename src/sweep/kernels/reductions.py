"""From distances and each row's statistics to reduced distances. Those that take `distances` overwrite them."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats
from sweep.kernels.jit import inner, kernel
from sweep.kernels.neighbours import snapped

_ROUNDING = 1e-12  # a difference within this share of its terms is 0
# −log Ψ is tabulated between ±_REACH as short polynomials, within a relative 1e-12. erfc is five times slower.
_REACH, _PIECES_PER_UNIT, _N_COEFFICIENTS = 8, 128, 6
_UNDERFLOW_OF_ERFC = 37.0
_TILE = 32  # rows whose ranks stay in the cache while all others pass

Ranks = NDArray[np.unsignedinteger]


@kernel
def divide_by_scales(distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    """0/0 is 0, and anything else over 0 is infinite."""
    for i in range(len(distances)):
        row = distances[i]
        for j in range(len(row)):
            row[j] = row[j] / (of_rows[i] * of_columns[j]) if row[j] > 0 else 0.0
    return distances


@kernel
def subtract_offsets(distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    for i in range(len(distances)):
        row = distances[i]
        for j in range(len(row)):
            rest = row[j] - (of_rows[i] + of_columns[j])
            row[j] = rest if abs(rest) > _ROUNDING * row[j] else 0.0
    return distances


@kernel
def means_and_sds(distances: Floats, without_diagonal: bool) -> Floats:
    """Of each row, shape (m, 2). The sd is the population's, and 0 if it is only rounding."""
    moments = np.zeros((len(distances), 2))
    count = distances.shape[1] - without_diagonal
    for i in range(len(distances)):
        row = distances[i]
        mean = _sum(row) / count  # the diagonal is 0
        if mean > 0:
            before = _squared_deviations(row[: i if without_diagonal else 0], mean)
            sd = np.sqrt((before + _squared_deviations(row[i + 1 if without_diagonal else 0 :], mean)) / count)
            moments[i] = mean, sd * mean if sd > _ROUNDING else 0.0
    return moments


@inner
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@inner
def _squared_deviations(values: Floats, mean: float) -> float:
    """In units of the mean, so that no square overflows."""
    total, unit = 0.0, 1 / mean
    for value in values:
        total += ((value - mean) * unit) ** 2
    return total


def summed_log_tails(distances: Floats, of_rows: Floats, of_columns: Floats) -> Floats:
    """−log Ψ(z of the row) − log Ψ(z of the column), from each one's mean and sd."""
    return _summed_log_tails(distances, of_rows, of_columns, _log_tail_pieces())


@cache
def _log_tail_pieces() -> Floats:
    """For each piece, a polynomial in the position within it, from 0 to 1, through Chebyshev's nodes."""
    nodes = (1 + np.cos(np.pi * (np.arange(_N_COEFFICIENTS) + 0.5) / _N_COEFFICIENTS)) / 2
    z = (np.arange(2 * _REACH * _PIECES_PER_UNIT) + nodes[:, None]) / _PIECES_PER_UNIT - _REACH
    values = np.vectorize(_exact_log_tail)(z)
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes), values).T, np.float64)


@kernel
def _exact_log_tail(z: float) -> float:
    if z < 0:
        return -math.log1p(-0.5 * math.erfc(-z / math.sqrt(2)))
    if z < _UNDERFLOW_OF_ERFC:
        return -math.log(0.5 * math.erfc(z / math.sqrt(2)))
    r = 1 / (z * z)  # Mills' ratio as a series
    return 0.5 * z * z + math.log(z * math.sqrt(2 * math.pi)) - math.log1p(-r * (1 - 3 * r * (1 - 5 * r)))


@inner
def _log_tail(distance: float, mean: float, inverse_sd: float, pieces: Floats) -> float:
    z = (distance - mean) * inverse_sd
    if not abs(z) < _REACH - 1e-9:
        return _exact_log_tail(0.0 if abs(distance - mean) <= _ROUNDING * mean else z)
    place = (z + _REACH) * _PIECES_PER_UNIT
    piece = np.uint64(np.int64(place))
    within, value = place - np.int64(place), 0.0
    for power in range(_N_COEFFICIENTS):
        value = value * within + pieces[piece, np.uint64(power)]
    return value


@kernel
def _summed_log_tails(distances: Floats, of_rows: Floats, of_columns: Floats, pieces: Floats) -> Floats:
    means, inverse_sds = of_columns[:, 0].copy(), 1 / of_columns[:, 1]
    for i in range(len(distances)):
        row, mean, inverse_sd = distances[i], of_rows[i, 0], 1 / of_rows[i, 1]
        for j in range(len(row)):
            of_row = _log_tail(row[j], mean, inverse_sd, pieces)
            row[j] = of_row + _log_tail(row[j], means[j], inverse_sds[j], pieces)
    return distances


def distance_ranks(train: Floats, test: Floats) -> tuple[Ranks, Ranks, Ranks]:
    """A rank counts the training rows that are no farther. A vector register holds four times as many as distances.

    Returns those of each training row's distances, (n, n), and of each test row's, (m, n); and the rank that each
    test row would have among the distances of each training row, (m, n).
    """
    n = len(train)
    kind = np.uint16 if n < 2**16 else np.uint32
    train_ranks, test_ranks, test_among_train = np.empty((n, n), kind), *np.empty((2, len(test), n), kind)
    test = snapped(test)
    for i, row in enumerate(test):
        test_ranks[i] = np.searchsorted(np.sort(row), row, side="right")
    for i, row in enumerate(map(snapped, train)):
        order = np.argsort(row)
        ascending = row[order]
        train_ranks[i, order] = np.searchsorted(ascending, ascending, side="right")
        test_among_train[:, i] = np.searchsorted(ascending, test[:, i], side="right")
    return train_ranks, test_ranks, test_among_train


@kernel
def counts_not_beyond(ranks: Ranks, train_ranks: Ranks, among_train: Ranks, symmetric: bool) -> Ranks:
    """For each pair, the training rows that are not farther from both than they are from each other, in O(m n²).

    If the rows are the training rows, the result is `symmetric`, with 0 on its diagonal, and `among_train` unused.
    """
    m, n = ranks.shape
    counts = np.zeros_like(ranks)
    for top in range(0, m, _TILE):
        for j in range(top if symmetric else 0, n):
            for i in range(top, min(top + _TILE, j if symmetric else m)):
                theirs = train_ranks[j, i] if symmetric else among_train[i, j]
                counts[i, j] = n - _count_beyond(ranks[i], ranks[i, j], train_ranks[j], theirs)
                if symmetric:
                    counts[j, i] = counts[i, j]
    return counts


@inner
def _count_beyond(ranks: Ranks, rank: int, other_ranks: Ranks, other_rank: int) -> int:
    narrow = ranks.dtype.type  # Numba would widen the sum to 64 bits, and with it every lane
    count = narrow(0)
    for j in range(len(ranks)):
        count = narrow(count + ((ranks[j] > rank) & (other_ranks[j] > other_rank)))
    return int(np.int64(count))
