"""Estimators, classes and functions that a spec holds as objects."""

import json
import linecache
import subprocess
import sys
import textwrap
from functools import partial

import numpy as np
import pytest
from imblearn.under_sampling import TomekLinks
from lightgbm import LGBMClassifier
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import sweep
from sweep.spec.load import load_spec
from tests.store.harness import Sweep

WINE = {"datasets": [{"name": "sklearn-wine"}], "noise": {"model": "none"}}
CELLS = """
import dataclasses, functools
import numba, numpy as np, pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import make_pipeline

SHARE, WORDS = 0.5, {"a", "b", "c", "d"}
WEIGHTS, TABLE = np.arange(3.0), pd.DataFrame({"name": ["x", "y"], "size": [1, 2]})

@dataclasses.dataclass
class Limits:
    most: int = 3

@functools.cache
def count(n):
    return int(n * SHARE) if n < 1000 else count(n // 2)

@numba.njit
def doubled(x):
    return 2 * x

def first_half(*, y, start=0):
    assert WORDS and len(TABLE) and Limits().most and doubled(1)
    return np.arange(start, count(len(y)))

class Shift(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.by_ = WEIGHTS[1]
        return self

    def transform(self, X):
        return X + self.by_

class Centroid(ClassifierMixin, BaseEstimator):
    def __init__(self, power=2):
        super().__init__()
        self.power = power

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == c].mean(axis=0) for c in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[(np.abs(X[:, None] - self.means_) ** self.power).sum(axis=2).argmin(axis=1)]

pipeline = make_pipeline(Shift(), Centroid())
"""


def defined(source=CELLS):
    namespace = {"__name__": "__main__"}
    linecache.cache["<cell>"] = len(source), None, source.splitlines(keepends=True), "<cell>"  # as IPython does
    exec(compile(source, "<cell>", "exec", dont_inherit=True), namespace)
    return namespace


def algorithms(*tables):
    return load_spec(WINE | {"algorithms": list(tables)}).algorithms


def definition(source):
    cells = defined(source)
    return algorithms({"learner": cells["pipeline"], "selector": cells["first_half"]})[0].definition


@pytest.mark.slow
def test_a_fingerprint_is_the_same_in_a_new_process_whatever_was_done_with_the_objects(tmp_path):
    script = f"""
        pipeline.fit(np.eye(4), [0, 1, 0, 1]).predict(np.eye(4)), first_half(y=np.arange(4)), Centroid.__annotations__
        import json, pickle
        from sweep.spec.load import load_spec
        spec = load_spec({WINE} | dict(algorithms=dict(learner=pipeline, selector=first_half)))
        print(json.dumps(spec.algorithms[0].definition))
    """
    (tmp_path / "study.py").write_text("# moved down\n\n" + CELLS + textwrap.dedent(script))
    printed = subprocess.run([sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(printed.stdout) == definition(CELLS)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("0.5,", "0.6,", "selector"),
        ('"d"}', '"e"}', "selector"),
        ('["x", "y"]', '["x", "z"]', "selector"),
        ("most: int = 3", "most: int = 4", "selector"),
        ("n < 1000", "n <= 1000", "selector"),
        ("2 * x", "3 * x", "selector"),
        ("start=0", "start=1", "selector"),
        ("arange(3.0)", "arange(4.0)", "learner"),
        ("X + self", "X - self", "learner"),
        (".argmin(", ".argmax(", "learner"),
        ("Centroid())", "Centroid(1))", "learner"),
        ("self.power = power", "self.power = power  # of the distance", None),
        ("def first_half(*, y, start=0):", 'def first_half(*, y, start=0):\n\n    "The first rows."', None),
        ("pipeline =", "unused = 1\npipeline =", None),
    ],
)
def test_an_edit_changes_only_the_method_that_it_reaches(old, new, changed):
    assert CELLS.count(old) == 1
    before, after = definition(CELLS), definition(CELLS.replace(old, new))
    assert [key for key in before if before[key] != after[key]] == ([changed] if changed else [])


def test_drawing_from_a_global_generator_or_a_distribution_is_no_edit():
    source = """
        from random import shuffle
        from numpy.random import permutation
        from scipy.stats import loguniform
        from sklearn.model_selection import RandomizedSearchCV
        from sklearn.svm import SVC

        def first_half(*, y):
            shuffle(rows := list(permutation(len(y))))
            return sorted(rows[::2])

        sizes = loguniform(0.1, 10)
        pipeline = RandomizedSearchCV(SVC(), {"C": sizes})
    """
    source = textwrap.dedent(source)
    before, cells = definition(source), defined(source)
    cells["first_half"](y=range(9)), cells["sizes"].rvs()
    assert definition(source) == before
    assert definition(source.replace("0.1, 10", "0.1, 20"))["learner"] != before["learner"]


def test_labels_spell_an_objects_settings_and_an_imported_class_is_its_path():
    pipeline = make_pipeline(PCA(3), SVC(C=10))
    found = algorithms(
        {"learner": [SVC(), SVC(C=10), LGBMClassifier(n_estimators=5), XGBClassifier(max_depth=2), pipeline]},
        {"learner": pipeline, "name": "ours", "svc__gamma": [0.1, "scale"]},
        {"learner": RandomForestClassifier, "max_depth": 2},
        {"learner": "knn", "selector": [TomekLinks(), partial(defined()["first_half"], start=2), lambda y: y == 0]},
    )
    assert [algorithm.label for algorithm in found] == [
        *("SVC", "SVC-C10", "LGBMClassifier-n_estimators5", "XGBClassifier-max_depth2"),
        *("PCA+SVC-pca__n_components3-svc__C10", "ours-svc__gamma0.1", "ours", "RandomForestClassifier-max_depth2"),
        *("knn-TomekLinks-k5", "knn-first_half-start2-k5", "knn-lambda-k5"),
    ]
    assert found[7].definition["learner"] == "sklearn.ensemble.RandomForestClassifier"
    assert "sklearn" in found[1].revisions and not hasattr(pipeline[-1], "classes_") and pipeline[-1].gamma == "scale"


@pytest.mark.parametrize(
    ("source", "table", "message"),
    [
        (
            "import threading\nlock = threading.Lock()\ndef f(y): return lock",
            "selector",
            "f reads `lock`, which cannot",
        ),
        ("import numpy\nall = numpy.zeros(3_000_000)\ndef f(y): return all", "selector", "24 MB.*`all` in f"),
        ("rows = list(range(10**6))\ndef f(y): return rows", "selector", "more than 500,000"),
        ("f = [lambda y: y == 0, lambda y: y == 1]", "selector", "both get the label 'knn-lambda-k5'"),
        ("def enn(y): return y\nf = ['enn', enn]", "selector", "both get the label 'knn-enn-k5'"),
        ("def f(y): return y", "weights", "Put it into the estimator"),
        (
            "class F:\n  def __init__(s, a): pass\n  def get_params(s, deep): 1 / 0\n  fit = 1\nf = F(1)",
            "learner",
            "clone",
        ),
    ],
)
def test_what_cannot_be_sent_or_told_apart_is_refused(source, table, message):
    with pytest.raises(sweep.InputError, match=message):
        algorithms({"learner": "knn"} | {table: defined(source)["f"]})


def test_nested_parameters_reach_the_pipeline_that_a_function_returns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "from sklearn.pipeline import make_pipeline\nfrom sklearn.svm import SVC\n"
    (tmp_path / "models.py").write_text(source + "ready = make_pipeline(SVC())\ndef make(): return ready\n")
    found = algorithms({"learner": ["knn", "models:make", "models:ready"], "tune": {"svc__C": [10, 1]}})
    assert [one.label for one in found] == ["knn-k5", "make-tune_svc__C_1_10", "ready-tune_svc__C_1_10"]
    with pytest.raises(sweep.InputError, match="Did you mean 'svc__C'"):
        algorithms({"learner": "models:make", "svc_C__": 1})
    with pytest.raises(sweep.InputError, match="'C' parameter"):
        algorithms({"learner": "models:make", "tune": {"svc__C": [1, -1]}})


@pytest.mark.slow
def test_objects_give_scikit_learns_own_predictions_and_never_share_a_result(tmp_path):
    cells = defined(
        CELLS + "calls = []\ndef counting(*, y):\n    calls.append(1)\n    return np.arange(20 * len(calls))"
    )
    x, y = load_wine(return_X_y=True)
    fitted = RandomForestClassifier(3, warm_start=True, random_state=0).fit(x[:, :2], y[::-1])
    twin = defined(CELLS.replace(".argmin(", ".argmax("))["pipeline"]
    weighted = make_pipeline(PCA(2), SVC(class_weight={2: 50}))
    tables = [
        {"name": "near", "learner": cells["pipeline"]},
        {"name": "far", "learner": twin},
        {"name": "forest", "learner": fitted},
        {"name": "svc", "learner": weighted, "svc__C": 0.1},
        {"name": "tuned", "learner": weighted, "tune": {"svc__C": [1e-4, 0.1]}},
        {"name": "counted", "learner": "knn", "selector": cells["counting"]},
        {"name": "half", "learner": "knn", "selector": cells["first_half"]},
    ]
    store = Sweep(**WINE, algorithms=tables).run(tmp_path / "cube.zarr")
    svc = make_pipeline(PCA(2), SVC(C=0.1, class_weight={2: 50}))
    oracles = {"near": cells["pipeline"], "far": twin, "svc-svc__C0.1": svc, "tuned-tune_svc__C_0.0001_0.1": svc}
    oracles["forest"] = RandomForestClassifier(3, random_state=0)
    stored = sweep.predictions(store, {"algorithm": list(oracles)})
    for (label, _), rows in stored.groupby(["algorithm", "split"]):
        train = np.setdiff1d(np.arange(len(y)), rows["row"])
        scaled = StandardScaler().fit(x[train]).transform(x)
        expected = oracles[label].fit(scaled[train], y[train]).predict(scaled[rows["row"]])
        assert [int(name[-1]) for name in rows["predicted"]] == expected.tolist(), label
    cube = sweep.open(store)
    assert cube["n_prototypes"].sel(algorithm="counted-counting-k5").values.ravel().tolist() == [20, 20]
    assert cube["n_prototypes"].sel(algorithm="half-first_half-k5").values.ravel().tolist() == [71, 71]
    assert cells["Shift"].fit.__globals__ is cells  # the user's classes are as they were
    with pytest.raises(sweep.InputError, match="define it again"):
        sweep.resume(store)
