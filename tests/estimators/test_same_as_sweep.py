import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep
from sweep import estimators
from tests.methods.hub_oracles import CLASSIFIERS, REGRESSORS
from tests.support import frames

FRAMES = dict(zip(["kind", "size"], frames(90), strict=True))
LEARNERS = {
    **{f"{name.upper()}Regressor": (name, {"k": 4}) for name in REGRESSORS},
    **{f"{name.upper()}Classifier": (name, {"k": 4}) for name in CLASSIFIERS},
    "EditedKNNClassifier": ("knn", {"k": 4}),
    "EditedKNNRegressor": ("knn", {"k": 4, "weights": "auto"}),
    "RBFNClassifier": ("rbfn", {"kernel": "gaussian"}),
    "RBFNRegressor": ("rbfn", {"c": 0.5, "bias": True}),
}
SELECTORS = {"pam": estimators.PAMSelector, "spam": estimators.SPAMSelector, "random": estimators.RandomSelector}


@pytest.fixture(scope="module")
def tables(tmp_path_factory, client):
    """The predictions, prototypes and corrupted labels of one noisy split."""
    store = tmp_path_factory.mktemp("estimators") / "cube.zarr"
    spec = {
        "seed": 3,
        "ratios": [0.4, 1],
        "datasets": [{"name": y, "data": frame, "target": y, "distance": "mahalanobis"} for y, frame in FRAMES.items()],
        "splits": {"test_size": 0.3, "repeats": 1},
        "algorithms": [
            {"name": f"{name}.{selector}", "learner": learner, "selector": selector, **params}
            for name, (learner, params) in LEARNERS.items()
            for selector in SELECTORS
        ],
        "noise": {"model": "hubness", "rate": 0.2},
    }
    sweep.run(spec, store, client)
    return [table(store) for table in (sweep.predictions, sweep.prototypes, sweep.corrupted)]


def fitted_like_cell(tables, estimator, name, dataset, selector, ratio):
    """The pipeline, the test inputs, and the cell's predictions; their prototypes are the same."""
    stored, prototypes, noisy = (
        own[
            own["algorithm"].str.startswith(f"{name}.{selector}-")
            & (own["dataset"] == dataset)
            & (own["ratio"] == ratio)
        ]
        for own in tables
    )
    frame = FRAMES[dataset].copy()
    frame.loc[noisy["row"], dataset] = np.array(noisy["label"].tolist())
    train = frame.drop(stored["row"])
    estimator.set_params(ratio=ratio, metric="mahalanobis", random_state=(3, dataset, 0, 0))
    pipeline = make_pipeline(StandardScaler(), estimator).fit(train.iloc[:, :3], train[dataset])
    assert_array_equal(train.index[estimator.prototype_indices_], prototypes["row"])
    return pipeline, frame.iloc[stored["row"], :3], stored


@pytest.mark.parametrize("name", LEARNERS)
def test_predictions_and_scores_are_the_cubes(tables, name):
    for selector, ratio in [("pam", 1), *((own, 0.4) for own in SELECTORS)]:
        estimator = getattr(estimators, name)(selector=selector, **LEARNERS[name][1])
        dataset = "kind" if is_classifier(estimator) else "size"
        pipeline, test, stored = fitted_like_cell(tables, estimator, name, dataset, selector, ratio)
        if dataset == "size":
            assert_allclose(pipeline.predict(test), stored["predicted"].to_numpy(float), rtol=1e-7)
            continue
        assert pipeline.predict(test).tolist() == stored["predicted"].tolist()
        scores = pipeline.decision_function if name == "RBFNClassifier" else pipeline.predict_proba
        assert_allclose(scores(test), stored[[f"score_{own}" for own in pipeline.classes_]], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("dataset", FRAMES)
def test_a_selector_keeps_the_cubes_prototypes(tables, selector, dataset):
    pipeline, test, _ = fitted_like_cell(tables, SELECTORS[selector](), "RBFNRegressor", dataset, selector, 0.4)
    assert pipeline.transform(test).shape == (27, 25)
