"""Choosing the cells of a copy, and telling what it holds and lacks."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sweep
from sweep.analysis.rerun_hints import SPEC_FORM, shell_command, spec_form
from sweep.arrays import Mask
from sweep.cell_table.building import of_labels
from sweep.cell_table.conditions import Where, arguments, spec_in
from sweep.cell_table.loading import load
from sweep.cell_table.selecting import spec_warnings, unchecked_masks, within_spec
from sweep.cell_table.table import PAIRS, Cells, Keep, crossed
from sweep.errors import InputError, counted, listing, warn
from sweep.execution.resuming import labels_of
from sweep.schema import AXIS_NOUNS, DIMENSIONS, Label, Status
from sweep.spec.load import SpecLike, load_spec
from sweep.store.checks import cell_name
from sweep.store.copying.copier import Copy, CopyRequest, copy_cubes
from sweep.store.copying.sources import SourceCube, disagreement
from sweep.store.manifest import TRIMMED
from sweep.store.storage import StoreLike

_COPIED = (Status.DONE, Status.FAILED, Status.SKIPPED, Status.PENDING)
_MOST_NAMES = 5


def copy_stores(
    listed: list[StoreLike], to: StoreLike, where: Where, spec: SpecLike | None, keep_results: bool
) -> pd.DataFrame:
    conditions = within_spec(where, spec)
    request = CopyRequest(
        sweep.__version__, arguments(where)[1::2], None if spec is None else _spec_entry(spec), keep_results
    )
    made = copy_cubes(listed, to, lambda sources: _chosen_cells(sources, conditions, keep_results), request)

    table = _counts(made)
    table.attrs["notes"] = [*_left_out(made), *_gaps(made), *_what_resume_does(made, spec is not None)]
    for warning in _warnings(made):
        warn(warning)
    if spec is not None and not request.where:  # which would leave out parts of the spec on purpose
        for warning in spec_warnings(load(to), conditions):
            warn(warning)
    return table


def _spec_entry(spec: SpecLike) -> dict[str, Any]:
    loaded = load_spec(spec)
    described = {"name": loaded.name, "spec": loaded.content, "folder": str(loaded.folder)}
    return described | {SPEC_FORM: spec_form(spec), "asked": labels_of(loaded)}


def _chosen_cells(sources: list[SourceCube], where: Where, keep_results: bool) -> list[Mask]:
    """The conditions apply to the labels of all sources together, so a value need occur in only one."""
    by_name: dict[str, dict[Any, Label]] = {axis: {} for axis in DIMENSIONS}
    for source in sources:
        for axis in DIMENSIONS:
            for label in source.manifest.labels[axis]:
                by_name[axis].setdefault(label["label"], label)
    together = of_labels({axis: list(found.values()) for axis, found in by_name.items()})
    keep = unchecked_masks(together, where)
    return [_chosen_in(source, together, keep, where, keep_results) for source in sources]


def _chosen_in(source: SourceCube, together: Cells, keep: Keep, where: Where, keep_results: bool) -> Mask:
    labels = source.manifest.labels

    def within(names: Mapping[str, Any]) -> Keep:
        at = {axis: together.labels[axis].index.get_indexer(pd.Index(names[axis])) for axis in DIMENSIONS}
        pairs = {PAIRS: keep[PAIRS][np.ix_(at["ratio"], at["algorithm"])]} if PAIRS in keep else {}
        return {axis: keep[axis][at[axis]] for axis in DIMENSIONS} | pairs

    chosen = crossed(within({axis: [label["label"] for label in labels[axis]] for axis in DIMENSIONS}))
    if (spec := spec_in(where)) and chosen.any():
        cells = of_labels(labels, source.manifest.attributes, source.status)  # which puts the splits in order
        try:
            spec.check(cells, within({axis: cells.coordinate(axis) for axis in DIMENSIONS}), keep_results)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
    return chosen


def _counts(made: Copy) -> pd.DataFrame:
    given = {share.source: share.status for share in made.shares}
    rows = []
    for source in made.sources:
        by_status = np.bincount(given.get(source, np.empty(0, int)), minlength=len(Status))
        n_chosen, n_requested = np.count_nonzero(source.chosen), np.count_nonzero(source.status != Status.NOT_REQUESTED)
        rows.append([source.name, *by_status[list(_COPIED)], n_chosen - by_status.sum(), n_requested - n_chosen])
    return pd.DataFrame(rows, columns=["source", *(status.name.lower() for status in _COPIED), "duplicate", "left_out"])


def _cells(cells: Mask) -> str:
    return counted(int(cells.sum()), "cell")


def _left_out(made: Copy) -> Iterator[str]:
    shape = " × ".join(map(counted, made.manifest.shape, AXIS_NOUNS))
    yield f"Wrote {made.name}: {shape}."
    dropped = []
    for axis, noun in zip(DIMENSIONS, AXIS_NOUNS, strict=True):
        kept = {label["label"] for label in made.manifest.labels[axis]}
        known = dict.fromkeys(label["label"] for source in made.sources for label in source.manifest.labels[axis])
        if names := [name for name in known if name not in kept]:
            dropped.append(f"the {noun}{'s' if len(names) > 1 else ''} {listing(names, _MOST_NAMES)}")
    if dropped:
        yield f"Left out: {'; '.join(dropped)}."
    for share in made.unused:
        mended = (share.status == Status.FAILED) & (made.status.take(share.places) == Status.DONE)
        if mended.any():
            yield f"Failed in {share.source.name}, and copied as done from another source: {_cells(mended)}."


def _gaps(made: Copy) -> Iterator[str]:
    """What the copy lacks, though a single run would have it."""
    if (never := made.status == Status.NOT_REQUESTED).any():
        yield f"Not requested in any source: {_cells(never)}. A spec that asks for them adds them."
    for share in made.shares:
        if (without := (share.status == Status.DONE) & ~share.has_rows).any():
            yield f"No predictions for {_cells(without)} from {share.source.name}, which ran with predictions = false."


def _warnings(made: Copy) -> Iterator[str]:
    labels = made.manifest.labels
    if found := disagreement(made.shares, made.unused):
        yield (
            f"The sources have different scores for {counted(found.n_cells, 'cell')}, and the copy has those of the "
            f"first source with predictions. The largest difference is at {cell_name(made.manifest, found.place)}: "
            f"{found.metric} is {found.kept:.7g} in {found.kept_source} (kept) and {found.dropped:.7g} in "
            f"{found.dropped_source}. "
            "Is a method's randomness not seeded?"
        )
    for share in made.shares:
        if share.other_diagnostics.any():
            positions = np.unique(np.unravel_index(share.places[share.other_diagnostics], made.manifest.shape)[0])
            datasets = [labels["dataset"][i] for i in positions]
            ks = listing(dict.fromkeys(label["coordinates"].get("hubness_k", "not set") for label in datasets))
            yield (
                f"{listing((label['label'] for label in datasets), _MOST_NAMES)}: the copy has hubness_k = {ks}, and "
                f"{share.source.name} has another k, or diagnostics by an older version of sweep. The scores of its "
                f"{_cells(share.other_diagnostics)} are copied. A run of those cells with the copy's k adds "
                "their diagnostics."
            )


def _what_resume_does(made: Copy, has_spec: bool) -> Iterator[str]:
    latest = made.manifest.runs[-1]
    origin = "" if has_spec or len(made.sources) == 1 else f" of {made.resumed.source.name}"
    command = shell_command("resume", made.name)
    if latest.get(TRIMMED):
        yield f"`{command}` continues the {'given' if has_spec else 'latest'} spec{origin} within the copy's labels."
    else:
        yield f"`{command}` continues the spec {latest['name']!r}{origin}."
    if not Path(latest["folder"]).is_dir():
        yield (
            f"That spec's folder {latest['folder']} is not on this machine. If the spec names files, "
            f"run your own copy of it with --store {shlex.quote(made.name)}."
        )
    for share in made.shares:
        n_pending = int(np.sum(share.status == Status.PENDING))
        if n_pending and not has_spec and share.source.manifest.runs[-1]["spec"] != latest["spec"]:
            yield (
                f"For the {counted(n_pending, 'pending cell')} from {share.source.name}, run its spec "
                f"with --store {shlex.quote(made.name)}."
            )
