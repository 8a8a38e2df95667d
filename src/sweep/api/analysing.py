"""Summaries and tests. `store` is a path, an s3:// URL or a cube in memory.

Each table has in its `attrs` the `notes` to print under it, the `warnings` that it drew, the `command` that gives
it and the `runs` that its scores came from.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweep.analysis import summary
from sweep.analysis.filters import Where, conditions, names_in
from sweep.analysis.measures import MetricsLike, listed
from sweep.analysis.results import (
    Comparison,
    Contrast,
    Ranking,
    Result,
    Robustness,
    Summary,
    TableResult,
    Tradeoff,
    command_line,
    texts,
)
from sweep.analysis.sizes import SIZES
from sweep.api.loading import CubeLike, issue_warnings, scores_of, store_name

if TYPE_CHECKING:
    from sweep.analysis.contrasts import Testing


class Analyses:
    """The typed results for some metrics and cells of a cube. Tests import SciPy only when they are asked for."""

    def __init__(self, store: CubeLike, metric: MetricsLike, where: Where, better: str | None = None) -> None:
        self._store, self._better = store, better
        # Both are read more than once, which an iterator would not survive.
        self._metric, self._where = listed(metric), dict(conditions(where))
        self._chosen = {"metric": self._metric, "where": self._where}

    def query(self, by: Iterable[str] | str | None, splits: bool, pivot: str | None) -> Summary:
        by = names_in(by)
        with scores_of(self._store, self._metric, where=self._where) as scores:
            result = summary.query(scores, by, splits, pivot)
        return self._finish(result, "query", **self._chosen, by=by, splits=splits, pivot=pivot)

    def cells(self) -> TableResult:
        with scores_of(self._store, self._metric, where=self._where) as scores:
            return self._finish(summary.long_table(scores), "query", **self._chosen, long=True)

    def compare(
        self, reference: str | None, reference_at: Where, testing: "Testing", across_ratios: bool = False
    ) -> Comparison:
        from sweep.analysis.comparison import compare
        from sweep.analysis.space_comparison import SKEWNESS, names_a_space

        at = dict(conditions(reference_at, "--reference-at"))
        also = ("n_test", *SIZES, *([SKEWNESS] if names_a_space(at) else []))
        with scores_of(self._store, self._metric, self._better, also) as scores:
            result = compare(scores, reference, at, self._where, testing, across_ratios)
        against = {"reference": reference, "reference_at": at, "across_ratios": across_ratios}
        return self._finish(result, "compare", **against, **self._chosen, **vars(testing))

    def robustness(self, against: str, testing: "Testing") -> Robustness:
        from sweep.analysis.noise_effects import robustness

        with scores_of(self._store, self._metric, self._better, ("n_test", "n_train")) as scores:
            result = robustness(scores, against, self._where, testing)
        return self._finish(result, "robustness", against=against, **self._chosen, **vars(testing))

    def rank(self, posthoc: str, alpha: float, pairs: bool = False, across_ratios: bool = False) -> Ranking:
        from sweep.analysis.ranking import rank

        with scores_of(self._store, self._metric, self._better, SIZES) as scores:
            result = rank(scores, self._where, posthoc, alpha, pairs, across_ratios)
        options = {"across_ratios": across_ratios, "posthoc": posthoc, "alpha": alpha, "pairs": pairs}
        return self._finish(result, "rank", **self._chosen, **options)

    def tradeoff(self, per_dataset: bool = False) -> Tradeoff:
        from sweep.analysis.tradeoffs import tradeoff

        with scores_of(self._store, self._metric, self._better, SIZES) as scores:
            for name in ("n_train", "n_prototypes"):
                scores.require(name)
            result = tradeoff(scores, self._where, per_dataset)
        return self._finish(result, "tradeoff", **self._chosen, per_dataset=per_dataset)

    def _finish(self, result: Result, command: str, **options: Any) -> Result:
        result.command = command_line(command, store_name(self._store), **options, better=self._better)
        issue_warnings(result)
        return result


def _with_attrs(result: TableResult) -> pd.DataFrame:
    """The public form of a result."""
    attrs: dict[Any, Any] = {"notes": texts(result.notes), "warnings": texts(result.warnings), "runs": result.runs}
    if isinstance(result, Contrast):
        attrs |= {"higher_is_better": result.higher_is_better, "originals": result.originals}
    match result:
        case Summary(by=by, spread=spread):
            attrs |= {"by": by} if spread is None else {"by": by, "spread": spread}
        case Comparison():
            attrs |= {"reference": result.reference, "reference_at": result.reference_at, "record": result.record}
        case Robustness():
            attrs["against"] = result.against
        case Tradeoff():
            attrs |= {"higher_is_better": result.higher_is_better, "left_out": result.left_out}
        case Ranking(inputs=inputs):
            omitted = {"left_out": inputs.left_out, "n_splits_lost": inputs.n_splits_lost, "n_copies": inputs.n_copies}
            attrs |= result.overview._asdict() | omitted | {"groups": result.groups, "ranks": result.ranks}
    result.frame.attrs = {**attrs, "command": result.command}
    return result.frame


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
    return _with_attrs(Analyses(store, metric, where).query(by, splits, pivot))


def cells(store: CubeLike, metric: MetricsLike = None, where: Where = None) -> pd.DataFrame:
    """The long table: the five axes, then ``metric, value, status``. Missing cells have no value."""
    return _with_attrs(Analyses(store, metric, where).cells())


def compare(
    store: CubeLike,
    reference: str | None = None,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    reference_at: Where = None,
    across_ratios: bool = False,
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
        The ratio or noise setting to take the reference from, such as ``{"ratio": 1}``. Or, without `reference`, a
        space: ``{"space": "baseline"}`` for the nearest simpler one, or such as ``{"space_distance": "cosine"}``.
        That adds the columns ``change``, ``skewness``, ``reference_skewness`` and ``hubness_k``.
    across_ratios : bool
        Compare each algorithm at each selected ratio with the one reference, and add the columns ``kept`` and
        ``reference_kept``. A name such as ``"knn-pam-k1@0.1"``, as the reference or in `where`, implies it.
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
    from sweep.analysis.contrasts import Testing

    testing = Testing(test, correction, alpha, rope)
    return _with_attrs(Analyses(store, metric, where, better).compare(reference, reference_at, testing, across_ratios))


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
    against : {"clean", "uniform", "control"}
        ``"clean"`` compares each noise setting with the same algorithm on clean data, and ``"control"`` with the
        control that its model declares, at the same rate. ``"uniform"`` keeps those whose control is uniformly
        placed noise.
    store, metric, where, test, correction, alpha, rope, better
        As for `compare`.

    Returns
    -------
    pandas.DataFrame
        As from `compare`, with ``loss`` in place of ``difference``: it, its interval and its effect size are
        positive where the noise hurts. ``noise_series`` is the noise's label without its ``noise_rate``.
    """
    from sweep.analysis.contrasts import Testing

    testing = Testing(test, correction, alpha, rope)
    return _with_attrs(Analyses(store, metric, where, better).robustness(against, testing))


def rank(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    posthoc: str = "nemenyi",
    alpha: float = 0.05,
    pairs: bool = False,
    across_ratios: bool = False,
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
    across_ratios : bool
        Rank each algorithm at each selected ratio, under a name such as ``"knn-pam-k1@0.1"``, and add the column
        ``kept``. Such a name among the algorithms of `where` implies it.

    Returns
    -------
    pandas.DataFrame
        ``algorithm, mean_rank, groups``, the best first, then the overall figures on every row. Those are in
        ``attrs`` too, such as ``critical_difference`` (NaN unless Nemenyi's), with ``groups``, the runs of
        algorithms in which no two differ, ``ranks``, by dataset and algorithm, and the names that are ``left_out``.
    """
    return _with_attrs(Analyses(store, metric, where, better).rank(posthoc, alpha, pairs, across_ratios))


def tradeoff(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    per_dataset: bool = False,
    better: str | None = None,
) -> pd.DataFrame:
    """Score against the share of training rows kept, with the Pareto front, for each algorithm at each ratio.

    Parameters
    ----------
    store, metric, where, better
        As for `compare`, with one noise setting (by default none). `where` can name an algorithm at one ratio, as
        ``"knn-pam-k1@0.1"``.
    per_dataset : bool
        Give each dataset's front, in place of the overall one.

    Returns
    -------
    pandas.DataFrame
        ``algorithm, ratio, noise, metric, kept, score, combined, n_datasets, front, dominated_by, n_fronts``, by
        rising ``kept``. ``score`` is the mean over the datasets, of which those with the same data count once; for a
        metric in the target's units, it is the geometric mean of the score over each dataset's best. Per dataset:
        ``dataset, algorithm, ratio, noise, metric, kept, mean, sd, n, front, dominated_by, flag``.
        ``attrs["left_out"]`` has, by metric, the datasets and algorithms that the overall front lacks.
    """
    return _with_attrs(Analyses(store, metric, where, better).tradeoff(per_dataset))
