"""The first screen's claims, its view, and the count of what is missing."""

import copy

import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.analysis.notes import filled, named, without_advice
from sweep.reporting.page.findings import gathered
from sweep.reporting.page.item import Finding
from sweep.schema import Status
from tests.reporting.conftest import opening_view, tables_of
from tests.sized import emptying_spec

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
NAMES = ["rbfn-pam", "rbfn-random", "knn-random-k1", "knn-random-k7"]


def answer_to(whole, errors, failed=None, **options):
    """On as many datasets as `errors` has rows, each with the MSE of the four algorithms."""
    cube = whole.isel(dataset=[1] * len(errors)).sel(ratio=[0.3], noise=["none"]).copy(deep=True)
    cube = cube.assign_coords(dataset=np.array([f"d{i}" for i in range(len(errors))], object))
    cube.attrs = copy.deepcopy(cube.attrs)
    by_split = np.array([[1, 1.01, 1, 1], [1.02, 1, 1, 1], [1, 1, 1.01, 1], [1, 1, 1, 1.03]])
    cube["mse"][:] = (np.array(errors, float)[:, None, :] * by_split)[:, :, None, :, None]
    if failed:
        cube["status"].loc[failed] = Status.FAILED
    findings, items = opening_view(cube, **options)
    return items["ranks"], findings


@pytest.mark.parametrize(
    ("errors", "headline", "behind"),
    [
        # The critical difference is 1.53 on 10 datasets, and 0.97 on 25.
        ([[2, 1, 3, 4]] * 10, "rbfn-random ranks first by MSE, significantly ahead of 2 of the 3 others.", NAMES[2:]),
        ([[1, 2, 3, 4]] * 25, "rbfn-pam ranks first by MSE, significantly ahead of every other.", NAMES[1:]),
        ([[1, 2, 3, 4], [2, 4, 3, 1], [1, 4, 2, 3]], "rbfn-pam ranks first by MSE, but not significantly.", []),
        (
            [[1, 2, 3, 4], [2, 1, 3, 4]] * 6,
            "rbfn-pam and rbfn-random share first place by MSE. rbfn-pam is significantly ahead of 2 of the 3 others.",
            NAMES[2:],
        ),
    ],
)
def test_the_headline_and_its_picture_claim_what_the_test_finds(whole, errors, headline, behind):
    answer, _ = answer_to(whole, errors)
    assert answer.title == headline
    marked = {label.y for label in answer.content.annotations if label.text.endswith("▼")}
    assert [marker.algorithm for marker in answer.content.markers if marker.y in marked] == behind
    ranks = dict(zip(NAMES, stats.rankdata(errors, axis=1).mean(axis=0), strict=True))
    first, last = answer.content.lines[0].x
    places = {marker.algorithm: 1 + 3 * (marker.x - first) / (last - first) for marker in answer.content.markers}
    assert places == pytest.approx(ranks)


def test_an_algorithm_that_failed_on_a_dataset_keeps_a_row(whole):
    answer, _ = answer_to(whole, [[1, 2, 3, 4]] * 25, {"dataset": "d0", "algorithm": "rbfn-pam"})
    assert answer.title.startswith("rbfn-random ranks first by MSE among the 3 that are ranked, significantly")
    (row,) = (label.y for label in answer.content.annotations if label.text == "not ranked")
    assert [label.text for label in answer.content.annotations if label.y == row] == ["rbfn-pam", "not ranked"]


def test_the_opening_view_has_every_algorithm_each_at_its_size(sized):
    cube, (_, items) = sweep.open(sized), opening_view(sized, "accuracy")
    every = set(cube["algorithm"].values)
    # Without noise, the filter `clean` removes nothing.
    assert every - {marker.algorithm for marker in items["ranks"].content.markers} == {"knn-filter_clean-k1"}
    assert {"knn-filter_clean-k1", "the same as one above"} < {one.text for one in items["ranks"].content.annotations}
    ratios = items["compare"].result.frame.set_index("algorithm")["ratio"].to_dict()
    assert len(ratios) == 15 and (ratios["knn-pam-k1@0.2"], ratios["knn-drop3-k1"], ratios["knn-k1"]) == (0.2, 1, 1)
    assert {name for panel in items["by-noise"].content[0].panels for name in panel.series} == every
    assert {"tradeoff", "learning-curves"} < set(items)


def test_it_opens_where_most_have_results_and_other_views_name_the_switch(whole):
    cube = whole.copy(deep=True)
    cube["status"].loc[{"ratio": 0.3, "algorithm": "rbfn-pam"}] = Status.PENDING
    assert tables_of(whole, "mse").view == (0.3, "none") and tables_of(cube, "mse").view == (1, "none")
    cube["status"].loc[{"noise": "hubness-0.3", "algorithm": "rbfn-pam"}] = Status.NOT_REQUESTED
    (note,) = opening_view(cube, noise="hubness-0.3")[1]["ranks"].notes
    assert note.text == "Not in this view: rbfn-pam. Set K/N or Noise to another."


@pytest.mark.parametrize(("n_failed", "reference"), [(1, "rbfn-pam"), (4, "rbfn-random")])
def test_the_reference_stays_in_other_views_while_it_has_results(whole, n_failed, reference):
    cube = whole.copy(deep=True)
    cube["status"].loc[{"split": cube["split"][:n_failed], "ratio": 1, "algorithm": "rbfn-pam"}] = Status.FAILED
    report = tables_of(cube, "mse")
    assert report.reference("mse", report.view) == "rbfn-pam"
    assert report.reference("mse", report.view._replace(ratio=1.0)) == reference


@pytest.mark.parametrize(("test", "sure"), [("corrected", "significantly"), ("bayes", "probably")])
def test_the_finding_on_the_reference_is_from_its_side(whole, test, sure):
    errors = [[size, 2 * size, 4 * size, 5 * size] for size in range(1, 11)]
    _, findings = answer_to(whole, errors, test=test, reference="rbfn-random")
    assert findings["Reference"] == (
        f"rbfn-random: in MSE, it is {sure} better than 2 and worse than 1 of 3 others, "
        "and against its best rival, rbfn-pam, it scores × 2.00 [2.00, 2.00]."
    )


def test_a_test_that_could_find_nothing_is_not_reported_as_finding_nothing(whole):
    # On 6 datasets the least p is 1/32, which Holm's correction over 3 comparisons puts above 0.05.
    _, findings = answer_to(whole, [[size, 2 * size, 4 * size, 5 * size] for size in range(1, 7)])
    assert "than it loses against 3 of 3 others (too few datasets to test so many)" in findings["Reference"]
    assert findings["Learner"].endswith("(significantly worse).")


def test_one_dataset_gets_its_scores_and_the_tests_over_its_splits(whole):
    answer, findings = answer_to(whole, [[2, 1, 2, 4]])
    assert answer.title == "rbfn-random has the best mean MSE on d0."
    assert "on d0, it is significantly better than 1 and worse than 1 of 3 others" in findings["Reference"]
    assert "too few datasets to test" in findings["Learner"]
    assert [label.text for label in answer.content.annotations if label.anchor == "start"][:2] == ["1.002", "2.005"]
    assert sum(line.role == "interval" for line in answer.content.lines) == 4


@pytest.mark.parametrize(
    ("view", "noise", "ratio"),
    [
        ({}, "The largest effect is of hubness-0.3 against none: MSE × 4.00", "0.3 against 1: MSE × 3.00"),
        ({"ratio": 1, "noise": "gaussian-0.3"}, "gaussian-0.3 against none: MSE × 2.00", "0.3 against 1: MSE × 1.50"),
    ],
)
def test_the_findings_are_the_effects_in_the_view(whole, view, noise, ratio):
    cube = whole.isel(dataset=[1] * 8).sel(ratio=[0.3, 1], noise=["none", "gaussian-0.3", "hubness-0.3"])
    cube = cube.copy(deep=True).assign_coords(dataset=np.array(list("abcdefgh"), object))
    by_ratio_and_noise = np.array([[3, 3, 12], [1, 2, 1]])[:, None, :]
    cube["mse"][:] = np.arange(1, 9).reshape(8, 1, 1, 1, 1) * by_ratio_and_noise
    findings, _ = opening_view(cube, **view)
    assert findings["Noise"].startswith(noise) and findings["K/N"].startswith(ratio)
    assert findings["Noise"].endswith("(significantly worse).")


def test_there_are_five_findings_at_most_with_a_clause_for_each_metric():
    topics = ["Reference", "Learner", "k", "Selector", "Filter", "K/N", "Noise"]
    found = gathered(Finding(topic, "a against b", metric) for metric in ("x", "y") for topic in topics)
    assert found == [(topic, "a against b: x; y.") for topic in ("Reference", "Learner", "k", "K/N", "Noise")]


def test_advice_on_what_to_type_goes_and_names_stay_whole():
    kept = f"Left out: {named('a. --b `c`')} at 0.5."
    assert filled(without_advice(f"{kept} Add --where k=1…. Or use `sweep a. b`. So.")) == f"{filled(kept)} So."


@pytest.mark.slow
def test_an_algorithm_that_a_run_skipped_in_every_split_counts_as_missing(tmp_path, client):
    cube = sweep.run(emptying_spec(tmp_path), tmp_path / "cube.zarr", client)
    assert (cube["status"] == Status.SKIPPED).sum() == 4
    with pytest.warns(sweep.SweepWarning, match=r"of 24 cells, 4 skipped in every split \(knn-filter_enn-k1 on alter"):
        sweep.time_figure(cube)


@pytest.mark.filterwarnings("error:Incomplete")
def test_what_does_not_apply_is_not_missing(whole):
    assert (whole["status"] == Status.SKIPPED).any()
    sweep.time_figure(whole, "mse", "dataset=size45,kind45")


def test_a_title_for_the_noise_none_replaces_no_ordinary_word(whole):
    cube = whole.copy(deep=True)
    cube.attrs["runs"][-1]["spec"]["titles"] = {"none": "Clean labels", "kind45": "Small"}
    scores = np.broadcast_to(np.arange(1.0, 5)[:, None, None, None], cube["mse"].shape)
    cube["mse"][:] = np.random.default_rng(0).permuted(scores, axis=1)  # equal means, and gaps that vary
    report, (_, items) = tables_of(cube, "mse"), opening_view(cube, where="algorithm=rbfn-*", test="bayes")
    reference, noise = (items[name].findings[0] for name in ("reference", "noise-effects"))
    assert "from none of" in report.titles.in_sentence(reference.clause) and noise.subject.endswith("Clean labels")
