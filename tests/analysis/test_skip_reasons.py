"""Why a run skipped a cell is stored, and told wherever the cell is missed."""

import pytest
import xarray as xr

import sweep
from sweep.cli.launch import launch
from tests.sized import EMPTIED, emptying_spec

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
FILTERED = "knn-filter_enn-k1"


@pytest.mark.slow
def test_the_reason_is_stored_shown_and_kept_when_the_spec_grows(project, client, capsys):
    spec = emptying_spec(project)
    sweep.run(spec, "cube.zarr", client)
    spec["algorithms"].insert(0, {"learner": "knn", "k": 30, "selector": "cnn"})
    sweep.run(spec, "cube.zarr", client)

    codes = xr.open_zarr("cube.zarr", chunks=None)["skip_reason"]
    assert {
        codes.attrs["reasons"][code] for code in codes.sel(dataset="alternating", algorithm=FILTERED).values.flat
    } == {EMPTIED}
    assert (codes.sel(dataset="kind45", algorithm=FILTERED) == -1).all()
    status = " ".join(sweep.status("cube.zarr").attrs["notes"])
    assert f"4 cells skipped: {EMPTIED} (datasets: alternating; algorithms: {FILTERED})" in status
    assert "than k = 30 needs" in status
    for table in (sweep.query, sweep.rank, sweep.tradeoff, lambda store: sweep.compare(store, "knn-k1")):
        assert f"as {EMPTIED}: {FILTERED} on alternating" in " ".join(table("cube.zarr").attrs["notes"])
    for figure in (sweep.time_figure, sweep.tradeoff_figure):
        caption = figure("cube.zarr").caption
        assert FILTERED in caption.partition("as results are missing")[2] and "knn-cnn-k30" in caption

    launch(spec, "cube.zarr", True)
    assert f"4 cells skipped: {EMPTIED}" in capsys.readouterr().out
