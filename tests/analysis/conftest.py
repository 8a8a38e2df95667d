import pytest

import sweep
from tests.support import frames


@pytest.fixture(scope="session")
def study(tmp_path_factory, client):
    """Six datasets, an unedited learner, one for numbers only, and noise with and without a uniform counterpart."""
    folder, datasets = tmp_path_factory.mktemp("study"), []
    for n in (40, 50, 60):
        for frame, target in zip(frames(n), ("kind", "size"), strict=True):
            frame.to_csv(folder / f"{target}{n}.csv", index=False)
            datasets.append({"path": str(folder / f"{target}{n}.csv"), "target": target})
    spec = {
        "ratios": [0.3, 1.0],
        "datasets": datasets,
        "splits": {"kind": "kfold", "folds": 3, "repeats": 2},
        "algorithms": [
            {"learner": "rbfn", "selector": ["pam", "random"]},
            {"learner": "knn", "selector": ["random", "none"], "k": [1, 7]},
            {"learner": "ecknn", "selector": "random", "k": 3},
        ],
        "noise": [
            {"model": "none"},
            {"model": ["gaussian", "uniform", "hubness"], "rate": 0.3},
            {"model": ["hubness", "gaussian"], "rate": 0.3, "sigma": 2},
            {"model": "hubness", "rate": 0.1},
        ],
    }
    sweep.run(spec, folder / "study.zarr", client)
    return folder / "study.zarr"


@pytest.fixture(scope="session")
def _opened(study):
    return sweep.open(study)


@pytest.fixture
def results(_opened):
    """The study in memory, free to change."""
    return _opened.copy(deep=True)
