"""Filters, as a spec names them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.spec.load import load_spec
from tests.support import frames

FRAMES = dict(zip(["kind", "size"], frames(150), strict=True))
NOISY = {"model": ["none", "hubness"], "rate": 0.2}


def spec(algorithms, target="kind", **keys):
    dataset = {"name": "d", "data": FRAMES[target], "target": target}
    return {"datasets": dataset, "splits": {"repeats": 1, "test_size": 1 / 3}, "algorithms": algorithms} | keys


def rows(table, **where):
    return set(table("cube.zarr", where)["row"])


@pytest.mark.slow
@pytest.mark.parametrize("target", FRAMES)
def test_samples_are_nested_stratified_and_the_same_under_noise(project, client, target):
    shares = [0.1, 0.25, 0.5, 1.0]
    table = {"learner": "knn", "k": 1, "filter": "sample", "filter_params": {"share": shares}}
    sweep.run(spec(table, target, noise=NOISY), "cube.zarr", client)
    samples = [rows(sweep.prototypes, filter_share=share, noise="none") for share in shares]
    assert list(map(len, samples)) == [10, 25, 50, 100] and samples[0] < samples[1] < samples[2] < samples[3]
    assert samples == [rows(sweep.prototypes, filter_share=share, noise="hubness-0.2") for share in shares]
    y = FRAMES[target][target][sorted(samples[-1])]
    strata = y if target == "kind" else pd.qcut(y, 10)
    for share, sample in zip(shares, samples, strict=True):
        gaps = strata[list(sample)].value_counts().sub(share * strata.value_counts(), fill_value=0)
        assert gaps.abs().max() < 1


@pytest.mark.slow
def test_clean_removes_exactly_the_corrupted_rows_and_they_reach_no_weight(project, client):
    tables = [{"learner": "rbfn", "filter": "clean", "selector": "pam"}]
    cube = sweep.run(spec(tables, "size", noise=NOISY, ratios=[0.3, 0.9]), "cube.zarr", client).squeeze()
    assert cube["n_prototypes"].values.tolist() == [[30, 30], [90, 80]]  # K counts all rows, and is capped
    where = {"noise": "hubness-0.2", "ratio": 0.3}
    predicted, (inputs, y) = sweep.predictions("cube.zarr", where), np.split(FRAMES["size"].to_numpy(), [3], axis=1)
    train = sorted(set(range(150)) - set(predicted["row"]))
    left, centres = sorted(set(train) - rows(sweep.corrupted, **where)), sorted(rows(sweep.prototypes, **where))
    assert rows(sweep.prototypes, noise="hubness-0.2", ratio=0.9) == set(left) > set(centres)
    inputs = StandardScaler().fit(inputs[left]).transform(inputs)
    weights = np.linalg.pinv(cdist(inputs[left], inputs[centres])) @ y[left, 0]
    np.testing.assert_allclose(predicted["predicted"], cdist(inputs[predicted["row"]], inputs[centres]) @ weights)


@pytest.mark.slow
def test_a_filter_that_leaves_nothing_skips_its_cells_and_a_resume_leaves_them(project, client):
    grid = spec({"learner": ["rbfn", "tree"], "filter": "clean"}, noise={"model": "uniform", "rate": [0.5, 1.0]})
    assert sweep.run(grid, "cube.zarr", client)["status"].values.ravel().tolist() == [1, 3, 1, 3]
    assert sweep.plan(grid, "cube.zarr")["to_do"].sum() == 0


@pytest.mark.slow
def test_a_users_selector_or_filter_that_keeps_nothing_is_skipped_like_ours(project, client):
    returned = {"indices": "[]", "mask": "y < 0", "points": "X[:0], y[:0]"}
    Path("mine.py").write_text("".join(f"def {name}(*, X, y): return {value}\n" for name, value in returned.items()))
    tables = [{"learner": "knn", key: [f"mine:{name}" for name in returned]} for key in ("filter", "selector")]
    cube = sweep.run(spec(tables), "cube.zarr", client)
    assert cube["status"].values.ravel().tolist() == [3] * 6
    assert set(cube["skip_reason"].attrs["reasons"]) == {f"mine:{name} keeps no row" for name in returned}


def test_a_filter_is_the_same_work_as_that_selector_and_works_under_tuning(project, client):
    tables = [{"learner": "knn", "tune": {"k": [1, 3]}, key: "rsp3"} for key in ("filter", "selector")]
    cube = sweep.run(spec(tables, noise=NOISY), "cube.zarr", client).squeeze()
    for name in ("accuracy", "tuned_k", "n_prototypes"):
        assert cube[name][0].values.tolist() == cube[name][1].values.tolist()
    assert cube["filter"].values.tolist() == ["rsp3", ""] and (cube["n_prototypes"] < 100).all()


def test_a_label_leaves_out_what_is_absent():
    table = {"learner": "knn", "selector": "pam", "filter": ["none", "sample"], "filter_params": {"share": [0.5, 1]}}
    labels = [algorithm.label for algorithm in load_spec(spec(table)).algorithms]
    assert labels == ["knn-pam-k5", "knn-filter_sample_share0.5-pam-k5", "knn-filter_sample-pam-k5"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"filter": "pam"}, "Name it as the `selector`"),
        ({"selector": "sample"}, 'write filter = "sample"'),
        ({"filter": "sampel"}, "Did you mean 'sample'"),
        ({"filter": []}, "should be a name"),
        ({"filter": "sample", "filter_params": 0.5}, "should be a table"),
        ({"filter": "sample", "filter_params": {"share": 50}}, "from 1e-09 to 1"),
        ({"filter_params": {"share": 0.5}}, "filter_params.share = 0.5: unknown key"),
        ({"filtre": "sample"}, "Did you mean 'filter'"),
        ({"selector": "ols", "selector_params": {"kernel": "gaussian"}}, "needs a width c above 0"),
    ],
)
def test_a_mistake_is_explained(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        load_spec(spec({"learner": "knn"} | keys))


def test_ols_for_another_kernel_than_the_networks_draws_a_warning(project):
    with pytest.warns(sweep.SweepWarning, match="rbfn-ols-c2: `ols` picks the centres for another kernel or c"):
        sweep.plan(spec({"learner": "rbfn", "selector": "ols", "c": [0, 2]}, ratios=0.2))
