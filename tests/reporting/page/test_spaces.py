"""The report's section on spaces, and its figure."""

import numpy as np
import pytest

import sweep
from tests.reporting.conftest import MARKUP, opening_view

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
    assert "knn-nicdm-k7" in figure.get_suptitle()


def test_it_names_the_points_without_diagnostics_and_needs_spaces(in_spaces, reference):
    cube = sweep.open(in_spaces)
    cube["space_hubness_skewness"].loc[{"dataset": "kind2", "algorithm": "knn-scale_none-k1"}] = np.nan
    assert "knn-scale_none-k1 on kind2" in " ".join(sweep.space_figure(cube, "accuracy").get_suptitle().split())
    with pytest.raises(sweep.InputError, match="needs algorithms with a space"):
        sweep.space_figure(reference)


@pytest.mark.slow
def test_the_findings_take_one_change_at_a_time(in_spaces, reference):
    cube = sweep.open(in_spaces)
    sentences, shown = opening_view(cube)
    before, after = (means(cube, "space_hubness_skewness", name)[2] for name in ("knn-k1", "knn-scale_none-k1"))
    (scale,) = (text for text in sentences if text.startswith("With scale = none, MSE"))
    assert "of 1 comparison with" in scale and f"goes from {before:.2f} to {after:.2f}" in scale
    assert sum(text.startswith("With ") for text in sentences) == 4
    (hubness,) = (item.content for item in shown if item.name == "hubness" and item.result)
    assert "dataset's space" in hubness.caption() and "space_hubness_skewness" in hubness.caption()
    assert not any(item.section == "spaces" for item in opening_view(sweep.open(reference))[1])


@pytest.mark.slow
def test_the_page_names_the_dataset_of_a_point(in_spaces, tmp_path, visit):
    cube = sweep.open(in_spaces).assign_coords(dataset=[MARKUP, "kind2", "size"])
    cube.attrs["labels"]["dataset"][0]["label"] = MARKUP
    sweep.report(cube, tmp_path, "accuracy")
    assert (tmp_path / "tables/accuracy-spaces-ratio-1-noise-none.tex").exists()
    page = visit(tmp_path)
    tips = [mark.get_attribute("aria-label") for mark in page.locator("#spaces .panel .mark").all()]
    assert len(tips) == 10 and sum(f" on {MARKUP}, fall in skewness " in tip for tip in tips) == 5
    assert page.locator('[data-section="spaces"] tbody tr').count() == 10
