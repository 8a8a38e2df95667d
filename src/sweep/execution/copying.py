"""A copy, step by step. Whatever can be refused without reading `rows` is refused before anything is written."""

import heapq
from collections.abc import Mapping
from datetime import UTC, datetime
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
from sweep.schema import AXIS_NOUNS, DIMENSIONS, KEPT, Label, Status
from sweep.spec.limits import check_cell_count
from sweep.spec.load import SpecLike, load_spec
from sweep.spec.titles import titles_by_spec
from sweep.store.copying.copier import write_copy
from sweep.store.copying.labels import join_labels
from sweep.store.copying.sources import Share, SourceCube, disagreement, merge_cells
from sweep.store.copying.target import Target
from sweep.store.manifest import TRIMMED
from sweep.store.reader import Reader
from sweep.store.storage import StoreLike

Run = dict[str, Any]  # an entry in a cube's log
_COPIED = (Status.DONE, Status.FAILED, Status.SKIPPED, Status.PENDING)
_MOST_NAMES = 5


def copy_stores(
    stores: list[StoreLike], to: StoreLike, where: Where, spec: SpecLike | None, keep_results: bool
) -> pd.DataFrame:
    conditions, trimming = within_spec(where, spec), arguments(where)[1::2]
    readers = [Reader(store) for store in stores]
    target = Target(to, [reader.storage for reader in readers])
    sources = [SourceCube(reader) for reader in readers]
    givers = _with_chosen_cells(sources, conditions, keep_results)
    joined, kept = join_labels(givers, keep_results)
    shape = tuple(map(len, joined.labels.values()))
    check_cell_count("The copy", shape)
    shares, unused = merge_cells(givers, joined.labels)

    runs, resumed = _joined_log(shares), _share_to_resume(shares).source
    if len(sources) > 1 or trimming or spec is not None:
        entry = _own_entry(resumed.manifest.runs[-1], spec, joined.labels["dataset"])
        entry["copy"] = {"sources": [source.name for source in sources], "where": trimming}
        runs.append(entry | ({TRIMMED: True} if trimming else {}) | ({KEPT: kept} if kept else {}))
        # A source's `[titles]` would be lost if the log has a later spec of the same name and folder.
        in_log = titles_by_spec(runs)
        of_sources = (item for source in givers for item in titles_by_spec(source.manifest.runs).items())
        if displaced := [titles for key, titles in of_sources if not titles.items() <= in_log[key].items()]:
            entry["copy"]["titles"] = displaced
    with target.writing() as storage:
        write_copy(storage, joined, runs, shares)

    table = _counts(sources, shares)
    origin = f" of {resumed.name}" if spec is None and len(sources) > 1 else ""
    extent = " within the copy's labels" if runs[-1].get(TRIMMED) else ""
    table.attrs["notes"] = [
        f"Wrote {target.name}: {' × '.join(map(counted, shape, AXIS_NOUNS))}.",
        *_left_out(sources, joined.labels),
        f"`{shell_command('resume', target.name)}` continues the spec {runs[-1]['name']!r}{origin}{extent}.",
    ]
    warnings = [disagreement(shares, unused), *(_other_diagnostics(share, joined.labels) for share in shares)]
    if spec is not None and not trimming:  # which would leave out parts of the spec on purpose
        warnings += spec_warnings(load(to), conditions)
    for warning in filter(None, warnings):
        warn(warning)
    return table


def _with_chosen_cells(sources: list[SourceCube], where: Where, keep_results: bool) -> list[SourceCube]:
    """The conditions apply to the labels of all sources together, so a value need occur in only one."""
    if any(source.chosen.any() for source in sources):
        together = of_labels(_all_labels(sources))
        keep = unchecked_masks(together, where)
        for source in sources:
            source.choose(_chosen_in(source, together, keep, where, keep_results))
    if givers := [source for source in sources if source.chosen.any()]:
        return givers
    names = listing(source.name for source in sources)
    raise InputError(f"There is nothing to copy: no run has asked for any of the chosen cells in {names}.")


def _all_labels(sources: list[SourceCube]) -> dict[str, list[Label]]:
    by_name: dict[str, dict[Any, Label]] = {axis: {} for axis in DIMENSIONS}
    for source in sources:
        for axis in DIMENSIONS:
            for label in source.manifest.labels[axis]:
                by_name[axis].setdefault(label["label"], label)
    return {axis: list(found.values()) for axis, found in by_name.items()}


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


def _joined_log(shares: list[Share]) -> list[Run]:
    """All runs by their start, each once. The order within a source stays, even if its clock was set back."""
    log: list[Run] = []
    for run in heapq.merge(*(share.source.manifest.runs for share in shares), key=lambda run: run["started"]):
        if run not in log:
            log.append(run)
    return log


def _share_to_resume(shares: list[Share]) -> Share:
    """The first that gives pending cells, or else the first. An earlier state of another source does not count."""
    current = [
        share
        for share in shares
        if not any(share.source.manifest.runs[-1] in other.source.manifest.runs[:-1] for other in shares)
    ]
    return max(current or shares, key=lambda share: bool(np.any(share.status == Status.PENDING)))


def _own_entry(latest: Run, spec: SpecLike | None, datasets: list[Label]) -> Run:
    """Like that of a run, but no cell points to it. As the last of the log, it is what `resume` continues."""
    fingerprints = {label["label"]: label["definition"]["fingerprint"] for label in datasets}
    if spec is None:
        entry = {key: value for key, value in latest.items() if key not in ("begun", KEPT)}
        fingerprints = {name: value for name, value in latest["fingerprints"].items() if name in fingerprints}
    else:
        loaded = load_spec(spec)
        entry = {"name": loaded.name, "spec": loaded.content, "folder": str(loaded.folder)}
        entry |= {SPEC_FORM: spec_form(spec), "asked": labels_of(loaded)}
    started = datetime.now(UTC).isoformat(timespec="milliseconds")
    return entry | {"started": started, "versions": {"sweep": sweep.__version__}, "fingerprints": fingerprints}


def _counts(sources: list[SourceCube], shares: list[Share]) -> pd.DataFrame:
    given, rows = {share.source: share.status for share in shares}, []
    for source in sources:
        by_status = np.bincount(given.get(source, np.empty(0, int)), minlength=len(Status))
        n_chosen, n_requested = np.count_nonzero(source.chosen), len(source.cells.places)
        rows.append([source.name, *by_status[list(_COPIED)], n_chosen - by_status.sum(), n_requested - n_chosen])
    return pd.DataFrame(rows, columns=["source", *(status.name.lower() for status in _COPIED), "duplicate", "left_out"])


def _left_out(sources: list[SourceCube], labels: dict[str, list[Label]]) -> list[str]:
    dropped = []
    for (axis, known), noun in zip(_all_labels(sources).items(), AXIS_NOUNS, strict=True):
        kept = {label["label"] for label in labels[axis]}
        if names := [label["label"] for label in known if label["label"] not in kept]:
            dropped.append(f"the {noun}{'s' if len(names) > 1 else ''} {listing(names, _MOST_NAMES)}")
    return [f"Left out: {'; '.join(dropped)}."] if dropped else []


def _other_diagnostics(share: Share, labels: dict[str, list[Label]]) -> str | None:
    if not len(places := share.places[share.other_diagnostics]):
        return None
    datasets = [labels["dataset"][i] for i in np.unique(np.unravel_index(places, list(map(len, labels.values())))[0])]
    ks = listing(dict.fromkeys(label["coordinates"].get("hubness_k", "not set") for label in datasets))
    return (
        f"{listing((label['label'] for label in datasets), _MOST_NAMES)}: the copy has hubness_k = {ks}, and "
        f"{share.source.name} has another k, or diagnostics by an older version of sweep. The scores of its "
        f"{counted(len(places), 'cell')} are copied. A run of those cells with the copy's k adds their diagnostics."
    )
