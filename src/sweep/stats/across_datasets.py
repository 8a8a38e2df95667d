"""Two algorithms across datasets, with one score for each on each dataset."""

from functools import lru_cache
from typing import Any

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.seeds import Seed, exponential, normal
from sweep.stats.descriptive import TOLERANCE, difference, slack
from sweep.stats.signed_rank import hodges_lehmann

N_DRAWS = 50_000  # a probability then has a standard error of at most 0.0023
_DRAWS_AT_ONCE = 2_000


def commensurable_differences(first: Floats, second: Floats, relative: Mask) -> tuple[Floats, Floats]:
    """`first - second` on each dataset, and how much of that may be rounding.

    On the `relative` datasets a difference is divided by the mean size of its two scores, or else the unit of a
    dataset's target would decide its weight.
    """
    size = (np.abs(first) + np.abs(second)) / 2
    unit = np.where(relative & (size > 0), size, 1)
    return difference(first, second) / unit, slack(first, second) / unit


def gaps_between(first: Floats, second: Floats, relative: bool) -> tuple[Floats, Floats]:
    """`first - second` on each dataset, or if `relative` the logarithm of their ratio; and how much may be rounding.

    Two unequal scores have a ratio only if both are above 0.
    """
    gaps = difference(first, second)
    if not relative:
        return gaps, slack(first, second)
    ratios = first / np.where((first > 0) & (second > 0), second, np.nan)
    return np.where(gaps == 0, 0, np.log(ratios)), np.full(len(gaps), TOLERANCE)


def effect_of(gaps: Floats, relative: bool, alpha: float) -> dict[str, Any]:
    """From `gaps_between`, a table's columns for the estimate and its interval."""
    found = hodges_lehmann(gaps, alpha) if len(gaps) else (np.nan,) * 3
    columns = dict(zip(("effect", "ci_low", "ci_high"), map(float, np.exp(found) if relative else found), strict=True))
    return columns | {"scale": "ratio" if relative else "difference"}


def bayesian_signed_rank(differences: Floats, rope: float) -> Floats:
    """The Bayesian signed-rank test of Benavoli et al. (2014), with a prior of strength 0.5 at 0, as in baycomp.

    Returns how probable it is that most of the mass of the pairwise means lies below −rope, within ±rope and above
    it. The draws are fixed, and neither the order of the datasets nor which side comes first changes the result.
    """
    if not differences.any():
        return np.array([0.0, 1.0, 0.0])
    # Of a difference and its negative, the one with the sign of the sum comes last on either side.
    order = np.lexsort((differences * np.sign(differences.sum()), np.abs(differences)))
    values = np.concatenate([[0], differences[order]])
    means = (values[:, None] + values) / 2
    # A mean on the edge of the rope counts half on each side.
    below, above = ((np.sign(difference(side * means, np.array(rope))) + 1) / 2 for side in (-1, 1))
    counts = np.zeros(3)
    for weights in _dirichlet_draws(len(differences)):
        low, high = (np.vecdot(weights @ side, weights) for side in (below, above))
        counts += np.bincount(np.argmax([low, 1 - low - high, high], axis=0), minlength=3)
    return counts / N_DRAWS


@lru_cache(2)  # a report tests thousands of pairs on the same number of datasets
def _dirichlet_draws(n_datasets: int) -> list[Floats]:
    rng, draws = Seed(("bayesian signed-rank",)).rng(), []
    for _ in range(N_DRAWS // _DRAWS_AT_ONCE):
        # Dirichlet weights are gamma variates over their sum. Gamma(1/2) is half a squared normal.
        of_prior = normal(_DRAWS_AT_ONCE, rng) ** 2 / 2
        of_datasets = exponential(_DRAWS_AT_ONCE * n_datasets, rng).reshape(_DRAWS_AT_ONCE, -1)
        weights = np.column_stack([of_prior, of_datasets])
        draws.append(weights / weights.sum(axis=1, keepdims=True))
    return draws
