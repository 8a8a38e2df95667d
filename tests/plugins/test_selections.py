"""What a method says beyond its rows: labels, weights, suspicions and records."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.metrics import detection_auc, detection_precision

pytestmark = pytest.mark.usefixtures("project")  # beside the repository, all tests would count as its code
N = 40
GRID = np.arange(N) % 7, np.arange(N) % 3  # with ties, so that a function of distances gets shuffled rows
KINDS = pd.DataFrame({"a": GRID[0], "b": GRID[1], "y": np.where(GRID[0] > 3, "oak", "elm")})
SIZES = KINDS.assign(y=np.sin(np.arange(N)) + GRID[0])
KNN, OURS = {"learner": "knn", "k": 1}, f"knn-filter_{__name__}.oracle-k1"


def spec(algorithms, data=KINDS, rate=0.3, **keys):
    noise = {"model": "uniform" if data is KINDS else "gaussian", "rate": rate} if rate else {"model": "none"}
    dataset = {"name": "d", "data": data, "target": "y", "duplicates": "keep", **keys}
    return {"datasets": [dataset], "splits": {"repeats": 1, "test_size": 0.2}, "noise": noise, "algorithms": algorithms}


def cell(*arguments, **keys):
    return sweep.cell(spec(*arguments, **keys))


def oracle(distances, y, rows):
    truth = (rows % 7 > 3).astype(int)
    return sweep.Selection(labels=truth, suspicion=(truth != y) + rows / 100, record={"fixed": (truth != y).sum()})


def as_points(X, y, rows):
    return X, (rows % 7 > 3).astype(int)


def weighed(distances, rows):
    return sweep.Selection(rows=rows % 5 > 0, weights=rows + 1.0)


class Counting(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.record_ = {"rows": len(y)}
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize(
    "keys",
    [
        {"learner": "rbfn", "selector": oracle},
        {"learner": "rbfn", "selector": as_points},
        {"learner": "hwknn", "k": 3, "filter": oracle, "selector": "enn"},
        {"learner": "knn", "filter": oracle, "tune": {"k": [1]}},
        {"learner": "sklearn.svm.SVC", "filter": as_points},
    ],
)
def test_corrected_labels_give_the_results_of_clean_ones(keys):
    corrected = cell(keys)
    clean = cell({key: value for key, value in keys.items() if not callable(value)}, rate=0)
    assert len(corrected.noise.corrupted_rows) > 5
    assert corrected.selector.rows.tolist() == clean.selector.rows.tolist()
    np.testing.assert_array_equal(corrected.learner.class_scores, clean.learner.class_scores)
    assert corrected.scores["residual_noise"] == 0 and corrected.scores["accuracy"] == clean.scores["accuracy"]


GROUPED = GridSearchCV(DummyRegressor(), {"strategy": ["mean"]}, cv=GroupKFold(2))


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {"learner": "dummy"},
        {"learner": "tree", "min_samples_leaf": N},
        {"learner": make_pipeline(StandardScaler(), DummyRegressor())},
        {"learner": GridSearchCV(DummyRegressor(), {"strategy": ["mean"]}, cv=2)},
        {"learner": GROUPED},
    ],
)
def test_weights_reach_the_learner_with_their_rows(keys):
    grouped = {"data": SIZES.assign(g=np.arange(N) // 2), "group": "g"} if keys["learner"] is GROUPED else {}
    found = cell(keys | {"filter": weighed}, rate=0, **{"data": SIZES} | grouped)
    rows = found.split.train_rows[found.split.train_rows % 5 > 0]
    assert found.selector.weights.tolist() == (rows + 1).tolist()
    np.testing.assert_allclose(found.learner.predictions, np.average(SIZES["y"][rows], weights=rows + 1))


def test_linear_is_weighted_least_squares_and_two_weights_multiply():
    found = cell({"learner": "linear", "filter": weighed, "selector": weighed}, SIZES, 0)
    rows, inputs = found.selector.rows, SIZES[["a", "b"]]
    peer = LinearRegression().fit(inputs.loc[rows], SIZES["y"][rows], (rows + 1) ** 2)
    np.testing.assert_allclose(found.learner.predictions, peer.predict(inputs.loc[found.split.test_rows]))


@pytest.mark.slow
@pytest.mark.parametrize("params", [{}, {"bias": True}, {"ridge": 0.5}])
def test_rbfn_is_weighted_least_squares_on_all_rows(params):
    def centres(rows):
        return sweep.Selection(rows=rows < 6, weights=rows % 4)

    found = cell({"learner": "rbfn", "selector": centres} | params, SIZES, 0)
    rows, space = found.split.train_rows, found.space
    design, test = (distances[:, rows < 6] for distances in (space.train_distances, space.test_distances))
    penalty = params.get("ridge", 0) * (rows % 4 @ design**2).mean()
    peer = Ridge(penalty, fit_intercept="bias" in params).fit(design, SIZES["y"][rows], rows % 4)
    np.testing.assert_allclose(found.learner.predictions, peer.predict(test))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        (KNN, "knn takes none"),
        ({"learner": make_pipeline(StandardScaler(), KNeighborsRegressor())}, "Pipeline takes no sample_weight"),
    ],
)
def test_a_learner_without_weights_is_skipped(keys, reason):
    with pytest.raises(sweep.InputError, match=reason):
        cell(keys | {"filter": weighed}, SIZES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rows": [True, False]}, "fewer booleans"),
        ({"labels": [0, 1]}, "fewer labels"),
        ({"labels": np.full(32, 2)}, "not the code of a class"),
        ({"weights": np.full(32, -1)}, "weights that are negative"),
        ({"suspicion": np.ones((32, 2))}, r"shape \(32, 2\), not a list of suspicions"),
        ({"suspicion": np.full(32, np.nan)}, "suspicions that are NaN"),
        ({"record": {"loss": [1, 2]}}, "'loss' as list"),
        ({"record": {"a/b": 1}}, "only ASCII letters"),
        ({"record": {"k": 1, "K": 2}}, "recorded twice"),
    ],
)
def test_a_wrong_return_is_named(fields, message):
    def wrong(y):
        return sweep.Selection(**fields)

    with pytest.raises(ValueError, match=message):
        cell(KNN | {"filter": wrong})


def test_detection_metrics_share_ties():
    suspicion, hit = np.array([3, 2, 2, 2, 1, np.inf]), np.array([1, 1, 0, 0, 1, 0], bool)
    assert detection_auc(suspicion, hit) == (2 + 1 + 0) / 9
    assert detection_precision(suspicion, hit) == pytest.approx((1 + 1 / 3) / 3)


def test_the_suspicions_of_the_built_in_rivals():
    line = pd.DataFrame({"x": 1.5 ** np.arange(N), "y": np.arange(N) // 3 % 4})
    for name, task in (("enn", "classification"), ("regenn", "regression")):
        found = cell(KNN | {"filter": name, "filter_params": {"k": 3}}, line, 0, task=task, scale="none")
        x, y = line.to_numpy()[found.split.train_rows].T
        others = y[np.argsort(abs(x[:, None] - x))[:, 1:4]]
        expected = (others != y[:, None]).mean(axis=1) if name == "enn" else abs(others.mean(axis=1) - y)
        np.testing.assert_allclose(found.filter.suspicion, expected, atol=1e-12)


def test_a_fitted_estimator_records_also_inside_a_pipeline():
    assert cell({"learner": make_pipeline(StandardScaler(), Counting())}, SIZES).scores["record_rows"] == 32


class Measuring(StandardScaler):
    def fit(self, X, y=None):
        self.record_ = {"scaled": len(X)}
        return super().fit(X)


@pytest.mark.parametrize("keys", [{"k": 1}, {"filter": "regenn", "tune": {"k": [1, 3]}}])
def test_a_transform_records_the_fit_on_all_training_rows(keys):
    space = {"transform": make_pipeline(Measuring()), "hubness_reduction": "csls"}
    assert cell({"learner": "knn", "space": space} | keys, SIZES).scores["record_scaled"] == 32


def right(X, y, rows):
    return sweep.Selection(suspicion=(rows % 7 > 3) != y)


def wrong(X, y, rows):
    return sweep.Selection(suspicion=(rows % 7 > 3) == y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_detectors_that_keep_every_row_are_ranked_apart(tmp_path, client):
    grid = spec(KNN | {"filter": [right, wrong]})
    grid["datasets"].append(grid["datasets"][0] | {"name": "e", "data": KINDS.assign(b=np.arange(N) % 4)})
    ranks = sweep.rank(sweep.run(grid, tmp_path / "a.zarr", client), metric="detection_auc")
    assert ranks["mean_rank"].tolist() == [1, 2]


@pytest.mark.slow
def test_records_and_suspicions_survive_growth_copy_and_export(tmp_path, client):
    store, plain = tmp_path / "a.zarr", [KNN, KNN | {"filter": "enn"}]
    sweep.run(spec(plain), store, client)
    with pytest.raises(sweep.InputError, match="no finished cell has recorded it"):
        sweep.query(store, metric="record_fixed")
    sweep.run(spec([*plain, KNN | {"filter": oracle}]), store, client)
    sweep.run(spec(KNN | {"k": 3}), store, client)
    sweep.copy(store, tmp_path / "b.zarr")
    sweep.export(store, tmp_path / "c.nc")
    for cube in (xr.open_zarr(store), sweep.open(tmp_path / "b.zarr"), xr.load_dataset(tmp_path / "c.nc")):
        np.testing.assert_array_equal(cube["record_fixed"].values.ravel(), [np.nan, np.nan, 10, np.nan])
        assert cube["n_relabelled"].values.ravel().tolist() == [0, 0, 10, 0]

    listed = sweep.suspicions(tmp_path / "b.zarr")
    ours = listed[listed["algorithm"] == OURS]
    np.testing.assert_allclose(ours["suspicion"], ours["corrupted"] + ours["row"] / 100)
    assert len(listed) == 64 and ours["corrupted"].sum() == 10
    for source in (store, sweep.open(store)):
        table = sweep.query(source, metric="detection_auc,record_fixed,residual_noise,filter_recall", by="algorithm")
        means = table.set_index(["metric", "algorithm"])["mean"]
        for name, rows in listed.groupby("algorithm", observed=True):
            assert means["detection_auc", name] == pytest.approx(roc_auc_score(rows["corrupted"], rows["suspicion"]))
        assert means["record_fixed", OURS] == 10
        assert means["residual_noise", OURS] == means["filter_recall", OURS] == 0
        assert means["residual_noise", "knn-k1"] == 10 / 32
