"""A user's metric gets its arguments by name, and the classes as the file has them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sweep
from tests.store.harness import Sweep

CLASSES = {
    "whole": [2, 9, 11],
    "floats": [-1.0, 2.0, 10.0],
    "padded": ["01", "02", "10"],
    "words": ["elm", "Oak", "ash"],
    "long": [2, 9, 10**17 + 1],  # too long for a float, so the cube has them in the order of texts
    "halves": [0.5, 2.5, 10.5],
    "booleans": [True, False],
    "two": [1, 2],
}
WITH_SCIKIT_LEARN = [name for name in CLASSES if name != "halves"]  # which it takes for amounts
LEARNERS = ["linear", "rbfn"]


def column(name):
    """As the user's own script would read it."""
    return pd.read_csv(f"{name}.csv")["kind"].to_numpy()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    rng = np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("metrics"))
        for name, classes in CLASSES.items():
            codes = rng.permutation(90) % len(classes)
            inputs = rng.normal(size=(90, 2)) + codes[:, None]
            pd.DataFrame(inputs, columns=["a", "b"]).assign(kind=np.array(classes)[codes]).to_csv(
                f"{name}.csv", index=False
            )
        datasets = [{"path": f"{name}.csv", "target": "kind", "task": "classification"} for name in CLASSES]
        keys = {"splits": {"repeats": 1, "test_size": 0.4}, "ratios": 1, "noise": {"model": "none"}}
        yield Sweep(datasets=datasets, algorithms={"learner": LEARNERS}, **keys).run("cube.zarr")


def value(store, name, metric, learner="linear"):
    return sweep.cells(store, metric, {"dataset": name, "learner": learner})["value"].item()


def stored(store, name):
    """The true and the predicted classes in the file's own values, and the scores with their classes sorted."""
    rows = sweep.predictions(store, {"dataset": name, "learner": "linear"})
    true = column(name)[rows["row"]]
    values = dict(zip(rows["true"], true, strict=True))
    scores = rows[[f"score_{text}" for text in sorted(values, key=values.get)]].to_numpy()
    return true, np.array([values[text] for text in rows["predicted"]]), scores


@pytest.mark.parametrize("name", CLASSES)
def test_a_metric_gets_the_files_classes_and_rows(store, name):
    def check(scores, predicted, rows, true, classes=None):
        found = true, predicted, scores, column(name)[rows], classes
        for given, expected in zip(found, (*stored(store, name), true, np.unique(column(name))), strict=True):
            assert given.tolist() == expected.tolist()
        assert true.dtype.kind == {"words": "U", "halves": "f", "booleans": "b"}.get(name, "i")
        return np.isin(true, column(name)[:1].tolist()).mean()

    assert value(store, name, check) == np.mean(stored(store, name)[0] == column(name)[0]) > 0


@pytest.mark.parametrize("name", WITH_SCIKIT_LEARN)
def test_scikit_learns_own_functions_work_as_they_are(store, name):
    true, predicted, scores = stored(store, name)
    kappa = partial(metrics.cohen_kappa_score, weights="quadratic")
    auc = partial(metrics.roc_auc_score, multi_class="ovr")
    assert value(store, name, kappa) == kappa(true, predicted)
    assert value(store, name, metrics.matthews_corrcoef) == metrics.matthews_corrcoef(true, predicted)
    assert value(store, name, auc) == auc(true, scores[:, 1] if scores.shape[1] == 2 else scores)
    assert value(store, name, auc) == pytest.approx(value(store, name, "roc_auc"))
    assert value(store, name, "sklearn.metrics:log_loss") == pytest.approx(metrics.log_loss(true, scores))
    assert value(store, name, "sklearn.metrics:log_loss") == pytest.approx(value(store, name, "log_loss"))


@pytest.mark.parametrize("pos_label", [1, 2])
def test_of_two_classes_the_scores_are_those_of_the_positive_one(store, pos_label):
    true, _, scores = stored(store, "two")
    precision = metrics.average_precision_score
    expected = precision(true == pos_label, scores[:, pos_label - 1])
    assert value(store, "two", precision if pos_label == 1 else partial(precision, pos_label=2)) == expected > 0.7


def test_a_function_of_probabilities_is_undefined_for_other_scores(store):
    with pytest.warns(sweep.SweepWarning, match="no probabilities"):
        table = sweep.query(store, metrics.log_loss, {"dataset": "two"})
    assert table["mean"].isna().tolist() == [False, True]
    rows = sweep.predictions(store, {"dataset": "two", "learner": "rbfn"})
    assert value(store, "two", metrics.roc_auc_score, "rbfn") == metrics.roc_auc_score(rows["true"], rows["score_2"])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda preds, labels: 0, "its argument `preds`.*`true`, `predicted`"),
        (lambda true, predicted, cost: 0, "`cost`.*functools.partial"),
        (lambda true, predicted, /: 0, "only by position"),
        (lambda true, predicted, classes=3: 0, "remove the default.*another name"),
        (lambda *labels: 0, "asks for no data"),
        (metrics.hinge_loss, "`pred_decision`"),
    ],
)
def test_a_function_that_could_be_misread_is_refused(store, metric, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.query(store, metric)


COSTS = {("1", "2"): 5}


def cost(true, predicted):
    return np.mean([COSTS.get(pair, 0) for pair in zip(true, predicted, strict=True)])


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("two", lambda true, predicted: ((true == "1") & (predicted != "1")).mean()),
        ("whole", lambda true: np.isin(true, ["9", "11"]).mean()),
        ("booleans", lambda true: sum(one == "True" for one in true)),
        ("two", partial(lambda true, wanted: (true == wanted).mean(), wanted="2")),
        ("two", cost),
    ],
)
def test_a_metric_that_looks_for_a_text_among_numbers_stops(store, name, metric):
    with pytest.raises(sweep.InputError, match=r"names the class \w+ as the text '\w+'\. Write \w+\."):
        value(store, name, metric)


def test_a_text_that_finds_its_class_is_no_reason_to_stop(store):
    def recall(true, predicted):
        return metrics.classification_report(true, predicted, output_dict=True)["1"]["recall"]

    assert value(store, "two", recall) == pytest.approx(value(store, "two", metrics.recall_score))
    assert value(store, "two", lambda true: (true.astype(str) == "1").any()) == 1
