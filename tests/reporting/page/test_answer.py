"""The first screen's claims, the names in words, and the count of what is missing."""

import copy

import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.reporting.page.findings import findings
from sweep.reporting.page.glossary import algorithm_in_words
from sweep.reporting.page.items import part_items, report_parts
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
    (answer,) = (item for item in opening_view(cube, **options)[1] if item.section == "answer")
    return answer, cube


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


def test_the_headline_names_an_algorithm_that_failed_on_a_dataset(whole):
    answer, _ = answer_to(whole, [[1, 2, 3, 4]] * 25, {"dataset": "d0", "algorithm": "rbfn-pam"})
    assert answer.title == (
        "rbfn-random ranks first by MSE, significantly ahead of the rest that are ranked. "
        "rbfn-pam is not ranked, for lack of some results."
    )
    assert "(1 more left out, as" in answer.notes[0]


@pytest.mark.parametrize(("n_failed", "reference"), [(1, "rbfn-pam"), (4, "rbfn-random")])
def test_the_reference_stays_in_other_views_while_it_has_results(whole, n_failed, reference):
    cube = whole.copy(deep=True)
    cube["status"].loc[{"split": cube["split"][:n_failed], "ratio": 1, "algorithm": "rbfn-pam"}] = Status.FAILED
    report = tables_of(cube, "mse")
    assert report.reference(report.measures, report.view) == "rbfn-pam"
    assert report.reference(report.measures, report.view._replace(ratio=1.0)) == reference


@pytest.mark.parametrize(("test", "sure"), [("corrected", "significantly"), ("bayes", "probably")])
def test_the_verdicts_against_the_reference_are_from_the_others_side(whole, test, sure):
    answer, _ = answer_to(whole, [[1, 2 + i / 10, 4, 5] for i in range(10)], test=test, reference="rbfn-random")
    assert answer.notes[1] == (
        f"Of 3 algorithms tested across the datasets against rbfn-random, the reference, rbfn-pam is {sure} better; "
        f"knn-random-k1 and knn-random-k7 are {sure} worse."
    )


def test_one_dataset_gets_its_scores_and_the_tests_over_its_splits(whole):
    answer, _ = answer_to(whole, [[2, 1, 2, 4]])
    assert answer.title == "rbfn-random has the best mean MSE on d0."
    assert "split by split" in answer.notes[1] and "rbfn-random is significantly better" in answer.notes[1]
    assert [label.text for label in answer.content.annotations if label.anchor == "start"][:2] == ["1.002", "2.005"]
    assert sum(line.role == "interval" for line in answer.content.lines) == 4


def test_every_stage_of_an_algorithm_is_put_in_words():
    definition = {
        "learner": "knn",
        "params": {"weights": "distance"},
        "selector": "mine:pick#0a1b",
        "selector_params": {"sizes": [1, 2]},
        "space": {"scale": "none", "distance": ["cosine", {}], "hubness_reduction": ["mp_gaussian", {}]},
        "filter": ["renn", {"k": 5}],
        "tune": {"k": [1, 3]},
    }
    assert algorithm_in_words(definition) == (
        "k nearest neighbours among the prototypes, with weights = distance. Space: unscaled inputs; cosine distance; "
        "mutual proximity, with each row's distances taken to be normal. Filter: ENN, repeated until it removes "
        "nothing, with k = 5. Prototypes: mine:pick, with sizes = [1, 2]. Tuned on inner folds: k from 1, 3."
    )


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
    report = tables_of(cube, "mse", "bayes", where="algorithm=rbfn-*")
    items = [item for part in report_parts(report, report.measures) for item in part_items(report, part)]
    shown = [item for item in items if item.belongs_to(report.view)]
    text = " ".join(map(report.titles.in_sentence, findings(report, shown)))
    assert "none is decided" in text and "Clean labels is" not in text
    assert "Hubness is highest on Small:" in text
