"""The picture of `drawing.draw` without Matplotlib's axes, for files that nobody will edit in Python.

Axes and their ticks take half of a figure's time. Here all panels share one artist for each kind of line.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from sweep.arrays import Floats
from sweep.reporting.figures.arrangement import TICKS, Arrangement, Place
from sweep.reporting.figures.drawing import FRONT, GRID, INTERVALS, LITERAL, framed, marker
from sweep.reporting.figures.scales import ChartAxis, shortfall
from sweep.reporting.figures.styles import FONT, Style

_TICK, _TICK_PAD, _TITLE_PAD = 2.5 / 72, 2 / 72, 3 / 72  # inches
_GAP = np.full((1, 2), np.nan)
_TICK_TEXT: dict[str, Any] = LITERAL | {"fontsize": FONT - 1}


class _Strokes:
    """Those of all panels, in inches."""

    def __init__(self) -> None:
        self.grid: list[ArrayLike] = []
        self.fronts: list[ArrayLike] = []
        self.zeros: list[ArrayLike] = []
        self.axes: list[ArrayLike] = []
        self.intervals: dict[str, list[ArrayLike]] = {}
        self.series: dict[str, list[Floats]] = {}


def draw_flat(arrangement: Arrangement, styles: Mapping[str, Style]) -> Figure:
    figure, strokes = framed(arrangement, styles), _Strokes()
    for place in arrangement.places:
        _panel(figure, strokes, arrangement, place)

    def add(lines: list[ArrayLike], **look: Any) -> None:
        figure.add_artist(LineCollection(lines, transform=figure.dpi_scale_trans, **look))

    add(strokes.grid, **GRID, zorder=0)
    add(strokes.fronts, **FRONT)
    add(strokes.zeros, color="black", linewidth=0.6, zorder=1)
    add(strokes.axes, color="black", linewidth=0.8, capstyle="projecting", zorder=2.5)
    for name, lines in strokes.intervals.items():
        add(lines, color=styles[name].colour, **INTERVALS)
    for name, pieces in strokes.series.items():
        look = marker(styles[name], joined=not arrangement.places[0].chart.scatter)
        x, y = np.concatenate(pieces).T
        figure.add_artist(Line2D(x, y, label=name, transform=figure.dpi_scale_trans, **look))
    return figure


def _shares(axis: ChartAxis, values: ArrayLike) -> Floats:
    """Of the axis's length. What lies beyond its limits goes to the edge."""
    scaled = np.clip(np.append(values, axis.limits), *axis.limits)
    if axis.scale != "linear":
        scaled = np.log10(scaled) if axis.scale == "log" else shortfall(scaled)
    return np.asarray((scaled[:-2] - scaled[-2]) / (scaled[-1] - scaled[-2]))


def _panel(figure: Figure, strokes: _Strokes, arrangement: Arrangement, place: Place) -> None:
    chart, (left, bottom), (width, height) = place.chart, arrangement.origin(place), arrangement.panel_size
    right, top = left + width, bottom + height

    def across(values: ArrayLike) -> Floats:
        return left + width * _shares(chart.x, values)

    def up(values: ArrayLike) -> Floats:
        return bottom + height * _shares(chart.y, values)

    def write(x: float, y: float, text: str, **look: Any) -> None:
        if text:
            figure.text(x, y, text, transform=figure.dpi_scale_trans, **look)

    strokes.axes.append([(left, top), (left, bottom), (right, bottom)])
    for x, (_, text) in zip(across([tick for tick, _ in chart.x.ticks]), chart.x.ticks, strict=True):
        strokes.axes.append([(x, bottom), (x, bottom - _TICK)])
        write(x, bottom - _TICK - _TICK_PAD, text, ha="center", va="top", **_TICK_TEXT)
    for y, (_, text) in zip(up([tick for tick, _ in chart.y.ticks]), chart.y.ticks, strict=True):
        strokes.axes.append([(left, y), (left - _TICK, y)])
        strokes.grid.append([(left, y), (right, y)])
        write(left - _TICK - _TICK_PAD, y, text, ha="right", va="center_baseline", **_TICK_TEXT)
    write(left + width / 2, top + _TITLE_PAD, place.title, ha="center", va="baseline", **LITERAL)
    write(left + width / 2, bottom - TICKS, place.x_label, ha="center", va="top", **LITERAL)
    upright = {"ha": "center", "va": "bottom", "rotation": 90, "rotation_mode": "anchor"}
    write(left - arrangement.tick_width, bottom + height / 2, place.y_label, **upright, **LITERAL)

    if chart.front:
        shares, scores = np.array(chart.front).T
        strokes.fronts.append(np.column_stack([across(shares), up(scores)]))
    if chart.baseline:
        strokes.zeros.append([(left, up(0)[0]), (right, up(0)[0])])
    if chart.scatter:
        strokes.zeros.append([(across(0)[0], bottom), (across(0)[0], top)])
    for i, (name, points) in enumerate(place.panel.series.items()):
        settings, *values = np.array([point[:4] for point in points], float).T
        xs = across(settings + (i - (len(place.panel.series) - 1) / 2) * chart.dodge)
        means, lows, highs = map(up, values)
        ends = np.stack([[xs, xs], [lows, highs]]).T  # by point, end and coordinate
        strokes.intervals.setdefault(name, []).extend(ends[np.isfinite(ends).all(axis=(1, 2))])
        strokes.series.setdefault(name, []).extend([np.column_stack([xs, means]), _GAP])
