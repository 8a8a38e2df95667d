"""A report's figures one at a time, as the public functions return them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from sweep.analysis import method_logs
from sweep.analysis.details import mean_diagnostics, without_diagnostics
from sweep.analysis.notes import NoTable, Note, filled, titles_of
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
from sweep.reporting.figures.curves import loss_charts, loss_note
from sweep.reporting.figures.diagrams import hubness_diagram, rank_diagram
from sweep.reporting.figures.drawing import NotebookFigure, draw, draw_diagram
from sweep.reporting.figures.forest import forest
from sweep.reporting.figures.styles import algorithm_styles
from sweep.reporting.page import sections
from sweep.reporting.page.gaps import incompleteness
from sweep.reporting.page.item import ReportItem, metrics_heading
from sweep.reporting.page.report_tables import ReportOptions, ReportTables
from sweep.reporting.tables.notebook import result_behind
from sweep.schema import DIAGNOSTICS_K, TOTAL_TIME

_NOTHING = "No finished cell has what this figure shows. Widen `where`, or run more of the grid."
_COUNTS = ("n_test", "n_train", "n_prototypes")
_READ_IF_STORED = (*SIZES, SKEWNESS, DIAGNOSTICS_K, TOTAL_TIME)  # a user's Dataset may lack some


def loaded_tables(
    store: CubeLike,
    metric: MetricsLike,
    options: ReportOptions,
    needed: Sequence[str] = (),
    for_page: bool = False,
) -> ReportTables:
    """`needed` are the variables beside the scores without which a cube is refused."""
    given = listed(metric)
    metrics = given or [*DEFAULT_METRIC.values(), *(METRICS if for_page else ())]
    optional = [*_READ_IF_STORED, *(method_logs.VARIABLES if for_page else ())]
    cells, measures = load_scored(store, metrics, options.better, options.where, (*_COUNTS, *needed), optional)
    measures = [replace(measure, named=bool(given)) for measure in measures]
    tables = ReportTables(cells, measures, options, store_name(store))
    for template in filter(None, [*(note.template for note in tables.spec_warnings), incompleteness(tables.cells)]):
        warn(filled(template))
    return tables


def _drawn(tables: ReportTables, items: Iterable[ReportItem | None], remarks: Sequence[str] = ()) -> NotebookFigure:
    """The charts of several metrics in one figure."""
    charted = [(item, item.content) for item in items if item and isinstance(item.content, list)]
    if not charted:
        raise InputError(" ".join(remarks) or _NOTHING)
    (first, _), charts = charted[0], [chart for _, own in charted for chart in own]
    metrics = [metric for item, _ in charted for metric in item.metrics]
    title = metrics_heading(metrics, first.title.removeprefix(metrics_heading(first.metrics, "")))
    notes = dict.fromkeys([*(note for item, _ in charted for note in item.notes), *map(Note, remarks)])
    return draw(charts, tables.styles, replace(first, title=title, notes=list(notes)).caption, tables.titles)


def of_curves(tables: ReportTables, ratio: float | None = None, noise: str | None = None) -> NotebookFigure:
    return _drawn(tables, (sections.curves(tables, measure.name, ratio, noise) for measure in tables.measures))


def of_table(table: pd.DataFrame, store: CubeLike) -> NotebookFigure:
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
        charts, note = fronts.overall_charts(result), fronts.overall_note(result) + fronts.front_gaps(result)
    title = metrics_heading(
        result.frame["metric"].unique(), f" against the share of rows kept: noise {result.titles(result.noise)}"
    )
    return draw(charts, styles, f"{title}. {note}", result.titles)


def of_losses(tables: ReportTables, against: str) -> NotebookFigure:
    losses, refusals = [], {}
    for measure in tables.measures:
        try:
            losses.append(tables.robustness(measure.name, tables.view.ratio, against))
        except NoTable as refusal:  # as where all the noise is for the other task
            refusals[measure.name] = refusal
    if not losses:
        raise next(iter(refusals.values()))
    charts = [chart for result in losses for chart in loss_charts(result, tables.styles)]
    baselines = {"clean": losses[0].baseline, "uniform": "uniformly placed noise", "control": "each model's control"}
    title = f"Loss against {baselines[against]}: {tables.setting(tables.view.ratio)}"
    note = loss_note(losses) + (f" No loss can be computed for {listing(refusals)}." if refusals else "")
    if not charts:
        raise InputError(_NOTHING)
    return draw(charts, tables.styles, f"{title}. {note}", tables.titles)


def of_learning(tables: ReportTables, ratio: float | None) -> NotebookFigure:
    ratios = tables.sampled()[1]
    if not ratios:
        raise InputError(
            'A learning curve needs algorithms with filter = "sample" and filter_params = { share = [0.1, 0.5] }, '
            "and none is selected."
        )
    if ratio is not None and ratio not in ratios:
        raise InputError(f"No sample runs at ratio {ratio:g}. Choose from {listing(f'{one:g}' for one in ratios)}.")
    place = ratio or ratios[-1], tables.view.noise
    return _drawn(tables, (sections.learning_curves(tables, measure.name, *place) for measure in tables.measures))


def of_spaces(tables: ReportTables) -> NotebookFigure:
    if not tables.has_spaces:
        raise InputError('This figure needs algorithms with a space, such as space = { hubness_reduction = "nicdm" }.')
    items, refusals = [], []
    for measure in tables.measures:
        try:
            items.append(sections.spaces(tables, measure.name, tables.view))
        except InputError as error:
            refusals.append(f"{measure.name}: {error}")
    return _drawn(tables, items, refusals)


def of_diagnostics(store: CubeLike, where: Where) -> NotebookFigure:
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
