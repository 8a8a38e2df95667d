"""The tables and figures of a report, for every setting of the page's switches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sweep.analysis import details, failures
from sweep.analysis.notes import NoTable, Note, caution, named
from sweep.analysis.results import Ranking, ReferenceRanking, Result, TableResult, compared_noise
from sweep.analysis.spaces import dataset_space_note
from sweep.arrays import Mask
from sweep.cell_table.measures import Measure
from sweep.errors import InputError
from sweep.methods.hubness import DIAGNOSTICS
from sweep.metrics import SelectionMetric, metric_title
from sweep.reporting.figures.curves import Curves, curves_note, loss_charts, loss_note
from sweep.reporting.figures.diagrams import hubness_diagram, rank_diagram
from sweep.reporting.figures.fronts import dataset_charts, datasets_note, overall_charts, overall_note
from sweep.reporting.figures.spaces import space_charts, spaces_note
from sweep.reporting.page.absences import absences
from sweep.reporting.page.answer import against_reference, answers, leader
from sweep.reporting.page.item import ReportItem, metrics_heading, metrics_in_words
from sweep.reporting.page.report_tables import Deferred, ReportTables, View
from sweep.reporting.tables.display import Names, TableCell, text_of
from sweep.reporting.tables.layouts import display, display_hubness

_MOST_NAMED = 30  # of a failure's datasets, algorithms, ratios or noise settings


class Part(NamedTuple):
    """Items that can be computed apart from the rest."""

    metrics: tuple[str, ...]  # one, or those of different tasks by which all datasets are ranked at once
    ratio: float | None  # None for the items of all ratios

    def has_files(self, exported: Sequence[str], view: View) -> bool:
        return self.ratio in (None, view.ratio) and set(self.metrics) <= set(exported)


def report_parts(report: ReportTables, together: Sequence[Measure]) -> list[Part]:
    groups = [tuple(measure.name for measure in together)] if together else []
    groups += [(measure.name,) for measure in report.measures if measure not in together]
    return [*(Part(group, ratio) for ratio in (None, *report.ratios) for group in groups), Part((), None)]


def part_items(report: ReportTables, part: Part) -> Iterator[ReportItem]:
    measures = [measure for measure in report.measures if measure.name in part.metrics]
    if not measures:
        yield from _hubness(report)
        yield from _progress(report)
    elif part.ratio is None:
        yield from _over_ratios(report, measures)
    else:
        yield from _at_ratio(report, measures, part.ratio)


def _over_ratios(report: ReportTables, measures: Sequence[Measure]) -> Iterator[ReportItem]:
    own_sizes = {noise: bool(report.own_shares(noise)) for noise in report.noises}
    for measure in measures:
        curves = Curves(report.cells, measure, report.testing)
        for noise, has_own_sizes in own_sizes.items():
            if len(report.ratios) > 1:
                yield from _curves(report, curves, "ratio", None, noise)
            if has_own_sizes or len(report.ratios) > 1:
                yield from _tradeoff(report, measure, noise, per_dataset=has_own_sizes)
        yield from _learning_curves(report, curves)


def _at_ratio(report: ReportTables, measures: Sequence[Measure], ratio: float) -> Iterator[ReportItem]:
    curves = [Curves(report.cells, measure, report.testing) for measure in measures]
    for view in (View(ratio, noise) for noise in report.noises):
        items = list(_across_datasets(report, measures, view))
        if report.only_at_ratio_one(view):
            items += _across_ratios(report, measures, view)
        for measure, of_measure in zip(measures, curves, strict=True):
            items += absences(report.cells, measure, view)
            if report.covers(measure, view).any():
                items += [*_scores(report, measure, view), *_curves(report, of_measure, "time", *view)]
                if report.has_spaces:
                    items += _spaces(report, measure, view)
        yield from answers(report, items, curves)
        yield from items
    for measure, of_measure in zip(measures, curves, strict=True):
        yield from _curves(report, of_measure, "noise", ratio, None)
        yield from _robustness(report, measure, ratio)


def _progress(report: ReportTables) -> Iterator[ReportItem]:
    counts = replace(details.status_counts(report.cells), titles=report.titles)
    yield ReportItem("failures", "cells", "Cells by state", display(counts), result=counts)
    if len(causes := failures.failures(report.cells, most_named=_MOST_NAMED)):
        by_cause = TableResult(causes.drop(columns=["traceback", "splits", "command"]))
        table = display(by_cause)
        for j in map(table.header.index, ("datasets", "algorithms", "noises")):
            for row in table.rows:
                row[j] = TableCell(text_of(", ".join(map(report.titles, row[j].text.split(", ")))))
        yield ReportItem("failures", "failures", "Failures by cause", table, result=by_cause)


def _tried(table: Deferred[Result]) -> tuple[Result | None, list[str]]:
    """The result, or why there is none."""
    try:
        return table.compute(), []
    except InputError as error:
        return None, [error.template if isinstance(error, NoTable) else str(error)]


def _scores(report: ReportTables, measure: Measure, view: View) -> Iterator[ReportItem]:
    metrics, setting = (measure.name,), report.setting(*view)

    def item(section: str, name: str, rest: str, result: TableResult) -> ReportItem:
        title = metrics_heading(metrics, rest)
        return ReportItem(section, name, title, display(result), metrics, *view, result=result)

    comparison, reasons = _tried(report.comparison(measure, view))
    if comparison:
        reference = Names(comparison).in_column("reference", comparison.frame["reference"].iloc[0])
        yield item("scores", "compare", f" against {reference}: {setting}", comparison)
    covered = report.covers(measure, view)
    if not comparison or comparison.frame["dataset"].nunique() < covered.any(axis=1).sum():
        summary = report.summary(measure, view).compute()
        if covered.any(axis=0).sum() > 1:
            summary.warnings += map(caution, reasons)
        yield item("scores", "scores", f", untested: {setting}", summary)
    if view.ratio == report.ratios[-1]:
        return
    rest = f" at {setting}, against the same algorithm at K/N = {report.ratios[-1]:g}"
    if report.is_large and not (view == report.view and _is_opening(report, measure, view.ratio)):
        absent = ReportItem("ratio", "editing", metrics_heading(metrics, rest), None, metrics, *view)
        yield _left_to_command(absent, "the opening view", report.editing(measure, view).command)
        return
    editing, reasons = _tried(report.editing(measure, view))
    if editing:
        once = item("ratio", "editing", rest, replace(editing, frame=editing.compared))
        yield replace(once, result=editing, printed=display(editing))
    else:
        yield ReportItem("ratio", "editing", metrics_heading(metrics, rest), None, metrics, *view, reasons)


def _is_opening(report: ReportTables, measure: Measure, ratio: float) -> bool:
    return ratio == report.view.ratio and measure.name in report.exported


def _left_to_command(item: ReportItem, setting: str, command: str) -> ReportItem:
    notes = [f"To stay small, the page has this table for {setting} only. For this view, run:"]
    return replace(item, notes=notes, command=command)


def spaces_title(report: ReportTables, measures: Sequence[Measure], view: View) -> str:
    metrics = metrics_in_words(measure.name for measure in measures)
    return f"Gain in {metrics} against the fall in skewness: {report.setting(*view)}"


def _spaces(report: ReportTables, measure: Measure, view: View) -> Iterator[ReportItem]:
    title = metrics_heading(
        [measure.name], f" against the same algorithm in its baseline space: {report.setting(*view)}"
    )
    result, reasons = _tried(report.spaces(measure, view))
    item = ReportItem("spaces", "spaces", title, None, (measure.name,), *view)
    if not result:
        yield replace(item, notes=reasons)
        return
    if charts := list(space_charts(result)):
        yield replace(item, title=spaces_title(report, [measure], view), content=charts, notes=[spaces_note([result])])
    yield replace(item, content=display(result), result=result)


def curves_title(report: ReportTables, measures: Sequence[Measure], ratio: float | None, noise: str | None) -> str:
    axis = "K/N" if ratio is None else "noise rate" if noise is None else "time"
    return metrics_heading((measure.name for measure in measures), f" against {axis}: {report.setting(ratio, noise)}")


def _curves(
    report: ReportTables, curves: Curves, section: str, ratio: float | None, noise: str | None
) -> Iterator[ReportItem]:
    if charts := list(curves.charts(ratio, noise)):
        measure = curves.measure
        title, notes = curves_title(report, [measure], ratio, noise), [curves_note([curves], charts, ratio, noise)]
        yield ReportItem(section, f"by-{section}", title, charts, (measure.name,), ratio, noise, notes)


def _learning_curves(report: ReportTables, curves: Curves) -> Iterator[ReportItem]:
    measure = curves.measure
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
    result, reasons = _tried(report.tradeoff(measure, noise))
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
    """For each noise setting, and then over all, which the page shows with clean labels."""
    noisy = [noise for noise in report.noises if not report.clean(noise)]
    noisy = [noise for noise in noisy if report.covers(measure, View(ratio, noise)).any()]
    if not noisy:
        return
    # A model whose control is clean data has that comparison in the first table.
    beyond, _ = _tried(report.robustness(measure, ratio, "uniform"))
    controlled = set(beyond.frame["noise"]) if beyond else set()
    for noise in (*noisy, None):
        setting = report.setting(ratio, noise) + ("" if noise else ", all noise settings")
        item = ReportItem("robustness", "loss", "", None, (measure.name,), ratio, noise)
        covered = np.any([report.covers(measure, View(ratio, one)) for one in ([noise] if noise else noisy)], axis=0)
        if _allows_ranks(covered):
            yield from _least_loss(report, measure, item, setting)
        item = replace(item, title=metrics_heading(item.metrics, f" lost to noise: {setting}"))
        yield _losses(report, measure, item, "clean")
        if beyond and (noise is None or noise in controlled):
            name = "hubs-or-uniform" if beyond.models == ["hubness"] else "beyond-uniform"
            words = f" lost to {'this noise' if noise else compared_noise([beyond])}, beyond uniform noise: {setting}"
            item = replace(item, name=name, title=metrics_heading(item.metrics, words))
            # The loss against clean labels has its picture already, in the curves against the noise rate.
            if noise is None and (charts := list(loss_charts(beyond, report.styles))):
                yield replace(item, content=charts, notes=[loss_note([beyond])])
            yield _losses(report, measure, item, "uniform")
        elif beyond:
            notes = [
                f"There is no table against uniformly placed noise for {named(noise)}, which has no such control here."
            ]
            yield replace(item, name="uncontrolled", title="", notes=notes)


def _losses(report: ReportTables, measure: Measure, item: ReportItem, against: str) -> ReportItem:
    """On each dataset, for the ratio and noise of this item."""
    assert item.ratio is not None
    table = report.robustness(measure, item.ratio, against, item.noise)
    if report.is_large and item.noise is None and not _is_opening(report, measure, item.ratio):
        setting = "single noise settings and the opening view"
        return _left_to_command(item, setting, table.command)
    losses, reasons = _tried(table)
    return replace(item, content=display(losses) if losses else None, result=losses, notes=reasons)


def _allows_ranks(covered: Mask) -> bool:
    """`covered` is by dataset and algorithm."""
    return bool(covered.any(axis=1).sum() > 1 and covered.any(axis=0).sum() > 1)


def _least_loss(report: ReportTables, measure: Measure, item: ReportItem, setting: str) -> Iterator[ReportItem]:
    """The tests across datasets, for the ratio and noise of this item."""
    assert item.ratio is not None
    metric = metric_title(measure.name)
    ranks = replace(item, name="loss-ranks", title=f"Who loses least {metric} to noise: {setting}")
    ranking, reasons = _tried(report.loss_ranks(measure, item.ratio, item.noise))
    if ranking:
        notes = [leader(ranking, f"the least relative loss in {metric}", f"of {len(ranking.frame)} algorithms")]
        yield replace(ranks, content=display(ranking), result=ranking, notes=notes)
    else:
        yield replace(ranks, notes=reasons)
    tests = replace(item, name="loss-reference", title=f"Loss in {metric} against the reference's: {setting}")
    table = report.losses_against_reference(measure, item.ratio, item.noise)
    if report.is_large and item.noise:
        yield _left_to_command(tests, "all noise settings together", table.command)
    else:
        yield _tested(tests, table)


def _tested(item: ReportItem, table: Deferred[ReferenceRanking]) -> ReportItem:
    result, reasons = _tried(table)
    if not result:
        return replace(item, notes=reasons)
    return replace(item, content=display(result), result=result, notes=against_reference(result)[:1])


def _groups(report: ReportTables, together: Sequence[Measure], view: View) -> list[list[Measure]]:
    """All the metrics together, if the view has cells for each, and then each by itself."""
    present = [measure for measure in together if report.covers(measure, view).any()]
    return [*([present] if len(present) > 1 else []), *([measure] for measure in present)]


def _same_entrants(report: ReportTables, measures: Sequence[Measure], views: Sequence[View]) -> bool:
    entrants = [np.array([report.covers(measure, view).any(axis=0) for view in views]) for measure in measures]
    return all((of_metric == entrants[0]).all() for of_metric in entrants)


def _across_datasets(report: ReportTables, together: Sequence[Measure], view: View) -> Iterator[ReportItem]:
    """By all metrics together. If that leaves an algorithm out, those by each metric are shown beside them."""
    complete, setting = False, report.setting(*view)
    for measures in _groups(report, together, view):
        metrics = tuple(measure.name for measure in measures)
        item = ReportItem("ranks", "ranks", "", None, metrics, *view, alone=complete)
        ranks = list(_ranks(item, setting, report.ranks(measures, view)))
        yield from ranks
        covered = np.any([report.covers(measure, view) for measure in measures], axis=0)
        title = f"Each against the reference across datasets, by {metrics_in_words(metrics)}: {setting}"
        tests = replace(item, section="reference", name="reference", title=title)
        if _allows_ranks(covered):
            yield _tested(tests, report.against_reference(measures, view))
        if len(measures) > 1:
            complete = ranks[-1].result is not None and _same_entrants(report, measures, [view])
            continue
        results, reasons = _tried(report.results(measures, view))
        title = metrics_heading(metrics, f": {setting}")
        content = display(results) if results else None
        yield ReportItem("results", "results", title, content, metrics, *view, reasons, results)


def _across_ratios(report: ReportTables, together: Sequence[Measure], view: View) -> Iterator[ReportItem]:
    complete = False
    setting = f"{report.setting(*view)}, with the algorithms at K/N = 1 and those of their own size"
    for measures in _groups(report, together, view):
        metrics = tuple(measure.name for measure in measures)
        item = ReportItem("ranks", "ranks-across-ratios", "", None, metrics, *view, alone=complete)
        ranks = list(_ranks(item, setting, report.ranks_across(measures, view)))
        yield from ranks
        if len(measures) > 1:
            complete = ranks[-1].result is not None and _same_entrants(report, measures, [view, View(1.0, view.noise)])


def _ranks(item: ReportItem, setting: str, table: Deferred[Ranking]) -> Iterator[ReportItem]:
    title = f"Mean ranks by {metrics_in_words(item.metrics)}: {setting}"
    ranking, reasons = _tried(table)
    if not ranking:
        yield replace(item, title=title, notes=reasons)
        return
    yield replace(item, title=title, content=rank_diagram(ranking))
    yield replace(item, content=display(ranking), result=ranking)


def _hubness(report: ReportTables) -> Iterator[ReportItem]:
    for noise, means in details.mean_diagnostics(report.cells).groupby("noise", sort=False):
        setting = report.setting(noise=str(noise))
        of_noise = report.cells.take(report.cells.by_row("noise") == noise)
        result = TableResult(means, warnings=details.undiagnosed(of_noise), titles=report.titles)
        if report.has_spaces:
            setting += ", in the dataset's space"
            result.notes.append(Note(dataset_space_note(DIAGNOSTICS)))
        title = f"Hubness of the training rows: {setting}"
        item = ReportItem("hubness", "hubness", title, hubness_diagram(means, setting, report.titles), noise=str(noise))
        yield item
        yield replace(item, title="", content=display_hubness(result), result=result)
