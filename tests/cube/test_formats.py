import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import sweep
from sweep.cube.chunks import StoredArray
from sweep.cube.reader import Reader
from sweep.methods.hubness import DIAGNOSTICS
from sweep.schema import CELL_VARIABLES, DIMENSIONS
from tests.cube.harness import TINY, Sweep
from tests.support import BOOKKEEPING, cli, files

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture(params=sorted(FORMATS.glob("*.zip")), ids=lambda path: path.stem)
def released(request, project):
    shutil.unpack_archive(request.param, "released.zarr")
    shutil.copy(FORMATS / "golden.toml", project)
    return project / "released.zarr"


def as_stored(store):
    """Only what is on disk, where `sweep.open` would fill in the variables that a released cube lacks."""
    return xr.open_zarr(store, chunks=None).load()


def assert_same_results(store, fresh, variables):
    ours, theirs = (sweep.open(own)[[name for name in variables if name not in BOOKKEEPING]] for own in (store, fresh))
    xr.testing.assert_allclose(ours.reset_coords(drop=True), theirs.reset_coords(drop=True), rtol=1e-9)
    for table in (sweep.predictions, sweep.prototypes, sweep.corrupted):
        pd.testing.assert_frame_equal(table(store), table(fresh), rtol=1e-9)


def test_todays_methods_give_the_golden_prototypes_and_results(released, client):
    sweep.run("golden.toml", "fresh.zarr", client)
    assert_same_results(released, "fresh.zarr", as_stored(released).data_vars)


@pytest.mark.filterwarnings("ignore:.*undefined")
def test_a_released_cube_answers_for_the_variables_added_since(released):
    before = files(released)
    for cube in (released, sweep.open(released)):
        assert sweep.tuned(cube).empty and sweep.diagnostics(cube).empty
        assert set(DIAGNOSTICS) < set(sweep.diagnostics(cube).columns)
        table = sweep.query(cube, [*DIAGNOSTICS, "time_tune"], by="dataset")
        assert len(table) == 3 * 7 and table["mean"].isna().all() and not table["n"].any()
    assert "hub_share undefined" in cli("query", released, "--metric", "hub_share").stderr
    assert files(released) == before


def test_a_released_cube_resumes_with_nothing_to_do_and_grows(released, client):
    before = as_stored(released)
    assert (sweep.resume(released, client)["run"] <= 0).all()
    Path("golden.toml").write_text(Path("golden.toml").read_text().replace("repeats = 2", "repeats = 3"))
    grown = sweep.run("golden.toml", released, client)
    assert set(grown["status"].values.ravel()) == {1, 3}
    stored = as_stored(released)
    old, added = stored.isel(split=[0, 1]), [name for name in CELL_VARIABLES if name not in before]
    for name, variable in before.variables.items():
        assert old.variables[name].equals(variable), name
    assert "hub_share" in added and stored["hubness_k"].values.tolist() == [10] * 3
    fresh = sweep.run("golden.toml", "fresh.zarr", client)
    assert_same_results(released, "fresh.zarr", before.data_vars)
    for name in added:
        np.testing.assert_array_equal(old[name], CELL_VARIABLES[name].fill)
        np.testing.assert_array_equal(stored[name].isel(split=2), fresh[name].isel(split=2))
    assert set(sweep.diagnostics(released)["split"]) == {"r2-f0"}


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


def test_zarr_reads_every_array_as_we_do_also_after_appending_to_a_released_cube(released, client):
    Path("golden.toml").write_text(Path("golden.toml").read_text().replace("repeats = 2", "repeats = 3"))
    sweep.run("golden.toml", released, client)
    reader, group = Reader(released), zarr.open_group(released, mode="r")
    for path, document in reader.manifest.nodes.items():
        if document["node_type"] == "array":
            ours = StoredArray(reader.storage, path, document).load(None)
            assert not ours.damaged
            np.testing.assert_array_equal(ours.values, group[path][...].astype(ours.values.dtype))


def test_an_array_of_a_later_version_with_other_codecs_is_kept_and_grown(tiny):
    cube = zarr.open_group(tiny.run("cube.zarr"))
    later = zarr.create_array(
        "cube.zarr/later", data=np.full(cube["status"].shape, 7, "uint16"), dimension_names=DIMENSIONS, fill_value=9
    )
    root = json.loads(Path("cube.zarr/zarr.json").read_text())
    root["consolidated_metadata"]["metadata"]["later"] = later.metadata.to_dict()
    Path("cube.zarr/zarr.json").write_text(json.dumps(root))
    grown = Sweep(splits=TINY["splits"] | {"repeats": 3}).run("cube.zarr")
    assert sweep.open(grown)["later"].values.ravel().tolist() == [7, 7, 9]
