"""A report's figures one at a time, as the public functions return them."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from sweep.analysis.details import mean_diagnostics, without_diagnostics
from sweep.analysis.notes import NoTable, filled, titles_of
from sweep.analysis.results import Effects, Ranking, Tradeoff
from sweep.analysis.space_comparison import SKEWNESS
from sweep.analysis.spaces import spaces_of
from sweep.cell_table.conditions import Where
from sweep.cell_table.loading import CubeLike, load, load_scored, store_name
from sweep.cell_table.measures import MetricsLike, listed
from sweep.cell_table.prototypes import SIZES
from sweep.cell_table.selecting import select, spec_warnings
from sweep.errors import InputError, listing, warn
from sweep.methods.hubness import DIAGNOSTICS
from sweep.metrics import DEFAULT_METRIC, METRICS
from sweep.reporting.figures import fronts
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.curves import Curves, curves_note, loss_charts, loss_note
from sweep.reporting.figures.diagrams import hubness_diagram, rank_diagram
from sweep.reporting.figures.drawing import draw, draw_diagram
from sweep.reporting.figures.forest import forest
from sweep.reporting.figures.spaces import space_charts, spaces_note
from sweep.reporting.figures.styles import algorithm_styles
from sweep.reporting.page.absences import incompleteness
from sweep.reporting.page.item import metrics_heading
from sweep.reporting.page.items import curves_title, learning_title, spaces_title
from sweep.reporting.page.report_tables import ReportOptions, ReportTables
from sweep.reporting.tables.notebook import result_behind
from sweep.schema import DIAGNOSTICS_K, TOTAL_TIME

_COUNTS = ("n_test", "n_train", "n_prototypes")
_READ_IF_STORED = (*SIZES, SKEWNESS, DIAGNOSTICS_K, TOTAL_TIME)  # a user's Dataset may lack some


def loaded_tables(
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


def of_curves(tables: ReportTables, ratio: float | None = None, noise: str | None = None) -> Figure:
    curves = [Curves(tables.cells, measure, tables.testing) for measure in tables.measures]
    charts = _some([chart for of_metric in curves for chart in of_metric.charts(ratio, noise)])
    title = curves_title(tables, tables.measures, ratio, noise)
    return draw(charts, tables.styles, title, curves_note(curves, charts, ratio, noise), tables.titles)


def of_table(table: pd.DataFrame, store: CubeLike) -> Figure:
    """Of a table as `effects`, `rank` or `tradeoff` returned it."""
    if isinstance(result := result_behind(table), Effects):
        return draw_diagram(forest(result), {})
    styles = algorithm_styles(load(store))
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


def of_losses(tables: ReportTables, against: str) -> Figure:
    losses, refusals = [], {}
    for measure in tables.measures:
        try:
            losses.append(tables.robustness(measure, tables.view.ratio, against).compute())
        except NoTable as refusal:  # as where all the noise is for the other task
            refusals[measure.name] = refusal
    if not losses:
        raise next(iter(refusals.values()))
    charts = [chart for result in losses for chart in loss_charts(result, tables.styles)]
    baselines = {"clean": losses[0].baseline, "uniform": "uniformly placed noise", "control": "each model's control"}
    title = f"Loss against {baselines[against]}: {tables.setting(tables.view.ratio)}"
    note = loss_note(losses) + (f" No loss can be computed for {listing(refusals)}." if refusals else "")
    return draw(_some(charts), tables.styles, title, note, tables.titles)


def of_learning(tables: ReportTables, ratio: float | None) -> Figure:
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


def of_spaces(tables: ReportTables) -> Figure:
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


def of_diagnostics(store: CubeLike, where: Where) -> Figure:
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
