"""The cells that a spec asks for, and how a cube differs from it. It reads the spec's own data files."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from warnings import catch_warnings

import numpy as np

from sweep.arrays import Mask
from sweep.cell_table.in_memory import require_described
from sweep.cell_table.table import Cells, n_crossings
from sweep.data.dataset import Source
from sweep.data.load import load
from sweep.errors import InputError, SweepWarning, counted, listing
from sweep.grid import Grid
from sweep.schema import DIMENSIONS, Label, Status
from sweep.spec.load import SpecLike, dataset_tables, load_spec
from sweep.spec.titles import titles_in
from sweep.store.matching import Change, Labels, match_labels
from sweep.trial.block import Design

_MOST_NAMES = 8


class SpecCells:
    """A spec as a condition on each axis: the value of each of the `SPEC_KEYS`."""

    def __init__(self, spec: SpecLike) -> None:
        loaded = load_spec(spec)
        grid = Grid(loaded, datasets=[])
        self.argument = "SPEC" if isinstance(spec, Mapping) else os.fspath(spec)
        self._name = "The spec" if isinstance(spec, Mapping) else self.argument
        self._protocol, self._sources = grid.protocol, {source.name: source for source in loaded.sources}
        self.titles, self._tables = titles_in(loaded.content.get("titles") or {}), dataset_tables(loaded.content)
        self._reasons, self._codes = grid.reasons, Design.of(loaded).outside_code
        self._read: dict[str, dict[str, str]] = {}  # by dataset, what reading it has found, if it could be read
        self._unknown: dict[str, None] = {}  # the datasets that could not be read, and for which no run vouches
        self._labels = {axis: {label["label"]: label for label in labels} for axis, labels in grid.labels.items()}

    def labels(self, axis: str) -> list[Any]:
        return list(self._sources if axis == "dataset" else self._labels[axis])

    def check(self, cells: Cells, keep: Mapping[str, Mask], keep_results: bool = False) -> None:
        """Refuse if the kept cells hold results under another definition than the spec's."""
        changes = [
            one
            for one in self._changes(cells, keep)
            if (one.difference.is_of_object and not keep_results) or not one.difference.is_code
        ]
        if changes:
            raise InputError(
                f"{self._name} asks for other cells than the cube holds under the same names:"
                + "".join(f"\n  - {change}" for change in changes[:20])
                + "\nRun the spec with --recompute, leave a label out with --where, or read the cube without --spec."
            )

    def warnings(self, cells: Cells, keep: Mapping[str, Mask]) -> list[str]:
        """Of what the cube lacks, and of results from other code."""
        lacking = []
        for axis in DIMENSIONS:
            present = set(cells.coordinate(axis).tolist())
            if names := [name for name in self.labels(axis) if name not in present]:
                lacking.append(f"the {axis}{'s' if len(names) > 1 else ''} {listing(names, _MOST_NAMES)}")
        if never_run := n_crossings(keep) - int(cells.within(keep).sum()):
            lacking.append(f"{counted(never_run, 'cell')} that no run has requested")
        found = []
        if lacking:
            found.append(f"{self._name} also asks for what the cube lacks: {'; '.join(lacking)}. Run it to add them.")
        changes = [str(change) for change in self._changes(cells, keep)]
        if unread := list(self._unknown):
            found.append(
                f"{self._name} has other keys for {listing(unread, _MOST_NAMES)} than the run had. The data cannot be "
                "read here, so these results may be of other rows or columns."
            )
        if changes:
            found.append(f"The code has changed since these results were computed, for {'; for '.join(changes[:20])}.")
        return found

    def _changes(self, cells: Cells, keep: Mapping[str, Mask]) -> list[Change]:
        require_described(cells)
        stored, asked = {}, {}
        for axis in DIMENSIONS:
            by_name = {label["label"]: label for label in cells.attrs["labels"][axis]}
            stored[axis] = [by_name[name] for name in cells.coordinate(axis).tolist()]
            asked[axis] = [self._as_asked(axis, label, cells.attrs["runs"]) for label in stored[axis]]
        old, new = Labels(cells.attrs["protocol"], stored), Labels(self._protocol, asked)
        return match_labels(old, new, _held(cells, keep), self._reasons, codes=self._codes).changes

    def _as_asked(self, axis: str, stored: Label, runs: list[dict[str, Any]]) -> Label:
        name = stored["label"]
        if axis == "dataset" and name in self._sources:
            return {**stored, "definition": self._dataset_definition(self._sources[name], stored["definition"], runs)}
        return {**self._labels[axis].get(name, stored), "coordinates": stored["coordinates"]}

    def _dataset_definition(self, source: Source, stored: dict[str, Any], runs: list[dict[str, Any]]) -> dict[str, Any]:
        """A set from the catalogue, or a file that is not here, is taken as a run with the very same keys read it."""
        stated = {"scale": source.scale or stored["scale"], "distance": source.distance, "window": source.window}
        has_run = source.data is None and any(
            run["fingerprints"].get(source.name) == stored["fingerprint"]
            and self._tables[source.table] in dataset_tables(run["spec"])
            for run in runs
        )
        if source.name not in self._read and (source.path or not has_run):
            self._read[source.name] = _as_read(source)
        if found := self._read.get(source.name):
            stated |= found
        elif not has_run:
            self._unknown[source.name] = None
        return {key: value for key, value in (stored | stated).items() if value is not None}


def _as_read(source: Source) -> dict[str, str]:
    with suppress(InputError), catch_warnings(action="ignore", category=SweepWarning):
        data = load(source)
        return {"fingerprint": data.fingerprint, "scale": data.scale}
    return {}


def _held(cells: Cells, keep: Mapping[str, Mask]) -> Mask:
    return cells.present(cells.within(keep) & np.isin(cells.state, (Status.DONE, Status.FAILED)), *DIMENSIONS)
