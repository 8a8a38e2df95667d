"""The algorithms from the best to the worst, a row for each: the picture that a report opens with."""

import math
from itertools import accumulate
from typing import NamedTuple

from sweep.analysis.options import POSTHOC
from sweep.analysis.results import Ranking
from sweep.reporting.figures.charts import Point
from sweep.reporting.figures.diagrams import (
    AlgorithmMarker,
    Annotation,
    Diagram,
    Polyline,
    name_lines,
    rank_scope,
    row_height,
    stacked,
)
from sweep.reporting.figures.scales import ChartAxis, measured_axis
from sweep.reporting.figures.styles import text_width
from sweep.reporting.tables.display import number, percent

# In points. The axis is short, so that a phone shows the whole picture.
_LENGTH, _TOP = 120, 28


class _Standing(NamedTuple):
    name: str
    point: Point
    text: str


def rank_standings(result: Ranking, unranked: dict[str, str]) -> Diagram:
    """`unranked` says for each other algorithm why it has no place."""
    ranks, behind = result.mean_ranks, result.behind_first
    ticks = [(float(rank), str(rank)) for rank in range(1, len(ranks) + 1)]
    axis = ChartAxis("mean rank (1 is best)", "linear", (1, len(ranks)), ticks)
    rows = [_Standing(name, Point(0, rank), f"{rank:.2f}{' ▼' * (name in behind)}") for name, rank in ranks.items()]
    caption = rank_scope(result)
    if behind:
        caption += f" ▼ is significantly behind the first ({POSTHOC[result.overview.posthoc]}, "
        caption += f"α = {result.overview.alpha:g})."
    return _diagram(result, axis, rows, unranked, caption)


def score_standings(
    result: Ranking, unranked: dict[str, str], points: dict[str, Point], label: str, caption: str
) -> Diagram:
    """On one dataset, where ranks would hide how far apart the scores are. `points` are by algorithm."""
    ranked = {name: points[result.inputs.labels[name]] for name in result.mean_ranks}
    rows = [_Standing(name, point, number(point.y)) for name, point in ranked.items()]
    ends = [end for point in ranked.values() for end in (point.low, point.high)]
    return _diagram(result, measured_axis(label, [point.y for point in ranked.values()], ends), rows, unranked, caption)


def _diagram(
    result: Ranking, axis: ChartAxis, rows: list[_Standing], unranked: dict[str, str], caption: str
) -> Diagram:
    inputs = result.inputs
    if inputs.own_size.any() or math.isnan(result.overview.ratio):
        kept = dict(zip(inputs.algorithms, map(percent, inputs.kept), strict=True))
        rows = [row._replace(text=f"{row.text} ({kept[row.name]})") for row in rows]
        caption += " In brackets is the share of the rows kept."
    titles = [name_lines(result.titles(name)) for name in (*(row.name for row in rows), *unranked)]
    left, heights = text_width(line for lines in titles for line in lines) + 10, [row_height([one]) for one in titles]
    right, (low, high) = left + _LENGTH, axis.limits

    def at(value: float) -> float:
        return left + _LENGTH * (value - low) / (high - low)

    lines, markers = [Polyline([left, right], [_TOP, _TOP])], []
    annotations = [Annotation((left + right) / 2, 6, axis.label)]
    for tick, text in axis.across(_LENGTH).ticks:
        lines.append(Polyline([at(tick)] * 2, [_TOP - 3, _TOP]))
        annotations.append(Annotation(at(tick), _TOP - 9, text))
    places = [_TOP + 3 + end - height / 2 for end, height in zip(accumulate(heights), heights, strict=True)]
    annotations += [
        text for y, title in zip(places, titles, strict=True) for text in stacked(left - 8, y, title, "end")
    ]
    annotations += [
        Annotation(left, y, why, "start") for y, why in zip(places[len(rows) :], unranked.values(), strict=True)
    ]
    for y, (name, point, text) in zip(places, rows, strict=False):
        lines.append(Polyline([left, right], [y, y], 0.5, "#dddddd"))
        if math.isfinite(point.low + point.high):
            lines.append(Polyline([at(point.low), at(point.high)], [y, y], 1, "#666666", "interval"))
        markers.append(AlgorithmMarker(at(point.y), y, inputs.labels[name]))
        annotations.append(Annotation(right + 8, y, text, "start"))
    width = right + text_width(row.text for row in rows) + 14
    return Diagram(width, _TOP + sum(heights) + 5, lines, annotations, markers, caption)
