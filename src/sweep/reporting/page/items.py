"""The tables and figures of a report, for every setting of the page's switches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from sweep.analysis import cell_details
from sweep.analysis.measures import Measure
from sweep.analysis.results import Ranking, Result, TableResult, caution, compared_noise, texts
from sweep.analysis.spaces import dataset_space_note
from sweep.errors import InputError
from sweep.methods.hubness import DIAGNOSTICS
from sweep.metrics import SelectionMetric, metric_title
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.curves import Curves, curves_note, loss_charts, loss_note
from sweep.reporting.figures.diagrams import Diagram, hubness_diagram, rank_diagram
from sweep.reporting.figures.fronts import dataset_charts, datasets_note, overall_charts, overall_note
from sweep.reporting.figures.spaces import space_charts, spaces_note
from sweep.reporting.page.report_tables import ReportTables, View
from sweep.reporting.tables.display import DisplayTable, TableCell
from sweep.reporting.tables.layouts import display, display_hubness

_MOST_COLUMNS = 7
TIME_NOTE = (
    "Time is that to select, tune, fit and predict in one split. Work that algorithms share counts in full for each, "
    "and other work on the machine adds to it, so read it as an order of magnitude."
)


@dataclass
class ReportItem:
    """It belongs to every metric, ratio or noise setting that it does not name."""

    section: str
    name: str  # the same in every view
    title: str
    content: DisplayTable | list[Chart] | Diagram | None  # without one, the notes say why
    metrics: tuple[str, ...] = ()
    ratio: float | None = None
    noise: str | None = None
    notes: list[str] = field(default_factory=list)
    result: TableResult | None = None  # what a table shows
    alone: bool = False  # not shown when its metric is chosen together with another

    def belongs_to(self, view: View) -> bool:
        return self.ratio in (None, view.ratio) and self.noise in (None, view.noise)


def metrics_heading(metrics: Iterable[str], rest: str) -> str:
    names = list(metrics)
    text = " and ".join(map(metric_title, names))
    return f"{text if text == names[0] != 'accuracy' else text[0].upper() + text[1:]}{rest}"


def report_items(report: ReportTables, together: Sequence[Measure]) -> Iterator[ReportItem]:
    """`together` are metrics of different tasks, by which all datasets are ranked at once."""
    views = list(map(View._make, product(report.ratios, report.noises)))
    for view in views:
        yield from _ranks(report, together, view)
        if report.only_at_ratio_one(view):
            yield from _ranks(report, together, view, across_ratios=True)
    own_sizes = {noise: bool(report.own_shares(noise)) for noise in report.noises}
    for measure in report.measures:
        yield from _curves(report, measure, views)
        for noise, has_own_sizes in own_sizes.items():
            if has_own_sizes or len(report.ratios) > 1:
                yield from _tradeoff(report, measure, noise, per_dataset=has_own_sizes)
        for view in views:
            if report.covers(measure, view).any():
                yield from _scores(report, measure, view)
                if report.has_spaces:
                    yield from _spaces(report, measure, view)
        for ratio in report.ratios:
            yield from _robustness(report, measure, ratio)
    yield from _hubness(report)
    counts, causes = cell_details.status_counts(report.cube), cell_details.failures(report.cube)
    yield ReportItem("failures", "cells", "Cells by state", display(counts), result=counts)
    if len(causes):
        failures = TableResult(causes.drop(columns="traceback"))
        yield ReportItem("failures", "failures", "Failures by cause", display(failures), result=failures)


def _tried(make: Callable[[], Result]) -> tuple[Result | None, list[str]]:
    """The result, or why there is none."""
    try:
        return make(), []
    except InputError as error:
        return None, [str(error)]


def _scores(report: ReportTables, measure: Measure, view: View) -> Iterator[ReportItem]:
    metrics, setting = (measure.name,), report.setting(*view)

    def item(section: str, name: str, rest: str, result: TableResult) -> ReportItem:
        title = metrics_heading(metrics, rest)
        return ReportItem(section, name, title, _upright(display(result)), metrics, *view, result=result)

    comparison, reasons = _tried(partial(report.comparison, measure, view))
    if comparison:
        yield item("scores", "compare", f" against {comparison.frame['reference'].iloc[0]}: {setting}", comparison)
    covered = report.covers(measure, view)
    if not comparison or comparison.frame["dataset"].nunique() < covered.any(axis=1).sum():
        summary = report.summary(measure, view)
        if covered.any(axis=0).sum() > 1:
            summary.warnings += map(caution, reasons)
        yield item("scores", "scores", f", untested: {setting}", summary)
    # In every view, these would take a third of the report's time.
    edited = view.ratio < report.ratios[-1] and view.noise == report.view.noise
    if edited and (editing := _tried(partial(report.editing, measure, view))[0]):
        rest = f" at {setting}, against the same algorithm at K/N = {report.ratios[-1]:g}"
        yield replace(item("ratio", "editing", rest, replace(editing, frame=editing.compared)), result=editing)


def spaces_title(report: ReportTables, measures: Sequence[Measure], view: View) -> str:
    names = " and ".join(metric_title(measure.name) for measure in measures)
    return f"Gain in {names} against the fall in skewness: {report.setting(*view)}"


def _spaces(report: ReportTables, measure: Measure, view: View) -> Iterator[ReportItem]:
    title = metrics_heading(
        [measure.name], f" against the same algorithm in its baseline space: {report.setting(*view)}"
    )
    result, reasons = _tried(partial(report.spaces, measure, view))
    item = ReportItem("spaces", "spaces", title, None, (measure.name,), *view)
    if not result:
        yield replace(item, notes=reasons)
        return
    if charts := list(space_charts(result)):
        yield replace(item, title=spaces_title(report, [measure], view), content=charts, notes=[spaces_note([result])])
    yield replace(item, content=display(result), result=result)


def _upright(table: DisplayTable) -> DisplayTable:
    """With many algorithms, they take the rows."""
    if table.header[1:2] == ["metric"] and not table.right[1]:  # the title has it
        rows = [[row[0], *row[2:]] for row in table.rows]
        table = replace(table, header=[table.header[0], *table.header[2:]], rows=rows, right=[False, *table.right[2:]])
    if len(table.header) - 1 <= max(_MOST_COLUMNS, len(table.rows)):
        return table
    header, *rows = map(list, zip(map(TableCell, table.header), *table.rows, *table.footer, strict=True))
    return replace(
        table,
        header=["algorithm", *(cell.text for cell in header[1:])],
        rows=rows,
        right=[False] + [True] * (len(header) - 1),
        footer=[],
        best_of=table.best_of and "column",
    )


def curves_title(report: ReportTables, measures: Sequence[Measure], ratio: float | None, noise: str | None) -> str:
    axis = "K/N" if ratio is None else "noise rate" if noise is None else "time"
    return metrics_heading((measure.name for measure in measures), f" against {axis}: {report.setting(ratio, noise)}")


def _curves(report: ReportTables, measure: Measure, views: list[View]) -> Iterator[ReportItem]:
    curves = Curves(report.cube, measure, report.testing)
    kinds: list[tuple[str, float | None, str | None]] = [
        *(("ratio", None, noise) for noise in report.noises if len(report.ratios) > 1),
        *(("noise", ratio, None) for ratio in report.ratios),
        *(("time", *view) for view in views),
    ]
    for section, ratio, noise in kinds:
        if charts := list(curves.charts(ratio, noise)):
            title, notes = curves_title(report, [measure], ratio, noise), [curves_note([curves], charts, ratio, noise)]
            if section == "time":
                notes.append(TIME_NOTE)
            yield ReportItem(section, f"by-{section}", title, charts, (measure.name,), ratio, noise, notes)
    members, ratios = report.sampled()
    for noise in report.noises if ratios else ():
        if charts := list(curves.learning_charts(ratios[-1], noise)):
            title = learning_title(report, [measure], ratios[-1], noise)
            notes = [curves_note([curves], charts, ratios[-1], noise, members)]
            yield ReportItem("learning", "learning-curves", title, charts, (measure.name,), noise=noise, notes=notes)


def learning_title(report: ReportTables, measures: Sequence[Measure], ratio: float, noise: str) -> str:
    setting = report.setting(None if ratio == 1 else ratio, noise)
    return metrics_heading((measure.name for measure in measures), f" against the size of a sample: {setting}")


def _tradeoff(report: ReportTables, measure: Measure, noise: str, per_dataset: bool) -> Iterator[ReportItem]:
    """Where every size is a ratio, the curves against K/N show each dataset already."""
    if isinstance(measure.metric, SelectionMetric) and not measure.metric.needs_rows:
        return  # size against size
    if not any(report.covers(measure, View(ratio, noise)).any() for ratio in report.ratios):
        return
    title = metrics_heading([measure.name], f" against the share of rows kept: {report.setting(noise=noise)}")
    result, reasons = _tried(partial(report.tradeoff, measure, noise))
    item = ReportItem("tradeoff", "tradeoff", title, None, (measure.name,), noise=noise)
    if not result:
        yield replace(item, notes=reasons)
        return
    if charts := overall_charts(result):
        yield replace(item, content=charts, notes=[overall_note(result)])
        yield replace(item, title="", content=display(result), result=result)
    if per_dataset or not charts:
        notes = [datasets_note(result)]
        yield replace(item, name="tradeoff-per-dataset", content=dataset_charts(result), notes=notes)


def _robustness(report: ReportTables, measure: Measure, ratio: float) -> Iterator[ReportItem]:
    metrics = (measure.name,)
    # A model whose control is clean data has that comparison in the first table.
    for against in ("clean", "uniform"):
        if losses := _tried(partial(report.robustness, measure, ratio, against))[0]:
            name, words = "loss", "lost to noise"
            if against == "uniform":
                name = "hubs-or-uniform" if losses.models == ["hubness"] else "beyond-uniform"
                words = f"lost to {compared_noise([losses])}, beyond uniform noise"
            title = metrics_heading(metrics, f" {words}: {report.setting(ratio)}")
            # The loss against clean labels has its picture already, in the curves against the noise rate.
            if against == "uniform" and (charts := list(loss_charts(losses, report.styles))):
                yield ReportItem("robustness", name, title, charts, metrics, ratio, notes=[loss_note([losses])])
            yield ReportItem("robustness", name, title, display(losses), metrics, ratio, result=losses)


def _ranks(
    report: ReportTables, together: Sequence[Measure], view: View, across_ratios: bool = False
) -> Iterator[ReportItem]:
    """By all metrics together. If that leaves an algorithm out, the ranks by each metric are shown beside it."""
    present = [measure for measure in report.measures if report.covers(measure, view).any()]
    groups = [[measure] for measure in present]
    if len(together) > 1 and all(measure in present for measure in together):
        groups.insert(0, list(together))
    complete, name, setting = False, "ranks", report.setting(*view)
    make: Callable[[Sequence[Measure], View], Ranking] = report.ranks
    if across_ratios:
        make, name = report.ranks_across, "ranks-across-ratios"
        setting += ", with the algorithms at K/N = 1 and those of their own size"
    for measures in groups:
        metrics = tuple(measure.name for measure in measures)
        title = f"Mean ranks by {' and '.join(map(metric_title, metrics))}: {setting}"
        ranking, reasons = _tried(partial(make, measures, view))
        item = ReportItem("ranks", name, title, None, metrics, *view, notes=reasons, alone=complete)
        if not ranking:
            yield item
            continue
        yield replace(item, content=rank_diagram(ranking))
        yield replace(item, title="", content=display(ranking), result=ranking)
        if len(measures) > 1:
            views = [view, View(1.0, view.noise)] if across_ratios else [view]
            entrants = [np.array([report.covers(measure, one).any(axis=0) for one in views]) for measure in measures]
            complete = all((of_metric == entrants[0]).all() for of_metric in entrants)


def _hubness(report: ReportTables) -> Iterator[ReportItem]:
    for noise, means in cell_details.mean_diagnostics(report.cube).groupby("noise", sort=False):
        setting = report.setting(noise=str(noise))
        table = display_hubness(means, report.titles)
        if report.has_spaces:
            setting += ", in the dataset's space"
            table.notes.append(dataset_space_note(DIAGNOSTICS))
        table.warnings += texts(cell_details.undiagnosed(report.cube.sel(noise=[noise])))
        title = f"Hubness of the training rows: {setting}"
        item = ReportItem("hubness", "hubness", title, hubness_diagram(means, setting, report.titles), noise=str(noise))
        yield item
        yield replace(item, title="", content=table, result=TableResult(means))
