"""Jobs are listed and cancelled where they were submitted. The commands are stand-ins, written from the manuals."""

import os
import signal
import sys

import pytest

from sweep.clusters.settings import LAUNCHERS
from tests.clusters.harness import write_cluster
from tests.support import COMMAND, until

# A job is a file CLUSTER/NUMBER, and never starts.
SLURM = """
import os, re, sys
from pathlib import Path

folder, command, words = Path(sys.argv[0]).parents[1], Path(sys.argv[0]).name, sys.argv[1:]
options = Path(words[-1]).read_text() if command == "sbatch" else " ".join(words)
named = re.search(r"--clusters=(\\w+)", options)
jobs = folder / (named[1] if named else "default")
with (folder / "calls").open("a") as calls:
    print(command, file=calls)
if command == "sbatch":
    (jobs / (number := str(100 + (folder / "calls").read_text().count("sbatch")))).touch()
    print("Welcome to login2. You have 101 hours left.")
    print(f"Submitted batch job {number}" + (f" on cluster {named[1]}" if named else ""))
elif command == "squeue" and "SQUEUE_STATES" not in os.environ:
    print(*([f"CLUSTER: {named[1]}"] if named else []), *(f"{job} PD sweep" for job in os.listdir(jobs)), sep="\\n")
elif command == "scancel":
    for number in filter(str.isdigit, words):
        (jobs / number).unlink(missing_ok=True)
"""


@pytest.mark.slow
def test_jobs_on_another_cluster_are_listed_and_cancelled_there(project, spawn, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name in ("bin", "default", "far"):
        (site / name).mkdir()
    for command in LAUNCHERS["slurm"].commands:
        (site / "bin" / command).write_text(f"#!{sys.executable} -IS\n{SLURM}")
        (site / "bin" / command).chmod(0o755)

    def jobs(cluster):
        return sorted(path.name for path in (site / cluster).iterdir())

    (site / "default/101").touch()  # another study's job
    keys = {"cores": 1, "memory": "2 GB", "walltime": "10", "scheduler_host": "127.0.0.1"}
    write_cluster("far.toml", launcher="slurm", jobs=2, job_extra_directives=["--clusters=far"], **keys)
    env = {"PATH": f"{site}/bin:{os.environ['PATH']}", "SQUEUE_STATES": "RUNNING"}
    driver = spawn(*COMMAND, "run", "small.toml", "--cluster", "far.toml", cwd=project, env=env)
    driver.until(lambda: (site / "calls").exists() and (site / "calls").read_text().count("squeue") >= 3)
    assert jobs("far") == ["101", "102"]
    (site / "far/101").unlink()
    driver.until((site / "far/103").exists)
    driver.send_signal(signal.SIGINT)
    driver.ends(130)
    until(lambda: not jobs("far"))
    assert jobs("default") == ["101"]


@pytest.mark.parametrize(
    ("system", "header", "answer", "listing", "cancelling"),
    [
        ("slurm", "", "Submitted batch job 12\n", "squeue --all", "scancel 12"),
        ("slurm", "", "--> 2 nodes OK\nSubmitted batch job 12\n7\n", "squeue --all", "scancel 12"),
        ("slurm", "", "12;far\n", "squeue --clusters=far", "scancel --clusters=far 12"),
        ("pbs", "#PBS -q long", "Project 7 is billed.\n12.head\n", "qstat -t -u me", "qdel 12.head"),
        ("pbs", "#PBS -q long@far.org", "12.far\n", "qstat -t -u me @far.org", "qdel 12.far@far.org"),
        ("sge", "#$ -q all.q@node1", 'Your job 12 ("sweep") has been submitted\n', "qstat -g d -u me", "qdel 12"),
        ("sge", "", 'Your job-array 12.1-4:1 ("sweep") has been submitted\n', "qstat -g d -u me", "qdel 12"),
        ("sge", "", "12\n", "qstat -g d -u me", "qdel 12"),
    ],
)
def test_the_answer_to_a_submission_says_where_the_job_is(monkeypatch, system, header, answer, listing, cancelling):
    systems = pytest.importorskip("sweep.clusters.launched.batch_systems")
    monkeypatch.setenv("LOGNAME", "me")
    settings = LAUNCHERS[system](cores=1, memory="1 GB", walltime="01:00:00", log_directory=".")
    job = systems.submitted_job(settings, header, answer)
    assert job.number == "12" and systems.cancel_command(settings, job) == cancelling.split()
    commands = []
    monkeypatch.setattr(systems, "run_command", lambda words: commands.append(" ".join(words)) or "")
    assert not systems.listed_jobs(settings, job.site)
    (listed,) = commands
    assert listed == listing if system != "slurm" else listed.startswith(listing)
    assert systems.submitted_job(settings, header, "Try again in 12 minutes") is None


def test_a_pbs_array_is_submitted_listed_and_cancelled_as_its_manual_says(monkeypatch):
    from sweep.clusters.launched import batch_systems
    from sweep.clusters.launched.submission import Submission

    commands, listing = [], ["7[2].head me workq sweepab123 -- 1 1 2gb 01:00 Q --", "8[2].head me q other - - Q --"]

    def pbs(words, *_):
        commands.append(" ".join(words))
        if words[0] == "qdel":
            del listing[0]
        return "7[].head\n" if words[0] == "qsub" else "\n".join(listing)

    monkeypatch.setattr(batch_systems, "run_command", pbs)
    keys = {"launcher": "pbs", "jobs": 3, "cores": 1, "memory": "2 GB", "walltime": "01:00:00"}
    submission = Submission("sweepab123", "cube.zarr", keys, "", {}, "")
    assert submission.queue(1, 3).id == submission.queue(2, 2).id == "7[].head"
    assert " -J 1-3 " in commands[0] and " -J 2-3:2 " in commands[1]
    assert submission.listed() == [("7", 2, "sweepab123", "queued")]
    submission.cancel()
    assert [command for command in commands if "qdel" in command] == ["qdel 7[]"]
