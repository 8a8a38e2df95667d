"""The critical-difference diagram and the hubness bars, as lines and text that both Matplotlib and the page draw."""

import math
import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import pandas as pd

from sweep.analysis.notes import Titles, split_count
from sweep.analysis.options import POSTHOC
from sweep.analysis.results import Ranking
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.figures.styles import text_width
from sweep.reporting.tables.display import percent

Anchor = Literal["start", "middle", "end"]
_WIDTH, _LENGTH, _ROW, _BAR_ROW, _ARM = 518, 350, 13, 6, 14
_LETTERS, _LINE = 28, 9  # of a name, before it wraps
_SHARES = {"hub_share": "hubs", "antihub_share": "anti-hubs", "bad_hub_share": "bad hubs"}
_BARS = {"hubness_skewness": "skewness"} | _SHARES
_BAR, _COLUMN = 48, 86


class Polyline(NamedTuple):
    x: list[float]
    y: list[float]
    width: float = 0.7
    colour: str = "#000000"
    role: str = ""  # the line's id in Matplotlib, and its class on the page


class Annotation(NamedTuple):
    x: float
    y: float
    text: str
    anchor: Anchor = "middle"


class AlgorithmMarker(NamedTuple):
    x: float
    y: float
    algorithm: str


class Diagram(NamedTuple):
    """In points, from the top left."""

    width: float
    height: float
    lines: list[Polyline]
    annotations: list[Annotation]
    markers: list[AlgorithmMarker]
    caption: str = ""


def name_lines(name: str, after: str = "") -> list[str]:
    """What comes `after` the name stays in one piece."""
    *lines, last = textwrap.wrap(name, _LETTERS) or [""]
    return [*lines, last, after] if after and len(last + after) > _LETTERS + 4 else [*lines, f"{last} {after}".strip()]


def row_height(names: Iterable[list[str]]) -> float:
    return _ROW + _LINE * (max(map(len, names)) - 1)


def stacked(x: float, y: float, lines: list[str], anchor: Anchor) -> list[Annotation]:
    return [Annotation(x, y + _LINE * (i - (len(lines) - 1) / 2), line, anchor) for i, line in enumerate(lines)]


def rank_diagram(result: Ranking) -> Diagram:
    """As in Demšar (2006). The bars are the table's own groups, so the two cannot disagree."""
    overview, inputs, ranks, k = result.overview, result.inputs, result.mean_ranks, len(result.mean_ranks)
    # If the overall test finds nothing, no pair differs, however far apart. A ruler would say otherwise.
    found = overview.friedman_p < overview.alpha
    critical = overview.critical_difference if found and math.isfinite(overview.critical_difference) else None
    kept = {
        name: f", keeps {percent(share)}" if own_size else ""
        for name, share, own_size in zip(inputs.algorithms, inputs.kept, inputs.own_size, strict=True)
    }
    labels = {name: name_lines(result.titles(name), f"({rank:.2f}{kept[name]})") for name, rank in ranks.items()}
    side = text_width(line for lines in labels.values() for line in lines) + _ARM + 14
    row = row_height(labels.values())
    # With few datasets the critical difference is longer than the whole axis.
    length = min(_LENGTH, max(_WIDTH - 2 * side, 120))
    unit = length / max(k - 1, critical or 0)
    width = 2 * side + length
    left = (width - unit * (k - 1)) / 2

    def at(rank: float) -> float:
        return left + unit * (rank - 1)

    top = 52 if critical else 32
    lines = [Polyline([at(1), at(k)], [top, top])]
    annotations = [Annotation(width / 2, top - 24, "mean rank (1 is best)")]
    for rank in range(1, k + 1):
        lines.append(Polyline([at(rank)] * 2, [top - 3, top]))
        if (rank - 1) % math.ceil(14 / unit) == 0:
            annotations.append(Annotation(at(rank), top - 10, str(rank)))
    if critical:
        start = min(at(1), (width - unit * critical) / 2)
        end = start + unit * critical
        lines.append(Polyline([start, end], [18, 18], 1, role="critical"))
        lines += [Polyline([x, x], [15, 21]) for x in (start, end)]
        annotations.append(Annotation(start, 8, f"critical difference {critical:.2f}", "start"))

    bars = [[ranks[name] for name in group] for group in result.groups if len(group) > 1]
    first_row, half = top + 8 + row / 2 + _BAR_ROW * len(bars), math.ceil(k / 2)
    markers = []
    for i, (name, mean) in enumerate(ranks.items()):
        outward, edge = (-1, at(1) - _ARM) if i < half else (1, at(k) + _ARM)
        y = first_row + row * (i if i < half else k - 1 - i)
        lines.append(Polyline([at(mean), at(mean), edge], [top, y, y], 0.6, "#666666", "rank"))
        markers.append(AlgorithmMarker(edge, y, inputs.labels[name]))
        annotations += stacked(edge + 7 * outward, y, labels[name], "end" if i < half else "start")
    for i, bar in enumerate(bars):
        # A bar juts out a little, so that one of tied algorithms shows, but never as far as another's line.
        jut = min([2, *(unit * abs(end - mean) / 3 for mean in ranks.values() if mean not in bar for end in bar)])
        ends = [at(min(bar)) - jut, at(max(bar)) + jut]
        lines.append(Polyline(ends, [top + 8 + _BAR_ROW * i] * 2, 2.6, role="group"))
    return Diagram(width, first_row + row * half, lines, annotations, markers, " ".join(_caption(result)))


def rank_scope(result: Ranking) -> str:
    overview, metrics = result.overview, " and ".join(map(metric_title, result.inputs.metrics))
    ratio = "each at its own size" if math.isnan(overview.ratio) else f"K/N = {overview.ratio:g}"
    datasets = counted(overview.n_datasets, "dataset")
    return f"Mean ranks by {metrics} on {datasets}, {ratio}, noise {result.titles(overview.noise)}."


def _caption(result: Ranking) -> Iterator[str]:
    """The figure is also read without the notes of its table."""
    overview, inputs, titles = result.overview, result.inputs, result.titles
    yield rank_scope(result)
    if not result.is_tested:
        yield "One dataset allows no test."
    elif overview.friedman_p >= overview.alpha:
        yield f"Friedman's test finds no difference (p = {overview.friedman_p:.2g}), so one bar joins all."
    else:
        yield f"Along a bar, {POSTHOC[overview.posthoc]} finds no difference (α = {overview.alpha:g})."
    if lacking := [name for name in inputs.left_out if name not in inputs.at_other_ratios]:
        yield f"Left out, as results are missing: {listing(map(titles, lacking), 6)}."
    if inputs.at_other_ratios:
        yield f"Not shown, as they run at another ratio: {listing(map(titles, inputs.at_other_ratios), 6)}."
    if inputs.n_splits_lost:
        yield f"{counted(inputs.n_splits_lost, 'split')} left out, as not every algorithm has a score there."
    if inputs.n_copies:
        yield f"Copies of a dataset count once, which merges {counted(inputs.n_copies, 'dataset')} into others."


def hubness_diagram(means: pd.DataFrame, setting: str, titles: Titles) -> Diagram:
    """From the rows of `mean_diagnostics` for one noise setting. The three shares have one scale."""
    k, splits = listing(means["hubness_k"].unique()), split_count(means["n"].to_numpy())
    caption = (
        f"Hubness of the training rows at k = {k}, {setting}; means over {splits}. A hub is among the k nearest of "
        "over 2k rows, an anti-hub of none, and a bad hub has an error above the mean."
    )
    datasets = [name_lines(titles(name)) for name in means["dataset"]]
    left, row = text_width(line for lines in datasets for line in lines) + 14, row_height(datasets)
    rows = [17 + row * (i + 0.5) for i in range(len(means))]
    annotations = [text for y, name in zip(rows, datasets, strict=True) for text in stacked(left - 8, y, name, "end")]
    lines = []
    for i, (name, heading) in enumerate(_BARS.items()):
        form = "{:.1%}" if name in _SHARES else "{:z.2f}"
        scale = means[list(_SHARES) if name in _SHARES else [name]].to_numpy()
        low, high = min(scale.min(), 0), max(scale.max(), 0)
        unit = _BAR / (high - low or 1)
        zero = left + i * _COLUMN - low * unit
        annotations.append(Annotation(left + i * _COLUMN, 8, heading, "start"))
        for y, value in zip(rows, means[name], strict=True):
            lines.append(Polyline([zero, zero + value * unit], [y, y], 8, "#7a8794", name))
            annotations.append(
                Annotation(zero + max(value, 0) * unit + 3, y, form.format(value).replace("-", "−"), "start")
            )
        lines.append(Polyline([zero, zero], [rows[0] - 7, rows[-1] + 7]))
    return Diagram(left + _COLUMN * len(_BARS), rows[-1] + row, lines, annotations, [], caption)
