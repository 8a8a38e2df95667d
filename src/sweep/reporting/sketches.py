"""Pictures of plain lines and words, laid out once for both the page and the files."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from matplotlib.figure import Figure

from sweep.reporting.drawing import FONT, LITERAL, marker
from sweep.reporting.styles import Style

Anchor = Literal["start", "middle", "end"]


class Stroke(NamedTuple):
    x: list[float]
    y: list[float]
    width: float = 0.7
    colour: str = "#000000"
    role: str = ""  # the line's id in Matplotlib, and its class on the page


class Words(NamedTuple):
    x: float
    y: float
    text: str
    anchor: Anchor = "middle"


class Mark(NamedTuple):
    x: float
    y: float
    algorithm: str


class Sketch(NamedTuple):
    """In points, from the top left."""

    width: float
    height: float
    strokes: list[Stroke]
    words: list[Words]
    marks: list[Mark]


def room_for(texts: Iterable[str]) -> float:
    """A generous width for the longest, as the page's font is not known."""
    return (
        max(
            sum(1 if own in "mwMW@%" or own > "\u2e7f" else 0.72 if own.isupper() else 0.6 for own in text)
            for text in texts
        )
        * FONT
    )


def draw_sketch(sketch: Sketch, looks: Mapping[str, Style]) -> Figure:
    figure = Figure(figsize=(sketch.width / 72, sketch.height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, sketch.width), ylim=(sketch.height, 0))
    axes.set_axis_off()
    for x, y, width, colour, role in sketch.strokes:
        axes.plot(x, y, color=colour, linewidth=width, solid_capstyle="butt", gid=role or None)
    for words in sketch.words:
        side = {"start": "left", "middle": "center", "end": "right"}[words.anchor]
        axes.text(words.x, words.y, words.text, ha=side, va="center", **LITERAL)
    for mark in sketch.marks:
        axes.plot(mark.x, mark.y, label=mark.algorithm, **marker(looks[mark.algorithm]))
    return figure
