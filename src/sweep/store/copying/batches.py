"""The finished cells of a source as `Results`, which a writer commits as it does those of a run."""

import math
from collections.abc import Iterator

import numpy as np

from sweep.arrays import Ints, Mask
from sweep.schema import AWAITED, DIAGNOSTICS_K, PARTS, Cause, Results, entry_counts, start_path
from sweep.store import layout
from sweep.store.checks import hide_diagnostics
from sweep.store.chunks import finished
from sweep.store.copying.sources import Share
from sweep.store.lists import pointer_paths
from sweep.store.manifest import Manifest


class Batches:
    """Of one source. Every entry is checked against the source's digests as it is read."""

    def __init__(self, share: Share, copy: Manifest) -> None:
        self.share, self._copy = share.only(finished(share.status)), copy
        source, self._places = share.source, share.source.cells.places[self.share.rows]
        self._lists = {
            part: source.checker.lists(
                part, self._places, {path: self.share.values(path) for path in pointer_paths(part)}
            )
            for part in source.manifest.entries
        }
        self._runs = np.array([copy.runs.index(run) for run in source.manifest.runs], np.int32)
        self._is_off = np.array([label["coordinates"].get("hubness_k") == 0 for label in copy.labels["dataset"]])

    def of(self, chosen: Mask) -> Iterator[Results]:
        """Some of `share`, with few entries at a time, in the order in which the source has those."""
        share = self.share.only(chosen)
        share = share.only(np.argsort(share.values(start_path("prediction")), kind="stable"))
        pointers = {path: share.values(path) for part in PARTS for path in pointer_paths(part)}
        datasets = share.places // math.prod(self._copy.shape[1:])
        counts = {part: entry_counts(part, pointers, self._copy.labels["dataset"], datasets) for part in self._lists}
        sizes = np.zeros(len(datasets), np.int64)
        for part in counts:
            sizes += counts[part] * (pointers[start_path(part)] >= 0)
        numbers = np.cumsum(sizes) // layout.entries_at_once()
        for rows in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(numbers)) + 1) if len(sizes) else ():
            yield self._results(share.only(rows), {part: of_part[rows] for part, of_part in counts.items()})

    def _results(self, share: Share, counts: dict[str, Ints]) -> Results:
        source = share.source
        values = {path: share.values(path) for path in source.cells.values}
        results = Results(np.array(np.unravel_index(share.places, self._copy.shape)), values)
        values["run"] = self._runs[values["run"]]
        used, values["failure"][values["failure"] >= 0] = np.unique(
            values["failure"][values["failure"] >= 0], return_inverse=True
        )
        results.causes = [Cause(**source.manifest.failures[i]) for i in used]
        awaited = share.other_diagnostics | (values[DIAGNOSTICS_K] == AWAITED)
        hide_diagnostics(values, awaited)
        values[DIAGNOSTICS_K][awaited] = np.where(self._is_off[results.cells[0][awaited]], 0, AWAITED)
        for part, lists in self._lists.items():
            starts = values[start_path(part)]
            if (has_list := starts >= 0).any():
                starts[has_list], origins = _packed(starts[has_list], counts[part][has_list])
                results.entries |= {name: source.reader.checked_entries(lists, name, origins) for name in PARTS[part]}
        return results


def _packed(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Close the gaps between lists, whose shared entries stay shared: their new starts, and each entry's origin."""
    order = np.argsort(starts, kind="stable")
    firsts, reach = starts[order], np.maximum.accumulate((starts + counts)[order])
    begins = np.flatnonzero(np.append(True, firsts[1:] > reach[:-1]))
    firsts = firsts[begins]
    lengths = reach[np.append(begins[1:], len(starts)) - 1] - firsts
    gaps = firsts - (np.cumsum(lengths) - lengths)  # before each stretch of entries
    return starts - gaps[np.searchsorted(firsts, starts, "right") - 1], np.arange(lengths.sum()) + np.repeat(
        gaps, lengths
    )
