"""A Dataset stands for its store, whatever a user has done to it, or is refused."""

import pickle
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import cohen_kappa_score

import sweep
from sweep.schema import Status
from tests.store.harness import Sweep
from tests.support import frames

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
ALGORITHMS = ["knn-random-k1", "knn-random-k3"]
CELL = ["dataset", "split", "ratio", "algorithm", "noise"]


def study(folder, **keys):
    for n in (40, 50):
        frames(n)[0].to_csv(folder / f"k{n}.csv", index=False)
    usual = {
        "datasets": [{"path": str(folder / f"k{n}.csv"), "target": "kind"} for n in (40, 50)],
        "ratios": [0.3, 0.6],
        "algorithms": [{"learner": "knn", "k": [1, 3], "selector": "random"}],
        "noise": [{"model": "none"}, {"model": "uniform", "rate": 0.2}],
    }
    return Sweep(**usual | keys)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in_memory")
    return study(folder).run(folder / "cube.zarr")


@pytest.fixture(scope="module")
def cube(store):
    return sweep.open(store)


@pytest.fixture(scope="module")
def kappas(store):
    rows = sweep.predictions(store).groupby(CELL)
    return rows.apply(lambda cell: cohen_kappa_score(cell["true"].astype(str), cell["predicted"].astype(str)))


def in_order(table):
    return table.sort_values([name for name in (*CELL, "row") if name in table], ignore_index=True)


# Each edit, with the conditions that choose the same cells of the store.
EDITS = {
    "pickled": (lambda cube: pickle.loads(pickle.dumps(cube)), None),
    "sliced": (lambda cube: cube.sel(dataset="k50", ratio=0.6), ["dataset=k50", "ratio=0.6"]),
    "reversed": (lambda cube: cube.isel(dict.fromkeys(CELL, slice(None, None, -1))).transpose(*CELL[::-1]), None),
    "masked": (lambda cube: cube.where(cube["k"] == 3), "k=3"),
    "joined": (lambda cube: xr.concat([cube.isel(dataset=[1]), cube.isel(dataset=[0])], "dataset"), None),
    "extended": (lambda cube: cube.assign(best=cube["accuracy"].max("split"), other=("x", ["a"])), None),
    "renamed": (lambda cube: cube.rename(accuracy="acc", task="kind"), None),
    "bare": (lambda cube: cube.reset_coords(drop=True), None),
    "swapped": (lambda cube: cube.swap_dims(noise="noise_rate"), None),
    "padded": (lambda cube: cube.reindex(dataset=["k50", "other"]), "dataset=k50"),
    "chunked": (lambda cube: cube.chunk(), None),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_dataset_gives_the_scores_of_its_cells(cube, store, kappas, edit):
    change, where = EDITS[edit]
    found = in_order(sweep.cells(change(cube), "kappa")).set_index(CELL)["value"]
    assert found.index.equals(in_order(sweep.cells(store, where=where)).set_index(CELL).index)
    assert found.to_numpy() == pytest.approx(kappas[found.index].to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_dataset_gives_the_tables_of_its_cells(cube, store, edit):
    change, where = EDITS[edit]
    for table in (
        sweep.query,
        sweep.robustness,
        sweep.diagnostics,
        sweep.predictions,
        sweep.prototypes,
        sweep.corrupted,
    ):
        pd.testing.assert_frame_equal(in_order(table(change(cube))), in_order(table(store, where=where)))


@pytest.mark.parametrize("names", [["ours", "theirs"], ALGORITHMS[::-1]])
def test_new_labels_keep_their_own_rows(cube, store, names):
    relabelled = cube.assign_coords(algorithm=names, dataset=["small", "large"])
    found = sweep.predictions(relabelled, {"algorithm": names[1], "dataset": "small"})
    expected = sweep.predictions(store, {"algorithm": ALGORITHMS[1], "dataset": "k40"})
    assert found["predicted"].equals(expected["predicted"]) and found["score_ash"].equals(expected["score_ash"])
    ranks = sweep.rank(relabelled).set_index("algorithm")["mean_rank"][names]
    assert ranks.tolist() == sweep.rank(store).set_index("algorithm")["mean_rank"][ALGORITHMS].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cube: cube.mean("split", keep_attrs=True), "lost its split axis"),
        (lambda cube: cube.rename(algorithm="method"), "lost its algorithm axis"),
        (lambda cube: cube.stack(pair=["dataset", "split"]), "stacked"),
        (lambda cube: xr.concat([cube, cube], "split"), "would count twice"),
        (lambda cube: xr.concat([cube, cube], "study"), "lies along study"),
        (lambda cube: cube.assign(accuracy=cube["accuracy"].mean("split")), "accuracy lies along"),
        (lambda cube: (cube * 100).assign_attrs(cube.attrs), "values that no cube has"),
        (lambda cube: cube["accuracy"], "A DataArray is no cube"),
        (lambda cube: cube.assign_coords(ratio=[0.6, 0.3]), "does not hold them"),
        (lambda cube: cube.roll(split=1), "does not hold them"),
        (lambda cube: cube.drop_vars("run"), "lacks `run`"),
    ],
)
def test_what_is_no_longer_a_cube_is_refused(cube, change, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.query(change(cube), "kappa")


def test_a_masked_score_is_not_computed_again_and_masks_are_named(cube):
    table = sweep.query(cube.assign(accuracy=cube["accuracy"].where(cube["k"] == 3)), by="k")
    assert table["n"].tolist() == [0, 2]
    assert "Left out, as this Dataset masks them: 16 cells." in sweep.query(cube.where(cube["k"] == 3)).attrs["notes"]


def test_a_variable_of_ones_own_is_a_metric_if_it_has_every_axis(cube):
    own = cube.assign(wrong=1 - cube["accuracy"], best=cube["accuracy"].max("split"))
    assert sweep.query(own, "wrong")["mean"].to_numpy() == pytest.approx(1 - sweep.query(cube)["mean"].to_numpy())
    with pytest.raises(sweep.InputError, match="a number for each cell"):
        sweep.query(own, "best")


@pytest.mark.parametrize("name", ["state", "reason", "expected", "entrant"])
def test_a_variable_of_ones_own_may_be_named_like_a_column_of_the_table(cube, name):
    own = cube.assign({name: 2 * cube["accuracy"]})
    assert sweep.query(own, name)["mean"].to_numpy() == pytest.approx(2 * sweep.query(cube)["mean"].to_numpy())


def test_rows_are_used_only_while_the_store_holds_the_same_cells(store, tmp_path):
    shutil.copytree(store, tmp_path / "own.zarr")
    with chdir(tmp_path):
        cube = sweep.open("own.zarr")
    with chdir(store.parent):
        before = sweep.query(cube, "kappa")
    larger = {"path": str(tmp_path / "k50.csv"), "target": "kind", "scale": "none"}
    study(tmp_path, datasets=[larger]).run(tmp_path / "own.zarr", recompute=True)
    assert sweep.query(cube, "kappa", "dataset=k40")["mean"].equals(before["mean"][:8])
    for read in (lambda: sweep.query(cube, "kappa"), lambda: sweep.prototypes(cube)):
        with pytest.raises(sweep.InputError, match=r"For 16 cells, .* computed again"):
            read()
    Path(tmp_path / "own.zarr").rename(tmp_path / "moved.zarr")
    assert sweep.query(cube)["mean"].equals(sweep.query(store)["mean"])
    with pytest.raises(sweep.InputError, match="If it has moved, open it there"):
        sweep.predictions(cube)


def test_labels_from_another_cube_are_named_and_lend_no_rows(cube, tmp_path):
    other = study(tmp_path, algorithms=[{"learner": "knn", "k": 5, "selector": "random"}]).run(tmp_path / "b.zarr")
    joined = xr.concat([cube, sweep.open(other)], "algorithm")
    assert "do not describe knn-random-k5" in " ".join(sweep.query(joined).attrs["notes"])
    for table in (sweep.tradeoff, sweep.tuned):
        with pytest.raises(sweep.InputError, match="needs the definition of knn-random-k5"):
            table(joined)
    with pytest.raises(sweep.InputError, match="For 16 cells"):
        sweep.predictions(joined)


@pytest.mark.parametrize("name", ["cube.nc", "cube.zarr"])
def test_an_exported_cube_gives_the_same_tables(cube, tmp_path, name):
    sweep.export(cube, tmp_path / name)
    with xr.open_dataset(tmp_path / name) as saved:
        pd.testing.assert_frame_equal(sweep.query(saved), sweep.query(cube))
    assert isinstance(cube.attrs["labels"], dict)
    with pytest.raises(sweep.InputError, match="give a new name"):
        sweep.export(cube, tmp_path / name)


def test_an_export_replaces_no_file_in_the_home_folder(cube, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Path("cube.nc").write_text("mine")
    for taken in ("~/cube.nc", "s3://bucket/cube.nc"):
        with pytest.raises(sweep.InputError, match="give a new name"):
            sweep.export(cube, taken)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_cubes_joined_along_the_ratio_do_not_share_their_reasons_for_skipping(tmp_path):
    algorithms = [{"learner": "knn", "k": 1}, {"learner": "knn", "k": [1, 9], "selector": "random"}]
    stores = [study(tmp_path, algorithms=algorithms, ratios=[ratio]).run(tmp_path / f"{ratio}") for ratio in (1, 0.1)]
    joined = xr.concat(map(sweep.open, stores), "ratio")
    expected = [mean for store in stores for mean in sweep.query(store)["mean"]]
    assert sorted(sweep.query(joined)["mean"]) == sorted(expected)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_what_xarray_saved_is_not_called_damaged(cube, tmp_path):
    cube.to_zarr(tmp_path / "saved.zarr")
    with pytest.raises(sweep.InputError, match=r"a Dataset that xarray saved.*xarray\.open_zarr"):
        sweep.query(tmp_path / "saved.zarr")
    pd.testing.assert_frame_equal(sweep.query(xr.open_zarr(tmp_path / "saved.zarr")), sweep.query(cube))


def test_a_skip_without_a_reason_is_missed_only_where_its_noise_applies(cube):
    cube = cube.copy(deep=True)
    noise = cube["noise"].values[-1]
    cube["status"].loc[{"noise": noise}] = cube["status"].loc[{"noise": noise}].clip(min=Status.SKIPPED)
    assert noise not in set(sweep.query(cube)["noise"])
    cube["status"][0, 0, 0, 0, 0] = Status.SKIPPED
    with pytest.warns(sweep.SweepWarning, match="1 cell skipped"):
        sweep.query(cube)
