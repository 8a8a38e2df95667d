import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import sweep
from sweep.methods import returns
from sweep.spec.load import load_spec
from tests.support import assert_same, cli, frames

DOCS = (Path(__file__).parents[2] / "docs/own-methods.md").read_text()
SIZES = {"path": "sizes.csv", "target": "size"}


def spec(**algorithm):
    return {"datasets": SIZES, "splits": {"repeats": 1}, "algorithms": {"learner": "knn"} | algorithm}


@pytest.mark.slow
def test_the_example_in_the_docs_runs_from_another_directory(tmp_path):
    (tmp_path / "work").mkdir()
    for name, language in (("enn.py", "python"), ("wilson.toml", "toml")):
        (tmp_path / "work" / name).write_text(re.search(f"```{language}\n(.*?)```", DOCS, re.S)[1])
    cli("run", "work/wilson.toml", cwd=tmp_path)
    (tmp_path / "work/enn.py").unlink()
    query, table = re.search(r"\$ sweep (query .*?)\n(.*?)```", DOCS, re.S).groups()
    assert cli(*query.split(), cwd=tmp_path).stdout == table


@pytest.mark.slow
def test_estimators_train_on_the_scaled_prototypes_and_are_seeded(project, client):
    Path("models.py").write_text(
        "from sklearn.pipeline import make_pipeline\nfrom sklearn.tree import ExtraTreeRegressor\n"
        "def piped(): return make_pipeline(ExtraTreeRegressor())"
    )
    learners = ["sklearn.linear_model.Ridge", "sklearn.tree.ExtraTreeRegressor", "models:piped", "sklearn.svm.SVC"]
    grid = spec(learner=learners, selector="pam", alpha=2.0) | {"ratios": 0.5}
    cube = sweep.run(grid, "a.zarr", client)
    assert cube["status"].values.ravel().tolist() == [1, 1, 1, 3]
    assert cube["mse"].equals(sweep.run(grid, "b.zarr", client)["mse"])
    where = {"algorithm": "Ridge-pam-alpha2.0"}
    stored, kept, frame = sweep.predictions("a.zarr", where), sweep.prototypes("a.zarr", where)["row"], frames()[1]
    x = StandardScaler().fit(frame.drop(stored["row"]).iloc[:, :3]).transform(frame.iloc[:, :3])
    np.testing.assert_allclose(
        stored["predicted"], Ridge(2).fit(x[kept], frame["size"][kept]).predict(x[stored["row"]])
    )


@pytest.mark.slow
def test_own_selectors_and_noise(run):
    cube = run(
        algorithms='{ learner = "knn", k = [1, 3], selector = ["own:first_rows", "own:two_rows"] }',
        noise='[{ model = "none" }, { model = "own:shift", rate = 0.1 }]',
    )
    sizes = cube.sel(dataset="sizes", split="r0-f0", noise="own.shift-0.1")
    assert sizes["status"].values.tolist() == [[1, 1, 3, 3], [1, 1, 1, 3]]
    assert sizes["n_prototypes"].values.tolist() == [[9, 9, -1, -1], [30, 30, 2, -1]]
    assert (cube["status"].sel(dataset="kinds", noise="own.shift-0.1") == 3).all()
    noisy = sweep.corrupted("cube.zarr", {"algorithm": "knn-own.first_rows-k1", "ratio": 1})
    assert len(noisy) == 9 and np.allclose(noisy["label"], frames()[1]["size"][noisy["row"]] + 100)
    # `first_rows` zeroes its arguments, which must reach no other cell.
    plain = run("plain.zarr", ratios="1.0", algorithms='{ learner = "knn", k = 1 }', noise='{ model = "none" }')
    np.testing.assert_array_equal(plain["mse"].squeeze(), cube["mse"][:, :, 1, 0, 0])
    assert sweep.plan(sweep.open("cube.zarr").attrs["runs"][-1]["spec"], "cube.zarr")["to_do"].sum() == 0


@pytest.mark.slow
def test_a_change_in_an_imported_module_is_a_change_of_the_method(project, client):
    Path("choose.py").write_text("def select(distances, y):\n    from parts.size import N\n    return range(N)\n")
    Path("parts").mkdir()
    Path("parts/size.py").write_text("N = 6\n")
    grid = spec(selector=["choose:select", "none"])
    sweep.run(grid, "cube.zarr", client)
    Path("parts/size.py").write_bytes(b"N = 6\r\n")
    Path("unrelated.py").write_text("N = 0\n")
    assert (sweep.run(grid, "cube.zarr", client)["run"] == 0).all()
    Path("parts/size.py").write_text("N = 7\n")
    with pytest.raises(sweep.InputError, match="the code of choose:select has changed"):
        sweep.run(grid, "cube.zarr", client)
    cube = sweep.run(grid, "cube.zarr", client, recompute=True).squeeze()
    assert (cube["n_prototypes"].values.tolist(), cube["run"].values.tolist()) == ([7, 40], [1, 0])


def test_labels_keep_what_differs_from_the_default(project):
    loaded = load_spec(spec(learner="sklearn.ensemble.BaggingRegressor", max_features=[1, 1.0], n_estimators=10))
    assert [own.label for own in loaded.algorithms] == ["BaggingRegressor-max_features1", "BaggingRegressor"]


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        ({"learner": "sklearn.tree.DecisionTreeRegresor"}, "Did you mean 'DecisionTreeRegressor'"),
        ({"learner": "sklearn.tree.DecisionTreeRegressor", "max_dept": 3}, "Did you mean 'max_depth'"),
        ({"learner": "sklearn.tree.DecisionTreeRegressor", "max_depth": -1}, "'max_depth' parameter .* must be"),
        ({"learner": "sklearn.svm.SVR", "C": float("nan")}, "NaN is not a value"),
        ({"learner": "sklearn.preprocessing.StandardScaler"}, "needs the methods `fit` and `predict`"),
        ({"learner": "absent.Thing"}, "'absent' is not installed, and there is no absent.py"),
        ({"selector": "own.py:first_rows"}, "give its import path"),
        ({"selector": "own:misbehave"}, "nothing gives it `how`. The run passes arguments by name"),
        ({"selector": "own:misbehave", "selector_params": {"how": "fine"}}, "an argument `X`, `y` or `distances`"),
        ({"selector": "own:first_rows", "how": "fine"}, "belongs to the selector"),
        ({"selector": "own:first_rows", "selector_params": {"rng": 1}}, "`rng` always gets a seeded generator"),
        ({"selector": "odd:select"}, r"`K`.*`n_prototypes`.*or set algorithms\[0\].selector_params.K"),
        ({"selector": "broken:select"}, r"ZeroDivisionError.*broken.py, line 2"),
        ({"selector": "selectors:select"}, "standard library. Rename it"),
    ],
)
def test_bad_code_is_refused_before_the_run(project, algorithm, message):
    Path("odd.py").write_text("def select(distances, y, K, rng): ...")
    Path("broken.py").write_text("\n1 / 0")
    Path("selectors.py").touch()
    with pytest.raises(sweep.InputError, match=r"algorithms\[0\].*" + message):
        sweep.run(spec(**algorithm))
    assert not Path("store").exists()


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "returned None"),
        ([], "no rows"),
        ([0.0, 1.0], "float64 values"),
        ([[0, 1]], r"shape \(1, 2\)"),
        ([0, -1], "negative or past"),
        ([0, 3], "negative or past"),
        ([1, 1], "more than once"),
        ([0], "another number"),
    ],
)
def test_bad_rows_are_caught(returned, message):
    with pytest.raises(ValueError, match=message):
        returns.rows(returned, 3, 2)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([0], "fewer"),
        ([0, np.nan], "NaN"),
        ([0, 2], "code of a class"),
        ([0, 0.5], "code"),
        (["a", "b"], "U1"),
    ],
)
def test_bad_labels_are_caught(returned, message):
    with pytest.raises(ValueError, match=message):
        returns.labels(returned, 2, 2)


def test_usual_forms_are_taken():
    assert (
        returns.rows([True, False, True], 3, 2).tolist() == returns.rows(pd.Index([2, 0]), 3, None).tolist() == [0, 2]
    )
    assert returns.labels([[1], [2]], 2, 0).dtype == float and returns.labels([1.0, 0.0], 2, 2).dtype == int


@pytest.mark.slow
def test_code_that_draws_from_the_global_generators_repeats(run):
    Path("draws.py").write_text(
        "import random\nimport numpy as np\n"
        "def select(distances, y, n_prototypes): return random.sample(range(len(y)), n_prototypes)\n"
        "def corrupt(distances, y): return np.random.permutation(y)\n"
        "class Guess:\n"
        "    def fit(self, X, y): self.y = y\n"
        "    def predict(self, X): return np.random.choice(self.y, len(X))\n"
    )
    keys = {
        "algorithms": '{ learner = "draws.Guess", selector = "draws:select" }',
        "noise": '{ model = "draws:corrupt" }',
    }
    assert (run("one.zarr", **keys)["status"] == 1).all()
    run("other.zarr", **keys)
    assert_same("one.zarr", "other.zarr")


@pytest.mark.slow
def test_whatever_a_learner_raises_fails_only_its_cells_with_a_printable_cause(run):
    Path("rude.py").write_text(
        "class Rude:\n    def fit(self, X, y): raise KeyboardInterrupt('a \\udcff \\x00 é')\n    predict = fit\n"
    )
    with pytest.warns(sweep.SweepWarning, match="failed"):
        status = run(algorithms='{ learner = ["rude.Rude", "knn"] }', ratios="1.0", noise='{ model = "none" }')[
            "status"
        ]
    assert (status.squeeze() == [2, 1]).all()
    assert sweep.failures("cube.zarr")["error"].tolist() == [r"KeyboardInterrupt: a \udcff \x00 é"]
