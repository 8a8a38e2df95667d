"""Which algorithms are one learner on growing samples of the training rows."""

import json
import re
from typing import Any

from sweep.cell_table.table import Cells
from sweep.methods.selectors import SELECTORS


def sampled_share(definition: dict[str, Any]) -> float | None:
    """The share of the training rows that an algorithm's filter is told to draw, if it has such a filter."""
    name, given = definition.get("filter", ("", {}))
    if name not in SELECTORS or not SELECTORS[name].only_as_filter or "share" not in SELECTORS[name].parameters:
        return None
    return float((SELECTORS[name].defaults | given)["share"])


def learning_curves(cells: Cells) -> dict[str, dict[str, float]]:
    """By the label without its filter, a curve's algorithms with their shares, rising.

    The algorithm without any filter is the point at share 1, unless a sample is. All the labels that the cube has
    ever had count, so that a selection changes no name.
    """
    sampled: dict[str, dict[str, float]] = {}
    unfiltered: dict[str, str] = {}
    names: dict[str, str] = {}
    for label in cells.attrs["labels"]["algorithm"]:
        definition, text = label["definition"], label["label"]
        key = json.dumps({part: value for part, value in definition.items() if part != "filter"}, sort_keys=True)
        if "filter" not in definition:
            unfiltered.setdefault(key, text)
        elif (share := sampled_share(definition)) is not None and share not in sampled.setdefault(key, {}).values():
            sampled[key][text] = share
            # A share such as 1e-05 has a hyphen of its own.
            names.setdefault(key, re.sub(rf"-filter_{definition['filter'][0]}(_share[\d.]+(e-\d+)?)?", "", text))
    taken = {label["label"] for label in cells.attrs["labels"]["algorithm"]}
    curves: dict[str, dict[str, float]] = {}
    for key, shares in sampled.items():
        name = unfiltered.get(key, names[key])
        if name in curves or (key not in unfiltered and name in taken):  # a spec gave two learners one name
            name = next(iter(shares))
        if key in unfiltered and 1 not in shares.values():
            shares[unfiltered[key]] = 1.0
        curves[name] = dict(sorted(shares.items(), key=lambda member: member[1]))
    return curves
