"""Times that can be compared, or none. The clock here counts work, so that every figure is exact."""

import uuid
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep import kernels
from sweep.grid import Grid
from sweep.methods.space import Space
from sweep.schema import TIMES
from sweep.spec.load import load_spec
from sweep.trial import steps
from sweep.trial.block import Design, SplitRows
from sweep.trial.compute import block_outcomes
from tests.support import BOOKKEEPING, frames

MATRIX, START_UP = 1000, 10**6  # a search takes its k
ONE_NN = {"learner": "knn", "k": 1}


@pytest.fixture
def times_of(monkeypatch):
    """The times of the first algorithm in the first split, for each noise setting."""
    clock = SimpleNamespace(now=0, is_compiled=False, perf_counter=lambda: clock.now)
    nearest, matrix = kernels.nearest, Space._matrix

    def search(distances, columns, k, *rest):
        clock.now += k if clock.is_compiled else START_UP
        clock.is_compiled = True
        return nearest(distances, columns, k, *rest)

    def measure(space, side):
        clock.now += 0 if side in space._matrices else MATRIX
        return matrix(space, side)

    monkeypatch.setattr(steps, "time", clock)
    monkeypatch.setattr(kernels, "nearest", search)
    monkeypatch.setattr(Space, "_matrix", measure)

    def times_of(*algorithms, **keys):
        data = {"name": "d", "data": frames()[0], "target": "kind"}
        grid = Grid.of(load_spec({"timed": True, "datasets": data, "algorithms": list(algorithms), **keys}))
        rows = SplitRows.of(grid.datasets[0], grid.spec.splitter, grid.spec.splits[0])
        outcomes = block_outcomes(rows, Design.of(grid.spec, run=uuid.uuid4().hex), grid.applies[0, 0])
        return [{name: one.values[name] for name in TIMES} for one in outcomes if one.cells[0].algorithm == 0]

    return times_of


def spent(**parts):
    zeros = dict.fromkeys(TIMES, 0)
    return zeros | {f"time_{name}": seconds for name, seconds in parts.items()} | {"time_total": sum(parts.values())}


def test_a_cell_is_charged_neither_for_a_deeper_search_beside_it_nor_for_starting_up(times_of):
    assert times_of(ONE_NN, ONE_NN | {"k": 20}) == times_of(ONE_NN) == [spent(shared=MATRIX + 1)]


def test_a_selector_pays_for_its_distances_whoever_else_needs_them(times_of):
    noise = [{"model": "none"}, {"model": "hubness", "rate": 0.2}]
    edited = times_of(ONE_NN | {"selector": "enn", "selector_params": {"k": 3}}, {"learner": "rbfn"}, noise=noise)
    assert edited == [spent(select=MATRIX + 3, shared=MATRIX + 1)] * 2
    (medoids,) = times_of(ONE_NN | {"selector": "pam"}, ratios=0.5)
    assert medoids["time_select"] >= MATRIX and medoids["time_prepare"] == 0


def test_tuning_counts_all_that_the_inner_folds_do(times_of):
    tuned = {"learner": "knn", "filter": "enn", "filter_params": {"k": 3}, "tune": {"k": [1, 2]}}
    assert times_of(tuned) == [spent(select=MATRIX + 3, shared=MATRIX + 2, tune=5 * (2 * MATRIX + 3 + 2))]


def test_only_timed_cells_have_times_and_timing_changes_no_result(cube, run):
    assert sweep.open(cube)[["time_total", "time_select"]].to_array().isnull().all()
    asks = [sweep.query, sweep.table, sweep.rank, sweep.tradeoff]
    for ask in (*asks, lambda store, metric: sweep.compare(store, "rbfn-pam", metric)):
        with pytest.raises(sweep.InputError, match="put timed = true at the top of the spec"):
            ask(cube, metric="time_own")
    with pytest.raises(sweep.InputError, match="timed = true"):
        sweep.time_figure(cube)

    before, network = sweep.open(cube), '{ learner = "rbfn", selector = ["pam", "spam"] }'
    with pytest.warns(sweep.SweepWarning, match="without timed = true; --recompute times"):
        run(timed="true", algorithms=network)
    after = run(timed="true", algorithms=network, options={"recompute": True})
    xr.testing.assert_allclose(after.drop_vars(BOOKKEEPING), before.drop_vars(BOOKKEEPING), rtol=1e-9, atol=0)
    assert (after["time_total"].notnull() == ((after["status"] == 1) & (after["learner"] == "rbfn"))).all()
    parts = after[[name for name in TIMES if name != "time_total"]].to_array().sum("variable", skipna=False)
    np.testing.assert_allclose(after["time_total"], parts, rtol=1e-5)

    with pytest.warns(sweep.SweepWarning, match="undefined, as they were run without timed = true"):
        table = sweep.query(cube, "time_own", by="algorithm")
    assert table["mean"].notna().tolist() == [True, True, False, False]
    caption = sweep.time_figure(cube, ratio=0.3).caption
    assert "without timed = true: knn-random-k1" in caption


def test_distances_that_are_computed_for_all_cells_at_once_cannot_be_timed(project):
    data = {"path": "kinds.csv", "target": "kind", "distance": "dtw"}
    with pytest.raises(sweep.InputError, match="cannot time kinds"):
        sweep.plan({"timed": True, "datasets": data, "algorithms": ONE_NN})
