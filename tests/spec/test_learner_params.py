"""A key of the spec is always sweep's. A learner's parameter of such a name goes in `learner_params`."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline

import sweep
from sweep.spec.load import load_spec
from tests.support import frames

KINDS = frames()[0]


class Namesake(ClassifierMixin, BaseEstimator):
    """Predicts the class whose code is its `filter`."""

    def __init__(self, filter=0, filter_params=None, space=None, inputs=None, tune_metric=None, name=None):
        self.filter, self.filter_params, self.space = filter, filter_params, space
        self.inputs, self.tune_metric, self.name = inputs, tune_metric, name

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), self.filter)


def any_key(**keys):
    return Namesake()


def needy(space):
    return Namesake()


def spec(*tables):
    datasets = {"name": "d", "data": KINDS, "target": "kind"}
    return {"datasets": datasets, "splits": {"repeats": 1}, "algorithms": [{"learner": Namesake} | t for t in tables]}


def test_a_filter_is_for_every_learner_in_its_table():
    table = {"learner": ["knn", Namesake], "filter": "enn"}
    with pytest.raises(sweep.InputError, match=r'parameter of .*Namesake.*learner_params = \{ filter = "enn" \}'):
        load_spec(spec(table))
    settled = load_spec(spec(table | {"learner_params": {}})).algorithms
    assert [(one.filter.name, one.learner.params.get("filter")) for one in settled] == [("enn", None)] * 2


@pytest.mark.parametrize("learner", [Namesake, Namesake(), any_key])
@pytest.mark.parametrize("key", ["filter", "filter_params", "space", "inputs", "tune_metric", "name"])
def test_such_a_parameter_has_the_label_and_the_definition_of_any_other(learner, key):
    algorithms = load_spec(spec({"learner": learner, "learner_params": {key: ["raw", 2]}})).algorithms
    assert [one.label.partition("-")[2] for one in algorithms] == [f"{key}_raw", f"{key}2"]
    definition = algorithms[0].definition
    assert definition["params"] == {key: "raw"} and len(definition) == 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"filter": "enn"}, r'learner_params = \{ filter = "enn" \} in its place.*add learner_params = \{\}'),
        ({"inputs": "raw"}, "is a key of the spec, and also a parameter"),
        ({"space": {"distance": "cosine"}}, "is a key of the spec, and also a parameter"),
        ({"filter": 2}, r"should be a name.*write learner_params = \{ filter = 2 \}"),
        ({"learner": ["knn", Namesake], "filter": "low"}, r'not known.*learner_params = \{ filter = "low" \}'),
        ({"learner": any_key, "space": "wide"}, r'should be a table.*learner_params = \{ space = "wide" \}'),
        ({"learner": any_key, "tune_metric": "f"}, r"only with `tune`.*learner_params = \{ tune_metric"),
        ({"learner": needy}, r"it needs algorithms\[0\].learner_params.space"),
        ({"tune": {"filter": [1, 2]}}, r"tune = \{ learner_params = \{ filter = \[1, 2\] \} \}"),
        ({"tune": {"learner_params": [1, 2]}}, "should be a table"),
        ({"learner_params": {"filtre": 1}}, "learner_params.filtre = 1: unknown key. Did you mean 'filter'"),
        ({"learner": "knn", "k": 1, "learner_params": {"k": 3}}, "also in `learner_params`"),
        ({"learner_params": {"filter": 1}, "tune": {"learner_params": {"filter": [1, 2]}}}, "both set and tuned"),
    ],
)
def test_a_doubt_or_a_mistake_stops_with_the_way_on(table, message):
    with pytest.raises(sweep.InputError, match=message):
        load_spec(spec(table))


@pytest.mark.slow
def test_the_parameter_is_set_tuned_and_selected_apart_from_the_filter(project, client):
    tables = {"filter": ["none", "enn"], "learner_params": {"filter": [0, 2]}}, {"learner": "knn", "filter": "enn"}
    sweep.run(spec(*tables, {"tune": {"learner_params": {"filter": [0, 1, 2]}}}), "cube.zarr", client)
    for code, name in [(0, "ash"), (2, "oak")]:
        found = sweep.predictions("cube.zarr", {"learner_param_filter": code})
        assert set(found["predicted"]) == {name} and found["algorithm"].nunique() == 2
    filtered = sweep.query("cube.zarr", where={"filter": "enn"})["algorithm"].tolist()
    assert filtered == ["Namesake-filter_enn", "Namesake-filter_enn-filter2", "knn-filter_enn-k5"]
    commonest = np.argmax(np.unique(KINDS["kind"], return_counts=True)[1])
    assert sweep.tuned("cube.zarr")["filter"].tolist() == [commonest]


def test_threads_and_memory_are_no_part_of_an_algorithm():
    (plain,) = load_spec(spec({"learner": "knn"})).algorithms
    tables = {"learner": "knn", "threads": 4, "memory": "500 MB"}, {"learner": "knn", "memory": "2GiB"}
    (needy,) = load_spec(spec(*tables)).algorithms
    assert (plain.threads, plain.memory, needy.threads, needy.memory) == (1, 0, 4, 2**31)
    assert (needy.label, needy.definition, needy.revisions) == (plain.label, plain.definition, plain.revisions)


@pytest.mark.parametrize(
    ("key", "value"),
    [("threads", value) for value in (0, -1, 1.5, True, [1, 2], "4")]
    + [("memory", value) for value in (8, "8", "8 apples", "1.2.3GB", "-1GB", ["8GB"])],
)
def test_a_need_that_is_no_amount_is_refused(key, value):
    with pytest.raises(sweep.InputError, match=rf"algorithms\[0\].{key} = .*such as"):
        load_spec(spec({key: value}))


def test_a_pipelines_memory_is_told_from_sweeps():
    pipeline = {"learner": make_pipeline(Namesake())}
    assert load_spec(spec(pipeline | {"memory": "1GB"})).algorithms[0].memory == 10**9
    with pytest.raises(sweep.InputError, match=r'write learner_params = \{ memory = "cache" \}'):
        load_spec(spec(pipeline | {"memory": "cache"}))
    (cached,) = load_spec(spec(pipeline | {"learner_params": {"memory": "cache"}})).algorithms
    assert (cached.memory, cached.learner.params) == (0, {"memory": "cache"})
