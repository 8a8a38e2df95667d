"""A change of code is refused with both ways on. Once it is accepted, the tables that span it say so."""

import shutil
from pathlib import Path

import pytest

import sweep
from sweep.chain import settings
from sweep.methods.method import Correction
from tests.reporting.conftest import blocks_of
from tests.store.harness import TINY, done_cells
from tests.support import frames

pytestmark = pytest.mark.usefixtures("project")

BOTH_TASKS = [*TINY["datasets"], {"path": "sizes.csv", "target": "size"}]
SPANS = "span a change that --keep-results accepted"


def study(repeats, **keys):
    algorithms = [{"learner": "knn", "k": [1, 3]}]
    splits = TINY["splits"] | {"repeats": repeats}
    return {"datasets": BOTH_TASKS, "splits": splits, "algorithms": algorithms} | keys


def correct(monkeypatch, task=None):
    fix = Correction(task, 2, "votes are counted anew", "votes")
    before = settings.Algorithm.corrections.fget
    monkeypatch.setattr(settings.Algorithm, "corrections", property(lambda self: before(self) | {fix.key(): fix}))


def says_so(store, **where):
    return any(SPANS in note for note in sweep.query(store, where=where).attrs["notes"])


@pytest.mark.parametrize(("task", "n_cells"), [(None, 8), ("regression", 4)])
def test_a_correction_is_refused_with_both_ways_on_and_can_be_kept(client, monkeypatch, task, n_cells):
    sweep.run(study(2), "cube.zarr", client)
    before = done_cells("cube.zarr")
    correct(monkeypatch, task)
    expected = rf"(?s)algorithm knn-k1, knn-k3: .*votes are counted anew \({n_cells} cells\).*--recompute.*--keep-res"
    with pytest.raises(sweep.InputError, match=expected):
        sweep.run(study(3), "cube.zarr", client)

    cube = sweep.run(study(3), "cube.zarr", client, keep_results=True)
    assert before.items() < done_cells("cube.zarr").items()
    assert cube["run"].squeeze().values.tolist() == [[[0, 0], [0, 0], [1, 1]]] * 2
    assert says_so("cube.zarr") and says_so("cube.zarr", dataset="kinds") == (task is None)
    assert not says_so("cube.zarr", split="r2-f0") and not says_so("cube.zarr", split="r0-f0")
    assert len(sweep.resume("cube.zarr", client).attrs["runs"]) == 2  # accepted once and for all
    sweep.copy("cube.zarr", "copy.zarr", {"algorithm": "knn-k3"})
    assert says_so("copy.zarr")


def test_the_report_and_tables_across_ratios_say_so(client, monkeypatch):
    sweep.run(study(2), "cube.zarr", client)
    correct(monkeypatch)
    sweep.run(study(3), "cube.zarr", client, keep_results=True)
    compared = sweep.compare("cube.zarr", reference="knn-k1")
    assert any(SPANS in note for note in compared.attrs["notes"])
    sweep.report("cube.zarr", "report")
    assert SPANS in " ".join(blocks_of(Path("report/index.html").read_text())[0]["cautions"])


def test_other_data_or_seeds_are_never_kept(client, monkeypatch):
    sweep.run(study(2), "cube.zarr", client)
    with pytest.raises(sweep.InputError, match=r"seed was 0 and is now 1 \(8 cells\)"):
        sweep.run(study(2, seed=1), "cube.zarr", client, keep_results=True)
    frames(50)[1].to_csv("sizes.csv", index=False)
    correct(monkeypatch)
    with pytest.raises(sweep.InputError, match=r"(?s)sizes: its content has changed \(4 cells\).*4 affected cells"):
        sweep.run(study(2), "cube.zarr", client, keep_results=True)
    cube = sweep.run(study(2), "cube.zarr", client, keep_results=True, recompute=True)
    assert cube["run"].squeeze().values.tolist() == [[[0, 0]] * 2, [[1, 1]] * 2]


@pytest.mark.parametrize("order", [1, -1])
def test_cubes_of_two_versions_are_merged_only_on_request(client, monkeypatch, order):
    sweep.run(study(2, datasets=BOTH_TASKS[:1]), "old.zarr", client)
    correct(monkeypatch)
    sweep.run(study(2, datasets=BOTH_TASKS[1:]), "new.zarr", client)
    stores = ["old.zarr", "new.zarr"][::order]
    with pytest.raises(sweep.InputError, match="add --keep-results"):
        sweep.copy(stores, "all.zarr")
    sweep.copy(stores, "all.zarr", keep_results=True)
    assert done_cells("all.zarr") == done_cells("old.zarr") | done_cells("new.zarr")
    assert says_so("all.zarr") and not says_so("all.zarr", dataset="sizes")
    sweep.run(study(2), "all.zarr", client)  # the copy has the later revision

    shutil.rmtree("new.zarr")
    sweep.run(study(2, seed=1), "new.zarr", client)
    with pytest.raises(sweep.InputError, match="seed was"):
        sweep.copy(stores, "seeds.zarr", keep_results=True)
