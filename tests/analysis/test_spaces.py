"""Algorithms of different spaces are told apart, and paired with themselves."""

import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.analysis.learning_curves import learning_curves
from sweep.grid import why_algorithm_is_unsuited
from tests.store.harness import Sweep

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
PCA = "knn-PCA_n_components3-euclidean-k3"
CLEAN = {"noise": "none"}


def chosen(store, where):
    return set(sweep.query(store, where=where)["algorithm"])


def references(store, at, where=CLEAN):
    table = sweep.compare(store, reference_at=at, where=where)
    return dict(zip(table["algorithm"], table["reference"], strict=True))


@pytest.mark.slow
def test_where_names_the_absence_of_a_key(in_spaces, reference):
    plain = {"knn-euclidean-k3", "knn-cosine-k3", PCA, "knn-k1", "knn-scale_none-k1"}
    for cube in (in_spaces, sweep.open(in_spaces)):
        for where in ("space_hubness_reduction=none", "space_hubness_reduction=", "space_reduction_k=none"):
            assert chosen(cube, where) == plain
    assert chosen(in_spaces, ["space_transform=none", "space_reduction_k=none"]) == plain - {PCA}
    for value in ("none", "dataset"):
        assert chosen(in_spaces, f"space_distance={value}") == {"knn-k1", "knn-scale_none-k1", "knn-nicdm-k7"}
    assert chosen(reference, "space_hubness_reduction=none") == chosen(reference, None)


def test_unscaled_inputs_are_not_the_datasets_scale(in_spaces, reference):
    assert chosen(in_spaces, "space_scale=none") == {"knn-scale_none-k1"}
    assert chosen(in_spaces, ["space_scale=dataset", "k=1"]) == {"knn-k1"}
    assert sweep.query(in_spaces, "mse", "k=1", "space_scale")["space_scale"].tolist() == ["dataset", "none"]
    with pytest.raises(sweep.InputError, match=r"no such value\. Allowed: dataset"):
        sweep.query(reference, where="space_scale=none")


def test_tables_say_whose_space_they_show(in_spaces):
    def notes(*arguments):
        return " ".join(sweep.query(in_spaces, *arguments).attrs["notes"])

    assert "see space_hub_share" in notes("hub_share") and "see space" not in notes("hub_share", "algorithm=knn-k1")
    assert "see space_hubness_skewness" in sweep.diagnostics(in_spaces).attrs["notes"][0]
    assert "different spaces" in notes("mse", None, "k") and "different spaces" not in notes("mse", None, "algorithm")
    assert "as csls gives negative distances, which only rank, and knn uses their size" in notes("mse")


def test_the_baseline_is_the_nearest_simpler_space(in_spaces):
    assert references(in_spaces, "space=baseline") == {
        "knn-euclidean-nicdm-k3": "knn-euclidean-k3",
        "knn-cosine-k3": "knn-euclidean-k3",
        "knn-cosine-nicdm-k3": "knn-cosine-k3",
        PCA: "knn-euclidean-k3",
        "knn-scale_none-k1": "knn-k1",
    }
    table = sweep.compare(in_spaces, reference_at="space=baseline", where="space_hubness_reduction=nicdm")
    assert set(table["change"]) == {"hubness_reduction = nicdm"}
    assert "was not requested: knn-nicdm-k7 on" in " ".join(table.attrs["warnings"])
    # With no algorithm in the dataset's space, one that only names a distance is a baseline and is not missed.
    cosine = sweep.open(in_spaces).sel(algorithm=["knn-cosine-k3", "knn-cosine-nicdm-k3"])
    table = sweep.compare(cosine, reference_at="space=baseline")
    assert set(table["reference"]) == {"knn-cosine-k3"} and "Left out" not in " ".join(table.attrs["warnings"])


def test_a_key_can_be_fixed_instead(in_spaces):
    assert references(in_spaces, "space_distance=cosine") == {
        "knn-euclidean-k3": "knn-cosine-k3",
        "knn-euclidean-nicdm-k3": "knn-cosine-nicdm-k3",
    }
    assert references(in_spaces, "space_transform=none") == {PCA: "knn-euclidean-k3"}
    for at in (["space=baseline", "ratio=1"], "space=plain", "space_distance=cosine,euclidean"):
        with pytest.raises(sweep.InputError, match="give space=baseline alone"):
            sweep.compare(in_spaces, reference_at=at)
    with pytest.raises(sweep.InputError, match="Leave out --reference"):
        sweep.compare(in_spaces, "knn-k1", reference_at="space=baseline")


def test_the_comparison_is_paired_by_split(in_spaces):
    cube = sweep.open(in_spaces).sel(ratio=1)
    table = sweep.compare(in_spaces, metric="mse", reference_at="space=baseline", test="paired")
    assert len(table) == 10
    for row in table.to_dict("records"):
        own, other = (
            cube.sel(dataset="size", noise=row["noise"], algorithm=row[key]) for key in ("algorithm", "reference")
        )
        assert row["p"] == pytest.approx(stats.ttest_rel(own["mse"], other["mse"]).pvalue)
        skewness = [side["space_hubness_skewness"].mean().item() for side in (own, other)]
        np.testing.assert_allclose([row["skewness"], row["reference_skewness"]], skewness)


def test_twins_and_learning_curves_stay_within_a_space(project):
    base = {"learner": "knn", "k": 1, "space": {"distance": ["euclidean", "cosine"]}}
    samples = base | {"filter": "sample", "filter_params": {"share": 0.5}}
    store = Sweep(ratios=[1], algorithms=[base | {"selector": ["none", "random"]}, samples]).run("cube.zarr")
    ranked = sweep.rank(store, where="filter=none")["algorithm"]
    assert sorted(ranked) == ["knn-cosine-k1", "knn-euclidean-k1"]
    assert learning_curves(sweep.open(store)) == {
        f"knn-{distance}-k1": {f"knn-{distance}-filter_sample_share0.5-k1": 0.5, f"knn-{distance}-k1": 1}
        for distance in ("euclidean", "cosine")
    }


@pytest.mark.parametrize(
    "algorithm",
    [
        {"learner": "rbfn", "space": {"hubness_reduction": "dissim_local"}},
        {"learner": "knn", "tune": {"weights": ["uniform", "distance"]}, "space": {"hubness_reduction": "csls"}},
        {"learner": "knn", "selector": "kmeans", "space": {"hubness_reduction": "mp"}},
        {"learner": "knn", "space": {"distance": "dtw"}},
    ],
)
def test_a_table_gives_the_plans_reason_for_an_absence(project, algorithm):
    study = Sweep(ratios=[0.5, 1], algorithms=[algorithm, {"learner": "knn", "k": 1}])
    reason = why_algorithm_is_unsuited(study.grid.spec.algorithms[0], study.grid.datasets[0])
    assert f"skipped in every split, as {reason}: " in " ".join(sweep.query(study.run("cube.zarr")).attrs["notes"])
