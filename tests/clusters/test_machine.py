"""The limits of containers and batch jobs, from files laid out as the kernel's cgroup docs describe them."""

import os

import psutil
import pytest

from sweep.clusters.resources import memory_limit, usable_cores

MIB = 2**20
DOCKER_V1 = "4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n2:cpuset:/other\n0::/"


def machine(root, groups, files):
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{name}": text for name, text in files.items()},
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 96),
        ("0::/", {"cpu.max": "20000000 100000"}, 96),
        ("0::/pod/a:b", {"pod/cpu.max": "250000 100000", "pod/a:b/cpu.max": "max 100000"}, 3),
        ("0::/ours", {"theirs/cpu.max": "100000 100000"}, 96),
        (DOCKER_V1, {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, 4),
        (DOCKER_V1, {"cpu/docker/ab/cpu.cfs_quota_us": -1, "cpu/docker/ab/cpu.cfs_period_us": 100000}, 96),
    ],
)
def test_a_cpu_quota_bounds_the_cores(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(96), raising=False)
    assert usable_cores(machine(tmp_path, groups, files)) == cores


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": 900 * MIB, "memory.low": 512 * MIB, "memory.high": "max"}, 900 * MIB),
        ("0::/", {"memory.max": "max", "memory.low": 512 * MIB}, None),
        ("0::/job/step", {"job/memory.max": 700 * MIB, "job/step/memory.max": "max"}, 700 * MIB),
        ("0::/job/step", {"job/memory.max": 700 * MIB, "job/step/memory.high": 600 * MIB}, 600 * MIB),
        (DOCKER_V1, {"memory/memory.limit_in_bytes": 800 * MIB, "memory/memory.soft_limit_in_bytes": MIB}, 800 * MIB),
        (DOCKER_V1, {"memory/docker/ab/memory.limit_in_bytes": 2**63 - 4096}, None),
    ],
)
def test_limits_bound_the_memory_and_reservations_do_not(tmp_path, groups, files, limit):
    assert memory_limit(machine(tmp_path, groups, files)) == (limit or psutil.virtual_memory().total)


def test_a_system_without_cgroups_has_its_own_limits(tmp_path):
    assert memory_limit(tmp_path) == psutil.virtual_memory().total
    assert 1 <= usable_cores(tmp_path) <= os.cpu_count()


@pytest.mark.parametrize(
    ("variables", "cores"),
    [
        ({"SLURM_CPUS_ON_NODE": "4"}, 4),
        ({"NSLOTS": "3"}, 3),
        ({"NCPUS": "2", "PBS_JOBID": "1"}, 2),
        ({"NCPUS": "2"}, 96),
    ],
)
def test_a_job_keeps_to_its_cores_where_nothing_binds_it(tmp_path, monkeypatch, variables, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(96), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    assert usable_cores(tmp_path) == cores
