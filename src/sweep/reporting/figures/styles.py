"""Each algorithm's plotting style.

Each has a colour and a shape of its own. In a large crossed grid those tell the learner, and fill and dashes the
selector, or the other way round, so that at most four algorithms share a colour and a shape.
"""

import json
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from sweep.analysis.learning_curves import learning_curves
from sweep.analysis.notes import titles_of
from sweep.cell_table.table import Cells

FONT = 8  # points
# Okabe and Ito's colours without the yellow, which is faint on white, and two of Paul Tol's.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000", "#56b4e9", "#882255", "#999933")
_SHAPES = ("o", "s", "^", "D", "v", "<", ">", "p", "P", "X", "*")
_FILLS = ("full", "none", "left", "bottom")
_DASHES: tuple[tuple[float, ...], ...] = ((), (4, 2), (1, 1.6), (6, 1.6, 1, 1.6), (8, 3))


class Style(NamedTuple):
    colour: str
    shape: str  # a Matplotlib marker
    fill: str  # a Matplotlib fill style
    dashes: tuple[float, ...]  # in line widths
    panel: str  # the selector, if a crowded chart may have a panel for each
    title: str  # in a legend


def algorithm_styles(cells: Cells) -> dict[str, Style]:
    """From all the labels that the cube has ever had, so that a selection changes no style."""
    labels, titles = cells.attrs["labels"]["algorithm"], titles_of(cells)
    learners, selectors = (
        [
            json.dumps({key: value for key, value in label["definition"].items() if key.startswith("selector") == side})
            for label in labels
        ]
        for side in (False, True)
    )
    by_learner, by_selector = (max(Counter(side).values(), default=0) for side in (learners, selectors))
    sides = (learners, selectors) if by_learner <= by_selector else (selectors, learners)
    is_crossed = len(labels) > len(_COLOURS) and len(set(sides[1])) <= len(_FILLS)
    looks: dict[str, int] = {}
    fills: dict[tuple[str, int], int] = {}
    repeats = Counter[tuple[str, str]]()  # one definition under several names
    found = {}
    for label, major, minor in zip(labels, *sides, strict=True):
        j = fills.setdefault((minor, repeats[major, minor]), len(fills))
        repeats[major, minor] += 1
        i = looks.setdefault(major if is_crossed else label["label"], len(looks))
        # Once the shapes are used up, the dashes move on, so that colour is never the only difference.
        dashes = _DASHES[(j + i // len(_SHAPES)) % len(_DASHES)]
        found[label["label"]] = Style(
            _COLOURS[i % len(_COLOURS)],
            _SHAPES[i % len(_SHAPES)],
            _FILLS[j % len(_FILLS)],
            dashes,
            label["definition"]["selector"] if is_crossed and sides[0] is learners else "",
            titles(label["label"]),
        )
    return found


def with_learning_curves(cells: Cells) -> dict[str, Style]:
    """Also for the curves whose name is no algorithm's. Such a one looks like its first point."""
    styles = algorithm_styles(cells)
    curves = {name: curve for name, curve in learning_curves(cells).items() if name not in styles}
    return styles | {name: styles[next(iter(curve))]._replace(title=name) for name, curve in curves.items()}


def text_width(texts: Iterable[str]) -> float:
    """A generous width for the longest, as the page's font is not known."""
    return max(map(_width, texts), default=0) * FONT


@lru_cache(2**12)
def _width(text: str) -> float:
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW@%" or letter > "\u2e7f":  # the scripts of East Asia
        return 1
    return 0.72 if letter.isupper() else 0.6
