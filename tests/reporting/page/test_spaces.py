"""The report's section on spaces, and its figure."""

import numpy as np
import pytest

import sweep
from tests.reporting.conftest import opening_view

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


def means(cube, name, algorithm):
    return cube[name].sel(ratio=1, noise="none", algorithm=algorithm).mean("split")


def test_the_figure_has_the_fall_and_the_gain_of_each_dataset(in_spaces):
    cube, figure = sweep.open(in_spaces), sweep.space_figure(in_spaces)
    own, baseline = "knn-cosine-nicdm-k3", "knn-cosine-k3"
    fall = means(cube, "space_hubness_skewness", baseline) - means(cube, "space_hubness_skewness", own)
    gains = {
        "gain in accuracy": means(cube, "accuracy", own) - means(cube, "accuracy", baseline),
        "relative gain in MSE": 1 - means(cube, "mse", own) / means(cube, "mse", baseline),
    }
    panels = [axes for axes in figure.axes if axes.get_title() == "hubness_reduction = nicdm"]
    assert len(figure.axes) == 8 and len(panels) == 2
    for axes in panels:
        (line,) = (line for line in axes.lines if line.get_label() == own)
        gain = gains[axes.get_ylabel()].dropna("dataset")
        np.testing.assert_allclose(line.get_xydata().T, [fall.sel(dataset=gain["dataset"]), gain], atol=1e-12)
    assert "knn-nicdm-k7" in figure.caption


def test_it_names_the_points_without_diagnostics_and_needs_spaces(in_spaces, reference):
    cube = sweep.open(in_spaces)
    cube["space_hubness_skewness"].loc[{"dataset": "kind2", "algorithm": "knn-scale_none-k1"}] = np.nan
    assert "knn-scale_none-k1 on kind2" in sweep.space_figure(cube, "accuracy").caption
    with pytest.raises(sweep.InputError, match="needs algorithms with a space"):
        sweep.space_figure(reference)


def test_the_page_has_the_figure_and_says_whose_hubness_it_shows(in_spaces):
    _, items = opening_view(in_spaces)
    assert len(items["spaces"].content) == 4 and "dataset's own space" in items["hubness"].content.caption
