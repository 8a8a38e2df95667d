"""A change of `hubness_k` replaces the diagnostics, and nothing else."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.methods import hubness
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.schema import CELL_VARIABLES
from sweep.store import layout
from sweep.store.inspection import inspect_cube
from sweep.store.reader import Reader
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.moments import cube_files, laid_out, mixed, recording, without_digests
from tests.support import assert_same, cli, files, toml

SPACES = [{"learner": "knn", "k": 1}, {"learner": "knn", "k": 1, "space": {"hubness_reduction": "nicdm"}}]
COUNTED = """
def first(distances, y, n_prototypes):
    with open({log!r}, "a") as log:
        log.write("x")
    return list(range(n_prototypes))
"""
WATCHED = ["hubness_skewness", "space_hubness_skewness"]


def spec(k, **keys):
    return TINY | {"datasets": [TINY["datasets"][0] | {"hubness_k": k}], "algorithms": SPACES} | keys


def diagnostics_of(cube):
    return cube[list(ALL_DIAGNOSTICS)].to_array().to_numpy()


def others_of(cube):
    return cube.drop_vars([*ALL_DIAGNOSTICS, "hubness_k", "diagnostics_k"], errors="ignore")


@pytest.mark.slow
def test_only_the_diagnostics_are_computed_again(project, client):
    Path("counted.py").write_text(COUNTED.format(log=str(project / "calls")))
    keys = {"ratios": [0.5], "algorithms": [algorithm | {"selector": "counted:first"} for algorithm in SPACES]}
    before = sweep.run(spec(3, **keys), "cube.zarr", client)
    calls, rows = Path("calls").read_text(), files("cube.zarr/rows")
    assert len(calls) == 4

    planned = sweep.plan(spec(5, **keys), "cube.zarr")
    assert planned[["to_do", "done", "to_diagnose"]].values.tolist() == [[0, 4, 4]]
    assert "kinds: hubness_k was 3 and is now 5." in planned.attrs["notes"]
    after = sweep.run(spec(5, **keys), "cube.zarr", client)
    assert Path("calls").read_text() == calls and files("cube.zarr/rows") == rows
    xr.testing.assert_equal(others_of(after), others_of(before))  # with `run` and the times
    assert (after["hubness_skewness"] != before["hubness_skewness"]).all() and after["hubness_k"].item() == 5
    sweep.run(spec(5, **keys), "fresh.zarr", client)
    assert_same("cube.zarr", "fresh.zarr")
    assert "to_diagnose" not in sweep.plan(spec(5, **keys), "cube.zarr")


@pytest.mark.slow
def test_cells_outside_the_spec_wait_for_their_diagnostics(project, client):
    sweep.run(spec(3), "cube.zarr", client)
    narrow = spec(5, algorithms=[SPACES[0], {"learner": "knn", "k": 2}])
    assert any("No diagnostics for 2 done cells" in note for note in sweep.plan(narrow, "cube.zarr").attrs["notes"])
    cube = sweep.run(narrow, "cube.zarr", client)
    for view in (cube, xr.open_zarr("cube.zarr", chunks=None)):
        assert view["space_hub_share"].notnull().all("split").values.ravel().tolist() == [True, False, True]
    with pytest.warns(sweep.SweepWarning, match="2 cells with space_hub_share undefined, as hubness_k or sweep"):
        sweep.query("cube.zarr", "space_hub_share")
    with pytest.warns(sweep.SweepWarning, match="2 done cells"):
        assert set(sweep.diagnostics("cube.zarr", per_algorithm=True)["algorithm"]) == {"knn-k1", "knn-k2"}
    whole = spec(5, algorithms=[*SPACES, {"learner": "knn", "k": 2}])
    for store in ("cube.zarr", "fresh.zarr"):
        sweep.run(whole, store, client)
    assert_same("cube.zarr", "fresh.zarr")


@pytest.mark.slow
def test_they_can_be_turned_off_and_on_and_follow_their_revision(project, monkeypatch):
    on = done_cells(Sweep(**spec(3)).run("cube.zarr"))
    off = done_cells(Sweep(**spec(0)).run("cube.zarr"))
    assert off == done_cells(Sweep(**spec(0)).run("off.zarr")) != on
    assert done_cells(Sweep(**spec(3)).run("cube.zarr")) == on
    monkeypatch.setattr(hubness, "REVISION", hubness.REVISION + 1)
    assert sweep.plan(spec(3), "cube.zarr")[["to_do", "to_diagnose"]].values.tolist() == [[0, 4]]


@pytest.mark.slow
def test_another_change_beside_it_is_still_refused(project, client):
    Sweep(**spec(3)).run("cube.zarr")
    changed = spec(5, datasets=[TINY["datasets"][0] | {"hubness_k": 5, "scale": "minmax"}])
    before = cube_files("cube.zarr")
    with pytest.raises(sweep.InputError, match="scale was"):
        sweep.run(changed, "cube.zarr", client)
    assert cube_files("cube.zarr") == before
    assert done_cells(Sweep(**changed).run("cube.zarr", True)) == done_cells(Sweep(**changed).run("fresh.zarr"))


@pytest.mark.slow
def test_a_released_cube_gets_them(project, client):
    formats = Path(__file__).with_name("formats")
    shutil.unpack_archive(formats / "1.zip", "cube.zarr")
    shutil.copy(formats / "golden.toml", project)
    before = sweep.resume("cube.zarr", client, keep_results=True)
    Path("golden.toml").write_text(Path("golden.toml").read_text().replace("target =", "hubness_k = 3, target ="))
    shutil.rmtree("cube.zarr")
    shutil.unpack_archive(formats / "1.zip", "cube.zarr")
    after = sweep.run("golden.toml", "cube.zarr", client, keep_results=True)
    assert (after["run"] == 0).any() and after["run"].equals(before["run"].assign_coords(hubness_k=after["hubness_k"]))
    np.testing.assert_array_equal(diagnostics_of(after), diagnostics_of(sweep.run("golden.toml", "fresh.zarr", client)))
    assert after["hub_share"].notnull().equals(after["status"] == 1)


@pytest.mark.slow
def test_the_command_says_what_it_does(cube):
    datasets = '[{ path = "kinds.csv", target = "kind", hubness_k = 4 }, { path = "sizes.csv", target = "size" }]'
    Path("changed.toml").write_text(toml(datasets=datasets))
    n_done = int(sweep.status(cube)["done"].iloc[0])
    assert f"diagnostics of {n_done} done cells are" in cli("plan", "changed.toml", "--store", cube).stdout
    ran = cli("run", "changed.toml", "--store", cube, "--workers", 1)
    assert "kinds: hubness_k was 10 and is now 4" in ran.stderr and f"the diagnostics of {n_done} done" in ran.stdout


@pytest.fixture(params=["with digests", pytest.param("without digests", marks=pytest.mark.slow)])
def change(request, small_chunks, monkeypatch):
    """Every moment of a change from k = 3 to 5, and the undisturbed cube of each k."""
    names = (
        *WATCHED,
        "diagnostics_k",
        "accuracy",
        "n_test",
        "n_prototypes",
        "n_corrupted",
        "n_suspicions",
        "log_length",
        "run",
        "skip_reason",
    )
    monkeypatch.setattr(layout, "CELL_VARIABLES", {name: CELL_VARIABLES[name] for name in names})
    sweeps = {k: Sweep(**spec(k, predictions=False)) for k in (3, 5)}
    expected = {k: sweep.open(one.run(f"{k}.zarr")) for k, one in sweeps.items()}
    contents = cube_files("3.zarr")
    store = laid_out(contents if request.param == "with digests" else without_digests(contents), "cube.zarr")
    with recording(store) as moments:
        sweeps[5].run(store)
    return moments, sweeps, expected


def assert_of_its_k(cube, expected, whole=False):
    reference = expected[cube["hubness_k"].item()]
    np.testing.assert_array_equal(cube["accuracy"], reference["accuracy"])
    for name in WATCHED:
        assert ((cube[name].values == reference[name].values) | (np.isnan(cube[name].values) & (not whole))).all()


@pytest.mark.slow
def test_a_kill_at_any_write_shows_no_diagnostics_under_another_k(change):
    moments, sweeps, expected = change
    assert all((expected[3][name].values != expected[5][name].values).all() for name in WATCHED)
    states = set()
    for contents in moments:
        for k in (5, 3):  # the run is resumed, or the change is taken back
            reader = Reader(store := laid_out(contents))
            assert not inspect_cube(reader.storage, reader.manifest, thorough=True).damage
            assert_of_its_k(cube := sweep.open(store), expected)
            states.add((cube["hubness_k"].item(), int(cube["hubness_skewness"].count())))
            assert_of_its_k(resumed := sweep.open(sweeps[k].run(store)), expected, whole=True)
            assert resumed["hubness_k"].item() == k and not resumed["run"].any()
        assert_of_its_k(xr.open_zarr(laid_out(contents), chunks=None), expected)
    assert states == {(3, 4), (3, 0), (5, 0), (5, 2), (5, 4)}


@pytest.mark.slow
@pytest.mark.parametrize("change", ["with digests"], indirect=True)
def test_a_copy_made_meanwhile_is_right_or_named_as_damaged(change):
    moments, _, expected = change
    chance, verdicts = random.Random(1), set()
    for _ in range(150):
        earlier, later = (moments[i] for i in sorted(chance.sample(range(len(moments)), 2)))
        try:
            assert_of_its_k(sweep.open(laid_out(mixed(earlier, later, lambda key: chance.random() < 0.4))), expected)
            verdicts.add("right")
        except sweep.InputError as error:
            assert "is damaged" in str(error)
            verdicts.add("damaged")
    assert verdicts == {"right", "damaged"}
