"""Corrections for testing many hypotheses. A NaN is no test, and does not count towards the family."""

from collections.abc import Callable

import numpy as np

from sweep.arrays import Floats


def holm(p: Floats) -> Floats:
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


CORRECTIONS: dict[str, Callable[[Floats], Floats]] = {"holm": holm, "none": np.copy}
