"""Running a changed spec into a cube that exists."""

from dataclasses import replace
from pathlib import Path

import pytest

import sweep
from sweep.methods.selectors import SELECTORS
from tests.support import assert_same, files, frames

KINDS = '{ path = "kinds.csv", target = "kind" }'
RECOMPUTE = {"recompute": True}


def redone(cube):
    return cube["run"] > 0


@pytest.mark.parametrize(
    "part",
    [
        {"datasets": KINDS},
        {"ratios": "1.0"},
        {"algorithms": '{ learner = "rbfn", selector = "spam" }'},
        {"noise": '{ model = "hubness", rate = 0.2 }'},
    ],
    ids=lambda part: next(iter(part)),
)
def test_growing_an_axis_computes_only_the_new_cells(run, reference, part):
    small = run(**part)
    grown = run()
    old = grown.sel({axis: small[axis] for axis in small.dims})
    assert (
        old[["run", "time_own", "mse"]]
        .reset_coords(drop=True)
        .equals(small[["run", "time_own", "mse"]].reset_coords(drop=True))
    )
    assert_same("cube.zarr", reference)


def test_more_repeats_keep_the_earlier_ones(cube, run, reference):
    grown = run(splits='{ kind = "kfold", folds = 3, repeats = 2 }')
    assert (redone(grown) == ((grown["repeat"] == 1) & (grown["status"] == 1))).all()
    assert_same(reference, cube, whole=False)


def test_a_smaller_spec_deletes_nothing_and_new_crossings_are_not_requested(cube, run, reference):
    grown = run(datasets=KINDS, ratios="0.5", noise='{ model = "none" }')
    assert_same(reference, cube, whole=False)
    assert (grown["status"].sel(ratio=0.5, dataset="sizes") == 4).all()
    assert redone(grown).sum() == 12


def test_a_run_with_nothing_to_do_writes_nothing(run):
    run()
    before = files("cube.zarr")
    run()
    assert files("cube.zarr") == before


def test_moving_a_file_or_changing_its_line_ends_is_no_change(cube, run):
    Path("moved.csv").write_bytes(Path("kinds.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert not redone(run(datasets='{ name = "kinds", path = "moved.csv", target = "kind" }')).any()


def test_changed_content_is_refused_and_recompute_redoes_that_dataset_alone(cube, run):
    sizes = frames()[1]
    sizes.loc[3, "size"] += 1
    sizes.to_csv("sizes.csv", index=False)
    before = files(cube)
    with pytest.raises(sweep.InputError, match=r"(?s)dataset sizes: its content has changed.*72 affected cells"):
        run()
    assert files(cube) == before
    assert redone(run(options=RECOMPUTE)).sum(["split", "ratio", "algorithm", "noise"]).values.tolist() == [0, 72]
    run("fresh.zarr")
    assert_same(cube, "fresh.zarr")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [({"seed": "1"}, "seed was 0 and is now 1"), ({"splits": '{ kind = "kfold", folds = 2 }'}, "folds was 3")],
)
def test_another_seed_or_split_outdates_also_the_cells_outside_the_spec(cube, run, change, message):
    with pytest.raises(sweep.InputError, match=message):
        run(datasets=KINDS, **change)
    after = run(options=RECOMPUTE, datasets=KINDS, **change)
    assert not (after["status"].sel(dataset="sizes") == 1).any() and after["mse"].isnull().all()
    assert (redone(after) == (after["status"] == 1)).all()


@pytest.mark.slow
def test_a_label_cannot_change_its_meaning(run):
    run(algorithms='{ name = "mine-pam", learner = "rbfn" }')
    with pytest.raises(sweep.InputError, match="algorithm mine-pam: selector was 'none' and is now 'pam'"):
        run(algorithms='{ name = "mine", learner = "rbfn", selector = "pam" }')


@pytest.mark.slow
def test_a_new_revision_outdates_the_methods_that_start_from_it(cube, run, monkeypatch):
    monkeypatch.setitem(SELECTORS, "pam", replace(SELECTORS["pam"], revision=99))
    with pytest.raises(sweep.InputError, match=r"rbfn-spam: the code of pam has changed \(revision 1, now 99\)"):
        run()
    after = run(options=RECOMPUTE)
    assert (redone(after) == ((after["learner"] == "rbfn") & (after["status"] == 1))).all()


def test_an_upgrade_that_changes_no_result_is_no_change(cube, run, monkeypatch):
    monkeypatch.setattr(sweep, "__version__", "99.0")
    assert not redone(run()).any()


@pytest.mark.slow
def test_rows_can_be_left_out_and_added_later(run, reference):
    run(predictions="false")
    with pytest.raises(sweep.InputError, match="predictions = false"):
        sweep.predictions("cube.zarr")
    with pytest.warns(sweep.SweepWarning, match="--recompute adds the rows"):
        run()
    run(options=RECOMPUTE)
    assert_same("cube.zarr", reference)
