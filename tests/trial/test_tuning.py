"""Tuning against an inner cross-validation by hand, and what the cube keeps of it."""

import hashlib
import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.schema import DIMENSIONS
from sweep.spec.load import load_spec
from tests import oracles
from tests.methods import hub_oracles
from tests.support import frames

FRAMES = dict(zip(["kind", "size"], frames(), strict=True))
KS = [1, 3, 5, 10]


def spec(*algorithms, **keys):
    return {
        "datasets": [{"name": name, "data": frame, "target": name} for name, frame in FRAMES.items()],
        "splits": {"kind": "kfold", "folds": 3},
        "algorithms": list(algorithms),
        "noise": {"model": ["none", "hubness"], "rate": 0.3},
    } | keys


def predict(learner, x, y, test, k=None, weights=None, c=None):
    if learner == "rbfn":
        classes = None if y.dtype.kind == "f" else np.unique(y)
        weights = oracles.pinv(oracles.radial_basis(x, x, c=c)) @ (y if classes is None else y[:, None] == classes)
        outputs = oracles.radial_basis(test, x, c=c) @ weights
        return outputs if classes is None else classes[outputs.argmax(axis=1)]
    if learner == "ewcknn":
        return np.array(hub_oracles.regress(learner, cdist(x, x), cdist(test, x), y, k))
    return np.array([oracles.knn(row, y, k, weights == "distance") for row in cdist(test, x)])


def inner_folds(dataset, split, n):
    """As docs/methods.md spells it out."""
    digest = hashlib.sha256(json.dumps([0, dataset, 0, int(split[-1]), "tuning"]).encode()).digest()
    return np.argsort(np.random.Generator(np.random.PCG64(int.from_bytes(digest[:16]))).random(n)) % 5


def loss(learner, x, y, folds, params):
    total = 0
    for fold in range(5):
        found, true = predict(learner, x[folds != fold], y[folds != fold], x[folds == fold], **params), y[folds == fold]
        total += ((found - true) ** 2 if y.dtype.kind == "f" else found != true).sum()
    return round(total, 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "grid", "n_cells"),
    [
        ("knn", {"k": KS, "weights": ["distance", "uniform"]}, 12),
        ("ewcknn", {"k": KS}, 6),
        ("rbfn", {"c": [0, 0.3, 1]}, 12),
    ],
)
def test_the_pick_and_its_predictions_are_those_of_a_literal_search(tmp_path, client, learner, grid, n_cells):
    store = tmp_path / "cube.zarr"
    cube = sweep.run(spec({"learner": learner, "tune": {key: own[::-1] for key, own in grid.items()}}), store, client)
    picks, corrupted = sweep.tuned(store), sweep.corrupted(store)
    assert list(picks) == [*DIMENSIONS, *grid] and len(picks) == n_cells and len(picks.drop_duplicates([*grid])) > 1
    predictions = sweep.predictions(store).groupby(list(DIMENSIONS))
    for pick in picks.to_dict("records"):
        cell = {axis: pick.pop(axis) for axis in DIMENSIONS}
        frame, stored = FRAMES[cell["dataset"]], predictions.get_group(tuple(cell.values()))
        noisy = corrupted[(corrupted[list(cell)] == pd.Series(cell)).all(axis=1)]
        test, train = stored["row"], frame.index.difference(stored["row"])
        x = StandardScaler().fit(frame.iloc[train, :3]).transform(frame.iloc[:, :3])
        y = frame.iloc[:, 3].to_numpy().copy()
        y[noisy["row"]] = noisy["label"]
        folds = inner_folds(cell["dataset"], cell["split"], len(train))
        candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        assert pick == min(candidates, key=lambda params: loss(learner, x[train], y[train], folds, params))
        assert stored["predicted"].tolist() == pytest.approx(
            predict(learner, x[train], y[train], x[test], **pick).tolist()
        )
        assert cube["tuned_k"].sel(cell) == pick.get("k", -1)


@pytest.mark.slow
def test_a_tuned_cell_equals_the_fixed_cell_that_it_picked(tmp_path, client):
    shared = {"learner": ["knn", "hfnn", "ewknn"], "selector": "spam"}
    both = spec(shared | {"tune": {"k": KS}}, shared | {"k": KS}, ratios=[0.3, 1])
    cube = sweep.run(both, tmp_path / "cube.zarr", client)
    picks = sweep.tuned(cube)
    assert len(picks) == 2 * 3 * 2 * 2 * 2 and picks["k"].nunique() > 2
    assert picks[picks["ratio"] == 0.3]["k"].max() < 10  # an inner fold has 7 prototypes
    scores = cube["mse"].fillna(cube["accuracy"]).to_series()
    for dataset, split, ratio, algorithm, noise, k in picks.itertuples(index=False):
        fixed = algorithm.replace("tune_k_1_3_5_10", f"k{k}")
        assert scores[dataset, split, ratio, algorithm, noise] == scores[dataset, split, ratio, fixed, noise]
    untuned = cube.sel(algorithm=cube["k"] > 0)
    assert sweep.tuned(untuned).empty


def test_test_rows_sway_neither_a_pick_nor_the_diagnostics(tmp_path, client):
    def run(name, spoil):
        datasets = []
        for target, frame in FRAMES.items():
            paths = {"path": tmp_path / f"{target}.csv", "test_path": tmp_path / f"{target}-{name}.csv"}
            frame[:33].to_csv(paths["path"], index=False)
            spoil(frame[33:], target).to_csv(paths["test_path"], index=False)
            datasets.append(paths | {"target": target, "distance": "mahalanobis", "hubness_k": 2})
        algorithm = {"learner": ["knn", "hiknn", "ewcknn"], "selector": "spam", "tune": {"k": [*range(1, 9)]}}
        whole = spec(algorithm, datasets=datasets, splits={"kind": "given"}, ratios=[0.5, 1])
        return sweep.run(whole, tmp_path / f"{name}.zarr", client)

    plain = run("plain", lambda test, target: test)
    spoilt = run("spoilt", lambda test, target: test.assign(a=test["a"] * 50, **{target: test[target].values[::-1]}))
    assert len(sweep.tuned(plain)) == 16 and not plain["mse"].equals(spoilt["mse"])
    for table in (sweep.tuned, sweep.diagnostics):
        pd.testing.assert_frame_equal(table(plain), table(spoilt))


@pytest.mark.slow
def test_without_a_candidate_that_fits_the_inner_folds_a_cell_is_skipped(tmp_path, client):
    # Of 30 training rows, an inner fold trains on 24.
    tables = [{"learner": "knn", "tune": {"k": ks}} for ks in ([24, 25], [25, 26])]
    cube = sweep.run(spec(*tables), tmp_path / "cube.zarr", client)
    assert (cube["status"].isel(algorithm=1) == 3).all() and sweep.tuned(cube)["k"].tolist() == [24] * 12


@pytest.mark.slow
def test_an_outside_estimator_is_tuned_and_a_candidate_that_fails_fails_the_cell(tmp_path, client):
    learner = "sklearn.neighbors.KNeighborsRegressor"
    tables = [{"learner": learner, "tune": {"n_neighbors": ks}} for ks in ([1, 25], [1, 3, 5])]
    tables.append({"learner": "knn", "tune": {"k": [1, 3, 5]}})
    with pytest.warns(sweep.SweepWarning, match="failed"):
        cube = sweep.run(spec(*tables, splits={"repeats": 1, "test_size": 0.33}), tmp_path / "cube.zarr", client)
    assert sweep.failures(cube)["cells"].tolist() == [2]
    picks = sweep.tuned(cube, {"dataset": "size"})
    assert picks["n_neighbors"].dropna().tolist() == picks["k"].dropna().tolist() and len(picks) == 4


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tune": [1, 3]}, r"algorithms\[0\]\.tune = \[1, 3\]: should be a"),
        ({"tune": {"kk": [1, 3]}}, r"tune\.kk = \[1, 3\]: unknown key\. Did you mean 'k'"),
        ({"tune": {"k": []}}, r"tune\.k = \[\]: should not be empty"),
        ({"tune": {"k": [1, 0]}}, r"tune\.k = 0: not allowed\. Allowed: a whole number from 1"),
        ({"tune": {"k": [[1, 3]]}}, r"tune\.k = \[1, 3\]: not allowed"),
        ({"tune": {"weights": ["uniform", "distanse"]}}, r"tune\.weights = .*Did you mean 'distance'"),
        ({"tune": {"k": [1, 3]}, "k": 5}, r"algorithms\[0\]\.k is both set and tuned"),
        ({"tune": {"start": ["pam"]}, "selector": "spam"}, r"tune\.start belongs to the selector: write tune = "),
        ({"tune": {"k": range(1, 5000)}}, r"tune gives more than .* combinations"),
        ({"tune": {"alpha": [1, -1]}, "learner": "sklearn.linear_model.Ridge"}, r"algorithms\[0\].*'alpha'.*Got -1"),
    ],
)
def test_a_bad_table_is_explained(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        load_spec(spec({"learner": "knn"} | keys))


@pytest.mark.slow
@pytest.mark.parametrize("splits", [{"kind": "kfold", "folds": 2}, {"kind": "forward", "folds": 2}])
def test_inner_folds_do_not_reward_what_the_outer_ones_forbid(project, client, splits):
    """Runs of five near copies with a random label: k = 1 wins only if copies are on both sides."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 3)).repeat(5, axis=0), columns=["a", "b", "y"])
    table = table.assign(a=table["a"] + 1e-3 * rng.random(600), run=np.arange(600) // 5)

    def picked(store, splits, **keys):
        dataset = {"name": "d", "data": table, "target": "y", **keys}
        spec = {"datasets": dataset, "splits": splits, "algorithms": {"learner": "knn", "tune": {"k": [1, 20]}}}
        return set(sweep.run(spec, store, client)["tuned_k"].values.ravel())

    assert picked("leaky.zarr", {"kind": "kfold", "folds": 2}, drop="run") == {1}
    assert picked("fair.zarr", splits, **{"group" if splits["kind"] == "kfold" else "drop": "run"}) == {20}
