"""How often the corrected t-test calls one of two equal learners better, from scripts/false_positives.py."""

import json
from functools import cache
from pathlib import Path

import xarray as xr

from sweep.arrays import Mask

RATES = Path(__file__).with_suffix(".json")


def design_name(kind: str, size: float, n_splits: int) -> str:
    """`size` is the number of folds, or the share that is held out."""
    if kind == "kfold":
        return f"{n_splits / size:g} × {size}-fold".removeprefix("1 × ")
    return f"{n_splits} holdouts of {100 * size:g}%"


@cache
def _rates() -> dict[str, dict[str, float]]:
    """By design and alpha."""
    return dict(json.loads(RATES.read_text()))


def false_positive_note(cube: xr.Dataset, used: Mask, alpha: float) -> str:
    """`used` has the splits of each tested comparison. It speaks of the one that has the most."""
    rule, splits = cube.attrs["protocol"]["definition"], used[used.sum(axis=1).argmax()]
    design = design_name(rule["kind"], rule.get("folds", rule.get("test_size", 0)), int(splits.sum()))
    whole_repeats = "repeat" in cube.coords and len(set(cube["repeat"].values[splits])) * rule.get("folds", 1)
    if rule.get("stratify") and whole_repeats == splits.sum() and f"{alpha:g}" in _rates().get(design, {}):
        rate = _rates()[design][f"{alpha:g}"]
        share = f"about {rate:.0%}" if rate >= 0.01 else "under 1%"
        return f"In simulations of this design ({design}), one of two equal learners gets p < α {share} of the time."
    rates = [by_alpha["0.05"] for by_alpha in _rates().values()]
    return (
        "How often one of two equal learners gets p < α is unknown for these splits and this α. "
        f"In the designs that were simulated, it is up to {max(rates):.0%} of the time at α = 0.05."
    )
