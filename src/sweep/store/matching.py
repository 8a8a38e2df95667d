"""Matching two sets of labels, such as a cube's and a spec's, or those of two cubes. Opens no file."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from sweep.arrays import TASKS, Ints, Mask
from sweep.chain.settings import INNER_FOLDS
from sweep.errors import listing
from sweep.methods.method import ALL_TASKS
from sweep.plugins.code import Code
from sweep.plugins.opened import FILE, MISSING, MIXED, as_they_are_now, without_inputs
from sweep.plugins.process_state import CONFIGURATION
from sweep.schema import COLUMN_NAMES, DIMENSIONS, LABEL_COLUMN, KeptChange, Label
from sweep.store.upgrade import without_unchanged_modules

_GLOBAL_VARIABLE = "`"  # how the name of such a revision begins
_REMARKED_BY_RUNS = ("algorithm", "noise")  # their remarks come with results, and stay as long as those do
# In a definition as JSON: a spec's Python object, with its name and its fingerprint.
_OBJECT = re.compile(r'"python:([^"]+)#([0-9a-f]{16})"')
_FINGERPRINTS = f"fingerprints for {ALL_TASKS}"  # across this correction, those of objects cannot be compared


class Labelled(Protocol):
    """A cube's manifest, or a grid."""

    @property
    def protocol(self) -> dict[str, Any]: ...

    @property
    def labels(self) -> dict[str, list[Label]]: ...


@dataclass(frozen=True)
class Labels:
    protocol: dict[str, Any]
    labels: dict[str, list[Label]]


class Difference(NamedTuple):
    """Between two labels or two protocols."""

    text: str
    is_code: bool = False  # of code, a library or a revision, which may be harmless; not of data, seeds or splits
    task: str | None = None  # if it outdates only the cells of one
    is_of_object: bool = False  # which holds parameters as well as code
    is_of_tuning: bool = False  # it outdates only the cells of tuned algorithms


@dataclass
class Change:
    """A difference, with the labels that have finished cells from before it."""

    difference: Difference
    axis: str | None  # None for the protocol
    labels: list[Any] = field(default_factory=list)
    n_cells: int = 0

    def __str__(self) -> str:
        subject = "seed and splits" if not self.difference.is_code else "all labels"
        return f"{f'{self.axis} {listing(self.labels, 8)}' if self.axis else subject}: {self.difference.text}"

    def as_kept(self, runs: list[dict[str, Any]]) -> KeptChange:
        text, task = self.difference.text, self.difference.task
        starts = [run["started"] for run in runs]
        return KeptChange(change=text, axis=self.axis, labels=self.labels, task=task, runs=starts)


@dataclass(frozen=True)
class LabelMatch:
    labels: dict[str, list[Label]]  # the old ones in their new meaning, then those that are only new
    positions: list[Ints]  # by axis, of the new labels among those
    outdated: Mask  # the old cells of a label or a protocol that has changed its meaning
    changes: list[Change]  # that outdate finished cells
    kept: list[Change]  # that would, had they not been accepted


def match_labels(
    old: Labelled,
    new: Labelled,
    held: Mask,
    reasons: Mapping[str, str] | None = None,
    keep_results: bool = False,
    codes: Sequence[Code] = (),
) -> LabelMatch:
    """Join the axes, and find the old cells whose labels mean something else among the new.

    Only a change that outdates one of the `held` cells is listed. `reasons` explains corrections, by their names.
    A change of a dataset's diagnostics outdates no cell: see `diagnostics_differ`. `codes` are the outside code
    behind the new labels, if those are a spec's.
    """
    old, new = _comparable(old, new, codes) if codes else (old, new)
    outdated = np.zeros(held.shape, bool)
    changes: dict[tuple[Difference, str | None], Change] = {}
    for difference, axis, label, cells in _all_differences(old, new, reasons or {}):
        if n_held := int(held[cells].sum()):
            change = changes.setdefault((difference, axis), Change(difference, axis))
            change.labels += [label] if axis else []
            change.n_cells += n_held
        if not (n_held and keep_results and difference.is_code):
            outdated[cells] = True
    kept = [change for change in changes.values() if keep_results and change.difference.is_code]
    labels, positions = {}, []
    for dimension in DIMENSIONS:
        joined = {label["label"]: label for label in (*old.labels[dimension], *new.labels[dimension])}
        position = {name: i for i, name in enumerate(joined)}
        labels[dimension] = list(joined.values())
        positions.append(np.array([position[label["label"]] for label in new.labels[dimension]], np.int64))
    for along, dimension in enumerate(DIMENSIONS):
        for i, label in enumerate(labels[dimension][: held.shape[along]]):
            # The cells that replace them will say which files they read.
            if (fewer := without_inputs(label["revisions"])) != label["revisions"] and outdated.take(i, along).all():
                labels[dimension][i] = {**label, "revisions": fewer}
            # Cells stay that a later spec does not ask for, and so must the fingerprints of what they read.
            stored = old.labels[dimension][i]["revisions"]
            lost = {name: stored[name] for name in stored if _is_of_data(name) and name not in label["revisions"]}
            if lost and not outdated.take(i, along).all():
                labels[dimension][i] = {**label, "revisions": label["revisions"] | lost}
    for dimension in _REMARKED_BY_RUNS:
        for i, before in enumerate(old.labels[dimension]):
            if "remarks" in before and not outdated.take(i, DIMENSIONS.index(dimension)).all():
                labels[dimension][i] = with_remarks(labels[dimension][i], before["remarks"])
    for i, (before, after) in enumerate(zip(old.labels["dataset"], labels["dataset"], strict=False)):
        # The cells of a fold that is no longer listed stay, and so must its fingerprint.
        same_data = all(found.is_code for found in _differences(before, with_diagnostics_of(before, after), {}))
        if folds_of(before).keys() - folds_of(after).keys() and same_data:
            definition = after["definition"] | {"given_folds": folds_of(before) | folds_of(after)}
            labels["dataset"][i] = {**after, "definition": definition}
    outdating = [change for change in changes.values() if change not in kept]
    return LabelMatch(labels, positions, outdated, outdating, kept)


def _comparable(old: Labelled, new: Labelled, codes: Sequence[Code]) -> tuple[Labels, Labels]:
    """The new labels gain the files that the old have read."""
    before, after, digests = dict(old.labels), dict(new.labels), dict[str, str]()
    for axis in ("algorithm", "noise"):
        stored = {label["label"]: label for label in before[axis]}
        after[axis] = list(after[axis])
        for i, label in enumerate(after[axis]):
            if was := stored.get(label["label"]):
                files = as_they_are_now(was["revisions"], codes[0].fingerprint.folder, digests)
                after[axis][i] = {**label, "revisions": label["revisions"] | files}
                stored[label["label"]] = without_unchanged_modules(was, codes)
        before[axis] = list(stored.values())
    return Labels(old.protocol, before), Labels(new.protocol, after)


def _all_differences(
    old: Labelled, new: Labelled, reasons: Mapping[str, str]
) -> Iterator[tuple[Difference, str | None, Any, Any]]:
    """Each with its axis, its label, and an index of the old cells that it hits."""
    tasks = np.array([label["coordinates"]["task"] for label in old.labels["dataset"]])
    tuned = np.array(["tune" in label["coordinates"] for label in old.labels["algorithm"]], bool)
    if old.protocol and new.protocol:  # a cube has none until its first run has begun
        for difference in _differences(old.protocol, new.protocol, reasons):
            yield difference, None, None, tasks == difference.task if difference.task else ...
    for axis, dimension in enumerate(DIMENSIONS):
        new_labels = {label["label"]: label for label in new.labels[dimension]}
        for i, before in enumerate(old.labels[dimension]):
            after = new_labels.get(before["label"], before)
            if after == before:
                continue
            if dimension == "dataset":
                after = with_diagnostics_of(before, after)
            for difference in _differences(before, after, reasons):
                cells: list[Any] = [*[slice(None)] * axis, i]
                if difference.task:
                    cells[0] = (tasks == difference.task) & (np.arange(len(tasks)) == i if axis == 0 else True)
                if difference.is_of_tuning:
                    cells = [i, slice(None), slice(None), tuned]
                yield difference, dimension, before["label"], tuple(cells)


def moved_places(places: Ints, shape: Sequence[int], positions: Sequence[Ints], new_shape: Sequence[int]) -> Ints:
    """Flat positions in one cube as those in another, given each label's position there. -1 where it has none."""
    moved, is_absent, stride, new_stride = np.zeros(len(places), np.int64), np.zeros(len(places), bool), 1, 1
    for length, along, new_length in reversed(list(zip(shape, positions, new_shape, strict=True))):
        index = along[places // stride % length]
        moved += index * new_stride
        is_absent |= index < 0
        stride, new_stride = stride * length, new_stride * new_length
    return np.where(is_absent, -1, moved)


def with_remarks(label: Label, remarks: list[str]) -> Label:
    return {**label, "remarks": list(dict.fromkeys([*label.get("remarks", ()), *remarks]))} if remarks else label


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


def gained_folds(old: dict[str, list[Label]], datasets: list[Label]) -> Mask:
    """By old dataset and split, the ready-made folds that a dataset has only under its new label."""
    gained = np.zeros((len(old["dataset"]), len(old["split"])), bool)
    for i, (before, after) in enumerate(zip(old["dataset"], datasets, strict=False)):
        if folds := folds_of(after).keys() - folds_of(before).keys():
            gained[i] = [split["label"] in folds for split in old["split"]]
    return gained


def folds_of(dataset: Mapping[str, Any]) -> dict[str, str]:
    return dict(dataset["definition"].get("given_folds", {}))


def is_correction(revision_name: str) -> bool:
    """Such as `tree for regression`. A label that lacks one has its revision 1."""
    return revision_name.rpartition(" for ")[2] in (*TASKS, ALL_TASKS) and " for " in revision_name


def _configuration_in_words(revision: object) -> str:
    """It is absent by default, and so counts as a correction does."""
    return "the default" if revision == 1 else f"set_config({revision})"


def task_of(revision_name: str) -> str | None:
    """The task of a correction that holds for the datasets of only one."""
    return next((task for task in TASKS if revision_name.endswith(f" for {task}")), None)


def _is_of_data(revision_name: str) -> bool:
    return revision_name.startswith((COLUMN_NAMES, LABEL_COLUMN))


def _is_of_code(revision_name: str, label: Mapping[str, Any]) -> bool:
    """Column names are data, and the code of a protocol's splitter decides the splits."""
    is_splitter = "label" not in label and revision_name.partition(" for ")[0] == label["definition"].get("kind")
    return not (is_splitter or _is_of_data(revision_name))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], reasons: Mapping[str, str]) -> list[Difference]:
    """Between two labels or two protocols."""
    found, is_comparable = [], old["revisions"].get(_FINGERPRINTS) == new["revisions"].get(_FINGERPRINTS)
    before, after = old["definition"], new["definition"]
    for key in before | after:
        if key == "given_folds":  # which may come and go
            old_folds = folds_of(old)
            if changed := [fold for fold, now in folds_of(new).items() if old_folds.get(fold, now) != now]:
                found.append(Difference(f"the files of {listing(changed)} have changed"))
        elif objects := _redefined_objects(before.get(key), after.get(key)):
            if is_comparable:
                found.append(
                    Difference(f"the definition of {listing(objects)} has changed", is_code=True, is_of_object=True)
                )
        elif before.get(key) != after.get(key) and key != "classes":
            was, now = (repr(definition[key]) if key in definition else "not set" for definition in (before, after))
            text = "its content has changed" if key == "fingerprint" else f"{key} was {was} and is now {now}"
            if key == "fingerprint" and after[key] in reasons:
                text += f", or the way it is read. Now, {reasons[after[key]]}"
            found.append(Difference(text))
    before, after = old["revisions"], new["revisions"]
    for name in before | after:
        if name.startswith(CONFIGURATION):
            was, now = (_configuration_in_words(revisions.get(name, 1)) for revisions in (before, after))
            if was != now:
                found.append(Difference(f"{name.rpartition(' for ')[0]} was {was} and is now {now}", is_code=True))
        elif is_correction(name):
            method, task = name.rpartition(" for ")[0], task_of(name)
            was, now = before.get(name, 1), after.get(name, 1)
            # A correction that went with its method's code is no further change.
            if was != now and (name in after or before.get(method) == after.get(method)):
                unexplained = f"sweep has been corrected, see its changelog ({method}: revision {was}, now {now})"
                reason = (was < now and reasons.get(name)) or unexplained
                text = f"on datasets for {task}, {reason}" if task else reason
                found.append(Difference(text, _is_of_code(name, old), task, is_of_tuning=name == INNER_FOLDS))
        elif (
            name in before
            and name in after
            and before[name] != after[name]
            and (is_comparable or not name.startswith(_GLOBAL_VARIABLE))
        ):
            found.append(Difference(_code_change(name, before[name], after[name]), _is_of_code(name, old)))
    return list(dict.fromkeys(found))


def _redefined_objects(before: Any, after: Any) -> list[str]:
    """The names of the Python objects in two parts of definitions, if these differ in their fingerprints alone."""
    if before == after:
        return []
    was, now = (json.dumps(value, sort_keys=True, ensure_ascii=False) for value in (before, after))
    if _OBJECT.sub(r"\1", was) != _OBJECT.sub(r"\1", now):
        return []
    return [old[0] for old, new in zip(_OBJECT.findall(was), _OBJECT.findall(now), strict=False) if old != new]


def _code_change(name: str, was: object, now: object) -> str:
    if _is_of_data(name):
        return f"{name} have changed"
    if name.startswith(FILE) and now == MISSING:
        return f"{name} is missing"
    if was == MIXED:
        return f"{name} changed during an earlier run"
    if name.startswith((_GLOBAL_VARIABLE, FILE)):
        return f"{name} has changed"
    return f"the code of {name} has changed (revision {was}, now {now})"
