"""Committing the cells of the sources to a copy, as a run commits its results."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from sweep.arrays import Ints
from sweep.schema import (
    AWAITED,
    DIAGNOSTICS_K,
    PARTS,
    ROWS,
    SKIP_REASON,
    Cause,
    Results,
    SkippedCells,
    SkipReason,
    Status,
    entry_counts,
    start_path,
)
from sweep.store import layout
from sweep.store.checks import hide_diagnostics
from sweep.store.chunks import finished
from sweep.store.copying.sources import Share
from sweep.store.inspection import Inspection
from sweep.store.lists import StoredLists, pointer_paths
from sweep.store.manifest import Manifest
from sweep.store.matching import Labels
from sweep.store.storage import Storage
from sweep.store.writer import DraftWriter, RunSetup


def write_copy(storage: Storage, joined: Labels, runs: list[dict[str, Any]], shares: list[Share]) -> None:
    """With one commit for each chunk of cells."""
    status = np.full(list(map(len, joined.labels.values())), Status.NOT_REQUESTED, np.int8)
    failures: list[dict[str, str]] = []  # listed beforehand, since a writer pools those that come after very many
    for share in shares:
        status.put(share.places, np.where(finished(share.status), Status.PENDING, share.status))
        causes = (share.source.manifest.failures[i] for i in np.unique(share.values("failure")) if i >= 0)
        failures += [cause for cause in causes if cause not in failures]
    empty = Manifest.without_cells(layout.chunks_for(status != Status.NOT_REQUESTED), runs)
    writer, empty.failures = DraftWriter(storage, empty, runs[-1]), failures
    keep_rows = any(ROWS in share.source.manifest.nodes for share in shares)
    positions = [np.arange(length) for length in status.shape]
    setup = RunSetup(joined.protocol, joined.labels, status, positions, keep_rows, _skipped(shares))
    writer.begin(Inspection.of_no_cube(), setup, log_run=False)

    copy, shares = writer.manifest, [share.only(finished(share.status)) for share in shares]
    numbers = [
        copy.array(storage, "status").chunk_numbers(np.unravel_index(one.places, copy.shape))[0] for one in shares
    ]
    lists = list(map(_lists, shares))
    for number in np.unique(np.concatenate(numbers)):
        in_chunk = (share.only(own == number) for share, own in zip(shares, numbers, strict=True))
        writer.commit(chain.from_iterable(map(partial(_batches, copy=copy), in_chunk, lists)))
    writer.finish()


def _skipped(shares: list[Share]) -> SkippedCells:
    reasons: list[SkipReason] = []
    places, codes = [], []
    for share in (share.only(share.status == Status.SKIPPED) for share in shares):
        places.append(share.places)
        codes.append(len(reasons) + share.values(SKIP_REASON))
        reasons += share.source.manifest.skip_reasons
    return SkippedCells(np.concatenate(places), np.concatenate(codes), reasons)


def _lists(share: Share) -> dict[str, StoredLists]:
    source, places = share.source, share.source.cells.places[share.rows]
    return {
        part: source.checker.lists(part, places, {path: share.values(path) for path in pointer_paths(part)})
        for part in source.manifest.entries
    }


def _batches(share: Share, lists: dict[str, StoredLists], copy: Manifest) -> Iterator[Results]:
    """With few entries at a time, in the order in which the source has those. Each is checked as it is read."""
    source, share = share.source, share.only(np.argsort(share.values(start_path("prediction")), kind="stable"))
    pointers = {path: share.values(path) for part in PARTS for path in pointer_paths(part)}
    datasets, counts = share.places // math.prod(copy.shape[1:]), {}
    sizes = np.zeros(len(datasets), np.int64)
    for part in lists:
        counts[part] = entry_counts(part, pointers, copy.labels["dataset"], datasets)
        sizes += counts[part] * (pointers[start_path(part)] >= 0)
    numbers = np.cumsum(sizes) // layout.entries_at_once()
    for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(numbers)) + 1) if len(sizes) else ():
        results = _without_lists(share.only(rows), copy)
        for part in counts:
            starts = results.values[start_path(part)]
            if (has_list := starts >= 0).any():
                starts[has_list], origins = _packed(starts[has_list], counts[part][rows][has_list])
                for name in PARTS[part]:
                    results.entries[name] = source.reader.checked_entries(lists[part], name, origins)
        yield results


def _without_lists(share: Share, copy: Manifest) -> Results:
    values, manifest = {path: share.values(path) for path in share.source.cells.values}, share.source.manifest
    cells, failed = np.array(np.unravel_index(share.places, copy.shape)), values["failure"] >= 0
    values["run"] = np.array([copy.runs.index(run) for run in manifest.runs], np.int32)[values["run"]]
    used, values["failure"][failed] = np.unique(values["failure"][failed], return_inverse=True)
    awaited = share.other_diagnostics | (values[DIAGNOSTICS_K] == AWAITED)
    is_off = np.array([label["coordinates"].get("hubness_k") == 0 for label in copy.labels["dataset"]])
    hide_diagnostics(values, awaited)
    values[DIAGNOSTICS_K][awaited] = np.where(is_off[cells[0][awaited]], 0, AWAITED)
    return Results(cells, values, causes=[Cause(**manifest.failures[i]) for i in used])


def _packed(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Close the gaps between lists, whose shared entries stay shared: their new starts, and each entry's origin."""
    order = np.argsort(starts, kind="stable")
    firsts, reach = starts[order], np.maximum.accumulate((starts + counts)[order])
    begins = np.flatnonzero(np.append(True, firsts[1:] > reach[:-1]))
    firsts = firsts[begins]
    lengths = reach[np.append(begins[1:], len(starts)) - 1] - firsts
    gaps = firsts - (np.cumsum(lengths) - lengths)  # before each stretch of entries
    origins = np.arange(lengths.sum()) + np.repeat(gaps, lengths)
    return starts - gaps[np.searchsorted(firsts, starts, "right") - 1], origins
