"""Users' code sees each class as scikit-learn would show it, in every split and whatever the order in the file."""

import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import LabelEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier

import sweep
from sweep.plugins.class_parameters import Translator, UnknownClass
from tests.plugins import class_models

pytestmark = pytest.mark.filterwarnings("ignore:.*classes (with fewer|absent)")

ANY_CLASSES = "logistic piped ridge descent tree forest constant outliers lightgbm sampled searched always".split()  # noqa: SIM905
TWO_CLASSES = ["threshold", "xgboost", "lightgbm_positive", "priors"]
INPUTS = ["a", "b"]


def table(order, n=60):
    """The classes first appear in the given order, and overlap enough for a weight to matter."""
    rng = np.random.default_rng(3)
    y = np.resize(order, n)
    shift = np.searchsorted(sorted(order), y)
    return pd.DataFrame({"a": rng.normal(shift, 1.2).round(3), "b": rng.normal(size=n).round(3), "y": y})


def run(client, tables, algorithms, **keys):
    shutil.copy(class_models.__file__, "models.py")
    for name, frame in tables.items():
        frame.to_csv(f"{name}.csv", index=False)
    datasets = [{"path": f"{name}.csv", "target": "y", "task": "classification", "scale": "none"} for name in tables]
    spec = {"datasets": datasets, "splits": {"kind": "kfold", "folds": 2}, "algorithms": algorithms} | keys
    return sweep.run(spec, "cube.zarr", client)


def cells(tables):
    """Each done cell's algorithm, prototypes, test rows and stored predictions."""
    axes = ["dataset", "split", "algorithm"]
    prototypes = sweep.prototypes("cube.zarr").groupby(axes)["row"].agg(list)
    for key, stored in sweep.predictions("cube.zarr").groupby(axes):
        frame = tables[key[0]]
        yield key[2], frame.loc[prototypes[key]], frame.loc[stored["row"]], stored


def predicted(estimator, train, test):
    """XGBoost is the one that takes nothing but codes."""
    encoder = LabelEncoder().fit(train["y"])
    coded = isinstance(estimator, XGBClassifier)
    estimator.fit(train[INPUTS].to_numpy(), encoder.transform(train["y"]) if coded else np.array(train["y"].tolist()))
    answers = estimator.predict(test[INPUTS].to_numpy())
    return list(map(str, encoder.inverse_transform(answers) if coded else answers))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
@pytest.mark.parametrize(
    ("classes", "label", "models"),
    [
        ((0, 1), 1, [*ANY_CLASSES, *TWO_CLASSES, "by_recall"]),
        ((1, 2), 1, [*ANY_CLASSES, *TWO_CLASSES, "by_recall"]),
        (("no", "yes"), "no", [*ANY_CLASSES, *TWO_CLASSES]),
        ((2, 9, 10), 9, ANY_CLASSES),
    ],
)
def test_predictions_equal_scikit_learns_own_for_every_order_of_the_classes(project, client, classes, label, models):
    tables = {f"order{i}": table(order) for i, order in enumerate(permutations(classes))}
    cube = run(client, tables, {"learner": [f"models:{name}" for name in models], "label": label})
    assert (cube["status"] == 1).all(), sweep.failures(cube)["error"].tolist()
    for algorithm, train, test, stored in cells(tables):
        estimator = getattr(class_models, algorithm.partition("-")[0])(label)
        assert stored["predicted"].tolist() == predicted(estimator, train, test), algorithm
        if hasattr(estimator, "predict_proba"):
            scores = stored[[f"score_{name}" for name in classes]]
            np.testing.assert_allclose(scores, estimator.predict_proba(test[INPUTS].to_numpy()), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("lacking", [[0], [1], [3], [0, 1, 3]], ids=str)
def test_a_fit_that_lacks_a_class_weighs_the_named_one_and_xgboost_runs(project, client, lacking):
    Path("more.py").write_text(
        "import numpy as np\n"
        "from sklearn.ensemble import VotingClassifier\n"
        "from sklearn.tree import DecisionTreeClassifier as Tree\n"
        "def without(distances, y, codes): return ~np.isin(y, codes)\n"
        "def voting():\n"
        "    return VotingClassifier([('tree', Tree(max_depth=2, class_weight={'c': 8, 'b': 2}, random_state=0))])\n"
        "class Highest:\n"
        "    def fit(self, X, y): self.code = y.max()\n"
        "    def predict(self, X): return [2] * len(X) if self.code >= 2 else None\n"
    )
    tables = {"letters": table(["d", "b", "a", "c"], 120)}
    selection = {"selector": "more:without", "selector_params": {"codes": [lacking]}}
    learners = [{"learner": ["more:voting", "more:Highest"]}, {"learner": "xgboost.XGBClassifier", "n_estimators": 3}]
    cube = run(client, tables, [learner | selection for learner in learners])
    assert (cube["status"] == 1).all(), sweep.failures(cube)["error"].tolist()
    for algorithm, train, test, stored in cells(tables):
        assert set(train["y"]) == {"abcd"[code] for code in range(4) if code not in lacking}
        if algorithm.startswith("voting"):
            weights = {name: weight for name, weight in {"c": 8, "b": 2}.items() if name in set(train["y"])}
            expected = predicted(class_models.tree("c").set_params(class_weight=weights), train, test)
        elif algorithm.startswith("XGB"):
            expected = predicted(XGBClassifier(n_estimators=3), train, test)
            assert stored.filter(like="score_").idxmax(axis=1).str[-1].tolist() == expected
        else:
            expected = ["c"] * len(test)
        assert stored["predicted"].tolist() == expected, algorithm


@pytest.mark.slow
def test_noise_functions_and_selectors_get_sorted_codes_and_their_names(project, client):
    Path("one_way.py").write_text(
        "def by_code(distances, y): return y * (y != 2)\n"
        "def by_name(distances, y, classes): y[y == classes.index('10')] = classes.index('1'); return y\n"
        "def by_parameter(distances, y, pos_label=10): return y * (y != pos_label)\n"
        "def select(y, n_classes=2): return y < n_classes\n"
    )
    tables = {f"order{i}": table(order) for i, order in enumerate(permutations([1, 2, 10]))}
    noise = {"model": ["one_way:by_code", "one_way:by_name", "one_way:by_parameter", "none"]}
    run(client, tables, {"learner": "knn", "selector": "one_way:select"}, noise=noise)
    for name, frame in tables.items():
        hit = sweep.corrupted("cube.zarr", {"dataset": name})
        assert set(hit["label"]) == {"1"} and set(frame["y"][hit["row"]]) == {10} and len(hit) == 3 * 20
        assert set(frame["y"][sweep.prototypes("cube.zarr", {"dataset": name, "noise": "none"})["row"]]) == {1, 2}


@pytest.mark.slow
def test_a_spec_names_classes_as_the_file_does(project, client):
    Path("plain.py").write_text(
        "class Plain:\n"
        "    def __init__(self, pos_label): self.answer = pos_label\n"
        "    def fit(self, X, y): pass\n"
        "    def predict(self, X): return [self.answer] * len(X)\n"
        "def make(pos_label): return Plain(pos_label)\n"
    )
    tables = {"d": table([2, 1])}
    weights = {"learner": "sklearn.linear_model.LogisticRegression", "class_weight": [{1: 10}, {"1.0": 10, "2": 1}]}
    run(client, tables, [weights, {"learner": ["plain:Plain", "plain:make"], "pos_label": 1}])
    assert len(list(cells(tables))) == 8
    for algorithm, train, test, stored in cells(tables):
        weighted = algorithm.startswith("Logistic")
        assert stored["predicted"].tolist() == predicted(
            class_models.logistic(1) if weighted else class_models.constant(1), train, test
        )


@pytest.mark.slow
def test_a_class_that_the_data_lacks_is_refused_or_fails_that_dataset_alone(project, client):
    learner = {"learner": "models:logistic", "label": 0}
    with pytest.raises(sweep.InputError, match=r"class_weight names the class 0, but .* classes are '1', '2'"):
        run(client, {"ones": table([1, 2])}, learner)
    assert not Path("cube.zarr").exists()
    with pytest.warns(sweep.SweepWarning, match="will fail on ones|2 cells failed") as told:
        cube = run(client, {"ones": table([1, 2]), "zeros": table([0, 1])}, learner)
    assert len(told) == 2 and cube["status"].squeeze().values.tolist() == [[2, 2], [1, 1]]


def test_a_shared_estimator_is_translated_once_and_a_binarised_one_never():
    shared, binarised = LogisticRegression(class_weight={2: 5}), LogisticRegression(class_weight={1: 5})
    ensemble = VotingClassifier([("a", shared), ("b", shared), ("c", OneVsRestClassifier(binarised))])
    Translator(["1", "2"]).estimator(ensemble)
    assert (shared.class_weight, binarised.class_weight) == ({1: 5}, {1: 5})


def test_other_spellings_of_a_class_and_values_that_are_none():
    assert Translator(["False", "True"]).arguments({"pos_label": 1.0, "constant": False}) == {
        "pos_label": 1,
        "constant": 0,
    }
    harmless = {"class_weight": "balanced", "outlier_label": "most_frequent", "constant": 0.5, "pos_label": None}
    assert Translator(["a", "b"]).arguments(harmless) == {}
    with pytest.raises(UnknownClass):  # the codes 1.1 and 1.10 are two classes
        Translator(["1.10", "1.100"]).arguments({"pos_label": 1.1})


@pytest.mark.slow
def test_roc_auc_comes_from_the_decision_function_without_probabilities(project, client):
    tables = {"two": table(["lo", "hi"]), "three": table([3, 1, 2])}
    by_pair = {"learner": "sklearn.svm.SVC", "name": "pairs", "decision_function_shape": "ovo"}
    run(client, tables, [{"learner": ["sklearn.svm.SVC", "sklearn.linear_model.RidgeClassifier"]}, by_pair])
    with pytest.warns(sweep.SweepWarning, match="2 cells with roc_auc undefined"):
        found = sweep.cells("cube.zarr", "roc_auc").set_index(["dataset", "split", "algorithm"])["value"]
    for algorithm, train, test, stored in cells(tables):
        estimator = RidgeClassifier() if algorithm.startswith("Ridge") else SVC()
        estimator.fit(train[INPUTS], train["y"])
        if len(estimator.classes_) == 2:
            expected = get_scorer("roc_auc")(estimator, test[INPUTS], test["y"])
        elif algorithm.startswith("pairs"):
            expected = np.nan
        else:
            expected = roc_auc_score(pd.get_dummies(test["y"]), estimator.decision_function(test[INPUTS]))
        np.testing.assert_allclose(found[*stored.iloc[0][["dataset", "split"]], algorithm], expected)
