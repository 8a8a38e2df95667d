"""Effects as a forest plot: a row for each, with its estimate and interval on one axis for each metric."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sweep.analysis.results import Effects
from sweep.metrics import metric_title
from sweep.reporting.figures.diagrams import Annotation, Diagram, Polyline
from sweep.reporting.figures.scales import ChartAxis, measured_axis
from sweep.reporting.figures.styles import text_width
from sweep.reporting.tables.display import Names, records_of
from sweep.reporting.tables.effects import estimate_text, level_text

_LENGTH, _ROW, _DOT, _INDENT = 170, 12, 4, 8  # in points
_GREY = "#888888"
Row = dict[str, Any]


def forest(result: Effects) -> Diagram:
    """An effect that the test does not decide is grey."""
    names, by_metric = Names(result), dict[str, list[tuple[str, str, Row]]]()
    for row in records_of(result.frame):
        level, reference = (level_text(row["factor"], row[key], names) for key in ("level", "reference"))
        label = ", ".join([level, *(f"{key} {level_text(key, row[key], names)}" for key in result.by)])
        if not math.isnan(row["effect"]):
            by_metric.setdefault(row["metric"], []).append((f"{row['factor']}, against {reference}", label, row))
    entries = [entry for own in by_metric.values() for entry in own]
    left = text_width(text for heading, label, _ in entries for text in (heading, label)) + 2 * _INDENT
    lines, annotations, y = [], [], 0.0
    for metric, own in by_metric.items():
        is_ratio = own[0][2]["scale"] == "ratio"
        values = [row[key] for *_, row in own for key in ("effect", "ci_low", "ci_high")]
        _, _, limits, ticks = _axis(values, is_ratio)

        def at(value: float, limits: Sequence[float] = limits, is_ratio: bool = is_ratio) -> float:
            low, place, high = (np.log if is_ratio else np.array)(
                [limits[0], min(max(value, limits[0]), limits[1]), limits[1]]
            )
            return float(left + _LENGTH * (place - low) / (high - low))

        top, last = y + _ROW / 2, ""
        for heading, label, row in own:
            if heading != last:
                y, last = y + 1.3 * _ROW, heading
                annotations.append(Annotation(2, y, heading, "start"))
            y += _ROW
            colour, x = "#000000" if row["verdict"] in ("better", "worse") else _GREY, at(row["effect"])
            if math.isfinite(row["ci_high"]):
                lines.append(Polyline([at(row["ci_low"]), at(row["ci_high"])], [y, y], 1, colour, "interval"))
            lines.append(Polyline([x - _DOT / 2, x + _DOT / 2], [y, y], _DOT, colour, "effect"))
            annotations.append(Annotation(2 + _INDENT, y, label, "start"))
            annotations.append(Annotation(left + _LENGTH + _INDENT, y, estimate_text(row), "start"))
        y += 0.8 * _ROW
        lines += [Polyline([at(is_ratio)] * 2, [top, y], 0.5, _GREY), Polyline([left, left + _LENGTH], [y, y])]
        for tick, text in ticks:
            lines.append(Polyline([at(tick)] * 2, [y, y + 3]))
            annotations.append(Annotation(at(tick), y + 9, text))
        label = f"{'ratio of' if is_ratio else 'difference in'} {metric_title(metric)}"
        annotations.append(Annotation(left + _LENGTH / 2, y + 20, label))
        y += 2.3 * _ROW
    width = left + _LENGTH + text_width(estimate_text(row) for *_, row in entries) + 2 * _INDENT
    corrected = " after Holm's correction, which the intervals lack" * (result.testing.correction == "holm")
    caption = (
        f"Hodges-Lehmann estimates over the datasets, with {result.testing.level} intervals where there are enough of "
        f"them. Black is significant{corrected}, and grey is not."
    )
    return Diagram(width, y, lines, annotations, [], caption)


def _axis(values: Sequence[float], is_ratio: bool) -> ChartAxis:
    """It holds the place of no effect. Ratios are on a log scale, so that half and twice lie equally far from 1."""
    finite = [float(is_ratio), *(value for value in values if math.isfinite(value) and (value > 0 or not is_ratio))]
    axis = measured_axis("", finite)
    if is_ratio:
        low, high = min(finite), max(finite)
        margin = (high / low) ** 0.06 if high > low else 1.1
        limits = low / margin, high * margin
        powers = range(math.floor(math.log10(limits[0])), math.ceil(math.log10(limits[1])))
        rounded = [size * 10.0**power for power in powers for size in ((1, 2, 5) if high < 100 * low else (1,))]
        ticks = [(tick, f"{tick:g}") for tick in rounded] if high > 4 * low else axis.ticks
        axis = ChartAxis("", "log", limits, [tick for tick in ticks if limits[0] <= tick[0] <= limits[1]])
    return axis.across(_LENGTH)
