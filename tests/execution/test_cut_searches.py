"""Few large blocks share their neighbour searches out among the workers, and the cube is the same."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import sweep
from sweep.execution import blocks, dispatch
from sweep.methods.space import Space
from tests.execution.test_blocks import LOOPBACK, NOISE, jobs, spec
from tests.support import assert_same, until

LEARNERS = {"learner": ["knn", "ewknn"], "k": [1, 15]}
HUBNESS = [{"model": "none"}, {"model": "hubness", "rate": 0.2}]


def cuts(content, n_workers=2):
    found = {search for job in jobs(content, n_workers) for search in job.searches}
    return sorted((search.from_test, search.depth, search.n_parts) for search in found)


def test_searches_are_cut_only_where_workers_would_idle():
    content = spec(100_000, LEARNERS, noise=NOISE)
    assert cuts(content) == [(False, 15, 4), (True, 16, 2)]
    assert cuts(content, 4) == [(False, 15, 16), (True, 16, 4)]
    assert cuts(content, 1) == cuts(spec(100_000, LEARNERS, repeats=10)) == cuts(spec(3000, LEARNERS)) == []
    assert len(cuts(spec(100_000, LEARNERS, repeats=3))) == 6


def test_the_pieces_of_a_block_share_one_search():
    content = spec(100_000, {"learner": "knn", "selector": "pam"}, ratios=[0.2, 0.25])
    found = jobs(content)
    assert len(found) == 2 and found[0].searches == found[1].searches != ()


@pytest.fixture
def small_searches_are_cut(monkeypatch):
    monkeypatch.setattr(blocks, "LEAST_SECONDS", 0)
    monkeypatch.setattr(blocks, "_LEAST_PART_SECONDS", 1e-9)
    monkeypatch.setattr("sweep.execution.blocks._MOST_IDLE", -1)


@pytest.fixture(scope="module")
def content():
    in_cosine = {"learner": "knn", "space": {"distance": "cosine", "hubness_reduction": ["none", "nicdm"]}}
    tuned = {"learner": "ecknn", "tune": {"k": [3, 30]}}
    content = spec(900, LEARNERS, noise=HUBNESS)
    content["datasets"][0]["data"][["a", "b"]] = content["datasets"][0]["data"][["a", "b"]].round(1)  # with ties
    return content | {"algorithms": [LEARNERS, in_cosine, tuned]}


@pytest.fixture(scope="module")
def whole(content, client, tmp_path_factory):
    store = tmp_path_factory.mktemp("whole") / "cube.zarr"
    assert (sweep.run(content, store, client)["status"] == 1).all()
    return store


@pytest.fixture
def cluster(small_searches_are_cut):
    """Its workers are threads, so that a test can watch what they compute."""
    with (
        LocalCluster(n_workers=2, processes=False, memory_limit="10GB", **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        yield cluster, client


@pytest.fixture
def graphs(monkeypatch):
    """The number of rows in each Euclidean or cosine graph that is searched."""
    sizes, graph = [], Space.graph

    def noting(space, among, k):
        if not space.points.magnitude and space.n_train == 810:
            sizes.append(len(among))
        return graph(space, among, k)

    monkeypatch.setattr(Space, "graph", noting)
    return sizes


@pytest.mark.slow
def test_no_block_repeats_a_search_that_was_cut(content, whole, cluster, graphs, tmp_path):
    sweep.run(content, tmp_path / "cube.zarr", cluster[1])
    assert graphs.count(405) == 4
    assert graphs.count(810) <= 1  # that of the reduced space
    assert_same(tmp_path / "cube.zarr", whole)
    until(lambda: not cluster[0].scheduler.tasks)


@pytest.mark.slow
def test_local_workers_hand_the_search_to_their_child_processes(content, whole, small_searches_are_cut, tmp_path):
    sweep.run(content | {"timeout": 100}, tmp_path / "cube.zarr", workers=2)
    assert_same(tmp_path / "cube.zarr", whole)


@pytest.mark.slow
def test_a_search_outlives_a_worker_and_goes_on_with_a_new_one(content, whole, cluster, monkeypatch, tmp_path):
    across, held, release = Space.across, [], tmp_path / "release"

    def holding(space, *arguments):
        held.append(get_worker().name)
        until(release.exists)
        return across(space, *arguments)

    monkeypatch.setattr(Space, "across", holding)
    (cluster, client), store = cluster, tmp_path / "cube.zarr"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sweep.run, content, store, client)
        try:
            victim = cluster.workers[until(lambda: held)[0]]
            cluster.sync(victim.close, executor_wait=False)
            cluster.scale(3)
            until(lambda: 2 in held)
        finally:
            release.touch()
        running.result()
    assert_same(store, whole)


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["a part fails", "no room"])
def test_a_block_searches_by_itself_if_it_must(content, whole, cluster, graphs, monkeypatch, tmp_path, trouble):
    if trouble == "no room":
        monkeypatch.setattr(dispatch, "held_bytes", lambda search: 1e12)
    else:
        monkeypatch.setattr(Space, "across", lambda *_: np.ones(2**58))
    sweep.run(content, tmp_path / "cube.zarr", cluster[1])
    assert graphs.count(810) >= 2 and (405 in graphs) == (trouble == "a part fails")
    assert_same(tmp_path / "cube.zarr", whole)
