"""Distances between rows of numbers, categories and gaps. Terms are gathered in column order, so they are symmetric.

A row holds its numbers, then the codes of its categories, and last a number that tells it from other rows. NaN is a
gap. No two columns share a code.
"""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.kernels.distances import contiguous
from sweep.kernels.jit import inner, part
from sweep.kernels.lanes import LANES, Lanes, aligned, filled, load, store


def mixed_pairwise(rows: Floats, columns: Floats, n_numbers: int, shares: Floats, is_mean: bool) -> Floats:
    """The root of the sum of squares, in which a gap counts 1; or the mean term of the columns without a gap.

    `shares` has a vector for each code, between which categories are measured. If these are empty, any two differ by 1.
    """
    width, codes = rows.shape[1], rows[:, n_numbers:-1]
    owners = np.zeros(len(shares) + 1, np.int64)  # the column of each code that the rows have, from 1
    owners[np.fmin(codes, len(shares)).astype(np.int64)] = np.arange(1, codes.shape[1] + 1)
    used, result = np.flatnonzero(owners[:-1]), np.empty((len(rows), len(columns)))
    scratch = aligned(width + 1), aligned(codes.shape[1] * shares.shape[1]), aligned(len(shares))
    _fill(contiguous(rows), contiguous(columns), n_numbers, shares, is_mean, used, owners[used] - 1, result, *scratch)
    return result if is_mean else np.sqrt(result, out=result)


@inner
def _fill(
    rows: Floats,
    columns: Floats,
    n_numbers: int,
    shares: Floats,
    is_mean: bool,
    used: Ints,
    owners: Ints,
    result: Floats,
    block: Floats,
    their_shares: Floats,
    terms: Floats,
) -> None:
    """Each category is measured once against a block of `LANES` columns. A row then only adds up its own."""
    (n, width), n_classes = columns.shape, shares.shape[1]
    for side in range(0, n, LANES):
        size, n_known = min(LANES, n - side), filled(0.0)
        for j in range(size):
            for p in range(width):
                block[p, j] = columns[side + j, p]
            for p in range(width - 1 - n_numbers):
                code = block[n_numbers + p, j]
                for c in range(n_classes if code == code else 0):
                    their_shares[p * n_classes + c, j] = shares[int(code), c]
        for p in range(width - 1):
            n_known = n_known + _known(block, p)
        for i in range(len(used)):
            code, p = used[i], owners[i]
            term = filled(0.0) if n_classes else load(block, (n_numbers + p) * LANES) != float(code)
            for c in range(n_classes):
                difference = shares[code, c] - load(their_shares, (p * n_classes + c) * LANES)
                term = term + difference * difference
            store(terms, code * LANES, term * _known(block, n_numbers + p))
        for i in range(len(rows)):
            found = _totals(rows[i], n_numbers, is_mean, block, terms, n_known)
            if size == LANES:
                store(result, i * n + side, found)
                continue
            store(block, width * LANES, found)
            for j in range(size):
                result[i, side + j] = block[width, j]


@part
def _known(block: Floats, p: int) -> Lanes:
    return load(block, p * LANES) == load(block, p * LANES)


@part
def _totals(row: Floats, n_numbers: int, is_mean: bool, block: Floats, terms: Floats, n_known: Lanes) -> Lanes:
    total, last = filled(0.0), len(row) - 1
    for p in range(n_numbers):
        difference = row[p] - load(block, p * LANES)
        total = total + max(abs(difference) if is_mean else difference * difference, 0.0)  # of NaN, that is 0
    for p in range(n_numbers, last):
        if row[p] == row[p]:
            total = total + load(terms, int(row[p]) * LANES)
    for p in range(last):
        if row[p] != row[p]:
            n_known = n_known - _known(block, p)
    total = total / max(n_known, 1.0) + (n_known == 0.0) if is_mean else total + (float(last) - n_known)
    return total * (row[last] != load(block, last * LANES))
