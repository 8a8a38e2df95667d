"""Noise that suits only some datasets, and twins behind a filter."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from tests.reporting.conftest import opening_view
from tests.store.harness import Sweep

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
KNN = {"learner": "knn", "k": 3}


def numbered(name, classes):
    labels = np.repeat(classes, 30)
    inputs = np.random.default_rng(len(name)).normal(size=(len(labels), 2)) + np.arange(len(labels))[:, None] // 30
    pd.DataFrame({"a": inputs[:, 0], "b": inputs[:, 1], "kind": labels}).to_csv(f"{name}.csv", index=False)
    return {"path": f"{name}.csv", "target": "kind", "task": "classification"}


def warned(*arguments, **keys):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = sweep.query(*arguments, **keys)
    return table, " ".join(str(warning.message) for warning in caught)


@pytest.mark.slow
def test_noise_that_names_an_absent_class_does_not_apply_there(project):
    datasets = [numbered("low", [1, 2]), numbered("high", [2, 3])]
    noise = [{"model": "pair", "order": [1, 2], "rate": 0.2}]
    store = Sweep(datasets=datasets, algorithms=[KNN], noise=noise).run("cube.zarr")
    table, text = warned(store, where="noise_model=pair", by="algorithm")
    assert "too few rows" not in text and table["mean"].notna().all()
    assert "names the class '1', which the dataset does not have: pair" in " ".join(table.attrs["notes"])


@pytest.mark.slow
def test_a_users_selector_that_keeps_what_the_filter_left_is_ranked_once(project):
    Path("mine.py").write_text(
        "def first(distances, y, n_prototypes, rng):\n    return list(range(n_prototypes))\n\n\n"
        "def every_other(distances, y, rng):\n    return list(range(0, len(y), 2))\n"
    )
    filtered = KNN | {"filter": "enn", "selector": ["none", "mine:first", "mine:every_other"]}
    store = Sweep(algorithms=[KNN, filtered]).run("cube.zarr")
    ranked = " ".join(sweep.rank(store)["algorithm"])
    assert "every_other" in ranked and "first" not in ranked


def test_a_figure_at_a_small_ratio_has_the_selectors_of_their_own_size(project):
    store = Sweep(algorithms=[KNN | {"selector": ["random", "enn"]}], ratios=[0.5, 1]).run("cube.zarr")
    figure = sweep.noise_figure(store, ratio=0.5)
    assert "knn-enn-k3" in [line.get_label() for line in figure.axes[0].lines] and "its own share" in figure.caption


@pytest.mark.slow
def test_a_learner_without_distances_is_no_evidence_on_a_reduction(project):
    spaces = {"hubness_reduction": ["none", "nicdm"], "scale": ["zscore", "minmax"]}
    store = Sweep(algorithms=[KNN | {"space": spaces}, {"learner": "dummy", "space": spaces}]).run("cube.zarr")
    with pytest.warns(sweep.SweepWarning, match="use no distances and so equal their references: dummy"):
        table = sweep.compare(store, reference_at="space=baseline")
    reduced = table["algorithm"][table["algorithm"].str.contains("nicdm")]
    assert len(reduced) and reduced.str.startswith("knn").all() and table["algorithm"].str.startswith("dummy").any()


def test_diagnostics_at_different_k_are_not_pooled_in_silence(project):
    datasets = [numbered("low", [1, 2]) | {"hubness_k": 3}, numbered("high", [2, 3])]
    store = Sweep(datasets=datasets, algorithms=[KNN]).run("cube.zarr")
    assert "k = 3 on low; k = 10 on high" in warned(store, "hub_share", by="algorithm")[1]
    assert not warned(store, "hub_share", where="dataset=low")[1]


@pytest.mark.slow
def test_a_report_at_a_small_ratio_has_the_spaces_at_ratio_one(project):
    algorithms = [KNN | {"selector": ["pam", "random"]}, KNN | {"space": {"hubness_reduction": ["none", "mp"]}}]
    store = Sweep(algorithms=algorithms, ratios=[0.5, 1]).run("cube.zarr")
    spaces = opening_view(store, None)[1]["spaces"]
    assert spaces.ratio == 0.5 and list(spaces.content[0].panels[0].series) == ["knn-mp-k3"]
    assert "skipped or not requested" not in " ".join(sweep.rank(store, where="ratio=0.5").attrs["notes"])


@pytest.mark.slow
def test_a_users_learner_on_distances_is_compared_across_reductions(project):
    own = {"learner": "sklearn.neighbors:KNeighborsClassifier", "space": {"hubness_reduction": ["none", "nicdm"]}}
    store = Sweep(algorithms=[own, own | {"metric": "precomputed"}]).run("cube.zarr")
    table = sweep.compare(store, reference_at="space=baseline")
    assert len(table) and table["algorithm"].str.contains("precomputed").all()
