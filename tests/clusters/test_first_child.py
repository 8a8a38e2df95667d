"""A local worker forks its first child, which then has scikit-learn already."""

from pathlib import Path

import numpy as np
import pytest

import sweep

MODEL = """
import os, sys
from sklearn.dummy import DummyRegressor

class Model(DummyRegressor):
    def predict(self, X):
        print("said")
        assert not sys.flags.hash_randomization and os.getpid() == os.getsid(0) and os.environ["OMP_NUM_THREADS"] == "1"
        return [float("sweep.trial.child" not in sys.orig_argv)] * len(X)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("module", "is_fork"), [("mine", True), ("zict", False)])
def test_unless_it_has_a_module_with_the_name_of_the_users(module, is_fork, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(f"{module}.py").write_text(MODEL)
    data = {"name": "d", "data": tuple(np.random.default_rng(0).random(shape) for shape in [(20, 2), 20])}
    spec = {"datasets": data, "splits": {"repeats": 2}, "algorithms": {"learner": f"{module}:Model"}}
    sweep.run(spec, "cube.zarr", workers=1)
    assert sweep.predictions("cube.zarr")["predicted"].tolist() == [is_fork] * 4
    assert sweep.open("cube.zarr")["log_length"].min() > 0
