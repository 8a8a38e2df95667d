"""Which shard a job is, which cells it gets, and whole runs in shards."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep.execution.driver import Options, prepare
from sweep.execution.sharding import Shard, shares
from sweep.grid import Grid
from sweep.spec.load import load_spec
from tests.support import assert_same, cli, start

KINDS = {"path": "kinds.csv", "target": "kind"}


def slurm(number, first, last, step, count):
    names = ("ID", "MIN", "MAX", "STEP", "COUNT")
    return {
        f"SLURM_ARRAY_TASK_{name}": str(n) for name, n in zip(names, (number, first, last, step, count), strict=True)
    }


@pytest.fixture
def job(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SGE_", "PBS_"))]:
        monkeypatch.delenv(name)
    return lambda variables: [monkeypatch.setenv(name, str(value)) for name, value in variables.items()]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (slurm(0, 0, 7, 1, 8) | {"SLURM_PROCID": 0, "SLURM_NTASKS": 4}, (1, 8)),
        (slurm(8, 1, 8, 1, 8), (8, 8)),
        (slurm(30, 10, 50, 10, 5), (3, 5)),
        ({"SLURM_PROCID": 2, "SLURM_STEP_NUM_TASKS": 3}, (3, 3)),
        (slurm(1, 0, 1, 1, 2) | {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 3}, (5, 6)),
        ({"SGE_TASK_ID": 5, "SGE_TASK_FIRST": 2, "SGE_TASK_LAST": 12, "SGE_TASK_STEPSIZE": 3}, (2, 4)),
        (slurm(3, 1, 9, 1, 3), "not evenly spaced"),
        ({"PBS_ARRAYID": 3}, "job 3 of an array whose size cannot be told"),
        ({"SGE_TASK_ID": "undefined"}, "neither a job"),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4}, "neither a job"),  # the script of a job, which runs once
    ],
)
def test_auto_reads_the_place_in_the_job(job, variables, expected):
    job(variables)
    if isinstance(expected, tuple):
        assert Shard.of("auto") == expected
    else:
        with pytest.raises(sweep.InputError, match=expected):
            Shard.of("auto")


def test_auto_asks_pbs_for_the_size_of_the_array(job, tmp_path):
    (tmp_path / "qstat").write_text('#!/bin/sh\ntest "$2" = "7[].pbs" && echo "    array_indices_submitted = 0-9:2"\n')
    (tmp_path / "qstat").chmod(0o755)
    job({"PBS_ARRAY_INDEX": 4, "PBS_ARRAY_ID": "7[].pbs", "PATH": tmp_path})
    assert Shard.of("auto") == (3, 5)


@pytest.mark.parametrize("given", ["0/4", "5/4", "3", "/4", "", "1/1000000", (1, 2, 3), (1.0, 2), 3])
def test_a_wrong_shard_is_refused_before_anything_is_written(project, given):
    with pytest.raises(sweep.InputError, match="should be I/N"):
        sweep.run("small.toml", "cube.zarr", shard=given)
    assert not Path("cube.zarr").exists()


def grid_of(**keys):
    return Grid.of(load_spec({"datasets": [KINDS], "splits": {"kind": "holdout", "repeats": 1}} | keys))


def test_many_blocks_stay_whole_and_each_shard_gets_some_of_every_dataset(project):
    grid = grid_of(
        datasets=[KINDS, {"path": "sizes.csv", "target": "size"}],
        splits={"kind": "kfold", "folds": 3, "repeats": 10},
        algorithms=[{"learner": "knn", "selector": "pam", "k": [1, 3]}],
        ratios=[0.3, 0.5],
    )
    blocks = shares(grid, 3).reshape(2, 30, -1)
    assert (blocks == blocks[:, :, :1]).all()
    assert [np.bincount(dataset[:, 0]).tolist() for dataset in blocks] == [[0, 10, 10, 10]] * 2


def test_one_block_of_a_users_learners_is_spread_by_learner_and_keeps_its_selections(project):
    learners = ["sklearn.svm.SVC", "sklearn.tree.DecisionTreeClassifier"]
    noise = [{"model": "uniform", "rate": [0.1, 0.2, 0.3, 0.4]}]
    numbers = shares(grid_of(algorithms=[{"learner": learners}], noise=noise), 4)[0, 0, 0]
    assert np.sort(numbers).tolist() == [[1, 2, 3, 4]] * 2  # either may be the slow one

    Path("slow.py").write_text("def pick(n_prototypes):\n    return range(n_prototypes)\n")
    algorithms = [{"learner": "knn", "k": [1, 3], "selector": "slow.pick"}]
    numbers = shares(grid_of(algorithms=algorithms, ratios=[0.3, 0.4, 0.5, 0.6]), 4)[0, 0, :, :, 0]
    assert sorted(numbers.tolist()) == [[1, 1], [2, 2], [3, 3], [4, 4]]


def test_a_dataset_whose_matrix_costs_more_than_its_cells_stays_with_one_shard(project):
    series = pd.DataFrame(np.random.default_rng(0).random((160, 2000))).assign(kind=["a", "b"] * 80)
    datasets = [{"path": f"{i}.csv", "target": "kind", "distance": "dtw"} for i in range(4)]
    for i, dataset in enumerate(datasets):
        series[40 * i : 40 * (i + 1)].to_csv(dataset["path"], index=False)
    grid = grid_of(datasets=datasets, splits={"kind": "kfold", "folds": 4}, algorithms=[{"learner": "knn"}])
    assert sorted(np.unique(dataset).tolist() for dataset in shares(grid, 2)) == [[1], [1], [2], [2]]


def test_plans_of_all_shards_add_up_and_preparing_computes_nothing(project):
    plan = prepare(load_spec("small.toml"), "cube.zarr", Options())
    to_do = [sweep.plan("small.toml", "cube.zarr", shard=(number, 3))["to_do"].sum() for number in (1, 2, 3)]
    assert min(to_do) > 0 and sum(to_do) == plan.todo.sum() == sweep.status("cube.zarr")["pending"].sum()


@pytest.mark.slow
def test_the_jobs_of_an_array_make_the_cube_of_a_single_run(project, client):
    words = "run", "small.toml", "--store", "cube.zarr", "--workers", 1, "--shard", "auto"
    jobs = [start(*words, env=os.environ | slurm(number, 0, 2, 1, 3)) for number in (0, 1)]
    for number, job in enumerate(jobs, 1):
        printed, errors = job.communicate()
        assert job.returncode == 0 and f"cube.zarr, shard {number}/3: computed" in printed, errors
    assert (
        sweep.status("cube.zarr")["pending"].sum() == sweep.plan("small.toml", "cube.zarr", shard="3/3")["to_do"].sum()
    )
    for number in (1, 2):
        sweep.resume("cube.zarr", client, shard=(number, 2), progress=False)
    assert "nothing computed" in cli("resume", "cube.zarr", "--shard", "3/3").stdout
    single = sweep.run("small.toml", "single.zarr", client, progress=False)
    assert_same("cube.zarr", "single.zarr")
    np.testing.assert_array_equal(xr.open_zarr("cube.zarr")["status"], single["status"])
