"""`sweep.cell` gives the cube's numbers, and what each stage gave."""

import json
import random
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

import sweep
from sweep import cell
from sweep.analysis.failures import failures
from sweep.cell_table.loading import load
from sweep.metrics import ALL_METRICS
from sweep.schema import DIMENSIONS
from tests.store.harness import TINY, Sweep
from tests.support import files, frames, write_project

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

ALGORITHMS = [
    {"learner": "rbfn", "selector": "spam"},
    {"learner": "knn", "selector": "random", "tune": {"k": [1, 3, 5]}},
    {"learner": "knn", "k": 1, "filter": "enn", "selector": "kmeans"},
    {"learner": "hwknn", "k": 3, "space": {"hubness_reduction": "mp", "distance": "manhattan"}, "filter": "enn"},
    {"learner": "sklearn.ensemble.ExtraTreesClassifier", "n_estimators": 3, "selector": "own:first_rows"},
]
NOISES = [{"model": ["uniform", "gaussian", "attribute"], "rate": 0.2}]
ONE = {"split": "r1-f0"}
FAULTY = """\
import helper

class Model:
    def fit(self, X, y):
        helper.check(len(X))

    def predict(self, X):
        return [0] * len(X)
"""


def write_faulty():
    Path("faulty.py").write_text(FAULTY)
    Path("helper.py").write_text("def check(n_rows):\n    raise ZeroDivisionError('as requested')\n")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_project(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        keys = {
            "datasets": [{"path": "kinds.csv", "target": "kind"}, {"path": "sizes.csv", "target": "size"}],
            "splits": {"kind": "holdout", "test_size": 0.3, "repeats": 1},
            "ratios": [0.4, 1.0],
        }
        Sweep(**keys, algorithms=ALGORITHMS, noise=NOISES).run("cube.zarr")
    return folder / "cube.zarr"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*n is lower")
def test_every_cell_equals_the_cubes(study):
    cube, axes = sweep.open(study), list(DIMENSIONS)
    assert (cube["status"] == 1).any(["dataset", "split", "ratio", "noise"]).all()
    tables = {
        table: dict(list(table(study).groupby(axes)))
        for table in (sweep.predictions, sweep.prototypes, sweep.corrupted, sweep.tuned)
    }
    results = {labels: cell(cube, dict(zip(axes, labels, strict=True))) for labels in tables[sweep.predictions]}
    assert len(results) == (cube["status"] == 1).sum()
    for labels, result in results.items():
        predictions, prototypes, corrupted, tuned = (by_cell.get(labels) for by_cell in tables.values())
        split, learner = result.split, result.learner
        assert split.test_rows.tolist() == predictions["row"].tolist()
        assert split.test_labels.tolist() == predictions["true"].tolist()
        predicted = predictions["predicted"].tolist()
        assert learner.predictions.tolist() == (predicted if split.classes else pytest.approx(predicted, rel=1e-9))
        if split.classes:
            stored = predictions[[f"score_{name}" for name in split.classes]]
            np.testing.assert_allclose(learner.class_scores, stored, atol=1e-9)
        assert np.array_equal(result.selector.rows, None if prototypes is None else prototypes["row"])
        assert result.noise.corrupted_rows.tolist() == corrupted["row"].tolist()
        assert result.noise.labels[np.isin(split.train_rows, corrupted["row"])].tolist() == corrupted["label"].tolist()
        assert (result.tuning and result.tuning.picked) == (None if tuned is None else {"k": tuned["k"].item()})
    for name in ALL_METRICS:
        scored = sweep.cells(study, name).set_index(axes)["value"].dropna().to_dict()
        ours = {labels: result.scores[name] for labels, result in results.items() if name in result.scores}
        assert ours and ours == pytest.approx(scored, rel=1e-9), name


def test_the_stages_hold_what_scikit_learn_would_compute(project):
    algorithm = {"learner": "sklearn.linear_model.LogisticRegression", "filter": "enn", "selector": "pam"}
    before = files(project), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    result = cell(TINY | {"algorithms": [algorithm], "ratios": [0.5]}, ONE)
    assert (files(project), random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002

    table = frames()[0]
    train, test = (table.iloc[rows] for rows in (result.split.train_rows, result.split.test_rows))
    raw = train[["a", "b", "c"]]
    scaled = (table[raw.columns] - raw.mean()) / raw.std(ddof=0)
    assert result.split.train_labels.tolist() == train["kind"].tolist()
    assert result.noise.corrupted_rows.tolist() == train.index[train["kind"] != result.noise.labels].tolist()
    np.testing.assert_allclose(result.space.test_distances, cdist(scaled.loc[test.index], scaled.loc[train.index]))
    assert set(result.selector.rows) < set(result.filter.rows) < set(train.index)
    np.testing.assert_allclose(result.selector.inputs, scaled.loc[result.selector.rows])
    oracle = LogisticRegression().fit(result.selector.inputs, result.selector.labels)
    np.testing.assert_allclose(result.learner.estimator.coef_, oracle.coef_)
    assert result.scores["accuracy"] == oracle.score(scaled.loc[test.index].to_numpy(), test["kind"])
    names = [line.split()[0] for line in repr(result).splitlines() if not line.startswith(" ")]
    assert names == ["where", "split", "noise", "space", "filter", "selector", "learner", "scores"]
    assert f"enn kept {len(result.filter.rows)} of 36 rows" in repr(result)
    assert "train_distances" in repr(result.space)


@pytest.mark.parametrize("tuning", [{}, {"selector": "enn", "tune": {"selector_params": {"k": [1, 3]}}}])
def test_an_exception_arrives_with_the_frames_of_the_users_own_files(project, tuning):
    write_faulty()
    spec, path = TINY | {"algorithms": [{"learner": "faulty.Model", **tuning}]}, list(sys.path)
    with pytest.raises(ZeroDivisionError) as raised:
        cell(spec, ONE)
    assert [entry.path for entry in raised.traceback[-2:]] == [project / "faulty.py", project / "helper.py"]
    assert raised.traceback[-1].locals["n_rows"] > 0
    assert sys.path == path and "faulty" not in sys.modules and not Path("__pycache__").exists()
    Path("helper.py").write_text("def check(n_rows):\n    pass\n")
    assert set(cell(spec, ONE).learner.predictions) == {"ash"}


def test_a_breakpoint_that_a_run_meets_while_checking_the_spec_is_refused_with_the_advice(project):
    Path("early.py").write_text("def model():\n    breakpoint()\n")
    hook = sys.breakpointhook
    with pytest.raises(sweep.InputError, match=r"early.py:2 in model: .* Use `sweep cell`"):
        sweep.run(TINY | {"algorithms": [{"learner": "early:model"}]})
    assert sys.breakpointhook is hook and not Path("store").exists()


def test_an_estimator_object_is_fitted_as_a_copy(project):
    given = LogisticRegression(C=3)
    fitted = cell(TINY | {"algorithms": [{"learner": given}]}, ONE).learner.estimator
    assert fitted.C == 3 and fitted.coef_.shape == (3, 3) and not hasattr(given, "coef_")


def test_open_axes_are_named_with_a_call_that_works(project):
    with pytest.raises(sweep.InputError) as raised:
        cell("small.toml", {"dataset": "kinds", "learner": "rbfn", "ratio": 0.3})
    head, *axes, _, call = str(raised.value).splitlines()
    assert "12 cells" in head  # gaussian noise does not apply to classes
    assert axes == ["  split: r0-f0, r0-f1, r0-f2", "  algorithm: rbfn-pam, rbfn-spam", "  noise: none, hubness-0.2"]
    assert eval(call.strip().removeprefix("sweep.")).where["algorithm"] == "rbfn-pam"


def test_only_the_cells_own_dataset_is_read_and_an_algorithms_only_ratio_is_implied(project):
    Path("stray.csv").write_text("x,y\n1,0.5\ntwo,1.5\n3,2.5\n")
    datasets = [{"path": "stray.csv", "target": "y"}, *TINY["datasets"]]
    assert cell(TINY | {"datasets": datasets, "ratios": [0.5, 1]}, ONE | {"dataset": "kinds"}).where["ratio"] == 1


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"ratios": [0.5]}, "selector none runs at ratio 1 only"),
        ({"noise": [{"model": "gaussian", "rate": 0.1}]}, "gaussian is for regression"),
        (
            {"ratios": [0.1], "algorithms": [{"learner": "knn", "k": 9, "selector": "pam"}]},
            "too few prototypes .* the ratio keeps 4",
        ),
        ({"algorithms": [{"learner": "knn", "k": 30, "selector": "cnn"}]}, "fewer prototypes are left than k = 30"),
        ({"algorithms": [{"learner": "knn", "selector": "cnn", "tune": {"k": [27, 28]}}]}, "no candidate runs"),
    ],
)
def test_a_skipped_cell_says_why(project, keys, reason):
    with pytest.raises(sweep.InputError, match=f"This cell is skipped: .*{reason}"):
        cell(TINY | keys, ONE)


def test_a_store_stands_for_the_run_that_the_cell_came_from(project, monkeypatch):
    Sweep().run("cube.zarr")
    Sweep(algorithms=[{"learner": "knn", "k": 3}]).run("cube.zarr")
    expected = sweep.open("cube.zarr")["accuracy"].sel(ONE).sel(algorithm="knn-k1").item()
    monkeypatch.chdir("/")
    assert cell(project / "cube.zarr", ONE | {"k": 1}).scores["accuracy"] == expected
    frames(40)[0].to_csv(project / "kinds.csv", index=False)
    with pytest.warns(sweep.SweepWarning, match="changes since the run: dataset kinds: its content has changed"):
        cell(project / "cube.zarr", ONE | {"k": 1})


@pytest.mark.slow
@pytest.mark.parametrize("form", ["file", "dict", "objects"])
def test_the_command_in_a_warning_fails_as_the_run_did(project, client, capsys, form):
    write_faulty()
    spec = TINY | {"algorithms": [{"learner": "faulty.Model"}]}
    if form == "objects":
        spec["datasets"] = [{"name": "kinds", "data": frames()[0], "target": "kind"}]
    if form == "file":
        spec = Path("faulty.toml")
        spec.write_text('datasets = { path = "kinds.csv", target = "kind" }\nalgorithms = { learner = "faulty.Model" }')
    with pytest.warns(sweep.SweepWarning, match="cells failed") as warned:
        cube = sweep.run(spec, "my cube.zarr", client)
    (cause,) = failures(load(cube), "my cube.zarr").to_dict("records")
    assert str(warned[-1].message).endswith(cause["command"]) and warned[-1].filename == __file__
    assert cause["command"][:25] in capsys.readouterr().err
    assert cause["traceback"].splitlines() == [
        f"{project}/faulty.py:5 in fit",
        "    helper.check(len(X))",
        f"{project}/helper.py:2 in check",
        "    raise ZeroDivisionError('as requested')",
    ]
    if form == "objects":
        with pytest.raises(sweep.InputError, match="does not keep") as raised:
            cell("my cube.zarr", {"split": "r0-f0"})
        assert str(raised.value).endswith(cause["command"])
    with pytest.raises(ZeroDivisionError):
        if form == "file":
            words = shlex.split(cause["command"])
            assert words[:3] == ["sweep", "cell", "my cube.zarr"]
            cell(words[2], words[4::2])
        else:
            assert json.dumps({"noise": "uniform-0.2"})[1:] in cause["command"]
            eval(cause["command"].removeprefix("sweep."))
