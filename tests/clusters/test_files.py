"""Cluster files, and the job scripts made from them."""

import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import sweep
from sweep.clusters import open_cluster
from sweep.clusters.settings import LAUNCHERS, Existing, read_cluster
from tests.clusters.harness import needs_module

READY = Path(__file__).parents[2] / "cluster"
SLURM = 'launcher = "slurm"\ncores = 2\nmemory = "4 GB"\nwalltime = "01:00:00"\n'
TLS = 'address = "tls://127.0.0.1:9"\n'


@pytest.fixture
def queues():
    needs_module("dask_jobqueue")
    return import_module("sweep.clusters.launched.batch_systems")


def refusal(**options):
    with pytest.raises(sweep.InputError) as caught:
        sweep.run("small.toml", "cube.zarr", **options)
    assert not Path("cube.zarr").exists()
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SLURM + 'qeue = "a"', "c.toml: qeue = \"a\": unknown key. Did you mean 'queue'?"),
        (SLURM.replace("slurm", "slrum"), "Did you mean 'slurm'?"),
        (SLURM.replace("launcher", "luncher"), "launcher is missing"),
        (SLURM.replace("cores = 2", ""), "cores is missing"),
        (SLURM + "jobs = 0", "jobs = 0: should be greater than or equal to 1"),
        (SLURM + "jobs = true", "jobs = true: should be a whole number"),
        (SLURM + 'tls = "no"', 'tls = "no": should be true or false'),
        (SLURM + "scheduler_port = 70000", "less than or equal to 65535"),
        (SLURM + "job_script_prologue = [1]", "job_script_prologue = 1: should be text in quotes"),
        (SLURM.replace('"01:00:00"', "01:00:00"), "should be text in quotes"),
        (SLURM.replace("01:00:00", "1 hour"), 'walltime = "1 hour": should be written as'),
        (SLURM.replace("01:00:00", "30").replace("slurm", "pbs"), "PBS reads a bare number as seconds"),
        (SLURM.replace("4 GB", "plenty"), 'memory = "plenty": should be a size'),
        (SLURM.replace("4 GB", "4"), "Write it with a unit"),
        (SLURM + 'queue = " "', 'queue = " ": should not be empty'),
        (SLURM + "log_directory = 3", "log_directory = 3: should be text in quotes"),
        (SLURM.replace("cores = 2", "cores = 40"), "too little for cores = 40"),
        (SLURM, "SLURM's command `sbatch` is not on the PATH"),
        ('launcher = "ssh"\ncores = 1\nhosts = []', "hosts = []: should not be empty"),
        ('launcher = "local"\nhosts = ["a"]', "unknown key. Allowed: workers, gpus."),
        ("launcher = ", "not valid TOML"),
        (TLS, "needs certificates"),
        (TLS + 'ca_file = "absent.pem"', 'ca_file = "absent.pem": there is no file'),
        (TLS + 'ca_file = "kinds.csv"\ncert = "kinds.csv"', "not PEM files"),
        (TLS.replace("tls", "tcp") + 'cert = "kinds.csv"', "is not encrypted"),
        (TLS + 'scheduler_file = "kinds.csv"', "either address or scheduler_file"),
    ],
)
def test_a_bad_cluster_file_is_refused_before_the_store_is_touched(project, monkeypatch, text, message):
    monkeypatch.setenv("PATH", str(project))
    Path("c.toml").write_text(text)
    assert message in refusal(cluster="c.toml")


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("tpc://127.0.0.1:9", "Did you mean 'tcp'?"),
        ("tcp://127.0.0.1", "needs a host and a port"),
        ("tcp://127.0.0.1:99999", "needs a host and a port"),
        ("smal.toml", "is no file. Did you mean 'small.toml'?"),
        ("small.toml", "launcher is missing"),
        ("kinds.csv", "is not a scheduler file"),
        (4, "should be an address or a path"),
    ],
)
def test_a_bad_cluster_is_refused_before_the_store_is_touched(project, cluster, message):
    assert message in refusal(cluster=cluster)


@pytest.mark.parametrize("name", [*LAUNCHERS, "existing"])
def test_the_ready_files_are_valid_with_every_commented_key_too(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    for file in ("ca.pem", "cert.pem", "key.pem", ".ssh/id_ed25519", ".ssh/known_hosts"):
        (tmp_path / file).touch()
    path = Path(shutil.copy(READY / f"{name}.toml", tmp_path))
    assert type(read_cluster(path)) is LAUNCHERS.get(name, Existing)
    path.write_text(re.sub(r"(?m)^# (?!scheduler_file)(\w+ = )", r"\1", path.read_text()))
    assert type(read_cluster(path)) is LAUNCHERS.get(name, Existing)


@pytest.mark.parametrize(
    ("given", "spelled"),
    [
        ("1-00:00:00", "24:00:00"),
        ("2-3", "51:00:00"),
        ("0-1:30", "01:30:00"),
        ("90:00", "01:30:00"),
        ("3600", "01:00:00"),
    ],
)
def test_only_slurm_gets_its_own_spellings_of_the_wall_time(tmp_path, given, spelled):
    seconds = sum(int(part) * unit for part, unit in zip(spelled.split(":"), (3600, 60, 1), strict=True))
    for launcher, expected in {"slurm": given, "pbs": spelled, "sge": spelled}.items():
        (tmp_path / "c.toml").write_text(SLURM.replace("01:00:00", given).replace("slurm", launcher))
        assert read_cluster(tmp_path / "c.toml").walltime == expected
        assert read_cluster(tmp_path / "c.toml").seconds == seconds * (60 if expected.isdigit() else 1)


def test_a_local_file_sets_the_number_of_workers(tmp_path):
    (tmp_path / "c.toml").write_text('launcher = "local"\nworkers = 2')
    with open_cluster(tmp_path / "c.toml", None, 1, {}, print) as cluster:
        assert cluster.n_threads == 2


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=8", "#SBATCH --mem=15G", "#SBATCH -t 01:00:00", "#SBATCH -A ours"]),
        ("pbs", ["#PBS -l select=1:ncpus=8:mem=15GB", "#PBS -l walltime=01:00:00", "#PBS -A ours"]),
        ("sge", ["#$ -pe smp 8", "#$ -l m_mem_free=2G", "#$ -l h_rt=01:00:00", "#$ -P ours", "#$ -S /bin/bash"]),
    ],
)
def test_job_scripts_ask_for_the_resources_and_start_the_workers(queues, name, header, tmp_path):
    echo = "printenv OMP_NUM_THREADS; printf '%s|'"
    settings = read_cluster(READY / f"{name}.toml")
    settings.account, settings.log_directory, settings.python = "ours", tmp_path, echo
    script = queues.worker_script(settings, "tls://127.0.0.1:9", "job1", Path("/a$b/key.pem"))
    assert set(header) <= set(script.splitlines())
    command = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True).stdout
    assert command.startswith("1\n-m|distributed.cli.dask_worker|tls://127.0.0.1:9|--name|job1|--nthreads|1|")
    for part in ("--nworkers|8|", "--dashboard-address|127.0.0.1:0|", "--tls-key|/a$b/key.pem|"):
        assert part in command


@pytest.mark.slow
def test_a_batch_launcher_loads_outside_the_main_thread(queues):
    program = f"""
import concurrent.futures, sys
from {queues.__name__} import array_script
from sweep.clusters.settings import read_cluster
concurrent.futures.ThreadPoolExecutor().submit(array_script, read_cluster(sys.argv[1]), [], "true").result()
"""
    subprocess.run([sys.executable, "-c", program, READY / "slurm.toml"], check=True)


PBS_LISTING = """
head:
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
11.head         me       workq    sweep        4242   1   8   15gb 01:00 R 00:12
12.head         me       workq    sweep         --    1   8   15gb 01:00 Q   --
13.head         me       workq    sweep        4243   1   8   15gb 01:00 C 01:00
14[].head       me       workq    sweep         --    1   8   15gb 01:00 B   --
14[1].head      me       workq    sweep        4244   1   8   15gb 01:00 X 00:30
14[2].head      me       workq    sweep        4245   1   8   15gb 01:00 R 00:01
"""
SGE_LISTING = """\
job-ID  prior   name   user  state submit/start at     queue        slots ja-task-ID
------------------------------------------------------------------------------------
     11 0.55500 sweep  me    r     01/02/2025 10:00:00 all.q@node1      8
     12 0.00000 sweep  me    qw    01/02/2025 10:00:00                  8
     13 0.00000 sweep  me    Eqw   01/02/2025 10:00:00                  8
     14 0.55500 sweep  me    r     01/02/2025 10:00:00 all.q@node1      8 2
"""


@pytest.mark.parametrize(
    ("name", "listing", "third"),
    [("pbs", PBS_LISTING, ("14", 0, "sweep", "queued")), ("sge", SGE_LISTING, ("13", 0, "sweep", "stuck"))],
    ids=["pbs", "sge"],
)
def test_a_listing_gives_each_job_that_has_not_ended(queues, monkeypatch, name, listing, third):
    monkeypatch.setattr(queues, "run_command", lambda words: listing)
    assert queues.listed_jobs(read_cluster(READY / f"{name}.toml"), "") == [
        ("11", 0, "sweep", "running"),
        ("12", 0, "sweep", "queued"),
        third,
        ("14", 2, "sweep", "running"),
    ]
