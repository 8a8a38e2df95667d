"""Matching two sets of labels, such as a cube's and a spec's, or those of two cubes. Opens no file."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sweep.arrays import TASKS, Ints, Mask
from sweep.errors import listing
from sweep.schema import DIMENSIONS, Label

# How the names of two kinds of revision begin, which are of values and not of code.
COLUMN_NAMES, GLOBAL_VARIABLE = "the column names of ", "`"
# In a definition as JSON: a spec's Python object, with its name and its fingerprint.
_OBJECT = re.compile(r'"python:([^"]+)#([0-9a-f]{16})"')


class Labelled(Protocol):
    """A cube's manifest, or a grid."""

    @property
    def protocol(self) -> dict[str, Any]: ...

    @property
    def labels(self) -> dict[str, list[Label]]: ...


@dataclass(frozen=True)
class LabelMatch:
    """The masks have the shape of the old labels."""

    labels: dict[str, list[Label]]  # the old ones in their new meaning, then those that are only new
    positions: list[Ints]  # by axis, of the new labels among those
    outdated: Mask  # cells of a label or a protocol that has changed its meaning
    gained_folds: Mask  # cells of a ready-made fold that only the new dataset has
    conflicts: list[str]  # what has changed, in words


def match_labels(old: Labelled, new: Labelled, held: Mask, reasons: Mapping[str, str] | None = None) -> LabelMatch:
    """Join the axes, and find the old cells whose labels mean something else among the new.

    Only a change that outdates one of the `held` cells is a conflict. `reasons` explains corrections, by their names.
    A change of a dataset's diagnostics outdates no cell: see `diagnostics_differ`.
    """
    outdated = np.zeros(held.shape, bool)
    subjects: dict[str, list[str]] = {}
    for subject, changes, cells in _differences(old, new, reasons or {}):
        if changes:
            outdated[cells] = True
            if held[cells].any():
                subjects.setdefault("; ".join(changes), []).append(subject)
    labels, positions = {}, []
    for dimension in DIMENSIONS:
        joined = {label["label"]: label for label in (*old.labels[dimension], *new.labels[dimension])}
        position = {name: i for i, name in enumerate(joined)}
        labels[dimension] = list(joined.values())
        positions.append(np.array([position[label["label"]] for label in new.labels[dimension]], np.int64))
    gained_folds = np.zeros(held.shape, bool)
    for i, (before, after) in enumerate(zip(old.labels["dataset"], labels["dataset"], strict=False)):
        gained = _folds(after).keys() - _folds(before).keys()
        gained_folds[i, [split["label"] in gained for split in old.labels["split"]]] = True
        # The cells of a fold that is no longer listed stay, and so must its fingerprint.
        if _folds(before).keys() - _folds(after).keys() and not _changes(before, with_diagnostics_of(before, after)):
            definition = after["definition"] | {"given_folds": _folds(before) | _folds(after)}
            labels["dataset"][i] = {**after, "definition": definition}
    conflicts = [f"{listing(names, 5)}: {changes}" for changes, names in subjects.items()]
    return LabelMatch(labels, positions, outdated, gained_folds, conflicts)


def _differences(old: Labelled, new: Labelled, reasons: Mapping[str, str]) -> Iterator[tuple[str, list[str], Any]]:
    """For the protocol and each label that differs: its name, its changes, and an index of the old cells they hit."""
    if old.protocol and new.protocol:  # a cube has none until its first run has begun
        yield "seed and splits", _changes(old.protocol, new.protocol), ...
    tasks = np.array([label["coordinates"]["task"] for label in old.labels["dataset"]])
    for axis, dimension in enumerate(DIMENSIONS):
        new_labels = {label["label"]: label for label in new.labels[dimension]}
        for i, before in enumerate(old.labels[dimension]):
            after = new_labels.get(before["label"], before)
            if after == before:
                continue
            if dimension == "dataset":
                after = with_diagnostics_of(before, after)
            subject, cells = f"{dimension} {before['label']}", (slice(None),) * axis + (i,)
            yield subject, _changes(before, after), cells
            for task, reason in _corrections(before["revisions"], after["revisions"], reasons):
                yield subject, [f"on datasets for {task}, {reason}"], (tasks == task, *cells[1:])


def diagnostics_differ(before: Label, after: Label) -> bool:
    """Whether a dataset's diagnostics mean something else under its new label. No other result depends on them."""
    revision = before["revisions"].get("diagnostics")
    if revision is not None and revision != after["revisions"].get("diagnostics", revision):
        return True
    return bool(before["definition"].get("hubness_k") != after["definition"].get("hubness_k"))


def with_diagnostics_of(before: Label, after: Label) -> Label:
    """A dataset's new label, except for what it says of the diagnostics."""

    def mixed(old: dict[str, Any], new: dict[str, Any], key: str) -> dict[str, Any]:
        return {name: value for name, value in new.items() if name != key} | ({key: old[key]} if key in old else {})

    return {
        **after,
        "definition": mixed(before["definition"], after["definition"], "hubness_k"),
        "revisions": mixed(before["revisions"], after["revisions"], "diagnostics"),
        "coordinates": mixed(before["coordinates"], after["coordinates"], "hubness_k"),
    }


def _folds(dataset: Mapping[str, Any]) -> dict[str, str]:
    return dict(dataset["definition"].get("given_folds", {}))


def is_correction(revision_name: str) -> bool:
    """A revision such as `tree for regression` holds for the datasets of one task."""
    return revision_name.endswith(tuple(f" for {task}" for task in TASKS))


def _corrections(
    before: dict[str, Any], after: dict[str, Any], reasons: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """The task and the reason of each correction that differs. A label that lacks one has its revision 1."""
    for name in sorted(filter(is_correction, before | after)):
        method, _, task = name.rpartition(" for ")
        was, now = before.get(name, 1), after.get(name, 1)
        # A correction that went with its method's code is no further change.
        if was != now and (name in after or before.get(method) == after.get(method)):
            yield task, reasons.get(name) or _code_change(method, was, now)


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The differences between two labels or two protocols that outdate all their cells."""
    changes = []
    before, after = old["definition"], new["definition"]
    for key in before | after:
        if key == "given_folds":  # which may come and go
            old_folds = _folds(old)
            if changed := [fold for fold, now in _folds(new).items() if old_folds.get(fold, now) != now]:
                changes.append(f"the files of {listing(changed)} have changed")
        elif objects := redefined_objects(before.get(key), after.get(key)):
            changes.append(f"the definition of {listing(objects)} has changed")
        elif before.get(key) != after.get(key) and key != "classes":
            was, now = (repr(definition[key]) if key in definition else "not set" for definition in (before, after))
            changes.append("its content has changed" if key == "fingerprint" else f"{key} was {was} and is now {now}")
    for name, was in old["revisions"].items():
        now = new["revisions"].get(name, was)
        if was != now and not is_correction(name):
            changes.append(_code_change(name, was, now))
    return changes


def redefined_objects(before: Any, after: Any) -> list[str]:
    """The names of the Python objects in two parts of definitions, if these differ in their fingerprints alone."""
    if before == after:
        return []
    was, now = (json.dumps(value, sort_keys=True, ensure_ascii=False) for value in (before, after))
    if _OBJECT.sub(r"\1", was) != _OBJECT.sub(r"\1", now):
        return []
    return [old[0] for old, new in zip(_OBJECT.findall(was), _OBJECT.findall(now), strict=False) if old != new]


def _code_change(name: str, was: object, now: object) -> str:
    if name.startswith(COLUMN_NAMES):
        return f"{name} have changed"
    if name.startswith(GLOBAL_VARIABLE):
        return f"{name} has changed"
    return f"the code of {name} has changed (revision {was}, now {now})"
