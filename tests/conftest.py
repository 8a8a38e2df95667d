import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import sweep
from sweep.chain.settings import warm_up
from tests import spaced
from tests.sized import run_study
from tests.support import toml, write_project

gc.set_threshold(100_000)  # with so many libraries loaded, each full collection is slow
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

# Only tests that ask for the public data see it. The second name hands it on to pytest-xdist's workers.
PUBLIC_DATA = os.environ.setdefault("SWEEP_TESTS_DATA", os.environ.pop("SWEEP_DATA", ""))
# No test may reach a publisher: unless a test starts a server, downloads meet a closed local port.
os.environ["SWEEP_KEEL_URL"] = os.environ["SWEEP_UCI_URL"] = "http://127.0.0.1:9"
os.environ["SWEEP_OPENML_URL"] = os.environ["SWEEP_PMLB_URL"] = "http://127.0.0.1:9"
os.environ["SWEEP_CACHE"] = os.devnull


def has_room_in_memory(folder="/dev/shm"):
    """A container's is often tiny, and runs no programs."""
    if not os.access(folder, os.W_OK):
        return False
    return shutil.disk_usage(folder).free > 2**32 and not os.statvfs(folder).f_flag & os.ST_NOEXEC


# A store syncs each of its many files, which on a disk takes most of a test's time.
if sys.platform == "linux" and has_room_in_memory():
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_sessionstart(session):
    """Compile once, and not in every process that comes to need a kernel at the same time."""
    if not hasattr(session.config, "workerinput"):
        warm_up(["pam", "spam", "rbfn"])


def failed_if_skipped(report):
    """CI must provide all that a test needs, so there a skip of any kind is a failure."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("SWEEP_TESTS_MUST_RUN"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failed_if_skipped((yield))


def needs(available, reason):
    if not available:
        pytest.skip(reason)


@pytest.fixture
def public_data(monkeypatch):
    needs(PUBLIC_DATA and Path(PUBLIC_DATA, "keel").is_dir(), "SWEEP_DATA does not hold the KEEL sets")
    monkeypatch.setenv("SWEEP_DATA", PUBLIC_DATA)
    return Path(PUBLIC_DATA)


@pytest.fixture(scope="session")
def client():
    """One real worker process, shared by the tests that are not about the cluster."""
    from sweep.clusters.local.cluster import local_cluster

    with local_cluster(1) as cluster:
        cluster.client.wait_for_workers(1, timeout=120)  # or every run would wait for good
        yield cluster.client


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working directory with small.toml and its two datasets."""
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def reference(tmp_path_factory, client):
    """The cube of small.toml from an undisturbed run. Not to be changed."""
    folder = tmp_path_factory.mktemp("reference")
    write_project(folder)
    sweep.run(folder / "small.toml", folder / "cube.zarr", client)
    return folder / "cube.zarr"


@pytest.fixture
def cube(project, reference):
    """A copy of the reference, in the project."""
    return shutil.copytree(reference, project / "cube.zarr")


@pytest.fixture
def run(project, client):
    """Run the small spec, with some keys replaced by TOML text."""

    def run(store="cube.zarr", options=None, **keys):
        Path("changed.toml").write_text(toml(**keys))
        return sweep.run("changed.toml", store, client, **options or {})

    return run


@pytest.fixture(scope="session")
def sized(tmp_path_factory, client):
    """A cube with selectors of their own size, filters, generators and samples. Not to be changed."""
    return run_study(tmp_path_factory.mktemp("sized"), client)


@pytest.fixture(scope="session")
def in_spaces(tmp_path_factory, client):
    """A cube with algorithms in several spaces. Not to be changed."""
    return spaced.run_study(tmp_path_factory.mktemp("spaces"), client)
