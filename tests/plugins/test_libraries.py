"""Real learners of PyTorch, skorch, CatBoost and LightGBM, and cleanlab as a filter."""

import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import sweep
from tests.conftest import needs

pytestmark = pytest.mark.slow
KINDS = {"datasets": [{"path": "kinds.csv", "target": "kind"}], "splits": {"kind": "kfold", "folds": 2}}
LATE = """
import numpy as np

class Network:
    def fit(self, X, y):
        import torch

        self.net = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Dropout(), torch.nn.Linear(8, 3)).double()
        for batch in torch.randperm(len(y)).split(8):
            self.net.zero_grad()
            torch.nn.functional.cross_entropy(self.net(torch.tensor(X)[batch]), torch.tensor(y)[batch]).backward()
            for weights in self.net.parameters():
                weights.data -= weights.grad
        self.classes_, self.torch = np.arange(3), torch

    def predict_proba(self, X):
        return self.net.eval()(self.torch.tensor(X)).softmax(1).detach().numpy()

    def predict(self, X):
        return self.predict_proba(X).argmax(1)
"""
NETS = """
import skorch, torch

SHUFFLING = torch.Generator()
SHUFFLING.seed()
layers = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Dropout(), torch.nn.Linear(8, 3), torch.nn.Softmax(1))
net = skorch.NeuralNetClassifier(
    layers.double(), max_epochs=2, batch_size=8, lr=0.5, train_split=None, iterator_train__shuffle=True, verbose=0
)

def some(y):
    return torch.randperm(len(y), generator=SHUFFLING)[:20].numpy()
"""


def class_scores(store, where):
    return sweep.predictions(store, where).filter(like="score").to_numpy()


def test_networks_repeat_themselves_in_another_process(project, client):
    """The first is alone in its run, and so imports PyTorch in the middle of its first fit."""
    needs(find_spec("skorch"), "skorch is not installed")
    Path("late.py").write_text(LATE)
    Path("nets.py").write_text(NETS)
    for name, algorithm in {
        "a": {"learner": "late:Network"},
        "b": {"learner": "nets:net", "filter": "nets:some"},
    }.items():
        spec = KINDS | {"algorithms": algorithm}
        sweep.run(spec, store := f"{name}.zarr", client)
        for where in ({"split": "r0-f1"}, {"split": "r0-f0"}):
            assert sweep.cell(spec, where).learner.class_scores == pytest.approx(class_scores(store, where), abs=1e-6)
        other = sweep.cell(spec | {"seed": 1}, where)
        assert other.learner.class_scores[:9] != pytest.approx(class_scores(store, where)[:9], abs=1e-3)


def test_catboost_is_cloned_and_seeded_and_leaves_no_files(project):
    needs(find_spec("catboost"), "CatBoost is not installed")
    from catboost import CatBoostClassifier
    from sklearn.model_selection import GridSearchCV

    def trees(weights, **keys):
        return CatBoostClassifier(iterations=5, verbose=0, class_weights=weights, **keys)

    def fitted(learner, split="r0-f0"):
        return sweep.cell(KINDS | {"algorithms": {"learner": learner}}, {"split": split})

    weights, before = {"oak": 9, "ash": 1, "elm": 2}, set(Path().iterdir())
    cell, other = fitted(trees(weights)), fitted(GridSearchCV(trees(weights), {"depth": [2]}, cv=2), "r0-f1")
    seed = cell.learner.estimator.random_seed_
    assert len({0, seed, other.learner.estimator.best_estimator_.random_seed_}) == 3
    assert fitted(trees([1, 2, 9], random_seed=4)).learner.estimator.random_seed_ == 4
    assert set(Path().iterdir()) == before
    plain = trees(weights, random_seed=seed, allow_writing_files=False).fit(cell.space.train_inputs, cell.noise.labels)
    assert cell.learner.predictions.tolist() == plain.predict(cell.space.test_inputs).ravel().tolist()
    by_class = plain.predict_proba(cell.space.test_inputs)[:, np.argsort(plain.classes_)]
    assert cell.learner.class_scores == pytest.approx(by_class)


def test_lightgbm_takes_one_core(project, client):
    Path("cores.py").write_text(
        "import lightgbm\n"
        "def pick(X, y):\n"
        "    return range(5 + lightgbm.LGBMClassifier(verbose=-1).fit(X, y).booster_.params['num_threads'])"
    )
    cube = sweep.run(KINDS | {"algorithms": {"learner": "knn", "selector": "cores:pick"}}, "cube.zarr", client)
    assert (cube["n_prototypes"] == 6).all()


def test_the_manuals_recipe_for_cleanlab_finds_and_corrects_noise(project):
    needs(find_spec("cleanlab"), "cleanlab is not installed")
    manual = (Path(__file__).parents[2] / "docs/own-methods.md").read_text()
    Path("detectors.py").write_text(re.search(r"`detectors.py`.*?```python\n(.*?)```", manual, re.S)[1])
    spec = {"datasets": {"name": "sklearn-wine"}, "splits": {"repeats": 1}, "noise": {"model": "uniform", "rate": 0.2}}
    cell = sweep.cell(spec | {"algorithms": {"learner": "linear", "filter": "detectors:confident"}})
    corrupted, scores = cell.noise.labels != cell.split.train_labels, cell.scores
    assert scores["detection_auc"] == pytest.approx(roc_auc_score(corrupted, cell.filter.suspicion))
    assert scores["detection_auc"] > 0.9 and scores["residual_noise"] < 0.1
    assert scores["record_issues"] == (cell.filter.labels != cell.noise.labels).sum()
