"""The diagnostics in each algorithm's own space."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.execution.blocks import JobPlanner
from sweep.methods import hubness
from sweep.methods.hubness import ALL_DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.methods.method import Unsuited
from tests.methods import hub_oracles
from tests.spaced import FRAMES, K, distances_by_hand
from tests.store.harness import TINY, Sweep
from tests.store.moments import cube_files, laid_out, without_digests

FICKLE = """
import os
from sklearn.preprocessing import StandardScaler

class Fickle(StandardScaler):
    def fit(self, X, y=None):
        if os.path.exists({flag!r}):
            os._exit(3)
        return super().fit(X)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("dataset", "noise"), [("kind1", "hubness-0.3"), ("size", "hubness-0.3"), ("kind2", "none")])
def test_they_equal_the_formulas_on_distances_taken_by_hand(in_spaces, dataset, noise):
    where = {"dataset": dataset, "split": "r0-f1", "noise": noise}
    frame, cell = FRAMES[dataset], where | {"algorithm": "knn-k1"}
    train, noisy = frame.index.difference(sweep.predictions(in_spaces, cell)["row"]), sweep.corrupted(in_spaces, cell)
    y, inputs = frame["y"].to_numpy().copy(), frame.iloc[train, :-1].to_numpy()
    y[noisy["row"].to_numpy(int)] = noisy["label"]
    table = sweep.diagnostics(in_spaces, where, per_algorithm=True)
    assert len(table) == 8 and table["space_hubness_skewness"].nunique() >= 6
    for row in table.to_dict("records"):
        expected = hub_oracles.diagnostics(distances_by_hand(inputs, row["algorithm"]), y[train], K)
        assert {name: row[name] for name in SPACE_DIAGNOSTICS} == pytest.approx(
            {name: expected[plain] for name, plain in SPACE_DIAGNOSTICS.items()}
        )
    expected = hub_oracles.diagnostics(distances_by_hand(inputs, "knn"), y[train], K)
    for name, value in expected.items():
        np.testing.assert_allclose(sweep.open(in_spaces)[name].sel(where).dropna("algorithm"), [[value] * 8])


@pytest.mark.slow
def test_cells_of_an_earlier_version_have_those_of_the_dataset(project):
    laid_out(without_digests(cube_files(Sweep().run("cube.zarr")), ["space_"]), "cube.zarr")
    stored = xr.open_zarr("cube.zarr", chunks=None).load()
    assert "space_robin_hood" not in stored
    expected = stored["robin_hood"].mean().item()
    for cube in ("cube.zarr", stored):
        assert sweep.query(cube, "space_robin_hood")["mean"].item() == pytest.approx(expected)
    Sweep(algorithms=[{"learner": "knn", "k": 1, "space": {"distance": "cosine"}}]).run("cube.zarr")
    old, new = sweep.query("cube.zarr", "space_robin_hood")["mean"]
    assert old == pytest.approx(expected) and new != pytest.approx(expected)


@pytest.mark.parametrize("error", [ValueError, Unsuited])
def test_one_that_cannot_be_had_takes_no_cell_and_no_other(project, monkeypatch, error):
    diagnose = hubness.diagnose

    def refuse_negatives(graph, distances, *rest):
        if distances.min() < 0:
            raise error("negative")
        return diagnose(graph, distances, *rest)

    monkeypatch.setattr(hubness, "diagnose", refuse_negatives)
    algorithms = [{"learner": "knn", "k": 1, "space": {"hubness_reduction": ["none", "csls"]}}]
    cube = sweep.open(Sweep(algorithms=algorithms).run("cube.zarr"))
    assert (cube["status"] == 1).all() and cube["hub_share"].notnull().all()
    assert (cube["space_hub_share"].notnull() == (cube["space_hubness_reduction"] == "")).all()


@pytest.mark.slow
def test_a_transform_that_crashes_at_the_new_k_leaves_its_cells_done(project, client):
    Path("fickle.py").write_text(FICKLE.format(flag=str(project / "flag")))
    spec = TINY | {"algorithms": [{"learner": "knn", "k": 1, "space": {"transform": ["none", "fickle:Fickle"]}}]}
    before = sweep.run(spec, "cube.zarr", client)
    assert before[list(ALL_DIAGNOSTICS)].to_array().notnull().all()
    Path("flag").touch()
    spec |= {"datasets": [TINY["datasets"][0] | {"hubness_k": 3}]}
    with pytest.warns(sweep.SweepWarning, match="The diagnostics of 2 done cells failed with ProcessDied"):
        after = sweep.run(spec, "cube.zarr", client)
    np.testing.assert_array_equal(after["accuracy"], before["accuracy"])
    assert (after["status"] == 1).all()
    assert (after["space_hub_share"].notnull() == (after["space_transform"] == "")).all()
    Path("flag").unlink()
    mended, fresh = (sweep.run(spec, store, client)[list(ALL_DIAGNOSTICS)] for store in ("cube.zarr", "fresh.zarr"))
    assert mended.to_array().notnull().all() and mended.equals(fresh)


def test_each_space_adds_one_search_to_the_estimate(project):
    def extra_seconds(scales):
        algorithms = [{"learner": "knn", "k": [1, 3], "space": {"scale": scales}}]
        seconds = []
        for k in (0, 5):
            grid = Sweep(datasets=[TINY["datasets"][0] | {"hubness_k": k}], algorithms=algorithms).grid
            seconds.append(JobPlanner(grid).estimate(0, 0).seconds(grid.applies[0, 0]))
        return seconds[1] - seconds[0]

    assert extra_seconds(["zscore", "minmax", "none"]) == pytest.approx(3 * extra_seconds(["zscore"]), rel=1e-6)
    assert extra_seconds(["zscore"]) > 0
