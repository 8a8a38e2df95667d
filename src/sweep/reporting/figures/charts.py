"""What a chart shows, apart from how it is drawn: Matplotlib and the page's script both take these."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sweep.analysis.notes import Titles
from sweep.reporting.figures.scales import ChartAxis
from sweep.reporting.figures.styles import Style

ALL_DATASETS = ""  # in place of a dataset's name, for a chart that sums them up
SHARE_KEPT = "share of the training rows kept"
_MOST_IN_A_PANEL = 12


class Point(NamedTuple):
    x: float
    y: float  # NaN without a result, which breaks the line
    low: float = math.nan
    high: float = math.nan
    n: int = 0
    dataset: str = ""  # in a chart that has a point for each


class Panel(NamedTuple):
    title: str
    series: dict[str, list[Point]]  # by algorithm


class Chart(NamedTuple):
    """One dataset's panels, which share both axes."""

    dataset: str
    x: ChartAxis
    y: ChartAxis
    panels: list[Panel]
    # Series that have the same settings on x stand side by side, this far apart, or intervals would hide each other.
    dodge: float = 0
    baseline: bool = False  # a line at y = 0
    front: Sequence[tuple[float, float]] = ()  # the corners of a Pareto front's staircase
    scatter: bool = False  # its points are not joined, and there is a line at x = 0

    def heading(self, panel: Panel, titles: Titles) -> str:
        """The panel's title, with that of the dataset in place of its label."""
        return titles(self.dataset) + panel.title.removeprefix(self.dataset)


def panels(title: str, series: Mapping[str, list[Point]], styles: Mapping[str, Style]) -> list[Panel]:
    """One panel, or one for each of a few selectors if there would be too many lines to follow."""
    parts: dict[str, dict[str, list[Point]]] = {}
    for name, line in series.items():
        parts.setdefault(styles[name].panel, {})[name] = line
    if len(series) <= _MOST_IN_A_PANEL or len(parts) == 1:
        return [Panel(title, dict(series))]
    return [Panel(f"{title}, {selector}", lines) for selector, lines in parts.items()]


def points_of(parts: Iterable[Panel]) -> list[Point]:
    """Those with a result."""
    return [point for panel in parts for line in panel.series.values() for point in line if math.isfinite(point.y)]
