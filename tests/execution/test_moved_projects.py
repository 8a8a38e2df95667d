"""`resume` takes the data and the code of the project that the store lies in."""

import json
import shutil
from pathlib import Path

import pytest

import sweep
from sweep.execution.resuming import latest_spec
from tests.support import frames

SPEC = """
datasets = [{ path = "data/kinds.csv", target = "kind" }]
splits = { repeats = 1 }
algorithms = [{ learner = "knn", k = 1, selector = "mine:first" }]
"""


def write_method(folder, n):
    Path(folder, "mine.py").write_text(f"def first(y): return range({n})\n")


@pytest.fixture(scope="module")
def original(tmp_path_factory, client):
    """With its spec in a folder of its own, and its store in another."""
    root = tmp_path_factory.mktemp("projects") / "original"
    (root / "study/data").mkdir(parents=True)
    frames()[0].to_csv(root / "study/data/kinds.csv", index=False)
    write_method(root / "study", 10)
    (root / "study/first.toml").write_text(SPEC)
    sweep.run(root / "study/first.toml", root / "store/first.zarr", client)
    return root


def as_released(store):
    """The log of such a cube does not say where the store was."""
    root = json.loads((store / "zarr.json").read_text())
    del root["attributes"]["runs"][0]["store"]
    (store / "zarr.json").write_text(json.dumps(root))


@pytest.fixture(params=["new", "released"])
def copy(request, original, tmp_path):
    shutil.copytree(original, tmp_path / "copy")
    if request.param == "released":
        as_released(tmp_path / "copy/store/first.zarr")
    return tmp_path / "copy"


def test_a_copied_project_runs_its_own_code(copy, client, capsys):
    write_method(copy / "study", 20)
    with pytest.raises(sweep.InputError, match="the code of mine:first has changed"):
        sweep.resume(copy / "store/first.zarr", client)
    assert sweep.resume(copy / "store/first.zarr", client, recompute=True)["n_prototypes"].item() == 20
    assert f"takes the spec's files from {copy / 'study'}" in capsys.readouterr().err


def test_a_moved_project_goes_on(copy, client):
    sweep.resume(copy / "store/first.zarr", client)
    moved = copy.rename(copy.with_name("moved"))
    assert sweep.resume(moved / "store/first.zarr", client)["run"].item() == 0
    assert latest_spec(moved / "store/first.zarr")[0].folder == moved / "study"


def test_a_store_that_moves_within_a_copy_stays_with_that_copy(copy):
    store = (copy / "store/first.zarr").rename(copy / "renamed.zarr")
    assert latest_spec(store)[0].folder == copy / "study"


def test_a_store_that_moves_alone_keeps_its_project(copy, original):
    shutil.rmtree(copy / "study/data"), (copy / "study/mine.py").unlink()
    assert latest_spec(copy / "store/first.zarr")[0].folder == original / "study"


def test_a_store_in_the_folder_of_another_study_keeps_its_own_or_asks(original, tmp_path, client):
    shutil.copytree(original / "study", other := tmp_path / "other")
    (other / "first.toml").write_text(SPEC.replace("k = 1", "k = 3"))
    sweep.run(original / "study/first.toml", store := other / "first.zarr", client)
    assert latest_spec(store)[0].folder == original / "study"
    as_released(store)
    with pytest.raises(sweep.InputError, match=rf"(?s)run {original}/study/first.toml .*run {other}/first.toml"):
        latest_spec(store)
