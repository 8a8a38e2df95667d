"""Bringing the digests in line with the root document that a run is about to write."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import finished, finished_or_skipped
from sweep.cube.integrity import cell_digests as digests
from sweep.cube.integrity.list_digests import StoredLists, pointer_paths
from sweep.cube.layout import with_other_names
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.schema import CELL_DIGESTS, SKIP_REASON, Status, digest_path


def renew_digests(
    storage: Storage, old: Manifest, new: Manifest, status: NDArray[np.int8], target: NDArray[np.int8]
) -> Manifest:
    """Write the digests that the `target` status needs under `new`, and return the root document to go with them.

    `status` is what the store holds, in the new shape. The cube stays valid under `old` at every write.
    """
    n_requested = int(np.count_nonzero(target != Status.NOT_REQUESTED))
    basis = digests.Basis(n_runs=len(new.runs), n_requested=n_requested, revisions=digests.revisions_of(new))
    new = digests.with_basis(new, basis)
    committed = finished(target)
    undigested = new.array(storage, "run").values_of(committed) >= digests.basis_of(old)["n_runs"]
    carried = committed & ~undigested
    label_terms = digests.LabelTerms(new).of_all()
    shift, old_region = np.zeros(new.shape, np.uint32), tuple(map(slice, old.shape))
    shift[old_region] = label_terms[old_region] - digests.LabelTerms(old).of_all()
    if undigested.any():
        for part in new.entries:
            _add_list_digests(storage, new, part, committed, undigested)

    reasons = _lasting_skip_reasons(storage, old, status)
    new.array(storage, SKIP_REASON).ensure(reasons, finished_or_skipped(target))
    for digest in CELL_DIGESTS:
        values = label_terms + digests.terms(new, "status", target)
        if SKIP_REASON in digests.covered(new, digest):
            values += digests.terms(new, SKIP_REASON, reasons)  # a skipped cell has nothing more
        if undigested.any():
            for path in ("run", *digests.covered(new, digest)):
                values += digests.terms(new, path, new.array(storage, path).values_of(undigested))
        # A carried digest is shifted and not computed again, which would vouch for whatever the files now hold.
        values[carried] = (new.array(storage, digest).values_of(carried) + shift)[carried]
        values[~finished_or_skipped(target)] = 0
        if digest in old.nodes and shift[finished_or_skipped(status)].any():
            # The old digests must last until the root document changes, so the new ones get other file names.
            new = replace(new, nodes=new.nodes | {digest: with_other_names(new.nodes[digest])})
        new.array(storage, digest).ensure(values, finished_or_skipped(target))
    return new


def _lasting_skip_reasons(storage: Storage, old: Manifest, status: NDArray[np.int8]) -> NDArray[np.int32]:
    """Those of the cells that stay skipped. Under any other cell, one may be left from half a commit."""
    reasons, old_region = np.full(status.shape, -1, np.int32), tuple(map(slice, old.shape))
    # After a version without digests, nothing shows that a reason is still that of its cell.
    if SKIP_REASON in old.nodes and digests.is_up_to_date(old):
        reasons[old_region] = old.array(storage, SKIP_REASON).values_of(status[old_region] == Status.SKIPPED)
    return reasons


def _add_list_digests(storage: Storage, manifest: Manifest, part: str, committed: Mask, undigested: Mask) -> None:
    pointers = {path: manifest.array(storage, path).values_of(committed) for path in pointer_paths(manifest, part)}
    lists = StoredLists(storage, manifest, part, pointers, undigested)
    values = np.zeros(manifest.shape, np.uint32)
    values.flat[lists.cells] = lists.completed_digests()
    manifest.array(storage, digest_path(part)).ensure(values, committed)
