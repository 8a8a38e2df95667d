"""The hubness-aware learners and the diagnostics in a real sweep."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.chain.settings import TUNING_REVISION
from sweep.methods import hubness
from sweep.methods.learners import LEARNERS
from sweep.methods.method import TIES
from sweep.seeds import Seed, tie_places
from tests.methods import hub_oracles
from tests.methods.hub_oracles import CLASSIFIERS, REGRESSORS
from tests.support import frames

# Rounded so that distances tie and rows repeat.
FRAMES = {frame.columns[3]: frame.assign(**(frame[["a", "b", "c"]] * 4).round()) for frame in frames(80)}
CELL = {"split": "r0-f0", "noise": "hubness-0.3"}

# By name and revisions. For a learner, the sum of all its squared scores or predictions, and its exact hits.
# A change of results needs a new revision, and so a new key.
GOLDEN = {
    ("ecknn", 1, 2): [35460.391044718315, 0],
    ("ewknn", 1, 2): [37537.8507540162, 0],
    ("ewcknn", 1, 2): [37080.024868845554, 0],
    ("hwknn", 1, 2): [630.4335769483673, 557],
    ("hfnn", 1, 2): [461.33648598963026, 569],
    ("nhbnn", 1, 2): [607.2822736322078, 518],
    ("hiknn", 1, 2): [455.5246419359882, 555],
    ("diagnostics", 2): [5.9604247749782875, 2.25, 0.45, 0.9, 0.225, 1.5],
    ("tuning", 1, 2): [1, 3, 5, 8, 1, 8, 3, 1, 3, 3, 1, 5, 1, 2, 2, 2, 2, 3, 1, 1, 3, 1, 2, 2],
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
    """A cell's scaled inputs, its noisy labels, its training rows in the order of ties, and its test rows."""
    frame, test = FRAMES[where["dataset"]], sweep.predictions(store, where)["row"]
    train, noisy, y = frame.index.difference(test), sweep.corrupted(store, where), frame.iloc[:, 3].to_numpy().copy()
    y[noisy["row"]] = noisy["label"]
    x = StandardScaler().fit(frame.iloc[train, :3]).transform(frame.iloc[:, :3])
    seed = Seed((0, where["dataset"], 0, int(where["split"][-1])))
    return cdist(x, x).round(9), y, train[np.argsort(tie_places(len(train), seed))], test


def test_the_other_task_and_too_few_prototypes_are_skipped(store):
    cube = sweep.open(store).sel(dataset=["kind", "size"])
    cube = cube.sel(algorithm=cube["learner"] != "knn")
    applies = cube["learner"].isin(REGRESSORS) == (cube["task"] == "regression")
    assert (cube["status"] == 3 - 2 * (applies & (cube["k"] < cube["ratio"] * 40))).all()


@pytest.mark.parametrize("name", ["ewcknn", "hiknn"])
def test_a_noisy_cell_on_prototypes_equals_the_literal_formula(store, name):
    where = CELL | {"dataset": "size" if name in REGRESSORS else "kind", "ratio": 0.5, "algorithm": f"{name}-random-k3"}
    distances, y, train, test = by_hand(store, where)
    rows = train[train.isin(sweep.prototypes(store, where)["row"])]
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
        found[name, LEARNERS[name].revision, TIES.revision] = [float(np.square(values.to_numpy(float)).sum()), right]
    found["diagnostics", hubness.REVISION] = sweep.diagnostics(store)[list(hubness.DIAGNOSTICS)].sum().tolist()
    found["tuning", TUNING_REVISION, TIES.revision] = sweep.tuned(store, {"dataset": ["kind", "size"]})["k"].tolist()
    for key, values in found.items():
        assert values == pytest.approx(GOLDEN[key], rel=1e-9), key
