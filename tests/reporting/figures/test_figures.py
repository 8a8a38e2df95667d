from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.reporting.figures.drawing import picture
from sweep.reporting.figures.scales import measured_axis
from sweep.reporting.figures.styles import algorithm_styles
from sweep.stats.multiple_comparisons import nemenyi

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")


def drawn(figure, title, algorithm):
    """One line's places and values, and its intervals."""
    (axes,) = (own for own in figure.axes if own.get_title() == title)
    lines = [own for own in axes.lines if own.get_marker() != "None"]
    i = [own.get_label() for own in lines].index(algorithm)
    return *lines[i].get_data(), np.array([own[:, 1] for own in axes.collections[i].get_segments()])


def look(line):
    return line.get_color(), line.get_marker(), line.get_markerfacecolor(), line.get_fillstyle()


@pytest.mark.parametrize(("test", "overlap"), [("corrected", 1 / 3), ("student", 0)])
def test_curves_have_the_means_of_the_tables_and_t_intervals(whole, test, overlap):
    x, y, intervals = drawn(sweep.ratio_figure(whole, "mae", test=test, alpha=0.1), "size90", "knn-random-k1")
    where = {"dataset": "size90", "algorithm": "knn-random-k1", "noise": "none"}
    table = sweep.query(whole, "mae", where).sort_values("ratio")
    half = stats.t.ppf(0.95, 3) * table["sd"] * np.sqrt(1 / 4 + overlap)
    np.testing.assert_allclose(x, [0.3, 1], atol=0.03)
    np.testing.assert_allclose(y, table["mean"])
    np.testing.assert_allclose(intervals.T, [table["mean"] - half, table["mean"] + half])


@pytest.mark.slow
def test_noise_loss_time_and_hubness_figures_have_the_numbers_of_the_cube(whole):
    at = {"dataset": "size45", "algorithm": "rbfn-pam", "ratio": 1}
    cells = whole.sel(at).mean("split")
    x, y, _ = drawn(sweep.noise_figure(whole, "r2", ratio=1), "size45\nhubness noise", "rbfn-pam")
    np.testing.assert_allclose(x, [0, 0.3], atol=0.03)
    np.testing.assert_allclose(y, cells["r2"].sel(noise=["none", "hubness-0.3"]))

    _, y, intervals = drawn(
        sweep.robustness_figure(whole, "r2", ratio=1, against="uniform"), "size45\nhubness noise", "rbfn-pam"
    )
    table = sweep.robustness(whole, "r2", at, against="uniform")
    np.testing.assert_allclose(y, cells["r2"].sel(noise="gaussian-0.3") - cells["r2"].sel(noise="hubness-0.3"))
    np.testing.assert_allclose(intervals, table[["ci_low", "ci_high"]])

    x, y, _ = drawn(sweep.time_figure(whole, "mse", ratio=1), "size45", "rbfn-pam")
    clean = cells.sel(noise="none")
    seconds = clean["time_total"]
    np.testing.assert_allclose([x[0], y[0]], [1000 * seconds, clean["mse"]], rtol=1e-5)

    texts = {own.get_text() for own in sweep.diagnostics_figure(whole, "noise=hubness-0.3").axes[0].texts}
    assert {
        f"{own:.1%}"
        for own in whole["bad_hub_share"].sel(noise="hubness-0.3").mean(["split", "ratio", "algorithm"]).values
    } < texts


def test_a_metric_from_the_predictions_is_drawn(stored, whole):
    def twice(true, predicted):
        return 2 * np.abs(true - predicted).mean()

    figure = sweep.ratio_figure(stored, twice, {"dataset": "size45", "learner": "rbfn"}, better="lower")
    expected = whole["mae"].sel(dataset="size45", algorithm="rbfn-pam", noise="none", ratio=[0.3, 1]).mean("split")
    np.testing.assert_allclose(drawn(figure, "size45", "rbfn-pam")[1], 2 * expected)


def test_a_missing_point_is_a_gap_and_is_named(whole):
    cube = whole.copy(deep=True).sel(dataset=["size45"], noise=["none"])
    cube["status"].loc[{"ratio": 1, "algorithm": "rbfn-pam"}] = 2
    cube["status"].loc[{"ratio": 0.3, "algorithm": "rbfn-pam", "split": "r0-f0"}] = 0
    with pytest.warns(sweep.SweepWarning, match="1 still pending.* and 4 failed"):
        figure = sweep.ratio_figure(cube)
    y = next(own for own in figure.axes[0].lines if own.get_label() == "rbfn-pam").get_ydata()
    np.testing.assert_allclose(y, [cube["mse"].sel(ratio=0.3, algorithm="rbfn-pam")[0, 1:].mean(), np.nan])
    assert "Splits are missing in 1 point (rbfn-pam)" in figure.caption and "1 point left out" in figure.caption


@pytest.mark.parametrize(
    ("metric", "wild", "scale"), [("mse", 1e7, "log"), ("r2", -1e6, "function"), ("mse", 2, "linear")]
)
def test_scores_that_span_decades_get_a_log_scale(whole, metric, wild, scale):
    cube = whole.copy(deep=True).sel(dataset=["size45"])
    cube[metric].loc[{"ratio": 1, "algorithm": "rbfn-pam"}] *= wild
    (axes,) = sweep.ratio_figure(cube, metric).axes
    low, high = axes.get_ylim()
    assert axes.get_yscale() == scale and all(low < y < high for line in axes.lines for y in line.get_ydata())
    assert ("log scale" in axes.get_ylabel()) == (scale != "linear")


@pytest.mark.parametrize(
    "values", [[0], [1, 1], [0, 1e-200], [3e150, 4e150], [1e-30, 1e30], [0.9991, 0.9993], [-5, 2e6]]
)
def test_ticks_say_where_they_stand(values):
    axis = measured_axis("MSE", values, [np.nan, np.inf], "log")
    assert axis.limits[0] < min(values) and max(values) < axis.limits[1] and 2 <= len(axis.ticks) <= 8
    for place, text in axis.ticks:
        assert float(text.replace("−", "-")) == pytest.approx(place, rel=1e-9, abs=0)


def test_an_algorithm_keeps_its_look_and_no_two_differ_by_colour_alone(whole):
    figures = [
        sweep.ratio_figure(whole, "mse", "dataset=size45"),
        sweep.noise_figure(whole.isel(algorithm=[3], dataset=[0])),
        sweep.rank_figure(whole, where=["ratio=0.3", "selector=random"]),
    ]
    assert not any(figure.canvas.manager for figure in figures)  # pyplot knows none of them
    found = [{look(own) for own in figure.axes[0].lines if own.get_label() == "knn-random-k7"} for figure in figures]
    assert len(found[0]) == 1 and found == [found[0]] * 3

    def grid(most):
        pairs = [(k, selector) for k in range(most) for selector in ("none", "pam", "spam", "random")]
        labels = [{"label": f"{name}{k}", "definition": {"params": {"k": k}, "selector": name}} for k, name in pairs]
        return algorithm_styles(SimpleNamespace(attrs={"labels": {"algorithm": labels}}, titles={}))

    assert len({(own.shape, own.fill, own.dashes) for own in grid(30).values()}) == 120
    assert grid(5).items() < grid(30).items()


def with_ranks(whole, orders):
    """A cube in which each dataset's MSE puts the algorithms in the given order."""
    cube = whole.isel(dataset=[1] * len(orders)).sel(ratio=[0.3], noise=["none"]).copy(deep=True)
    cube["dataset"] = np.array([f"d{i}" for i in range(len(orders))], object)
    cube["mse"][:] = np.reshape(orders, (-1, 1, 1, 4, 1))
    return cube


@pytest.mark.slow
@pytest.mark.parametrize(
    ("orders", "bars"),
    [
        # With 4 algorithms on 10 datasets the critical difference is 1.53: neighbours in rank do not differ.
        ([[1, 2, 3, 4]] * 10, [[1, 2], [2, 3], [3, 4]]),
        ([[4, 3, 2, 1]] * 30, []),
        ([[1, 2, 3, 4], [2, 1, 4, 3], [3, 4, 1, 2]], [[2, 7 / 3, 8 / 3, 3]]),
        ([[1, 1, 2, 2]] * 9, [[1.5, 1.5], [3.5, 3.5]]),
    ],
)
def test_the_diagram_agrees_with_the_ranks(whole, orders, bars):
    cube = with_ranks(whole, orders)
    (axes,) = sweep.rank_figure(cube, "mse").axes
    lines = {
        role: [own.get_xdata() for own in axes.lines if own.get_gid() == role] for role in ("rank", "group", "critical")
    }
    first, last = axes.lines[0].get_xdata()
    places, unit = np.array([own[0] for own in lines["rank"]]), (last - first) / 3
    ranks = 1 + (places - first) / unit
    np.testing.assert_allclose(ranks, np.sort(stats.rankdata(orders, axis=1).mean(axis=0)))
    assert [ranks[(low < places) & (places < high)].tolist() for low, high in lines["group"]] == list(
        map(pytest.approx, bars)
    )
    ruler = [nemenyi(stats.rankdata(orders, axis=1), 0.05)[1]] * (len(orders) > 3)
    assert [(high - low) / unit for low, high in lines["critical"]] == pytest.approx(ruler, rel=1e-3)


def test_a_name_that_the_font_lacks_draws_one_warning(whole):
    cube = whole.isel(dataset=[0]).assign_coords(dataset=np.array(["数据"], object))
    with pytest.warns(sweep.SweepWarning, match="font lacks") as caught:
        picture(sweep.diagnostics_figure(cube), "png")
    assert len(caught) == 1


@pytest.mark.slow
def test_losses_are_drawn_though_the_noise_is_for_one_task_alone(whole):
    cube = whole.sel(noise=["none", "gaussian-0.3"])
    figure = sweep.robustness_figure(cube, ratio=1)
    _, y, _ = drawn(figure, "size45\ngaussian noise", "rbfn-pam")
    errors = cube["mse"].sel(dataset="size45", algorithm="rbfn-pam", ratio=1).mean("split")
    np.testing.assert_allclose(y, errors.diff("noise"))
    assert "No loss can be computed for accuracy." in figure.caption
    with pytest.raises(sweep.InputError, match="nothing to compare"):
        sweep.robustness_figure(cube, "accuracy", ratio=1)
