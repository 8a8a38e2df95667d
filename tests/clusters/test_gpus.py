"""No real GPU takes part: these tests look at the variable that CUDA reads."""

import os
from pathlib import Path

import pytest

import sweep
from sweep.clusters.gpus import granted_gpus
from sweep.clusters.settings import LAUNCHERS
from tests.clusters.harness import gpus_seen, needs_module, write_cluster


@pytest.mark.parametrize(
    ("variables", "granted"),
    [
        ({}, ["0", "1"]),
        ({"CUDA_VISIBLE_DEVICES": "5,3,1"}, ["5", "3"]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-8932f937, MIG-4b1e"}, ["GPU-8932f937", "MIG-4b1e"]),
        ({"SGE_HGR_gpu": "gpu2 gpu3"}, ["2", "3"]),
    ],
)
def test_workers_keep_to_the_gpus_that_were_granted(monkeypatch, variables, granted):
    monkeypatch.setattr(os, "environ", variables)
    assert granted_gpus(2) == granted


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_more_gpus_than_were_granted_are_refused(project, monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(sweep.InputError, match=f"gpus = 1, but CUDA_VISIBLE_DEVICES is '{visible}'"):
        sweep.run("small.toml", "cube.zarr", cluster=write_cluster("c.toml", launcher="local", gpus=1))
    assert not Path("cube.zarr").exists()


@pytest.mark.parametrize(
    ("launcher", "directives", "asked"),
    [
        ("slurm", [], "#SBATCH --gres=gpu:2"),
        ("slurm", ["--gres=gpu:a100:2"], "#SBATCH --gres=gpu:a100:2"),
        ("pbs", [], "#PBS -l select=1:ngpus=2:ncpus=4:mem=4096MB"),
    ],
)
def test_a_job_asks_once_for_its_gpus(launcher, directives, asked):
    needs_module("dask_jobqueue")
    from sweep.clusters.launched.batch_systems import array_script

    keys = {"cores": 4, "gpus": 2, "memory": "4 GiB", "walltime": "01:00:00", "job_extra_directives": directives}
    script = array_script(LAUNCHERS[launcher](**keys), [], "true")
    assert [line for line in script.splitlines() if line.startswith("#") and "gpu" in line] == [asked]


@pytest.mark.slow
def test_each_local_worker_has_one_gpu_and_its_replacement_the_same(gated, spawn):
    file = write_cluster("c.toml", launcher="local", gpus=2)
    driver = gated.run(spawn, file, env={"CUDA_VISIBLE_DEVICES": "7,4,2"})
    driver.until(lambda: len(gated.held()) == 2)
    assert gpus_seen(gated) == ["4", "7"]
    child = gated.held()[0]
    child.parent().kill()
    driver.until(lambda: len(held := gated.held()) == 2 and child not in held)
    assert gpus_seen(gated) == ["4", "7"]
