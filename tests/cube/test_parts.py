"""Cubes with fewer parts of `rows` than this version knows, and with more."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import sweep
from sweep.cube.integrity.inspection import inspect_cube
from sweep.cube.manifest import read_manifest
from sweep.cube.reader import Reader
from sweep.cube.storage import Storage
from sweep.schema import LIST_DIGESTS, PARTS, STARTS, digest_path, start_path
from tests.cube.harness import TINY, Sweep, done_cells
from tests.cube.moments import cube_files, laid_out, recording, without_digests

pytestmark = pytest.mark.usefixtures("small_chunks", "few_variables")

STORE = "cube.zarr"
GROWN = {"splits": TINY["splits"] | {"repeats": 3}}


def run_without(part, run, store=STORE):
    """As a version that does not know the part."""
    blocks = list(run.results(run.grid.applies))
    tables = [(PARTS, part), (STARTS, start_path(part)), (LIST_DIGESTS, digest_path(part))]
    tables += [(results.values, start_path(part)) for results in blocks]
    saved = [dict(table) for table, _ in tables]
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(run, "results", lambda todo: [block for block in blocks if todo[tuple(block.cells)].any()])
            for table, key in tables:
                del table[key]
            return run.run(store)
    finally:
        for (table, _), content in zip(tables, saved, strict=True):
            table.clear()  # so that the keys are in their order again
            table.update(content)


def damage_of(store):
    return inspect_cube(Storage(store), read_manifest(Storage(store)), thorough=True).damage


def less(part, cells):
    return {cell: {k: v for k, v in values.items() if k not in PARTS[part]} for cell, values in cells.items()}


@pytest.mark.slow
@pytest.mark.parametrize("older", [False, True], ids=["with digests", "without"])
@pytest.mark.parametrize("part", ["corrupted", "score"])
def test_a_cube_that_lacks_a_part_is_read_resumed_and_gains_it_in_new_cells(part, older):
    run_without(part, Sweep())
    if older:
        laid_out(without_digests(cube_files(STORE)), STORE)
    assert not list(Path(STORE, "rows").glob(f"{part}*"))
    whole = done_cells(Sweep(**GROWN).run("whole.zarr"))
    old = less(part, {cell: values for cell, values in whole.items() if cell[1] != "r2-f0"})
    assert done_cells(STORE) == old and not damage_of(STORE)
    assert (Reader(STORE).dataset(STARTS)[f"{part}_start"] == -1).all()

    resumed = Sweep().run(shutil.copytree(STORE, "resumed.zarr"))
    assert done_cells(resumed) == old and not damage_of(resumed)
    Sweep(**GROWN).run(STORE)
    assert done_cells(STORE) == whole | old != whole and not damage_of(STORE)
    assert xr.open_zarr(STORE, group="rows", chunks=None)[f"{part}_start"].values.ravel().tolist() == [-1, -1, 0]


@pytest.mark.slow
def test_a_kill_at_any_write_that_adds_a_part():
    before = done_cells(run_without("corrupted", Sweep()))
    grown = Sweep(**GROWN)
    with recording(STORE) as moments:
        expected = done_cells(grown.run(STORE))
    for moment in moments:
        store = laid_out(moment)
        assert before.items() <= done_cells(store).items() <= expected.items()
        assert done_cells(grown.run(store)) == expected


def test_tables_do_without_a_lacking_part_or_name_it():
    run_without("score", Sweep())
    expected = sweep.predictions(Sweep().run("whole.zarr"))
    assert sweep.predictions(STORE).equals(expected.drop(columns=["score_ash", "score_elm", "score_oak"]))
    assert sweep.query(STORE, "kappa")["mean"].equals(sweep.query("whole.zarr", "kappa")["mean"])
    with pytest.raises(sweep.InputError, match="a version that kept no `score`"):
        Reader(STORE).entries("score", np.array([0]))


def test_a_part_that_this_version_does_not_know_is_kept():
    before = done_cells(Sweep().run(STORE))
    run_without("corrupted", Sweep(**GROWN))
    whole = done_cells(Sweep(**GROWN).run("whole.zarr"))
    assert done_cells(STORE) == less("corrupted", whole) | before != whole and not damage_of(STORE)


def test_arrays_that_this_version_does_not_know_keep_step_with_their_dimensions():
    manifest = read_manifest(Storage(Sweep().run(STORE)))
    later = {"rows/later": ("test_entry", manifest.entries["test"]), "later": ("split", 2)}
    for path, (dimension, length) in later.items():
        array = zarr.create_array(f"{STORE}/{path}", data=np.full(length, 7), dimension_names=[dimension], fill_value=9)
        manifest.nodes[path] = json.loads(json.dumps(array.metadata.to_dict()))
    Path(STORE, "zarr.json").write_bytes(manifest.encoded())
    assert not damage_of(Sweep(**GROWN).run(STORE))
    assert xr.open_zarr(STORE, chunks=None)["later"].values.tolist() == [7, 7, 9]
    assert xr.open_zarr(STORE, group="rows", chunks=None)["later"].values.tolist() == [7] * 18 + [9] * 9
