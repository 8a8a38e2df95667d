"""An axis's scale, limits and ticks. They are chosen here, so that the page and the files show the same."""

import math
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from sweep.arrays import Floats
from sweep.reporting.figures.styles import text_width

# "shortfall" is logarithmic in 1 − value: R² is at most 1, and has no floor.
Scale = Literal["linear", "log", "shortfall"]
_LOG_FROM = 30  # largest over smallest: a decade and a half
_MARGIN = 0.06


class ChartAxis(NamedTuple):
    label: str
    scale: Scale
    limits: tuple[float, float]
    ticks: list[tuple[float, str]]

    def across(self, points: float) -> "ChartAxis":
        """As a horizontal axis of this length: with every second tick, or third, if their labels would collide."""
        values = np.array([*self.limits, *(tick for tick, _ in self.ticks)])
        if self.scale != "linear":
            values = np.log10(values) if self.scale == "log" else shortfall(values)
        low, high, *places = values
        room = (text_width(text for _, text in self.ticks) + 4) * (high - low) / points
        step = next(n for n in count(1) if all(abs(np.diff(places[::n])) >= room))
        return self._replace(ticks=self.ticks[::step])


def shortfall(values: Floats) -> Floats:
    return np.asarray(-np.log10(np.maximum(1 - values, 1e-300)))


def from_shortfall(places: Floats) -> Floats:
    return np.asarray(1 - 10.0 ** np.minimum(-places, 300))


def settings_axis(label: str, settings: Iterable[float]) -> ChartAxis:
    """For ratios or rates. The ticks are the settings themselves, unless those crowd."""
    values = sorted(set(settings))
    span = values[-1] - values[0]
    if len(values) > 7 or any(np.diff(values) < span / 11):
        return measured_axis(label, values)
    margin = 0.09 * span or 0.1
    return ChartAxis(label, "linear", (values[0] - margin, values[-1] + margin), _labelled(values))


def measured_axis(
    label: str, values: Sequence[float], ends: Sequence[float] = (), wide: Scale = "linear", zero: bool = False
) -> ChartAxis:
    """Holds all `values`, and the `ends` of their intervals as far as the scale can.

    The scale is `wide` if the values span decades on it. With `zero`, a linear axis includes 0.
    """
    finite = [end for end in ends if math.isfinite(end)]
    sizes, reach = ([1 - value if wide == "shortfall" else value for value in part] for part in (values, finite))
    least, most = min(sizes), max(sizes)
    if wide == "linear" or least <= 0 or most < _LOG_FROM * least:
        every = [*values, *finite, 0.0] if zero else [*values, *finite]
        return _linear(label, min(every), max(every))
    # An interval that reaches down to 0 has no end on this scale, and runs off the edge.
    low, high = min([least, *(end for end in reach if end > least / 3)]), max([most, *reach])
    margin = 10 ** (_MARGIN * (math.log10(high) - math.log10(low)))
    low, high = low / margin, high * margin
    ticks = _decades(low, high)
    if wide == "log":
        return ChartAxis(f"{label} (log scale)", wide, (low, high), _labelled(ticks))
    return ChartAxis(
        f"{label} (1 − {label} on a log scale)", wide, (1 - high, 1 - low), _labelled(1 - t for t in ticks)
    )


def _linear(label: str, low: float, high: float) -> ChartAxis:
    span = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1
    low, high = low - _MARGIN * span, high + _MARGIN * span
    unit = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if (high - low) / (unit * size) <= 7)
    ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    # Very large and very small ticks share one power of ten.
    power = math.floor(math.log10(max(map(abs, ticks))) + 1e-9)
    power = 0 if -3 <= power < 5 else power
    decimals = max(0, power - math.floor(math.log10(step) + 1e-9))
    texts = [f"{tick / 10.0**power:.{decimals}f}" + (f"e{power}" if power and tick else "") for tick in ticks]
    return ChartAxis(
        label, "linear", (low, high), [(t, text.replace("-", "−")) for t, text in zip(ticks, texts, strict=True)]
    )


def _decades(low: float, high: float) -> list[float]:
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high))
    powers = range(first, last + 1, (last - first) // 7 + 1)
    sizes = (1, 3) if high < 1e3 * low else (1,)
    return [tick for power in powers for size in sizes if low <= (tick := size * 10.0**power) <= high]


def _labelled(ticks: Iterable[float]) -> list[tuple[float, str]]:
    def text(tick: float) -> str:
        digits, _, power = f"{tick:.6g}".partition("e")
        return (f"{digits}e{int(power)}" if power else digits).replace("-", "−")

    return [(tick, text(tick)) for tick in ticks]
