import numpy as np
import pandas as pd
import pytest

import sweep


def long_table(store, metric):
    table = sweep.open(store)[[metric, "status"]].to_dataframe().reset_index()
    return table[(table["status"] == 1) & table[metric].notna()]


def test_mean_sd_and_n_over_splits_agree_with_pandas(reference):
    keys = ["dataset", "ratio", "algorithm", "noise"]
    table = sweep.query(reference)
    assert list(table) == [*keys, "metric", "mean", "sd", "n"]
    for metric in ("accuracy", "mse"):
        expected = long_table(reference, metric).groupby(keys)[metric].agg(mean="mean", sd="std", n="size")
        own = table[table["metric"] == metric].set_index(keys).sort_index()
        pd.testing.assert_frame_equal(own[list(expected)], expected)


def test_other_dimensions_are_averaged_within_each_split_first(reference):
    table = long_table(reference, "mae").query("noise_rate > 0.1 and ratio == 0.3")
    expected = table.groupby(["learner", "split"])["mae"].mean().groupby("learner").agg(["mean", "std"])
    own = sweep.query(reference, "mae", ["noise_rate=0.1..", "ratio=0.3"], "learner").set_index("learner")
    np.testing.assert_allclose(own.loc[expected.index, ["mean", "sd"]], expected)
    assert own["n"].tolist() == [3, 3]


@pytest.mark.parametrize(("status", "word"), [(0, "pending"), (2, "failed")])
def test_a_missing_cell_lowers_n_and_is_named(reference, status, word):
    cube = sweep.open(reference)
    cube["status"].loc["sizes", "r0-f2", 0.3, "rbfn-pam", "none"] = status
    with pytest.warns(sweep.SweepWarning, match=f"1 cell {word} \\(sizes/r0-f2/0.3/rbfn-pam/none"):
        table = sweep.query(cube, "mse", by="algorithm")
    assert table["n"].tolist() == [2, 3, 3, 3]


def test_a_cube_cut_with_sel_can_be_queried(reference):
    cut = sweep.query(sweep.open(reference).sel(ratio=0.3, algorithm="rbfn-pam"))
    pd.testing.assert_frame_equal(cut, sweep.query(reference, where={"ratio": 0.3, "algorithm": "rbfn-pam"}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"where": "selecter=pam"}, "Did you mean 'selector'"),
        ({"where": "ratio=0.2"}, "Allowed: 0.3, 1"),
        ({"where": "ratio"}, "write KEY=VALUE"),
        ({"where": ["learner=rbfn", "k=3"]}, "No algorithm in the cube meets all"),
        ({"metric": "mse", "where": "dataset=kinds"}, "mse does not apply to kinds"),
        ({"by": "colour"}, "no such dimension"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(reference, arguments, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.query(reference, **arguments)
