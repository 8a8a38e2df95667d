"""Each algorithm's plotting style. Colour and shape tell the learner; fill and dashes tell the first four selectors."""

import json
from collections import Counter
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
    selector: str
    title: str  # in a legend


def algorithm_styles(cells: Cells) -> dict[str, Style]:
    """From all the labels that the cube has ever had, so neither a selection nor a grown grid changes a style."""
    looks: dict[tuple[str, int | None], int] = {}
    selectors: dict[tuple[str, int], int] = {}
    repeats = Counter[tuple[str, str]]()  # one definition under several names
    found, titles = {}, titles_of(cells)
    for label in cells.attrs["labels"]["algorithm"]:
        definition = label["definition"]
        learner, selector = (
            json.dumps({key: value for key, value in definition.items() if key.startswith("selector") == side})
            for side in (False, True)
        )
        j = selectors.setdefault((selector, repeats[learner, selector]), len(selectors))
        repeats[learner, selector] += 1
        # A lone marker shows no dashes, so once the fills are used up, a selector takes a colour and a shape.
        i = looks.setdefault((learner, j if j >= len(_FILLS) else None), len(looks))
        # Once the shapes are used up, the dashes move on, so that colour is never the only difference.
        dashes = _DASHES[(j + i // len(_SHAPES)) % len(_DASHES)]
        found[label["label"]] = Style(
            _COLOURS[i % len(_COLOURS)],
            _SHAPES[i % len(_SHAPES)],
            _FILLS[j % len(_FILLS)],
            dashes,
            definition["selector"],
            titles(label["label"]),
        )
    return found


def with_learning_curves(cells: Cells) -> dict[str, Style]:
    """Also for the curves whose name is no algorithm's. Such a one looks like its first point."""
    styles = algorithm_styles(cells)
    curves = {name: curve for name, curve in learning_curves(cells).items() if name not in styles}
    return styles | {name: styles[next(iter(curve))]._replace(title=name) for name, curve in curves.items()}
