"""Pipelines that get the columns by name, before any encoding and scaling, against scikit-learn on the same file."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sweep
from sweep.execution.advice import check_grid
from sweep.grid import Grid
from sweep.plugins.parts import how_columns_are_picked
from sweep.seeds import Seed
from sweep.spec.load import load_spec
from sweep.store.matching import match_labels
from sweep.trial.block import SplitRows
from tests.store.harness import Sweep

pytestmark = pytest.mark.filterwarnings("ignore:.*imputing inputs")
NUMBERS, WORDS = (SimpleImputer(strategy="median"), ["area", "age"]), OneHotEncoder(handle_unknown="ignore")
BY_NAME = make_column_transformer(NUMBERS, (WORDS, ["town"]))
BY_POSITION = make_column_transformer((NUMBERS[0], [1, 3]), (WORDS, [0]))
BY_TYPE = make_column_transformer((NUMBERS[0], make_column_selector(dtype_include="number")), remainder=WORDS)


@pytest.fixture
def houses(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": rng.choice(["Ely", "Bath", "Rye"], 60), "area": rng.normal(90, 30, 60), "floors": 1})
    frame["age"] = rng.uniform(0, 100, 60)
    frame["price"] = frame["area"] - frame["age"] + 50 * (frame["town"] == "Rye") + rng.normal(size=60)
    frame.loc[::7, "age"] = frame.loc[::11, "town"] = np.nan
    frame.to_csv(tmp_path / "houses.csv", index=False)
    return {"datasets": [{"path": tmp_path / "houses.csv", "target": "price"}], "noise": {"model": "none"}}


@pytest.mark.slow
def test_predictions_are_those_of_the_pipeline_on_the_file(houses, tmp_path):
    named, positional, typed = (make_pipeline(first, Ridge()) for first in (BY_NAME, BY_POSITION, BY_TYPE))
    tables = [
        {"name": "named", "learner": named, "selector": ["none", "pam", "kmeans"], "filter": ["none", "regenn"]},
        {"name": "positional", "learner": positional, "inputs": "raw"},
        {"name": "typed", "learner": typed},
        {"name": "tuned", "learner": named, "tune": {"ridge__alpha": [1.0, 1e6]}},
        {"name": "near", "learner": "knn", "space": {"transform": BY_NAME}},
    ]
    keys = houses | {"noise": {"model": ["none", "attribute"], "rate": 0.3}, "ratios": [0.5, 1]}
    store = Sweep(**keys, algorithms=tables).run(tmp_path / "cube.zarr")
    oracles = {"positional": positional, "typed": typed, "near": make_pipeline(BY_NAME, KNeighborsRegressor())}
    frame, cell = pd.read_csv(tmp_path / "houses.csv"), ["algorithm", "ratio", "split"]
    x, y = frame.drop(columns="price"), frame["price"]
    prototypes = sweep.prototypes(store, {"noise": "none"}).groupby(cell)["row"]
    predictions = sweep.predictions(store, {"noise": "none"}).groupby(cell)
    for key, rows in predictions:
        train = prototypes.get_group(key)
        model = clone(oracles.get(key[0].partition("-")[0], named)).fit(x.iloc[train], y.iloc[train])
        assert rows["predicted"].tolist() == pytest.approx(model.predict(x.iloc[rows["row"]]).tolist()), key
    assert predictions.ngroups == 2 * (8 + 4) and sweep.failures(store).empty
    assert any("generated points" in note for note in sweep.status(store).attrs["notes"])
    clean, noisy = sweep.open(store)["mse"].sel(algorithm="typed", ratio=1).mean(["dataset", "split"]).values
    assert noisy > 1.5 * clean


def test_columns_have_the_types_that_pandas_gives_them():
    frame = pd.DataFrame({"size": [1.5, 2, 3, 4], "sold": [True, False] * 2, "town": ["a", "b", None, "a"]})
    frame = frame.assign(zone=pd.Categorical([7, 12, 7, None]), code=["a1", "b", "x", "y"], y=[0.5, 1, 2, 4])
    (data,) = Sweep(datasets={"name": "d", "data": frame, "target": "y"}, noise={"model": "none"}).grid.datasets
    raw = SplitRows(data, np.arange(4), np.arange(0), Seed((0,))).split_data().as_read()
    pd.testing.assert_frame_equal(raw.table(raw.train), frame.drop(columns="y"))


def test_what_picks_columns_is_found_wherever_it_is_the_first_to_get_them():
    pipeline = make_pipeline(BY_NAME, Ridge())
    for estimator in (GridSearchCV(pipeline, {}), VotingRegressor([("a", Ridge()), ("b", pipeline)]), BY_TYPE):
        assert how_columns_are_picked(estimator) == "name"
    assert how_columns_are_picked(make_pipeline("passthrough", BY_POSITION, Ridge())) == "position"
    assert how_columns_are_picked(make_pipeline(SimpleImputer(), BY_NAME, Ridge())) == ""


def test_labels_name_the_inputs_only_where_they_are_not_the_learners_own(houses):
    learners = ["knn", HistGradientBoostingRegressor, make_pipeline(BY_NAME, Ridge())]
    grid = Sweep(**houses, algorithms={"learner": learners, "inputs": ["prepared", "raw"]}).grid
    assert [algorithm.label for algorithm in grid.spec.algorithms] == [
        *("knn-k5", "HistGradientBoostingRegressor", "HistGradientBoostingRegressor-inputs_raw"),
        *("ColumnTransformer+Ridge-inputs_prepared", "ColumnTransformer+Ridge"),
    ]
    with pytest.raises(sweep.InputError, match="only to a learner of your own"):
        Sweep(**houses, algorithms={"learner": "knn", "inputs": "raw"})


def test_positions_that_encoding_has_moved_are_refused(houses):
    with pytest.raises(sweep.InputError, match=r"On houses, .* picks columns by position, .* from 'town' on"):
        check_grid(Sweep(**houses, algorithms={"learner": make_pipeline(BY_POSITION, Ridge())}).grid)


def test_swapped_column_names_outdate_only_what_reads_them(houses, tmp_path):
    keys = houses | {"algorithms": {"learner": ["knn", make_pipeline(BY_NAME, Ridge())]}}
    before, file = Sweep(**keys).grid, tmp_path / "houses.csv"
    file.write_text(file.read_text().replace("area,floors,age", "age,floors,area"))
    match = match_labels(before, Sweep(**keys).grid, np.ones(before.shape, bool))
    assert match.outdated.all(axis=(0, 1, 2, 4)).tolist() == [False, True]
    assert "the column names of houses" in str(match.changes[0])


def test_any_number_of_texts_reach_a_pipeline(tmp_path):
    rng = np.random.default_rng(0)
    seasons = rng.choice(["summer", "winter"], 1_100)
    words = [" ".join(rng.choice([*"abcdefgh"], 7) + np.array("x")) for _ in seasons]
    notes = pd.DataFrame({"text": np.where(seasons == "summer", "sun ", "ice ") + np.array(words), "season": seasons})
    tf_idf = make_column_transformer((TfidfVectorizer(), "text"), sparse_threshold=0)
    tables = [
        {"name": "words", "learner": make_pipeline(tf_idf, RidgeClassifier())},
        {"name": "near", "learner": "knn", "space": {"transform": tf_idf}},
        {"learner": ["knn", "dummy"]},
    ]
    keys = {"data": notes, "target": "season"}
    datasets = [{"name": "notes", **keys}, {"name": "edits", "distance": "levenshtein", **keys}]
    spec = {"datasets": datasets, "splits": {"repeats": 1}, "algorithms": tables}
    grid = Grid.of(load_spec(spec))
    assert grid.applies[0, 0, 0, :, 0].tolist() == [True, True, False, True]
    assert grid.datasets[0].remarks == ()
    for name in ("notes", "edits"):
        assert sweep.cell(spec, {"dataset": name, "algorithm": "words"}).scores["accuracy"] == 1
    assert sweep.cell(spec, {"dataset": "notes", "algorithm": "near*"}).scores["accuracy"] > 0.8
    with pytest.raises(sweep.InputError, match=r'the limit is 1,000.*inputs = "raw"'):
        Grid.of(load_spec(spec | {"algorithms": tables[2:]}))
