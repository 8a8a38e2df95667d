"""Titles and specs in figures, and what makes a figure fit for a paper."""

import copy
import re
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import sweep
from sweep.analysis.notes import Titles
from sweep.reporting.figures.charts import Chart, Point, panels
from sweep.reporting.figures.drawing import draw
from sweep.reporting.figures.scales import measured_axis, settings_axis
from sweep.reporting.figures.styles import algorithm_styles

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
    text = " ".join([figure.caption, *(node.get_text().replace("\n", " ") for node in figure.findobj(Text))])
    assert all(TITLES[label] in text for label in shown)
    assert not re.search("rbfn-pam|size45|hubness-0.3|size90|rbfn-random|knn-random-k1", text)


def assert_legible(figure):
    """No text lies on another, or beyond the edge."""
    FigureCanvasAgg(figure).draw()
    texts = [text for axes in figure.axes for text in axes.texts] + [
        text for own in figure.legends for text in own.texts
    ]
    for axes in (axes for axes in figure.axes if axes.axison):
        texts += [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.get_xticklabels(), *axes.get_yticklabels()]
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in texts if text.get_text()]
    assert not [text for text, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.corners())]
    assert not [(one, other) for (one, box), (other, other_box) in combinations(boxes, 2) if box.overlaps(other_box)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ratio", "noise", "time", "tradeoff", "rank", "effects", "diagnostics"])
def test_a_figure_fits_a_page_with_long_names_and_its_notes_are_a_caption(whole, name):
    cube = whole.sel(dataset=["size45", "size90"])
    cube.attrs = copy.deepcopy(cube.attrs)
    labels = ["rbfn-pam", "rbfn-random", "knn-random-k7", "size45"]
    cube.attrs["runs"][-1]["spec"]["titles"] = {
        label: f"{label}, as Müller and Wang have it in their second paper" for label in labels
    }
    figure = getattr(sweep, f"{name}_figure")(cube)
    assert all(figure.get_size_inches() <= (7.3, 9.5)) and len(figure.caption) > 40 and not figure.get_suptitle()
    assert not [text for text in figure.findobj(Text) if text.get_text().endswith(".")]
    assert_legible(figure)


def styles_of(pairs):
    labels = [{"label": f"{a}-{b}", "definition": {"learner": a, "selector": b}} for a, b in pairs]
    return algorithm_styles(SimpleNamespace(attrs={"labels": {"algorithm": labels}}, titles={}))


@pytest.mark.parametrize(
    "x",
    [
        settings_axis("K/N", [0.0125, 0.025, 0.0375, 0.05, 0.0625, 0.075, 0.0875]),
        measured_axis("training rows", [10_000, 70_000]),
        measured_axis("milliseconds", [0.0001, 0.09], wide="log"),
    ],
)
def test_ticks_do_not_collide(x):
    styles, series = styles_of([("knn", "pam")]), {"knn-pam": [Point(np.mean(x.limits), 1)]}
    charts = [Chart(name, x, measured_axis("MSE", [1]), panels(name, series, styles)) for name in "abc"]
    figure = draw(charts, styles, "", Titles())
    assert len(figure.axes[0].get_xticks()) > 1
    assert_legible(figure)


@pytest.mark.parametrize(
    "others", [[], [("rbfn", selector) for selector in "abcdefg"], [(learner, "a") for learner in "stuvwxyz"]]
)
def test_seven_selectors_have_seven_colours_and_shapes_in_one_panel(others):
    styles = styles_of([("knn", selector) for selector in "abcdefg"] + others)
    of_knn = [style for label, style in styles.items() if label.startswith("knn")]
    assert len({style.colour for style in of_knn}) == len({style.shape for style in of_knn}) == 7
    assert len({(style.shape, style.fill, style.dashes) for style in styles.values()}) == len(styles)
    assert len(panels("data", dict.fromkeys(styles, ()), styles)) == 1
