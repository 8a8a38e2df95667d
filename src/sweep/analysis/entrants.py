"""Algorithms at different ratios in one table. An entrant is an algorithm at one ratio, such as `knn-pam-k1@0.1`."""

from collections import Counter
from typing import Any

import numpy as np
import xarray as xr

from sweep.analysis.cell_values import array_of
from sweep.analysis.filters import (
    ENTRANT_LABEL,
    ENTRANT_RATIO,
    Where,
    conditions,
    coordinate,
    crossed,
    masks,
    names_a_ratio,
    pairs_named,
    spec_in,
    unchecked_masks,
)
from sweep.analysis.results import Note
from sweep.analysis.scores import Scores
from sweep.analysis.sizes import size_is_open
from sweep.analysis.skipped_cells import RATIOS_RUN, at_other_ratios, skips_by_reason
from sweep.arrays import Mask
from sweep.errors import InputError, choices, listing
from sweep.schema import Status


def entrant_name(label: str, ratio: float) -> str:
    return f"{label}@{ratio:.12g}"


def names_an_entrant(cube: xr.Dataset, where: Where, reference: str | None = None) -> bool:
    given = dict(conditions(where))
    names = [reference or "", *given.get("algorithm", []), *given.get("algorithm!", [])]
    return any(names_a_ratio(cube, name) for name in names)


def labels_of_entrants(scores: Scores) -> dict[str, str]:
    """By the name that a table gives it, each algorithm's label."""
    return dict(zip(scores["algorithm"], scores[ENTRANT_LABEL if scores.across_ratios else "algorithm"], strict=True))


def enter(scores: Scores, where: Where) -> dict[str, list[Any]]:
    """Make the entrants the algorithms of `scores`, under a single ratio. Returns `where` in their terms.

    One that the cube has at ratio 1 alone keeps its label, as that ratio says nothing of what it keeps.
    """
    cube, given = scores.cube, dict(conditions(where))
    named, excluded = given.pop("algorithm", None), given.pop("algorithm!", [])
    keep = unchecked_masks(cube, given)
    ratios, algorithms = _pairs(cube)
    labels, values = cube["algorithm"].to_numpy()[algorithms], cube["ratio"].to_numpy()[ratios]
    n_ratios = Counter(labels)
    names = [
        label if ratio == 1 and n_ratios[label] == 1 else entrant_name(label, ratio)
        for label, ratio in zip(labels, values.tolist(), strict=True)
    ]

    entered = cube.drop_vars(RATIOS_RUN, errors="ignore").isel(
        ratio=xr.Variable("entrant", ratios), algorithm=xr.Variable("entrant", algorithms)
    )
    entered = entered.rename_vars(ratio=ENTRANT_RATIO, algorithm=ENTRANT_LABEL).rename_dims(entrant="algorithm")
    entered = entered.assign_coords(algorithm=np.array(names, object)).expand_dims(ratio=[1.0])
    by_label = {label["label"]: label for label in cube.attrs["labels"]["algorithm"]}
    renamed = [by_label[label] | {"label": name} for label, name in zip(labels, names, strict=True)]
    scores.cube = entered.transpose(*cube["status"].dims, ...)
    scores.cube.attrs = cube.attrs | {"labels": cube.attrs["labels"] | {"algorithm": renamed}}

    asked = keep["algorithm"][algorithms]

    def matching(key: str, name: Any) -> Mask:
        try:
            found = pairs_named(cube, f"--where {key}", name)[ratios, algorithms]
        except InputError:
            found = np.zeros(len(labels), bool)
        if not found.any():
            raise _no_such_entrant(scores, str(name), f"--where {key}=")
        return np.asarray(found)

    if named is not None:
        asked &= np.any([matching("algorithm", name) for name in named], axis=0)
    for name in excluded:
        asked &= ~matching("algorithm!", name)
    chosen = asked & keep["ratio"][ratios]
    if not chosen.any():
        raise InputError("No algorithm in the cube runs at a ratio that meets all the conditions.")
    if spec_in(given):  # which is checked against the algorithms that are left
        masks(cube, given | {"algorithm": list(set(labels[chosen]))})
    absent: dict[str, list[float]] = {}
    for i in np.flatnonzero(asked & ~np.isin(labels, labels[chosen])):
        absent.setdefault(labels[i], []).append(values[i])
    if absent:
        scores.notes.append(_absence(absent, "add that ratio to --where ratio=…"))
    others = {key: wanted for key, wanted in given.items() if _axis(cube, key) not in ("ratio", "algorithm")}
    return others | {"algorithm": scores["algorithm"][chosen].tolist()}


def _axis(cube: xr.Dataset, key: str) -> str:
    return str(coordinate(cube, key, "--where").dims[0])


def _pairs(cube: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the entrants' ratios and algorithms, by algorithm and rising ratio."""
    tried = array_of(cube, "status") < Status.SKIPPED
    for cells in skips_by_reason(cube, ~tried).values():
        tried |= cells
    order = np.argsort(cube["ratio"].to_numpy())
    entered = np.asarray(tried.any(axis=(0, 1, 4)))[order]
    if not entered.size:
        raise InputError("This cube has no cells yet.")
    entered[-1] |= ~entered.any(axis=0)  # one that runs nowhere is there to be named as left out
    algorithms, ratios = np.nonzero(entered.T)
    return order[ratios], algorithms


def entrants_named(scores: Scores, name: str, option: str) -> Mask:
    """The entrant `label@ratio`, or all those of a label."""
    labels, (label, _, ratio) = scores[ENTRANT_LABEL], name.rpartition("@")
    found = labels == name
    if not found.any():
        try:
            found = (labels == label) & (np.abs(scores[ENTRANT_RATIO] - float(ratio)) <= 1e-13)
        except ValueError:
            found = np.zeros(len(labels), bool)
    if not found.any():
        raise _no_such_entrant(scores, name, option)
    return np.asarray(found)


def _no_such_entrant(scores: Scores, name: str, option: str) -> InputError:
    of_label = scores["algorithm"][scores[ENTRANT_LABEL] == name.rpartition("@")[0]]
    hint = choices(name, of_label if len(of_label) else scores["algorithm"])
    return InputError(f"{option}{name}: the cube has no such algorithm at such a ratio. {hint}")


def note_other_ratios(scores: Scores, keep: dict[str, Mask], advice: str) -> list[str]:
    """Name and return the chosen algorithms that are absent because they run at other ratios.

    In `advice`, `{ratios}` stands for all the ratios that it takes to include them.
    """
    covered = np.isin(scores["task"], [task for measure in scores.measures for task in measure.tasks])
    absent = at_other_ratios(scores.cube, crossed(keep | {"dataset": keep["dataset"] & covered}))
    if absent:
        ratios = sorted(set(scores["ratio"][keep["ratio"]].tolist()).union(*absent.values()))
        scores.notes.append(_absence(absent, advice.format(ratios=",".join(f"{ratio:.12g}" for ratio in ratios))))
    return list(absent)


def note_own_sizes_elsewhere(scores: Scores, keep: dict[str, Mask]) -> None:
    """For a table that sets no algorithms against each other. That `none` needs ratio 1 goes without saying."""
    open_size = keep["algorithm"] & size_is_open(scores.cube)
    note_other_ratios(scores, keep | {"algorithm": open_size}, "use --where ratio={ratios}")


def _absence(absent: dict[str, list[float]], advice: str) -> Note:
    by_ratios: dict[str, list[str]] = {}
    for label, ratios in absent.items():
        by_ratios.setdefault(listing(f"{ratio:.12g}" for ratio in ratios), []).append(label)
    names = "; ".join(f"{listing(labels, 12)} (ratio {ratios})" for ratios, labels in by_ratios.items())
    return Note(f"Not here, as they run at another ratio: {names}. To include them, {advice}.")
