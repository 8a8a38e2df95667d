"""Mergers, against the cube of a single run."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sweep
from sweep.cell_table.loading import load
from sweep.schema import Cause, SkipReason, Status
from sweep.store.matching import match_labels
from tests.store.copying.cubes import (
    KINDS,
    ONE,
    SIZES,
    THREE,
    assert_equal,
    assert_sound,
    manifest_of,
    states,
)
from tests.store.harness import TINY, Sweep, done_cells
from tests.support import files, frames


def with_outcome(run, store, status, text):
    """As if the first block had failed or been skipped, with this text."""
    with run.begun(store) as (writer, (first, *rest)):
        values = {
            path: np.full_like(array, -1 if array.dtype.kind == "i" else np.nan) for path, array in first.values.items()
        }
        values["status"][:] = status
        values["failure" if status == Status.FAILED else "skip_reason"][:] = 0
        tables = (
            {"causes": [Cause("fit", text)]} if status == Status.FAILED else {"skip_reasons": [SkipReason(text, "run")]}
        )
        writer.commit([type(first)(first.cells, values, **tables), *rest])
    return store


def test_a_merger_equals_a_single_run_and_keeps_each_cells_provenance(small_chunks):
    pam = {"learner": "rbfn", "selector": "pam"}
    common = {"ratios": [0.3], "splits": TINY["splits"] | {"repeats": 1}}
    parts = {
        "ann.zarr": {"datasets": [KINDS], "algorithms": [ONE, pam]},
        "bob.zarr": {"datasets": [SIZES, KINDS], "algorithms": [pam]},
        "cy.zarr": {"datasets": [SIZES], "algorithms": [ONE]},
    }
    for store, keys in parts.items():
        keys["algorithms"] = [algorithm | {"selector": "pam"} for algorithm in keys["algorithms"]]
        Sweep(**common, **keys, noise=[{"model": "hubness", "rate": 0.2}]).run(store)
    whole = Sweep(
        **common, **parts["ann.zarr"] | {"datasets": [KINDS, SIZES]}, noise=[{"model": "hubness", "rate": 0.2}]
    )
    whole.run("whole.zarr")
    before = {store: files(store) for store in parts}
    for name in ("kinds.csv", "sizes.csv"):
        Path(name).unlink()

    table = sweep.copy(parts, "all.zarr")
    assert_equal("all.zarr", "whole.zarr")
    assert table[["done", "duplicate"]].values.tolist() == [[2, 0], [1, 1], [1, 0]]
    assert {store: files(store) for store in parts} == before
    cube = sweep.open("all.zarr")
    ann, bob, cy = (manifest_of(store).runs[0] for store in parts)
    assert [cube.attrs["runs"][i] for i in cube["run"].values.ravel()] == [ann, ann, cy, bob]
    assert cube.attrs["runs"][-1]["copy"] == {"sources": list(parts), "where": []}
    assert sweep.predictions("all.zarr").equals(sweep.predictions("whole.zarr"))


@pytest.mark.slow
@pytest.mark.parametrize("consolidated", [False, None])
def test_plain_xarray_reads_a_merger_as_it_reads_a_single_run(consolidated):
    sweep.copy([Sweep(algorithms=[one]).run(f"{one['k']}.zarr") for one in (ONE, THREE)], "all.zarr")
    Sweep(algorithms=[ONE, THREE]).run("whole.zarr")
    found = []
    for store in ("all.zarr", "whole.zarr"):
        with warnings.catch_warnings(action="error"):
            cube, rows = (
                xr.open_zarr(store, group, chunks=None, consolidated=consolidated) for group in (None, "rows")
            )
        lists = rows["prediction"].values[rows["prediction_start"].values[..., None] + np.arange(9)]
        found.append((cube[["status", "accuracy", "hub_share"]].drop_attrs(), lists.tolist(), rows.attrs["classes"]))
    xr.testing.assert_identical(found[0][0], found[1][0])
    assert found[0][1:] == found[1][1:]


def test_a_merger_resumes_and_grows(tiny):
    with Sweep(algorithms=[THREE]).begun("bob.zarr") as (writer, results):
        writer.commit(results[:1])
    table = sweep.copy([tiny.run("ann.zarr"), "bob.zarr"], "all.zarr")
    assert table["pending"].tolist() == [0, 1]
    assert "`sweep resume all.zarr` continues the spec 'sweep' of bob.zarr." in table.attrs["notes"]
    assert manifest_of("all.zarr").runs[-1]["spec"]["algorithms"] == [THREE]
    grown = Sweep(algorithms=[ONE, THREE], splits=TINY["splits"] | {"repeats": 3})
    with grown.begun("all.zarr") as (writer, results):
        assert sum(block.cells.shape[1] for block in results) == 3
        writer.commit(results)
    assert_equal("all.zarr", grown.run("whole.zarr"))


def test_crossings_that_nobody_asked_for_are_not_requested(few_variables):
    noise = [{"model": "none"}]
    Sweep(noise=noise).run("ann.zarr"), Sweep(datasets=[SIZES], algorithms=[THREE], noise=noise).run("bob.zarr")
    sweep.copy(["ann.zarr", "bob.zarr"], "all.zarr")
    assert (sweep.open("all.zarr")["status"] == Status.NOT_REQUESTED).sum() == 4
    assert states("all.zarr") == states("ann.zarr") | states("bob.zarr")


@pytest.mark.slow
def test_the_furthest_state_of_a_cell_is_taken_in_any_order():
    run = Sweep()
    with run.begun("pending.zarr"):
        pass
    with_outcome(run, "skipped.zarr", Status.SKIPPED, "too few rows")
    with_outcome(run, "failed.zarr", Status.FAILED, "ValueError: no")
    ladder = ["pending.zarr", "skipped.zarr", "failed.zarr", run.run("done.zarr")]
    for i in range(3):
        for order in (1, -1):
            sweep.copy(ladder[i : i + 2][::order], store := f"{i}{order}.zarr")
            assert states(store) == states(ladder[i + 1])
    assert manifest_of(store).failures == []


@pytest.mark.slow
def test_causes_and_reasons_stay_with_their_cells():
    stores = [
        with_outcome(Sweep(algorithms=[ONE | {"k": k}]), f"{k}.zarr", status, f"text {k}")
        for k, status in enumerate([Status.FAILED, Status.SKIPPED] * 2, 1)
    ]
    sweep.copy(stores, "all.zarr")
    assert states("all.zarr") == {cell: state for store in stores for cell, state in states(store).items()}
    assert sweep.failures("all.zarr")["error"].tolist() == ["text 1", "text 3"]
    assert_sound("all.zarr")


def test_different_scores_of_one_cell_are_named_and_rounding_is_not(tiny):
    def run_with_gap(store, gap):
        with Sweep().begun(store) as (writer, results):
            results[1].values["accuracy"] += gap
            writer.commit(results)
        return store

    with warnings.catch_warnings(action="error"):
        sweep.copy([tiny.run("ann.zarr"), run_with_gap("rounded.zarr", 1e-13)], "same.zarr")
    expected = r"different scores for 1 cell.* at kinds/r1-f0/1.0/knn-k1/uniform-0.2: accuracy .* in bob.zarr \(kept\)"
    with pytest.warns(sweep.SweepWarning, match=expected):
        sweep.copy([run_with_gap("bob.zarr", -0.1), "ann.zarr"], "all.zarr")
    assert done_cells("all.zarr") == done_cells("bob.zarr") != done_cells("ann.zarr")


def test_a_cell_with_predictions_goes_before_one_without(few_variables):
    bare = Sweep(algorithms=[ONE, THREE], predictions=False).run("bare.zarr")
    sweep.copy([bare, Sweep().run("full.zarr")], "all.zarr")
    assert done_cells("all.zarr") == done_cells(bare) | done_cells("full.zarr")
    both = Sweep(algorithms=[ONE, THREE])
    assert_equal(both.run("all.zarr", recompute=True), both.run("whole.zarr"))
    sweep.copy(bare, "still bare.zarr")
    assert not Path("still bare.zarr/rows").exists()


@pytest.mark.slow
@pytest.mark.parametrize("first_k", [5, 0])
def test_diagnostics_of_another_k_wait_for_a_run(first_k):
    Sweep(datasets=[KINDS | {"hubness_k": first_k}]).run("ann.zarr")
    Sweep(algorithms=[THREE]).run("bob.zarr")
    k, other = (5, "bob") if first_k else (10, "ann")
    with pytest.warns(sweep.SweepWarning, match=f"kinds: the copy has hubness_k = {k}, and {other}.zarr has another"):
        sweep.copy(["ann.zarr", "bob.zarr"], "all.zarr")
    cube = xr.open_zarr("all.zarr", chunks=None).squeeze()
    waiting = [[other == "ann", other == "bob"]] * 2
    assert cube["hub_share"].isnull().values.tolist() == (cube["diagnostics_k"] == -2).values.tolist() == waiting
    both = Sweep(datasets=[KINDS | {"hubness_k": k}], algorithms=[ONE, THREE])
    assert_equal(both.run("all.zarr"), both.run("whole.zarr"))


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_corrected_diagnostics_are_not_dropped_for_outdated_ones(order):
    older = Sweep()
    older.grid.labels["dataset"][0]["revisions"]["diagnostics"] -= 1
    stores = [older.run("old.zarr"), Sweep(algorithms=[THREE]).run("new.zarr")]
    with pytest.warns(sweep.SweepWarning, match="old.zarr has another k, or diagnostics by an older version"):
        sweep.copy(stores[::order], "all.zarr")
    hubs = sweep.open("all.zarr")["hub_share"]
    assert hubs.sel(algorithm="knn-k3").notnull().all() and hubs.sel(algorithm="knn-k1").isnull().all()


def revised(axis, name, revision):
    """A run by a version in which the first label of an axis has another revision."""

    def make():
        run = Sweep(datasets=[KINDS, SIZES])
        run.grid.labels[axis][0]["revisions"][name] = revision
        return run

    return make


def with_other_data():
    frames(46)[0].to_csv("other.csv", index=False)
    return Sweep(datasets=[KINDS | {"path": "other.csv", "name": "kinds"}])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: Sweep(seed=3), "from ann.zarr to bob.zarr, seed and splits: seed was 0 and is now 3"),
        (lambda: Sweep(splits=TINY["splits"] | {"test_size": 0.3}), "test_size was 0.2 and is now 0.3"),
        (with_other_data, r"from ann.zarr to bob.zarr, dataset kinds: its content has changed\n"),
        (
            lambda: Sweep(datasets=[KINDS | {"scale": "none"}]),
            "dataset kinds: scale was 'zscore' and is now 'none'",
        ),
        (
            lambda: Sweep(algorithms=[ONE | {"learner": "hwknn", "name": "knn"}]),
            "ann.zarr to bob.zarr, algorithm knn-k1: .* and is now .*hwknn",
        ),
        (revised("algorithm", "knn", 99), r"algorithm knn-k1: the code of knn has changed \(revision ., now 99"),
        (revised("noise", "uniform", 99), "--where 'noise!=uniform-0.2'"),
        (
            revised("algorithm", "knn for classification", 2),
            r"on datasets for classification, sweep has been corrected, see its changelog \(knn: revision 1, now 2",
        ),
    ],
    ids=["seed", "splits", "data", "scale", "definition", "revision", "noise", "correction"],
)
def test_a_label_that_means_two_things_is_refused(tiny, other, cause):
    stores = [tiny.run("ann.zarr"), other().run("bob.zarr")]
    before = set(Path().iterdir())
    with pytest.raises(sweep.InputError, match=cause):
        sweep.copy(stores, "new/all.zarr")
    assert set(Path().iterdir()) == before


def test_an_object_that_was_edited_is_named_without_its_fingerprint(few_variables):
    def run(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        return Sweep(algorithms=[ONE | {"selector": namespace["pick"]}])

    pick = "N = {}\ndef pick(distances, y): return range(N + {})"
    run(pick.format(3, 0)).run("ann.zarr")
    for i, (source, what) in enumerate(
        [(pick.format(3, 1), "the definition of pick"), (pick.format(4, 0), "`N` in pick")]
    ):
        with pytest.raises(sweep.InputError, match=f"from ann.zarr to {i}.zarr, .*{what} has changed"):
            sweep.copy(["ann.zarr", run(source).run(f"{i}.zarr")], "all.zarr")
        match = match_labels(manifest_of("ann.zarr"), run(source).grid, np.ones((1, 2, 1, 1, 1), bool))
        conflict = " ".join(map(str, match.changes))
        assert f"{what} has changed" in conflict and "#" not in conflict and "code" not in conflict


def test_a_spec_with_an_edited_object_chooses_cells_only_with_keep_results(few_variables):
    def keys(n):
        namespace = {"__name__": "__main__"}
        exec(f"def pick(distances, y): return range({n})", namespace)
        return {"algorithms": [ONE | {"selector": namespace["pick"]}]}

    store = Sweep(**keys(3)).run("ann.zarr")
    with pytest.raises(sweep.InputError, match="the definition of pick has changed"):
        sweep.copy(store, "copy.zarr", spec=TINY | keys(4))
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        sweep.copy(store, "copy.zarr", spec=TINY | keys(4), keep_results=True)
    assert done_cells("copy.zarr") == done_cells(store)


def test_a_conflict_can_be_left_out(few_variables):
    Sweep(algorithms=[ONE | {"name": "mine"}, ONE | {"k": 2}]).run("ann.zarr")
    Sweep(algorithms=[ONE | {"learner": "hwknn", "name": "mine"}, THREE]).run("bob.zarr")
    sweep.copy(["ann.zarr", "bob.zarr"], "all.zarr", "algorithm!=mine-k1")
    assert_equal("all.zarr", Sweep(algorithms=[ONE | {"k": 2}, THREE]).run("whole.zarr"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_correction_for_a_task_that_only_one_source_has_is_no_conflict(tiny, order):
    corrected = revised("algorithm", "knn for regression", 2)()
    sweep.copy([tiny.run("ann.zarr"), corrected.run("bob.zarr")][::order], "all.zarr")
    assert_equal("all.zarr", "bob.zarr")


def test_ready_made_folds_are_joined_and_compared_one_by_one(few_variables):
    def folds(folder, numbers, shift=0):
        Path(folder).mkdir()
        table = frames()[0]
        for n in numbers:
            test = table.index % 3 == (n + (shift if n > 1 else 0)) % 3
            table[~test].to_csv(f"{folder}/toy-3-{n}tra.dat", index=False)
            table[test].to_csv(f"{folder}/toy-3-{n}tst.dat", index=False)
        return {
            "name": "folds",
            "path": f"{folder}/toy-3-*tra.dat",
            "format": "csv",
            "target": "kind",
        }

    given = {"splits": {"kind": "given"}}
    few, all_folds, other = folds("few", [1]), folds("all", [1, 2]), folds("other", [1, 2], shift=1)
    Sweep(**given, datasets=[few, all_folds | {"name": "more"}]).run("ann.zarr")
    Sweep(**given, datasets=[all_folds], algorithms=[THREE]).run("bob.zarr")
    sweep.copy(["ann.zarr", "bob.zarr"], "all.zarr")
    assert [state[0] for state in states("ann.zarr").values()].count(Status.SKIPPED) == 1
    assert sweep.status("all.zarr")[["pending", "skipped"]].sum().tolist() == [1, 0]
    whole = Sweep(**given, datasets=[all_folds, all_folds | {"name": "more"}], algorithms=[ONE, THREE])
    assert_equal(whole.run("all.zarr"), whole.run("whole.zarr"))
    with pytest.raises(sweep.InputError, match=r"dataset folds: the files of r0-f1 have changed"):
        sweep.copy(["bob.zarr", Sweep(**given, datasets=[other]).run("cy.zarr")], "none.zarr")


def test_cubes_that_grew_from_one_share_its_runs_and_bring_their_titles(tiny):
    shutil.copytree(tiny.run("ann.zarr"), "bob.zarr")
    bob = Sweep(algorithms=[THREE], titles={"knn-k3": "3-NN"})
    bob.entry["name"] = "bob"
    sweep.copy(["ann.zarr", bob.run("bob.zarr")], "all.zarr")
    assert manifest_of("all.zarr").runs[:-1] == manifest_of("bob.zarr").runs
    assert manifest_of("all.zarr").runs[-1]["name"] == "bob"
    assert load("all.zarr").titles["knn-k3"] == "3-NN"


def test_the_titles_of_specs_with_one_name_and_folder_survive_until_a_run_replaces_them(few_variables):
    def titles(store):
        return load(store).titles

    Sweep(titles={"knn-k1": "1-NN"}).run("ann.zarr")
    Sweep(algorithms=[THREE], titles={"knn-k3": "3-NN"}).run("bob.zarr")
    sweep.copy(["ann.zarr", "bob.zarr"], "all.zarr")
    sweep.copy("all.zarr", "less.zarr", spec=TINY | {"algorithms": [ONE, THREE]})
    assert titles("all.zarr") == titles("less.zarr") == {"knn-k1": "1-NN", "knn-k3": "3-NN"}
    Sweep(algorithms=[ONE, THREE], titles={"knn-k3": "three"}).run("less.zarr")
    assert titles("less.zarr") == {"knn-k1": "1-NN", "knn-k3": "three"}
