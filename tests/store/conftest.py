import os
import shutil
import uuid

import pytest

from sweep.store import layout
from sweep.store.storage import Storage
from tests.conftest import needs
from tests.store import s3_servers
from tests.store.harness import Sweep


def isolate_from_aws(patch):
    """No test may use the developer's account, or ask a metadata address for one."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "SWEEP_LEASE")) or name.lower().endswith("_proxy"):
            patch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        patch.setenv(name, os.devnull)
    patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    patch.setenv("AWS_ACCESS_KEY_ID", s3_servers.KEY)
    patch.setenv("AWS_SECRET_ACCESS_KEY", s3_servers.SECRET)
    patch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    patch.setattr("fsspec.config.conf", {})


@pytest.fixture(autouse=True)
def no_aws(monkeypatch):
    isolate_from_aws(monkeypatch)


@pytest.fixture(scope="session")
def starting_seaweed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        isolate_from_aws(patch)
        with s3_servers.seaweed(tmp_path_factory.mktemp("seaweed")) as server:
            patch.undo()
            yield server


@pytest.fixture(scope="session", autouse=True)
def head_start(request):
    """A new SeaweedFS idles for many seconds before it takes writes, which the tests in folders can use."""
    if shutil.which("weed") and any("seaweed" in item.fixturenames for item in request.session.items):
        request.getfixturevalue("starting_seaweed")


@pytest.fixture(scope="session")
def seaweed(request):
    needs(shutil.which("weed"), "SeaweedFS (`weed`) is not on PATH")
    return request.getfixturevalue("starting_seaweed").ready()


@pytest.fixture
def s3(seaweed, project, monkeypatch):
    """The URL of a store that does not exist yet."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed.endpoint)
    return f"s3://{s3_servers.BUCKET}/{uuid.uuid4().hex}/cube.zarr"


@pytest.fixture
def relay(seaweed, project, monkeypatch):
    """As `s3`, with the URL in `relay.store`."""
    with s3_servers.Relay(seaweed.port) as relay:
        relay.store = f"s3://{s3_servers.OPEN_BUCKET}/{uuid.uuid4().hex}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.endpoint)
        yield relay


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def store(request, project):
    return request.getfixturevalue("s3") if request.param == "s3" else "cube.zarr"


@pytest.fixture
def few_variables(monkeypatch):
    """Each variable is written like the next, and costs as many files and requests."""
    names = ("accuracy", "n_test", "n_prototypes", "n_corrupted", "n_suspicions", "run", "skip_reason", "diagnostics_k")
    monkeypatch.setattr(
        layout, "CELL_VARIABLES", {name: layout.CELL_VARIABLES[name] for name in (*names, "log_length")}
    )


@pytest.fixture
def tiny(project, few_variables):
    return Sweep()


@pytest.fixture
def small_chunks(project, monkeypatch):
    """Chunks so small that growth and appends cross their edges. One thread gives each write a moment of its own."""
    monkeypatch.setattr(layout, "_CELLS_PER_CHUNK", 4)
    monkeypatch.setattr(layout, "_ENTRIES_PER_CHUNK", 100)
    monkeypatch.setattr(layout, "_LABELS_PER_CHUNK", 2)
    monkeypatch.setattr(Storage, "each", lambda self, action, items: [action(item) for item in items])
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # matters to a power cut only
