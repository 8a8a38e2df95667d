import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import sweep
from sweep import estimators
from sweep.methods.selectors import SELECTORS
from tests.support import frames

SAMPLERS = {
    make._selector: make for name in estimators.__all__ if hasattr(make := getattr(estimators, name), "fit_resample")
}
FRAMES = dict(zip(["kind", "size"], frames(120), strict=True))
X, KINDS, SIZES = FRAMES["kind"].iloc[:, :3], FRAMES["kind"]["kind"], FRAMES["size"]["size"]


def test_each_selector_has_a_sampler_with_its_parameters_and_defaults():
    assert SAMPLERS.keys() == SELECTORS.keys() - {"none", "clean"}
    for name, make in SAMPLERS.items():
        params = make().get_params()
        assert params.items() >= SELECTORS[name].defaults.items()
        assert params.keys() - SELECTORS[name].defaults.keys() <= {
            "ratio",
            "task",
            "metric",
            "hubness_reduction",
            "reduction_k",
            "random_state",
        }
        assert ("ratio" in params) != SELECTORS[name].chooses_size


@pytest.fixture(scope="module")
def stored(tmp_path_factory, client):
    store = tmp_path_factory.mktemp("samplers") / "cube.zarr"
    tables = [{"filter" if name == "sample" else "selector": name, "name": name} for name in SAMPLERS]
    spec = {
        "ratios": [0.2, 1],
        "datasets": [{"name": y, "data": frame, "target": y} for y, frame in FRAMES.items()],
        "splits": {"test_size": 0.3, "repeats": 1},
        "algorithms": [table | {"learner": "knn", "k": 1} for table in tables],
    }
    sweep.run(spec, store, client)
    return sweep.predictions(store)


@pytest.mark.parametrize("name", SAMPLERS)
def test_in_a_pipeline_a_sampler_predicts_as_the_sweep_does(stored, name):
    for task in SELECTORS[name].tasks:
        target, learner = ("kind", KNeighborsClassifier) if task == "classification" else ("size", KNeighborsRegressor)
        sampler = SAMPLERS[name](random_state=(0, target, 0, 0))
        cell = stored[stored["algorithm"].str.startswith(f"{name}-")].query(
            f"dataset == @target and ratio == {sampler.ratio}"
        )
        train = FRAMES[target].drop(cell["row"])
        pipeline = make_pipeline(StandardScaler(), sampler, learner(1)).fit(train.iloc[:, :3], train[target])
        predicted = pipeline.predict(X.iloc[cell["row"]])
        if target == "kind":
            assert predicted.tolist() == cell["predicted"].tolist()
        else:
            assert_allclose(predicted, cell["predicted"].to_numpy(float))


def test_a_grid_search_reaches_a_samplers_parameters():
    pipeline = make_pipeline(estimators.ENNSampler(), estimators.RBFNClassifier(ratio=0.3, random_state=0))
    train, test = np.arange(80), np.arange(80, 120)

    def n_kept(fitted, *_):
        return len(fitted[0].sample_indices_)

    search = GridSearchCV(pipeline, {"ennsampler__k": [1, 9]}, scoring=n_kept, cv=[(train, test)]).fit(X, KINDS)
    alone = [len(estimators.ENNSampler(k).fit_resample(X[:80], KINDS[:80])[1]) for k in (1, 9)]
    assert search.cv_results_["mean_test_score"].tolist() == alone and alone[0] != alone[1]


def test_tables_stay_tables_and_rows_keep_their_index():
    sampler = estimators.ENNSampler()
    inputs, labels = sampler.fit_resample(X, KINDS)
    assert inputs.equals(X.iloc[sampler.sample_indices_]) and labels.equals(KINDS.iloc[sampler.sample_indices_])
    generator = estimators.KMeansSampler(0.025)
    points, labels = generator.fit_resample(X, KINDS)
    pd.testing.assert_frame_equal(points.set_index(labels), X.groupby(KINDS, sort=False).mean())
    assert not hasattr(generator, "sample_indices_")


def test_whole_numbers_of_floating_type_are_classes_to_a_selector_for_classes():
    as_floats = KINDS.factorize()[0] * 1.0
    found = [estimators.ENNSampler().fit(X, y).prototype_indices_.tolist() for y in (KINDS, as_floats)]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("sampler", "inputs", "y", "message"),
    [
        (estimators.ENNSampler(), X, SIZES, "Set `bins`"),
        (estimators.ENNSampler(metric="precomputed"), cdist(X, X), KINDS, "index with `prototype_indices_`"),
        (estimators.ENNSampler(1), np.eye(2), ["a", "b"], "enn keeps no row"),
        (estimators.KMeansSampler(0.01), X, KINDS, "below the number of classes"),
        (estimators.RSP3Sampler(metric="hamming"), X, KINDS, "cannot place"),
        (estimators.OLSSampler(kernel="gaussian"), X, KINDS, "needs a width c above 0"),
    ],
)
def test_a_mistake_is_explained(sampler, inputs, y, message):
    with pytest.raises(sweep.InputError, match=message):
        sampler.fit_resample(inputs, y)


def test_a_learner_refuses_a_selector_of_the_other_task():
    with pytest.raises(sweep.InputError, match=r"'enn' is for classification\. Set its parameter `bins`"):
        estimators.EditedKNNRegressor(selector="enn").fit(X, SIZES)


@pytest.mark.parametrize("reduction", ["csls", "dissim_local"])
def test_a_selector_that_keeps_every_row_does_not_refuse_negative_distances(reduction):
    default, unselected = (
        estimators.EditedKNNClassifier(hubness_reduction=reduction, **keys).fit(X[:90], KINDS[:90]).predict(X[90:])
        for keys in ({}, {"selector": "none"})
    )
    assert default.tolist() == unselected.tolist()
    with pytest.raises(ValueError, match="pam uses their size"):
        estimators.EditedKNNClassifier(hubness_reduction=reduction, ratio=0.5).fit(X, KINDS)
