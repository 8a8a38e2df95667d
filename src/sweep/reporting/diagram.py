"""The critical-difference diagram (Demšar, 2006)."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from sweep.errors import counted, listing
from sweep.metrics import metric_title
from sweep.reporting.sketches import Mark, Sketch, Stroke, Words, room_for

POSTHOC_TITLES = {"nemenyi": "Nemenyi's test", "wilcoxon": "Wilcoxon's test with Holm's correction"}
_LENGTH, _ROW, _BAR_ROW, _ARM = 270, 13, 6, 14


def rank_sketch(table: pd.DataFrame) -> Sketch:
    """Of `sweep.rank`, with or without `pairs`. The bars are the table's own groups, so the two cannot disagree."""
    facts = table.attrs
    ranks: dict[str, float] = dict(pd.DataFrame(list(facts["ranks"].values())).mean())
    k = len(ranks)
    # If the overall test finds nothing, no pair differs, however far apart. A ruler would say otherwise.
    found = facts["iman_davenport_p"] < facts["alpha"]
    critical = facts["critical_difference"] if found and math.isfinite(facts["critical_difference"]) else None
    caption = [*_caption(facts), *_omissions(facts)]
    labels = {name: f"{name} ({rank:.2f})" for name, rank in ranks.items()}
    side = room_for(labels.values()) + _ARM + 14
    # With few datasets the critical difference is longer than the whole axis.
    length = _LENGTH * (1.3 if k > 12 else 1)
    unit = length / max(k - 1, critical or 0)
    width = max(2 * side + length, room_for(caption) + 10)
    left = (width - unit * (k - 1)) / 2

    def at(rank: float) -> float:
        return left + unit * (rank - 1)

    top = 52 if critical else 32
    strokes = [Stroke([at(1), at(k)], [top, top])]
    words = [Words(width / 2, top - 24, "mean rank (1 is best)")]
    for rank in range(1, k + 1):
        strokes.append(Stroke([at(rank)] * 2, [top - 3, top]))
        if (rank - 1) % math.ceil(14 / unit) == 0:
            words.append(Words(at(rank), top - 10, str(rank)))
    if critical:
        start = min(at(1), (width - unit * critical) / 2)
        end = start + unit * critical
        strokes.append(Stroke([start, end], [18, 18], 1, role="critical"))
        strokes += [Stroke([x, x], [15, 21]) for x in (start, end)]
        words.append(Words(start, 8, f"critical difference {critical:.2f}", "start"))

    bars = [[ranks[name] for name in group] for group in facts["groups"] if len(group) > 1]
    first_row, half = top + 14 + _BAR_ROW * len(bars), math.ceil(k / 2)
    marks = []
    for i, (name, mean) in enumerate(ranks.items()):
        outward, edge = (-1, at(1) - _ARM) if i < half else (1, at(k) + _ARM)
        y = first_row + _ROW * (i if i < half else k - 1 - i)
        strokes.append(Stroke([at(mean), at(mean), edge], [top, y, y], 0.6, "#666666", "rank"))
        marks.append(Mark(edge, y, name))
        words.append(Words(edge + 7 * outward, y, labels[name], "end" if i < half else "start"))
    for i, bar in enumerate(bars):
        # A bar juts out a little, so that one of tied algorithms shows, but never as far as another's line.
        jut = min([2, *(unit * abs(end - mean) / 3 for mean in ranks.values() if mean not in bar for end in bar)])
        ends = [at(min(bar)) - jut, at(max(bar)) + jut]
        strokes.append(Stroke(ends, [top + 8 + _BAR_ROW * i] * 2, 2.6, role="group"))
    bottom = first_row + _ROW * half + 6
    words += [Words(width / 2, bottom + 11 * i, line) for i, line in enumerate(caption)]
    return Sketch(width, bottom + 11 * len(caption), strokes, words, marks)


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
