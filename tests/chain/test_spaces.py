"""An algorithm's `space`, as a spec names it."""

import pickle
import shutil
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import sweep
from sweep import estimators
from sweep.chain import stages
from sweep.chain.cache import StageCache
from sweep.chain.settings import CLEAN_LABELS
from sweep.grid import Grid
from sweep.methods.reductions import REDUCTIONS
from sweep.seeds import tie_places
from sweep.spec.load import load_spec
from sweep.trial.block import Design, SplitRows
from sweep.trial.compute import block_outcomes
from sweep.trial.outcomes import Failed, Predicted
from sweep.trial.tuning import inner_folds
from tests.chain import spaces_beside
from tests.methods import reduced_by_hand
from tests.support import frames

FRAMES = dict(zip(["kind", "size"], frames(75), strict=True))
X = FRAMES["kind"].iloc[:, :3].to_numpy()
BY_PCA = {"transform": "sklearn.decomposition.PCA", "transform_params": {"n_components": 2}}
BY_LDA = {"transform": "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"}
NOISY = {"model": ["none", "hubness"], "rate": 0.2}
BESIDE = "tests.chain.spaces_beside"


def spec(algorithms, target="kind", dataset=None, **keys):
    datasets = {"name": "d", "data": FRAMES[target], "target": target} | (dataset or {})
    return {"datasets": datasets, "splits": {"repeats": 1, "test_size": 1 / 3}, "algorithms": algorithms} | keys


def in_process(content):
    """The one block of a spec, and by algorithm and noise what became of each cell."""
    grid = Grid.of(load_spec(content))
    design = Design.of(grid.spec)
    rows = SplitRows.of(grid.datasets[0], design.splitter, grid.spec.splits[0])
    found = {}
    for outcome in block_outcomes(rows, design, grid.applies[0, 0]):
        for i, cell in enumerate(outcome.cells):
            is_done = isinstance(outcome, Predicted)
            result = outcome.predictions.values[outcome.label_sets[i]] if is_done else outcome
            found[design.algorithms[cell.algorithm].label, design.noises[cell.noise].label] = result
    return rows, found


@pytest.fixture
def computed(monkeypatch):
    """The stages that are computed, each with the number of training rows that it saw."""
    calls, evaluate = [], StageCache._evaluate

    def recording(cache, stage):
        calls.append((stage, len(cache.split.y)))
        return evaluate(cache, stage)

    monkeypatch.setattr(StageCache, "_evaluate", recording)
    return calls


def counts(calls, n_train=50):
    return Counter(type(stage).__name__.removesuffix("Stage") for stage, n in calls if n == n_train)


@pytest.mark.slow
def test_a_sweep_equals_scikit_learns_pipelines_on_the_same_rows_and_noise(project, client):
    shutil.copy(spaces_beside.__file__, "mine.py")
    cases = {
        "knn-scale_minmax-cosine-k1": ({"scale": "minmax", "distance": "cosine"}, [MinMaxScaler()], "cosine"),
        "knn-PCA_n_components2-manhattan-k1": (BY_PCA | {"distance": "manhattan"}, [StandardScaler(), PCA(2)], "l1"),
        "knn-LinearDiscriminantAnalysis-k1": (BY_LDA, [StandardScaler(), LinearDiscriminantAnalysis()], "l2"),
        "knn-supervised-k1": ({"transform": "mine:supervised"}, [StandardScaler(), spaces_beside.supervised()], "l2"),
        "knn-mine.fractional_p0.3-k1": (
            {"distance": "mine:fractional", "distance_params": {"p": 0.3}},
            [StandardScaler()],
            lambda a, b: spaces_beside.fractional(a, b, 0.3),
        ),
    }
    tables = [{"learner": "knn", "k": 1, "space": space} for space, *_ in cases.values()]
    cube = sweep.run(spec(tables, noise=NOISY), "cube.zarr", client)
    assert cube["algorithm"].values.tolist() == list(cases)
    assert cube["space_distance"].values.tolist() == ["cosine", "manhattan", "", "", "mine:fractional"]
    hit = sweep.corrupted("cube.zarr", {"algorithm": next(iter(cases))})
    y = FRAMES["kind"]["kind"].to_numpy(str)
    y[hit["row"]] = hit["label"]
    for label, (_, steps, metric) in cases.items():
        cell = sweep.predictions("cube.zarr", {"algorithm": label, "noise": "hubness-0.2"})
        train = np.setdiff1d(np.arange(len(y)), cell["row"])
        oracle = make_pipeline(*steps, KNeighborsClassifier(1, metric=metric, algorithm="brute")).fit(
            X[train], y[train]
        )
        assert cell["predicted"].tolist() == oracle.predict(X[cell["row"]]).tolist(), label


@pytest.mark.parametrize("name", ["mp", "mp_gaussian", "local_scaling", "nicdm"])
def test_weights_and_kernels_get_the_reduced_distances_themselves(name):
    tables = [{"learner": ["knn", "rbfn"], "weights": "distance", "ridge": 0.1, "space": {"hubness_reduction": name}}]
    rows, found = in_process(spec(tables, "size"))
    inputs, y = StandardScaler().fit(X[rows.train]).transform(X), FRAMES["size"]["size"].to_numpy()[rows.train]
    values, keys = reduced_by_hand.reduced(name, *(cdist(inputs[side], inputs[rows.train]) for side in rows[1:3]))
    nearest = reduced_by_hand.nearest(keys[50:], np.arange(50), 5, places=tie_places(50, rows.seed))
    weights = 1 / np.take_along_axis(values[50:], nearest, axis=1)
    np.testing.assert_allclose(found[f"knn-{name}-k5-weights_distance", "none"], np.average(y[nearest], 1, weights))
    gram = values[:50].T @ values[:50]
    network = np.linalg.solve(gram + 0.1 * np.trace(gram) / 50 * np.eye(50), values[:50].T @ y)
    np.testing.assert_allclose(found[f"rbfn-{name}-ridge0.1", "none"], values[50:] @ network)


@pytest.mark.slow
def test_changing_one_test_row_changes_no_others_prediction_under_any_space():
    space = {
        "scale": ["zscore", "none"],
        "transform": ["none", "sklearn.decomposition.PCA", f"{BESIDE}:centred_by_batch"],
        "distance": ["cosine", "mahalanobis", f"{BESIDE}:by_both_sets"],
        "hubness_reduction": ["none", *REDUCTIONS],
    }
    tables = [{"learner": ["knn", "ewknn"], "weights": ["uniform", "distance"], "space": space}]
    rows, before = in_process(spec(tables, "size"))
    changed = FRAMES["size"].copy()
    changed.iloc[rows.test[0], :3] = [9.0, -7.0, 0.5]
    _, after = in_process(spec(tables, "size", {"data": changed}))
    assert len(before) == 2 * 3 * 3 * (7 * 3 - 2)
    for cell, predictions in before.items():
        assert predictions[1:].tolist() == after[cell][1:].tolist(), cell
    assert np.mean([before[cell][0] != after[cell][0] for cell in before]) > 0.9


def test_equal_spaces_share_their_work(computed):
    reductions = {"hubness_reduction": ["none", "mp", "mp_gaussian", "nicdm", "csls"]}
    spaces = [reductions, reductions | {"distance": "euclidean", "scale": "zscore"}]
    tables = [{"learner": ["knn", "hwknn"], "k": [1, 5], "space": space} for space in spaces]
    _, found = in_process(spec(tables, dataset={"hubness_k": 0}, noise=NOISY))
    assert len(found) == 80
    # A search among the training rows and one from the test rows, in each of five spaces.
    assert counts(computed).items() >= {"Scaling": 1, "Reduction": 4, "Matrix": 2, "Search": 10}.items()


@pytest.mark.parametrize(
    ("transform", "n_fits"),
    [
        ("sklearn.decomposition.PCA", 1),
        (f"{BESIDE}:unsupervised", 1),
        (f"{BESIDE}:supervised", 2),
        (*BY_LDA.values(), 2),
    ],
)
def test_a_transform_is_fitted_once_for_all_distances_and_again_only_for_labels_that_it_reads(
    computed, transform, n_fits
):
    space = {"transform": transform, "distance": ["cosine", "manhattan"], "hubness_reduction": ["none", "nicdm"]}
    in_process(spec({"learner": "knn", "space": space}, noise=NOISY))
    assert counts(computed).items() >= {"Scaling": 1, "Transform": n_fits, "Distance": 2 * n_fits}.items()


@pytest.mark.slow
def test_inner_folds_fit_their_own_transform_and_reduction_but_keep_a_users_distances(computed):
    spaces = [BY_PCA | {"hubness_reduction": "nicdm"}, {"distance": f"{BESIDE}:fractional"}]
    in_process(spec([{"learner": "knn", "tune": {"k": [1, 3]}, "space": space} for space in spaces]))
    inner = counts(computed, 40)
    assert (inner["Transform"], inner["Distance"], inner["Reduction"], inner["Scaling"]) == (5, 5, 5, 0)


@pytest.mark.slow
def test_tuning_picks_as_cross_validation_of_the_pipeline_does(project, client):
    ks = list(range(1, 12))
    content = spec({"learner": "knn", "tune": {"k": ks}, "space": BY_PCA | {"hubness_reduction": "csls"}}, "size")
    content["splits"]["repeats"] = 4
    picks = sweep.run(content, "cube.zarr", client)["tuned_k"].values.ravel()
    grid = Grid.of(load_spec(content))
    for split, pick in zip(grid.spec.splits, picks, strict=True):
        rows = SplitRows.of(grid.datasets[0], grid.spec.splitter, split)
        inputs, y = StandardScaler().fit_transform(X[rows.train]), FRAMES["size"]["size"].to_numpy()[rows.train]
        losses = np.zeros(len(ks))
        for train, test in inner_folds(rows, grid.spec.splitter):
            points = PCA(2).fit(inputs[train]).transform(inputs)
            _, keys = reduced_by_hand.reduced("csls", *(cdist(points[side], points[train]) for side in (train, test)))
            labels = y[train][np.argsort(keys[len(train) :], axis=1)]
            losses += [np.square(labels[:, :k].mean(axis=1) - y[test]).sum() for k in ks]
        assert pick == ks[losses.argmin()]


def test_a_reduction_of_unscaled_counts_sees_the_words_that_training_never_saw():
    rng = np.random.default_rng(1)
    counts, y = rng.poisson(np.repeat([1.5, 0.01], [6, 400]), (75, 406)), rng.random(75)
    words = {"datasets": {"name": "d", "data": (counts, y), "scale": "none", "distance": "cosine"}}
    rows, found = in_process(spec({"learner": "knn", "space": {"hubness_reduction": "mp_gaussian"}}) | words)
    assert counts[rows.test][:, ~counts[rows.train].any(axis=0)].any()
    distances = cdist(counts, counts[rows.train], "cosine")
    _, keys = reduced_by_hand.reduced("mp_gaussian", distances[rows.train], distances[rows.test])
    np.testing.assert_allclose(*found.values(), y[rows.train][keys[50:].argsort(axis=1)[:, :5]].mean(axis=1))


def test_duplicates_stay_at_distance_zero_after_a_transform():
    rng = np.random.default_rng(0)
    inputs, y = np.tile(rng.random((7, 33)), (11, 1)), np.tile(rng.random(7), 11)
    table = {"learner": "knn", "k": 20, "weights": "distance", "space": BY_PCA}
    rows, found = in_process(spec(table) | {"datasets": {"name": "d", "data": (inputs, y)}})
    np.testing.assert_allclose(*found.values(), y[rows.test], rtol=1e-15)


@pytest.mark.parametrize(
    ("keys", "dataset", "reason"),
    [
        ({"weights": "distance", "space": {"hubness_reduction": "csls"}}, {}, "csls gives negative distances"),
        ({"learner": "hiknn", "space": {"hubness_reduction": "dissim_local"}}, {}, "hiknn uses their size"),
        ({"learner": "rbfn", "space": {"hubness_reduction": "csls"}}, {}, "rbfn uses their size"),
        ({"selector": "pam", "space": {"hubness_reduction": "csls"}}, {}, "pam uses their size"),
        ({"filter": "rsp3", "space": {"hubness_reduction": "mp"}}, {}, '"mp" has no coordinates'),
        ({"selector": "kmeans", "space": {"distance": f"{BESIDE}:fractional"}}, {}, "has no coordinates"),
        ({"space": {"hubness_reduction": "nicdm", "reduction_k": 50}}, {}, "needs 51 training rows"),
        ({"space": {"distance": "braycurtis"}}, {}, 'not negative, and with scale = "zscore"'),
        ({"space": {"scale": "zscore"}}, {"distance": "braycurtis", "scale": "none"}, "not negative"),
        ({"space": {"distance": "dtw"}}, {}, r"must be set in \[\[datasets"),
        ({"space": BY_PCA}, {"distance": "dtw"}, "would follow no other scale and no transform"),
    ],
)
def test_what_cannot_combine_is_skipped_with_the_reason(project, keys, dataset, reason):
    with pytest.warns(sweep.SweepWarning, match=reason):
        assert sweep.plan(spec({"learner": "knn"} | keys, dataset=dataset))["to_do"].sum() == 0


@pytest.mark.slow
def test_what_shows_only_in_the_run_is_skipped_there_and_not_tried_again(project, client):
    repeated = FRAMES["kind"].iloc[[0] * 30 + list(range(45))].reset_index(drop=True)
    tables = [
        {"learner": ["knn", "rbfn"], "weights": "distance", "space": {"hubness_reduction": "nicdm"}},
        {"learner": "knn", "space": BY_PCA | {"distance": "jaccard"}},
    ]
    content = spec(tables, dataset={"data": repeated, "duplicates": "keep"})
    cube = sweep.run(content, "cube.zarr", client)
    assert cube["status"].values.ravel().tolist() == [1, 3, 3]
    reasons = [cube["skip_reason"].attrs["reasons"][i] for i in cube["skip_reason"].values.ravel()[1:]]
    assert "infinite" in reasons[0] and "all 0 or 1" in reasons[1]
    assert sweep.plan(content, "cube.zarr")["to_do"].sum() == 0


def test_a_dataset_of_series_pairs_its_own_distance_with_others(project, client):
    table = {"learner": "knn", "k": 1, "space": {"distance": ["dtw", "euclidean"], "hubness_reduction": ["none", "mp"]}}
    cube = sweep.run(spec(table, "size", {"distance": "dtw", "window": 0}), "cube.zarr", client)
    warped, warped_mp, straight, straight_mp = cube["mse"].values.ravel()
    assert warped == straight != straight_mp == warped_mp


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("distance", "similarity", "Is it a similarity"),
        ("distance", "one_way", "not symmetric"),
        ("distance", "for_matrices", "`A, B` to get two matrices"),
        ("distance", "scribbling", "read-only"),
        ("transform", "with_gaps", "NaN or infinity"),
    ],
)
def test_code_that_returns_nonsense_fails_its_own_cells_with_the_cause(key, name, message):
    _, found = in_process(spec([{"learner": "knn", "space": {key: f"{BESIDE}:{name}"}}, {"learner": "knn"}]))
    assert len(found.pop(("knn-k5", "none"))) == 25
    (failure,) = found.values()
    assert isinstance(failure, Failed) and failure.cause.step == f"{key} {BESIDE}:{name}"
    assert message in failure.cause.error


@pytest.mark.slow
def test_an_edited_distance_outdates_its_own_cells_alone(project, client):
    Path("mine.py").write_text("def measure(a, b): return abs(a - b).sum()")
    content = spec({"learner": "knn", "space": {"distance": ["mine:measure", "manhattan", "chebyshev"]}}, "size")
    own, manhattan, chebyshev = sweep.run(content, "cube.zarr", client)["mse"].values.ravel()
    assert own == manhattan != chebyshev
    Path("mine.py").write_text("def measure(a, b): return abs(a - b).max()")
    with pytest.raises(sweep.InputError, match=r"knn-mine\.measure-k5"):
        sweep.run(content, "cube.zarr", client)
    cube = sweep.run(content, "cube.zarr", client, recompute=True)
    assert cube["mse"].values.ravel()[0] == chebyshev and cube["run"].values.ravel().tolist() == [1, 0, 0]


def test_a_label_leaves_out_what_is_absent():
    space = {"transform": "none", "hubness_reduction": ["none", "mp", "nicdm"], "reduction_k": [10, 20]}
    labels = [
        algorithm.label for algorithm in load_spec(spec({"learner": "knn", "filter": "enn", "space": space})).algorithms
    ]
    assert labels == [f"knn-{part}filter_enn-k5" for part in ("", "mp-", "nicdm-", "nicdm_k20-")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"space": "cosine"}, "should be a table"),
        ({"distance": "cosine"}, r'write space = \{ distance = "cosine" \}'),
        ({"space": {"reduction": "mp"}}, "unknown key.*hubness_reduction"),
        ({"space": {"distance": "cosin"}}, "Did you mean 'cosine'"),
        ({"space": {"distance": []}}, "should be a name"),
        ({"space": {"scale": "standard"}}, "zscore"),
        ({"space": {"hubness_reduction": "MP"}}, "not known"),
        ({"space": {"hubness_reduction": "mp", "reduction_k": 5}}, "only these values of hubness_reduction take it"),
        ({"space": {"hubness_reduction": "csls", "reduction_k": 0}}, "a whole number from 1"),
        ({"space": {"transform": "PCA"}}, "Give an import path"),
        ({"space": {"transform": "sklearn.manifold.TSNE"}}, "rows that it never saw"),
        ({"space": BY_PCA | {"transform_params": {"n_component": 2}}}, "Did you mean 'n_components'"),
        ({"space": BY_PCA | {"transform_params": {"n_components": -2}}}, "n_components"),
        (
            {"space": {"distance": "minkowski", "distance_params": {"p": 3}}},
            "`distance` of your own",
        ),
        ({"space": {"distance": "math:sqrt"}}, "takes two arguments"),
    ],
)
def test_a_mistake_is_explained(keys, message):
    with pytest.raises(sweep.InputError, match=message):
        load_spec(spec({"learner": "knn"} | keys))


@pytest.mark.parametrize("name", REDUCTIONS)
def test_the_estimators_predict_as_the_sweep_does_from_inputs_and_from_distances(name):
    space = {"hubness_reduction": name} | ({"reduction_k": 4} if REDUCTIONS[name].parameters else {})
    rows, found = in_process(spec({"learner": "ewcknn", "k": 3, "selector": "regcnn", "space": space}, "size"))
    inputs, y = StandardScaler().fit(X[rows.train]).transform(X), FRAMES["size"]["size"].to_numpy()[rows.train]
    for metric, data in (("euclidean", inputs), ("precomputed", cdist(inputs, inputs[rows.train]))):
        model = estimators.EWCKNNRegressor(
            3, selector="regcnn", metric=metric, hubness_reduction=name, reduction_k=4, random_state=(0, "d", 0, 0)
        )
        model = pickle.loads(pickle.dumps(model.fit(data[rows.train], y)))
        np.testing.assert_allclose(*found.values(), model.predict(data[rows.test]))
        np.testing.assert_allclose(model.predict(data[rows.test[:1]]), model.predict(data[rows.test])[:1])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (estimators.RBFNRegressor(hubness_reduction="csls"), "negative distances"),
        (estimators.RBFNRegressor(hubness_reduction="nicdm", reduction_k=1), "infinite"),
        (estimators.EditedKNNRegressor(hubness_reduction="mutual"), "not allowed"),
        (estimators.EditedKNNRegressor(hubness_reduction="nicdm", reduction_k=80), "needs 81 rows"),
        (estimators.KMeansSampler(hubness_reduction="mp"), "no coordinates"),
    ],
)
def test_an_estimator_explains_what_cannot_combine(model, message):
    with pytest.raises(sweep.InputError, match=message):
        model.fit(X[[0, *range(75)]], np.arange(76.0))


@pytest.mark.parametrize("distance", ["cosine", "correlation"])
def test_a_constant_column_does_not_set_an_unscaled_space_apart_from_its_baseline(distance):
    identity = {"transform": "sklearn.preprocessing.FunctionTransformer"}
    dataset = {"data": FRAMES["kind"].assign(constant=50.0), "scale": "none", "distance": distance}
    algorithms = [{"learner": "knn", "k": 1}, {"learner": "knn", "k": 1, "space": identity}]
    with warnings.catch_warnings(action="ignore"):
        plain, transformed = in_process(spec(algorithms, dataset=dataset))[1].values()
    np.testing.assert_array_equal(plain, transformed)


def test_a_tuned_cell_is_skipped_with_the_reason_of_its_inner_fold():
    space = BY_PCA | {"distance": "braycurtis"}
    (tuned,) = in_process(spec({"learner": "knn", "space": space, "tune": {"k": [1, 3]}}))[1].values()
    assert "braycurtis" in tuned.reason


def test_diagnostics_of_another_k_are_another_stage():
    assert stages.diagnostics(CLEAN_LABELS, 5).key != stages.diagnostics(CLEAN_LABELS, 10).key
