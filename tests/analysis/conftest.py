import pytest

import sweep
from tests.store.harness import Sweep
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


TITLES = {"knn-k1": r"1-NN (ours) <b>$x_1$ & \bye", "kind20": "Ash | elm", "none": "Clean", "uniform-0.3": "Heavy"}


@pytest.fixture(scope="session")
def benchmark(tmp_path_factory):
    """Fourteen datasets of classes and a copy of the first, with titles. At ratio 1, two algorithms are twins."""
    folder, datasets = tmp_path_factory.mktemp("benchmark"), []
    for n in range(20, 34):
        frames(2 * n)[0].to_csv(folder / f"kind{n}.csv", index=False)
        datasets.append({"path": str(folder / f"kind{n}.csv"), "target": "kind"})
    return Sweep(
        datasets=[*datasets, datasets[0] | {"name": "copy", "scale": "none"}],
        ratios=[0.5, 1.0],
        splits={"kind": "kfold", "folds": 3},
        algorithms=[{"learner": "knn", "k": [1, 3, 5]}, {"learner": "knn", "k": 1, "selector": "random"}],
        noise=[{"model": "none"}, {"model": "uniform", "rate": [0.1, 0.3]}],
        titles=TITLES,
    ).run(folder / "benchmark.zarr")


@pytest.fixture(scope="session")
def _opened_benchmark(benchmark):
    return sweep.open(benchmark)


@pytest.fixture
def suite(_opened_benchmark):
    """The benchmark in memory without the copy, free to change."""
    return _opened_benchmark.drop_sel(dataset="copy").copy(deep=True)
