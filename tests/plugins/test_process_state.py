"""A cell has one value, whatever generators its code holds and whatever scikit-learn's configuration is."""

import random
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sweep
from sweep.store.matching import match_labels
from tests.store.harness import Sweep

SIZES = {"datasets": [{"path": "sizes.csv", "target": "size"}], "splits": {"kind": "kfold", "folds": 3}}
HOLDERS = """
import functools, random, types
import numpy as np
import helper

RNG, OLD, PLAIN = np.random.default_rng(0), np.random.RandomState(), random.Random(1)
permutation, HELD = np.random.default_rng().permutation, {"all": [types.SimpleNamespace(rng=np.random.default_rng())]}
ON_IMPORT = np.random.permutation(30)

class Drawer:
    shared = np.random.Generator(np.random.Philox(3))
    def __init__(self): self.own = np.random.default_rng(4)
    def __call__(self, y): return self.own.permutation(len(y))[:9]
    @classmethod
    def draw(cls, n): return cls.shared.permutation(n)

def enclosing():
    rng = np.random.default_rng(5)
    return lambda y: rng.permutation(len(y))[:9]

@functools.wraps(closure := enclosing())
def decorated(y): return closure(y)
def _draw(n, rng=np.random.default_rng(6)): return rng.permutation(n)
instance = Drawer()
def generator(y): return RNG.permutation(len(y))[:9]
def spawned(y): return RNG.spawn(1)[0].permutation(len(y))[:9]
def legacy(y): return OLD.permutation(len(y))[:9]
def plain(y): return PLAIN.sample(range(len(y)), 9)
def bound(y): return permutation(len(y))[:9]
def held(y): return HELD["all"][0].rng.permutation(len(y))[:9]
def of_class(y): return Drawer.draw(len(y))[:9]
def default(y): return _draw(len(y))[:9]
def of_helper(y): return helper.RNG.permutation(len(y))[:9]
def on_import(y): return np.random.permutation(ON_IMPORT[:15])[:9]
def lazily(y):
    from late import RNG
    return RNG.permutation(len(y))[:9]
"""
SELECTORS = [
    *("generator", "spawned", "legacy", "plain", "bound", "held", "of_class", "default", "of_helper", "on_import"),
    *("lazily", "instance", "closure", "decorated"),
]


def test_generators_are_seeded_wherever_a_module_holds_them(project, client):
    Path("holders.py").write_text(HOLDERS)
    for name in ("helper", "late"):
        Path(f"{name}.py").write_text("import numpy as np\nRNG = np.random.default_rng()")
    algorithms = [{"name": name, "learner": "knn", "selector": f"holders:{name}"} for name in SELECTORS]
    sweep.run(SIZES | {"algorithms": algorithms}, store := "cube.zarr", client)
    for label, kept in sweep.prototypes(store).groupby("algorithm", observed=True):
        cell = sweep.cell(store, {"algorithm": label, "split": "r0-f2"})
        assert cell.selector.rows.tolist() == kept[kept["split"] == "r0-f2"]["row"].tolist(), label
    assert sweep.failures(store).empty and sweep.prototypes(store)["algorithm"].nunique() == len(SELECTORS)


def test_a_notebooks_generator_differs_by_split_and_is_left_as_it_was(project):
    rng, drawn = np.random.default_rng(0), []

    def pick(y):
        drawn.append(rng.random())
        return [0, 1, 2, 3, 4]

    spec = SIZES | {"algorithms": {"learner": "knn", "selector": pick}}
    before = random.getstate()
    for split in ("r0-f0", "r0-f1", "r0-f0"):
        sweep.cell(spec, {"split": split})
    assert drawn[0] == drawn[2] != drawn[1]
    assert rng.random() == np.random.default_rng(0).random() and random.getstate() == before


def test_a_generator_given_as_random_state_keeps_its_seed(project):
    trees = ExtraTreesRegressor(3, random_state=np.random.RandomState(7))
    cell = sweep.cell(SIZES | {"algorithms": {"learner": trees}}, {"split": "r0-f0"})
    expected = sklearn.clone(trees).fit(cell.space.train_inputs, cell.noise.labels).predict(cell.space.test_inputs)
    assert cell.learner.predictions.tolist() == expected.tolist()


def test_only_code_that_holds_a_generator_is_outdated_by_the_seeding(project):
    rng = np.random.default_rng(0)
    selectors = {"own": lambda y: rng.permutation(9), "global": lambda y, shuffled=np.random.permutation: shuffled(9)}
    algorithms = [{"name": name, "learner": "knn", "selector": one} for name, one in selectors.items()]
    labels = Sweep(**SIZES, algorithms=algorithms).grid.labels["algorithm"]
    assert ["own generators for all tasks" in label["revisions"] for label in labels] == [True, False]


def _by_the_kind_of_table():
    first_column = FunctionTransformer(lambda table: table[["x0"]] if hasattr(table, "columns") else table)
    return SIZES | {"algorithms": {"learner": make_pipeline(StandardScaler(), first_column, Ridge())}}


def test_a_run_has_the_callers_configuration_and_mixes_no_two(project, client):
    keys = _by_the_kind_of_table()
    plain = Sweep(**keys)
    with sklearn.config_context(transform_output="pandas"):
        configured = Sweep(**keys)
        cube = sweep.run(keys, "cube.zarr", client)
        cell = sweep.cell(keys, {"split": "r0-f0"})
    with sklearn.config_context(display="text", assume_finite=True):
        harmless = Sweep(**keys)
    assert cell.learner.estimator[-1].n_features_in_ == 1
    assert cube["mse"].sel(split="r0-f0").item() == pytest.approx(cell.scores["mse"])
    held = np.ones(plain.grid.shape, bool)
    for old, new in ((plain, configured), (configured, plain)):
        match = match_labels(old.grid, new.grid, held)
        assert match.outdated.all() and "set_config(transform_output='pandas')" in str(match.changes[0])
    assert not match_labels(plain.grid, harmless.grid, held).outdated.any()


def test_what_a_module_configures_holds_for_its_own_methods_alone(project, client):
    source = "import sklearn\n{}\ndef pick(y): return range(9 if sklearn.get_config()['assume_finite'] else 6)"
    Path("sets.py").write_text(source.format("sklearn.set_config(assume_finite=True)"))
    Path("other.py").write_text(source.format(""))
    spec = SIZES | {"algorithms": {"learner": "knn", "selector": ["sets:pick", "other:pick"]}}
    assert sweep.run(spec, "cube.zarr", client)["n_prototypes"].squeeze().values.tolist() == [[9, 6]] * 3
    assert not sklearn.get_config()["assume_finite"]
