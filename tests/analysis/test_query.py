import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cli.commands import app
from sweep.schema import CELL_VARIABLES, STARTS, TIMES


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


def test_single_splits_and_the_long_table_hide_nothing(results):
    results["status"].loc["size40", "r0-f2", 0.3, "rbfn-pam", "none"] = 2
    where = {"dataset": "size40", "ratio": 0.3, "algorithm": ["rbfn-pam", "knn-k1"], "noise": "none"}
    expected = results["mse"].where(results["status"] == 1).sel(where | {"algorithm": "rbfn-pam"})
    with pytest.warns(sweep.SweepWarning, match="1 cell failed"):
        cells, splits = sweep.cells(results, where=where), sweep.query(results, where=where, splits=True)
    np.testing.assert_array_equal([cells["value"], splits["mean"]], [expected, expected])
    assert cells["status"].tolist() == ["done", "done", "failed", "done", "done", "done"]
    assert splits["n"].tolist() == [1, 1, 0, 1, 1, 1] and splits["split"].tolist() == cells["split"].tolist()


@pytest.mark.parametrize(
    ("pivot", "by"), [("algorithm", None), ("k", None), ("metric", "dataset"), ("ratio", "dataset")]
)
def test_a_pivot_keeps_every_number(results, pivot, by):
    wide = sweep.query(results, "mse,mae", "noise=none", by, pivot=pivot)
    keys = list(wide)[: -3 * len(wide.attrs["spread"])]
    long = sweep.query(results, "mse,mae", "noise=none", [key for key in (*keys, pivot) if key != "metric"])
    assert len(wide) < len(long) == (wide.filter(regex=" n$") > 0).sum().sum()
    wide = wide.set_index(keys)
    for row in long.to_dict("records"):
        title = row[pivot] if isinstance(row[pivot], str) else f"{row[pivot]:g}"
        own = wide.loc[tuple(row[key] for key in keys), [title, f"{title} sd", f"{title} n"]]
        assert np.ravel(own).tolist() == [row["mean"], row["sd"], row["n"]]


def test_errors_are_not_averaged_across_datasets_in_silence(study, recwarn):
    sweep.query(study, "r2", "noise=none", "algorithm")
    sweep.query(study, None, "dataset=kind40,size40", "algorithm")
    assert not [own for own in recwarn if own.category is sweep.SweepWarning]
    with pytest.warns(sweep.SweepWarning, match="median_ae is averaged across datasets"):
        sweep.query(study, "median_ae", "noise=none", "algorithm")


def test_an_unset_count_is_no_score(results):
    with pytest.warns(sweep.SweepWarning, match="with tuned_k undefined"):
        assert sweep.query(results, "tuned_k")["mean"].isna().all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning", "error::RuntimeWarning")
def test_a_cube_with_nothing_done_yet_can_be_read(results):
    results["status"] = results["status"].where(results["status"] != 1, 0)
    assert not sweep.query(results)["n"].any() and sweep.query(results).attrs["runs"] == []
    assert set(sweep.compare(results, "rbfn-pam")["verdict"]) == {"reference", "untested"}
    assert set(sweep.robustness(results)["verdict"]) == {"untested"}
    with pytest.raises(sweep.InputError, match="cells pending"):
        sweep.rank(results)


def test_splits_come_by_repeat_and_fold_however_the_cube_grew(results):
    grown = results.isel(split=[0, 3, 5, 1, 4, 2])
    pd.testing.assert_frame_equal(sweep.query(grown, splits=True), sweep.query(results, splits=True))
    pd.testing.assert_frame_equal(sweep.cells(grown), sweep.cells(results))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_every_documented_variable_is_a_metric_and_its_fill_is_undefined(study, results):
    names = set(CELL_VARIABLES) - {"run", "failure", "skip_reason", "tuned", "diagnostics_k", "log_length", *TIMES}
    for name in sorted(names, key=lambda name: name.startswith("space_")):  # without a space, those are the dataset's
        results[name][:] = CELL_VARIABLES[name].fill
        table = sweep.query(results, name, by="dataset")
        assert table["mean"].isna().all() and set(table["n"]) == {0}
    assert sweep.query(study, "tuned_k")["mean"].isna().all()
    for name in ("status", "run", "failure", "skip_reason", "tuned", "diagnostics_k", *STARTS):
        with pytest.raises(sweep.InputError, match="not known"):
            sweep.query(study, name)


def test_tuned_algorithms_are_explained_under_k(results):
    tuned = results.assign_coords(tune=("algorithm", np.where(results["algorithm"] == "rbfn-pam", "c", "")))
    told = ["k = 0 stands for" in " ".join(sweep.query(own, "r2", by="k").attrs["notes"]) for own in (tuned, results)]
    assert told == [True, False]


def test_an_unknown_suffix_needs_a_format(study, tmp_path):
    words = ["query", str(study), "--out", str(tmp_path / "x.xlsx")]
    assert "no format has the suffix .xlsx" in str(CliRunner().invoke(app, words).exception)
    assert not list(tmp_path.iterdir())
    CliRunner().invoke(app, [*words, "--format", "csv"], catch_exceptions=False)
    assert (tmp_path / "x.xlsx").read_text().startswith("dataset,")
