"""The report and its figures. `store` is a path, an s3:// URL or a cube in memory."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sweep
from sweep.analysis.options import Testing
from sweep.analysis.space_comparison import SKEWNESS
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike
from sweep.cell_table.measures import MetricsLike, listed
from sweep.cell_table.scoring import require_times
from sweep.cell_table.selecting import within_spec
from sweep.methods.hubness import DIAGNOSTICS
from sweep.reporting.page import single_figures as figures
from sweep.reporting.page.report_tables import ReportOptions, ReportTables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sweep.spec.load import SpecLike


def report(
    store: CubeLike,
    out: str | os.PathLike[str],
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    reference: str | None = None,
    reference_at: Where = None,
    test: str = "corrected",
    correction: str = "holm",
    alpha: float = 0.05,
    rope: float | None = None,
    posthoc: str = "nemenyi",
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> Path:
    """Write `index.html` into `out`, with figures as PDF and PNG and tables as LaTeX and CSV beside it.

    The page holds every ratio and noise setting, and can be sent alone.

    Parameters
    ----------
    store, where, spec
        As for `query`. Only the selected cells are reported.
    out : path
        An earlier report there is replaced. No other file is touched.
    metric : str, function or a list of them, optional
        By default the files have accuracy and MSE. The page has every stored metric too, in the opening view only if
        that would make over 200 views.
    ratio, noise : optional
        The view of the files, and the one that the page opens with. By default clean labels, and the smallest ratio
        at which the most algorithms have results.
    reference : str, optional
        By default the cube's first algorithm among those with the most finished cells.
    reference_at, test, correction, alpha, rope, posthoc, better
        As for `compare` and `rank`.

    Returns
    -------
    pathlib.Path
        The page.
    """
    from sweep.reporting.page import folder
    from sweep.reporting.page.files import report_files

    target = Path(out).expanduser()
    folder.check(target)
    testing, given = Testing(test, correction, alpha, rope), listed(metric)
    options = ReportOptions(testing, within_spec(where, spec), ratio, noise, reference, reference_at, posthoc, better)
    tables = figures.loaded_tables(store, given, options, (*DIAGNOSTICS, "failure"), for_page=True)
    folder.write(target, report_files(tables, os.fspath(target), sweep.__version__))
    return target / "index.html"


def ratio_figure(
    store: CubeLike, metric: MetricsLike = None, where: Where = None, *, noise: str | None = None, **options: Any
) -> "Figure":
    """The metric against K/N, for each dataset.

    An algorithm whose size is a result stands at the mean share of the rows that it kept.

    Parameters
    ----------
    store, metric, where, noise
        As for `report`.
    **options
        ``test``, ``alpha``, ``better`` and ``spec``, as for `report`. The intervals have the level 1 − `alpha`, and
        allow for the overlap of splits if the test does.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _tables(store, metric, where, None, noise, **options)
    return figures.of_curves(tables, noise=tables.view.noise)


def noise_figure(
    store: CubeLike, metric: MetricsLike = None, where: Where = None, *, ratio: float | None = None, **options: Any
) -> "Figure":
    """The metric against the noise rate, for each dataset and kind of noise.

    Parameters
    ----------
    store, metric, where, ratio
        As for `report`.
    **options
        As for `ratio_figure`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _tables(store, metric, where, ratio, None, **options)
    return figures.of_curves(tables, ratio=tables.view.ratio)


def time_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    **options: Any,
) -> "Figure":
    """The metric against `time_total`, for each dataset. The spec must have had `timed = true`.

    Parameters
    ----------
    store, metric, where, ratio, noise
        As for `report`.
    **options
        As for `ratio_figure`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _tables(store, metric, where, ratio, noise, **options)
    require_times(tables.cells)
    return figures.of_curves(tables, *tables.view)


def robustness_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    against: str = "clean",
    **options: Any,
) -> "Figure":
    """The losses of `robustness` against the noise rate, with their intervals.

    Parameters
    ----------
    store, metric, where, ratio
        As for `report`.
    against
        As for `robustness`.
    **options
        As for `ratio_figure`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _tables(store, metric, where, ratio, None, **options)
    return figures.of_losses(tables, against)


def rank_figure(store: CubeLike, metric: MetricsLike = None, where: Where = None, **options: Any) -> "Figure":
    """The critical-difference diagram of `rank`.

    Parameters
    ----------
    store, metric, where, **options
        As for `rank`, but for ``reference``.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return figures.of_table(sweep.rank(store, metric, where, reference=None, **options), store)


def effects_figure(store: CubeLike, metric: MetricsLike = None, where: Where = None, **options: Any) -> "Figure":
    """The estimates of `effects` with their intervals. One that the test does not decide is grey.

    Parameters
    ----------
    store, metric, where, **options
        As for `effects`, but for ``shares``.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return figures.of_table(sweep.effects(store, metric, where, shares=False, **options), store)


def tradeoff_figure(store: CubeLike, metric: MetricsLike = None, where: Where = None, **options: Any) -> "Figure":
    """The score against the share of rows kept, with the Pareto front.

    Parameters
    ----------
    store, metric, where, **options
        As for `tradeoff`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return figures.of_table(sweep.tradeoff(store, metric, where, **options), store)


def learning_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    **options: Any,
) -> "Figure":
    """The metric against the training rows that ``filter = "sample"`` leaves, for each dataset.

    The same algorithm without a filter ends its curve.

    Parameters
    ----------
    store, metric, where, noise
        As for `report`.
    ratio : float, optional
        By default the largest at which a sample has cells.
    **options
        As for `ratio_figure`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _tables(store, metric, where, ratio, noise, **options)
    return figures.of_learning(tables, ratio)


def space_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    **options: Any,
) -> "Figure":
    """The gain in score against the fall in skewness, of each algorithm against itself in its baseline space.

    There is a panel for each change of space, and a point for each dataset. The numbers are those of `compare` with
    ``reference_at={"space": "baseline"}``.

    Parameters
    ----------
    store, metric, where, ratio, noise
        As for `report`.
    **options
        As for `ratio_figure`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _tables(store, metric, where, ratio, noise, [SKEWNESS], **options)
    return figures.of_spaces(tables)


def diagnostics_figure(store: CubeLike, where: Where = None, *, spec: "SpecLike | None" = None) -> "Figure":
    """Each dataset's hubness, as means over splits. Of several noise settings, it takes the cube's first.

    Parameters
    ----------
    store, where, spec
        As for `report`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return figures.of_diagnostics(store, within_spec(where, spec))


def _tables(
    store: CubeLike,
    metric: MetricsLike,
    where: Where,
    ratio: float | None,
    noise: str | None,
    needed: Sequence[str] = (),
    /,
    *,
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> ReportTables:
    options = ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), ratio, noise, better=better)
    return figures.loaded_tables(store, metric, options, needed)
