"""A cube with few of its crossings requested gives the same answers in little memory."""

import pickle
import warnings
from contextlib import chdir, contextmanager

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep.schema import SCORES_DIGEST
from sweep.store.storage import Storage
from tests.store.harness import TINY, Sweep, done_cells
from tests.support import stays_under, write_project

REFERENCE = "knn-random-k1"
ONE_CELL = TINY | {
    "splits": TINY["splits"] | {"repeats": 1},
    "algorithms": [{"learner": "knn", "k": 1, "selector": "random"}],
    "noise": [{"model": "none"}],
}


def three_specs(n):
    """Each is long on its own axis. Some cells fail, some are skipped, and both tasks occur."""
    many = [{"learner": "knn", "k": list(range(1, n + 1)), "selector": "random"}, {"learner": "knn", "selector": "enn"}]
    failing = {"learner": "sklearn.neighbors.RadiusNeighborsClassifier", "radius": 1e-9}
    datasets = [{"name": f"d{i}", "path": "sizes.csv", "target": "size"} for i in range(n // 4)]
    return [
        ONE_CELL | {"splits": TINY["splits"] | {"repeats": n}, "noise": [{"model": "none"}, *TINY["noise"]]},
        ONE_CELL | {"splits": TINY["splits"], "algorithms": [*many, failing], "ratios": [0.5, 1.0]},
        ONE_CELL | {"datasets": [*TINY["datasets"], *datasets]},
    ]


def built(folder, n):
    write_project(folder)
    with chdir(folder):
        for keys in three_specs(n):
            Sweep(**keys).run("cube.zarr")
    return folder / "cube.zarr"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return built(tmp_path_factory.mktemp("small"), 10)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """In small chunks, since a reader holds one of each variable however large the cube is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweep.store.layout._CELLS_PER_CHUNK", 2**13)
        return built(tmp_path_factory.mktemp("large"), 150)


def lines(figure):
    drawn = [line.get_xydata().round(12).tolist() for axes in figure.axes for line in axes.lines]
    assert drawn
    return pd.DataFrame({"line": map(repr, drawn), "title": figure.caption})


CALLS = {
    "status": lambda store: sweep.status(store, f"algorithm={REFERENCE}@0.5,knn-enn*"),
    "query": lambda store: sweep.query(store, "accuracy,mse,roc_auc,filter_recall", "dataset!=d1"),
    "pooled": lambda store: sweep.query(store, by="learner,repeat", spec=three_specs(10)[0]),
    "cells": sweep.cells,
    "compare": lambda store: sweep.compare(store, REFERENCE),
    "rank": lambda store: sweep.rank(store, where="dataset=kinds"),
    "table": lambda store: sweep.table(store, across_ratios=True),
    "robustness": sweep.robustness,
    "tradeoff": lambda store: sweep.tradeoff(store, per_dataset=True),
    "failures": sweep.failures,
    "diagnostics": lambda store: sweep.diagnostics(store, per_algorithm=True),
    "predictions": sweep.predictions,
    "in memory": lambda store: sweep.query(sweep.open(store).isel(split=slice(1, None)), "accuracy,kappa"),
    "figure": lambda store: lines(sweep.ratio_figure(store, where=["dataset=kinds", "k=1,2"])),
}


@contextmanager
def always_sparse():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweep.store.on_demand._LARGEST_PLAIN", 0)
        patch.setattr("sweep.store.on_demand._LEAST_CROSSINGS_PER_CELL", 0)
        yield


def answer(call, store):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = call(store)
    assert len(table)
    return table.to_csv(), str(table.dtypes), repr(table.attrs), [str(warning.message) for warning in caught]


@pytest.mark.parametrize("name", [name for name in CALLS if name != "in memory"])
def test_a_dataset_that_is_read_on_demand_gives_the_same_digits_and_words(small, name):
    expected = answer(CALLS[name], sweep.open(small))
    with always_sparse():
        assert answer(CALLS[name], sweep.open(small)) == expected


def test_an_opened_cube_behaves_like_one_of_numpy_arrays(small):
    expected = sweep.open(small)
    with always_sparse():
        xr.testing.assert_identical(pickle.loads(pickle.dumps(sweep.open(small))), expected)
        xr.testing.assert_identical(sweep.open(small, "k=1,2"), expected.sel(algorithm=expected["k"].isin([1, 2])))
        cube, points = sweep.open(small), xr.DataArray([0, 1, 1], dims="point")
        for key in (
            {"split": [3, 0, 3], "ratio": 1, "algorithm": slice(None, None, -2)},
            {"split": points, "ratio": points},
        ):
            xr.testing.assert_identical(sweep.open(small)["accuracy"][key], expected["accuracy"][key])
        assert cube["accuracy"].sel(ratio=0.5).mean() == expected["accuracy"].sel(ratio=0.5).mean()
        assert type(cube["mse"].data) is np.ndarray
        cube["accuracy"].values[0, 0, 0, 0, 0] = 7
        assert sweep.cells(cube, "accuracy")["value"].max() == 7


def test_a_cube_opens_even_if_xarrays_private_names_change(small, monkeypatch):
    expected = sweep.open(small)
    with always_sparse():
        assert "values with dtype" in repr(sweep.open(small)["accuracy"])  # not loaded
        monkeypatch.setattr("sweep.store.on_demand._indexing", object)
        xr.testing.assert_identical(sweep.open(small), expected)


@pytest.mark.slow
def test_sparse_runs_and_copies_store_the_same_cells(small, project):
    expected = sweep.query(small)
    with always_sparse():
        sweep.copy(small, "copy.zarr")
        assert done_cells("copy.zarr") == done_cells(small)
        Sweep(**ONE_CELL | {"datasets": [TINY["datasets"][0] | {"hubness_k": 3}]}).run("copy.zarr")
    pd.testing.assert_frame_equal(sweep.query("copy.zarr"), expected)
    assert sweep.diagnostics("copy.zarr", "split=r0-f0")["hubness_k"].iloc[0] == 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
@pytest.mark.parametrize("name", [name for name in CALLS if name != "pooled"])
def test_no_call_takes_the_memory_of_one_dense_variable(large, name):
    dense = sweep.open(large)["accuracy"].nbytes
    assert dense > 25e6 and stays_under(dense, lambda: CALLS[name](large))


@pytest.mark.slow
def test_only_chunks_with_cells_are_asked_for(large, monkeypatch):
    keys, read = [], Storage.read
    monkeypatch.setattr(Storage, "read", lambda storage, key: keys.append(key) or read(storage, key))
    sweep.status(large)

    def chunks(array, keys):
        """Their positions, under either spelling of their names."""
        return sorted(key.removeprefix(array).replace("/", ".") for key in keys if key.startswith(f"{array}/c"))

    stored = Storage(large).all_keys()
    assert chunks("accuracy", keys) == chunks(SCORES_DIGEST, stored)  # under skipped cells too
    assert 0 < len(chunks(SCORES_DIGEST, stored)) < len(chunks("status", stored))
