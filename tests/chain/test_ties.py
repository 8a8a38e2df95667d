"""Neither the order of a file nor its labels decide between equally near rows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import EditedNearestNeighbours
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, check_cv
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import sweep
from sweep import estimators
from sweep.arrays import SparseRows
from sweep.methods import hubness
from sweep.methods.learners import LEARNERS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.space import Space
from sweep.plugins import parts
from sweep.seeds import Seed
from tests import oracles
from tests.methods.selectors import selecting

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
AXES = ["algorithm", "ratio", "noise", "dataset", "split"]


def answers(kind, n=150):
    """A few questions with a few answers each. The first tells the label, but a fifth of the time it is wrong."""
    rng = np.random.default_rng(3)
    X = rng.integers(0, 3, (n, 2)) if kind == "copies" else rng.integers(0, 2, (n, 7))
    y = (X[:, 0] == 0) != (rng.random(n) < 0.2)
    return X.astype(float), y.astype(int)


def by_file(store):
    """For each algorithm and file, the mean and standard error over splits of the error, signed and not."""
    rows = sweep.predictions(store)
    leaning = rows["predicted"].astype(float) - rows["true"].astype(float)
    rows = rows.assign(leaning=leaning, error=leaning.abs()).melt(AXES, ["leaning", "error"])
    by_split = rows.groupby(["variable", *AXES], observed=True)["value"].mean().unstack("split")
    return by_split.mean(axis=1).unstack("dataset"), by_split.sem(axis=1).unstack("dataset")


@pytest.mark.parametrize("varied", ["methods", "noise"])
@pytest.mark.parametrize(
    ("kind", "task"), [("copies", "classification"), ("lattice", "classification"), ("copies", "regression")]
)
def test_no_method_can_tell_a_sorted_file_from_a_shuffled_one(kind, task, varied, client, tmp_path):
    X, y = answers(kind)
    orders = {"rising": np.argsort(y), "falling": np.argsort(-y), "shuffled": np.arange(len(y))}
    keys = {"task": task, "scale": "none", "duplicates": "keep", "hubness_k": 0}
    nearest = {"learner": "knn", "k": 1}
    spec = {
        "datasets": [{"name": name, "data": (X[order], y[order]), **keys} for name, order in orders.items()],
        "splits": {"repeats": 12, "test_size": 0.3},
        "ratios": [0.2, 1],
        "algorithms": [
            {"learner": [name for name in LEARNERS if name not in ("mlp", "linear", "dummy")]},
            {"learner": "sklearn.neighbors.KNeighbors" + ("Classifier" if task == "classification" else "Regressor")},
            nearest | {"selector": [name for name, selector in SELECTORS.items() if not selector.only_as_filter]},
            {"learner": "knn", "space": {"hubness_reduction": list(REDUCTIONS)}},
        ],
    }
    if varied == "noise":
        spec |= {"algorithms": nearest, "noise": {"model": ["hubness", "boundary"], "rate": 0.3}}
    assert not (sweep.run(spec, tmp_path / "cube.zarr", client)["status"] == 2).any()
    means, errors = by_file(tmp_path / "cube.zarr")
    assert len(means) >= (40 if varied == "methods" else 2)
    for one, other in combinations(orders, 2):
        gap, chance = (means[one] - means[other]).abs(), np.hypot(errors[one], errors[other])
        assert (gap <= 4.5 * chance).all(), (gap / chance).nlargest(10)


@pytest.mark.parametrize(
    ("n", "distance", "form"),
    [
        (60, "euclidean", np.asarray),
        (600, "euclidean", np.asarray),
        (600, "cityblock", np.asarray),
        (600, "euclidean", SparseRows.of),
    ],
)
def test_every_kind_of_search_follows_the_seeded_order(n, distance, form):
    rng = np.random.default_rng(n)
    train, test = rng.integers(0, 3, (2, n, 3)).astype(float)
    space, among = Space(form(train), form(test), distance, Seed((1,))), np.flatnonzero(rng.random(n) < 0.9)
    places, some = np.argsort(np.argsort(space.places[among])), range(0, len(among), 7)
    graph, from_test = space.graph(among, 30).positions, space.test_neighbours(among, 30).positions
    inner, outer = cdist(train[among], train[among], distance), cdist(test, train[among], distance)
    assert graph[some].tolist() == [oracles.neighbours(inner[i], 30, i, places) for i in some]
    assert from_test[some].tolist() == [oracles.neighbours(outer[i], 30, None, places) for i in some]
    np.testing.assert_array_equal(space.train_neighbours(among[some], among, 31).positions[:, 1:], graph[some])


@pytest.mark.parametrize("n_copies", [40, 200])
def test_copies_make_no_hubs(n_copies):
    X = np.repeat(np.random.default_rng(0).normal(size=(10, 2)), n_copies, axis=0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(y=np.resize(["p", "q", "q"], len(X)))
    found = sweep.hubness(table, target="y", duplicates="keep").iloc[0]
    assert found["hubness_skewness"] == found["hub_share"] == found["antihub_share"] == 0
    assert found["duplicate_share"] == pytest.approx(1 - 1 / n_copies)


def test_a_row_beside_many_copies_favours_none_of_them():
    X = np.vstack([np.zeros((200, 200)), np.eye(200)])
    assert hubness.occurrences(Space(X, X[:0], seed=Seed((0,))).graph(np.arange(400), 5).positions).max() < 25


@pytest.mark.parametrize("name", selecting.FOR_CLASSES + selecting.FOR_NUMBERS)
def test_a_selector_sees_tied_rows_as_if_the_file_had_the_seeded_order(name):
    X, y = answers("lattice", 60)
    y = y + X[:, 1] / 2 if name in selecting.FOR_NUMBERS else y
    space = Space(X, X[:1], seed=Seed((5,)))
    order = np.argsort(space.places)
    kept = selecting.expected(name, cdist(X[order], X[order]), y[order], selecting.to_mean_of(X[order]))
    assert selecting.select(name, space, y) == sorted(order[kept])


@pytest.mark.parametrize("name", ["pam", "spam", "ols", "regenn", "drop3re", "regcnn"])
def test_without_ties_the_seeded_order_changes_nothing(name):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(80, 3)), rng.normal(size=80)
    ratio = 1 if SELECTORS[name].chooses_size else 0.5
    fitted = estimators.EditedKNNRegressor(1, selector=name, ratio=ratio, random_state=4).fit(X, y)
    assert fitted.prototype_indices_.tolist() == selecting.select(name, Space(X, X[:0]), y, seed=4, ratio=ratio)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("make", [lambda **keys: estimators.EditedKNNClassifier(1, **keys), estimators.RBFNClassifier])
def test_an_estimator_gives_either_of_two_equally_near_rows_by_its_seed(make, form):
    X, y, middle = form([[1.0], [3.0]]), ["first", "second"], form([[2.0]])
    winners = [make(random_state=seed).fit(X, y).predict(middle)[0] for seed in range(40)]
    assert 10 <= winners.count("first") <= 30
    assert len({make().fit(X, y).predict(middle)[0] for _ in range(12)}) == 1


def edit(distances, y):
    np.fill_diagonal(distances, np.inf)
    return y[np.argsort(distances, axis=1, kind="stable")[:, :5]].mean(axis=1).round() == y


def copy_neighbour(distances, y):
    np.fill_diagonal(distances, np.inf)
    return y[distances.argmin(axis=1)]


def share_of_ones(store, client, X, y, **keys):
    """Of each algorithm's predictions. Class 1 has two fifths of the rows, and comes first in the file."""
    order = np.argsort(-y)
    dataset = {"name": "d", "data": (X[order], y[order]), "task": "classification", "duplicates": "keep"}
    spec = {"datasets": dataset | {"hubness_k": 0}, "splits": {"repeats": 6, "test_size": 0.3}} | keys
    assert (sweep.run(spec, store, client)["status"] == 1).all()
    rows = sweep.predictions(store)
    return rows["predicted"].astype(int).groupby(rows["algorithm"], observed=True).mean()


def test_users_code_that_searches_neighbours_favours_no_class_for_coming_first(client, tmp_path):
    knn = KNeighborsClassifier()
    algorithms = [
        {"name": "search", "learner": GridSearchCV(knn, {"n_neighbors": [3, 5]}, cv=2)},
        {"name": "vote", "learner": VotingClassifier([("knn", knn)])},
        {"learner": "knn", "selector": [edit, EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode")]},
    ]
    assert share_of_ones(tmp_path / "a.zarr", client, *answers("copies"), algorithms=algorithms).between(0.2, 0.6).all()
    keys = {"algorithms": {"learner": "knn"}, "noise": {"model": copy_neighbour}}
    assert share_of_ones(tmp_path / "b.zarr", client, *answers("copies"), **keys).between(0.2, 0.6).all()


def test_nor_does_a_pipeline_that_makes_the_ties_itself(client, tmp_path):
    X, y = answers("copies")
    X = np.column_stack([X, np.random.default_rng(0).normal(size=len(y))])
    algorithm = {"learner": make_pipeline(SelectKBest(k=1), KNeighborsClassifier())}
    assert share_of_ones(tmp_path / "a.zarr", client, X, y, algorithms=algorithm).between(0.2, 0.6).all()


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(3)])
def test_a_search_keeps_its_folds_in_the_tie_order(cv):
    X, y = answers("copies")
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3]}, cv=cv)
    order = parts.row_order(search, Space(X, X[:0], seed=Seed((1,))), np.arange(len(y)))
    parts.keep_folds(search, order, lambda: X, y, None)
    assert (np.diff(order) < 0).any()
    for (train, test), expected in zip(search.cv, check_cv(cv, y, classifier=True).split(X, y), strict=True):
        assert (np.diff(train) > 0).all()
        assert [sorted(order[train]), sorted(order[test])] == [list(rows) for rows in expected]


def test_what_users_code_returns_in_the_tie_order_goes_back_to_its_rows(client, tmp_path):
    X, y = answers("lattice", 60)

    def select(X, y, distances, rows, inputs=X, labels=y):
        assert (inputs[rows] == X).all() and (y == labels[rows]).all() and np.allclose(distances, cdist(X, X))
        return rows % 2 == 0

    def flip(y, distances, rows):
        return np.where(rows % 4 == 1, 1 - y, y)

    class Same(TransformerMixin, BaseEstimator):
        def __init__(self, n_neighbors=1):
            self.n_neighbors = n_neighbors

        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X

    keys = {"task": "classification", "scale": "none", "duplicates": "keep"}
    spec = {"datasets": {"name": "d", "data": (X, y), **keys}, "splits": {"repeats": 1}}
    algorithm = {"learner": "knn", "selector": select, "space": {"transform": Same()}}
    sweep.run(spec | {"algorithms": algorithm}, tmp_path / "a.zarr", client)
    train = np.setdiff1d(np.arange(60), sweep.predictions(tmp_path / "a.zarr")["row"])
    assert sweep.prototypes(tmp_path / "a.zarr")["row"].tolist() == train[train % 2 == 0].tolist()
    algorithm = {"learner": "knn", "filter": "clean"}
    sweep.run(spec | {"algorithms": algorithm, "noise": {"model": flip}}, tmp_path / "b.zarr", client)
    assert sweep.prototypes(tmp_path / "b.zarr")["row"].tolist() == train[train % 4 != 1].tolist()


def test_all_that_a_selector_gets_by_row_follows_the_tie_order():
    X, rows, seen = answers("copies", 30)[0], np.arange(30), []
    space = Space(X, X[:0], seed=Seed((0,)))
    by_row = {"clean_y": rows + 1, "corrupted": rows % 3 == 0, "groups": rows // 2, "rows": rows + 100}
    selector = Selector(description="", revision=1, visits_rows=True, select=lambda got: seen.append(got) or rows)
    selector.selected(SelectorRequest(space, rows, 30, np.random.default_rng(0), **by_row), {})
    order = seen[0].space.rows
    assert order.tolist() == seen[0].y.tolist() != rows.tolist()
    for name, values in by_row.items():
        np.testing.assert_array_equal(getattr(seen[0], name), values[order])
