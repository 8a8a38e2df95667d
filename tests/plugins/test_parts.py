"""Estimators with parts that need to be told something, against scikit-learn when it is told so by hand."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTEN, SMOTENC
from imblearn.pipeline import make_pipeline as pipeline_of_samplers
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.manifold import Isomap
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVR

import sweep

FIRST = {"split": "r0-f0"}
RNG = np.random.default_rng(0)
SHOPS = pd.DataFrame({"shop": RNG.choice(list("abcd"), 90), "price": RNG.normal(size=90), "size": RNG.normal(size=90)})
SHOPS["site"] = np.arange(90) % 15
SHOPS["units"] = (20 * (SHOPS["shop"] == "a") + 3 * SHOPS["price"] + 30).round()
X, Y = SHOPS[["price", "size"]].to_numpy(), SHOPS["units"].to_numpy()


def cell_of(algorithm, columns=("price", "size"), **keys):
    dataset = {"name": "shops", "data": SHOPS[[*columns, "units"]], "target": "units", "task": "regression"} | keys
    spec = {"datasets": [dataset], "splits": {"kind": "kfold", "folds": 3}, "algorithms": algorithm}
    return sweep.cell(spec, FIRST)


def test_a_target_encoder_takes_whole_numbers_for_numbers():
    columns = make_column_transformer((TargetEncoder(), ["shop"]), remainder="passthrough")
    search = GridSearchCV(make_pipeline(columns, Ridge()), {"ridge__alpha": [1]}, cv=2)
    cell = cell_of({"learner": search}, ("shop", "price"))
    assert cell.learner.estimator.best_estimator_[-1].n_features_in_ == 2 and cell.scores["r2"] > 0.95
    assert (
        cell_of({"learner": "knn", "space": {"transform": columns}}, ("shop", "price")).space.train_inputs.shape[1] == 2
    )


class Spy(GroupKFold):
    seen = []  # noqa: RUF012

    def split(self, X, y=None, groups=None):
        Spy.seen.append((np.asarray(y), groups))
        return super().split(X, y, groups)


class OwnSplitter:
    def split(self, X, y, groups):
        return Spy(2).split(X, y, groups)

    def get_n_splits(self, X, y, groups):
        return 2


class OwnLearner(RegressorMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        Spy.seen.append((y, groups))
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


class OwnSampler(BaseEstimator):
    def fit_resample(self, X, y, groups):
        Spy.seen.append((y, groups))
        return X, y


SEARCH = GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=Spy(2))
BY_GROUPS = {
    "search": {"learner": SEARCH},
    "in a pipeline": {"learner": make_pipeline(StandardScaler(), SEARCH)},
    "stack": {"learner": VotingRegressor([("a", StackingRegressor([("b", Ridge())], cv=Spy(2)))])},
    "own splitter": {"learner": GridSearchCV(Ridge(), {}, cv=OwnSplitter())},
    "own learner": {"learner": OwnLearner()},
    "own step": {"learner": make_pipeline(StandardScaler(), OwnLearner())},
    "transform": {"learner": "knn", "space": {"transform": RFECV(Ridge(), cv=Spy(2))}, "tune": {"k": [1, 2]}},
    "sampler": {"learner": "knn", "filter": OwnSampler()},
    "fewer rows": {"learner": SEARCH, "filter": "sample", "filter_params": {"share": 0.6}},
    "tuned": {"learner": SEARCH, "filter": "regenn", "tune": {"estimator__tol": [1e-4, 1e-3]}},
}


@pytest.mark.parametrize("algorithm", BY_GROUPS.values(), ids=BY_GROUPS)
def test_what_asks_for_groups_gets_those_of_its_rows(algorithm):
    """The target tells the group here."""
    Spy.seen.clear()
    data = SHOPS[["price", "size", "site"]].assign(units=100.0 * SHOPS["site"] + SHOPS["size"].abs())
    cell_of(algorithm, data=data, group="site")
    assert Spy.seen
    for y, groups in Spy.seen:
        assert pd.factorize(groups)[0].tolist() == pd.factorize(y // 100)[0].tolist()


def test_own_code_gets_none_without_groups():
    cell_of({"learner": "knn", "filter": OwnSampler()})
    assert Spy.seen[-1][1] is None


def test_a_group_splitter_without_groups_is_skipped_with_the_reason():
    with pytest.raises(sweep.InputError, match="skipped: Spy needs groups"):
        cell_of({"learner": SEARCH})


NEAR = KNeighborsRegressor(3, metric="precomputed", weights="distance")


@pytest.mark.parametrize("learner", [NEAR, GridSearchCV(NEAR, {}), VotingRegressor([("a", NEAR)])])
@pytest.mark.parametrize("keys", [{}, {"filter": "regenn"}, {"space": {"hubness_reduction": "nicdm"}}])
def test_a_precomputed_metric_gets_the_spaces_distances(learner, keys):
    cell = cell_of({"learner": learner} | keys, distance="manhattan")
    kept = np.searchsorted(cell.split.train_rows, cell.selector.rows)
    train, test = cell.space.train_distances[np.ix_(kept, kept)], cell.space.test_distances[:, kept]
    assert cell.learner.predictions == pytest.approx(NEAR.fit(train, cell.selector.labels).predict(test))


def test_a_precomputed_metric_runs_on_a_matrix_as_learner_and_as_transform(tmp_path):
    np.save(tmp_path / "square.npy", cdist(X, X))
    matrix = {"columns": (), "distance": "precomputed", "matrix": str(tmp_path / "square.npy")}
    cell = cell_of({"learner": NEAR}, **matrix)
    train, test = cell.split.train_rows, cell.split.test_rows
    plain = KNeighborsRegressor(3, weights="distance").fit(X[train], Y[train])
    assert cell.learner.predictions == pytest.approx(plain.predict(X[test]))
    space = {"transform": Isomap(n_neighbors=20, metric="precomputed"), "distance": "euclidean"}
    embedded = cell_of({"learner": "knn", "space": space}, **matrix).space.test_inputs
    assert abs(embedded) == pytest.approx(abs(Isomap(n_neighbors=20).fit(X[train]).transform(X[test])))


def test_columns_that_are_declared_as_categories_are_the_files():
    for columns in ([0], ["shop"]):
        trees = HistGradientBoostingRegressor(categorical_features=columns, max_iter=5, min_samples_leaf=3)
        cell = cell_of({"learner": trees}, ("shop", "price"))
        inputs, train = SHOPS[["shop", "price"]], cell.split.train_rows
        expected = trees.fit(inputs.iloc[train], Y[train]).predict(inputs.iloc[cell.split.test_rows])
        assert cell.learner.predictions == pytest.approx(expected)


def oversampled(sampler, columns):
    data = SHOPS[["shop", "price"]].assign(constant=1, lane=SHOPS.index % 4, size=SHOPS["size"])
    data = data[columns].assign(units=np.where(SHOPS["site"] < 4, "high", "low"))
    return cell_of({"learner": "knn", "filter": sampler}, data=data, task="classification", duplicates="keep")


@pytest.mark.parametrize("columns", [[0, 3], ["shop", "lane"], [True, False, False, True, False]])
@pytest.mark.parametrize("wrap", [lambda sampler: sampler, pipeline_of_samplers])
def test_smotenc_means_the_files_columns(columns, wrap):
    cell = oversampled(wrap(SMOTENC(columns, k_neighbors=3)), ["shop", "price", "constant", "lane", "size"])
    before, after = cell.space.train_inputs, cell.filter.inputs
    assert len(after) > len(before) + 10 and after.shape[1] == 7
    for prepared, is_new in (([0, 1, 2, 3], False), ([4], True), ([5], False), ([6], True)):
        assert (len(np.unique(after[:, prepared], axis=0)) > len(np.unique(before[:, prepared], axis=0))) == is_new


def test_a_sampler_makes_up_no_categories():
    cell = oversampled(SMOTEN(k_neighbors=3), ["shop", "lane"])
    assert len(np.unique(cell.filter.inputs[:, :4], axis=0)) == 4
    with pytest.raises(ValueError, match="between the categories of 'shop'"):
        oversampled(SMOTENC(["lane"], k_neighbors=5), ["shop", "lane", "size"])


def test_positions_count_only_while_the_columns_are_in_place():
    def second(*columns, **keys):
        return cell_of(
            {"learner": make_pipeline(make_column_transformer(("passthrough", [1])), Ridge())}, columns, **keys
        )

    assert second("size", "price", "shop").scores["mse"] == pytest.approx(second("size", "price").scores["mse"])
    tested = second("size", "price").split.test_rows[0]
    rare = SHOPS[["price", "size", "units"]].copy()
    rare.insert(0, "rare", 1.0 * (rare.index == tested))
    with pytest.raises(sweep.InputError, match=r"skipped: .* elsewhere from 'rare' on"):
        second(data=rare)


FITTED = Ridge().fit(X, Y)
REFUSED = [
    ({"learner": FrozenEstimator(FITTED)}, "a FrozenEstimator keeps what it has learned elsewhere"),
    ({"learner": make_pipeline(FrozenEstimator(StandardScaler().fit(X)), Ridge())}, "a FrozenEstimator"),
    ({"learner": "knn", "space": {"transform": SelectFromModel(FITTED, prefit=True)}}, "SelectFromModel with `prefit`"),
    ({"learner": StackingRegressor([("a", FITTED)], cv="prefit")}, "StackingRegressor with `prefit`"),
    ({"learner": lambda: RandomForestRegressor(2, warm_start=True).fit(X, Y)}, "a fitted RandomForestRegressor"),
    ({"learner": IsolationForest}, "an outlier detector"),
    ({"learner": make_pipeline(StandardScaler(), IsolationForest())}, "an outlier detector"),
    ({"learner": KMeans}, "numbers of clusters"),
    ({"learner": GridSearchCV(GaussianMixture(), {})}, "numbers of clusters"),
    ({"learner": GridSearchCV(SVR(kernel="precomputed"), {})}, 'SVR wants a "precomputed" kernel'),
]


@pytest.mark.parametrize(("algorithm", "cause"), REFUSED)
def test_what_cannot_work_is_refused_with_the_cause(algorithm, cause):
    with pytest.raises(sweep.InputError, match=cause):
        cell_of(algorithm)
