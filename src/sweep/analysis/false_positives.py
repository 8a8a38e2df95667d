"""How often the corrected t-test calls one of two equal learners better, from scripts/false_positives.py."""

import json
from functools import cache
from pathlib import Path

from sweep.arrays import Mask
from sweep.cell_table.table import Cells

RATES = Path(__file__).with_suffix(".json")


def design_name(kind: str, size: float, stratify: bool, n_splits: int) -> str:
    """`size` is the number of folds, or the share that is held out."""
    if kind == "kfold":
        name = f"{n_splits / size:g} × {size}-fold".removeprefix("1 × ")
    else:
        name = f"{n_splits} holdouts of {100 * size:g}%"
    return name if stratify else f"{name}, not stratified"


@cache
def _rates() -> dict[str, dict[str, float]]:
    """By design and alpha."""
    return dict(json.loads(RATES.read_text()))


def false_positive_note(cells: Cells, used: Mask, alpha: float) -> str:
    """`used` has the splits of each tested comparison. It speaks of the one that has the most."""
    rule, splits = cells.attrs["protocol"]["definition"], used[used.sum(axis=1).argmax()]
    design, rate = "", None
    if rule["kind"] in ("holdout", "kfold") and "repeat" in cells.axes:
        design = design_name(rule["kind"], rule.get("folds") or rule["test_size"], rule["stratify"], int(splits.sum()))
        if len(set(cells.coordinate("repeat")[splits])) * rule.get("folds", 1) == splits.sum():  # whole repeats
            rate = _rates().get(design, {}).get(f"{alpha:g}")
    if rate is not None:
        share = f"about {rate:.0%}" if rate >= 0.01 else "under 1%"
        return f"In simulations of this design ({design}), one of two equal learners gets p < α {share} of the time."
    rates = [by_alpha["0.05"] for by_alpha in _rates().values()]
    return (
        "How often one of two equal learners gets p < α is unknown for these splits and this α. "
        f"In the designs that were simulated, it is up to {max(rates):.0%} of the time at α = 0.05."
    )
