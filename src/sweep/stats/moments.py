"""Mean and sd along the last axis, where NaN stands for an absent value."""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints


class Moments(NamedTuple):
    mean: Floats  # NaN without a value
    sd: Floats  # the sample sd; NaN with fewer than two values
    n: Ints


def moments(values: Floats) -> Moments:
    present = ~np.isnan(values)
    n = present.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.where(present, values, 0).sum(axis=-1) / n
        # `hypot` takes no squares, which would under- or overflow for the errors of a tiny or huge target.
        spread = np.hypot.reduce(np.where(present, values - mean[..., None], 0), axis=-1)
        return Moments(mean, np.where(n > 1, np.abs(spread) / np.sqrt(n - 1), np.nan), n)
