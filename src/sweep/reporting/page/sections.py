"""The page's questions, and the tables and figures that answer each in one view.

A function here gives one item. It returns None, or raises an `InputError`, where the cube does not allow that.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sweep.analysis.details import mean_diagnostics, undiagnosed
from sweep.analysis.notes import NoTable, Note, named, names, without_advice
from sweep.analysis.results import Effects, TableResult
from sweep.errors import InputError
from sweep.metrics import SelectionMetric, metric_title
from sweep.reporting.figures.charts import SHARE_KEPT
from sweep.reporting.figures.diagrams import hubness_diagram, rank_diagram
from sweep.reporting.figures.forest import forest
from sweep.reporting.figures.fronts import front_gaps, overall_charts, overall_note
from sweep.reporting.figures.spaces import space_charts, spaces_note
from sweep.reporting.figures.standings import rank_standings, score_standings
from sweep.reporting.page.findings import headline, on_effects, on_reference
from sweep.reporting.page.gaps import why_absent
from sweep.reporting.page.item import ReportItem, metrics_heading, metrics_in_words
from sweep.reporting.page.report_tables import ReportTables, View
from sweep.reporting.tables.display import Names
from sweep.reporting.tables.layouts import display

QUESTIONS = {
    "best": "Which is best?",
    "gaps": "By how much?",
    "datasets": "On which datasets?",
    "size": "What do fewer rows cost?",
    "time": "How long does it take?",
    "noise": "What does noise cost?",
    "hubs": "What about hubs?",
}


class Recipe(NamedTuple):
    """Views that have the same item have equal recipes for it."""

    section: str
    make: Callable[..., ReportItem | None]
    arguments: tuple[Any, ...]

    def item(self, report: ReportTables) -> ReportItem | None:
        try:
            return self.make(report, *self.arguments)
        except InputError:
            return None


def recipes(report: ReportTables, metrics: tuple[str, ...], view: View) -> Iterator[Recipe]:
    """In the page's order. `metrics` are for different tasks."""
    if metrics[0] in report.in_one_view and view != report.view:
        yield Recipe("best", _in_one_view, metrics)
        return
    present = [metric for metric in metrics if report.covers(metric, view).any()]
    # Ranks over the datasets of both tasks would leave out an algorithm that is for one.
    together = len({report.covers(metric, view).any(axis=0).tobytes() for metric in present}) == 1
    groups = [tuple(present)] if together else [(metric,) for metric in present]
    yield from (Recipe("best", _answer, (group, view)) for group in groups)
    yield from (Recipe("best", _absent, (metric, view)) for metric in metrics if metric not in present)

    def each(section: str, make: Callable[..., ReportItem | None], *arguments: Any) -> Iterator[Recipe]:
        return (
            Recipe(section, make, (metric, *arguments)) for metric in present if report.n_scored(metric, view).any()
        )

    yield from each("gaps", _against_reference, view)
    yield from each("gaps", _parts, view)
    yield from each("datasets", _on_each_dataset, view)
    if len(report.ratios) > 1:
        yield from each("size", _ratio_effects, view)
    if report.has_own_sizes:
        yield from each("size", _front, view.noise)
    if len(report.ratios) > 1 or report.has_own_sizes:
        yield from each("size", curves, None, view.noise)
    if ratios := report.sampled()[1]:
        yield from each("size", learning_curves, ratios[-1], view.noise)
    yield from each("time", curves, *view)
    if len(report.noises) > 1 or not report.clean(view.noise):
        yield from each("noise", _noise_effects, view)
        yield from each("noise", curves, view.ratio, None)
        yield from each("noise", _least_loss, view.ratio, None if report.clean(view.noise) else view.noise)
    if report.has_spaces:
        yield from each("hubs", spaces, view)
    yield Recipe("hubs", _hubness, (view.noise,))


def table_item(name: str, metric: str, title: str, result: TableResult, ratio: float, noise: str | None) -> ReportItem:
    result = result.without_advice()
    return ReportItem(name, (metric,), title, display(result), ratio=ratio, noise=noise, result=result)


def _answer(report: ReportTables, metrics: tuple[str, ...], view: View) -> ReportItem:
    title = f"There are no ranks by {metrics_in_words(metrics)} in this view."
    item = ReportItem("ranks", metrics, title, None, ratio=view.ratio, noise=view.noise)
    if elsewhere := names((name for metric in metrics for name in report.elsewhere(metric, view)), 8):
        item.notes.append(Note(f"Not in this view: {elsewhere}. Set K/N or Noise to another."))
    try:
        ranking = report.ranks(metrics, view).without_advice()
    except NoTable as refusal:
        reasons = [replace(note, template=without_advice(note.template)) for note in refusal.notes]
        return replace(item, notes=[note for note in reasons if note.kind != "stored"] + item.notes)
    inputs, entered = ranking.inputs, report.cells.coordinate("algorithm")[report.covers(metrics[0], view).any(axis=0)]
    unranked = {name: "not ranked" for name in inputs.left_out if inputs.labels.get(name) in entered}
    item.title, item.result = report.titles.in_sentence(headline(ranking, bool(unranked))), ranking
    listed = {inputs.labels[name] for name in (*inputs.algorithms, *unranked)}
    unranked |= {label: "the same as one above" for label in entered if label not in listed}
    if ranking.is_tested or inputs.n_splits_lost or inputs.n_copies:
        return replace(item, content=rank_standings(ranking, unranked), for_paper=rank_diagram(ranking))
    (dataset,), (metric, *_) = inputs.datasets, inputs.metrics
    points = report.curves(metric).scores(dataset, *view)
    caption = f"On {report.titles(dataset)}, {report.setting(*view)}. "
    caption += report.curves(metric).meaning(max(point.n for point in points.values()))
    return replace(item, content=score_standings(ranking, unranked, points, metric_title(metric), caption))


def _absent(report: ReportTables, metric: str, view: View) -> ReportItem:
    reason = why_absent(report.cells, report.measure(metric), view)
    notes = [Note(f"{reason} Set Noise, K/N or Metric to another.")]
    return ReportItem("absent", (metric,), f"This view has no {metric_title(metric)}.", None, notes=notes)


def _in_one_view(report: ReportTables, metric: str) -> ReportItem:
    title = f"To stay small, this page has {metric_title(metric)} only at {report.setting(*report.view)}."
    notes = [Note("Set K/N and Noise to that. A report that is made for this metric has it in every view.")]
    return ReportItem("absent", (metric,), title, None, notes=notes)


def _reference_notes(report: ReportTables, metric: str, view: View) -> list[Note]:
    if (chosen := report.options.reference) in (None, report.reference(metric, view)):
        return []
    return [Note(f"{named(chosen)} has no {metric_title(metric)} here, so the reference is another.")]


def _against_reference(report: ReportTables, metric: str, view: View) -> ReportItem | None:
    result = report.against_reference(metric, view)
    if len(result.datasets) < 2:  # the tests on that dataset say more
        return None
    rest = f" of {report.titles(result.reference)} against each other algorithm: {report.setting(*view)}"
    item = table_item("reference", metric, metrics_heading([metric], rest), result, *view)
    findings = on_reference(result, report.measure(metric).sign())
    return replace(item, findings=findings, notes=_reference_notes(report, metric, view))


def _on_each_dataset(report: ReportTables, metric: str, view: View) -> ReportItem:
    """The means alone, unless each dataset that has some can have its tests."""
    try:
        result = report.comparison(metric, view)
    except InputError:
        return results(report, metric, view)
    if result.frame["dataset"].nunique() < report.n_scored(metric, view).any(axis=1).sum():
        return results(report, metric, view)
    reference = Names(result).in_column("reference", result.frame["reference"].iloc[0])
    against = reference if result.reference else f"itself at {result.reference_at}"
    title = metrics_heading([metric], f" against {against}: {report.setting(*view)}")
    item = table_item("compare", metric, title, result, *view)
    if len(set(result.originals.values())) == 1 and result.reference:
        item.findings = on_reference(result, report.measure(metric).sign())
    return replace(item, notes=_reference_notes(report, metric, view))


def results(report: ReportTables, metric: str, view: View) -> ReportItem:
    title = metrics_heading([metric], f": {report.setting(*view)}")
    return table_item("results", metric, title, report.results(metric, view), *view)


def _effects(name: str, title: str, result: Effects, chosen: object = None, **place: Any) -> ReportItem:
    result, metrics = result.without_advice(), (result.frame["metric"].iloc[0],)
    item = ReportItem(name, metrics, title, forest(result), result=result, for_paper=display(result), **place)
    return replace(item, findings=on_effects(result, chosen))


def _parts(report: ReportTables, metric: str, view: View) -> ReportItem | None:
    result = report.effects(metric, view._asdict())
    if result.frame["factor"].nunique() < 2:  # its levels are the algorithms, which have their table
        return None
    title = f"Effect of each part of an algorithm on {metric_title(metric)}: {report.setting(*view)}"
    return _effects("effects", title, result, **view._asdict())


def _ratio_effects(report: ReportTables, metric: str, view: View) -> ReportItem:
    title = f"Effect of K/N on {metric_title(metric)}, over the algorithms: {report.setting(noise=view.noise)}"
    result = report.effects(metric, {"noise": view.noise}, "ratio")
    return _effects("ratio-effects", title, result, view.ratio, noise=view.noise)


def _noise_effects(report: ReportTables, metric: str, view: View) -> ReportItem:
    title = f"Effect of noise on {metric_title(metric)}, over the algorithms: {report.setting(view.ratio)}"
    result = report.effects(metric, report.place(view.ratio), "noise")
    return _effects("noise-effects", title, result, view.noise, ratio=view.ratio)


def _least_loss(report: ReportTables, metric: str, ratio: float, noise: str | None) -> ReportItem | None:
    ranking = report.loss_ranks(metric, ratio, noise)
    if not ranking.is_tested:
        return None
    title = f"Who loses least {metric_title(metric)}: {report.setting(ratio, noise)}"
    item = table_item("loss-ranks", metric, title if noise else f"{title}, all noise", ranking, ratio, noise)
    return replace(item, notes=[] if noise else [Note("For one kind and rate, set Noise to it.")])


def curves(report: ReportTables, metric: str, ratio: float | None, noise: str | None) -> ReportItem | None:
    """Against the one that is None, or against time."""
    of_metric = report.curves(metric)
    if not (charts := list(of_metric.charts(ratio, noise))):
        return None
    name, axis = ("ratio", "K/N") if ratio is None else ("noise", "the noise rate") if noise is None else ("time",) * 2
    if any(chart.x.label == SHARE_KEPT for chart in charts):
        axis = "the share of rows kept, by dataset"
    title = metrics_heading([metric], f" against {axis}: {report.setting(ratio, noise)}")
    notes = [Note(of_metric.described(charts, ratio, noise)), Note(of_metric.gaps(ratio, noise), "gap")]
    notes += [Note(of_metric.untimed(ratio, noise))] if ratio and noise else []
    return ReportItem(f"by-{name}", (metric,), title, charts, ratio=ratio, noise=noise, notes=notes)


def learning_curves(report: ReportTables, metric: str, ratio: float, noise: str) -> ReportItem | None:
    of_metric, members = report.curves(metric), report.sampled()[0]
    if not (charts := list(of_metric.learning_charts(ratio, noise))):
        return None
    title = metrics_heading([metric], f" against the size of a sample: {report.setting(ratio, noise)}")
    notes = [Note(of_metric.described(charts)), Note(of_metric.gaps(ratio, noise, members), "gap")]
    return ReportItem("learning-curves", (metric,), title, charts, noise=noise, notes=notes)


def _front(report: ReportTables, metric: str, noise: str) -> ReportItem | None:
    scored = report.measure(metric).metric
    if isinstance(scored, SelectionMetric) and not scored.needs_rows:  # size against size
        return None
    result = report.tradeoff(metric, noise)
    if not (charts := overall_charts(result)):
        return None
    title = metrics_heading([metric], f" against the share of rows kept: {report.setting(noise=noise)}")
    notes = [Note(overall_note(result)), Note(front_gaps(result), "gap")]
    return ReportItem("tradeoff", (metric,), title, charts, noise=noise, notes=notes, command=result.command)


def spaces(report: ReportTables, metric: str, view: View) -> ReportItem:
    result = report.spaces(metric, view)
    title = metrics_heading([metric], f" against the same algorithm in its baseline space: {report.setting(*view)}")
    item = table_item("spaces", metric, title, result, *view)
    if not (charts := list(space_charts(result))):
        return item
    return replace(item, content=charts, notes=spaces_note(result), result=None, command=result.command)


def _hubness(report: ReportTables, noise: str) -> ReportItem | None:
    cells = report.cells.take(report.cells.by_row("noise") == noise)
    if (means := mean_diagnostics(cells)).empty:
        return None
    setting = report.setting(noise=noise) + ", in the dataset's own space" * report.has_spaces
    diagram = hubness_diagram(means, setting, report.titles)
    return ReportItem("hubness", (), "Hubs among the training rows", diagram, noise=noise, notes=undiagnosed(cells))
