"""Datasets of the same data count once."""

import copy

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.analysis.duplicates import counted_once, originals
from tests.support import frames

COPIES = ["first", "shuffled", "respelled"]
pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


@pytest.fixture(scope="module")
def cube(tmp_path_factory, client):
    first, other = frames(60)[0], frames(45)[0]
    respelled = first.iloc[:, ::-1].assign(kind=first["kind"].map(lambda name: f"class {str(name)[::-1]}"))
    tables = [first, other, first.sample(frac=1, random_state=0), respelled]
    spec = {
        "datasets": [
            {"name": name, "data": table, "target": "kind", "scale": "none" if name == "respelled" else "zscore"}
            for name, table in zip(["first", "other", *COPIES[1:]], tables, strict=True)
        ],
        "splits": {"kind": "kfold", "folds": 3},
        "algorithms": [{"learner": "knn", "k": [1, 7]}],
        "noise": [{"model": "none"}, {"model": "uniform", "rate": 0.3}],
    }
    return sweep.run(spec, tmp_path_factory.mktemp("copies") / "cube.zarr", client).load()


def test_ranks_tables_and_fronts_have_two_datasets(cube):
    assert list(sweep.rank(cube).attrs["ranks"]) == ["first", "other"]
    for table in (
        sweep.rank(cube, reference="knn-k1"),
        sweep.tradeoff(cube),
        sweep.robustness(cube, across_datasets=True),
    ):
        assert set(table["n_datasets"]) == {2}
    assert sweep.table(cube)["wins"].max() <= 2


def test_a_mean_over_datasets_weighs_copies_as_one(cube):
    by_split = (cube["accuracy"].sel(dataset=COPIES).mean("dataset") + cube["accuracy"].sel(dataset="other")) / 2
    by_split = by_split.mean(["ratio", "noise"])
    table = sweep.query(cube, by="algorithm")
    np.testing.assert_allclose(table[["mean", "sd"]].T, [by_split.mean("split"), by_split.std("split", ddof=1)])
    each = sweep.query(cube, by="dataset")
    np.testing.assert_allclose(each["mean"], cube["accuracy"].mean(["split", "ratio", "algorithm", "noise"]))


def test_exact_copies_change_no_adjusted_p_and_no_count(cube):
    alike = cube.copy(deep=True)
    for name in COPIES:
        alike["accuracy"].loc[name] = cube["accuracy"].sel(dataset="first").data
    for table_of in (sweep.robustness, lambda cube, **options: sweep.compare(cube, "knn-k1", **options)):
        whole, without = table_of(alike, test="paired"), table_of(alike, test="paired", where="dataset=first,other")
        assert without["p_adjusted"].min() < 1 and whole.attrs["notes"][0] == without.attrs["notes"][0]
        np.testing.assert_array_equal(
            whole[whole["dataset"].isin(["first", "other"])]["p_adjusted"], without["p_adjusted"]
        )
    assert whole.attrs["record"] == without.attrs["record"] and sum(whole.attrs["record"]["knn-k7"].values()) == 4


@pytest.mark.parametrize(
    ("verdicts", "counted"),
    [
        ("better tie better", "better"),
        ("better worse", "tie"),
        ("untested worse", "worse"),
        ("untested untested", "untested"),
    ],
)
def test_copies_have_the_verdict_of_most_of_them(verdicts, counted):
    table = pd.DataFrame({"verdict": verdicts.split(), "ratio": 1, "algorithm": "a", "noise": "none", "metric": "mse"})
    table["dataset"] = COPIES[: len(table)]
    assert counted_once(table, dict.fromkeys(COPIES, "first"))["verdict"].tolist() == [counted]


def test_a_label_without_a_content_is_known_by_its_fingerprint(cube):
    older = cube.assign_attrs(copy.deepcopy(cube.attrs))
    labels = {label["label"]: label for label in older.attrs["labels"]["dataset"]}
    labels["other"]["definition"]["fingerprint"] = labels["shuffled"]["definition"]["fingerprint"]
    del labels["other"]["content"], labels["respelled"]["content"]
    assert list(originals(older, labels).values()) == ["first", "first", "first", "respelled"]
