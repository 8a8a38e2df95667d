"""Whatever a table leaves out is said, and nothing is inferred from equal scores. The cubes are of real runs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sweep
from tests.support import frames

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
SELECTORS = """
import numpy as np

def sometimes_two(distances, y, rng):
    return [0, 1] if rng.random() < 0.5 else np.arange(len(y))

def two(distances, y):
    return [0, 1]

def two_if_noisy(distances, y):
    return np.arange(len(y)) if (y == y.round(3)).all() else [0, 1]

def every(distances, y):
    return np.arange(len(y))

def without_a_copy(distances, y):
    return np.flatnonzero(~np.tril(distances == 0, -1).any(axis=1))
"""
CLEAN = {"dataset": "sizes", "noise": "none"}


def told(table):
    return " ".join(table.attrs["notes"] + table.attrs["warnings"])


@pytest.fixture(scope="module")
def edited(tmp_path_factory, client):
    """3-NN behind selectors that choose their own size, and 1-NN on rows of which some have copies."""
    folder, sizes = tmp_path_factory.mktemp("edited"), frames()[1]
    sizes.to_csv(folder / "sizes.csv", index=False)
    pd.concat([sizes, sizes[:9]]).to_csv(folder / "repeats.csv", index=False)
    (folder / "keep.py").write_text(SELECTORS)
    (folder / "grid.toml").write_text("""
        datasets = [{ path = "sizes.csv", target = "size" }, { path = "repeats.csv", target = "size" }]
        splits = { kind = "kfold", folds = 8 }
        noise = [{ model = "none" }, { model = "gaussian", rate = 0.3 }]
        algorithms = [
          { learner = "knn", k = 3, selector = ["none", "keep:sometimes_two", "keep:two", "keep:two_if_noisy"] },
          { learner = "knn", k = 1, selector = ["none", "keep:every", "keep:without_a_copy"] },
        ]
    """)
    sweep.run(folder / "grid.toml", folder / "grid.zarr", client)
    return folder / "grid.zarr"


@pytest.mark.slow
def test_splits_with_too_few_rows_are_missing_and_not_inapplicable(edited):
    name = "knn-keep.sometimes_two-k3"
    where = CLEAN | {"algorithm": name}
    status = sweep.open(edited)["status"].sel(where).squeeze()
    n_skipped = int((status == 3).sum())
    assert 1 < n_skipped < 7
    with pytest.warns(sweep.SweepWarning, match=f"{n_skipped} cells skipped for too few rows"):
        assert sweep.query(edited, where=where)["n"].item() == 8 - n_skipped
    assert sweep.cells(edited, where=where)["status"].tolist() == np.where(status == 3, "skipped", "done").tolist()
    one_split = where | {"split": status["split"].to_numpy()[status == 3][0]}
    assert "1 cell skipped for too few rows" in told(sweep.query(edited, where=one_split))
    for table in (sweep.compare(edited, "knn-k3", where=where), sweep.rank(edited, where=CLEAN)):
        assert f"{n_skipped} cells skipped for too few rows" in told(table)
    assert f"{n_skipped} splits of sizes, where a score is missing for {name}" in told(sweep.rank(edited, where=CLEAN))
    assert "stands for knn-keep.sometimes_two" not in told(sweep.rank(edited, where=CLEAN))
    assert f"{n_skipped} cells pending, failed, skipped" in sweep.predictions(edited, where).attrs["warnings"][0]
    with pytest.warns(sweep.SweepWarning, match=f"Incomplete: of 8 cells, {n_skipped} skipped for too few rows"):
        sweep.ratio_figure(edited, where=where)


def test_a_setting_that_never_had_enough_rows_is_named(edited):
    said = told(sweep.query(edited, where=CLEAN))
    assert "skipped in every split, as fewer prototypes are left than k = 3 needs: knn-keep.two-k3 on sizes." in said
    said = told(sweep.query(sweep.open(edited).drop_vars("skip_reason"), where=CLEAN))  # as an earlier version left it
    assert "skipped in every split, for too few rows or because it does not apply: knn-keep.two-k3 on sizes." in said
    where = {"dataset": "sizes", "selector": "keep:two_if_noisy"}
    table = sweep.query(edited, where=where, by="algorithm")  # not the clean mean, beside others' means over both
    assert table["n"].item() == 0 and "8 cells skipped for too few rows" in told(table)
    assert sweep.robustness(edited, where=where)["verdict"].tolist() == ["untested"]


def test_equal_scores_do_not_show_that_a_selector_kept_every_row(edited):
    cube = sweep.open(edited).sel(dataset=["repeats"], noise=["none"])
    fewer, every = (
        sweep.compare(cube, "knn-k1", where={"selector": f"keep:{name}"}) for name in ("without_a_copy", "every")
    )
    assert (cube["n_prototypes"] < cube["n_train"]).sel(algorithm="knn-keep.without_a_copy-k1").all()
    assert fewer["flag"].tolist() == every["flag"].tolist() == ["", "identical"]
    assert "keep every row" not in told(fewer) and "keep every row" in told(every)


def test_a_tuned_algorithm_without_rows_for_its_inner_folds_is_missing_there(run):
    cube = run(
        ratios="[1.0]",
        datasets='[{ path = "sizes.csv", target = "size" }]',
        splits='{ kind = "forward", folds = 4 }',
        algorithms='[{ learner = "knn", tune = { k = [5, 7] } }]',
        noise='[{ model = "none" }]',
    )
    n_skipped = int((cube["status"] == 3).sum())
    assert 0 < n_skipped < 4
    assert re.search(f"{n_skipped} cells? skipped for too few rows", told(sweep.query(cube)))
    with pytest.warns(sweep.SweepWarning, match=f"Left out: {n_skipped} tuned cell"):
        assert len(sweep.tuned(cube)) == 4 - n_skipped


def test_a_fold_that_a_dataset_lacks_is_not_missing(run):
    sizes = frames()[1]
    header = "".join(["@relation sizes\n", *(f"@attribute {column} real\n" for column in sizes), "@data\n"])
    for name, n_folds in (("short", 2), ("long", 3)):
        for fold in range(n_folds):
            test = sizes.index % n_folds == fold
            for part, rows in (("tra", sizes[~test]), ("tst", sizes[test])):
                Path(f"{name}-{n_folds}-{fold + 1}{part}.dat").write_text(
                    header + rows.to_csv(index=False, header=False)
                )
    cube = run(
        datasets='[{ path = "short-2-*tra.dat", target = "size" }, { path = "long-3-*tra.dat", target = "size" }]',
        splits='{ kind = "given" }',
        algorithms='[{ learner = "knn" }]',
    )
    table = sweep.query(cube, where="noise=none")
    assert table["n"].tolist() == [2, 3] and not told(table)


def test_cells_that_do_not_apply_are_not_missing(results):
    assert (results["status"] == 3).any() and not told(sweep.query(results))


def test_means_over_as_many_but_other_settings_are_pointed_out(results):
    where = {"dataset": "size40", "noise": "none", "algorithm": ["knn-k1", "rbfn-pam"]}
    results["status"].loc[{"algorithm": "rbfn-pam", "ratio": 1}] = 4
    assert "means over different settings" in told(sweep.query(results, where=where, by="algorithm"))
    alike = where | {"algorithm": ["knn-random-k1", "rbfn-random"]}
    assert "different" not in told(sweep.query(results, where=alike, by="algorithm"))


@pytest.mark.slow
def test_the_same_data_counts_once_whatever_its_name_scale_or_distance(run):
    Path("copy.csv").write_text(Path("sizes.csv").read_text())
    frames(60)[1].to_csv("other.csv", index=False)
    sources = [
        'path = "sizes.csv"',
        'path = "other.csv"',
        'path = "copy.csv"',
        'path = "sizes.csv", name = "rescaled", scale = "minmax", distance = "manhattan"',
    ]
    cube = run(
        datasets="[" + ", ".join(f'{{ {source}, target = "size" }}' for source in sources) + "]",
        ratios="[0.3]",
    )
    copies = "copy, rescaled hold the same data as sizes"
    table = sweep.rank(cube, where="noise=none")
    means = cube["mse"].sel(noise="none", ratio=0.3).mean("split")
    distinct = np.array([means.drop_sel(dataset="other").mean("dataset"), means.sel(dataset="other")])
    assert table.attrs["n_datasets"] == 2 and list(table.attrs["ranks"]) == ["sizes", "other"] and copies in told(table)
    np.testing.assert_allclose(
        table.set_index("algorithm").loc[cube["algorithm"].to_numpy(), "mean_rank"],
        stats.rankdata(distinct, axis=1).mean(axis=0),
    )
    assert table["friedman_chi2"][0] == pytest.approx(stats.friedmanchisquare(*distinct.T).statistic)
    alone = sweep.rank(cube, where=["noise=none", "dataset=sizes,copy,rescaled"])
    assert alone["n_datasets"][0] == 1 and alone["iman_davenport_p"].isna().all()
    for table in (sweep.compare(cube, "rbfn-pam"), sweep.robustness(cube), sweep.query(cube, "r2", by="algorithm")):
        assert copies in told(table)
    assert "same data" not in told(sweep.query(cube)) + told(sweep.rank(cube, where="dataset=copy,other"))
