"""Titles and specs in figures, and the report's own way of drawing them."""

import copy
import io
import re

import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text
from scipy.ndimage import minimum_filter

import sweep
from sweep.analysis.notes import Titles
from sweep.cell_table.loading import load
from sweep.reporting.figures.arrangement import arrange
from sweep.reporting.figures.drawing import draw, picture
from sweep.reporting.figures.flat import draw_flat
from sweep.reporting.figures.styles import algorithm_styles
from tests.reporting.conftest import opening_view

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
TITLES = {"rbfn-pam": "Ours, $5 and $6", "size45": "Small", "hubness-0.3": "on hubs"}


@pytest.mark.parametrize(
    ("name", "options", "shown"),
    [
        ("ratio", {"noise": "hubness-0.3"}, TITLES),
        ("noise", {}, ["rbfn-pam", "size45"]),
        ("time", {"noise": "hubness-0.3"}, TITLES),
        ("robustness", {}, ["rbfn-pam", "size45"]),
        ("tradeoff", {"per_dataset": True}, ["rbfn-pam", "size45"]),
        ("rank", {}, ["rbfn-pam"]),
        ("diagnostics", {}, ["size45"]),
    ],
)
def test_a_figure_has_the_titles_and_keeps_to_a_spec(whole, stored, name, options, shown):
    cube = whole.sel(dataset=["size45", "size90"])
    cube.attrs = copy.deepcopy(cube.attrs)
    cube.attrs["runs"][-1]["spec"]["titles"] = TITLES
    spec = {
        "ratios": [0.3, 1.0],
        "datasets": [{"path": str(stored.parent / "size45.csv"), "target": "size"}],
        "splits": {"kind": "kfold", "folds": 4},
        "algorithms": [{"learner": "rbfn", "selector": "pam"}, {"learner": "knn", "selector": "random", "k": 7}],
        "noise": [{"model": "none"}, {"model": "hubness", "rate": 0.3}],
    }
    figure = getattr(sweep, f"{name}_figure")(cube, spec=spec, **options)
    text = " ".join(" ".join(node.get_text() for node in figure.findobj(Text)).split())
    assert all(TITLES[label] in text for label in shown)
    assert not re.search("rbfn-pam|size45|hubness-0.3|size90|rbfn-random|knn-random-k1", text)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["by-time", "tradeoff", "hubs-or-uniform"])
def test_a_reports_file_is_the_picture_of_the_figure_with_axes(whole, name):
    cube = whole.copy(deep=True)
    if name == "by-time":  # on a log scale
        cube["mse"] *= np.array([1, 10, 100, 1000])[:, None]
        cube["time_total"][:] = np.array([1, 4, 2, 3])[:, None] / 1000
    item = next(item for item in opening_view(cube)[1] if item.name == name and isinstance(item.content, list))
    styles = algorithm_styles(load(cube))
    arguments = item.content, styles, item.title, item.notes[0], Titles()
    figures = draw(*arguments), draw_flat(arrange(*arguments), styles)
    first, second = (imread(io.BytesIO(picture(figure, "png")))[..., :3].min(axis=-1) for figure in figures)
    for one, other in ((first, second), (second, first)):
        # All ink of one lies within two pixels of the other's.
        assert (one < 0.6).any() and (minimum_filter(other, 5)[one < 0.6] < 0.8).all()
