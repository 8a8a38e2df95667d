"""Where a figure's panels and texts go, in inches.

The margins follow from the lengths of the texts. Matplotlib's layout engines would take most of a report's time.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sweep.analysis.notes import Titles
from sweep.reporting.figures.charts import Chart, Panel
from sweep.reporting.figures.styles import Style, text_width

WIDTH = 7.2
# A line of a panel's title, the ticks under a panel, an axis's label, and the margin.
LINE, TICKS, _LABEL, MARGIN = 0.135, 0.2, 0.17, 0.08
_COLUMNS, _ROW_HEIGHT, _LEGEND_ROW, _HANDLE = 3, 1.45, 0.16, 0.55
_TALL_ROW, _LONE_FRONT = 1.85, 3.1  # heights with fewer columns, and of a panel that holds every algorithm
_PANELS_HEIGHT, _LEAST_HEIGHT = 8.5, 0.8  # of all rows on a page, and of a panel where that cannot hold them


class Place(NamedTuple):
    chart: Chart
    panel: Panel
    row: int
    column: int
    title: str
    x_label: str  # empty where another panel has it
    y_label: str


class Arrangement(NamedTuple):
    size: tuple[float, float]
    places: list[Place]
    shape: tuple[int, int]  # rows and columns
    corner: tuple[float, float]  # of the first panel, from the left and from the top
    panel_size: tuple[float, float]
    gaps: tuple[float, float]  # between columns, and between rows
    tick_width: float
    legend: dict[str, str]  # by algorithm
    legend_columns: int

    def origin(self, place: Place) -> tuple[float, float]:
        """The panel's lower left corner, from that of the figure."""
        (left, top), (width, height) = self.corner, self.panel_size
        from_top = top + height + place.row * (height + self.gaps[1])
        return left + place.column * (width + self.gaps[0]), self.size[1] - from_top


def arrange(charts: Sequence[Chart], styles: Mapping[str, Style], titles: Titles) -> Arrangement:
    widest = max(len(chart.panels) for chart in charts)
    columns = len(charts) if widest == 1 else widest
    columns = 2 if columns == 4 else min(columns, _COLUMNS)
    panels: dict[int, tuple[Chart, Panel]] = {}
    for chart in charts:
        start = max(panels, default=-1) + 1
        start += -start % columns if widest > 1 else 0  # a dataset with several panels begins a row
        panels |= {start + i: (chart, panel) for i, panel in enumerate(chart.panels)}
    rows = max(panels) // columns + 1

    names = [name for name in styles if any(name in panel.series for _, panel in panels.values())]
    lone_front = columns == 1 and bool(charts[0].front or charts[0].scatter)
    width = WIDTH if columns > 1 or lone_front else 0.62 * WIDTH
    legend = {name: "\n".join(_wrapped(styles[name].title, 0.8 * width - _HANDLE)) for name in names}
    entry_lines = [text.split("\n") for text in legend.values()]
    entry_width = _HANDLE + text_width(line for lines in entry_lines for line in lines) / 72
    legend_rows = math.ceil(len(names) / max(1, int(width / entry_width)))
    legend_height = _LEGEND_ROW * (legend_rows + sum(map(len, entry_lines)) - len(names))
    one_label = len({chart.y.label for chart in charts}) == 1 or widest > 1
    one_x_label = len({chart.x.label for chart in charts}) == 1
    ticks = text_width(text for chart in charts for _, text in chart.y.ticks) / 72 + MARGIN
    left, between = MARGIN + _LABEL + ticks, MARGIN + ticks + (0 if one_label else _LABEL)
    panel_width = (width - left - 2 * MARGIN - (columns - 1) * between) / columns
    headings = [
        [line for part in chart.heading(panel, titles).split("\n") for line in _wrapped(part, panel_width + ticks)]
        for chart, panel in panels.values()
    ]
    above = MARGIN + LINE * max(map(len, headings))
    labels_inside = not one_x_label or any(i + columns not in panels for i in panels if i // columns < rows - 1)
    below = TICKS + (_LABEL if labels_inside else 0)
    panel_height = _LONE_FRONT if lone_front else _ROW_HEIGHT if columns == _COLUMNS else _TALL_ROW
    panel_height = max(min(panel_height, _PANELS_HEIGHT / rows - above - below), _LEAST_HEIGHT)
    top, bottom = MARGIN + above, 2 * MARGIN + legend_height + TICKS + _LABEL
    height = top + rows * panel_height + (rows - 1) * (above + below) + bottom

    places = []
    for (i, (chart, panel)), lines in zip(panels.items(), headings, strict=True):
        x_label = chart.x.label if i + columns not in panels or not one_x_label else ""
        y_label = _wrapped(chart.y.label, panel_height + above + below) if i % columns == 0 or not one_label else []
        places.append(Place(chart, panel, i // columns, i % columns, "\n".join(lines), x_label, "\n".join(y_label)))
    return Arrangement(
        size=(width, height),
        places=places,
        shape=(rows, columns),
        corner=(left, top),
        panel_size=(panel_width, panel_height),
        gaps=(between, above + below),
        tick_width=ticks,
        legend=legend,
        legend_columns=math.ceil(len(names) / legend_rows),
    )


def _wrapped(text: str, inches: float) -> list[str]:
    return textwrap.wrap(text, int(inches * 15.5), break_on_hyphens=False)
