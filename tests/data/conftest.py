import numpy as np
import pytest

from sweep.data.dataset import Dataset, Source
from sweep.data.load import load
from sweep.grid import Grid
from sweep.spec.load import load_spec
from tests.data.catalogue.repositories import CLOSED_PORT, serving


@pytest.fixture
def read(tmp_path):
    """Load text as a file with exactly these line ends; `test` is the text of a test file."""

    def read(text, file="data.csv", test=None, **options):
        for key, name, content in (("path", file, text), ("test_path", f"test-{file}", test)):
            if content is not None:
                options[key] = tmp_path / name
                options[key].write_bytes(content.encode() if isinstance(content, str) else content)
        return load(Source(name="data", **options))

    return read


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def grid(here):
    """Check and read the keys of one dataset, as a run does."""

    def grid(splits=None, **keys):
        spec = {"datasets": [keys], "algorithms": [{"learner": "knn", "k": 1}], "splits": splits or {}}
        return Grid.of(load_spec(spec))

    return grid


@pytest.fixture
def named(grid):
    """The dataset with these keys, in a spec."""
    return lambda **keys: grid({"kind": "given"} if "test_path" in keys else {"repeats": 1}, **keys).datasets[0]


@pytest.fixture
def dataset():
    """Build a dataset; a target of texts makes classes."""

    def dataset(target=None, inputs=None, **fields):
        inputs = np.zeros((len(target), 1)) if inputs is None else np.array(inputs, float)
        target, classes = np.zeros(len(inputs)) if target is None else np.array(list(target)), np.array([])
        if target.dtype.kind == "U":
            classes, target = np.unique(target, return_inverse=True)
        fields = {"name": "data", "categories": {}, "source_rows": np.arange(len(target))} | fields
        return Dataset(inputs=inputs, target=target, classes=tuple(classes.tolist()), **fields)

    return dataset


@pytest.fixture
def server(here, monkeypatch):
    """OpenML and PMLB on loopback, and an empty cache."""
    with serving() as (repositories, address):
        monkeypatch.setenv("SWEEP_CACHE", str(here / "cache"))
        monkeypatch.setenv("SWEEP_OPENML_URL", address)
        monkeypatch.setenv("SWEEP_PMLB_URL", f"{address}/datasets")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # A request that was not turned to this server meets a closed port, not the real host.
        monkeypatch.setenv("https_proxy", CLOSED_PORT)
        monkeypatch.setenv("http_proxy", CLOSED_PORT)
        monkeypatch.setattr("urllib.request._opener", None)
        monkeypatch.setattr("sweep.data.catalogue.cache.RETRY_SECONDS", (0, 0, 0))
        yield repositories


@pytest.fixture
def go_offline(monkeypatch):
    def go_offline():
        for variable in ("SWEEP_OPENML_URL", "SWEEP_PMLB_URL"):
            monkeypatch.setenv(variable, CLOSED_PORT)

    return go_offline
