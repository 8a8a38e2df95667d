"""A small study of spaces, and its distances by hand."""

import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import sweep

K = 4
PCA = {"transform": "sklearn.decomposition.PCA", "transform_params": {"n_components": 3}}
ALGORITHMS = [
    {"learner": "knn", "k": 3, "space": {"distance": ["euclidean", "cosine"], "hubness_reduction": ["none", "nicdm"]}},
    {"learner": "knn", "k": 3, "space": PCA | {"distance": "euclidean"}},
    {"learner": "knn", "k": 1},
    {"learner": "knn", "k": 1, "space": {"scale": "none"}},
    {"learner": "knn", "k": 7, "space": {"hubness_reduction": "nicdm"}},  # which has no baseline
    {"learner": "knn", "k": 3, "weights": "distance", "space": {"hubness_reduction": "csls"}},  # which cannot run
]


def _frame(seed, task):
    rng = np.random.Generator(np.random.PCG64(seed))
    inputs = rng.random((60, 12)) * np.arange(1, 13)
    signal = inputs[:, 0] + inputs[:, 1] / 2 + rng.random(60) / 2
    return (
        pd.DataFrame(inputs).add_prefix("x").assign(y=signal if task == "size" else np.where(signal > 1.25, "a", "b"))
    )


FRAMES = {"kind1": _frame(1, "kind"), "kind2": _frame(2, "kind"), "size": _frame(3, "size")}


def run_study(folder, client):
    spec = {
        "datasets": [{"name": name, "data": frame, "target": "y", "hubness_k": K} for name, frame in FRAMES.items()],
        "splits": {"kind": "kfold", "folds": 3},
        "algorithms": ALGORITHMS,
        "noise": {"model": ["none", "hubness"], "rate": 0.3},
    }
    with warnings.catch_warnings(action="ignore", category=sweep.SweepWarning):
        sweep.run(spec, folder / "cube.zarr", client)
    return folder / "cube.zarr"


def distances_by_hand(inputs, algorithm):
    """Among the training rows, in the space that the label spells."""
    if "scale_none" not in algorithm:
        inputs = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    if "PCA" in algorithm:
        inputs = inputs @ np.linalg.svd(inputs)[2][:3].T
    distances = cdist(inputs, inputs, "cosine" if "cosine" in algorithm else "euclidean")
    if "nicdm" in algorithm:
        means = np.sort(distances, axis=1)[:, 1:11].mean(axis=1)
        distances = distances / np.sqrt(np.outer(means, means))
    return distances
