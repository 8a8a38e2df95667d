"""The algorithms from the best to the worst, a row for each: the picture that a report opens with."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from sweep.analysis.options import POSTHOC
from sweep.analysis.results import Ranking
from sweep.reporting.figures.charts import Chart
from sweep.reporting.figures.diagrams import (
    AlgorithmMarker,
    Annotation,
    Diagram,
    Polyline,
    mean_ranks,
    omissions,
    rank_scope,
    text_width,
)
from sweep.reporting.figures.scales import ChartAxis, measured_axis
from sweep.reporting.tables.display import number

# In points. The axis is short, so that a phone shows the whole picture.
_LENGTH, _ROW, _TOP, _LINE, _LETTER = 130, 12, 28, 10, 4.5
_MOST_TICKS = 8


class _Standing(NamedTuple):
    name: str
    value: float
    text: str
    interval: tuple[float, float] = (math.nan, math.nan)


def rank_standings(result: Ranking) -> Diagram:
    ranks, behind = mean_ranks(result), result.behind_first
    step = math.ceil(len(ranks) / _MOST_TICKS)
    ticks = [(float(rank), str(rank)) for rank in range(1, len(ranks) + 1, step)]
    axis = ChartAxis("mean rank (1 is best)", "linear", (1, len(ranks)), ticks)
    rows = [_Standing(name, rank, f"{rank:.2f}{' ▼' if name in behind else ''}") for name, rank in ranks.items()]
    verdicts = "None is significantly behind the first." if result.is_tested else "One dataset allows no test."
    if behind:
        test = POSTHOC[result.overview.posthoc]
        verdicts = f"▼ Significantly behind the first ({test}, α = {result.overview.alpha:g})."
    return _diagram(result, axis, rows, [rank_scope(result), verdicts])


def score_standings(result: Ranking, chart: Chart, note: str) -> Diagram:
    """On one dataset. The chart has each algorithm's score as its only point, and the note says what those are."""
    (panel,) = chart.panels
    points = {name: panel.series[name][0] for name in mean_ranks(result)}
    rows = [_Standing(name, point.y, number(point.y), (point.low, point.high)) for name, point in points.items()]
    ends = [end for row in rows for end in row.interval]
    axis = measured_axis(result.inputs.metrics[0], [row.value for row in rows], ends)
    axis = axis._replace(label=chart.y.label.partition(" (")[0], ticks=axis.ticks[:: 1 + (len(axis.ticks) > 4)])
    return _diagram(result, axis, rows, [rank_scope(result), result.titles.in_sentence(note)])


def _diagram(result: Ranking, axis: ChartAxis, rows: Sequence[_Standing], caption: Sequence[str]) -> Diagram:
    titles = [result.titles(row.name) for row in rows]
    left = text_width(titles) + 10
    right = left + _LENGTH
    width = right + text_width(row.text for row in rows) + 12
    low, high = axis.limits

    def at(value: float) -> float:
        return left + _LENGTH * (value - low) / (high - low)

    lines = [Polyline([left, right], [_TOP, _TOP])]
    annotations = [Annotation((left + right) / 2, 6, axis.label)]
    for tick, text in axis.ticks:
        lines.append(Polyline([at(tick)] * 2, [_TOP - 3, _TOP]))
        annotations.append(Annotation(at(tick), _TOP - 9, text))
    markers = []
    for i, (row, title) in enumerate(zip(rows, titles, strict=True)):
        y = _TOP + _ROW * (i + 0.8)
        lines.append(Polyline([left, right], [y, y], 0.5, "#dddddd"))
        if all(map(math.isfinite, row.interval)):
            lines.append(Polyline(list(map(at, row.interval)), [y, y], 1, "#666666", "interval"))
        markers.append(AlgorithmMarker(at(row.value), y, result.inputs.labels[row.name]))
        annotations += [Annotation(left - 8, y, title, "end"), Annotation(right + 8, y, row.text, "start")]
    bottom = _TOP + _ROW * (len(rows) + 1.2)
    wrapper = textwrap.TextWrapper(int(width / _LETTER), break_on_hyphens=False)
    wrapped = [line for sentence in (*caption, *omissions(result)) for line in wrapper.wrap(sentence)]
    annotations += [Annotation(2, bottom + _LINE * i, line, "start") for i, line in enumerate(wrapped)]
    return Diagram(width, bottom + _LINE * len(wrapped), lines, annotations, markers)
