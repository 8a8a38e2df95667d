"""The gain in score against the fall in skewness, with a point for each dataset and algorithm."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from sweep.analysis.duplicates import named_copies
from sweep.analysis.notes import Note, named
from sweep.analysis.results import SpaceComparison
from sweep.analysis.space_comparison import gains
from sweep.analysis.spaces import at_which_k
from sweep.errors import listing
from sweep.metrics import metric_title
from sweep.reporting.figures.charts import ALL_DATASETS, Chart, Panel, Point, points_of
from sweep.reporting.figures.curves import gaps_note
from sweep.reporting.figures.scales import measured_axis

_TITLE_WIDTH = 36  # letters that fit above a panel


def _drawable(table: pd.DataFrame) -> "pd.Series[bool]":
    return table["fall"].notna() & table["gain"].notna()


def space_charts(result: SpaceComparison) -> Iterator[Chart]:
    """One for each change of space. The result is of one metric, ratio and noise setting."""
    table = gains(result)
    by_change: dict[str, dict[str, list[Point]]] = {}
    for row in table[_drawable(table)].to_dict("records"):
        point = Point(row["fall"], row["gain"], row["gain_low"], row["gain_high"], row["n_pairs"], row["dataset"])
        by_change.setdefault(row["change"], {}).setdefault(row["algorithm"], []).append(point)
    parts = [Panel(textwrap.fill(change, _TITLE_WIDTH), series) for change, series in by_change.items()]
    metric = table["metric"].iloc[0]
    label = f"{'relative gain' if metric in result.with_unit else 'gain'} in {metric_title(metric)}"
    for panel in parts:
        # On one scale, a change that ruins a score would flatten the small gains of the others.
        points = points_of([panel])
        x = measured_axis("fall in skewness", [point.x for point in points_of(parts)], zero=True)
        ends = [end for point in points for end in (point.low, point.high)]
        y = measured_axis(label, [point.y for point in points], ends, zero=True)
        yield Chart(ALL_DATASETS, x, y, [panel], baseline=True, scatter=True)


def spaces_note(result: SpaceComparison) -> list[Note]:
    """What the points are, and which are missing."""
    table = gains(result)
    drawn = _drawable(table)
    partial = drawn & (table["n_pairs"] < table.groupby("dataset")["n_pairs"].transform("max"))
    meaning = (
        "A point is one dataset: an algorithm against itself without that change of space, "
        f"with the unadjusted {result.testing.level} interval of the gain. Above 0 it scores better, and right of 0 it "
        f"has less hubness{at_which_k(table)}."
    )
    notes = [Note(meaning), Note(gaps_note([], table["algorithm"][partial].tolist()), "gap")]
    if result.with_unit:
        notes.append(Note("A relative gain is a share of the reference's score."))
    if not drawn.all():
        absent = table["algorithm"][~drawn].map(named) + " on " + table["dataset"][~drawn].map(named)
        notes.append(Note(f"Left out, as the gain or the diagnostics are missing: {listing(absent, 6)}."))
    if copies := named_copies(result.originals):
        notes.append(Note(f"Drawn more than once: {copies}."))
    return notes + [note for note in result.notes + result.warnings if note.kind == "omission"]
