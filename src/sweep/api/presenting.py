"""The report and its figures. `store` is a path, an s3:// URL or a cube in memory."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import sweep
from sweep.analysis.details import mean_diagnostics, without_diagnostics
from sweep.analysis.notes import NoTable, filled, titles_of
from sweep.analysis.options import Testing
from sweep.analysis.results import Ranking, Tradeoff, command_line
from sweep.analysis.space_comparison import SKEWNESS
from sweep.analysis.spaces import spaces_of
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, load, load_scored, store_name
from sweep.cell_table.measures import MetricsLike, listed
from sweep.cell_table.prototypes import SIZES
from sweep.cell_table.scoring import require_times
from sweep.cell_table.selecting import select, spec_warnings, within_spec
from sweep.errors import InputError, listing, warn
from sweep.methods.hubness import DIAGNOSTICS
from sweep.metrics import DEFAULT_METRIC, METRICS
from sweep.reporting.figures import fronts
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.curves import Curves, curves_note, loss_charts, loss_note
from sweep.reporting.figures.diagrams import hubness_diagram, rank_diagram
from sweep.reporting.figures.drawing import draw, draw_diagram
from sweep.reporting.figures.spaces import space_charts, spaces_note
from sweep.reporting.figures.styles import algorithm_styles
from sweep.reporting.page.absences import incompleteness
from sweep.reporting.page.item import metrics_heading
from sweep.reporting.page.items import curves_title, learning_title, spaces_title
from sweep.reporting.page.report_tables import ReportOptions, ReportTables
from sweep.reporting.tables.notebook import result_behind
from sweep.schema import DIAGNOSTICS_K, TOTAL_TIME

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from sweep.spec.load import SpecLike

_COUNTS = ("n_test", "n_train", "n_prototypes")
_READ_IF_STORED = (*SIZES, SKEWNESS, DIAGNOSTICS_K, TOTAL_TIME)  # a user's Dataset may lack some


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

    The page holds every metric, ratio and noise setting, and can be sent alone.

    Parameters
    ----------
    store, where, spec
        As for `query`. Only the selected cells are reported.
    out : path
        An earlier report there is replaced. No other file is touched.
    metric : str, function or a list of them, optional
        By default the page has every stored metric, and the files have accuracy and MSE.
    ratio, noise : optional
        The view of the findings and the files, and the one that the page opens with. By default the smallest
        ratio and clean labels.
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
    tables = _report_tables(store, given, options, (*DIAGNOSTICS, "failure"), every_metric=True)
    chosen = {key: value for key, value in vars(options).items() if key not in ("testing", "reference")}
    command = command_line("report", store_name(store), out=out, metric=given, **chosen, **vars(testing))
    folder.write(target, report_files(tables, command, sweep.__version__))
    return target / "index.html"


def ratio_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    noise: str | None = None,
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The metric against K/N, for each dataset.

    An algorithm whose size is a result stands at the mean share of the rows that it kept.

    Parameters
    ----------
    store, metric, where, noise, better, spec
        As for `report`.
    test, alpha
        The intervals have the level 1 − `alpha`, and allow for the overlap of splits if the test does.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _report_tables(
        store, metric, ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), noise=noise, better=better)
    )
    return _curves_figure(tables, noise=tables.view.noise)


def noise_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The metric against the noise rate, for each dataset and kind of noise.

    Parameters
    ----------
    store, metric, where, ratio, better, spec
        As for `report`.
    test, alpha
        The intervals have the level 1 − `alpha`, and allow for the overlap of splits if the test does.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _report_tables(
        store, metric, ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), ratio, better=better)
    )
    return _curves_figure(tables, ratio=tables.view.ratio)


def time_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The metric against `time_total`, for each dataset. The spec must have had `timed = true`.

    Parameters
    ----------
    store, metric, where, ratio, noise, better, spec
        As for `report`.
    test, alpha
        The intervals have the level 1 − `alpha`, and allow for the overlap of splits if the test does.

    Returns
    -------
    matplotlib.figure.Figure
    """
    options = ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), ratio, noise, better=better)
    tables = _report_tables(store, metric, options)
    require_times(tables.cells)
    return _curves_figure(tables, *tables.view)


def robustness_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    against: str = "clean",
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The losses of `robustness` against the noise rate, with their intervals.

    Parameters
    ----------
    store, metric, where, ratio, better, spec
        As for `report`.
    against, test, alpha
        As for `robustness`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    tables = _report_tables(
        store, metric, ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), ratio, better=better)
    )
    losses = [tables.robustness(measure, tables.view.ratio, against).compute() for measure in tables.measures]
    charts = [chart for result in losses for chart in loss_charts(result, tables.styles)]
    baselines = {"clean": losses[0].baseline, "uniform": "uniformly placed noise", "control": "each model's control"}
    title = f"Loss against {baselines[against]}"
    return draw(
        _some(charts), tables.styles, f"{title}: {tables.setting(tables.view.ratio)}", loss_note(losses), tables.titles
    )


def rank_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    posthoc: str = "nemenyi",
    alpha: float = 0.05,
    across_ratios: bool = False,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The critical-difference diagram of `rank`.

    Parameters
    ----------
    store, metric, where, posthoc, alpha, across_ratios, better, spec
        As for `rank`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    ranks = sweep.rank(
        store, metric, where, posthoc=posthoc, alpha=alpha, across_ratios=across_ratios, better=better, spec=spec
    )
    return figure_of(ranks, store)


def tradeoff_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    per_dataset: bool = False,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The score against the share of rows kept, with the Pareto front.

    Parameters
    ----------
    store, metric, where, per_dataset, better, spec
        As for `tradeoff`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return figure_of(sweep.tradeoff(store, metric, where, per_dataset=per_dataset, better=better, spec=spec), store)


def figure_of(table: "pd.DataFrame", store: CubeLike) -> "Figure":
    """Of a table as `rank` or `tradeoff` returned it."""
    result, styles = result_behind(table), algorithm_styles(load(store))
    if isinstance(result, Ranking):
        return draw_diagram(rank_diagram(result), styles)
    assert isinstance(result, Tradeoff)
    if result.frame is not result.overall:
        charts, note = fronts.dataset_charts(result), fronts.datasets_note(result)
    elif result.overall.empty:
        raise NoTable(*(note for note in result.notes if note.kind != "remark"))
    else:
        charts, note = fronts.overall_charts(result), fronts.overall_note(result)
    title = metrics_heading(
        result.frame["metric"].unique(), f" against the share of rows kept: noise {result.titles(result.noise)}"
    )
    return draw(charts, styles, title, note, result.titles)


def learning_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The metric against the training rows that ``filter = "sample"`` leaves, for each dataset.

    The same algorithm without a filter ends its curve.

    Parameters
    ----------
    store, metric, where, noise, better, spec
        As for `report`.
    ratio : float, optional
        By default the largest at which a sample has cells.
    test, alpha
        The intervals have the level 1 − `alpha`, and allow for the overlap of splits if the test does.

    Returns
    -------
    matplotlib.figure.Figure
    """
    options = ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), ratio, noise, better=better)
    tables = _report_tables(store, metric, options)
    members, ratios = tables.sampled()
    if not ratios:
        raise InputError(
            'A learning curve needs algorithms with filter = "sample" and filter_params = { share = [0.1, 0.5] }, '
            "and none is selected."
        )
    if ratio is not None and ratio not in ratios:
        raise InputError(f"No sample runs at ratio {ratio:g}. Choose from {listing(f'{one:g}' for one in ratios)}.")
    ratio, noise = ratio or ratios[-1], tables.view.noise
    curves = [Curves(tables.cells, measure, tables.testing) for measure in tables.measures]
    charts = _some([chart for of_metric in curves for chart in of_metric.learning_charts(ratio, noise)])
    title = learning_title(tables, tables.measures, ratio, noise)
    return draw(charts, tables.styles, title, curves_note(curves, charts, ratio, noise, members), tables.titles)


def space_figure(
    store: CubeLike,
    metric: MetricsLike = None,
    where: Where = None,
    *,
    ratio: float | None = None,
    noise: str | None = None,
    test: str = "corrected",
    alpha: float = 0.05,
    better: str | None = None,
    spec: "SpecLike | None" = None,
) -> "Figure":
    """The gain in score against the fall in skewness, of each algorithm against itself in its baseline space.

    There is a panel for each change of space, and a point for each dataset. The numbers are those of `compare` with
    ``reference_at={"space": "baseline"}``.

    Parameters
    ----------
    store, metric, where, ratio, noise, test, alpha, better, spec
        As for `report`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    options = ReportOptions(Testing(test, alpha=alpha), within_spec(where, spec), ratio, noise, better=better)
    tables = _report_tables(store, metric, options, (SKEWNESS,))
    if not tables.has_spaces:
        raise InputError('This figure needs algorithms with a space, such as space = { hubness_reduction = "nicdm" }.')
    results, compared, refusals = [], [], []
    for measure in tables.measures:
        try:
            results.append(tables.spaces(measure, tables.view).compute())
            compared.append(measure)
        except InputError as error:
            refusals.append(f"{measure.name}: {error}")
    if not results:
        raise InputError(" ".join(refusals))
    charts = _some([chart for result in results for chart in space_charts(result)])
    note = " ".join([spaces_note(results), *refusals])
    return draw(charts, tables.styles, spaces_title(tables, compared, tables.view), note, tables.titles)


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
    where = within_spec(where, spec)
    whole = load(store, list(DIAGNOSTICS), where=where)
    cells, titles = select(whole, where), titles_of(whole)
    for text in spec_warnings(whole, where):
        warn(text)
    means = mean_diagnostics(cells)
    if means.empty:
        raise InputError("No finished cell here has hubness diagnostics.")
    noise = means["noise"].iloc[0]
    means = means[means["noise"] == noise]
    if unknown := without_diagnostics(cells, means):
        warn(f"Left out, as they have no diagnostics: {listing(unknown, 12)}.")
    space = ", in the dataset's space" if any(spaces_of(cells)) else ""
    return draw_diagram(hubness_diagram(means, f"noise {titles(noise)}{space}", titles), {})


def _report_tables(
    store: CubeLike,
    metric: MetricsLike,
    options: ReportOptions,
    needed: Sequence[str] = (),
    every_metric: bool = False,
) -> ReportTables:
    """`needed` are the variables beside the scores without which a cube is refused."""
    given = listed(metric)
    metrics = given or [*DEFAULT_METRIC.values(), *(METRICS if every_metric else ())]
    cells, measures = load_scored(store, metrics, options.better, options.where, (*_COUNTS, *needed), _READ_IF_STORED)
    measures = [replace(measure, named=bool(given)) for measure in measures]
    tables = ReportTables(cells, measures, options, store_name(store))
    for template in filter(None, [*(note.template for note in tables.spec_warnings), incompleteness(tables.cells)]):
        warn(filled(template))
    return tables


def _some(charts: list[Chart]) -> list[Chart]:
    if not charts:
        raise InputError("No finished cell has what this figure shows. Widen `where`, or run more of the grid.")
    return charts


def _curves_figure(tables: ReportTables, ratio: float | None = None, noise: str | None = None) -> "Figure":
    curves = [Curves(tables.cells, measure, tables.testing) for measure in tables.measures]
    charts = _some([chart for of_metric in curves for chart in of_metric.charts(ratio, noise)])
    title = curves_title(tables, tables.measures, ratio, noise)
    return draw(charts, tables.styles, title, curves_note(curves, charts, ratio, noise), tables.titles)
