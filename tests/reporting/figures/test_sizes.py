"""Figures and findings of a study in which size is a result."""

import numpy as np
import pytest

import sweep
from sweep.cell_table.loading import load
from sweep.reporting.figures.styles import algorithm_styles
from tests.reporting.conftest import opening_view
from tests.sized import NOISY

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


@pytest.fixture(scope="module")
def opened(sized):
    return sweep.open(sized)


def line_of(figure, label):
    (line,) = (line for axes in figure.axes for line in axes.lines if line.get_label() == label)
    return np.array(line.get_data())


def test_a_selector_stands_at_the_share_that_it_kept(opened):
    figure = sweep.ratio_figure(opened, where="dataset=kind60")
    means = opened.sel(dataset="kind60", noise="none")[["n_prototypes", "accuracy"]].mean("split")
    for label, ratios in {"knn-drop3-k1": [1], "knn-pam-k1": [0.2, 1], "knn-filter_enn-pam-k1": [0.2, 1]}.items():
        points = means.sel(algorithm=label, ratio=ratios)
        np.testing.assert_allclose(line_of(figure, label), [points["n_prototypes"] / 40, points["accuracy"]])
    assert len(figure.axes) == 1
    assert len({(style.colour, style.shape, style.fill) for style in algorithm_styles(load(opened)).values()}) == 15


def test_a_learning_curve_joins_the_samples_and_ends_without_a_filter(opened):
    figure = sweep.learning_figure(opened, where="dataset=kind60", noise=NOISY)
    means = opened["accuracy"].sel(dataset="kind60", noise=NOISY, ratio=1).mean("split")
    for k, rest in ((1, ["knn-k1"]), (3, [])):
        labels = [f"knn-filter_sample_share{share}-k{k}" for share in (0.3, 0.6)] + rest
        x, y = line_of(figure, f"knn-k{k}")
        np.testing.assert_allclose(x, [12, 24, 40][: len(labels)], atol=0.2)
        np.testing.assert_allclose(y, means.sel(algorithm=labels))
    with pytest.raises(sweep.InputError, match='filter = "sample"'):
        sweep.learning_figure(opened, where="filter=none")


@pytest.mark.parametrize("per_dataset", [False, True])
def test_the_staircase_runs_through_the_front(opened, per_dataset):
    where = ["noise=none", "dataset=kind45"] if per_dataset else ["noise=none"]
    table = sweep.tradeoff(opened, where=where, per_dataset=per_dataset).rename(columns={"mean": "score"})
    figure = sweep.tradeoff_figure(opened, where=where, per_dataset=per_dataset)
    (staircase,) = (line for line in figure.axes[0].lines if line.get_gid() == "front")
    np.testing.assert_allclose(staircase.get_xydata()[::2], table.loc[table["front"], ["kept", "score"]])
    of_network = table[table["algorithm"].str.startswith("rbfn")]
    np.testing.assert_allclose(line_of(figure, "rbfn-pam").T, of_network[["kept", "score"]])


@pytest.mark.slow
def test_a_report_on_a_filters_score_opens_where_there_is_noise(opened):
    _, items = opening_view(opened, "filter_recall", where={"noise": ["none", NOISY], "selector": ["enn", "kmeans"]})
    assert {item.noise for item in items.values()} == {None, NOISY}
    _, items = opening_view(opened, "filter_recall", ratio=0.2, where={"noise": NOISY, "selector": ["enn", "kmeans"]})
    assert any("generated points" in note.text for note in items["ranks"].notes)
