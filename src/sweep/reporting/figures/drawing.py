"""Charts and diagrams as Matplotlib figures, and those as the bytes of a file."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sweep.analysis.titles import Titles
from sweep.errors import warn
from sweep.reporting.figures.charts import Chart, Panel
from sweep.reporting.figures.diagrams import Diagram, text_width
from sweep.reporting.figures.notebook import NotebookFigure
from sweep.reporting.figures.scales import ChartAxis, from_shortfall, shortfall
from sweep.reporting.figures.styles import FONT, Style

WIDTH = 7.2  # inches
# Text with two dollar signs would be set as a formula, and a user's own settings might hand it to TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": FONT}
_COLUMNS, _ROW_HEIGHT, _LEGEND_ROW = 3, 1.45, 0.16
_TALL_ROW, _LONE_FRONT = 1.85, 3.1  # heights with fewer columns, and of a panel that holds every algorithm
# In inches: a line of the heading or of a panel's title, the ticks under a panel, an axis's label, and the margin.
_LINE, _TICKS, _LABEL, _MARGIN = 0.135, 0.2, 0.17, 0.08
# Without a date, the same figure is the same file.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_BOXES = "The figures' font lacks some letters of a name, and shows boxes for them."


def marker(style: Style, joined: bool = True) -> dict[str, Any]:
    """Arguments of a line that give it the algorithm's style."""
    return {
        "color": style.colour,
        "linestyle": (0, style.dashes) if style.dashes and joined else "-",
        "linewidth": 1 if joined else 0,
        "marker": style.shape,
        "markersize": marker_size(style),
        "markeredgewidth": 0.8,
        "fillstyle": "full" if style.fill == "none" else style.fill,
        "markerfacecolor": "white" if style.fill == "none" else style.colour,
        "markerfacecoloralt": "white",
    }


def marker_size(style: Style) -> float:
    """In points. At one size, squares would look much heavier than stars."""
    return {"s": 4, "D": 3.6, "o": 4.4, "P": 6, "X": 6, "*": 8}.get(style.shape, 5)


def draw(charts: Sequence[Chart], styles: Mapping[str, Style], title: str, note: str, titles: Titles) -> Figure:
    """A grid of panels with one legend. Each line's label is its algorithm.

    The margins follow from the lengths of the texts. Matplotlib's layout engines would take most of a report's time.
    """
    widest = max(len(chart.panels) for chart in charts)
    columns = len(charts) if widest == 1 else widest
    columns = 2 if columns == 4 else min(columns, _COLUMNS)
    places: list[tuple[int, Chart, Panel]] = []
    for chart in charts:
        start = places[-1][0] + 1 if places else 0
        start += -start % columns if widest > 1 else 0  # a dataset with several panels begins a row
        places += [(start + i, chart, panel) for i, panel in enumerate(chart.panels)]
    rows = places[-1][0] // columns + 1

    names = [name for name in styles if any(name in panel.series for _, _, panel in places)]
    lone_front = columns == 1 and bool(charts[0].front or charts[0].scatter)
    width = WIDTH if columns > 1 or lone_front else 0.62 * WIDTH
    fitting = max(1, min(len(names), int(width / (0.62 + 0.062 * max(len(styles[name].title) for name in names)))))
    legend_rows = math.ceil(len(names) / fitting)
    heading = [line for text in (title, titles.in_sentence(note)) for line in _wrapped(text, width)]
    taken = {place for place, _, _ in places}
    one_label = len({chart.y.label for chart in charts}) == 1 or widest > 1
    one_x_label = len({chart.x.label for chart in charts}) == 1
    ticks = text_width(text for chart in charts for _, text in chart.y.ticks) / 72 + _MARGIN
    left, between = _MARGIN + _LABEL + ticks, _MARGIN + ticks + (0 if one_label else _LABEL)
    panel_width = (width - left - 2 * _MARGIN - (columns - 1) * between) / columns
    headings = [
        [line for part in chart.heading(panel, titles).split("\n") for line in _wrapped(part, panel_width + ticks)]
        for _, chart, panel in places
    ]
    above = _MARGIN + _LINE * max(map(len, headings))
    labels_inside = not one_x_label or any(
        place + columns not in taken for place in taken if place // columns < rows - 1
    )
    below = _TICKS + (_LABEL if labels_inside else 0)
    panel_height = _LONE_FRONT if lone_front else _ROW_HEIGHT if columns == _COLUMNS else _TALL_ROW
    top, bottom = 2 * _MARGIN + _LINE * len(heading) + above, 2 * _MARGIN + _LEGEND_ROW * legend_rows + _TICKS + _LABEL
    height = top + rows * panel_height + (rows - 1) * (above + below) + bottom

    figure = NotebookFigure(figsize=(width, height))
    figure.set_layout_engine("none")  # whatever the user's settings say
    figure.suptitle("\n".join(heading), y=1 - _MARGIN / height, **LITERAL)
    grid = figure.add_gridspec(
        rows,
        columns,
        left=left / width,
        right=1 - 2 * _MARGIN / width,
        top=1 - top / height,
        bottom=bottom / height,
        wspace=between / panel_width,
        hspace=(above + below) / panel_height,
    )
    for (place, chart, panel), lines in zip(places, headings, strict=True):
        axes = figure.add_subplot(grid[divmod(place, columns)])
        _panel(axes, chart, panel, styles)
        axes.set_title("\n".join(lines), pad=3, y=1, **LITERAL)
        axes.xaxis.set_label_coords(0.5, -_TICKS / panel_height)
        axes.yaxis.set_label_coords(-ticks / panel_width, 0.5)
        if place + columns not in taken or not one_x_label:
            axes.set_xlabel(chart.x.label, **LITERAL)
        if place % columns == 0 or not one_label:
            axes.set_ylabel("\n".join(_wrapped(chart.y.label, panel_height + above + below)), **LITERAL)

    handles = [Line2D([], [], **marker(styles[name], joined=not charts[0].scatter)) for name in names]
    # A label that starts with an underscore would be left out, so the texts are set afterwards.
    legend = figure.legend(
        handles,
        [" "] * len(names),
        loc="lower center",
        ncols=math.ceil(len(names) / legend_rows),
        frameon=False,
        fontsize=FONT,
        handlelength=3,
        columnspacing=1.2,
        labelspacing=0.4,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=styles[name].title, **LITERAL)
    return figure


def _wrapped(text: str, inches: float) -> list[str]:
    return textwrap.wrap(text, int(inches * 15.5), break_on_hyphens=False)


def _panel(axes: Axes, chart: Chart, panel: Panel, styles: Mapping[str, Style]) -> None:
    # Before the ticks are made, or each would be changed afterwards.
    axes.tick_params(labelsize=FONT - 1, length=2.5, pad=2)
    axes.grid(axis="y", color="#e4e4e4", linewidth=0.5)
    _scale(axes, "x", chart.x)
    _scale(axes, "y", chart.y)
    for i, (name, points) in enumerate(panel.series.items()):
        x, y, low, high = np.array([point[:4] for point in points], float).T
        x += (i - (len(panel.series) - 1) / 2) * chart.dodge
        ends = np.stack([[x, x], np.clip([low, high], *chart.y.limits)]).T  # by point, end and coordinate
        intervals = LineCollection(list(ends), colors=styles[name].colour, linewidths=0.7, alpha=0.6)
        axes.add_collection(intervals, autolim=False)
        axes.add_line(Line2D(x, y, label=name, **marker(styles[name], joined=not chart.scatter)))
    if chart.front:
        axes.plot(*zip(*chart.front, strict=True), color="#c4c4c4", linewidth=2.5, zorder=1, gid="front")
    if chart.baseline:
        axes.axhline(0, color="black", linewidth=0.6, zorder=1)
    if chart.scatter:
        axes.axvline(0, color="black", linewidth=0.6, zorder=1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)


def _scale(axes: Axes, side: str, axis: ChartAxis) -> None:
    scale = {"value": "function", "functions": (shortfall, from_shortfall)}
    if axis.scale != "linear":
        getattr(axes, f"set_{side}scale")(**scale if axis.scale == "shortfall" else {"value": axis.scale})
    drawn = getattr(axes, f"{side}axis")
    drawn.set_ticks([tick for tick, _ in axis.ticks], [text for _, text in axis.ticks])
    drawn.set_ticks([], minor=True)
    axes.set(**{f"{side}lim": axis.limits})


def draw_diagram(diagram: Diagram, styles: Mapping[str, Style]) -> Figure:
    figure = NotebookFigure(figsize=(diagram.width / 72, diagram.height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, diagram.width), ylim=(diagram.height, 0))
    axes.set_axis_off()
    for x, y, width, colour, role in diagram.lines:
        axes.add_line(Line2D(x, y, color=colour, linewidth=width, solid_capstyle="butt", gid=role or None))
    for label in diagram.annotations:
        side = {"start": "left", "middle": "center", "end": "right"}[label.anchor]
        axes.text(label.x, label.y, label.text, ha=side, va="center", **LITERAL)
    for mark in diagram.markers:
        axes.plot(mark.x, mark.y, label=mark.algorithm, **marker(styles[mark.algorithm]))
    return figure


def picture(figure: Figure, format: str) -> bytes:
    buffer = io.BytesIO()
    # Publishers refuse the default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        figure.savefig(buffer, format=format, dpi=200, metadata=_METADATA[format])
    messages = [str(warning.message) for warning in caught]
    for message in dict.fromkeys(_BOXES if "missing from" in text else text for text in messages):
        warn(message)
    return buffer.getvalue()
