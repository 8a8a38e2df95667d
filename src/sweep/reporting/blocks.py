"""The tables and figures of a report, for every setting of the page's switches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import pandas as pd

from sweep.analysis import progress
from sweep.analysis.cautions import Caution, Unpaired
from sweep.analysis.measures import Measure
from sweep.errors import InputError, listing
from sweep.metrics import metric_title
from sweep.reporting.charts import Chart
from sweep.reporting.curves import Curves, curves_note, gaps_note, loss_charts
from sweep.reporting.diagram import rank_sketch
from sweep.reporting.hub_bars import hub_sheet, hub_sketch, mean_diagnostics
from sweep.reporting.layouts import comparison_sheet, rank_sheet, robustness_sheet, summary_sheet
from sweep.reporting.sheet import Cell, Sheet, sheet_of
from sweep.reporting.sketches import Sketch
from sweep.reporting.study import Study, View
from sweep.stats.differences import TESTS

_MOST_COLUMNS = 7
TIME_NOTE = (
    "Time is that to select, tune, fit and predict in one split. Work that algorithms share counts in full for each, "
    "and other work on the machine adds to it, so read it as an order of magnitude."
)


@dataclass
class Block:
    """It belongs to every metric, ratio or noise setting that it does not name."""

    section: str
    name: str  # the same in every view
    title: str
    content: Sheet | list[Chart] | Sketch | None  # without one, the notes say why
    metrics: tuple[str, ...] = ()
    ratio: float | None = None
    noise: str | None = None
    notes: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None  # what a sheet shows
    alone: bool = False  # not shown when its metric is chosen together with another

    def belongs_to(self, view: View) -> bool:
        return self.ratio in (None, view.ratio) and self.noise in (None, view.noise)


def titled(metrics: Iterable[str], rest: str) -> str:
    names = list(metrics)
    text = " and ".join(map(metric_title, names))
    return f"{text if text == names[0] != 'accuracy' else text[0].upper() + text[1:]}{rest}"


def blocks(study: Study, together: Sequence[Measure]) -> Iterator[Block]:
    """`together` are metrics of different tasks, by which all datasets are ranked at once."""
    views = list(map(View._make, product(study.ratios, study.noises)))
    for view in views:
        yield from _ranks(study, together, view)
    for measure in study.measures:
        yield from _curves(study, measure, views)
        for view in views:
            if study.covers(measure, view).any():
                yield from _scores(study, measure, view)
        for ratio in study.ratios:
            yield from _robustness(study, measure, ratio)
    yield from _hubness(study)
    counts, causes = progress.counts(study.cube), progress.failures(study.cube).drop(columns="traceback")
    yield Block("failures", "cells", "Cells by state", sheet_of(counts), table=counts)
    if len(causes):
        yield Block("failures", "failures", "Failures by cause", sheet_of(causes), table=causes)


def _tried(make: Callable[[], pd.DataFrame]) -> tuple[pd.DataFrame | None, list[str]]:
    """The table, or why there is none."""
    try:
        return make(), []
    except InputError as error:
        return None, [str(error)]


def _scores(study: Study, measure: Measure, view: View) -> Iterator[Block]:
    metrics, setting = (measure.name,), study.setting(*view)

    def block(name: str, rest: str, sheet: Sheet, table: pd.DataFrame) -> Block:
        return Block(
            "scores", name, titled(metrics, f"{rest}: {setting}"), _upright(sheet), metrics, *view, table=table
        )

    table, reason = _tried(partial(study.comparison, measure, view))
    if table is not None:
        yield block("compare", f" against {table['reference'].iloc[0]}", comparison_sheet(table), table)
    covered = study.covers(measure, view)
    if table is None or table["dataset"].nunique() < covered.any(axis=1).sum():
        summary = study.summary(measure, view)
        summary.attrs["warnings"] += [*map(Caution, reason)] * bool(covered.any(axis=0).sum() > 1)
        yield block("scores", ", untested", summary_sheet(summary), summary)
    # In every view, these would take a third of the report's time.
    edited = view.ratio < study.ratios[-1] and view.noise == study.view.noise
    if edited and (table := _tried(partial(study.editing, measure, view))[0]) is not None:
        sheet = _upright(comparison_sheet(table[table["verdict"] != "reference"]))
        title = titled(metrics, f" at {setting}, against the same algorithm at K/N = {study.ratios[-1]:g}")
        yield Block("ratio", "editing", title, sheet, metrics, *view, table=table)


def _upright(sheet: Sheet) -> Sheet:
    """With many algorithms, they take the rows."""
    if sheet.header[1:2] == ["metric"] and not sheet.right[1]:  # the title has it
        rows = [[row[0], *row[2:]] for row in sheet.rows]
        sheet = replace(sheet, header=[sheet.header[0], *sheet.header[2:]], rows=rows, right=[False, *sheet.right[2:]])
    if len(sheet.header) - 1 <= max(_MOST_COLUMNS, len(sheet.rows)):
        return sheet
    header, *rows = map(list, zip(map(Cell, sheet.header), *sheet.rows, *sheet.footer, strict=True))
    return replace(
        sheet,
        header=["algorithm", *(cell.text for cell in header[1:])],
        rows=rows,
        right=[False] + [True] * (len(header) - 1),
        footer=[],
        notes=[note.replace("of each row", "of each column") for note in sheet.notes],
    )


def _curves(study: Study, measure: Measure, views: list[View]) -> Iterator[Block]:
    curves, metrics = Curves(study.cube, measure, study.testing), (measure.name,)
    kinds: list[tuple[str, str, Iterator[Chart], float | None, str | None]] = [
        *(("ratio", "K/N", curves.by_ratio(noise), None, noise) for noise in study.noises if len(study.ratios) > 1),
        *(("noise", "noise rate", curves.by_noise(ratio), ratio, None) for ratio in study.ratios),
        *(("time", "time", curves.by_time(*view), *view) for view in views),
    ]
    for section, axis, found, ratio, noise in kinds:
        if charts := list(found):
            title = titled(metrics, f" against {axis}: {study.setting(ratio, noise)}")
            notes = [curves_note([curves], charts, ratio, noise), *[TIME_NOTE] * (section == "time")]
            yield Block(section, f"by-{section}", title, charts, metrics, ratio, noise, notes)


def loss_note(tables: Sequence[pd.DataFrame]) -> str:
    """For a figure of these tables of `robustness`: what its points are, and which are missing."""
    table, rows = tables[0], pd.concat(tables, ignore_index=True)
    absent = rows["loss"].isna()
    partial = ~absent & (rows["n_pairs"] < rows.groupby("dataset")["n_pairs"].transform("max"))
    gaps = gaps_note(rows["algorithm"][absent].tolist(), rows["algorithm"][partial].tolist())
    unpaired = dict.fromkeys(text for one in tables for text in one.attrs["warnings"] if isinstance(text, Unpaired))
    level = f"{100 * (1 - table['alpha'].iloc[0]):g}%"
    hurts = "the noise hurts" if table.attrs["against"] == "clean" else "noise on hubs hurts more"
    estimate = TESTS[table["test"].iloc[0]].estimate
    meaning = f"A point is {estimate} of the paired losses, with its unadjusted {level} interval. Above 0, {hurts}."
    return " ".join([meaning + gaps, *unpaired])


def _robustness(study: Study, measure: Measure, ratio: float) -> Iterator[Block]:
    metrics = (measure.name,)
    kinds = {
        "clean": ("loss", "lost to noise"),
        "uniform": ("hubs-or-uniform", "lost to noise on hubs, beyond uniform noise"),
    }
    for against, (name, words) in kinds.items():
        if (table := _tried(partial(study.robustness, measure, ratio, against))[0]) is not None:
            title = titled(metrics, f" {words}: {study.setting(ratio)}")
            # The loss against clean labels has its picture already, in the curves against the noise rate.
            if against == "uniform" and (charts := list(loss_charts(table, study.looks))):
                yield Block("robustness", name, title, charts, metrics, ratio, notes=[loss_note([table])])
            yield Block("robustness", name, title, robustness_sheet(table), metrics, ratio, table=table)


def _ranks(study: Study, together: Sequence[Measure], view: View) -> Iterator[Block]:
    """By all metrics together. If that leaves an algorithm out, the ranks by each metric are shown beside it."""
    present = [own for own in study.measures if study.covers(own, view).any()]
    joint = [*together] if len(together) > 1 and all(own in present for own in together) else []
    complete = False
    for measures in [*[joint] * bool(joint), *([own] for own in present)]:
        metrics = tuple(own.name for own in measures)
        title = f"Mean ranks by {listing(map(metric_title, metrics)).replace(', ', ' and ')}: {study.setting(*view)}"
        table, reason = _tried(partial(study.ranks, measures, view))
        block = Block("ranks", "ranks", title, None, metrics, *view, notes=reason, alone=complete)
        if table is None:
            yield block
            continue
        yield replace(block, content=rank_sketch(table))
        yield replace(block, title="", content=rank_sheet(table), table=table)
        if measures is joint:
            entrants = [study.covers(own, view).any(axis=0) for own in joint]
            complete = all((own == entrants[0]).all() for own in entrants)


def _hubness(study: Study) -> Iterator[Block]:
    for noise, means in mean_diagnostics(study.cube).groupby("noise", sort=False):
        title = f"Hubness of the training rows: {study.setting(noise=str(noise))}"
        block = Block("hubness", "hubness", title, hub_sketch(means, study.setting(noise=str(noise))), noise=str(noise))
        yield block
        yield replace(block, title="", content=hub_sheet(means), table=means)
