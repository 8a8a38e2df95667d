import numpy as np
import pytest
from scipy import stats

import sweep
from sweep.reporting.tables.layouts import display
from sweep.reporting.tables.notebook import result_behind

EDITED = {"ratio": 0.3, "noise": "none"}
RANKED = ["rbfn-pam", "rbfn-random", "knn-random-k1", "knn-random-k7"]


def losses(cube):
    return cube["mse"].fillna(-cube["accuracy"]).sel(algorithm=RANKED, **EDITED)


def test_ranks_agree_with_scipy_and_name_who_is_left_out(study, results):
    table = sweep.rank(study, iter(["accuracy", "mse"]), iter(["ratio=0.3", "noise=none"]))
    assert "--metric accuracy --metric mse --where ratio=0.3 --where noise=none" in table.attrs["command"]
    means = losses(results).mean("split").round(12).to_numpy()
    expected = stats.rankdata(means, axis=1).mean(axis=0)
    assert table["mean_rank"].is_monotonic_increasing
    np.testing.assert_allclose(table.set_index("algorithm").loc[RANKED, "mean_rank"], expected)
    assert table["friedman_chi2"][0] == pytest.approx(stats.friedmanchisquare(*means.T).statistic)
    assert "on some datasets: ecknn-random-k3." in table.attrs["notes"][-1]
    assert "they run at another ratio: knn-k1, knn-k7 (ratio 1)" in " ".join(table.attrs["notes"])


def test_groups_pairs_and_the_critical_difference_tell_one_story(results):
    table, pairs = (sweep.rank(results, where=EDITED, pairs=own) for own in (False, True))
    letters = dict(zip(table["algorithm"], table["groups"].str.split(), strict=True))
    assert set(pairs["verdict"]) == {"tie", "better"}
    for row in pairs.itertuples():
        together = any({row.algorithm, row.other} <= set(group) for group in table.attrs["groups"])
        assert together == (row.verdict == "tie") == (row.rank_gap < table.attrs["critical_difference"])
        assert together == bool(set(letters[row.algorithm]) & set(letters[row.other]))


def test_selectors_that_coincide_at_ratio_one_count_once(results):
    with pytest.warns(sweep.SweepWarning, match="Ranking at (ratio=1|noise=none)"):
        table = sweep.rank(results)
    assert set(table["algorithm"]) == {"rbfn-pam", "knn-k1", "knn-k7"}
    assert "rbfn-pam stands for rbfn-random; knn-k1 stands for knn-random-k1" in table.attrs["notes"][-1]


def test_a_filling_cube_is_ranked_on_what_all_have(results):
    results["status"].loc["size60"] = 0
    results["status"].loc["size50", ["r0-f0", "r1-f0"], :, "rbfn-pam"] = 2
    results["mse"].loc["size50", ["r0-f0", "r1-f0"], :, "rbfn-random"] = 1e9
    with pytest.warns(sweep.SweepWarning, match="cells (pending|failed)"):
        table = sweep.rank(results, where=EDITED)
    common = losses(results).sel(dataset="size50").drop_sel(split=["r0-f0", "r1-f0"]).mean("split")
    assert table.attrs["ranks"]["size50"] == dict(zip(RANKED, stats.rankdata(common), strict=True))
    notes = " ".join(table.attrs["notes"])
    assert table.attrs["n_datasets"] == 5 and "noise: size60." in notes and "4 to 6 splits" in notes


def test_no_pair_differs_unless_the_overall_test_rejects(results):
    results["accuracy"][:] = results["mse"][:] = 1
    table = sweep.rank(results, where=EDITED)
    assert table.attrs["groups"] == [RANKED] and table.attrs["iman_davenport_p"] == 1
    ranks = np.array([[1, 3, 2, 4]] * 3 + [[3, 1, 2, 4], [1, 2, 3, 4], [3, 1, 4, 2]])[:, None, :]
    results["mse"].loc[EDITED | {"algorithm": RANKED}] = ranks
    results["accuracy"].loc[EDITED | {"algorithm": RANKED}] = 1 / ranks
    shut, opened = (sweep.rank(results, where=EDITED, alpha=alpha, pairs=True) for alpha in (0.04, 0.05))
    assert shut["p_adjusted"].min() < 0.04 < shut.attrs["iman_davenport_p"] < 0.05
    assert set(shut["verdict"]) == {"tie"} and shut.attrs["groups"] == [RANKED]
    assert (opened["verdict"] == "better").sum() == 1


def test_a_small_table_has_its_exact_p(results):
    three = EDITED | {"algorithm": RANKED[:3], "task": "regression"}
    results["mse"].loc[EDITED | {"algorithm": RANKED[:3]}] = np.array([[1, 2, 3], [1, 3, 2]] * 3)[:, None, :]
    results["mse"].loc[EDITED | {"algorithm": RANKED[:3], "dataset": "size40"}] = [1, 2, 3]
    table = sweep.rank(results, where=three)
    assert table.attrs["friedman_p"] == table.attrs["iman_davenport_p"] == pytest.approx(7 / 36)  # F's own is 0.049
    assert "F(2, 4) = 7.00; exact p = 0.19." in " ".join(table.attrs["notes"])


def test_one_dataset_has_no_groups(results):
    with pytest.warns(sweep.SweepWarning, match="needs at least 2"):
        table = sweep.rank(results, where=EDITED | {"dataset": "size40"})
    assert not table.attrs["groups"] and set(table["groups"]) == {""}
    with pytest.warns(sweep.SweepWarning):
        shown = display(result_behind(sweep.rank(results, where=EDITED | {"dataset": "size40"})))
    assert "groups" not in shown.header and "letter" not in " ".join(shown.notes)


def test_too_few_datasets_are_pointed_out(results):
    with pytest.warns(sweep.SweepWarning, match="no gap is large enough"):
        assert len(sweep.rank(results, where=EDITED, posthoc="wilcoxon").attrs["groups"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": EDITED | {"ratio": [0.3, 1]}}, "at one ratio"),
        ({"metric": "mse,mae"}, "one metric for each dataset"),
        ({"where": EDITED | {"k": 7}}, "need two algorithms"),
        ({"posthoc": "dunn"}, "Allowed: nemenyi, wilcoxon"),
    ],
)
def test_mistakes_are_explained(results, arguments, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.rank(results, **{"where": EDITED} | arguments)
