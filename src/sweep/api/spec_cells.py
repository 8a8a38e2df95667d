"""The cells that a spec asks for, and how a cube differs from it. Reads data only if the log cannot vouch for it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from warnings import catch_warnings

import numpy as np
import xarray as xr

from sweep.analysis.cell_values import array_of
from sweep.analysis.filters import SpecCondition, crossed, flags
from sweep.api.in_memory import undescribed, undescribed_error
from sweep.arrays import Mask
from sweep.cube.chunks import finished
from sweep.cube.matching import match_labels
from sweep.data.dataset import Source
from sweep.data.load import load
from sweep.errors import InputError, SweepWarning, counted, listing
from sweep.grid import Grid
from sweep.schema import DIMENSIONS, Label, Status
from sweep.spec.load import SpecLike, load_spec
from sweep.spec.titles import titles_in

_MOST_NAMES = 8


@dataclass(frozen=True)
class _Labelled:
    protocol: dict[str, Any]
    labels: dict[str, list[Label]]


class SpecCells(SpecCondition):
    """A spec as a condition on each axis."""

    def __init__(self, spec: SpecLike) -> None:
        loaded = load_spec(spec)
        grid = Grid(loaded, datasets=[])
        self.argument = "SPEC" if isinstance(spec, Mapping) else os.fspath(spec)
        self._name = "The spec" if isinstance(spec, Mapping) else self.argument
        self._protocol, self._sources = grid.protocol, {source.name: source for source in loaded.sources}
        self.titles, self._tables = titles_in(loaded.content.get("titles") or {}), _dataset_tables(loaded.content)
        self._reasons = grid.reasons
        self._read: dict[str, str | None] = {}  # by dataset, its fingerprint if it could be read
        self._labels = {axis: {label["label"]: label for label in labels} for axis, labels in grid.labels.items()}

    def labels(self, axis: str) -> list[Any]:
        return list(self._sources if axis == "dataset" else self._labels[axis])

    def check(self, cube: xr.Dataset, keep: Mapping[str, Mask]) -> None:
        stored, asked = self._both_sides(cube)
        asked = _with_revisions_of(stored, asked)
        if asked == stored or not (conflicts := match_labels(stored, asked, _held(cube, keep)).conflicts):
            return
        changed = {
            f"{axis}!": names
            for axis in DIMENSIONS
            if (names := _redefined(stored.labels[axis], asked.labels[axis], keep[axis]))
        }
        can_leave_out = stored.protocol == asked.protocol and all(
            len(names) < keep[key.removesuffix("!")].sum() for key, names in changed.items()
        )
        raise InputError(
            f"{self._name} asks for other cells than the cube holds under the same names:"
            + "".join(f"\n  - {conflict}" for conflict in conflicts[:20])
            + "\nRun the spec with --recompute, or "
            + (f"leave those out with {flags(changed)}." if can_leave_out else "read the cube without --spec.")
        )

    def warnings(self, cube: xr.Dataset, keep: Mapping[str, Mask]) -> list[str]:
        lacking = []
        for axis in DIMENSIONS:
            present = set(cube[axis].to_numpy().tolist())
            if names := [name for name in self.labels(axis) if name not in present]:
                lacking.append(f"the {axis}{'s' if len(names) > 1 else ''} {listing(names, _MOST_NAMES)}")
        if never_run := int((crossed(keep) & (array_of(cube, "status") == Status.NOT_REQUESTED)).sum()):
            lacking.append(f"{counted(never_run, 'cell')} that no run has requested")
        found = []
        if lacking:
            found.append(f"{self._name} also asks for what the cube lacks: {'; '.join(lacking)}. Run it to add them.")
        stored, asked = self._both_sides(cube)
        if unread := [name for name, fingerprint in self._read.items() if not fingerprint]:
            found.append(
                f"{self._name} has other keys for {listing(unread, _MOST_NAMES)} than the run had. The data cannot be "
                "read here, so these results may be of other rows or columns."
            )
        if asked != stored and (changes := match_labels(stored, asked, _held(cube, keep), self._reasons).conflicts):
            found.append(f"These results are of other code than a run would use now. {'. '.join(changes[:20])}.")
        return found

    def _both_sides(self, cube: xr.Dataset) -> tuple[_Labelled, _Labelled]:
        """The cube's labels by position: as they are stored, and as the spec defines those that it names."""
        if names := undescribed(cube):
            raise undescribed_error(names)
        stored, asked = {}, {}
        for axis in DIMENSIONS:
            by_name = {label["label"]: label for label in cube.attrs["labels"][axis]}
            stored[axis] = [by_name[name] for name in cube[axis].to_numpy().tolist()]
            asked[axis] = [self._as_asked(axis, label, cube.attrs["runs"]) for label in stored[axis]]
        return _Labelled(cube.attrs["protocol"], stored), _Labelled(self._protocol, asked)

    def _as_asked(self, axis: str, stored: Label, runs: list[dict[str, Any]]) -> Label:
        name = stored["label"]
        if axis == "dataset" and name in self._sources:
            return {**stored, "definition": self._dataset_definition(self._sources[name], stored["definition"], runs)}
        return {**self._labels[axis].get(name, stored), "coordinates": stored["coordinates"]}

    def _dataset_definition(self, source: Source, stored: dict[str, Any], runs: list[dict[str, Any]]) -> dict[str, Any]:
        """A file is taken to be unchanged if a run read it with the very same keys."""
        stated = {"scale": source.scale or stored["scale"], "distance": source.distance, "window": source.window}
        has_run = source.data is None and any(
            run["fingerprints"].get(source.name) == stored["fingerprint"]
            and self._tables[source.table] in _dataset_tables(run["spec"])
            for run in runs
        )
        if not has_run:
            if source.name not in self._read:
                self._read[source.name] = _fingerprint(source)
            stated["fingerprint"] = self._read[source.name] or stored["fingerprint"]
        return {key: value for key, value in (stored | stated).items() if value is not None}


def _dataset_tables(content: Mapping[str, Any]) -> list[Any]:
    tables = content["datasets"]
    return tables if isinstance(tables, list) else [tables]


def _fingerprint(source: Source) -> str | None:
    with suppress(InputError), catch_warnings(action="ignore", category=SweepWarning):
        return load(source).fingerprint
    return None


def _with_revisions_of(stored: _Labelled, asked: _Labelled) -> _Labelled:
    labels: dict[str, list[Label]] = {
        axis: [{**new, "revisions": old["revisions"]} for old, new in zip(stored.labels[axis], labels, strict=True)]
        for axis, labels in asked.labels.items()
    }
    return _Labelled(asked.protocol | {"revisions": stored.protocol.get("revisions", {})}, labels)


def _redefined(stored: list[Label], asked: list[Label], kept: Mask) -> list[str]:
    return [old["label"] for old, new, is_kept in zip(stored, asked, kept, strict=True) if is_kept and old != new]


def _held(cube: xr.Dataset, keep: Mapping[str, Mask]) -> Mask:
    return np.asarray(crossed(keep) & finished(array_of(cube, "status")))
