"""Computing a sample of a cube's cells again, in a store of its own, and finding what differs."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.rerun_hints import RerunHint
from sweep.arrays import Ints, Mask
from sweep.cell_table.conditions import flags
from sweep.cell_table.lists import entries
from sweep.cell_table.loading import load
from sweep.cell_table.table import Array, Cells
from sweep.errors import InputError, counted, listing
from sweep.execution.driver import Options, execute_in_view
from sweep.execution.resuming import labels_of, spec_of_run
from sweep.execution.single_cell import changes_since
from sweep.grid import Grid
from sweep.schema import (
    CELL_VARIABLES,
    DIAGNOSTICS_K,
    DIMENSIONS,
    PARTS,
    SKIP_REASON,
    STARTS,
    Status,
    entry_counts,
    is_record,
)
from sweep.seeds import Seed, shuffled
from sweep.spec.load import Spec, load_spec, parse_spec
from sweep.store.manifest import read_manifest
from sweep.store.storage import Storage
from sweep.trial.breakpoints import breakpoints_refused

TOLERANCE = 1e-6  # of a value's size, or in a list of the largest one's; processors round sums differently
# Times and usage, which are all that the cube has in single precision, differ from run to run.
_NO_RESULTS = {name for name, variable in CELL_VARIABLES.items() if variable.dtype == "float32"}
_NO_RESULTS |= {"run", "failure", SKIP_REASON, DIAGNOSTICS_K, "n_warnings"}


@dataclass(frozen=True)
class _Sample(Options):
    """For a run of just these cells. It notes the grid, which the run has read."""

    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    grids: list[Grid] = field(default_factory=list)

    def chosen(self, grid: Grid) -> Mask:
        self.grids.append(grid)
        chosen, along = np.zeros(grid.shape, bool), labels_of(grid.spec)
        chosen[tuple(pd.Index(along[axis]).get_indexer(pd.Index(self.labels[axis])) for axis in DIMENSIONS)] = True
        return chosen


def with_results(store: str) -> Cells:
    manifest = read_manifest(Storage(store))
    stored = [name for name in manifest.cell_arrays if name in CELL_VARIABLES or name in STARTS]
    return load(store, [*stored, *manifest.records])


def sample(cells: Cells, rows: Mask, n_cells: int, seed: int) -> Ints:
    """Random ones, but those first that have an algorithm, a dataset or another label that none before them has."""
    order = np.flatnonzero(rows)[shuffled(int(rows.sum()), Seed(("verify", seed)).rng())]
    chosen: list[int] = []
    for axis in ("algorithm", "dataset", "noise", "ratio"):
        labels, firsts = np.unique(cells.values(axis)[order], return_index=True)
        chosen += order[np.sort(firsts[~np.isin(labels, cells.values(axis)[chosen])])].tolist()
    return np.sort(list(dict.fromkeys([*chosen, *order[:n_cells].tolist()]))[:n_cells])


def verify(store: str, cells: Cells, rows: Ints, spec: Spec | None, progress: bool, **where: Any) -> pd.DataFrame:
    """A row for each value that differs, and notes in `attrs`. `where` are the options that choose the cluster."""
    specs: list[tuple[Spec, list[int]]] = []
    for run in np.unique(cells.values("run")[rows]).tolist():
        own, with_files = rows[cells.values("run")[rows] == run], spec or _spec_at_hand(cells, run, rows, store)
        same = (found for one, found in specs if (one.content, one.folder) == (with_files.content, with_files.folder))
        if (earlier := next(same, None)) is None:
            specs.append((with_files, earlier := []))
        earlier += own.tolist()

    differences, notes = [], []
    for one, of_spec in specs:
        labels = cells.labels_of(np.array(of_spec))
        if absent := sorted(set(labels["dataset"]) - {source.name for source in one.sources}):
            raise InputError(
                f"The spec {one.name!r} finds no file for {listing(absent)} in {one.folder}. "
                f"Add the data, or leave it out with {flags({'dataset!': absent})}."
            )
        file = one.folder / f"{one.name}.toml"
        hint = RerunHint(str(file) if file.is_file() else store, "file" if one.text else "objects")
        needed = replace(one, sources=[source for source in one.sources if source.name in set(labels["dataset"])])
        with tempfile.TemporaryDirectory(prefix="sweep-") as folder:
            options, again = _Sample(labels=labels, **where), str(Path(folder, "again.zarr"))
            execute_in_view(needed, again, options, progress, hint)
            fresh = with_results(again)
            places = {axis: fresh.labels[axis].index.get_indexer(pd.Index(labels[axis])) for axis in DIMENSIONS}
            for named, row, new in zip(labels.to_dict("records"), of_spec, fresh.find(**places), strict=True):
                differences += [(*named.values(), *found) for found in _differences(cells, row, fresh, new)]
        notes.append(f"The spec {one.name!r} took its files from {one.folder}.")
        if changes := changes_since(cells, options.grids[0], labels.to_dict("list")):
            notes.append(f"Changed since the run: {'; '.join(map(str, changes))}.")
        notes += _other_versions(cells, np.unique(cells.values("run")[of_spec]), fresh.attrs["runs"][-1]["versions"])
    table = pd.DataFrame(differences, columns=[*DIMENSIONS, "variable", "stored", "computed"])
    n_differing = len(table.drop_duplicates(list(DIMENSIONS)))
    outcome = f"{n_differing:,} {'differs' if n_differing == 1 else 'differ'}" if n_differing else "none differs"
    head = f"Computed {len(rows):,} of {counted(int(cells.done.sum()), 'done cell')} again: {outcome}."
    table.attrs = {"notes": [head, *dict.fromkeys(notes)], "cells": cells.labels_of(rows).to_dict("records")}
    return table


def _spec_at_hand(cells: Cells, run: int, rows: Ints, store: str) -> Spec:
    """With the files of the working directory if that has a spec of the run's name, as an unpacked study does."""
    entry, labels = cells.attrs["runs"][run], cells.labels_of(rows[cells.values("run")[rows] == run])
    with breakpoints_refused():
        if not (file := Path(f"{entry['name']}.toml")).is_file():
            return spec_of_run(entry, store)
        # Its paths may have been put right. Or it has been edited, and no longer has those cells.
        with suppress(InputError):
            spec = load_spec(file)
            if all(set(labels[axis]) <= set(along) for axis, along in labels_of(spec).items()):
                return spec
        return parse_spec(entry["spec"], entry["name"], Path.cwd(), f"the spec in {store}")


def _other_versions(cells: Cells, runs: Ints, now: dict[str, str]) -> Iterator[str]:
    for then in (cells.attrs["runs"][run]["versions"] for run in runs):
        names = [
            name for name in then if ":" not in name and "." not in name and now.get(name, then[name]) != then[name]
        ]
        if names:
            yield f"Other versions than the run's: {listing(f'{n} {now[n]}, not {then[n]}' for n in names)}."


def _differences(stored: Cells, row: int, fresh: Cells, new: int) -> Iterator[tuple[str, Any, Any]]:
    """Each variable that the cube has, with its two values; of a list, the first entry that differs."""
    if not fresh.done[new]:
        failure, state = fresh.values("failure")[new], Status(fresh.state[new]).name.lower()
        cause = fresh.attrs["failures"][failure]["error"] if failure >= 0 else fresh.frame["reason"].iloc[new]
        yield "status", "done", state if pd.isna(cause) else f"{state}: {cause}"
        return
    for name in stored.frame.columns:
        if (name in CELL_VARIABLES or is_record(name)) and name not in _NO_RESULTS:
            was, now = stored.numbers(name)[row], fresh.numbers(name)[new] if fresh.has(name) else np.nan
            if not np.isnan(was) and not np.isclose(now, was, TOLERANCE, 0):
                yield name, was, now
    for part, names in PARTS.items():
        for name in names if _has_list(stored, row, part) and _has_list(fresh, new, part) else ():
            was, now = _list(stored, row, part, name), _list(fresh, new, part, name)
            if len(was) != len(now):
                continue  # as their counts have said
            slack = TOLERANCE * np.abs(was[np.isfinite(was)]).max(initial=0) * (was.dtype.kind == "f")
            if len(places := np.flatnonzero(~np.isclose(now, was, 0, slack, equal_nan=True))):
                yield f"{name} ({len(places):,} of {len(was):,})", was[places[0]].item(), now[places[0]].item()


def _has_list(cells: Cells, row: int, part: str) -> bool:
    return cells.has(f"{part}_start") and bool(cells.values(f"{part}_start")[row] >= 0)


def _list(cells: Cells, row: int, part: str, name: str) -> Array:
    own = cells.frame.iloc[[row]].to_dict("list")
    length = entry_counts(part, own, cells.attrs["labels"]["dataset"], cells.codes("dataset")[[row]])[0]
    return entries(cells, name, cells.values(f"{part}_start")[row] + np.arange(length))
