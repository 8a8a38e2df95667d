"""Cubes of format 1 that lack a part of `rows`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.schema import PARTS, STARTS, start_path
from sweep.store.inspection import inspect_cube
from sweep.store.manifest import read_manifest
from sweep.store.reader import Reader
from sweep.store.storage import Storage
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.moments import cube_files, laid_out, recording, without_digests

pytestmark = pytest.mark.usefixtures("small_chunks", "few_variables")

STORE = "cube.zarr"
GROWN = {"splits": TINY["splits"] | {"repeats": 3}}


def run_without(part):
    """As the release that did not know the part."""
    return laid_out(without_digests(cube_files(Sweep().run(STORE)), [f"rows/{part}"]), STORE)


def damage_of(store):
    return inspect_cube(Storage(store), read_manifest(Storage(store)), thorough=True).damage


def less(part, cells):
    return {cell: {k: v for k, v in values.items() if k not in PARTS[part]} for cell, values in cells.items()}


@pytest.mark.slow
@pytest.mark.parametrize("part", ["corrupted", "score"])
def test_a_cube_that_lacks_a_part_is_read_resumed_and_gains_it_in_new_cells(part):
    run_without(part)
    assert not list(Path(STORE, "rows").glob(f"{part}*"))
    whole = done_cells(Sweep(**GROWN).run("whole.zarr"))
    old = less(part, {cell: values for cell, values in whole.items() if cell[1] != "r2-f0"})
    assert done_cells(STORE) == old and not damage_of(STORE)
    assert (Reader(STORE).cells(STARTS).values[start_path(part)] == -1).all()

    resumed = Sweep().run(shutil.copytree(STORE, "resumed.zarr"))
    assert done_cells(resumed) == old and not damage_of(resumed)
    Sweep(**GROWN).run(STORE)
    assert done_cells(STORE) == whole | old != whole and not damage_of(STORE)
    assert xr.open_zarr(STORE, group="rows", chunks=None)[f"{part}_start"].values.ravel().tolist() == [-1, -1, 0]


@pytest.mark.slow
def test_a_kill_at_any_write_that_adds_a_part():
    before = done_cells(run_without("corrupted"))
    grown = Sweep(**GROWN)
    with recording(STORE) as moments:
        expected = done_cells(grown.run(STORE))
    for moment in moments:
        store = laid_out(moment)
        assert before.items() <= done_cells(store).items() <= expected.items()
        assert done_cells(grown.run(store)) == expected


def test_tables_do_without_a_lacking_part_or_name_it():
    run_without("score")
    expected = sweep.predictions(Sweep().run("whole.zarr"))
    assert sweep.predictions(STORE).equals(expected.drop(columns=["score_ash", "score_elm", "score_oak"]))
    assert sweep.query(STORE, "kappa")["mean"].equals(sweep.query("whole.zarr", "kappa")["mean"])
    with pytest.raises(sweep.InputError, match="a version that kept no `score`"):
        Reader(STORE).entries("score", np.array([0]))
