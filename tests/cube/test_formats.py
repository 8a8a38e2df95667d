import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sweep
from tests.support import assert_same, files

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture(params=sorted(FORMATS.glob("*.zip")), ids=lambda path: path.stem)
def released(request, project):
    shutil.unpack_archive(request.param, "released.zarr")
    shutil.copy(FORMATS / "golden.toml", project)
    return project / "released.zarr"


def test_todays_methods_give_the_golden_prototypes_and_results(released, client):
    sweep.run("golden.toml", "fresh.zarr", client)
    assert_same("fresh.zarr", released)


def test_a_released_cube_resumes_with_nothing_to_do_and_grows(released, client):
    before = sweep.open(released)
    assert (sweep.resume(released, client)["run"] <= 0).all()
    Path("golden.toml").write_text(Path("golden.toml").read_text().replace("repeats = 2", "repeats = 3"))
    grown = sweep.run("golden.toml", released, client)
    assert grown["mse"].isel(split=[0, 1]).equals(before["mse"])
    assert set(grown["status"].values.ravel()) == {1, 3}


def test_the_folds_are_pinned(reference):
    where = {"split": "r0-f0", "ratio": 1, "algorithm": "rbfn-pam", "noise": "none"}
    rows = sweep.predictions(reference, where).groupby("dataset")["row"].agg(list).to_dict()
    assert rows == {
        "kinds": [1, 2, 4, 9, 18, 19, 23, 27, 28, 29, 33, 35, 36, 39, 43],
        "sizes": [1, 5, 7, 14, 16, 18, 20, 22, 23, 25, 31, 33, 34, 38, 39],
    }


@pytest.mark.parametrize("consolidated", [None, False])
def test_xarray_alone_opens_a_cube_without_a_warning(reference, consolidated):
    program = f"""
import sys, warnings, xarray, zarr
warnings.simplefilter("error")
cube = xarray.open_zarr({str(reference)!r}, consolidated={consolidated}, chunks=None)
rows = xarray.open_zarr({str(reference)!r}, consolidated={consolidated}, chunks=None, group="rows").load()
assert "sweep" not in sys.modules
print(cube.mse.sel(dataset="sizes", ratio=0.3, noise="hubness-0.2").where(cube.k == 3).mean().item())
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    where = {"dataset": "sizes", "ratio": 0.3, "noise": "hubness-0.2", "k": 3}
    assert float(printed) == pytest.approx(sweep.query(reference, where=where)["mean"].item())


def test_every_array_has_a_checksum_and_the_log_has_provenance(reference):
    root = json.loads((reference / "zarr.json").read_text())
    arrays = [node for node in root["consolidated_metadata"]["metadata"].values() if node["node_type"] == "array"]
    assert {node["codecs"][-1]["name"] for node in arrays} == {"crc32c"}
    (entry,) = root["attributes"]["runs"]
    assert entry["spec"]["ratios"] == [0.3, 1.0] and entry["folder"] == str(reference.parent)
    assert entry["versions"]["sweep"] == sweep.__version__ and set(entry["fingerprints"]) == {"kinds", "sizes"}


def test_a_newer_format_is_refused_and_left_alone(cube, run):
    root = cube / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 1', '"format_version": 99'))
    before = files(cube)
    for action in (run, lambda: sweep.open(cube)):
        with pytest.raises(sweep.InputError, match=r"format 99.*Upgrade sweep"):
            action()
    assert files(cube) == before
