"""Every skipped cell has its reason in the cube."""

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.store.reader import Reader
from tests.store.harness import Sweep

KEYS = {
    "datasets": [{"path": "kinds.csv", "target": "kind"}, {"path": "sizes.csv", "target": "size"}],
    "ratios": [0.1, 1.0],
    "algorithms": [{"learner": "knn", "k": 1}, {"learner": "hwknn", "selector": "random", "k": 9}],
    "noise": [{"model": "none"}, {"model": "gaussian", "rate": 0.2}],
    "predictions": False,
}
EXPECTED = {
    ("kinds", 0.1, "knn-k1", "none"): ("selector none runs at ratio 1 only", "ratio"),
    ("kinds", 0.1, "hwknn-random-k9", "none"): ("too few prototypes are left for its k", "size"),
    ("kinds", 0.1, "knn-k1", "gaussian-0.2"): ("gaussian is for regression", "task"),
    ("sizes", 1.0, "hwknn-random-k9", "none"): ("hwknn is for classification", "task"),
}


def reason_at(cube, dataset, ratio, algorithm, noise):
    codes = cube["skip_reason"]
    code = codes.sel(dataset=dataset, split="r0-f0", ratio=ratio, algorithm=algorithm, noise=noise).item()
    return codes.attrs["reasons"][code], codes.attrs["kinds"][code]


@pytest.mark.parametrize("grown", [False, True])
def test_the_planner_stores_why_it_skips_each_cell(project, grown):
    if grown:
        Sweep(**KEYS | {"algorithms": KEYS["algorithms"][1:], "ratios": [1.0]}).run("cube.zarr")
    Sweep(**KEYS).run("cube.zarr")
    for cube in (xr.open_zarr("cube.zarr", chunks=None), sweep.open("cube.zarr")):
        assert {cell: reason_at(cube, *cell) for cell in EXPECTED} == EXPECTED
        np.testing.assert_array_equal(cube["skip_reason"] >= 0, cube["status"] == 3)
        assert len(cube["skip_reason"].attrs["reasons"]) == len(EXPECTED)
    cells = Reader("cube.zarr").cells([])
    np.testing.assert_array_equal(cells.values["skip_reason"], cube["skip_reason"].values.take(cells.places))
