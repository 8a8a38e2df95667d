"""The critical-difference diagram and the hubness bars, as lines and text that both Matplotlib and the page draw."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd

from sweep.analysis.scores import split_count
from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.figures.styles import FONT
from sweep.reporting.tables.layouts import HUBNESS_COLUMNS

Anchor = Literal["start", "middle", "end"]
POSTHOC_TITLES = {"nemenyi": "Nemenyi's test", "wilcoxon": "Wilcoxon's test with Holm's correction"}
_LENGTH, _ROW, _BAR_ROW, _ARM = 270, 13, 6, 14
_SHARES = ["hub_share", "antihub_share", "bad_hub_share"]
_BARS = ["hubness_skewness", *_SHARES]
_BAR, _COLUMN = 66, 108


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
    strokes: list[Polyline]
    words: list[Annotation]
    marks: list[AlgorithmMarker]


def text_width(texts: Iterable[str]) -> float:
    """A generous width for the longest, as the page's font is not known."""
    return (
        max(
            sum(1 if own in "mwMW@%" or own > "\u2e7f" else 0.72 if own.isupper() else 0.6 for own in text)
            for text in texts
        )
        * FONT
    )


def rank_diagram(table: pd.DataFrame) -> Diagram:
    """Of `sweep.rank`, with or without `pairs`. The bars are the table's own groups, so the two cannot disagree."""
    facts = table.attrs
    ranks: dict[str, float] = dict(pd.DataFrame(list(facts["ranks"].values())).mean())
    k = len(ranks)
    # If the overall test finds nothing, no pair differs, however far apart. A ruler would say otherwise.
    found = facts["iman_davenport_p"] < facts["alpha"]
    critical = facts["critical_difference"] if found and math.isfinite(facts["critical_difference"]) else None
    caption = [*_caption(facts), *_omissions(facts)]
    labels = {name: f"{name} ({rank:.2f})" for name, rank in ranks.items()}
    side = text_width(labels.values()) + _ARM + 14
    # With few datasets the critical difference is longer than the whole axis.
    length = _LENGTH * (1.3 if k > 12 else 1)
    unit = length / max(k - 1, critical or 0)
    width = max(2 * side + length, text_width(caption) + 10)
    left = (width - unit * (k - 1)) / 2

    def at(rank: float) -> float:
        return left + unit * (rank - 1)

    top = 52 if critical else 32
    strokes = [Polyline([at(1), at(k)], [top, top])]
    words = [Annotation(width / 2, top - 24, "mean rank (1 is best)")]
    for rank in range(1, k + 1):
        strokes.append(Polyline([at(rank)] * 2, [top - 3, top]))
        if (rank - 1) % math.ceil(14 / unit) == 0:
            words.append(Annotation(at(rank), top - 10, str(rank)))
    if critical:
        start = min(at(1), (width - unit * critical) / 2)
        end = start + unit * critical
        strokes.append(Polyline([start, end], [18, 18], 1, role="critical"))
        strokes += [Polyline([x, x], [15, 21]) for x in (start, end)]
        words.append(Annotation(start, 8, f"critical difference {critical:.2f}", "start"))

    bars = [[ranks[name] for name in group] for group in facts["groups"] if len(group) > 1]
    first_row, half = top + 14 + _BAR_ROW * len(bars), math.ceil(k / 2)
    marks = []
    for i, (name, mean) in enumerate(ranks.items()):
        outward, edge = (-1, at(1) - _ARM) if i < half else (1, at(k) + _ARM)
        y = first_row + _ROW * (i if i < half else k - 1 - i)
        strokes.append(Polyline([at(mean), at(mean), edge], [top, y, y], 0.6, "#666666", "rank"))
        marks.append(AlgorithmMarker(edge, y, name))
        words.append(Annotation(edge + 7 * outward, y, labels[name], "end" if i < half else "start"))
    for i, bar in enumerate(bars):
        # A bar juts out a little, so that one of tied algorithms shows, but never as far as another's line.
        jut = min([2, *(unit * abs(end - mean) / 3 for mean in ranks.values() if mean not in bar for end in bar)])
        ends = [at(min(bar)) - jut, at(max(bar)) + jut]
        strokes.append(Polyline(ends, [top + 8 + _BAR_ROW * i] * 2, 2.6, role="group"))
    bottom = first_row + _ROW * half + 6
    words += [Annotation(width / 2, bottom + 11 * i, line) for i, line in enumerate(caption)]
    return Diagram(width, bottom + 11 * len(caption), strokes, words, marks)


def _omissions(facts: Mapping[Any, Any]) -> list[str]:
    """The figure is also read without the notes of its table."""
    lines = []
    if facts["left_out"]:
        lines.append(f"Left out for want of results: {listing(facts['left_out'], 3)}.")
    if facts["n_splits_lost"]:
        lines.append(f"Left out for all, as some algorithms lack a score: {counted(facts['n_splits_lost'], 'split')}.")
    if facts["n_copies"]:
        lines.append(f"Counted with another of the same data: {counted(facts['n_copies'], 'dataset')}.")
    return lines


def _caption(facts: Mapping[Any, Any]) -> list[str]:
    metrics = " and ".join(map(metric_title, facts["metric"].split("/")))
    scope = (
        f"By {metrics} on {counted(facts['n_datasets'], 'dataset')}, K/N = {facts['ratio']:g}, noise {facts['noise']}."
    )
    if facts["n_datasets"] < 2:
        return [scope, "One dataset allows no test."]
    overall = f"p = {facts['iman_davenport_p']:.2g}"
    if facts["iman_davenport_p"] >= facts["alpha"]:
        return [scope, f"Iman and Davenport's test finds no difference ({overall}), so one bar joins all."]
    return [scope, f"Along a bar, {POSTHOC_TITLES[facts['posthoc']]} finds no difference (α = {facts['alpha']:g})."]


def hubness_diagram(means: pd.DataFrame, setting: str) -> Diagram:
    """From the rows of `mean_diagnostics` for one noise setting. The three shares have one scale."""
    k, splits = listing(means["hubness_k"].unique()), split_count(means["n"].to_numpy())
    title = f"Training rows at k = {k}, {setting}; means over {splits}"
    left = text_width(means["dataset"]) + 14
    width, rows = max(left + _COLUMN * len(_BARS), text_width([title])), [42 + _ROW * i for i in range(len(means))]
    words = [Annotation(width / 2, 9, title)]
    words += [Annotation(left - 8, y, name, "end") for y, name in zip(rows, means["dataset"], strict=True)]
    strokes = []
    for i, name in enumerate(_BARS):
        heading, form = HUBNESS_COLUMNS[name]
        scale = means[_SHARES if name in _SHARES else [name]].to_numpy()
        low, high = min(scale.min(), 0), max(scale.max(), 0)
        unit = _BAR / (high - low or 1)
        zero = left + i * _COLUMN - low * unit
        words.append(Annotation(left + i * _COLUMN, 27, heading, "start"))
        for y, value in zip(rows, means[name], strict=True):
            strokes.append(Polyline([zero, zero + value * unit], [y, y], 8, "#7a8794", name))
            words.append(Annotation(zero + max(value, 0) * unit + 3, y, form.format(value).replace("-", "−"), "start"))
        strokes.append(Polyline([zero, zero], [rows[0] - 7, rows[-1] + 7]))
    return Diagram(width, rows[-1] + 12, strokes, words, [])
