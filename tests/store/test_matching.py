"""Two cubes are matched from their root documents alone."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from sweep.store.manifest import read_manifest
from sweep.store.matching import match_labels
from sweep.store.storage import Storage
from tests.store.harness import TINY, Sweep
from tests.support import frames

pytestmark = pytest.mark.usefixtures("project", "few_variables")

BOTH_TASKS = [*TINY["datasets"], {"path": "sizes.csv", "target": "size"}]


def manifest_of(**keys):
    """Of a cube whose run has begun."""
    with Sweep(**keys).begun("cube.zarr"):
        manifest = read_manifest(Storage("cube.zarr"))
    shutil.rmtree("cube.zarr")
    return manifest


def match(old, new, **options):
    return match_labels(old, new, np.ones(old.shape, bool), **options)


def knn(*ks):
    return [{"learner": "knn", "k": list(ks)}]


def test_two_cubes_are_joined_without_their_data_files():
    ours, theirs = manifest_of(algorithms=knn(1, 3)), manifest_of(algorithms=knn(7, 1), datasets=BOTH_TASKS[::-1])
    for path in Path().glob("*.csv"):
        path.unlink()
    found = match(ours, theirs)
    assert [label["label"] for label in found.labels["algorithm"]] == ["knn-k1", "knn-k3", "knn-k7"]
    assert [label["label"] for label in found.labels["dataset"]] == ["kinds", "sizes"]
    assert [axis.tolist() for axis in found.positions] == [[1, 0], [0, 1], [0], [2, 0], [0]]
    assert not found.changes and not found.outdated.any()


def test_a_label_with_two_meanings_outdates_its_cells_and_conflicts_if_any_is_held():
    ours = manifest_of(datasets=BOTH_TASKS)
    frames(50)[1].to_csv("sizes.csv", index=False)
    theirs = manifest_of(datasets=BOTH_TASKS)
    found = match(ours, theirs)
    assert list(map(str, found.changes)) == ["dataset sizes: its content has changed"]
    assert found.outdated[1].all() and not found.outdated[0].any()
    without_results = match_labels(ours, theirs, held=~found.outdated)
    assert not without_results.changes and (without_results.outdated == found.outdated).all()


def test_another_seed_outdates_every_cell():
    found = match(manifest_of(), manifest_of(seed=1))
    assert list(map(str, found.changes)) == ["seed and splits: seed was 0 and is now 1"] and found.outdated.all()


def test_a_correction_outdates_the_cells_of_its_task_whichever_cube_has_it():
    plain, corrected = (manifest_of(datasets=BOTH_TASKS, algorithms=knn(1, 3)) for _ in range(2))
    corrected.labels["algorithm"][1]["revisions"]["knn for regression"] = 2
    expected = np.zeros(plain.shape, bool)
    expected[1, :, :, 1] = True
    start = "algorithm knn-k3: on datasets for regression, "
    for old, new, change in ((plain, corrected, "1, now 2"), (corrected, plain, "2, now 1")):
        found = match(old, new)
        assert list(map(str, found.changes)) == [
            f"{start}sweep has been corrected, see its changelog (knn: revision {change})"
        ]
        assert (found.outdated == expected).all()
    explained = match(plain, corrected, reasons={"knn for regression": "ties differ"})
    assert list(map(str, explained.changes)) == [f"{start}ties differ"]
    assert not match(corrected, corrected).outdated.any()
