"""The whole protocol, redone by hand from the rows that the cube keeps, and pinned."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import accuracy_score, mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import sweep
from sweep import kernels
from sweep.grid import Grid
from sweep.spec.load import load_spec
from sweep.trial.block import Block, Design, SplitRows
from sweep.trial.compute import block_outcomes
from sweep.trial.isolation import run_block
from tests.support import frames, toml


@pytest.mark.parametrize("algorithm", ["rbfn-spam", "knn-random-k3"])
def test_a_noisy_cell_equals_the_protocol_by_hand(reference, algorithm):
    where = {"dataset": "sizes", "split": "r0-f1", "ratio": 0.3, "algorithm": algorithm, "noise": "hubness-0.2"}
    frame, stored = frames()[1], sweep.predictions(reference, where)
    kept, noisy = sweep.prototypes(reference, where)["row"], sweep.corrupted(reference, where)
    test, train = stored["row"], frame.index.difference(stored["row"])
    assert (len(kept), len(noisy)) == (9, 6) and {*kept, *noisy["row"]} <= set(train)
    x = StandardScaler().fit(frame.iloc[train, :3]).transform(frame.iloc[:, :3])
    y = frame["size"].to_numpy().copy()
    y[noisy["row"]] = noisy["label"]
    if algorithm == "rbfn-spam":
        expected = cdist(x[test], x[kept]) @ np.linalg.pinv(cdist(x[train], x[kept])) @ y[train]
    else:
        expected = KNeighborsRegressor(3).fit(x[kept], y[kept]).predict(x[test])
    np.testing.assert_allclose(stored["predicted"], expected, rtol=1e-8)
    cell = sweep.open(reference).sel(where)
    assert cell["mse"].item() == pytest.approx(mean_squared_error(frame["size"][test], expected))
    assert [cell[name].item() for name in ("n_train", "n_test", "noise_rate_achieved")] == [30, 15, 0.2]


def test_stored_classes_and_scores_give_the_stored_accuracy(reference):
    cube, table = sweep.open(reference), sweep.predictions(reference, {"dataset": "kinds", "algorithm": "rbfn-pam"})
    assert table["true"].tolist() == frames()[0]["kind"][table["row"]].tolist()
    assert table.filter(like="score_").idxmax(axis=1).tolist() == ("score_" + table["predicted"]).tolist()
    for (split, ratio, noise), own in table.groupby(["split", "ratio", "noise"]):
        cell = cube.sel(dataset="kinds", algorithm="rbfn-pam", split=split, ratio=ratio, noise=noise)
        assert cell["accuracy"].item() == accuracy_score(own["true"], own["predicted"])


def test_cells_that_do_not_apply_are_skipped(run):
    status = run(ratios="[0.1, 1.0]", algorithms='{ learner = "knn", selector = ["pam", "none"], k = [3, 4] }')[
        "status"
    ]
    assert (status.sel(dataset="kinds", noise="gaussian-0.2") == 3).all()
    assert status.sel(dataset="sizes", split="r0-f0", noise="none").values.tolist() == [[1, 3, 3, 3], [1, 1, 1, 1]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ratios": "0.5", "algorithms": '{ learner = "knn" }'}, "knn-k5, since selector none runs at ratio 1 only"),
        ({"algorithms": '{ learner = "knn", k = [1, 99] }'}, "knn-k99, since too few prototypes"),
        ({"datasets": '{ path = "kinds.csv", target = "kind" }'}, "gaussian-0.2, since gaussian is for regression"),
    ],
)
def test_a_label_that_runs_nowhere_is_named_with_the_reason(project, keys, message):
    (project / "idle.toml").write_text(toml(**keys))
    with pytest.warns(sweep.SweepWarning, match=message):
        sweep.plan("idle.toml")


def test_a_block_does_shared_work_once(project, monkeypatch):
    calls = Counter()
    for name in ("pairwise", "pam_swap", "spam_swap", "factorise", "nearest"):
        real = getattr(kernels, name)
        monkeypatch.setattr(kernels, name, lambda *args, name=name, real=real: calls.update([name]) or real(*args))
    grid = Grid.of(load_spec("small.toml"))
    spec = grid.spec
    design = Design.of(spec)
    run_block(grid.datasets[1], design, Block(1, 0, spec.splits[0], grid.applies[1, 0]))
    # Three noise settings. Networks: PAM's, SPAM's three, all rows'. Searches: N_k, ties, the sample, all rows.
    assert calls == {"pairwise": 2, "pam_swap": 1, "spam_swap": 3, "factorise": 5, "nearest": 4}


def searches(monkeypatch, algorithms, **keys):
    """For each search of a block: its rows, its depth, and whether a timeout was running."""
    found, steps, real = [], [], kernels.nearest

    def nearest(distances, columns, k, *rest):
        found.append((len(distances), k, steps[-1].limited))
        return real(distances, columns, k, *rest)

    monkeypatch.setattr(kernels, "nearest", nearest)
    grid = Grid.of(
        load_spec({"datasets": {"name": "d", "data": frames()[1], "target": "size"}, "algorithms": algorithms, **keys})
    )
    spec = grid.spec
    design = Design.of(spec)
    rows = SplitRows.of(grid.datasets[0], spec.splitter, spec.splits[0])
    list(block_outcomes(rows, design, grid.applies[0, 0], watch=steps.append))
    return found


def test_one_graph_serves_every_k_learner_and_noise_and_no_timeout_counts_it(monkeypatch):
    algorithms = [{"learner": ["knn", "ecknn"], "k": [1, 5, 12, 5000]}, {"learner": "knn", "k": 30}]
    for noise in ({"model": "none"}, {"model": ["gaussian", "hubness"], "rate": [0.1, 0.2]}):
        assert sorted(searches(monkeypatch, algorithms, noise=noise)) == [(5, 30, False), (40, 12, False)]
        monkeypatch.undo()
