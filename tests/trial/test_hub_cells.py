"""The hubness-aware learners and the diagnostics in a real sweep."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.chain.settings import TUNING_REVISION
from sweep.methods import hubness
from sweep.methods.learners import LEARNERS
from tests.methods import hub_oracles
from tests.methods.hub_oracles import CLASSIFIERS, REGRESSORS
from tests.support import frames

# Rounded so that distances tie and rows repeat.
FRAMES = {frame.columns[3]: frame.assign(**(frame[["a", "b", "c"]] * 4).round()) for frame in frames(80)}
CELL = {"split": "r0-f0", "noise": "hubness-0.3"}

# By name and revision. For a learner, the sum of all its squared scores or predictions, and its exact hits.
# Never edit an entry: a change of results needs a new revision, and a new entry.
GOLDEN = {
    ("ecknn", 1): [35635.11538409944, 0],
    ("ewknn", 1): [37565.05399146697, 0],
    ("ewcknn", 1): [37260.95069382748, 0],
    ("hwknn", 1): [640.2024115717626, 558],
    ("hfnn", 1): [467.2129607035461, 578],
    ("nhbnn", 1): [612.3043448729707, 532],
    ("hiknn", 1): [460.3171008510136, 556],
    ("diagnostics", 1): [7.548951489315916, 2.35, 0.6, 1.0, 0.325, 1.5],
    ("tuning", 1): [1, 3, 1, 5, 1, 1, 3, 1, 3, 3, 3, 5, 1, 2, 3, 2, 2, 1, 1, 1, 3, 1, 2, 2],
}


@pytest.fixture(scope="module")
def store(tmp_path_factory, client):
    path, learners = tmp_path_factory.mktemp("hubs") / "cube.zarr", [*REGRESSORS, *CLASSIFIERS]
    datasets = [{"name": name, "data": frame, "target": name, "hubness_k": 2} for name, frame in FRAMES.items()]
    spec = {
        "ratios": [0.1, 0.5, 1],
        "datasets": [*datasets, datasets[1] | {"name": "undiagnosed", "hubness_k": 0}],
        "splits": {"kind": "kfold", "folds": 2},
        "algorithms": [
            {"learner": learners, "selector": "random", "k": [3, 4]},
            {"learner": "knn", "selector": "random", "tune": {"k": [1, 2, 3, 5, 8]}},
        ],
        "noise": {"model": ["none", "hubness"], "rate": 0.3},
    }
    sweep.run(spec, path, client)
    return path


def by_hand(store, where):
    """A cell's scaled inputs, its noisy labels, and its training and test rows."""
    frame, test = FRAMES[where["dataset"]], sweep.predictions(store, where)["row"]
    train, noisy, y = frame.index.difference(test), sweep.corrupted(store, where), frame.iloc[:, 3].to_numpy().copy()
    y[noisy["row"]] = noisy["label"]
    x = StandardScaler().fit(frame.iloc[train, :3]).transform(frame.iloc[:, :3])
    return cdist(x, x).round(9), y, train, test


def test_the_other_task_and_too_few_prototypes_are_skipped(store):
    cube = sweep.open(store).sel(dataset=["kind", "size"])
    cube = cube.sel(algorithm=cube["learner"] != "knn")
    applies = cube["learner"].isin(REGRESSORS) == (cube["task"] == "regression")
    assert (cube["status"] == 3 - 2 * (applies & (cube["k"] < cube["ratio"] * 40))).all()


@pytest.mark.parametrize("name", ["ewcknn", "hiknn"])
def test_a_noisy_cell_on_prototypes_equals_the_literal_formula(store, name):
    where = CELL | {"dataset": "size" if name in REGRESSORS else "kind", "ratio": 0.5, "algorithm": f"{name}-random-k3"}
    (distances, y, _, test), rows = by_hand(store, where), sweep.prototypes(store, where)["row"]
    among, stored = (distances[np.ix_(rows, rows)], distances[np.ix_(test, rows)]), sweep.predictions(store, where)
    if name in REGRESSORS:
        np.testing.assert_allclose(stored["predicted"], hub_oracles.regress(name, *among, y[rows], 3))
    else:
        _, shares = hub_oracles.classify(name, *among, np.unique(y, return_inverse=True)[1][rows], 3, 3)
        np.testing.assert_allclose(stored.filter(like="score_"), shares, atol=1e-8)


@pytest.mark.slow
def test_the_cube_diagnoses_the_training_rows_under_each_noise(store):
    table = sweep.diagnostics(store)
    assert len(table) == 8 and set(table["hubness_k"]) == {2} and table["duplicate_share"].min() > 0
    assert table.groupby(["dataset", "split"])["bad_hub_share"].nunique().max() == 2
    for row in table.to_dict("records"):
        where = {axis: row[axis] for axis in ("dataset", "split", "noise")} | {"ratio": 1, "learner": "knn"}
        distances, y, train, _ = by_hand(store, where)
        expected = hub_oracles.diagnostics(distances[np.ix_(train, train)], y[train], 2)
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert sweep.diagnostics(store, {"dataset": "undiagnosed"}).empty
    assert len(sweep.diagnostics(sweep.open(store).sel(dataset="kind", ratio=0.5, **CELL))) == 1


def test_results_are_pinned_to_their_revisions(store):
    table, found = sweep.predictions(store, {"dataset": ["kind", "size"]}), {}
    for name in [*REGRESSORS, *CLASSIFIERS]:
        own = table[table["algorithm"].str.startswith(f"{name}-")]
        values = own["predicted"] if name in REGRESSORS else own.filter(like="score_")
        right = int((own["predicted"] == own["true"]).sum())
        found[name, LEARNERS[name].revision] = [float(np.square(values.to_numpy(float)).sum()), right]
    found["diagnostics", hubness.REVISION] = sweep.diagnostics(store)[list(hubness.DIAGNOSTICS)].sum().tolist()
    found["tuning", TUNING_REVISION] = sweep.tuned(store, {"dataset": ["kind", "size"]})["k"].tolist()
    for key, values in found.items():
        assert values == pytest.approx(GOLDEN[key], rel=1e-9), key
