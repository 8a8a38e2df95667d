"""A noise function that takes no rate is at no rate, and least of all with the clean labels."""

import numpy as np
import pytest

import sweep
from tests.store.harness import Sweep

NOISE = [
    {"model": "none"},
    {"model": "tests.analysis.test_noise_without_rate:rolled"},
    {"model": "uniform", "rate": [0, 0.2]},
]
ROLLED = "tests.analysis.test_noise_without_rate.rolled"


def rolled(y):
    return np.roll(y, 1)


@pytest.fixture(scope="module", params=[None, 0.0], ids=["today", "as the release stored it"])
def store(request, tmp_path_factory):
    keys = {"datasets": {"name": "sklearn-wine"}, "splits": {"repeats": 3}, "ratios": 1}
    made = Sweep(**keys, algorithms={"learner": "knn", "k": [1, 5]}, noise=NOISE)
    coordinates = made.grid.labels["noise"][1]["coordinates"]
    assert coordinates["noise_rate"] is None
    coordinates["noise_rate"] = request.param
    return made.run(tmp_path_factory.mktemp("rateless") / "cube.zarr")


def test_it_is_not_averaged_with_clean_labels(store):
    by_rate, by_label = sweep.query(store, by="noise_rate"), sweep.query(store, by="noise").set_index("noise")["mean"]
    np.testing.assert_array_equal(by_rate["noise_rate"], [0, np.nan, 0.2])
    np.testing.assert_allclose(by_rate["mean"], by_label[["none", ROLLED, "uniform-0.2"]])
    assert set(sweep.query(store, where="noise_rate=0")["noise"]) == {"none", "uniform-0"}
    assert set(sweep.query(sweep.open(store), where="noise_rate!=0")["noise"]) == {ROLLED, "uniform-0.2"}


def test_its_loss_has_a_column_of_its_own(store):
    text = sweep.robustness(store)._repr_html_()
    assert text.index("loss at 0.2") < text.index("loss (no rate)") and "nan" not in text


@pytest.mark.slow
def test_figures_against_the_rate_name_it_and_the_report_has_its_effect(store, tmp_path):
    for figure in (sweep.noise_figure(store), sweep.robustness_figure(store)):
        assert f"no rate: {ROLLED}" in figure.caption
    sweep.report(store, tmp_path / "report")
    (effects,) = (tmp_path / "report").rglob("*noise-effects*.csv")
    assert ROLLED in effects.read_text()
