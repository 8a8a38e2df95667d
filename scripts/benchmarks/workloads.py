"""The grids that sweep and its peers both run, generated sets, and two large real ones."""

import os
from pathlib import Path

import numpy as np

CLASSES = ["dermatology", "glass", "heart", "wdbc", "wine", "yeast"]
NUMBERS = ["autoMPG8", "baseball", "forestFires", "machineCPU", "stock", "treasury"]
LARGE_REAL = ["california", "house"]  # 20,640 × 8 and 22,784 × 16, for regression
REPEATS, RATIOS, KS, RATES = 10, [0.2, 0.4, 0.6, 0.8, 1.0], [1, 3, 5], [0.0, 0.1, 0.2, 0.3, 0.4]
HUB_KS, HUB_RATES = [1, 3, 5, 10, 20], [0.1, 0.2, 0.3]


def keel_spec(repeats=REPEATS):
    return f"""
ratios = {RATIOS}
datasets = [{", ".join(f"{{ name = {name!r}, duplicates = 'keep' }}" for name in CLASSES + NUMBERS)}]
splits = {{ repeats = {repeats}, stratify = false }}
algorithms = [
  {{ learner = "rbfn", selector = "pam" }},
  {{ learner = "knn", selector = "pam", k = {KS}, weights = "auto" }},
]
noise = [{{ model = "none" }}, {{ model = "hubness", rate = {RATES[1:]} }}]
"""


def hub_spec(dataset):
    return f"""
datasets = [{dataset}]
splits = {{ kind = "kfold", folds = 10 }}
algorithms = [{{ learner = ["knn", "ecknn", "ewknn", "ewcknn"], k = {HUB_KS} }}]
noise = [{{ model = "none" }}, {{ model = ["gaussian", "hubness"], rate = {HUB_RATES} }}]
"""


def counts(n, p, seed=0):
    """Like BlogFeedback: a few heavy-tailed counts, many sparse indicators, and some duplicate rows."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(1, 1.2, (n, 1))
    inputs = np.hstack(
        [rng.poisson(activity, (n, p // 4)), rng.random((n, p - p // 4)) < 0.3 * rng.random(p - p // 4) ** 4]
    )
    inputs[: n // 20] = inputs[rng.integers(n // 20, n, n // 20)]
    return inputs.astype(float), inputs[:, 0] + rng.normal(size=n)


def normal(n, p, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(n, p))
    return inputs, np.sin(inputs).sum(axis=1) + rng.normal(size=n)


def clusters(n, p, seed=0):
    """Ten overlapping clusters, with two classes and a number that depend on them."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(10, size=n)
    inputs = rng.normal(size=(10, p))[cluster] + rng.normal(size=(n, p))
    return inputs, cluster % 2, inputs[:, :3].sum(axis=1) + rng.normal(size=n)


def classes(n, p, seed=0):
    """Five overlapping classes, equally far apart for every p."""
    rng = np.random.default_rng(seed)
    centres, y = rng.normal(size=(5, p)) * 4 / np.sqrt(p), rng.integers(5, size=n)
    return centres[y] + rng.normal(size=(n, p)), y


def walks(n, length=256, shortest=None, seed=0):
    """Random walks around a wave for each of five classes. Shorter ones end in NaN."""
    rng = np.random.default_rng(seed)
    y, steps = rng.integers(5, size=n), np.arange(length)
    waves = np.sin(2 * np.pi * ((1 + y[:, None]) * steps / length + rng.random((n, 1))))
    series = waves + rng.normal(0, 0.1, (n, length)).cumsum(axis=1)
    return np.where(steps < rng.integers(shortest or length, length + 1, (n, 1)), series, np.nan), y


def real(name):
    """The inputs, unscaled, and the target of one of LARGE_REAL."""
    table = np.loadtxt(Path(os.environ["SWEEP_DATA"], "keel", f"{name}.dat"), delimiter=",", comments="@")
    return table[:, :-1], table[:, -1]


def saved(inputs, y, name="data"):
    """The dataset's table in a spec. Whole numbers in `y` are classes."""
    np.savez(name, X=inputs, y=y)
    task = "regression" if y.dtype.kind == "f" else "classification"
    return f'{{ path = "{name}.npz", task = "{task}", duplicates = "keep" }}'
