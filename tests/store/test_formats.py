import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import sweep
from sweep.methods.hubness import DIAGNOSTICS
from sweep.schema import CELL_VARIABLES
from sweep.store.chunks import StoredArray
from sweep.store.reader import Reader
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


def unrevised(store, fresh):
    """The first cube's labels whose results no revision has changed in the second, as a `where`.

    No distances tie in the released cube, so the rule for ties must change none of its results.
    """
    old, new = (sweep.open(cube).attrs for cube in (store, fresh))
    assert old["protocol"] == new["protocol"]
    return {
        axis: [
            before["label"]
            for before, after in zip(points, new["labels"][axis], strict=False)
            if all(
                before["revisions"].get(name, 1) == number or name.startswith(("ties for ", "diagnostics"))
                for name, number in after["revisions"].items()
            )
        ]
        for axis, points in old["labels"].items()
    }


def assert_same_results(store, fresh, variables, where):
    names = [name for name in variables if name not in BOOKKEEPING]
    ours, theirs = (sweep.open(cube)[names].sel(where) for cube in (store, fresh))
    xr.testing.assert_allclose(ours.reset_coords(drop=True), theirs.reset_coords(drop=True), rtol=1e-9)
    for table in (sweep.predictions, sweep.prototypes, sweep.corrupted):
        pd.testing.assert_frame_equal(table(store, where), table(fresh, where), rtol=1e-9)


def test_methods_of_the_same_revision_give_a_released_cubes_results(released, client):
    sweep.run("golden.toml", "fresh.zarr", client)
    assert_same_results(released, "fresh.zarr", as_stored(released).data_vars, unrevised(released, "fresh.zarr"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*undefined")
def test_a_released_cube_answers_for_the_variables_added_since(released):
    before = files(released)
    for cube in (released, sweep.open(released)):
        assert sweep.tuned(cube).empty and sweep.diagnostics(cube).empty
        assert set(DIAGNOSTICS) < set(sweep.diagnostics(cube).columns)
        table = sweep.query(cube, [*DIAGNOSTICS, "tuned_k"], by="dataset")
        assert len(table) == 3 * 7 and table["mean"].isna().all() and not table["n"].any()
    with pytest.raises(sweep.InputError, match="None of these cells was timed"):
        sweep.query(released, "time_select")
    assert "hub_share undefined" in cli("query", released, "--metric", "hub_share").stderr
    assert files(released) == before


def test_a_released_cube_resumes_with_nothing_to_do_and_grows(released, client):
    shutil.copytree(released, "old.zarr")
    resumed = sweep.resume(released, client, keep_results=True)
    where = unrevised("old.zarr", released)
    assert (resumed["run"].sel(where) <= 0).all()
    before = as_stored("old.zarr").sel(where)
    Path("golden.toml").write_text(Path("golden.toml").read_text().replace("repeats = 2", "repeats = 3"))
    grown = sweep.run("golden.toml", released, client)
    assert set(grown["status"].values.ravel()) == {1, 3}
    stored = as_stored(released)
    old, added = (
        stored.sel(where),
        [name for name in CELL_VARIABLES if name not in (*before, "skip_reason", "diagnostics_k")],
    )
    for name, variable in before.variables.items():
        assert old.variables[name].equals(variable), name
    assert "hub_share" in added and stored["hubness_k"].values.tolist() == [10] * 3
    fresh = sweep.run("golden.toml", "fresh.zarr", client)
    assert_same_results(released, "fresh.zarr", before.data_vars, where | {"split": grown["split"].values.tolist()})
    for name in added:
        np.testing.assert_array_equal(old[name], CELL_VARIABLES[name].fill)
        if name not in BOOKKEEPING:
            np.testing.assert_array_equal(stored[name].isel(split=2), fresh[name].isel(split=2))
    assert set(sweep.diagnostics(released, where | {"split": ["r0-f0", "r1-f0", "r2-f0"]})["split"]) == {"r2-f0"}


@pytest.mark.slow
def test_a_correction_outdates_only_the_cells_of_its_task_and_says_why(project, client):
    shutil.unpack_archive(FORMATS / "corrected/1.zip", "old.zarr")
    for name in ("mine.py", "spec.toml"):
        shutil.copy(FORMATS / "corrected" / name, project)
    old = sweep.open("old.zarr")
    assert (old["status"] == 1).sum() == 45
    with pytest.raises(sweep.InputError) as refusal:
        sweep.run("spec.toml", "old.zarr", client)
    assert "algorithm tree: on datasets for regression, the splits of `tree` no longer depend" in str(refusal.value)
    assert "noise mine.flatten-0.3: on datasets for classification, your own code now gets" in str(refusal.value)
    outside = (old["learner"] == "mine:Lowest") | (old["selector"] == "mine:high") | (old["noise_rate"] > 0)
    meets_ties = old["learner"].isin(["tree", "knn"]) | (old["selector"] == "mine:high") | (old["noise_rate"] > 0)
    outdated = outside & (old["task"] == "classification") | meets_ties
    stored = {point["label"]: point["revisions"] for point in old.attrs["labels"]["algorithm"]}
    if stored["tree"]["sklearn"] != version("scikit-learn"):
        outdated = outdated | (old["learner"] == "tree")

    # A spec for one task outdates the other task's cells too, or the label would vouch for them afterwards.
    Path("sizes.toml").write_text(Path("spec.toml").read_text().replace('{ path = "kinds.csv", target = "kind" },', ""))
    partly = sweep.run("sizes.toml", "old.zarr", client, recompute=True)
    assert ((partly["status"] == 0) == (outdated & (old["dataset"] == "kinds"))).all()
    new = sweep.run("spec.toml", "old.zarr", client)
    assert ((new["run"] > 0) == outdated).where(new["status"] == 1, True).all() and not (new["status"] == 0).any()
    fresh = sweep.run("spec.toml", "fresh.zarr", client)
    np.testing.assert_allclose(new[["accuracy", "mse"]].to_array(), fresh[["accuracy", "mse"]].to_array(), rtol=1e-9)
    assert set(sweep.predictions("old.zarr", ["dataset=kinds", "algorithm=Lowest"])["predicted"]) == {"ash"}


def test_a_digest_is_no_metric(reference):
    with pytest.raises(sweep.InputError, match="--metric scores_digest: not known"):
        sweep.query(reference, "scores_digest")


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
    root.write_text(root.read_text().replace('"format_version": 2', '"format_version": 99'))
    before = files(cube)
    for action in (run, lambda: sweep.open(cube)):
        with pytest.raises(sweep.InputError, match=r"format 99.*Upgrade sweep"):
            action()
    assert files(cube) == before


def test_zarr_reads_every_array_as_we_do_also_after_appending_to_a_released_cube(released, client):
    Path("golden.toml").write_text(Path("golden.toml").read_text().replace("repeats = 2", "repeats = 3"))
    sweep.run("golden.toml", released, client, recompute=True)
    reader, group = Reader(released), zarr.open_group(released, mode="r")
    for path, document in reader.manifest.nodes.items():
        if document["node_type"] == "array":
            ours, damaged = StoredArray(reader.storage, path, document).load()
            assert not damaged
            np.testing.assert_array_equal(ours, group[path][...].astype(ours.dtype))


def test_the_correction_of_the_bias_outdates_only_networks_with_one(released, client):
    with pytest.raises(sweep.InputError) as refusal:
        sweep.run("golden.toml", released, client)
    (line,) = [line for line in str(refusal.value).splitlines() if "the bias of `rbfn`" in line]
    assert re.findall(r"rbfn-[\w-]+", line) == ["rbfn-pam-bias_true-kernel_gaussian"]
