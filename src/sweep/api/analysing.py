"""Summaries and tests. `store` is a path, an s3:// URL or a cube in memory.

Each table has in its `attrs` the `notes` to print under it, the `warnings` that it drew, the `command` that gives
it and the `runs` that its scores came from. It is a plain DataFrame with labels. Until it is changed, a notebook shows
it in the layout for readers, with titles and notes, and `to_latex` gives that layout.
"""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from sweep.analysis.query import long_table
from sweep.analysis.query import query as summarised
from sweep.cell_table.conditions import Where, conditions, names_in
from sweep.cell_table.loading import CubeLike
from sweep.cell_table.measures import MetricsLike
from sweep.cell_table.pooling import NO_TEST
from sweep.cell_table.prototypes import SIZES
from sweep.errors import InputError
from sweep.reporting.tables.public import exported_table, made_table

if TYPE_CHECKING:
    from sweep.spec.load import SpecLike


def query(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    by: Iterable[str] | str | None = None,
    *,
    splits: bool = False,
    pivot: str | None = None,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """Mean, sample sd and n over splits.

    Parameters
    ----------
    store : path, s3:// URL or xarray.Dataset
        The cube.
    metric : str, function or a list of them, optional
        By default accuracy for classes and MSE for numbers. A function, or ``"module:function"``, gets what
        it names of each cell, such as ``true``, ``predicted`` and ``scores``, which are read from the store.
    where : dict or list of "key=value", optional
        Dimensions or coordinates, such as ``{"ratio": 0.2, "k": [1, 3]}``, ``"dataset!=iris"`` or
        ``"algorithm=knn-*"``.
    by : str or list of str, optional
        The dimensions or coordinates to keep; by default all dimensions but split. The rest are
        averaged within each split, and a split counts only if none of those cells is missing.
    splits : bool
        Keep each split as a row of its own.
    pivot : str, optional
        Spread this over the columns: ``V``, ``V sd`` and ``V n`` for each of its values V.
    pooled : bool
        Score the joined predictions of each repeat's folds, so that a split is a repeat. A fold may lack a rare class.
    spec : path, name of a preset, or dict, optional
        Keep only the cells that this spec asks for.

    Returns
    -------
    pandas.DataFrame
        A column for each of `by`, then ``metric, mean, sd, n``. A learner's parameter with one of those names
        gets the column ``learner_param_<name>``. Missing cells draw a warning.
    """
    keys = names_in(by)
    options = {"metric": metric, "where": where, "by": keys, "splits": splits, "pivot": pivot, "pooled": pooled}
    return made_table(
        "query",
        store,
        options,
        spec,
        lambda cells, measures, _, log: summarised(cells, measures, keys, splits, pivot, log),
    )


def cells(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """The score of every single cell, without means.

    Parameters
    ----------
    store, metric, where, pooled, spec
        As for `query`.

    Returns
    -------
    pandas.DataFrame
        A row for each cell and metric: the five labels, then ``metric, value, status``. A cell that is pending or
        failed has no value, and one that does not apply has no row.
    """
    options = {"metric": metric, "where": where, "long": True, "pooled": pooled}
    return made_table("query", store, options, spec, lambda cells, measures, _, log: long_table(cells, measures, log))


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
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """Each algorithm against a reference, for each dataset, ratio and noise setting.

    Parameters
    ----------
    store, metric, where, spec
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
        Holm's correction covers all comparisons in the table.
    alpha : float
        The level of the tests. Intervals have the level 1 − `alpha`.
    rope : float, optional
        Half the width of the region of practical equivalence for ``"bayes"``, by default 0.01. Where lower is
        better, it is a share of the reference's mean.
    better : {"higher", "lower"}, optional
        Which way is better, for a metric that does not say.

    Returns
    -------
    pandas.DataFrame
        The columns of `query`, then ``statistic, p, p_adjusted, verdict``, the ``difference`` (algorithm minus
        reference) with ``ci_low, ci_high, effect_size``, and the reference's own figures. ``attrs["record"]``
        has each algorithm's wins, ties and losses.
    """
    from sweep.analysis import comparison
    from sweep.analysis.options import Testing
    from sweep.analysis.space_comparison import SKEWNESS, names_a_space

    testing, at = Testing(test, correction, alpha, rope), dict(conditions(reference_at, "--reference-at"))
    against = {"reference": reference, "reference_at": at, "across_ratios": across_ratios}
    options = against | {"metric": metric, "where": where, **vars(testing), "better": better}
    make = partial(comparison.compare, reference=reference, at=at, testing=testing, across_ratios=across_ratios)
    optional = ("n_test", *SIZES, *([SKEWNESS] if names_a_space(at) else []))
    return made_table("compare", store, options, spec, make, optional=optional)


def robustness(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    against: str = "clean",
    across_datasets: bool = False,
    reference: str | None = None,
    posthoc: str | None = None,
    pairs: bool = False,
    across_ratios: bool = False,
    test: str | None = None,
    correction: str = "holm",
    alpha: float = 0.05,
    rope: float | None = None,
    better: str | None = None,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """What each noise setting costs each algorithm, or who loses least across datasets.

    Parameters
    ----------
    against : {"clean", "uniform", "control"}
        ``"clean"`` compares each noise setting with the same algorithm on clean data, and ``"control"`` with the
        control that its model declares, at the same rate. ``"uniform"`` keeps those whose control is uniformly
        placed noise.
    across_datasets : bool
        Give the table of `rank`, of each algorithm's relative loss on each dataset. That loss is a mean over the
        selected noise settings, at one ratio (by default the largest).
    reference, posthoc, pairs, across_ratios, pooled
        As for `rank`, across datasets. A `reference` implies `across_datasets`.
    store, metric, where, test, correction, alpha, rope, better, spec
        As for `compare`, or across datasets as for `rank`.

    Returns
    -------
    pandas.DataFrame
        As from `compare`, with ``loss`` in place of ``difference``: it, its interval and its effect size are
        positive where the noise hurts. ``noise_series`` is the noise's label without its ``noise_rate``.
        Across datasets: as from `rank`, and the mean ranks come with each algorithm's ``median_loss``.
    """
    from sweep.analysis.options import Testing, across_datasets_tests, refuse
    from sweep.analysis.robustness import robustness

    if across_datasets or reference is not None:
        tests = across_datasets_tests(reference, posthoc, pairs, test, correction, alpha, rope)
        chosen = {"metric": metric, "where": where, "across_ratios": across_ratios, "pooled": pooled}
        return _across_datasets(store, spec, reference, chosen, tests, better, against)
    if pooled:
        raise InputError(NO_TEST)
    unused = {"--posthoc": posthoc, "--pairs": pairs, "--across-ratios": across_ratios}
    refuse(unused, "is for the test across datasets. Add --across-datasets, or leave it out.")
    testing = Testing("corrected" if test is None else test, correction, alpha, rope)
    options = {"against": against, "metric": metric, "where": where, **vars(testing), "better": better}
    make = partial(robustness, against=against, testing=testing)
    return made_table("robustness", store, options, spec, make, optional=("n_test", "n_train"))


def rank(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    reference: str | None = None,
    posthoc: str | None = None,
    alpha: float = 0.05,
    pairs: bool = False,
    across_ratios: bool = False,
    test: str | None = None,
    correction: str = "holm",
    rope: float | None = None,
    better: str | None = None,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """Mean ranks across datasets, with Friedman's test and a post-hoc test, or each against one (Demšar, 2006).

    Parameters
    ----------
    store, metric, where, better, pooled, spec
        As for `query` and `compare`, with one metric for each task, one ratio (by default the largest) and one noise
        setting (by default none). Scores equal up to rounding tie. Datasets of the same data count once.
    reference : str, optional
        Test each other algorithm against this one, with no overall test in front. Each pair uses the datasets and
        splits that both have. `where` does not apply to the reference.
    posthoc : {"nemenyi", "wilcoxon"}, optional
        Without a reference; by default the first. The second has Holm's correction. No pair differs unless
        Friedman's test rejects.
    alpha : float
        The level of the tests.
    pairs : bool
        Give a row for each pair: ``algorithm, other, rank_gap, p, p_adjusted, verdict``.
    across_ratios : bool
        Rank each algorithm at each selected ratio, under a name such as ``"knn-pam-k1@0.1"``, and add the column
        ``kept``. Such a name among the algorithms of `where`, or as the reference, implies it.
    test : {"wilcoxon", "bayes"}, optional
        With a reference: Wilcoxon's signed-rank test (the default), or the Bayesian one.
    correction : {"holm", "none"}
        With a reference. Holm's correction covers the comparisons with it.
    rope : float, optional
        Half the width of the region of practical equivalence for ``"bayes"``, by default 0.01. For scores with a
        unit, such as MSE, it is a share of the mean of the two scores.

    Returns
    -------
    pandas.DataFrame
        ``algorithm, mean_rank, groups``, the best first, then the overall figures on every row. Those are in
        ``attrs`` too, such as ``critical_difference`` (NaN unless Nemenyi's), with ``groups``, the runs of
        algorithms in which no two differ, ``ranks``, by dataset and algorithm, and the names that are ``left_out``.

        With a reference, a row for each other algorithm: ``algorithm, reference, n_datasets, wins, ties, losses,
        r_plus, r_minus, p, p_adjusted, verdict, effect_size``, for ``"bayes"`` ``p_worse, p_equivalent, p_better``,
        and as in `effects` ``effect, ci_low, ci_high, scale``. All are from the side of the row's algorithm, while
        the layout for readers speaks from the reference's.
    """
    from sweep.analysis.options import across_datasets_tests

    tests = across_datasets_tests(reference, posthoc, pairs, test, correction, alpha, rope)
    chosen = {"metric": metric, "where": where, "across_ratios": across_ratios, "pooled": pooled}
    return _across_datasets(store, spec, reference, chosen, tests, better)


def _across_datasets(
    store: CubeLike,
    spec: "SpecLike | None",
    reference: str | None,
    chosen: dict[str, Any],
    tests: dict[str, Any],
    better: str | None,
    against: str | None = None,
) -> pd.DataFrame:
    from sweep.analysis.options import Testing
    from sweep.analysis.ranking import rank
    from sweep.analysis.reference_ranking import rank_against

    make: partial[Any] = partial(rank, **tests)
    if reference is not None:
        make = partial(rank_against, reference=reference, testing=Testing(**tests))
    options = {"across_datasets": against is not None, "against": against, "reference": reference} | chosen | tests
    make = partial(make, across_ratios=chosen["across_ratios"], against=against)
    return made_table(
        "rank" if against is None else "robustness", store, options | {"better": better}, spec, make, SIZES
    )


def effects(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    factor: Iterable[str] | str | None = None,
    reference: Where = None,
    by: Iterable[str] | str | None = None,
    shares: bool = False,
    correction: str = "holm",
    alpha: float = 0.05,
    better: str | None = None,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """What each factor does across datasets: each level against a reference level, with an interval and a test.

    Parameters
    ----------
    store, metric, where, alpha, better, pooled, spec
        As for `query` and `compare`. Datasets of the same data count once.
    factor : str or list of str, optional
        Axes or coordinates. By default the ratio, the parts of the algorithms and the noise, as far as they vary.
    reference : dict or list of "factor=level", optional
        Such as ``{"learner": "knn"}``, which also chooses that factor. By default ``none`` or clean labels, the
        largest ratio, or else the first level.
    by : str or list of str, optional
        Repeat each effect at each level of these factors, and test whether it depends on them.
    shares : bool
        Give each factor's share of the variance within datasets instead.
    correction : {"holm", "none"}
        Holm's correction covers the rows of one factor and metric.

    Returns
    -------
    pandas.DataFrame
        A column for each of `by`, then ``factor, level, reference, metric, n_datasets, effect, ci_low, ci_high, p,
        p_adjusted, verdict, scale``, and ``p_by_G`` for each G of `by`. The effect is the level's score minus the
        reference's, or where ``scale`` is ``"ratio"`` their quotient. With `shares`: ``factor, metric, n_datasets,
        share, share_min, share_max``.
    """
    from sweep.analysis import effects
    from sweep.analysis.options import Testing

    factors, groups, references = names_in(factor), names_in(by), dict(conditions(reference, "--reference"))
    options: dict[str, Any] = {"factor": factors, "reference": references, "by": groups}
    options |= {"metric": metric, "where": where, "pooled": pooled}
    if shares:
        if references or groups:
            raise InputError("--shares takes no --reference and no --by. Choose its cells with --where.")
        return made_table("effects", store, options | {"shares": True}, spec, partial(effects.shares, factors=factors))
    testing = Testing("wilcoxon", correction, alpha)
    make = partial(effects.effects, factors=factors, reference=references, by=groups, testing=testing)
    return made_table(
        "effects", store, options | {"correction": correction, "alpha": alpha, "better": better}, spec, make
    )


def table(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    across_ratios: bool = False,
    better: str | None = None,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """The results table of a paper: datasets by algorithms, with the best in bold, and mean ranks and wins.

    Parameters
    ----------
    store, metric, where, across_ratios, better, pooled, spec
        As for `rank`.

    Returns
    -------
    pandas.DataFrame
        A row for each dataset and algorithm: ``dataset, algorithm, ratio, noise, metric, mean, sd, n, best``, then
        the algorithm's ``overall_mean, mean_rank, wins``. A mean over fewer splits than another on its dataset is
        never the best. ``overall_mean`` is NaN for an algorithm with gaps, and for a metric in the target's units.
        ``mean_rank`` is that of `rank`, and NaN for an algorithm which that leaves out.
    """
    from sweep.analysis.results_table import results_table

    options = {"metric": metric, "where": where, "across_ratios": across_ratios, "better": better, "pooled": pooled}
    return made_table(
        "table", store, options, spec, partial(results_table, across_ratios=across_ratios), optional=SIZES
    )


def tradeoff(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    per_dataset: bool = False,
    better: str | None = None,
    pooled: bool = False,
    spec: "SpecLike | None" = None,
) -> pd.DataFrame:
    """Score against the share of training rows kept, with the Pareto front, for each algorithm at each ratio.

    Parameters
    ----------
    store, metric, where, better, pooled, spec
        As for `rank`, with one noise setting (by default none). `where` can name an algorithm at one ratio, as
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
    from sweep.analysis.tradeoffs import tradeoff

    options = {"metric": metric, "where": where, "per_dataset": per_dataset, "better": better, "pooled": pooled}
    return made_table("tradeoff", store, options, spec, partial(tradeoff, per_dataset=per_dataset), optional=SIZES)


def to_latex(table: pd.DataFrame, *, long: bool = False) -> str:
    """A table in the layout for readers, exactly as its command prints it with ``--format latex``.

    Parameters
    ----------
    table : pandas.DataFrame
        As `query`, `compare`, `rank`, `robustness`, `tradeoff` or `table` returned it. One that was changed,
        filtered or copied is refused, since its tests and notes might no longer hold.
    long : bool
        For `compare` and `robustness`: a row for each comparison, with its interval and effect size.

    Returns
    -------
    str
        It needs the LaTeX package ``booktabs``, and ``graphicx`` to shrink a wide table.
    """
    return exported_table(table, "latex", long)


def to_markdown(table: pd.DataFrame, *, long: bool = False) -> str:
    """A table in the layout for readers, exactly as its command prints it with ``--format markdown``.

    Parameters
    ----------
    table, long
        As for `to_latex`.

    Returns
    -------
    str
        A pipe table, followed by its notes and the command that gives it.
    """
    return exported_table(table, "markdown", long)
