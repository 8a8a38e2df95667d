"""Differences, ranks and moments of scores, which may be absent (NaN) or equal up to rounding."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Mask

# BLAS sums differ with the batch, so equal results can differ by about this share.
TOLERANCE = 1e-9


def slack(first: Floats, second: Floats) -> Floats:
    """How much of `first - second` may be rounding."""
    return np.asarray(TOLERANCE * np.maximum(np.abs(first), np.abs(second)))


def difference(first: Floats, second: Floats) -> Floats:
    """`first - second`, exactly 0 where they are equal up to rounding."""
    return np.where(np.abs(first - second) <= slack(first, second), 0, first - second)


def competing(losses: Floats, n_splits: Ints) -> Floats:
    """NaN for a mean over fewer splits than another in its row. It may have lost the hard ones."""
    return np.where(n_splits == n_splits.max(axis=-1, keepdims=True), losses, np.nan)


def is_least(losses: Floats) -> Mask:
    """In each row. Those that are equal up to rounding all are."""
    return np.asarray(difference(losses, np.fmin.reduce(losses, axis=-1, keepdims=True)) == 0)


def average_ranks(values: Floats, slacks: Floats) -> Floats:
    """Ranks from 1 for the smallest. Neighbours within either's slack share the mean of their ranks."""
    order = np.argsort(values, kind="stable")
    apart = np.diff(values[order]) > np.maximum(slacks[order][1:], slacks[order][:-1])
    tie = np.concatenate([[0], np.cumsum(apart)])[: len(values)]
    sizes = np.bincount(tie)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(sizes) - (sizes - 1) / 2)[tie]
    return ranks


class Moments(NamedTuple):
    mean: Floats  # NaN without a value
    sd: Floats  # the sample sd; NaN with fewer than two values
    n: Ints


def moments(values: Floats) -> Moments:
    """Along the last axis."""
    present = ~np.isnan(values)
    n = present.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.where(present, values, 0).sum(axis=-1) / n
        # `hypot` takes no squares, which would under- or overflow for the errors of a tiny or huge target.
        spread = np.hypot.reduce(np.where(present, values - mean[..., None], 0), axis=-1)
        return Moments(mean, np.where(n > 1, np.abs(spread) / np.sqrt(n - 1), np.nan), n)
