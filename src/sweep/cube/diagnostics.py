"""Replacing the hubness diagnostics of done cells, whose other values stay.

`diagnostics_pending` is to a cell's diagnostics what `status` is to the cell: where it is 1, they count as NaN for
readers and for the digest, so their files can be changed in place. The mark itself changes together with the digest,
in one write of the root document.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Mask
from sweep.cube.chunks import finished_or_skipped
from sweep.cube.integrity.cell_digests import terms
from sweep.cube.layout import with_other_names
from sweep.cube.manifest import Manifest
from sweep.cube.storage import Storage
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.schema import DETAILS_DIGEST, DIAGNOSTICS_PENDING, Status
from sweep.sparse_cells import cell_array


def diagnostic_arrays(manifest: Manifest) -> list[str]:
    return [path for path in ALL_DIAGNOSTICS if path in manifest.nodes]


def marked_cells(storage: Storage, manifest: Manifest) -> Mask:
    done = manifest.array(storage, "status").values_of() == Status.DONE
    return np.asarray(manifest.array(storage, DIAGNOSTICS_PENDING).compact_values_of(done) == 1)


def with_marks(storage: Storage, old: Manifest, cells: Mask, pending: bool) -> Manifest:
    """Write the files in which the mark of some done cells is `pending`, and return the root document that names them.

    Every finished cell must have digests. The cube stays valid under `old` at every write.
    """
    present = finished_or_skipped(old.array(storage, "status").values_of())
    marks = marked_cells(storage, old)
    changing = cells & (marks != pending)
    if not changing.any():
        return old
    # The digest is shifted and not computed again, which would vouch for whatever the other files now hold.
    shift = terms(old, DIAGNOSTICS_PENDING, np.ones(int(changing.sum()), np.int8))
    for path in diagnostic_arrays(old):
        shift -= terms(old, path, old.array(storage, path).compact_values_of(changing)[changing])
    shifts = cell_array(old.shape, np.flatnonzero(changing), shift if pending else -shift, 0)
    digests = old.array(storage, DETAILS_DIGEST).compact_values_of(present) + shifts
    marks[changing] = pending

    arrays: dict[str, NDArray[Any]] = {DIAGNOSTICS_PENDING: marks.view(np.int8), DETAILS_DIGEST: digests}
    nodes = {path: with_other_names(old.nodes[path]) for path in arrays}
    # After two switches the names are the same again, and a slow reader must still notice them.
    attributes = nodes[DETAILS_DIGEST]["attributes"]
    nodes[DETAILS_DIGEST]["attributes"] = attributes | {"n_switches": attributes.get("n_switches", 0) + 1}
    new = replace(old, nodes=old.nodes | nodes)
    for path, values in arrays.items():
        new.array(storage, path).ensure(values, present)
    return new
