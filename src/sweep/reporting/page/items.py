"""The tables and figures of a report, for every setting of the page's switches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import pandas as pd

from sweep.analysis import cell_details
from sweep.analysis.cell_details import mean_diagnostics
from sweep.analysis.measures import Measure
from sweep.errors import InputError, listing
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.curves import Curves, curves_note, loss_charts, loss_note
from sweep.reporting.figures.diagrams import Diagram, hubness_diagram, rank_diagram
from sweep.reporting.page.report_tables import ReportTables, View
from sweep.reporting.tables.display import DisplayTable, TableCell, display_as_is
from sweep.reporting.tables.layouts import (
    display_comparison,
    display_hubness,
    display_ranks,
    display_robustness,
    display_summary,
)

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
    table: pd.DataFrame | None = None  # what a sheet shows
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
    for measure in report.measures:
        yield from _curves(report, measure, views)
        for view in views:
            if report.covers(measure, view).any():
                yield from _scores(report, measure, view)
        for ratio in report.ratios:
            yield from _robustness(report, measure, ratio)
    yield from _hubness(report)
    counts, causes = (
        cell_details.status_counts(report.cube),
        cell_details.failures(report.cube).drop(columns="traceback"),
    )
    yield ReportItem("failures", "cells", "Cells by state", display_as_is(counts), table=counts)
    if len(causes):
        yield ReportItem("failures", "failures", "Failures by cause", display_as_is(causes), table=causes)


def _tried(make: Callable[[], pd.DataFrame]) -> tuple[pd.DataFrame | None, list[str]]:
    """The table, or why there is none."""
    try:
        return make(), []
    except InputError as error:
        return None, [str(error)]


def _scores(report: ReportTables, measure: Measure, view: View) -> Iterator[ReportItem]:
    metrics, setting = (measure.name,), report.setting(*view)

    def item(name: str, rest: str, sheet: DisplayTable, table: pd.DataFrame) -> ReportItem:
        return ReportItem(
            "scores", name, metrics_heading(metrics, f"{rest}: {setting}"), _upright(sheet), metrics, *view, table=table
        )

    table, reason = _tried(partial(report.comparison, measure, view))
    if table is not None:
        yield item("compare", f" against {table['reference'].iloc[0]}", display_comparison(table), table)
    covered = report.covers(measure, view)
    if table is None or table["dataset"].nunique() < covered.any(axis=1).sum():
        summary = report.summary(measure, view)
        summary.attrs["warnings"] += [*map(Caution, reason)] * bool(covered.any(axis=0).sum() > 1)
        yield item("scores", ", untested", display_summary(summary), summary)
    # In every view, these would take a third of the report's time.
    edited = view.ratio < report.ratios[-1] and view.noise == report.view.noise
    if edited and (table := _tried(partial(report.editing, measure, view))[0]) is not None:
        sheet = _upright(display_comparison(table[table["verdict"] != "reference"]))
        title = metrics_heading(metrics, f" at {setting}, against the same algorithm at K/N = {report.ratios[-1]:g}")
        yield ReportItem("ratio", "editing", title, sheet, metrics, *view, table=table)


def _upright(sheet: DisplayTable) -> DisplayTable:
    """With many algorithms, they take the rows."""
    if sheet.header[1:2] == ["metric"] and not sheet.right[1]:  # the title has it
        rows = [[row[0], *row[2:]] for row in sheet.rows]
        sheet = replace(sheet, header=[sheet.header[0], *sheet.header[2:]], rows=rows, right=[False, *sheet.right[2:]])
    if len(sheet.header) - 1 <= max(_MOST_COLUMNS, len(sheet.rows)):
        return sheet
    header, *rows = map(list, zip(map(TableCell, sheet.header), *sheet.rows, *sheet.footer, strict=True))
    return replace(
        sheet,
        header=["algorithm", *(cell.text for cell in header[1:])],
        rows=rows,
        right=[False] + [True] * (len(header) - 1),
        footer=[],
        notes=[note.replace("of each row", "of each column") for note in sheet.notes],
    )


def _curves(report: ReportTables, measure: Measure, views: list[View]) -> Iterator[ReportItem]:
    curves, metrics = Curves(report.cube, measure, report.testing), (measure.name,)
    kinds: list[tuple[str, str, Iterator[Chart], float | None, str | None]] = [
        *(("ratio", "K/N", curves.by_ratio(noise), None, noise) for noise in report.noises if len(report.ratios) > 1),
        *(("noise", "noise rate", curves.by_noise(ratio), ratio, None) for ratio in report.ratios),
        *(("time", "time", curves.by_time(*view), *view) for view in views),
    ]
    for section, axis, found, ratio, noise in kinds:
        if charts := list(found):
            title = metrics_heading(metrics, f" against {axis}: {report.setting(ratio, noise)}")
            notes = [curves_note([curves], charts, ratio, noise), *[TIME_NOTE] * (section == "time")]
            yield ReportItem(section, f"by-{section}", title, charts, metrics, ratio, noise, notes)


def _robustness(report: ReportTables, measure: Measure, ratio: float) -> Iterator[ReportItem]:
    metrics = (measure.name,)
    kinds = {
        "clean": ("loss", "lost to noise"),
        "uniform": ("hubs-or-uniform", "lost to noise on hubs, beyond uniform noise"),
    }
    for against, (name, words) in kinds.items():
        if (table := _tried(partial(report.robustness, measure, ratio, against))[0]) is not None:
            title = metrics_heading(metrics, f" {words}: {report.setting(ratio)}")
            # The loss against clean labels has its picture already, in the curves against the noise rate.
            if against == "uniform" and (charts := list(loss_charts(table, report.styles))):
                yield ReportItem("robustness", name, title, charts, metrics, ratio, notes=[loss_note([table])])
            yield ReportItem("robustness", name, title, display_robustness(table), metrics, ratio, table=table)


def _ranks(report: ReportTables, together: Sequence[Measure], view: View) -> Iterator[ReportItem]:
    """By all metrics together. If that leaves an algorithm out, the ranks by each metric are shown beside it."""
    present = [own for own in report.measures if report.covers(own, view).any()]
    joint = [*together] if len(together) > 1 and all(own in present for own in together) else []
    complete = False
    for measures in [*[joint] * bool(joint), *([own] for own in present)]:
        metrics = tuple(own.name for own in measures)
        title = f"Mean ranks by {listing(map(metric_title, metrics)).replace(', ', ' and ')}: {report.setting(*view)}"
        table, reason = _tried(partial(report.ranks, measures, view))
        item = ReportItem("ranks", "ranks", title, None, metrics, *view, notes=reason, alone=complete)
        if table is None:
            yield item
            continue
        yield replace(item, content=rank_diagram(table))
        yield replace(item, title="", content=display_ranks(table), table=table)
        if measures is joint:
            entrants = [report.covers(own, view).any(axis=0) for own in joint]
            complete = all((own == entrants[0]).all() for own in entrants)


def _hubness(report: ReportTables) -> Iterator[ReportItem]:
    for noise, means in mean_diagnostics(report.cube).groupby("noise", sort=False):
        title = f"Hubness of the training rows: {report.setting(noise=str(noise))}"
        item = ReportItem(
            "hubness", "hubness", title, hubness_diagram(means, report.setting(noise=str(noise))), noise=str(noise)
        )
        yield item
        yield replace(item, title="", content=display_hubness(means), table=means)
