"""`sweep hubness` on several spaces."""

import io
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import skew
from sklearn.preprocessing import scale

import sweep
from sweep.chain.cache import StageCache
from sweep.chain.settings import CLEAN_LABELS, ConfiguredReduction, SpaceSetting
from sweep.chain.stages import space_stage
from sweep.data.load import load
from sweep.seeds import NO_SEED
from sweep.spec.sources import lone_source
from sweep.trial.block import SplitRows
from tests import oracles
from tests.analysis.test_dataset_hubness import invoke
from tests.methods import hub_oracles

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(40, 8)) * np.arange(1, 9)
TARGETS = {"accuracy": RNG.integers(3, size=40), "mse": RNG.normal(size=40)}
SPACE = ["scale", "distance", "hubness_reduction", "reduction_k"]


def frame(metric="accuracy", points=POINTS):
    y = TARGETS[metric]
    return pd.DataFrame(points).add_prefix("x").assign(y=y if metric == "mse" else np.array(list("abc"))[y])


def literal_distances(scaling, distance, reduction, k):
    distances = cdist(*[scale(POINTS) if scaling == "zscore" else POINTS] * 2, distance)
    if reduction == "none":
        return distances
    means = np.array([row[oracles.neighbours(row, k, leave_out=i)].mean() for i, row in enumerate(distances)])
    return distances / np.sqrt(np.outer(means, means))


def literal_score(distances, y, k):
    scores = []
    for i, row in enumerate(distances):
        labels = y[oracles.neighbours(row, k, leave_out=i)]
        # Of equally common classes, Counter gives the first that it met, which is the nearest.
        scores.append(
            (labels.mean() - y[i]) ** 2 if y.dtype.kind == "f" else Counter(labels).most_common()[0][0] == y[i]
        )
    return np.mean(scores)


@pytest.mark.parametrize("metric", TARGETS)
def test_every_combination_has_its_literal_diagnostics_and_scores(metric):
    axes = {"scale": ["zscore", "none"], "distance": ["euclidean", "cosine"], "hubness_reduction": ["none", "nicdm"]}
    keys = {"target": "y", "k": 3, "score_k": [1, 4], "reduction_k": np.array([2, 6]), **axes}
    table, rows = sweep.hubness(frame(metric), **keys), sweep.hubness(frame(metric), rows=True, **keys)
    assert len(table) == len(table[SPACE].drop_duplicates()) == 12
    for space, found in table.set_index(SPACE).iterrows():
        distances, y = literal_distances(*space), TARGETS[metric]
        expected = hub_oracles.diagnostics(distances, y, 3)
        expected |= {f"{metric}_k{k}": literal_score(distances, y, k) for k in (1, 4)}
        assert found[list(expected)].to_dict() == pytest.approx(expected)
        occurrences = rows[(rows[SPACE] == list(space)).all(axis=1)].sort_values("row")["occurrences"]
        assert occurrences.tolist() == list(map(len, hub_oracles.reverse_neighbours(distances, 3)))


@pytest.mark.slow
def test_one_command_gives_the_table_of_schnitzer_et_al_as_the_manual_shows(public_data):
    page = (Path(__file__).parents[2] / "docs/results.md").read_text()
    command, shown = re.search(r"\$ sweep (hubness dexter .*?)\n(.*?)```", page, re.S).groups()
    printed = invoke(*shlex.split(command)).stdout
    assert printed == shown
    found = {words[0]: [words[-7], *words[-2:]] for words in map(str.split, printed.splitlines()[2:7])}
    # `mp` ties often. The paper lets the earlier row win, so its figures are those of our distances under that rule.
    data = load(lone_source({"name": "dexter"}))
    rows, reduction = np.arange(data.n_rows), SpaceSetting(hubness_reduction=ConfiguredReduction("mp", {}))
    cache = StageCache(SplitRows(data, rows, rows[:0], NO_SEED).split_data())
    distances = cache[space_stage(reduction, CLEAN_LABELS)].train + np.diag(np.full(len(rows), np.inf))
    graph = np.argsort(distances, kind="stable")[:, :5]
    right = data.target[graph] == data.target[:, None]
    found["mp"] = [skew(np.bincount(graph.ravel())), right[:, 0].mean(), (right.sum(axis=1) > 2).mean()]
    # Skewness, and 1-NN and 5-NN in %. The first three are from JMLR 13 (2012), the fourth from Hub Toolbox.
    published = {
        "none": ["4.22", "80.3", "80.3"],
        "nicdm": ["2.02", "84.3", "86.0"],
        "mp": ["0.58", "83.0", "90.0"],
        "mp_gaussian": ["0.805", "83.67", "89.0"],
        "dissim_local": ["6.30"],
    }
    for name, figures in published.items():
        for figure, value, unit in zip(figures, found[name], (1, 100, 100), strict=False):
            assert f"{float(value) * unit:.{len(figure.partition('.')[2])}f}" == figure


def test_spaces_share_their_scaling_and_searches(monkeypatch):
    computed, compute = Counter(), StageCache._compute

    def counting(cache, stage):
        computed[type(stage).__name__] += 1
        return compute(cache, stage)

    monkeypatch.setattr(StageCache, "_compute", counting)
    sweep.hubness(
        frame(), target="y", hubness_reduction=["none", "nicdm", "csls"], reduction_k=[2, 20], score_k=[1, 30]
    )
    # The unreduced space is searched from the training rows and from the test rows, and each reduced one once.
    assert (computed["ScalingStage"], computed["ReductionStage"], computed["SearchStage"]) == (1, 4, 2 + 4)


def test_duplicates_stay_duplicates_under_a_reduction():
    doubled = frame(points=np.vstack([POINTS[:30], POINTS[:10]]))
    table = sweep.hubness(doubled, target="y", hubness_reduction=["none", "mp", "csls"])
    assert table["duplicate_share"].tolist() == [0.25] * 3


def test_spaces_that_do_not_apply_are_left_out_with_the_reason():
    table = sweep.hubness(
        frame(), target="y", distance=["cosine", "jaccard"], hubness_reduction="csls", reduction_k=[39, 40]
    )
    assert table[SPACE].to_numpy().tolist() == [["zscore", "cosine", "csls", 39]]
    too_few, no_bits = table.attrs["notes"]
    assert too_few == "2 spaces left out: csls needs more rows than reduction_k = 40."
    assert no_bits.startswith('1 space left out: distance = "jaccard" needs inputs that are all 0 or 1')


def test_a_given_matrix_and_a_users_function_stand_beside_a_built_in_distance(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame().to_csv("own.csv", index=False)
    np.save("d.npy", cdist(POINTS, POINTS, "cityblock"))
    Path("own_blocks.py").write_text("def between(A, B):\n    return abs(A[:, None] - B).sum(axis=2)\n")
    distances = "--distance", "manhattan,precomputed", "--distance", "own_blocks:between,euclidean"
    options = "--target", "y", "--scale", "none", "--set", "matrix=d.npy", "--reduction", "mp", "--format", "csv"
    table = pd.read_csv(io.StringIO(invoke("hubness", "own.csv", *distances, *options).stdout))
    assert table["distance"].tolist() == ["manhattan", "precomputed", "own_blocks:between", "euclidean"]
    assert table.drop(columns="distance").duplicated().tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--reduction nicmd", "^hubness_reduction = \"nicmd\": not known. Did you mean 'nicdm'"),
        ("--distance cosine,euclid", "Did you mean 'euclidean'"),
        ("--reduction mp --reduction-k 3", "^reduction_k: only these"),
        ("--reduction csls --reduction-k 0", "^reduction_k = 0"),
        ("--reduction csls --reduction-k 178", "csls needs more rows than reduction_k = 178"),
        ("--score-k 1,178", "score_k is a whole number from 1 to 177"),
        ("--score-k 1.5", "score_k = '1.5': not allowed"),
        ("--scale none,zscore --plot n.png", "shows one space, not 2"),
    ],
)
def test_a_mistake_is_explained(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sweep.InputError, match=message):
        invoke("hubness", "sklearn-wine", *options.split())
