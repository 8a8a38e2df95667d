"""A copy made during a run has files of two moments. It must be right, or be named as damage that can be mended."""

import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

import sweep
from sweep.execution.planning import make_plan
from sweep.methods.hubness import ALL_DIAGNOSTICS
from sweep.schema import CELL_VARIABLES, DIMENSIONS, STARTS, Cause, Status
from sweep.store import inspection, layout
from sweep.store.chunks import StoredArray
from sweep.store.manifest import read_manifest
from sweep.store.storage import Storage
from tests.store.harness import TINY, Sweep, done_cells
from tests.store.moments import cube_files, laid_out, mixed, random_mix, recording, without_digests
from tests.support import BOOKKEEPING, frames

pytestmark = [pytest.mark.usefixtures("small_chunks"), pytest.mark.filterwarnings("ignore::sweep.SweepWarning")]

STORE = "live.zarr"
NAMED = r"is damaged: .*`sweep resume STORE --recompute`"
# The second is skipped on few rows.
ALGORITHMS = [{"learner": "knn", "k": 1}, {"learner": "knn", "tune": {"k": [17, 19]}}]
FIRST = {"algorithms": ALGORITHMS, "splits": TINY["splits"] | {"repeats": 3}}
GROWN = {"algorithms": [*ALGORITHMS, {"learner": "knn", "k": 3}], "splits": TINY["splits"] | {"repeats": 4}}


class Failing(Sweep):
    """The first algorithm fails in the odd splits, each time for another cause."""

    def results(self, todo):
        for results in super().results(todo):
            _, split, _, algorithm, _ = results.cells
            fails = (algorithm == 0) & (split % 2 == 1)
            values = {name: column.copy() for name, column in results.values.items()}
            for name, variable in (CELL_VARIABLES | STARTS).items():
                values[name][fails] = variable.fill
            values["status"][fails], values["failure"][fails] = Status.FAILED, 0
            cause = Cause("learn", f"split {split[0]} of {self.grid.datasets[0].n_rows} rows")
            yield replace(results, values=values, causes=[cause] if fails.any() else [])

    def run_by_blocks(self, store, recompute=False):
        with self.begun(store, recompute) as (writer, results):
            for block in results:
                writer.commit([block])


def story(name):
    """The moments of a run, its sweep, and what an undisturbed cube answers under each root document's labels."""
    if name == "recompute":
        frames(20)[0].to_csv("kinds.csv", index=False)
    truths, last = {}, Failing(**FIRST)
    if name != "first run":
        last.run(STORE)
        truths[labels_of(STORE)] = answers(STORE)
        frames()[0].to_csv("kinds.csv", index=False)
        last = Failing(**GROWN if name == "growth" else FIRST)
    with recording(STORE) as moments:
        last.run_by_blocks(STORE, recompute=name == "recompute")
    truths[labels_of(STORE)] = answers(last.run("undisturbed.zarr"))
    return moments, last, truths


def labels_of(store):
    return json.loads(Path(store, "zarr.json").read_text())["attributes"]["checksum"]


def rows_of(table):
    return {tuple(map(str, row)) for row in table.itertuples(index=False)}


def cells_of(store):
    cube = sweep.open(store).reset_coords(drop=True)
    table = cube.to_dataframe(list(DIMENSIONS)).reset_index()
    causes = [cube.attrs["failures"][i]["error"] if i >= 0 else "" for i in table["failure"]]
    table = table.assign(cause=causes, timed=table["time_own"].notna()).drop(columns=BOOKKEEPING)
    # Without digests there is no count of the requested cells, so a stale `status` may show a pending one as neither.
    unfinished = [Status.PENDING, *([Status.NOT_REQUESTED] if cube.attrs["format_version"] == 1 else [])]
    return rows_of(table[~table["status"].isin(unfinished)])


def scores_of(metric):
    def read(store):
        table = sweep.query(store, metric, by=list(DIMENSIONS))
        return rows_of(table.loc[table["n"] > 0, [*DIMENSIONS, "mean"]])

    return read


def first_score(truth, predicted, scores):
    return scores[:, 0] @ np.arange(len(truth)) + (truth == predicted).sum()


READERS = {
    "open": cells_of,
    "query": scores_of("accuracy"),
    "rescore": scores_of(first_score),
    "predictions": lambda store: rows_of(sweep.predictions(store)),
    "prototypes": lambda store: rows_of(sweep.prototypes(store)),
    "corrupted": lambda store: rows_of(sweep.corrupted(store)),
    "failures": lambda store: rows_of(sweep.failures(store)[["error", "algorithms"]]),
}


def answers(store):
    return {name: read(store) for name, read in READERS.items()} | {"cells": done_cells(store)}


def refusing_readers(store, truths):
    """Each of the others gives part of the truth, and all of it for the cells that it calls done."""
    if labels_of(store) not in truths:
        assert sweep.open(store)["status"].size == 0
        return []
    truth, refusing = truths[labels_of(store)], []
    for name, read in READERS.items():
        try:
            found = read(store)
        except sweep.InputError as error:
            assert "is damaged" in str(error) and "--recompute" in str(error), name
            refusing.append(name)
            continue
        assert found <= truth[name], name
        if name != "failures":
            done = {tuple(map(str, cell)) for cell in done_labels(store)}
            assert {row for row in truth[name] if row[:5] in done} <= found, name
    return refusing


def done_labels(store):
    """According to the files of `status` alone."""
    manifest = read_manifest(Storage(store))
    status = StoredArray(Storage(store), "status", manifest.nodes["status"]).load()[0]
    for cell in np.argwhere(status == Status.DONE):
        yield [manifest.labels[dimension][i]["label"] for dimension, i in zip(DIMENSIONS, cell, strict=True)]


def damage_of(store):
    storage = Storage(store)
    return inspection.inspect_cube(storage, read_manifest(storage), thorough=False).damage


def check_mix(store, last, truths):
    """Whether it was sound."""
    refusing, named = refusing_readers(store, truths), damage_of(store)
    assert named or not refusing
    storage = Storage(store)
    plan = make_plan(last.grid, inspection.inspect_cube(storage, read_manifest(storage), thorough=False))
    assert set(named) <= set(plan.objections)
    last.run(store, recompute=bool(plan.objections))
    truth = truths[labels_of(store)]
    assert cells_of(store) == truth["open"] and done_cells(store) == truth["cells"] and not damage_of(store)
    return not named


@pytest.mark.slow
@pytest.mark.parametrize("name", ["first run", "growth", "recompute"])
def test_a_mix_of_two_moments_is_right_or_named_and_mended(name):
    moments, last, truths = story(name)
    chance = random.Random(f"{name} 30")
    sound = Counter(check_mix(laid_out(random_mix(moments, chance)), last, truths) for _ in range(30))
    assert sound[True] and sound[False]


@pytest.mark.slow
def test_each_array_alone_may_be_from_before_a_recompute():
    moments, last, truths = story("recompute")
    first, final = moments[0], moments[-1]
    for folder in sorted({key.rpartition("/")[0] for key in final if first.get(key) != final[key]}):
        mix = mixed(first, final, lambda key, folder=folder: key.rpartition("/")[0] == folder)
        check_mix(laid_out(mix), last, truths)


@pytest.mark.slow
def test_old_cells_under_a_recomputed_root_are_named_also_if_they_are_whole():
    moments, _, truths = story("recompute")
    store = laid_out(mixed(moments[0], moments[-1], lambda key: key != "zarr.json" and "_start/" not in key))
    assert refusing_readers(store, truths) == list(READERS)
    with pytest.raises(sweep.InputError, match=r"(?s)the files of 6 cells \(kinds/r0-f0/.*Add --recompute"):
        sweep.resume(store)
    with pytest.warns(sweep.SweepWarning, match="do not belong together"):
        sweep.plan(TINY | FIRST, store)


def test_status_from_before_growth_does_not_pass_for_cells_that_nobody_asked_for(tiny):
    before = cube_files(tiny.run(STORE))
    grown = Sweep(datasets=[*TINY["datasets"], {"name": "again", "path": "kinds.csv", "target": "kind"}])
    store = laid_out(cube_files(grown.run(STORE)) | {key: before[key] for key in before if key.startswith("status/")})
    with pytest.raises(sweep.InputError, match="`status` lacks cells that a run asked for"):
        sweep.status(store)
    assert done_cells(grown.run(store, recompute=True)) == done_cells(STORE)


@pytest.mark.slow
@pytest.mark.parametrize("consolidated", [None, False])
def test_any_run_mends_what_only_other_readers_read(tiny, consolidated):
    before = cube_files(tiny.run(STORE))
    grown = Sweep(**GROWN)
    after = cube_files(grown.run(STORE))
    stale = ("algorithm/", "split/", "k/", "repeat/", "selector/")
    store = laid_out(mixed(before, after, lambda key: key.endswith("/zarr.json") or key.startswith(stale)))
    assert done_cells(store) == done_cells(STORE)
    grown.run(store)
    for group in (None, "rows"):
        plain = (xr.open_zarr(each, chunks=None, group=group, consolidated=consolidated) for each in (store, STORE))
        xr.testing.assert_identical(*plain)


@pytest.mark.slow
def test_a_stale_chunk_in_a_list_too_long_for_a_run_to_read_stays_noticed(few_variables, monkeypatch):
    monkeypatch.setattr(inspection, "_ENTRIES_READ", 0)
    first, grown = (Sweep(splits=TINY["splits"] | {"repeats": n}) for n in (10, 11))
    with first.begun(STORE) as (writer, results):
        writer.commit(results[:1])
        stale = Path(STORE, "rows/score/c.0").read_bytes()
        writer.commit(results[1:])
    store = laid_out(cube_files(STORE) | {"rows/score/c.0": stale})
    grown.run(store)
    with pytest.raises(sweep.InputError, match=NAMED):
        sweep.predictions(store)
    assert done_cells(grown.run(store, recompute=True)) == done_cells(grown.run("grown.zarr"))


def test_a_mix_that_lacks_the_digests_does_not_pass_for_an_older_cube(tiny):
    whole = cube_files(tiny.run(STORE))
    with pytest.raises(sweep.InputError, match=NAMED):
        sweep.open(laid_out(without_digests(whole) | {"zarr.json": whole["zarr.json"]}))


def test_a_cube_without_digests_cannot_lose_its_class_scores_unnoticed(tiny):
    older = without_digests(cube_files(tiny.run(STORE)))
    store = laid_out(older)
    zarr.open_array(store / "rows/score_start", mode="r+", config={"write_empty_chunks": True})[:] = -1
    with pytest.raises(sweep.InputError, match=NAMED):
        sweep.predictions(store)


@pytest.mark.slow
def test_a_mix_of_the_growth_of_a_cube_without_digests(monkeypatch):
    # Where a done cell may rightly have no value, only a digest can tell that it has lost one.
    required = {
        name: variable for name, variable in CELL_VARIABLES.items() if name not in (*ALL_DIAGNOSTICS, "tuned_k")
    }
    monkeypatch.setattr(layout, "CELL_VARIABLES", required)
    moments, last, truths = story("growth")
    chance, older = random.Random(0), list(map(without_digests, moments))
    sound = Counter(check_mix(laid_out(random_mix(older, chance)), last, truths) for _ in range(30))
    assert sound[True] and sound[False]
