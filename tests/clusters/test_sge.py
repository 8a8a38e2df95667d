"""Batch jobs on a real Grid Engine of one node, from Debian's packages as .ci/servers.sh unpacks them."""

import re
import signal
import time
from pathlib import Path

import pytest

from tests.clusters.harness import KERNEL_CACHE, Sleepy, alive, needs_module, python_command, write_cluster
from tests.clusters.network import PATH, Namespace
from tests.conftest import needs
from tests.support import COMMAND, until

UNPACKED = Path(__file__).parents[2] / ".tools/gridengine"
PROGRAMS, SHARED = "/usr/lib/gridengine", UNPACKED / "usr/share/gridengine"  # the first is mounted there
pytestmark = pytest.mark.slow


def changed(text, **settings):
    for key, value in settings.items():
        text, count = re.subn(rf"(?m)^{key}\s.*", f"{key} {value}", text)
        assert count == 1, key
    return text


@pytest.fixture
def sge(spawn, tmp_path_factory):
    needs_module("dask_jobqueue")
    needs(SHARED.is_dir(), "Grid Engine is not unpacked")
    node, root = Namespace(spawn, "node"), tmp_path_factory.mktemp("sge")
    for name in ("default/common", "spool", "qmaster/job_scripts", "execd"):
        (root / name).mkdir(parents=True)
    (root / "hosts").write_text("127.0.0.1 localhost\n127.0.0.2 node\n")
    (root / "default/common/act_qmaster").write_text("node\n")
    (root / "default/common/host_aliases").write_text("node localhost\n")
    places = {"spooling_params": root / "spool", "binary_path": PROGRAMS, "qmaster_spool_dir": root / "qmaster"}
    bootstrap = changed((SHARED / "default-bootstrap").read_text(), admin_user="none", **places)
    (root / "default/common/bootstrap").write_text(bootstrap)
    relaxed = {
        "min_uid": 0,
        "min_gid": 0,
        "load_report_time": "00:00:02",
        "mailer": "/bin/true",
        "login_shells": "none",
    }
    configuration = changed((SHARED / "default-configuration").read_text(), execd_spool_dir=root / "execd", **relaxed)
    (root / "global").write_text(configuration)
    node.inside += [f"SGE_ROOT={root}", "SGE_ND=1", f"PATH={PROGRAMS}:{PATH}", f"LD_LIBRARY_PATH={PROGRAMS}"]
    node.run(f"""
        mount --bind {root}/hosts /etc/hosts; ip address add 127.0.0.2/8 dev lo
        mount -t overlay -o lowerdir={UNPACKED.resolve()}/usr/lib:/usr/lib unpacked /usr/lib
        spoolinit berkeleydb libspoolb {root}/spool init
        spooldefaults.bin configuration {root}/global
        spooldefaults.bin complexes {SHARED}/util/resources/centry
        spooldefaults.bin usersets {SHARED}/util/resources/usersets
        spooldefaults.bin managers root
    """)
    spawn(*node.inside, "sge_qmaster").until(lambda: "root" in node.run("qconf -sm || true"))
    queue = {"qname": "all.q", "hostlist": "node", "slots": 4, "load_thresholds": "NONE", "pe_list": "NONE"}
    (root / "queue").write_text(changed(node.run("qconf -sq"), **queue))
    (root / "scheduler").write_text(changed(node.run("qconf -ssconf"), schedule_interval="0:0:1"))
    node.run(f"qconf -as node; qconf -Aq {root}/queue; qconf -Msconf {root}/scheduler")
    spawn(*node.inside, "sge_execd")
    node.jobs = lambda: re.findall(r"(?m)^ *(\d+) ", node.run("qstat"))
    yield node
    if jobs := node.jobs():
        node.run(f"qdel {' '.join(jobs)} || true")


def test_sge_replaces_a_job_that_is_deleted_and_leaves_none(sge, gated, spawn):
    def run(name, **keys):
        usual = {"launcher": "sge", "cores": 1, "memory": "2 GB", "walltime": "1-00:00:00", "python": python_command()}
        usual |= {"log_directory": f"{name}'s logs", "job_script_prologue": [f"export NUMBA_CACHE_DIR={KERNEL_CACHE}"]}
        file = write_cluster(f"{name}.toml", **usual | keys)
        return gated.run(spawn, file, f"{name}.zarr", [*sge.inside, "env", f"--chdir={gated.project}"])

    assert "unknown queue" in run("refused", queue="nowhere").ends(1)
    assert "no such module" in run("dying", job_script_prologue=["echo no such module >&2", "exit 1"]).ends(1)

    driver = run("cube")
    first = driver.until(gated.held)
    (job,) = sge.jobs()
    assert "h_rt=86400" in sge.run(f"qstat -j {job}")
    sge.run(f"qdel {job}")
    until(lambda: not alive(first))
    second = driver.until(gated.held)
    assert "another takes its place" in driver.log
    driver.send_signal(signal.SIGKILL)
    until(lambda: not alive(second) and not sge.jobs())

    gated.open()
    run("cube").ends(0)
    until(lambda: not sge.jobs())
    gated.assert_right()


def test_a_submitted_array_finishes_in_rounds_and_can_be_stopped(sge, project, spawn, client, tmp_path_factory):
    def command(*words):
        return spawn(*sge.inside, "env", f"--chdir={project}", *COMMAND, *words).ends(0)

    def submit(**more):
        file = write_cluster("c.toml", launcher="sge", jobs=2, cores=1, memory="2 GB", **keys | more)
        return command("submit", "sleepy.toml", "--store", store, "--cluster", file)

    sleepy, store = Sleepy(project, tmp_path_factory.mktemp("fits") / "log", 45), "it's a $(cube).zarr"
    prologue = [
        *sleepy.prologue,
        f"export NUMBA_CACHE_DIR={KERNEL_CACHE}",
        f"[ $SGE_TASK_ID = 2 ] || export PATH={PROGRAMS}:$PATH LD_LIBRARY_PATH={PROGRAMS}",  # only one may submit
    ]
    keys = {"walltime": "00:00:45", "python": python_command(), "job_script_prologue": prologue}
    keys["log_directory"] = "it's logs"
    submit(job_extra_directives="-h")
    assert "2 queued" in command("status", store)
    command("stop", store)
    assert not sge.jobs()

    submit()
    until(lambda: not sge.jobs() or time.sleep(0.5), 600)
    first, second = (path.read_text() for path in sorted(Path("it's logs").iterdir()))
    assert "goes on with this shard" in first and "goes back into the queue" in second
    sleepy.assert_finished_in_rounds(store, client)
