"""Summaries and tests. `store` is a path, an s3:// URL or a cube in memory.

Each table has in its `attrs` the `notes` to print under it, the `warnings` that it drew, the `command` that gives
it and the `runs` that its scores came from.
"""

from collections.abc import Iterable

import pandas as pd

from sweep.analysis import summary
from sweep.analysis.filters import Where, conditions, names_in
from sweep.analysis.measures import MetricsLike
from sweep.api.loading import CubeLike, scores_of, settled, signed

_SIZES = ("n_test", "n_train")


def query(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    by: Iterable[str] | str | None = None,
    *,
    splits: bool = False,
    pivot: str | None = None,
) -> pd.DataFrame:
    """Mean, sample sd and n over splits.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
    metric : str, function or a list of them, optional
        By default accuracy for classes and MSE for numbers. A function, or ``"module:function"``, gets each
        cell's true and predicted labels. It needs the store's path, like any metric that the cube does not hold.
    where : dict or list of "key=value", optional
        Dimensions or coordinates, such as ``{"ratio": 0.2, "k": [1, 3]}``.
    by : str or list of str, optional
        The dimensions or coordinates to keep; by default all dimensions but split. The rest are
        averaged within each split, and a split counts only if none of those cells is missing.
    splits : bool
        Keep each split as a row of its own.
    pivot : str, optional
        Spread this over the columns: ``V``, ``V sd`` and ``V n`` for each of its values V.

    Returns
    -------
    pandas.DataFrame
        A column for each of `by`, then ``metric, mean, sd, n``. A learner's parameter with one of those names
        gets the column ``learner_param_<name>``. Missing cells draw a warning.
    """
    by = names_in(by)
    metric, where = settled(metric, where)
    with scores_of(store, metric, where=where) as scores:
        table = summary.query(scores, by, splits, pivot)
    return signed(table, "query", store, metric=metric, where=where, by=by, splits=splits, pivot=pivot)


def cells(store: CubeLike, metric: MetricsLike = None, where: Where = None) -> pd.DataFrame:
    """The long table: the five axes, then ``metric, value, status``. Missing cells have no value."""
    metric, where = settled(metric, where)
    with scores_of(store, metric, where=where) as scores:
        return signed(summary.long_table(scores), "query", store, metric=metric, where=where, long=True)


def compare(
    store: CubeLike,
    reference: str | None = None,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    reference_at: Where = None,
    test: str = "corrected",
    correction: str = "holm",
    alpha: float = 0.05,
    rope: float | None = None,
    better: str | None = None,
) -> pd.DataFrame:
    """Each algorithm against a reference, for each dataset, ratio and noise setting.

    Parameters
    ----------
    store, metric, where
        As for `query`. `where` does not apply to the reference's algorithm.
    reference : str, optional
        An algorithm's label. Without one, each algorithm is its own reference, at `reference_at`.
    reference_at : dict or list of "key=value", optional
        The ratio or noise setting to take the reference from, such as ``{"ratio": 1}``.
    test : {"corrected", "student", "welch", "paired", "wilcoxon", "bayes"}
        Every test uses only the splits that both sides have.
    correction : {"holm", "none"}
        The family is the whole table.
    alpha : float
    rope : float, optional
        Half the width of the region of practical equivalence for ``"bayes"``, by default 0.01. Where lower is
        better, it is a share of the reference's mean.
    better : {"higher", "lower"}, optional
        For a metric that does not say.

    Returns
    -------
    pandas.DataFrame
        The columns of `query`, then ``statistic, p, p_adjusted, verdict``, the ``difference`` (algorithm minus
        reference) with ``ci_low, ci_high, effect_size``, and the reference's own figures. ``attrs["record"]``
        has each algorithm's wins, ties and losses.
    """
    from sweep.analysis import comparison, contrasts

    reference_at = dict(conditions(reference_at, "--reference-at"))
    testing = contrasts.Testing(test, correction, alpha, rope)
    metric, where = settled(metric, where)
    with scores_of(store, metric, better, also=(*_SIZES, "n_prototypes")) as scores:
        table = comparison.compare(scores, reference, reference_at, where, testing)
    chosen = {"reference": reference, "reference_at": reference_at, "metric": metric, "where": where}
    return signed(table, "compare", store, **chosen, **vars(testing), better=better)


def robustness(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    against: str = "clean",
    test: str = "corrected",
    correction: str = "holm",
    alpha: float = 0.05,
    rope: float | None = None,
    better: str | None = None,
) -> pd.DataFrame:
    """What each noise setting costs each algorithm.

    Parameters
    ----------
    against : {"clean", "uniform"}
        ``"clean"`` compares each noise setting with the same algorithm on clean labels. ``"uniform"`` compares
        hubness-proportional noise with uniformly placed noise of the same rate and sigma.
    store, metric, where, test, correction, alpha, rope, better
        As for `compare`.

    Returns
    -------
    pandas.DataFrame
        As from `compare`, with ``loss`` in place of ``difference``: it, its interval and its effect size are
        positive where the noise hurts. ``noise_series`` is the noise's label without its ``noise_rate``.
    """
    from sweep.analysis import contrasts, noise_effects

    testing = contrasts.Testing(test, correction, alpha, rope)
    metric, where = settled(metric, where)
    with scores_of(store, metric, better, also=_SIZES) as scores:
        table = noise_effects.robustness(scores, against, where, testing)
    return signed(
        table, "robustness", store, against=against, metric=metric, where=where, **vars(testing), better=better
    )


def rank(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    posthoc: str = "nemenyi",
    alpha: float = 0.05,
    pairs: bool = False,
    better: str | None = None,
) -> pd.DataFrame:
    """Mean ranks across datasets, with Friedman's test and a post-hoc test (Demšar, 2006).

    Parameters
    ----------
    store, metric, where, better
        As for `compare`, with one metric for each task, one ratio (by default the largest) and one noise
        setting (by default none). Scores equal up to rounding tie. Datasets of the same data count once.
    posthoc : {"nemenyi", "wilcoxon"}
        The second with Holm's correction. No pair differs unless Iman and Davenport's test rejects.
    alpha : float
    pairs : bool
        Give a row for each pair: ``algorithm, other, rank_gap, p, p_adjusted, verdict``.

    Returns
    -------
    pandas.DataFrame
        ``algorithm, mean_rank, groups``, the best first, then the overall figures on every row. Those are in
        ``attrs`` too, such as ``critical_difference`` (NaN unless Nemenyi's), with ``groups``, the runs of
        algorithms in which no two differ, ``ranks``, by dataset and algorithm, and the names that are ``left_out``.
    """
    from sweep.analysis import ranking

    metric, where = settled(metric, where)
    with scores_of(store, metric, better, also=("n_train", "n_prototypes")) as scores:
        table = ranking.rank(scores, where, posthoc, alpha, pairs)
    return signed(
        table, "rank", store, metric=metric, where=where, posthoc=posthoc, alpha=alpha, pairs=pairs, better=better
    )
