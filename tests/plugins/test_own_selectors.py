"""Selectors that ask for the inputs, return points, or are imbalanced-learn's samplers."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.spec.load import load_spec
from tests.support import frames

CODE = """
import numpy as np
from imblearn.under_sampling import RandomUnderSampler, TomekLinks

LINKS = TomekLinks(sampling_strategy="all")

def positive(*, X): return X[:, 0] > 0
def positive_too(distances, y, X): return X[:, 0] > distances.diagonal()
def positive_as_points(y, X): return X[X[:, 0] > 0], y[X[:, 0] > 0]
def means(*, X, y): return np.array([X[y == c].mean(axis=0) for c in np.unique(y)]), np.unique(y)
def few(ash=2, seed=0): return RandomUnderSampler(sampling_strategy={"ash": ash})
def narrow(y, X): return X[:, :2], y
def unlabelled(y, X): return X, y[1:]
def too_few(y, X, n_prototypes): return X[:1] + 1, y[:1]
def flip(y, X): return np.where(X[:, 0] > 0, 0, y)
"""
KINDS = frames(200)[0]


@pytest.fixture
def study(project, client):
    Path("mine.py").write_text(CODE)
    KINDS.to_csv("kinds.csv", index=False)

    def study(*algorithms, dataset=(), **keys):
        spec = {
            "datasets": {"path": "kinds.csv", "target": "kind", **dict(dataset)},
            "splits": {"repeats": 1, "test_size": 0.3},
            "algorithms": [{"learner": "knn", "k": 1, "name": f"a{i}"} | table for i, table in enumerate(algorithms)],
        }
        return sweep.run(spec | keys, "cube.zarr", client).squeeze(["dataset", "split"])

    return study


def split():
    """The scaled inputs and the classes of all rows, and the training and test rows."""
    test = sweep.predictions("cube.zarr")["row"].unique()
    train = KINDS.index.drop(test).to_numpy()
    inputs = KINDS.iloc[:, :3].to_numpy()
    return StandardScaler().fit(inputs[train]).transform(inputs), KINDS["kind"].to_numpy(str), train, test


def listed(table, cube, position, column="row"):
    return table("cube.zarr", {"algorithm": cube["algorithm"][position].item()})[column].tolist()


@pytest.mark.slow
def test_every_way_of_asking_for_the_inputs_gets_them(study):
    cube = study({"selector": ["mine:positive", "mine:positive_too", "mine:positive_as_points"]})
    inputs, _, train, _ = split()
    for position in range(3):
        assert listed(sweep.prototypes, cube, position) == train[inputs[train, 0] > 0].tolist()


def test_a_function_needs_only_what_it_names(project):
    Path("mine.py").write_text(CODE)
    tables = {"learner": "knn", "selector": ["mine:positive", "mine:positive_too", "mine:means", "mine:LINKS"]}
    found = load_spec({"datasets": {"name": "sklearn-wine"}, "algorithms": tables}).algorithms
    needs = [(a.selector.needs.matrix, a.selector.needs.labels) for a in found]
    assert needs == [(False, False), (True, True), (False, True), (False, True)]


@pytest.mark.slow
def test_generated_points_are_the_prototypes_as_a_selector_and_as_a_filter(study):
    cube = study({"selector": "mine:means"}, {"filter": "mine:means"})
    inputs, y, train, test = split()
    means = [inputs[train][y[train] == name].mean(axis=0) for name in np.unique(y)]
    expected = KNeighborsClassifier(1).fit(means, np.unique(y)).predict(inputs[test]).tolist()
    assert (
        listed(sweep.predictions, cube, 0, "predicted") == listed(sweep.predictions, cube, 1, "predicted") == expected
    )
    assert (cube["n_prototypes"] == 3).all()


@pytest.mark.slow
def test_samplers_keep_the_rows_that_they_keep_alone(study):
    edited = {"sampling_strategy": "all", "kind_sel": "mode"}
    cube = study(
        {"selector": "imblearn.under_sampling.EditedNearestNeighbours", "selector_params": edited},
        {"filter": "mine:LINKS"},
        {"selector": "mine:few", "selector_params": {"ash": 3}},
    )
    inputs, y, train, _ = split()
    for position, sampler in enumerate([EditedNearestNeighbours(**edited), TomekLinks(sampling_strategy="all")]):
        sampler.fit_resample(inputs[train], np.unique(y[train], return_inverse=True)[1])
        assert listed(sweep.prototypes, cube, position) == sorted(train[sampler.sample_indices_])
        assert len(sampler.sample_indices_) < len(train)
    kept = y[listed(sweep.prototypes, cube, 2)]
    assert (kept == "ash").sum() == 3 and (kept != "ash").sum() == (y[train] != "ash").sum()


@pytest.mark.slow
def test_oversampling_is_seeded_and_reaches_the_selector_and_the_learner(study):
    oversampled = {"filter": ["imblearn.over_sampling.SMOTE", "imblearn.over_sampling.RandomOverSampler"]}
    tables = [oversampled | {"selector": "spam"}, oversampled | {"selector": "spam"}]
    cube = study(*tables, ratios=[0.5, 1.0]).squeeze()
    _, y, train, _ = split()
    balanced = 3 * np.unique(y[train], return_counts=True)[1].max()
    assert cube["n_prototypes"].values.tolist() == [[round(len(train) / 2)] * 4, [balanced] * 4]
    assert listed(sweep.predictions, cube, 0, "predicted") == listed(sweep.predictions, cube, 2, "predicted")


@pytest.mark.slow
def test_a_sampler_for_classes_skips_numbers(study):
    with pytest.warns(sweep.SweepWarning, match="is for classification"):
        cube = study({"selector": ["none", "mine:LINKS"]}, dataset={"path": "sizes.csv", "target": "size"})
    assert cube["status"].values.ravel().tolist() == [1, 3]


@pytest.mark.slow
def test_bad_points_fail_their_cells_with_the_cause(study):
    with warnings.catch_warnings(action="ignore"):
        names = ["mine:narrow", "mine:unlabelled", "mine:too_few", "mine:means"]
        study({"selector": names}, ratios=[0.5, 1.0], dataset={"distance": "hamming"})
    causes = " ".join(sweep.failures("cube.zarr")["error"])
    for cause in ("rows of 3 numbers", "fewer labels", "another number of points"):
        assert cause in causes
    assert "cannot place" not in causes and "cannot place" in " ".join(sweep.status("cube.zarr").attrs["notes"])


@pytest.mark.slow
def test_a_noise_function_can_ask_for_the_inputs(study):
    study({}, noise={"model": "mine:flip"})
    inputs, y, train, _ = split()
    assert sweep.corrupted("cube.zarr")["row"].tolist() == train[(inputs[train, 0] > 0) & (y[train] != "ash")].tolist()


@pytest.mark.parametrize(
    ("params", "message"),
    [({"n_neighbours": 3}, "Did you mean 'n_neighbors'"), ({"kind_sel": "most"}, "'kind_sel' parameter .* must be")],
)
def test_a_samplers_bad_parameters_are_refused_before_the_run(study, params, message):
    with pytest.raises(sweep.InputError, match=message):
        study({"filter": "imblearn.under_sampling.EditedNearestNeighbours", "filter_params": params})
