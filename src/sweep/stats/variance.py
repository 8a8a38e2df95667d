"""How much of the variance of some scores each factor explains."""

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.stats.descriptive import difference


def variance_shares(scores: Floats, levels: Ints) -> Floats:
    """Sequential sums of squares over the total, for each row of `levels` and then for what is left.

    Each factor gets what it adds to a least-squares fit of those before it. NaN if the scores do not vary.
    """
    if not len(scores) or not difference(scores.max(), scores.min()):
        return np.full(len(levels) + 1, np.nan)
    centred = (scores - scores.mean()) / np.ptp(scores)
    design, left = np.empty((len(scores), 0)), [centred @ centred]
    for level in levels:
        design = np.hstack([design, level[:, None] == np.unique(level)])
        residuals = centred - design @ np.linalg.lstsq(design, centred)[0]
        left.append(residuals @ residuals)
    return np.asarray(np.maximum(-np.diff([*left, 0]), 0) / left[0])
