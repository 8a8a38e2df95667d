"""Metrics from stored predictions take some cells, and some of their classes, at a time."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle

import sweep
from sweep.store import layout
from tests.store.harness import Sweep
from tests.support import stays_under

N_CLASSES, N_TEST, N_CELLS = 100, 200, 24


def own(true, predicted, scores, prototypes):
    return scores[true == predicted].sum() + prototypes.sum()


@pytest.fixture
def store(project, monkeypatch):
    monkeypatch.setattr(layout, "_ENTRIES_PER_CHUNK", 2**11)
    monkeypatch.setattr(layout, "_CELLS_PER_CHUNK", 2**8)
    rng, y = np.random.default_rng(0), np.arange(5 * N_TEST) % N_CLASSES
    frame = pd.DataFrame({"a": y + rng.normal(size=len(y)), "kind": [f"c{code:03}" for code in y]})
    frame.to_csv("kinds.csv", index=False)
    return Sweep(algorithms=[{"learner": "knn", "k": list(range(1, N_CELLS // 2 + 1))}]).run("cube.zarr")


@pytest.mark.slow
def test_pieces_give_the_same_scores_in_less_memory_than_all_class_scores(store, monkeypatch):
    metrics = ["roc_auc", "brier", "log_loss", "mcc", own]
    expected = sweep.cells(store, metrics)
    # Less than one cell's scores, and no multiple of a row.
    for name in ("cell_table.lists.ENTRIES_AT_ONCE", "cell_table.rescoring.ENTRIES_AT_ONCE", "metrics._SCORES_AT_ONCE"):
        monkeypatch.setattr(f"sweep.{name}", 7_777)
    found = sweep.cells(store, metrics)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-13)
    assert stays_under(8 * N_CLASSES * N_TEST * N_CELLS / 2, lambda: sweep.cells(store, metrics))

    rows = sweep.predictions(store, {"split": "r1-f0", "k": 7})
    scores, last = rows.filter(like="score_"), found.query("split == 'r1-f0' and algorithm == 'knn-k7'")
    areas = [oracle.roc_auc_score(rows["true"] == name, scores[f"score_{name}"]) for name in rows["true"].unique()]
    brier = oracle.brier_score_loss(rows["true"], scores, labels=[name.removeprefix("score_") for name in scores])
    assert last["value"].tolist()[:2] == pytest.approx([np.mean(areas), brier])
