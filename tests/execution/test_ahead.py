"""Workers search a dataset once for all its splits, and the cube is the same."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from scipy.sparse import csr_array

import sweep
from sweep.clusters.resources import Pool
from sweep.grid import Grid
from sweep.methods.candidates import SplitCandidates
from sweep.spec.load import load_spec
from sweep.trial import ahead
from sweep.trial.block import Design, SplitRows
from tests.execution.test_blocks import LOOPBACK
from tests.support import assert_same, until

KNN, FOLDS = {"learner": "knn"}, {"kind": "kfold", "folds": 3, "repeats": 1}
HOLDOUT = {"repeats": 1, "test_size": 0.5}


def spec(n, width, algorithms=(KNN,), splits=FOLDS, **keys):
    values = np.random.default_rng(0).normal(size=(n, width + 1))
    dataset = {"name": "d", "data": (values[:, 1:].round(1), values[:, 0]), **keys}
    return {"datasets": [dataset], "splits": splits, "algorithms": list(algorithms)}


def planned(content, n_workers=2):
    grid = Grid.of(load_spec(content))
    return ahead.planned(grid.datasets[0], Design.of(grid.spec), grid.spec.splits, grid.applies[0, 0], n_workers)


def test_a_search_is_shared_only_where_that_saves_time():
    (search,) = planned(spec(20_000, 30, splits=FOLDS | {"folds": 10}))
    assert (search.n_parts, search.pairs.size) == (2, 20_000**2 / 2)
    (search,) = planned(spec(40_000, 30, splits=HOLDOUT), 8)  # or the others would idle
    assert (search.n_parts, search.pairs.size) == (8, 20_000**2)
    assert planned(spec(40_000, 30, splits=HOLDOUT), 1) == planned(spec(20_000, 4)) == planned(spec(500, 30)) == []


@pytest.mark.parametrize(
    ("algorithm", "hubness_k", "among_training_rows"),
    [(KNN, 0, False), (KNN, 5, True), (KNN | {"tune": {"k": [1, 2]}}, 0, True), ({"learner": "rbfn"}, 0, True)],
)
def test_series_are_warped_only_for_pairs_that_a_cell_reads(algorithm, hubness_k, among_training_rows):
    content = spec(200, 6, [algorithm], HOLDOUT, distance="dtw", hubness_k=hubness_k)
    (work,) = planned(content)
    matrix = ahead.done_here(Grid.of(load_spec(content)).datasets[0], [work]).matrix
    test, train, _ = work.pairs
    assert np.isnan(matrix[np.ix_(test, test)]).all() and not np.isnan(matrix[np.ix_(test, train)]).any()
    assert (np.isnan(matrix[np.ix_(train, train)]) != among_training_rows).all()


def counts(n, width, sparse=False, **keys):
    """With many ties and copies."""
    rng = np.random.default_rng(0)
    inputs = rng.poisson(3 / width, (n, width)).astype(float)
    dataset = {"name": "d", "data": (csr_array(inputs) if sparse else inputs, rng.normal(size=n))}
    return spec(n, 1, splits=HOLDOUT) | {"datasets": [dataset | {"scale": "none", "duplicates": "keep"} | keys]}


def test_a_search_that_splits_cannot_share_is_cut_while_workers_would_idle():
    slow = counts(9000, 6, distance="jensenshannon")
    assert [(cut.n_parts, set(cut.depths)) for n in (2, 4) for cut in planned(slow, n)] == [
        (2, {"test"}),  # two parts of a graph would take as long as the whole
        (4, {"test", "train"}),
    ]
    assert planned(slow, 1) == planned(slow | {"splits": FOLDS}, 4) == []
    assert [cut.n_parts for cut in planned(slow | {"splits": FOLDS}, 6)] == [2, 2, 2]


@pytest.mark.parametrize(
    "keys", [{"sparse": True}, {"sparse": True, "distance": "cosine"}, {"distance": "braycurtis"}, {"distance": "heom"}]
)
def test_a_cut_search_finds_the_very_neighbours(keys, small_searches_are_shared, monkeypatch):
    content = counts(1500, 300 if "sparse" in keys else 12, **keys)
    grid, (work,) = Grid.of(load_spec(content)), planned(content, 3)
    assert (type(work), work.n_parts, len(work.depths)) == (ahead.CutSearch, 3, 2)

    def neighbours(data):
        space = SplitRows.of(data, work.splitter, work.split).split_data().space(None, None, None, None)
        everyone = np.arange(space.n_train)
        return [*space.graph(everyone, work.depths["train"]), *space.test_neighbours(everyone, 2)]

    whole, supplied = neighbours(grid.datasets[0]), ahead.done_here(grid.datasets[0], [work])
    monkeypatch.setattr("sweep.methods.space._Searched", None)  # so nothing is searched again
    np.testing.assert_equal(neighbours(supplied), whole)


@pytest.fixture(scope="module")
def content():
    in_cosine = KNN | {"space": {"distance": "cosine", "hubness_reduction": ["none", "nicdm"]}}
    others = [{"learner": "ewknn", "tune": {"k": [3, 9]}}, KNN | {"filter": "regenn"}]
    return spec(1200, 8, [in_cosine, *others]) | {"noise": [{"model": "hubness", "rate": 0.2}]}


@pytest.fixture(scope="module")
def alone(content, client, tmp_path_factory):
    store = tmp_path_factory.mktemp("alone") / "cube.zarr"
    assert (sweep.run(content, store, client)["status"] == 1).all()
    return store


@pytest.fixture
def small_searches_are_shared(monkeypatch):
    monkeypatch.setattr(ahead, "_LEAST_ROWS_PER_PART", 300)
    monkeypatch.setattr(ahead, "_LEAST_SECONDS_SAVED", -np.inf)


@pytest.fixture
def cluster(small_searches_are_shared):
    """Its workers are threads, so that a test can watch what they compute."""
    with (
        LocalCluster(n_workers=2, processes=False, memory_limit="10GB", **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield cluster, client


@pytest.mark.slow
@pytest.mark.parametrize("fails", [False, True])
def test_blocks_use_the_search_or_do_without(content, alone, cluster, monkeypatch, tmp_path, fails):
    served, nearest = [], SplitCandidates.nearest
    monkeypatch.setattr(SplitCandidates, "nearest", lambda *given: served.append(1) or nearest(*given))
    if fails:
        monkeypatch.setattr(ahead.Search, "_part", lambda *_: np.ones(2**58))
    sweep.run(content, tmp_path / "cube.zarr", cluster[1])
    assert bool(served) != fails
    assert_same(tmp_path / "cube.zarr", alone)
    until(lambda: not cluster[0].scheduler.tasks)


@pytest.mark.slow
def test_local_workers_hand_the_search_to_their_child_processes(content, alone, small_searches_are_shared, tmp_path):
    sweep.run(content | {"timeout": 100}, tmp_path / "cube.zarr", workers=2)
    assert_same(tmp_path / "cube.zarr", alone)


@pytest.mark.slow
def test_a_search_outlives_a_worker(content, alone, cluster, monkeypatch, tmp_path):
    part, held, release = ahead.Search._part, [], tmp_path / "release"

    def holding(*arguments):
        held.append(get_worker().name)
        until(release.exists)
        return part(*arguments)

    monkeypatch.setattr(ahead.Search, "_part", holding)
    (cluster, client), store = cluster, tmp_path / "cube.zarr"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sweep.run, content, store, client)
        try:
            cluster.sync(cluster.workers[until(lambda: held)[0]].close, executor_wait=False)
        finally:
            release.touch()
        running.result()
    assert_same(store, alone)


@pytest.mark.slow
def test_a_cut_search_gives_the_same_cube(small_searches_are_shared, tmp_path):
    noise = [{"model": "none"}, {"model": "attribute", "rate": 0.2}]
    others = {"algorithms": [KNN, KNN | {"filter": "regenn"}], "noise": noise}
    content = counts(1500, 300, sparse=True) | others
    assert [type(work) for work in planned(content)] == [ahead.CutSearch]
    for workers in (1, 2):
        sweep.run(content, tmp_path / f"{workers}.zarr", workers=workers)
    assert_same(tmp_path / "1.zarr", tmp_path / "2.zarr")


@pytest.mark.slow
@pytest.mark.parametrize(("room", "expected"), [(1e12, [0, 0, 1, 1]), (1, [])])
def test_a_search_is_cut_only_if_each_worker_has_room(room, expected, cluster, monkeypatch, tmp_path):
    numbers, nearest = [], ahead.CutSearch._nearest
    monkeypatch.setattr(ahead.CutSearch, "_nearest", lambda *given: numbers.append(given[-1]) or nearest(*given))
    monkeypatch.setattr(Pool, "of_worker", lambda address, n, limit: Pool(frozenset([address]), n, 1e12, room))
    cube = sweep.run(counts(1500, 12, distance="braycurtis"), tmp_path / "cube.zarr", cluster[1])
    assert (cube["status"] == 1).all() and sorted(numbers) == expected
