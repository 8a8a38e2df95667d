"""Effects as a forest plot: a row for each, with its estimate and interval on one axis for each metric."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sweep.analysis.results import Effects
from sweep.metrics import metric_title
from sweep.reporting.figures.diagrams import Annotation, Diagram, Polyline, text_width
from sweep.reporting.figures.scales import measured_axis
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
        limits, ticks = _ratio_axis(values) if is_ratio else _difference_axis(values)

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
    return Diagram(width, y, lines, annotations, [])


def _difference_axis(values: Sequence[float]) -> tuple[Sequence[float], list[tuple[float, str]]]:
    axis = measured_axis("", [value for value in values if math.isfinite(value)], zero=True)
    zero = [tick for tick, _ in axis.ticks].index(0)
    return axis.limits, axis.ticks[zero % 2 :: 2] if len(axis.ticks) > 5 else axis.ticks


def _ratio_axis(values: Sequence[float]) -> tuple[Sequence[float], list[tuple[float, str]]]:
    """Logarithmic, so that half and twice lie equally far from 1."""
    base = 10 if any(not 1 / 16 < value < 16 for value in values if 0 < value < math.inf) else 2
    limits, ticks = _difference_axis([math.log(value, base) for value in values if value > 0])
    rounded = [
        float(f"{base**tick - 1:.2g}") + 1 if abs(tick) < 0.2 else float(f"{base**tick:.2g}") for tick, _ in ticks
    ]
    return [base**limit for limit in limits], [(tick, f"{tick:g}") for tick in rounded]
