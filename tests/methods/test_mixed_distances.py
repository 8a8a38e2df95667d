"""`hvdm`, `heom` and `gower`, against their formulas written out for one pair at a time."""

import math
import pickle
import statistics
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep import kernels
from sweep.estimators import EditedKNNClassifier, EditedKNNRegressor, ENNSampler, KMeansSampler, RandomSelector
from sweep.methods.distances import mixed_points, taught
from sweep.methods.learners import LEARNERS
from sweep.methods.mixed_distances import MIXED_DISTANCES, MixedDistance
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS

pytestmark = pytest.mark.filterwarnings("ignore:.*(with missing values|has one value and gaps)")


def by_hand(name, train, y, test=None):
    """From the rows of one DataFrame, by default the training rows, to those."""

    def term_of(column):
        known = [(value, label) for value, label in zip(column, y, strict=True) if not pd.isna(value)]
        values = [value for value, _ in known]
        if len(set(values)) < 2:
            return None
        if column.dtype.kind == "f":
            unit = 4 * statistics.pstdev(values) if name == "hvdm" else max(values) - min(values)
            return lambda a, b: abs(a - b) / unit
        if name != "hvdm":
            return lambda a, b: float(a != b)
        pairs, totals = Counter(known), Counter(values)
        return lambda a, b: math.dist(*([pairs[v, c] / (totals[v] or 1) for c in set(y)] for v in (a, b)))

    terms = [term_of(column) for _, column in train.items()]

    def between(row, other):
        found = [
            None if pd.isna(a) or pd.isna(b) else term(a, b)
            for term, a, b in zip(terms, row, other, strict=True)
            if term
        ]
        if name == "gower":
            return statistics.mean([term for term in found if term is not None] or [1])
        return math.hypot(*(1 if term is None else term for term in found))

    rows = (train if test is None else test).to_numpy()
    distances = np.array([[between(row, other) for other in train.to_numpy()] for row in rows], float)
    if test is None:
        np.fill_diagonal(distances, 0)
    return distances


def table(n=70, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)
    frame = pd.DataFrame(
        {
            "shade": np.array(["red", "tan", "grey", "blue"])[y + rng.integers(2, size=n)],
            "height": y + rng.normal(size=n),
            "town": [f"town {i}" for i in rng.integers(n // 3, size=n)],
            "same": 2.5,
            "mass": 100 * rng.random(n),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.12), pd.Series(np.array(["ash", "elm", "oak"])[y], name="kind")


def spec(X, y, distance="euclidean", **keys):
    dataset = {"name": "trees", "data": X.assign(**{y.name: y}), "target": y.name, "distance": distance}
    return {"datasets": dataset, "splits": {"repeats": 1, "test_size": 0.3}, "algorithms": {"learner": "knn"}} | keys


@pytest.mark.parametrize("name", MIXED_DISTANCES)
@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_estimators_measure_gaps_and_unseen_categories_by_the_formula(name, dtype):
    X, y = table()
    X.loc[[3, 60], ["shade", "height", "town", "mass"]] = np.nan
    X.loc[61, "shade"] = "pink"
    X = X.astype({"shade": dtype, "town": dtype})
    selector = pickle.loads(pickle.dumps(RandomSelector(ratio=1, metric=name).fit(X[:45], y[:45])))
    assert selector.transform(X[45:]) == pytest.approx(by_hand(name, X[:45], y[:45], X[45:]), abs=1e-12)
    assert selector.transform(X[61:62]).tolist() == selector.transform(X[45:])[16:17].tolist()


@pytest.mark.parametrize("name", MIXED_DISTANCES)
@pytest.mark.parametrize("in_space", [False, True])
@pytest.mark.parametrize("share", [1.0, 0.6])
def test_a_cell_learns_from_the_noisy_labels_of_the_rows_that_it_is_given(name, in_space, share):
    X, y = table()
    algorithm = {"learner": "knn", "filter": "sample", "filter_params": {"share": share}}
    algorithm |= {"space": {"distance": name}} if in_space else {}
    noise = {"model": "hubness", "rate": 0.4}
    cell = sweep.cell(spec(X, y, "hvdm" if in_space else name, algorithms=algorithm, noise=noise))
    rows, noisy = cell.selector.rows, pd.Series(cell.noise.labels, cell.split.train_rows)
    assert len(rows) == round(share * 49) and (noisy[rows] != y[rows]).any()
    assert cell.space.train_distances == pytest.approx(by_hand(name, X.loc[rows], noisy[rows]), abs=1e-12)
    assert cell.space.test_distances == pytest.approx(
        by_hand(name, X.loc[rows], noisy[rows], X.loc[cell.split.test_rows]), abs=1e-12
    )


def test_noise_models_read_hvdm_by_the_clean_labels(tmp_path):
    X, y = table()
    noise = {"model": "hubness", "rate": 0.3}
    cell = sweep.cell(spec(X, y, "hvdm", noise=noise))
    train, matrix = np.array(cell.split.train_rows), np.zeros((len(X), len(X)))
    matrix[:, train] = by_hand("hvdm", X.loc[train], y[train], X)
    matrix[train] = matrix[:, train].T
    np.fill_diagonal(matrix, 0)
    np.save(tmp_path / "clean.npy", matrix)
    given = spec(X, y, "precomputed", noise=noise)
    given["datasets"]["matrix"] = tmp_path / "clean.npy"
    assert list(sweep.cell(given).noise.labels) == list(cell.noise.labels)


def test_an_inner_fold_does_not_learn_from_its_own_test_rows(monkeypatch):
    n_taught, original = [], MixedDistance.taught
    monkeypatch.setattr(MixedDistance, "taught", lambda *given: n_taught.append(len(given[2])) or original(*given))
    sweep.cell(spec(*table(), "hvdm", algorithms={"learner": "knn", "tune": {"k": [1, 5]}}))
    assert sorted(n for n in n_taught if n < 49) == [39, 39, 39, 39, 40]


@pytest.mark.slow
@pytest.mark.parametrize("name", MIXED_DISTANCES)
@pytest.mark.parametrize(
    ("n_numbers", "n_categories", "gaps"), [(2, 0, 0), (2, 0, 0.12), (2, 0, 0.3), (2, 1, 0), (3, 1, 0.1), (9, 2, 0.02)]
)
def test_every_search_gives_the_neighbours_of_the_matrix(name, n_numbers, n_categories, gaps):
    rng, n = np.random.default_rng(1), 6000
    X = np.hstack([rng.normal(size=(n + 600, n_numbers)).round(1), rng.integers(3, size=(n + 600, n_categories))])
    X[rng.random(X.shape) < gaps] = np.nan
    points = mixed_points(name, X[:n], X[n:], range(n_numbers, X.shape[1]))
    train, test, between, *_ = taught(points, rng.integers(3, size=n))
    for rows, own, starts in [(None, np.arange(n), np.arange(n)), (test, np.full(600, -1), rng.integers(n, size=600))]:
        expected = kernels.nearest(between(train if rows is None else rows, train), np.arange(n), 4, own, starts)
        positions, distances = between.nearest(rows, train, 4, starts)
        assert np.array_equal(positions, expected[0]) and np.allclose(distances, expected[1], 1e-12, 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hvdm", "gower"])
def test_every_method_runs_or_is_skipped_for_want_of_coordinates(name, client, tmp_path):
    X, y = table()
    algorithms = [
        {"learner": list(LEARNERS)},
        {"learner": "knn", "k": 1, "selector": [one for one in SELECTORS if one not in ("sample", "clean", "none")]},
        {"learner": "knn", "space": {"hubness_reduction": list(REDUCTIONS)}, "tune": {"k": [1, 3]}},
        {"learner": "knn", "space": {"transform": "sklearn.decomposition.PCA"}},
    ]
    noise = {"model": [one for one in NOISE_MODELS if one not in ("column", "transition")], "rate": 0.2}
    cube = sweep.run(
        spec(X, y, name, algorithms=algorithms, noise=noise, ratios=[0.3, 1]), tmp_path / "cube.zarr", client
    )
    assert not (cube["status"] == 2).any(), sweep.failures(cube)
    idle = cube.isel(algorithm=~(cube["status"] == 1).any(["dataset", "split", "ratio", "noise"]))
    for_classes = {one for one, selector in SELECTORS.items() if "classification" in selector.tasks}
    assert set(idle["selector"].values) & for_classes == {"none", "kmeans", "lvq", "rsp3", "herding"}
    assert set(idle["learner"].values) == {"knn", "ecknn", "ewknn", "ewcknn"}


def test_attribute_noise_leaves_numbers_numbers():
    X, y = table()
    noise = {"model": "attribute", "rate": 0.3}
    noisy = [sweep.cell(spec(X, y, name, noise=noise)).space.train_inputs for name in ("heom", "euclidean")]
    assert np.array_equal(*noisy)


def test_hvdm_is_for_classes():
    X, _ = table()
    sizes = pd.Series(np.linspace(0, 1, len(X)) ** 2, name="size").sample(frac=1, random_state=0, ignore_index=True)
    with pytest.raises(sweep.InputError, match="the target holds numbers"):
        sweep.cell(spec(X, sizes, "hvdm"))
    with pytest.raises(sweep.InputError, match="hvdm is for classification"):
        sweep.cell(spec(X, sizes, algorithms={"learner": "knn", "space": {"distance": "hvdm"}}))
    with pytest.raises(ValueError, match="y holds numbers"):
        EditedKNNRegressor(metric="hvdm").fit(X, sizes)
    assert EditedKNNRegressor(metric="gower").fit(X, sizes).predict(X).shape == sizes.shape


def test_leaving_a_row_out_leaves_its_label_out_of_hvdm():
    """The labels are random, and a town's two or three rows would give each other's away."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: [f"t{i}" for i in rng.integers(120, size=300)] for name in ("born", "lives", "works")})
    frame["kind"] = rng.choice(["ash", "elm"], 300)
    keys = {"target": "kind", "keep": ["born", "lives", "works"], "hubness_reduction": ["none", "csls"], "score_k": 5}
    assert sweep.hubness(frame, distance="hvdm", **keys)["accuracy_k5"].max() < 0.6


def test_estimators_and_hubness_follow_the_distance():
    X, y = table()
    nearest = np.argsort(by_hand("hvdm", X, y) + 9 * np.eye(len(X)), axis=1)[:, 0]
    is_right = y.to_numpy() == y.to_numpy()[nearest]
    kept, _ = ENNSampler(k=1, metric="hvdm").fit_resample(X, y)
    pd.testing.assert_frame_equal(kept, X[is_right])
    found = sweep.hubness(X.assign(kind=y), target="kind", k=1, distance=["hvdm", "gower"], rows=True)
    found = found[found["distance"] == "hvdm"].sort_values("row")
    assert found["occurrences"].tolist() == np.bincount(nearest, minlength=len(X)).tolist()
    assert EditedKNNClassifier(metric="heom", hubness_reduction="nicdm").fit(X, y).score(X, y) > 0.5
    with pytest.raises(ValueError, match="cannot place"):
        KMeansSampler(metric="heom").fit(X, y)
