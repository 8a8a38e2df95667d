"""Definitions from a real kernel's cells, on a worker that shares no file with it, before and after a restart."""

import re
from pathlib import Path

import pytest

import sweep
from tests.clusters.test_existing import Dask
from tests.execution.test_progress import kernel, outputs, printed  # noqa: F401

PAGE = Path(__file__).parents[2] / "docs" / "own-methods.md"
DEFINITIONS = re.search(r"## Notebooks.*?```python\n(.*?)cube = sweep.run", PAGE.read_text(), re.DOTALL)[1]
MORE = """
from lightgbm import LGBMClassifier
from helpers import thinned
STEP = 2

def every_other(*, y):
    return thinned(len(y), STEP)

def broken(*, y):
    return y[len(y)]  # one too far

spec["splits"] = {"repeats": 2}
spec["algorithms"] += [
    {"learner": LGBMClassifier(n_estimators=3, verbose=-1)},
    {"learner": "knn", "selector": [every_other, broken]},
]
"""


@pytest.mark.slow
def test_the_same_definitions_resume_and_an_edit_is_noticed(project, spawn, tmp_path_factory, kernel):  # noqa: F811
    manager, connection = kernel
    cluster = Dask(spawn, tmp_path_factory.mktemp("dask"))
    cluster.worker("remote")
    (project / "helpers.py").write_text("def thinned(n, step):\n    return list(range(0, n, step))\n")

    def run(options=""):
        call = f"sweep.run(spec, 'cube.zarr', cluster='{cluster.address}', {options});"
        return outputs(connection, connection.execute(call, stop_on_error=False))

    def define(*cells):
        for cell in cells:
            assert "error" not in dict(outputs(connection, connection.execute(cell)))

    define(DEFINITIONS, MORE)
    assert re.search("computed 20 cells .* 0 already done, 4 failed", printed(run()))
    (traceback,) = sweep.failures("cube.zarr")["traceback"]
    assert "return y[len(y)]  # one too far" in traceback
    assert b"cloudpickle" not in (project / "cube.zarr" / "zarr.json").read_bytes()

    manager.restart_kernel(now=True)
    connection.wait_for_ready(120)
    define("unrelated = 1", "# moved\n" + DEFINITIONS, MORE, "central(X=np.eye(4), y=np.array([0, 1, 0, 1]))")
    assert "nothing computed; 20 already done, 4 failed" in printed(run())

    define("STEP = 3")
    refusal = dict(run())["error"]["evalue"]
    assert "knn-every_other-k5" in refusal and "`STEP` in every_other" in refusal and "central" not in refusal
    assert "computed 4 cells" in printed(run("recompute=True"))
    assert (sweep.open("cube.zarr")["n_prototypes"].sel(algorithm="knn-every_other-k5") == 54).all()
