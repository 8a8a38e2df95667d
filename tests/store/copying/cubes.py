"""Cubes to copy, and what a copy is compared by."""

from pathlib import Path

import numpy as np

import sweep
from sweep.schema import DIMENSIONS, Status
from sweep.store.inspection import inspect_cube
from sweep.store.manifest import read_manifest
from sweep.store.storage import Storage
from tests.store.harness import done_cells

KINDS, SIZES = {"path": "kinds.csv", "target": "kind"}, {"path": "sizes.csv", "target": "size"}
ONE, THREE = {"learner": "knn", "k": 1}, {"learner": "knn", "k": 3}


def manifest_of(store):
    return read_manifest(Storage(store))


def edit_root(store, change):
    manifest = manifest_of(store)
    change(manifest)
    Path(store, "zarr.json").write_bytes(manifest.encoded())


def states(store):
    """For the labels of each requested cell: its status, and the cause of its failure or the reason for skipping it."""
    cube, found = sweep.open(store), {}
    causes = [*(cause["error"] for cause in cube.attrs["failures"]), None]
    reasons = [*cube["skip_reason"].attrs.get("reasons", ()), None]
    labels = [cube[axis].values.tolist() for axis in DIMENSIONS]
    status, failure, reason = (cube[name].values for name in ("status", "failure", "skip_reason"))
    for cell in map(tuple, np.argwhere(status != Status.NOT_REQUESTED)):
        name = tuple(axis[i] for axis, i in zip(labels, cell, strict=True))
        found[name] = Status(status[cell]), causes[failure[cell]], reasons[reason[cell]]
    return found


def assert_sound(store):
    assert not inspect_cube(Storage(store), manifest_of(store), thorough=True).damage


def assert_equal(store, reference):
    """In every label, status, cause, value and list, bit for bit."""
    assert_sound(store)
    ours, theirs = manifest_of(store), manifest_of(reference)
    assert ours.protocol == theirs.protocol
    for axis in DIMENSIONS:
        by_name = ({label["label"]: label for label in cube.labels[axis]} for cube in (ours, theirs))
        assert next(by_name) == next(by_name)
    assert states(store) == states(reference)
    assert done_cells(store) == done_cells(reference)
