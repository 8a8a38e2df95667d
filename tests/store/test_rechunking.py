"""A cube that outgrows the chunks of its first grid gets others."""

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.schema import Results, Status
from sweep.store import layout
from sweep.store.inspection import inspect_cube
from sweep.store.manifest import read_manifest
from sweep.store.on_demand import dataset_of
from sweep.store.reader import Reader
from sweep.store.storage import Storage
from tests.store.copying.cubes import edit_root
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.moments import cube_files, laid_out, without_digests
from tests.store.test_crashes import STORE, assert_all_recover, kills, watching

# With 4 cells to a chunk, the trial's chunks hold one ratio each.
TRIAL = {"splits": TINY["splits"] | {"repeats": 1}, "algorithms": [{"learner": "knn", "k": [1, 500]}]}
STUDY = TRIAL | {
    "ratios": [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0],
    "algorithms": [{"learner": "knn", "k": 1, "selector": "random"}],
}


@pytest.fixture
def trial(small_chunks, few_variables):
    """With a done and a skipped cell."""
    STORE.parent.mkdir()
    return Sweep(**TRIAL).run(STORE)


def chunks_of(store):
    return layout.chunk_shape(read_manifest(Storage(store)).nodes["status"])


def assert_tidy(store):
    """Every file is one that the root document names."""
    storage = Storage(store)
    manifest, cube_keys = read_manifest(storage), [key for key in storage.all_keys() if not key.endswith(".lock")]
    for path in ("status", *manifest.cell_arrays):
        named = {chunk.key for chunk in manifest.array(storage, path).chunks()} | {f"{path}/zarr.json"}
        assert {key for key in cube_keys if key.startswith(f"{path}/")} <= named
    assert not inspect_cube(storage, manifest, thorough=True).damage


def test_a_study_after_a_trial_of_one_cell_takes_as_few_files_as_in_a_fresh_store(project, few_variables):
    one, study = Sweep(splits=TRIAL["splits"]), Sweep(splits=TINY["splits"] | {"repeats": 300})
    (first,) = one.results(one.grid.applies)
    # One computed cell stands in for all: the number of files does not depend on the values.
    study.results = lambda todo: [Results(cell[:, None], first.values, first.entries) for cell in np.argwhere(todo)]
    before = done_cells(one.run("grown.zarr"))
    grown, fresh = (cube_files(study.run(store)) for store in ("grown.zarr", "fresh.zarr"))
    assert len(grown) == len(fresh) and sweep.status("grown.zarr")["done"].sum() == 300
    assert before.items() <= done_cells("grown.zarr").items()


def test_the_cells_of_several_specs_get_chunks_that_few_of_them_cross():
    requested = np.zeros((270, 270, 1, 270, 1), bool)
    requested[:, 0, 0, 0] = requested[0, :, 0, 0] = requested[0, 0, 0, :] = True
    chunks = layout.chunks_for(requested)
    assert len(np.unique(np.argwhere(requested) // chunks, axis=0)) < 25
    assert layout.chunks_for(requested, chunks) == chunks
    requested[:] = True
    assert layout.chunks_for(requested) == layout.cell_chunks(requested.shape)


def test_a_store_that_an_earlier_version_grew_is_compacted(small_chunks, few_variables, store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sweep.store.writer.better_chunks", lambda *_: None)
        Sweep(**TRIAL).run(store)
        before, chunks = done_cells(Sweep(**STUDY).run(store)), chunks_of(store)
    assert done_cells(Sweep(**STUDY).run(store)) == before and chunks_of(store) != chunks
    assert_tidy(store)


def test_an_upgraded_cube_and_digests_under_their_other_names_move_too(trial):
    datasets = [TINY["datasets"][0] | {"hubness_k": 3}]
    Sweep(**TRIAL, datasets=datasets).run(trial)
    assert (trial / "details_digest/c").is_dir()
    old = laid_out(without_digests(cube_files(Sweep(**TRIAL, datasets=datasets).run("plain.zarr"))))
    expected = done_cells(Sweep(**STUDY, datasets=datasets).run("plain.zarr"))
    for store in (old, trial):
        assert done_cells(Sweep(**STUDY, datasets=datasets).run(store)) == expected
        assert chunks_of(store) == chunks_of("plain.zarr")
        assert_tidy(store)


def test_a_damaged_store_is_repaired_before_it_is_moved(trial):
    chunks = chunks_of(trial)
    (trial / "accuracy/c.0.0.0.0.0").unlink()
    repaired = done_cells(Sweep(**STUDY).run(trial, recompute=True))
    assert chunks_of(trial) == chunks
    assert done_cells(Sweep(**STUDY).run(trial)) == repaired and chunks_of(trial) != chunks


def test_readers_from_before_the_move_get_the_right_cells_or_none(trial):
    readers, manifests, plain = [Reader(trial)], [read_manifest(Storage(trial))], xr.open_zarr(trial, chunks=None)

    def open_it(path):
        if path == trial.resolve() / "zarr.json":
            readers.append(Reader(trial))
            manifests.append(readers[-1].manifest)

    with watching(open_it):
        Sweep(**STUDY).run(trial)
    assert len({str(manifest.nodes["status"]["chunk_grid"]) for manifest in manifests}) == 2
    for reader, manifest in zip(readers, manifests, strict=True):
        assert dataset_of(reader.cells()).equals(sweep.open(trial))
        assert not inspect_cube(Storage(trial), manifest, thorough=True).damage
    assert (plain["status"] == Status.NOT_REQUESTED).all() and plain["accuracy"].isnull().all()


def test_a_move_that_an_earlier_version_left_under_its_interim_names_is_read_and_tidied(trial):
    before = done_cells(trial)

    def with_interim_names(manifest):
        for path in ("status", *manifest.cell_arrays):
            manifest.nodes[path]["chunk_key_encoding"] = {"name": "v2", "configuration": {"separator": "."}}
            for chunk in list((trial / path).glob("c.*")):
                chunk.with_name(chunk.name[2:]).write_bytes(chunk.read_bytes())
                chunk.write_bytes(b"of the old chunks")

    edit_root(trial, with_interim_names)
    assert done_cells(trial) == before == done_cells(Sweep(**TRIAL).run(trial))
    assert_tidy(trial)
    assert before.items() < done_cells(Sweep(**STUDY).run(trial)).items()
    assert_tidy(trial)


@pytest.mark.slow
def test_a_kill_at_any_write_or_removal(trial):
    before, study = done_cells(trial), Sweep(**STUDY)
    with kills() as killed:
        expected = done_cells(study.run(trial))
    keys = [key for key, _ in killed]
    last = len(keys) - keys[::-1].index("status/c.0.0.0.0.0")
    killed = killed[: last + 1]
    assert len({tuple(chunks_of(store)) for _, store in killed}) == 2

    class Again:
        def run(self, store, recompute):
            assert_tidy(study.run(store))
            return store

    assert_all_recover(killed, Again(), expected, lambda store, cells: cells == before)
