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
ORDER = "The median relative loss to noise is"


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


def starting(sentences, *starts):
    return [sentence for sentence in sentences if sentence.startswith(starts)]


def left_out_of_order(sentences):
    """The algorithms and places that the findings say are missing from the order of robustness."""
    lists = [sentence.partition(": ")[2].removesuffix(".") for sentence in starting(sentences, "Left out of the order")]
    return {*(name for names in lists for name in re.split(", | and ", names)), *starting(sentences, "In MSE, too few")}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_the_findings_and_figures(blank, seed):
    without, cube = with_gaps(blank, seed)
    (before, old_blocks), (after, new_blocks) = (opening_view(one, reference="rbfn-pam") for one in (without, cube))
    has_gaps = (cube["status"].sel(algorithm="broken") != Status.DONE).any(["dataset", "split", "ratio"])

    old, new = (
        {block.name: block for block in shown if isinstance(block.content, list)} for shown in (old_blocks, new_blocks)
    )
    assert set(old) == set(new) == {"by-noise", "by-time", "hubs-or-uniform"}
    for name, block in old.items():
        new_lines = lines(new[name])
        for key, points in lines(block).items():
            np.testing.assert_array_equal(new_lines[key], points)
    assert ("broken" in new["by-noise"].notes[0]) == bool(has_gaps.any())
    assert ("broken" in new["by-time"].notes[0]) == bool(has_gaps.sel(noise="none"))

    if starting(before, ORDER) != starting(after, ORDER):
        takes_an_end = "broken" in " ".join(starting(after, ORDER))
        assert takes_an_end or left_out_of_order(after) - {"broken"} != left_out_of_order(before)
        if not has_gaps.any() or not left_out_of_order(before):  # then no dataset may go
            assert takes_an_end
    table, _ = ranked(cube)
    if table is None:
        assert starting(after, "There are no ranks")
    else:
        for name in {*DATASETS, *cube["algorithm"].values} - {*table.attrs["ranks"], *table["algorithm"]}:
            assert name in " ".join(starting(after, "Left out of the ranks"))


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
    text = " ".join(opening_view(cube)[0])
    assert "the smallest for rbfn-pam (10.0%) and the largest for knn-random-k7 (40.0%)" in text
    assert "Left out of the order in MSE, as results are missing: broken." in text
    assert "a loss in 36 of 36 (4 more without an estimate)" in text
    captions = [text.get_text() for text in sweep.rank_figure(cube, where="noise=none").axes[0].texts]
    assert "Left out, as results are missing: broken." in captions
    assert "4 points left out, as results are missing (broken)" in sweep.robustness_figure(cube).get_suptitle().replace(
        "\n", " "
    )


@pytest.mark.slow
def test_copies_of_a_dataset_weigh_once_in_the_findings(blank):
    cube = with_losses(blank, SHARES)
    cube.attrs = copy.deepcopy(cube.attrs)
    (stored,) = (label for label in cube.attrs["labels"]["dataset"] if label["label"] == "size45")
    cube.attrs["labels"]["dataset"] = [
        stored | {"label": name, "definition": stored["definition"] | {"fingerprint": name}, "content": content}
        for name, content in zip(DATASETS, "aaab", strict=True)
    ]
    text = " ".join(opening_view(cube)[0])
    assert "By MSE on 2 datasets" in text and "the median loss is 27.5% of the clean MSE" in text
    assert "the smallest for rbfn-random (20.0%) and the largest for rbfn-pam (50.0%)" in text
    assert "counts of verdicts: d1, d2 hold the same data as d0" in text


@pytest.mark.slow
def test_a_dataset_without_diagnostics_is_named(blank):
    cube = blank.copy(deep=True)
    cube["status"].loc["d2"] = Status.PENDING
    assert "There are no diagnostics for d2." in " ".join(opening_view(cube)[0])
    with pytest.warns(sweep.SweepWarning, match="as they have no diagnostics: d2"):
        sweep.diagnostics_figure(cube)
