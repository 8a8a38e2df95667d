"""Bringing the digests in line with the root document that a run is about to write."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints, Mask
from sweep.cube.chunks import Region, StoredArray, finished, finished_or_skipped
from sweep.cube.integrity import cell_digests as digests
from sweep.cube.integrity.hashing import Digests
from sweep.cube.integrity.list_digests import StoredLists, pointer_paths
from sweep.cube.layout import with_other_names
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.schema import CELL_DIGESTS, SKIP_REASON, SkipReason, Status, digest_path
from sweep.sparse_cells import cell_array


class Skips(NamedTuple):
    places: Ints
    codes: NDArray[np.int32]  # positions in `reasons`
    reasons: list[SkipReason]


def renew_digests(
    storage: Storage, old: Manifest, new: Manifest, status: NDArray[np.int8], target: NDArray[np.int8], skips: Skips
) -> Manifest:
    """Write the digests that the `target` status needs under `new`, and return the root document to go with them.

    `status` is what the store holds, in the new shape. The cube stays valid under `old` at every write.
    """
    n_requested = int(np.count_nonzero(target != Status.NOT_REQUESTED))
    basis = digests.Basis(n_runs=len(new.runs), n_requested=n_requested, revisions=digests.revisions_of(new))
    new = digests.with_basis(new, basis)
    committed, present = finished(target), finished_or_skipped(target)
    undigested = new.array(storage, "run").compact_values_of(committed) >= digests.basis_of(old)["n_runs"]
    if undigested.any():
        for part in new.entries:
            _add_list_digests(storage, new, part, committed, undigested)
    reasons = new.array(storage, SKIP_REASON)
    numbers = np.array([new.add_skip_reason(reason) for reason in skips.reasons], np.int32)
    planned = cell_array(new.shape, skips.places, numbers[skips.codes], -1)

    def reasons_in(region: Region) -> NDArray[Any]:
        own = np.asarray(planned[region])
        return np.where(own < 0, _lasting_skip_reasons(storage, old, status, region), own)

    reasons.ensure(reasons_in, present)

    old_terms, new_terms = digests.LabelTerms(old), digests.LabelTerms(new)

    def shift(region: Region) -> Digests:
        """What the new meaning of their labels adds to the digests of older cells."""
        cells = np.ogrid[_within(old, region)]
        return _padded(new_terms.of(cells) - old_terms.of(cells), region, 0)

    def renewed(digest: StoredArray, region: Region) -> Digests:
        values = new_terms.of(np.ogrid[region]) + digests.terms(new, "status", target[region])
        if SKIP_REASON in digests.covered(new, digest.path):  # a skipped cell has nothing more
            values += digests.terms(new, SKIP_REASON, reasons.values_of(present, region))
        if (lacking := np.asarray(undigested[region])).any():
            for path in ("run", *digests.covered(new, digest.path)):
                stored = new.array(storage, path)
                own = np.where(lacking, stored.values_of(committed, region), stored.fill)
                values += digests.terms(new, path, own)
        # A carried digest is shifted and not computed again, which would vouch for whatever the files now hold.
        if (carried := committed[region] & ~lacking).any():
            values[carried] = (digest.values_of(region=region) + shift(region))[carried]
        values[~present[region]] = 0
        return values

    regions = [chunk.region for chunk in reasons.chunks()]
    is_shifted = any(
        shift(region)[had].any() for region in regions if (had := finished_or_skipped(status[region])).any()
    )
    for path in CELL_DIGESTS:
        stored = new.array(storage, path)
        if path in old.nodes and is_shifted:
            # The old digests must last until the root document changes, so the new ones get other file names.
            new = replace(new, nodes=new.nodes | {path: with_other_names(new.nodes[path])})
        new.array(storage, path).ensure(partial(renewed, stored), present)
    return new


def _within(old: Manifest, region: Region) -> Region:
    return tuple(slice(min(span.start, n), min(span.stop, n)) for span, n in zip(region, old.shape, strict=True))


def _padded(values: NDArray[Any], region: Region, fill: int) -> NDArray[Any]:
    """From the part of a region that the old cube has, to all of it."""
    whole = np.full([span.stop - span.start for span in region], fill, values.dtype)
    whole[tuple(map(slice, values.shape))] = values
    return whole


def _lasting_skip_reasons(storage: Storage, old: Manifest, status: NDArray[np.int8], region: Region) -> NDArray[Any]:
    """Those of the cells that stay skipped. Under any other cell, one may be left from half a commit."""
    old_region = _within(old, region)
    reasons = np.full(status[old_region].shape, -1, np.int32)
    skipped = status[old_region] == Status.SKIPPED
    # After a version without digests, nothing shows that a reason is still that of its cell.
    if skipped.any() and SKIP_REASON in old.nodes and digests.is_up_to_date(old):
        reasons[skipped] = old.array(storage, SKIP_REASON).values_of(region=old_region)[skipped]
    return _padded(reasons, region, -1)


def _add_list_digests(storage: Storage, manifest: Manifest, part: str, committed: Mask, undigested: Mask) -> None:
    pointers = {
        path: manifest.array(storage, path).compact_values_of(committed) for path in pointer_paths(manifest, part)
    }
    lists = StoredLists(storage, manifest, part, pointers, undigested)
    values = cell_array(manifest.shape, lists.cells, lists.completed_digests(), 0)
    manifest.array(storage, digest_path(part)).ensure(values, committed)
