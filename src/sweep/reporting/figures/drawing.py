"""Charts and diagrams as Matplotlib figures, and those as the bytes of a file."""

import io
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

from sweep.analysis.notes import Titles
from sweep.errors import warn
from sweep.reporting.figures.arrangement import MARGIN, TICKS, Arrangement, arrange
from sweep.reporting.figures.charts import Chart, Panel
from sweep.reporting.figures.diagrams import Diagram
from sweep.reporting.figures.scales import ChartAxis, from_shortfall, shortfall
from sweep.reporting.figures.styles import FONT, Style

# Text with two dollar signs would be set as a formula, and a user's own settings might hand it to TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": FONT}
# Without a date, the same figure is the same file.
_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}
_BOXES = "The figures' font lacks some letters of a name, and shows boxes for them."
_SCREEN_DPI, _SHARPNESS = 110, 2


class NotebookFigure(Figure):
    """A plain Figure has a picture in Jupyter only once pyplot has set up its backend.

    Pyplot never learns of this one, so it does not show it a second time at the end of the cell.
    """

    caption = ""  # a paper sets it as text, so only a notebook's picture has it

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        buffer, lines = io.BytesIO(), textwrap.fill(self.caption, int(15 * self.get_figwidth()))
        below = self.text(0.01, 0, lines, va="top", **LITERAL)
        self.savefig(buffer, format="png", dpi=_SCREEN_DPI * _SHARPNESS, bbox_inches="tight")
        below.remove()
        return buffer.getvalue(), {"width": round(self.get_figwidth() * _SCREEN_DPI)}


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


def draw(charts: Sequence[Chart], styles: Mapping[str, Style], caption: str, titles: Titles) -> NotebookFigure:
    """A grid of panels with one legend. Each line's label is its algorithm. The caption is a template."""
    arrangement = arrange(charts, styles, titles)
    (width, height), (panel_width, panel_height) = arrangement.size, arrangement.panel_size
    figure, (left, top) = _with_legend(arrangement, styles), arrangement.corner
    figure.caption = titles.in_sentence(caption)
    grid = figure.add_gridspec(
        *arrangement.shape,
        left=left / width,
        right=1 - 2 * MARGIN / width,
        top=1 - top / height,
        bottom=arrangement.origin(arrangement.places[-1])[1] / height,
        wspace=arrangement.gaps[0] / panel_width,
        hspace=arrangement.gaps[1] / panel_height,
    )
    for place in arrangement.places:
        axes = figure.add_subplot(grid[place.row, place.column])
        _panel(axes, place.chart._replace(x=place.chart.x.across(72 * panel_width)), place.panel, styles)
        axes.set_title(place.title, pad=3, y=1, **LITERAL)
        axes.xaxis.set_label_coords(0.5, -TICKS / panel_height)
        axes.yaxis.set_label_coords(-arrangement.tick_width / panel_width, 0.5)
        axes.set_xlabel(place.x_label, **LITERAL)
        axes.set_ylabel(place.y_label, **LITERAL)
    return figure


def _with_legend(arrangement: Arrangement, styles: Mapping[str, Style]) -> NotebookFigure:
    figure, names = NotebookFigure(figsize=arrangement.size), arrangement.legend
    figure.set_layout_engine("none")  # whatever the user's settings say
    joined = not arrangement.places[0].chart.scatter
    # A label that starts with an underscore would be left out, so the texts are set afterwards.
    legend = figure.legend(
        [Line2D([], [], **marker(styles[name], joined)) for name in names],
        [" "] * len(names),
        loc="lower center",
        ncols=arrangement.legend_columns,
        frameon=False,
        fontsize=FONT,
        handlelength=3,
        columnspacing=1.2,
        labelspacing=0.4,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=names[name], **LITERAL)
    return figure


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
        intervals = LineCollection(list(ends), color=styles[name].colour, linewidth=0.7, alpha=0.6)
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


def draw_diagram(diagram: Diagram, styles: Mapping[str, Style]) -> NotebookFigure:
    figure = NotebookFigure(figsize=(diagram.width / 72, diagram.height / 72))
    figure.caption = diagram.caption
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
        figure.savefig(buffer, format=format, dpi=200, **_OPTIONS[format])
    messages = [str(warning.message) for warning in caught]
    for message in dict.fromkeys(_BOXES if "missing from" in text else text for text in messages):
        warn(message)
    return buffer.getvalue()
