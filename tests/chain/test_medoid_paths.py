"""The chain gives PAM and SPAM a matrix or a graph by size, and no result shows which."""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from sweep import estimators, kernels
from sweep.arrays import SparseRows
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.selectors import medoid_distances, pam
from sweep.methods.space import Space
from sweep.spec.load import load_spec
from sweep.trial.outcomes import Skipped
from tests.chain.test_spaces import BY_PCA, NOISY, X, in_process, spec

BOTH = {"learner": "knn", "k": 1, "selector": ["pam", "spam"]}


@contextmanager
def short_lists():
    """At any size, and so short that many rows outrun them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(medoid_distances, "MOST_ROWS_FOR_A_MATRIX", 0)
        patch.setattr(medoid_distances, "_CLUSTERS_IN_A_LIST", 2)
        patch.setattr(medoid_distances, "_LEAST_DEPTH", 1)
        patch.setattr("sweep.methods.space._SMALL", 0)
        yield patch


def assert_same_either_way(content):
    expected, searches = in_process(content)[1], []
    with short_lists() as patch:
        listed = medoid_distances.listed
        patch.setattr(medoid_distances, "listed", lambda *given: searches.append(1) or listed(*given))
        found = in_process(content)[1]
    assert searches and found.keys() == expected.keys()
    for cell, result in expected.items():
        assert found[cell] == result if isinstance(result, Skipped) else np.array_equal(found[cell], result), cell
    return expected


@pytest.mark.parametrize("name", VECTOR_DISTANCES)
def test_every_distance(name):
    rng = np.random.default_rng(0)
    inputs, y = rng.poisson(0.7, (120, 7)) * rng.uniform(1, 2, 7), rng.normal(size=120)
    inputs = np.sign(inputs) if VECTOR_DISTANCES[name].takes == "bits" else inputs
    matrix, start = Space(inputs, inputs[:0], name).train, np.arange(25)
    forms = [inputs, SparseRows.of(csr_array(inputs))] if VECTOR_DISTANCES[name].embed_sparse else [inputs]
    for form in forms:
        with short_lists():
            space = Space(form, inputs[:0], name)
            graph = space.graph(space.rows, 10)
        medoids = kernels.pam_swap(medoid_distances.listed(space, graph), start)
        assert np.array_equal(medoids, kernels.pam_swap(matrix, start))
        supervised = kernels.spam_swap(medoid_distances.listed(space, graph), y, start)
        assert np.array_equal(supervised, kernels.spam_swap(matrix, y, start))
        assert not space._matrices


@pytest.mark.parametrize(
    "setting",
    [
        {"space": {"hubness_reduction": ["mp", "mp_gaussian", "local_scaling", "nicdm"]}},
        {"space": BY_PCA | {"distance": "manhattan"}},
        {"filter": "sample", "filter_params": {"share": [0.04, 0.3, 0.7]}},
        {"k": None, "tune": {"k": [1, 3]}},
        {"learner": "rbfn", "k": None},
    ],
    ids=["reductions", "transform", "filters", "tuning", "rbfn"],
)
def test_cells_are_the_same_either_way(setting):
    algorithms = {key: value for key, value in (BOTH | setting).items() if value is not None}
    results = assert_same_either_way(spec(algorithms, "size", ratios=0.2, noise=NOISY))
    assert all(isinstance(result, np.ndarray) for result in results.values())


def test_infinite_reduced_distances_skip_the_same_cells():
    frame = pd.DataFrame(np.concatenate([X, np.tile(X[:1], (12, 1))])).add_prefix("x").assign(size=np.arange(87.0))
    algorithms = BOTH | {"space": {"hubness_reduction": ["nicdm", "local_scaling"], "reduction_k": 3}}
    results = assert_same_either_way(spec(algorithms, "size", {"data": frame, "duplicates": "keep"}, ratios=0.2))
    assert {label for (label, _), result in results.items() if isinstance(result, Skipped)} == {
        label for label, _ in results if "nicdm" in label
    }


@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_estimators_select_the_same_rows(metric):
    given, y = cdist(X, X) if metric == "precomputed" else X, np.arange(len(X)) % 3

    def selected():
        model = estimators.EditedKNNClassifier(selector="spam", ratio=0.2, metric=metric, random_state=0)
        return model.fit(given, y).prototype_indices_

    expected = selected()
    with short_lists():
        assert np.array_equal(selected(), expected)


def test_one_search_serves_all_ratios_both_selectors_and_the_noise():
    calls, graph = Counter(), Space.graph
    with short_lists() as patch:
        patch.setattr(Space, "graph", lambda space, among, k: calls.update([k]) or graph(space, among, k))
        patch.setattr(Space, "_matrix", lambda space, side: calls.update([side]))
        results = in_process(spec(BOTH, ratios=[0.1, 0.2, 0.5], noise=NOISY))[1]
    assert calls == {21: 1} and all(isinstance(result, np.ndarray) for result in results.values())


@pytest.mark.parametrize(
    ("n", "ratio", "start", "has_matrix"),
    [
        (500, 0.5, "pam", True),
        (10_000, 0.01, "pam", True),
        (10_000, 0.2, "pam", False),
        (100_000, 0.05, "pam", False),
        (100_000, 0.0001, "pam", False),
        (100_000, 0.2, "build", True),
    ],
)
def test_the_path_follows_size_and_ratio(n, ratio, start, has_matrix):
    content = spec({"learner": "knn", "selector": "spam", "selector_params": {"start": start}}, ratios=ratio)
    lineage = stages.selection(load_spec(content).algorithms[0], CLEAN_LABELS, ratio, n).lineage
    kinds = {type(stage) for stage in lineage}
    assert (stages.MatrixStage in kinds, stages.SearchStage in kinds) == (has_matrix, not has_matrix)


def with_copies(rng, n):
    """Whole numbers tie. The copies are even, or skewed, or mostly of one row."""
    n_distinct = rng.integers(1, n)
    distinct = rng.integers(-3, 4, (n_distinct, 3)) if rng.random() < 0.5 else rng.normal(size=(n_distinct, 3))
    chances = rng.choice([np.ones(n_distinct), 1 / np.arange(1, n_distinct + 1), 1 + n * np.eye(n_distinct)[0]])
    return distinct[rng.choice(n_distinct, n, p=chances / chances.sum())].astype(float)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_pam_makes_the_same_swaps_among_the_distinct_rows(metric, monkeypatch):
    rng, among_copies, taken = np.random.default_rng(0), pam._among_copies, []
    monkeypatch.setattr(pam, "_among_copies", lambda *given: taken.append(among_copies(*given)) or taken[-1])
    for seed in range(40):
        inputs = with_copies(rng, 150)
        sampler = estimators.PAMSampler(ratio=rng.choice([0.02, 0.1, 0.3, 0.7]), metric=metric, random_state=seed)
        expected = sampler.fit(inputs, np.zeros(150)).prototype_indices_
        with short_lists():
            assert np.array_equal(sampler.fit(inputs, np.zeros(150)).prototype_indices_, expected), seed
    assert sum(medoids is not None for medoids in taken) > 10


def test_pam_measures_few_pairs_among_many_copies(monkeypatch):
    inputs, pairs, distances = np.random.default_rng(0).normal(size=(4000, 5)), [], Space.distances
    inputs[::2] = 0
    monkeypatch.setattr(
        Space,
        "distances",
        lambda space, *given: pairs.append(len(given[0]) * len(given[1])) or distances(space, *given),
    )
    assert len(estimators.PAMSampler(ratio=0.1, random_state=0).fit(inputs, np.zeros(4000)).prototype_indices_) == 400
    assert sum(pairs) < 4000**2 / 10
