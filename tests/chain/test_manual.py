"""The examples of the page for contributors, entered in their tables as it says."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import sweep
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.selectors import SELECTORS
from tests.support import frames

PAGE = (Path(__file__).parents[2] / "docs/contributing.md").read_text()


@pytest.mark.slow
def test_the_selector_the_noise_model_and_the_space_run_together(project, threads, monkeypatch):
    examples = {}
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        exec(code, examples)
    for table, name in ((SELECTORS, "central"), (NOISE_MODELS, "jitter"), (VECTOR_DISTANCES, "rooted")):
        monkeypatch.setitem(table, name, examples[name.upper()])
    spec = {
        "datasets": {"path": "sizes.csv", "target": "size", "distance": "rooted", "scale": "none"},
        "splits": {"repeats": 1},
        "ratios": 0.25,
        "algorithms": {"learner": "knn", "selector": "central"},
        "noise": {"model": ["none", "jitter"], "rate": 0.5},
    }
    assert sweep.run(spec, "cube.zarr", threads)["n_corrupted"].values.ravel().tolist() == [0, 20]
    train = frames()[1].drop(sweep.predictions("cube.zarr", "noise=none")["row"])
    roots = np.sqrt(train.iloc[:, :3])
    kept = sweep.prototypes("cube.zarr").groupby("noise")["row"].agg(set)
    assert kept["none"] == set(train.index[cdist(roots, roots).sum(axis=1).argsort()[:10]]) != kept["jitter-0.5"]
