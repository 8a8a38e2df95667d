"""Neither the order of a file nor its labels decide between equally near rows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import sweep
from sweep import estimators
from sweep.arrays import SparseRows
from sweep.methods import hubness
from sweep.methods.learners import LEARNERS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.methods.space import Space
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
