"""A method is one file and one line in a table. Estimates, sharing, tuning and the estimators follow from those."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid, NearestNeighbors
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import sweep
from sweep import kernels
from sweep.chain.settings import ConfiguredDistance, ConfiguredSelector, SpaceSetting
from sweep.estimators import EditedKNNClassifier, RBFNClassifier
from sweep.execution.blocks import JobPlanner
from sweep.execution.driver import Options, execute
from sweep.grid import Grid
from sweep.methods.learners import LEARNERS
from sweep.methods.learners.base import Learner, Predictions
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from sweep.spec.load import load_spec
from tests.chain import centroids, costly, mirror
from tests.support import frames

FRAME = frames(90)[0]
X, Y = FRAME[["a", "b", "c"]].to_numpy(), FRAME["kind"].to_numpy(str)
MIRRORED = {"model": ["none", "mirror"], "rate": 0.25}


@pytest.fixture(autouse=True)
def registered(monkeypatch, project):
    monkeypatch.setitem(SELECTORS, "costly", costly.COSTLY)
    monkeypatch.setitem(SELECTORS, "centroids", centroids.CENTROIDS)
    monkeypatch.setitem(NOISE_MODELS, "mirror", mirror.MIRROR)
    costly.CALLS.clear()


def spec(algorithms, **keys):
    dataset = {"name": "d", "data": FRAME, "target": "kind"}
    return {"datasets": dataset, "splits": {"repeats": 1, "test_size": 1 / 3}, "algorithms": algorithms} | keys


def stored(algorithm, noise="none", scaler=StandardScaler):
    """A cell's predictions, and by hand its training rows, their inputs and the test inputs."""
    table = sweep.predictions("cube.zarr", {"algorithm": algorithm, "noise": noise})
    train = np.setdiff1d(np.arange(len(Y)), table["row"])
    inputs = X[train].copy()
    if noise != "none":
        inputs[:15] *= -1
    scale = scaler().fit(inputs).transform
    return table["predicted"].tolist(), train, scale(inputs), scale(X[table["row"]])


def agreeing(inputs, y):
    neighbours = NearestNeighbors(n_neighbors=3).fit(inputs).kneighbors(return_distance=False)
    return np.flatnonzero((y[neighbours] == y[:, None]).sum(axis=1) >= 2)


def network(inputs, y, centres, test):
    classes = np.unique(y)
    outputs = cdist(test, centres) @ np.linalg.pinv(cdist(inputs, centres)) @ (y[:, None] == classes)
    return classes[outputs.argmax(axis=1)].tolist()


def seconds(content):
    grid = Grid.of(load_spec(content))
    return [job.seconds for job in JobPlanner(grid).jobs(grid.applies, 2)]


def test_estimates_count_a_declared_cost_once_for_each_time_that_it_is_paid():
    shared = {"learner": ["knn", "hwknn"], "k": [1, 3], "selector": "costly"}
    assert seconds(spec(shared)) == [pytest.approx(60, abs=0.1)]
    assert seconds(spec(shared, noise=MIRRORED)) == [pytest.approx(60, abs=0.1)] * 2
    assert sum(seconds(spec({"learner": "knn", "selector": "costly", "tune": {"k": [1, 3]}}))) == pytest.approx(
        60 + 5 * 48, abs=0.1
    )
    assert sweep.plan(spec(shared))["memory_mb"].item() == 250 + 8 * 60


@pytest.mark.slow
def test_a_selector_runs_once_for_each_noise_and_fold_and_gives_the_rows_found_by_hand(threads):
    algorithms = [{"learner": ["knn", "rbfn"], "k": [1, 500]}, {"learner": "knn", "tune": {"k": [1, 3]}}]
    content = spec([algorithm | {"selector": "costly"} for algorithm in algorithms], noise=MIRRORED)
    with pytest.MonkeyPatch.context() as patch:  # the declared cost would have the block cut
        patch.setitem(SELECTORS, "costly", replace(costly.COSTLY, cost=centroids.CENTROIDS.cost))
        cube = sweep.run(content, "cube.zarr", threads)
    assert Counter(costly.CALLS) == {60: 2, 48: 2 * 5} and len(sweep.tuned(cube)) == 2
    for noise in ("none", "mirror-0.25"):
        predicted, train, inputs, test = stored("knn-costly-k1", noise)
        kept = agreeing(inputs, Y[train])
        assert predicted == KNeighborsClassifier(1).fit(inputs[kept], Y[train][kept]).predict(test).tolist()
        assert stored("rbfn-costly", noise)[0] == network(inputs, Y[train], inputs[kept], test)
    hit = sweep.corrupted("cube.zarr", {"algorithm": "rbfn-costly"})
    assert hit["row"].tolist() == train[:15].tolist() and hit["label"].tolist() == Y[train[:15]].tolist()


@pytest.mark.slow
def test_generated_points_serve_every_kind_of_learner_and_tuning(threads):
    algorithms = [{"learner": ["knn", "rbfn", "tree"], "k": [1, 4]}, {"learner": "knn", "tune": {"k": [1, 4]}}]
    content = spec([algorithm | {"selector": "centroids"} for algorithm in algorithms], noise=MIRRORED)
    cube = sweep.run(content, "cube.zarr", threads)
    assert cube["n_prototypes"].sel(noise="none").values.ravel().tolist() == [3, -1, 3, 3, 3]
    for noise in ("none", "mirror-0.25"):
        predicted, train, inputs, test = stored("knn-centroids-k1", noise)
        oracle = NearestCentroid().fit(inputs, Y[train])
        assert predicted == oracle.predict(test).tolist() == stored("knn-centroids-tune_k_1_4", noise)[0]
        assert stored("rbfn-centroids", noise)[0] == network(inputs, Y[train], oracle.centroids_, test)
    with pytest.warns(sweep.SweepWarning, match="generated points"):
        assert sweep.prototypes("cube.zarr").empty
    assert sweep.plan(content, "cube.zarr")["to_do"].item() == 0


def test_the_estimators_take_both_selectors():
    inputs, y, test = X[:60], Y[:60], X[60:]
    edited = EditedKNNClassifier(1, selector="costly", selector_params={"k": 3}).fit(inputs, y)
    assert edited.prototype_indices_.tolist() == agreeing(inputs, y).tolist() and len(edited.prototype_indices_) < 60
    oracle = NearestCentroid().fit(inputs, y)
    assert (EditedKNNClassifier(1, selector="centroids").fit(inputs, y).predict(test) == oracle.predict(test)).all()
    found = RBFNClassifier(selector="centroids").fit(inputs, y).predict(test)
    assert found.tolist() == network(inputs, y, oracle.centroids_, test)
    with pytest.raises(sweep.InputError, match="chooses its own size, so it needs ratio = 1"):
        EditedKNNClassifier(selector="costly", ratio=0.5).fit(inputs, y)


def test_generated_points_lie_in_the_space_that_the_real_rows_taught():
    found = EditedKNNClassifier(1, selector="centroids", metric="mahalanobis").fit(X[:60], Y[:60]).predict(X[60:])
    means = NearestCentroid().fit(X[:60], Y[:60])
    distances = cdist(X[60:], means.centroids_, "mahalanobis", VI=np.linalg.inv(np.cov(X[:60].T)))
    assert found.tolist() == means.classes_[distances.argmin(axis=1)].tolist()


@pytest.mark.slow
def test_one_block_holds_several_spaces_and_a_filter(threads, monkeypatch):
    loaded = load_spec(spec({"learner": ["knn", "rbfn"], "k": 1, "selector": "pam"}, ratios=[0.2, 1]))
    knn, rbfn = loaded.algorithms
    other, edited = (
        SpaceSetting("minmax", distance=ConfiguredDistance("manhattan", {})),
        ConfiguredSelector("costly", {}),
    )
    algorithms = [knn, replace(knn, label="other", space=other), replace(rbfn, label="edited", filter=edited)]
    monkeypatch.setitem(SELECTORS, "costly", replace(costly.COSTLY, cost=centroids.CENTROIDS.cost))
    swaps, pam_swap = [], kernels.pam_swap
    monkeypatch.setattr(kernels, "pam_swap", lambda matrix, start: swaps.append(len(matrix)) or pam_swap(matrix, start))
    execute(replace(loaded, algorithms=algorithms), "cube.zarr", Options(client=threads))

    def prototypes(algorithm, ratio):
        return np.searchsorted(train, sweep.prototypes("cube.zarr", {"algorithm": algorithm, "ratio": ratio})["row"])

    predicted, train, inputs, test = stored("other", scaler=MinMaxScaler)
    oracle = KNeighborsClassifier(1, metric="manhattan")
    assert predicted[30:] == oracle.fit(inputs, Y[train]).predict(test[30:]).tolist()
    predicted, train, inputs, test = stored("edited")
    kept = agreeing(inputs, Y[train])
    assert sorted(swaps) == [len(kept), 60, 60] and costly.CALLS == [60]
    assert prototypes("edited", 1).tolist() == kept.tolist()
    centres = prototypes("edited", 0.2)
    assert len(centres) == 12 and set(centres) < set(kept)
    assert predicted[:30] == network(inputs[kept], Y[train][kept], inputs[centres], test[:30])


def test_two_lambdas_of_one_module_are_two_preparations(threads, monkeypatch):
    def predict(code, problem, labels):
        return Predictions(np.full((len(labels), len(problem.space.test_inputs)), code))

    for name, prepare in {"zero": lambda problem: 0, "one": lambda problem: 1}.items():
        monkeypatch.setitem(LEARNERS, name, Learner(description=name, revision=1, prepare=prepare, predict=predict))
    sweep.run(spec({"learner": ["zero", "one"]}), "cube.zarr", threads)
    assert sweep.predictions("cube.zarr")["predicted"].nunique() == 2
