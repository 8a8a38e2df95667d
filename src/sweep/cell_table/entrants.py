"""Algorithms at different ratios in one table. An entrant is an algorithm at one ratio, such as `knn-pam-k1@0.1`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweep.arrays import Floats, Mask
from sweep.cell_table.conditions import Where, conditions, spec_in
from sweep.cell_table.selecting import NO_SUCH_PAIR, masks, names_a_ratio, pairs_named, unchecked_masks
from sweep.cell_table.table import Cells, Keep, categorical
from sweep.errors import InputError, choices


def entrant_name(label: str, ratio: float) -> str:
    return f"{label}@{ratio:.12g}"


def ratios_entered(cells: Cells, ratio: float) -> Floats:
    """For each algorithm this ratio, or its own if it runs at one only, as those do that choose their size."""
    runs = cells.present(cells.tried, "algorithm", "ratio")
    return np.where(runs.sum(axis=1) == 1, cells.coordinate("ratio")[runs.argmax(axis=1)], ratio)


def names_an_entrant(cells: Cells, where: Where, reference: str | None = None) -> bool:
    given = dict(conditions(where))
    names = [reference or "", *given.get("algorithm", []), *given.get("algorithm!", [])]
    return any(names_a_ratio(cells, name) for name in names)


def with_entrants(cells: Cells) -> Cells:
    """With the column `entrant`, by algorithm and rising ratio, and without the rows that belong to none.

    One that the cube has at ratio 1 alone keeps its label, as that ratio says nothing of what it keeps.
    """
    order = np.argsort(cells.coordinate("ratio"))
    entered = cells.present(cells.tried, "algorithm", "ratio")[:, order]
    if not entered.size:
        raise InputError("This cube has no cells yet.")
    entered[:, -1] |= ~entered.any(axis=1)  # one that runs nowhere is there to be named as left out
    algorithms, places = np.nonzero(entered)
    ratios, n_ratios = order[places], entered.sum(axis=1)
    names = [
        label if ratio == 1 and n_ratios[a] == 1 else entrant_name(label, ratio)
        for a, label, ratio in zip(
            algorithms, cells.coordinate("algorithm")[algorithms], cells.coordinate("ratio")[ratios], strict=True
        )
    ]
    positions = {"position of the ratio": ratios, "position of the algorithm": algorithms}
    table = pd.DataFrame(positions, pd.Index(np.array(names, object), dtype="object"))
    numbers = np.full((cells.size("ratio"), cells.size("algorithm")), -1)
    numbers[ratios, algorithms] = np.arange(len(names))
    codes = numbers[cells.values("ratio"), cells.values("algorithm")]
    entrants = cells.assign(entrant=categorical(codes, table.index)).take(codes >= 0)
    return replace(entrants, labels=cells.labels | {"entrant": table})


def entrant_masks(cells: Cells, where: Where) -> tuple[Keep, dict[str, list[float]]]:
    """The selection, with `entrant` in place of ratio and algorithm.

    Then, with their ratios, the algorithms that were asked for and run at none of the chosen ones.
    """
    given = dict(conditions(where))
    named, excluded = given.pop("algorithm", None), given.pop("algorithm!", [])
    keep, (ratios, algorithms) = unchecked_masks(cells, given), cells.entrant_positions

    asked = keep["algorithm"][algorithms]
    if named is not None:
        asked &= np.any([entrants_named(cells, name, "--where algorithm=") for name in named], axis=0)
    for name in excluded:
        asked &= ~entrants_named(cells, name, "--where algorithm!=")
    chosen, labels = asked & keep["ratio"][ratios], cells.coordinate("algorithm")[algorithms]
    if not chosen.any():
        raise InputError(NO_SUCH_PAIR)
    if spec_in(given):  # which is checked against the algorithms that are left
        masks(cells, given | {"algorithm": list(set(labels[chosen]))})
    absent: dict[str, list[float]] = {}
    for i in np.flatnonzero(asked & ~np.isin(algorithms, algorithms[chosen])):
        absent.setdefault(labels[i], []).append(cells.coordinate("ratio")[ratios[i]])
    others = {axis: keep[axis] for axis in ("dataset", "split", "noise")}
    return cells.everything() | others | {"entrant": chosen}, absent


def entrants_named(cells: Cells, name: Any, option: str) -> Mask:
    """The entrant `label@ratio`, or all those of a label. Either part can be a pattern."""
    ratios, algorithms = cells.entrant_positions
    with suppress(InputError):
        if (found := pairs_named(cells, option, name)[ratios, algorithms]).any():
            return np.asarray(found)
    names = cells.coordinate("entrant")
    of_label = names[cells.coordinate("algorithm")[algorithms] == str(name).rpartition("@")[0]]
    hint = choices(str(name), of_label if len(of_label) else names)
    raise InputError(f"{option}{name}: the cube has no such algorithm at such a ratio. {hint}")
