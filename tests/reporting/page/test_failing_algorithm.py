"""Adding an algorithm that fails changes no figure or sentence about the others, unless the output says so."""

import copy
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sweep
from sweep.schema import Status
from tests.reporting.conftest import opening_view

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning", "error::RuntimeWarning")
GAPS = [Status.PENDING, Status.FAILED, Status.SKIPPED]
DATASETS = ["d0", "d1", "d2", "d3"]


@pytest.fixture(scope="module")
def blank(stored):
    """Four datasets of numbers, with every cell done. The last of the five algorithms is `broken`."""
    cube = sweep.open(stored).sel(dataset=["size45"] * 4, ratio=[0.3], noise=["none", "gaussian-0.3", "hubness-0.3"])
    cube = cube.isel(algorithm=[0, 1, 2, 3, 3]).assign_coords(
        dataset=np.array(DATASETS, object), algorithm=np.array([*cube["algorithm"].values[:4], "broken"], object)
    )
    cube.attrs = copy.deepcopy(cube.attrs)
    cube.attrs["labels"]["algorithm"][4]["label"] = "broken"
    return cube


def with_gaps(blank, seed):
    """Random scores and gaps. `broken` also fails on whole datasets."""
    rng, cube = np.random.default_rng(seed), blank.copy(deep=True)
    status = cube["status"].to_numpy()
    rates = [[0, 0.01, 0.05, 0.25][seed % 4]] * 4 + [rng.choice([0, 0.2, 0.6])]
    gaps = rng.random(status.shape) < np.array(rates)[:, None]
    status[gaps] = rng.choice(GAPS, gaps.sum())
    status[rng.permutation(4)[: seed % 3], :, :, 4] = Status.FAILED
    cube["mse"][:] = np.where(status == Status.DONE, rng.uniform(1, 2, status.shape), np.nan)
    cube["failure"][:] = np.where(status == Status.FAILED, 0, -1)
    return cube.isel(algorithm=slice(4)), cube


def others(table):
    return table[table["algorithm"] != "broken"].reset_index(drop=True)


def told(table):
    return " ".join(table.attrs["notes"] + table.attrs["warnings"])


def ranked(cube):
    """The table, or None and the reason."""
    try:
        table = sweep.rank(cube, where="noise=none")
    except sweep.InputError as error:
        return None, str(error)
    return table, told(table)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_the_tables(blank, seed):
    without, cube = with_gaps(blank, seed)
    before, after = sweep.query(without), sweep.query(cube)
    pd.testing.assert_frame_equal(others(after), before)
    n_done = (cube["status"] == Status.DONE).sum("split")
    assert after["n"].tolist() == n_done.to_numpy().ravel().tolist()
    for name in after["algorithm"][after["n"] < 4]:
        assert name in told(after)

    for make in (lambda source: sweep.compare(source, "rbfn-pam"), sweep.robustness):
        before, after = make(without), make(cube)
        # Holm's correction is over the whole table, whose size the first note gives.
        free = ["p_adjusted", "verdict"] if before["p"].count() != after["p"].count() else []
        pd.testing.assert_frame_equal(others(after).drop(columns=free), before.drop(columns=free))
        assert f"over the {after['p'].count()} comparisons" in after.attrs["notes"][0]

    (before, _), (after, said) = ranked(without), ranked(cube)
    if after is None:
        assert before is None or "broken" in said
        return
    names = after["algorithm"].tolist()
    for name in {*DATASETS, *cube["algorithm"].values} - {*after.attrs["ranks"], *names}:
        assert re.search(f"Left out[^.]*{name}", said)
    for dataset, ranks in after.attrs["ranks"].items():
        scores = cube["mse"].sel(dataset=dataset, ratio=0.3, noise="none", algorithm=names).to_pandas()
        assert list(ranks.values()) == stats.rankdata(scores.dropna().mean()).tolist()
        if len(scores.drop(columns="broken", errors="ignore").dropna()) > len(scores.dropna()):
            assert re.search(f"{dataset}[^.]*where a score is missing for [^.]*broken", said)
    if "broken" not in names and before is not None and set(before["algorithm"]) == set(names):
        pd.testing.assert_frame_equal(after, before)


def lines(block):
    return {
        (panel.title, name): np.array(points)
        for chart in block.content
        for panel in chart.panels
        for name, points in panel.series.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_the_figures(blank, seed):
    without, cube = with_gaps(blank, seed)
    old, new = (opening_view(one, reference="rbfn-pam", noise="none")[1] for one in (without, cube))
    has_gaps = (cube["status"].sel(algorithm="broken") != Status.DONE).any(["dataset", "split", "ratio"])
    for name in ("by-noise", "by-time"):
        new_lines = lines(new[name])
        for key, points in lines(old[name]).items():
            np.testing.assert_array_equal(new_lines[key], points)
    assert ("broken" in new["by-noise"].caption) == bool(has_gaps.any())
    assert ("broken" in new["by-time"].caption) == bool(has_gaps.sel(noise="none"))


def with_losses(blank, shares):
    """Noise raises the MSE by these shares, given by dataset and algorithm."""
    cube = blank.copy(deep=True)
    cube["mse"][..., 0] = 10
    cube["mse"][..., 1:] = (
        10 * (1 + np.reshape(shares, (4, 1, 1, 5, 1))) + np.reshape([1, -1, 2, -2], (4, 1, 1, 1)) / 100
    )
    return cube


# The first algorithm loses least on three datasets, and most on the last.
SHARES = [[0.1, 0.2, 0.3, 0.4, 0.25]] * 3 + [[0.9, 0.2, 0.3, 0.4, 0.25]]


@pytest.mark.slow
def test_an_algorithm_that_fails_on_two_datasets_takes_them_from_nobody(blank):
    cube = with_losses(blank, SHARES)
    cube["status"].loc[{"dataset": ["d0", "d1"], "algorithm": "broken"}] = Status.FAILED
    ranks = opening_view(cube)[1]["loss-ranks"].result.frame.set_index("algorithm")
    assert ranks["median_loss"].to_dict() == pytest.approx(
        dict(zip(cube["algorithm"].values, SHARES[0][:4], strict=False))
    )
    assert "Left out, as results are missing: broken." in sweep.rank_figure(cube, where="noise=none").caption
    assert "4 points left out, as results are missing (broken)" in sweep.robustness_figure(cube).caption


@pytest.mark.slow
def test_a_dataset_without_diagnostics_is_named(blank):
    cube = blank.copy(deep=True)
    cube["status"].loc["d2"] = Status.PENDING
    with pytest.warns(sweep.SweepWarning, match="as they have no diagnostics: d2"):
        sweep.diagnostics_figure(cube)
