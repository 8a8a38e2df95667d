"""The batch launcher, against a real SLURM of one node."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clusters.harness import alive, gpus_seen, needs_module, write_cluster
from tests.conftest import needs
from tests.support import until

PATH = f"{os.environ['PATH']}:/usr/sbin"
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=1
ReturnToService=2
GresTypes=gpu
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=node NodeAddr=127.0.0.1 NodeHostname={host} CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=node Default=YES State=UP
PartitionName=closed Nodes=node State=DOWN
"""
pytestmark = pytest.mark.slow


class Slurm:
    """SLURM listens on every interface, so it gets a network of its own, with nothing but loopback."""

    def __init__(self, spawn, folder):
        (folder / "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().partition(".")[0], folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")  # no real ones
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self._settings = ["env", f"SLURM_CONF={folder}/slurm.conf", f"PATH={PATH}"]
        # The C library resolves no IPv4 address while 127.0.0.1 is the only one.
        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec sleep 1h"
        network = spawn(*self._settings, "unshare", "-n", "sh", "-c", script)
        network.says("up\n")
        self.inside = [*self._settings, "nsenter", f"--net=/proc/{network.pid}/ns/net"]
        spawn(*self.inside, "slurmctld", "-D").says("Running as primary controller")
        node = spawn(*self.inside, "slurmd", "-D", "-N", "node")
        node.until(lambda: "idle" in self.command("sinfo", "--noheader", "--partition=main", "--format=%T"))

    def command(self, *words):
        return subprocess.run([*self.inside, *words], capture_output=True, text=True, check=True).stdout

    def listening(self, processes):
        """The hosts on which they listen. psutil sees the sockets of its own network only."""
        lines = self.command("ss", "--no-header", "--listening", "--tcp", "--numeric", "--processes").splitlines()
        matching = [line for line in lines if any(f"pid={process.pid}," in line for process in processes)]
        return {line.split()[3].rpartition(":")[0] for line in matching}

    def jobs(self):
        return self.command("squeue", "--all", "--noheader", "--format=%i").split()

    def close(self):
        # Jobs are not descendants of slurmd, and only it can end them.
        if jobs := self.jobs():
            self.command("scancel", *jobs)
            until(lambda: not self.jobs())


@pytest.fixture
def slurm(spawn, tmp_path_factory):
    needs_module("dask_jobqueue")
    for command in ("slurmctld", "slurmd", "sbatch", "ip", "ss", "unshare", "nsenter"):
        needs(shutil.which(command, path=PATH), f"{command} is not installed")
    needs(not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode, "SLURM's network needs root")
    slurm = Slurm(spawn, tmp_path_factory.mktemp("slurm"))
    yield slurm
    slurm.close()


def cluster_file(name, **keys):
    usual = {"launcher": "slurm", "cores": 1, "memory": "2 GB", "walltime": "00:10:00", "scheduler_host": "127.0.0.1"}
    return write_cluster(f"{name}.toml", **usual | {"log_directory": f"{name}'s logs"} | keys)


def test_slurm_replaces_a_job_that_ends_mid_run_and_cancels_the_rest(slurm, gated, spawn):
    file = cluster_file("run", cores=2, gpus=2, job_script_prologue=["export OMP_NUM_THREADS=7"])
    driver = gated.run(spawn, file, before=slurm.inside)
    first = driver.until(gated.held)
    assert driver.until(lambda: len(gpus := gpus_seen(gated)) == 2 and gpus) == ["0", "1"]
    assert "on 2 worker threads" in driver.log
    assert "Waiting for workers: 1 job in SLURM's queue" in driver.log
    assert first[0].environ()["OMP_NUM_THREADS"] == "1"
    nanny = next(parent for parent in first[0].parents() if "distributed.cli.dask_worker" in parent.cmdline())
    assert any(word.startswith("tls://127.0.0.1:") for word in nanny.cmdline())
    processes = [nanny, *nanny.children(recursive=True)]
    assert slurm.listening([driver]) == slurm.listening(processes) == {"127.0.0.1"}
    (key,) = Path("run's logs").glob(".key-*")
    assert stat.S_IMODE(key.stat().st_mode) == 0o600

    # The same signals as at the wall time, which SLURM counts in minutes and checks twice a minute.
    (job,) = slurm.jobs()
    slurm.command("scancel", job)
    until(lambda: not alive(processes))
    gated.open()
    assert "another takes its place" in driver.ends(0)
    until(lambda: not slurm.jobs())
    assert not key.exists()
    gated.assert_right()


def test_slurm_runs_that_fail_or_are_stopped_end_clearly_and_leave_no_job(slurm, gated, spawn):
    def run(name, **keys):
        return gated.run(spawn, cluster_file(name, **keys), f"{name}.zarr", slurm.inside)

    dying = run("dying", job_script_prologue=["echo no such module >&2", "exit 1"])
    refused = run("refused", queue="nowhere")
    interrupted, killed = run("interrupted", queue="closed", jobs=2), run("killed")

    log = dying.ends(1)
    assert "No worker has joined in 3 tries" in log
    assert "no such module" in log
    assert "invalid partition" in refused.ends(1).lower()

    interrupted.says("Waiting for workers: 2 jobs in SLURM's queue")
    until(lambda: len(slurm.jobs()) == 3)
    interrupted.send_signal(signal.SIGINT)
    assert "Interrupted" in interrupted.ends(130)
    assert len(slurm.jobs()) == 1
    workers = killed.until(gated.held)
    killed.kill()
    until(lambda: not alive(workers) and not slurm.jobs() and not list(Path().glob("* logs/.key-*")))


def test_the_dashboard_of_a_batch_run_is_on_loopback_whatever_the_schedulers_host(slurm, gated, spawn):
    needs_module("bokeh")
    file = cluster_file("queued", queue="closed", scheduler_host="127.0.0.2")
    driver = gated.run(spawn, file, before=slurm.inside, options=["--dashboard"])
    driver.says("Dashboard: http://127.0.0.1:8787/status")
    assert slurm.listening([driver]) == {"127.0.0.1", "127.0.0.2"}
    fetch = "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8787').read())"
    assert "Bokeh" in slurm.command(sys.executable, "-c", fetch)
    driver.send_signal(signal.SIGINT)
    driver.ends(130)
