"""The batch launcher and submitted jobs, against a real SLURM."""

import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

import sweep
from tests.clusters.harness import Sleepy, alive, gpus_seen, needs_module, write_cluster
from tests.clusters.network import Namespace
from tests.conftest import needs
from tests.support import COMMAND, until

PATH = f"{os.environ['PATH']}:/usr/sbin"
CONFIG = """\
ClusterName=test
SlurmctldHost={controller}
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
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
AuthInfo=cred_expire=5
{nodes} CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
"""
FIREWALL = (
    "table ip wall { chain on { type filter hook forward priority 0; reject with icmp type admin-prohibited; }; }"
)
pytestmark = pytest.mark.slow


class Slurm:
    """SLURM listens on every interface, so it gets a network of its own, with nothing but loopback."""

    def __init__(self, spawn, folder):
        host = socket.gethostname().partition(".")[0]
        self._configure(folder, f"{host}(127.0.0.1)", f"NodeName=node NodeAddr=127.0.0.1 NodeHostname={host}")
        # The C library resolves no IPv4 address while 127.0.0.1 is the only one.
        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec sleep 1h"
        network = spawn(*self._settings, "unshare", "-n", "sh", "-c", script)
        network.says("up\n")
        self.inside = [*self._settings, "nsenter", f"--net=/proc/{network.pid}/ns/net"]
        spawn(*self.inside, "slurmctld", "-D").says("Running as primary controller")
        node = spawn(*self.inside, "slurmd", "-D", "-N", "node")
        node.until(self._is_idle)

    def _configure(self, folder, controller, nodes):
        (folder / "slurm.conf").write_text(CONFIG.format(controller=controller, nodes=nodes, folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")  # no real ones
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self._settings = ["env", f"SLURM_CONF={folder}/slurm.conf", f"PATH={PATH}"]

    def _is_idle(self):
        return self.command("sinfo", "--noheader", "--partition=main", "--format=%T") == "idle\n"

    def command(self, *words):
        return subprocess.run([*self.inside, *words], capture_output=True, text=True, check=True).stdout

    def sweep(self, *words, code=0):
        done = subprocess.run([*self.inside, *COMMAND, *words], capture_output=True, text=True)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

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
            self.drains()

    def drains(self, seconds=90):
        until(lambda: not self.jobs() or time.sleep(0.5), seconds)


class WalledSlurm(Slurm):
    """A login node and two compute nodes, each of which reaches the controller and nothing else."""

    def __init__(self, spawn, folder):
        self._configure(folder, "head(10.9.0.1)", "NodeName=node[1-2] NodeAddr=10.9.1.2,10.9.2.2")
        head, hosts = Namespace(spawn, "head"), [Namespace(spawn, name) for name in ("login", "node1", "node2")]
        for i, host in enumerate(hosts):
            head.run(f"""
                ip link add port{i} type veth peer name eth0 netns {host.pid}
                ip address add 10.9.{i}.1/24 dev port{i}; ip link set port{i} up
            """)
            host.run(f"ip address add 10.9.{i}.2/24 dev eth0; ip link set eth0 up; ip route add default via 10.9.{i}.1")

        def knock(source, target):
            return hosts[source].run(f"LC_ALL=C bash -c ': >/dev/tcp/10.9.{target}.2/9' 2>&1 || true")

        head.run("echo 1 >/proc/sys/net/ipv4/ip_forward")
        assert "Connection refused" in knock(1, 2)
        head.run(f"nft '{FIREWALL}'")
        assert all("No route to host" in knock(*pair) for pair in [(1, 0), (2, 0), (1, 2), (2, 1)])
        hosts[2].run(f"mount --bind /bin/false {shutil.which('sbatch')}")  # as where nodes may not submit
        self.inside = [*hosts[0].inside, *self._settings, "env", f"--chdir={Path.cwd()}"]
        spawn(*head.inside, *self._settings, "slurmctld", "-D").says("Running as primary controller")
        nodes = [spawn(*hosts[i].inside, *self._settings, "slurmd", "-D", "-N", f"node{i}") for i in (1, 2)]
        nodes[0].until(self._is_idle)


@pytest.fixture
def slurm(request, project, spawn, tmp_path_factory):
    needs_module("dask_jobqueue")
    for command in ("slurmctld", "slurmd", "sbatch", "ip", "ss", "nft", "unshare", "nsenter"):
        needs(shutil.which(command, path=PATH), f"{command} is not installed")
    needs(not subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode, "SLURM's network needs root")
    slurm = getattr(request, "param", Slurm)(spawn, tmp_path_factory.mktemp("slurm"))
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


@pytest.mark.parametrize("slurm", [WalledSlurm], indirect=True)
def test_a_submitted_sweep_finishes_in_rounds_behind_a_firewall(slurm, project, client, tmp_path_factory):
    sleepy, store = Sleepy(project, tmp_path_factory.mktemp("fits") / "log", 60), "it's a $(cube).zarr"
    keys = {"jobs": 2, "walltime": "1", "job_script_prologue": sleepy.prologue, "job_extra_directives": "--exclusive"}
    words = ("submit", "sleepy.toml", "--store", store, "--cluster", cluster_file("100%j", **keys))
    assert f"submitted {sleepy.n_cells} cells in 2 shards" in slurm.sweep(*words)
    spec = Path("sleepy.toml").read_text()
    Path("sleepy.toml").write_text("the jobs do not read this")
    until(lambda: {host for _, _, host, _ in sleepy.events("ended")} == {"node1", "node2"})
    Path("sleepy.toml").write_text(spec)
    shown = until(lambda: "Computing for" in (shown := slurm.sweep("status", store)) and shown)
    assert "SLURM jobs named sweep" in shown and " on node" in shown and "algorithm=" in shown
    slurm.drains(600)
    logs = "".join(path.read_text() for path in Path("100%j's logs").iterdir())
    assert "goes on with this shard" in logs and "goes back into the queue" in logs
    sleepy.assert_finished_in_rounds(store, client)
    assert "no job was submitted" in slurm.sweep(*words)


def test_submitted_jobs_that_are_refused_fail_or_are_stopped_end_clearly(slurm, gated):
    def submit(code=0, **keys):
        return slurm.sweep(
            "submit", "gated.toml", "--store=cube.zarr", "--cluster", cluster_file("c", **keys), code=code
        )

    assert "invalid partition" in submit(1, queue="nowhere").lower()
    submit(job_script_prologue=["echo no such module >&2", "exit 1"])
    slurm.drains()
    shown = slurm.sweep("status", "cube.zarr")
    assert "1 ended" in shown and "no such module" in shown and "sweep submit gated.toml" in shown

    submit(walltime="0:01", job_script_prologue="sleep 1")
    slurm.drains()
    assert "It stored nothing within walltime" in slurm.sweep("status", "cube.zarr")

    # The node has the GPUs for one job, so the other waits.
    submit(jobs=2, cores=2, gpus=2)
    until(gated.half_done)
    assert set(gpus_seen(gated)) <= {"0", "1"}
    assert gated.held()[0].rlimit(resource.RLIMIT_RSS)[1] == 2 * 10**9
    assert "1 running, 1 queued" in slurm.sweep("status", "cube.zarr")
    assert "sweep stop cube.zarr" in submit(2)
    assert "sweep stop cube.zarr" in slurm.sweep("run", "gated.toml", "--store=cube.zarr", code=2)
    assert "Stopped the jobs" in slurm.sweep("stop", "cube.zarr")
    assert not slurm.jobs() and not gated.held()
    assert not sweep.status("cube.zarr").attrs["jobs"]

    # Code that changes while a job waits is not mixed with the results from before.
    submit(queue="closed")
    code = Path("own.py").read_text()
    Path("own.py").write_text(code.replace("self.label = y[0]", "self.label = y[1]"))
    slurm.command("scontrol", "update", "PartitionName=closed", "State=UP")
    slurm.drains()
    assert "holds results that do not match" in slurm.sweep("status", "cube.zarr")
    Path("own.py").write_text(code)
    gated.open()
    submit()
    slurm.drains()
    gated.assert_right()
