"""Rows with equal inputs: which count as copies, and what keeps them from leaking."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.tree import DecisionTreeClassifier

import sweep
from sweep.data.splits import Split, Splitter
from sweep.errors import InputError, SweepWarning
from sweep.grid import Grid
from sweep.seeds import Seed
from sweep.spec.load import load_spec
from sweep.trial.block import SplitRows
from sweep.trial.tuning import inner_folds

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::sweep.errors.SweepWarning")]
RNG = np.random.default_rng(0)
MEASURED = RNG.normal(size=(150, 4)).round(3)
CODES = RNG.integers(0, 8, (400, 3))
PARTY = RNG.integers(0, 2, (400, 1))
WORDS = RNG.random((600, 300)) < 0.5 / np.arange(2, 302)
GIVEN = {"kind": "given"}

BY_CHANCE = {
    "few categories": RNG.integers(0, 4, (600, 3)),
    "few rows of codes": RNG.integers(0, 4, (200, 5)),
    "one rounded column": MEASURED[:, :1].round(2),
    "two rounded columns": RNG.normal(size=(1000, 2)).round(1),
    "votes along party lines": (RNG.random((400, 16)) < 0.1) ^ PARTY,
    "answers to one question asked eight ways": np.round(RNG.normal(size=(500, 1)) + RNG.normal(0, 0.3, (500, 8))),
    "one-hot columns": np.hstack([np.eye(8)[column] for column in CODES.T]),
    "columns derived from others": np.column_stack([CODES, 2 * CODES, CODES.sum(axis=1)]),
    "each bit twice": np.repeat(np.random.default_rng(2).integers(0, 2, (150, 8)), 2, axis=1),
    "traits of a few products": RNG.integers(0, 2, (30, 12))[RNG.integers(0, 30, 400)],
    "short texts as words": WORDS,
    "skewed sizes": np.exp(np.random.default_rng(1).normal(size=(300, 5)) @ np.r_[[[1] * 4], 0.3 * np.eye(4)]).round(1),
}
WITHOUT_TWINS = {
    "measurements": MEASURED,
    "wide measurements": RNG.normal(size=(40, 200)),
    "answers": RNG.integers(0, 5, (300, 10)),
    "words": RNG.random((300, 2000)) < 0.01,
}


def coins(n):
    return np.random.default_rng(n).choice(["p", "q"], n)


def arrays(inputs, y=None):
    return {"name": "d", "data": (inputs, coins(inputs.shape[0]) if y is None else y), "scale": "none"}


def by_inputs(inputs):
    frame = pd.DataFrame(inputs + 0.0)
    return frame.groupby(list(frame), dropna=False, sort=False).ngroup().tolist()


def saved(file, inputs, y):
    pd.DataFrame(inputs).add_prefix("x").assign(y=y).to_csv(file, index=False)
    return file


@pytest.mark.parametrize("inputs", BY_CHANCE.values(), ids=BY_CHANCE)
def test_twins_that_chance_explains_change_nothing_until_the_table_is_pasted_twice(named, inputs):
    inputs = inputs + 0.0
    assert len(set(by_inputs(inputs))) < len(inputs) - 10
    assert named(**arrays(inputs)).fingerprint == named(**arrays(inputs), duplicates="keep").fingerprint
    twice = named(**arrays(np.vstack([inputs] * 2), np.tile(coins(len(inputs)), 2)))
    assert np.mean(np.equal(*np.split(twice.groups, 2))) > 0.75  # but for the commonest cases


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("inputs", WITHOUT_TWINS.values(), ids=WITHOUT_TWINS)
def test_copies_of_some_rows_are_grouped_whatever_their_targets(named, inputs, sparse):
    inputs = np.vstack([inputs, inputs[::4], inputs[::8]]) + 0.0
    keys = arrays(csr_array(inputs) if sparse else inputs)
    with pytest.warns(SweepWarning, match='same inputs as another.*set duplicates = "keep"'):
        data = named(**keys)
    assert data.groups.tolist() == by_inputs(inputs)
    assert data.fingerprint == named(**keys, duplicates="group").fingerprint
    assert named(**keys, duplicates="keep").groups is None


def test_a_stray_copy_changes_no_split_but_copies_in_a_rare_class_do(named):
    inputs, y = RNG.normal(size=(3000, 3)), np.array(["rare"] * 10 + ["usual"] * 2990)
    stray, oversampled = (np.r_[:3000, start : start + 10] for start in (10, 0))
    assert named(**arrays(inputs[stray], y[stray])).groups is None
    assert named(**arrays(inputs[oversampled], y[oversampled])).n_groups == 3000


def test_a_common_case_among_copies_is_no_group(named):
    data = named(**arrays(np.vstack([MEASURED, MEASURED[:50], np.zeros((100, 4))])))
    assert data.groups.tolist() == [*range(150), *range(50), *range(150, 250)]


@pytest.mark.parametrize("kind", ["dtw", "levenshtein", "precomputed"])
def test_copies_among_series_texts_and_distances(named, kind):
    rows = np.r_[:150, :30]
    inputs, keys = MEASURED[rows], {"distance": kind}
    if kind == "levenshtein":
        inputs = np.array([[f"word{value}"] for value in inputs.sum(axis=1)])
    if kind == "precomputed":
        np.save("m.npy", cdist(inputs, inputs))
        inputs, keys["matrix"] = RNG.normal(size=(180, 1)), "m.npy"
    assert named(path=saved("a.csv", inputs, coins(180)), target="y", **keys).groups.tolist() == rows.tolist()


@pytest.mark.parametrize("sparse", [False, True])
def test_group_and_drop_agree_with_pandas(named, sparse):
    inputs = np.zeros((300, 400))
    inputs[:, [0, 5, 399]] = RNG.choice([0, -0.0, 1, 2, np.nan], (300, 3))
    keys = arrays(csr_array(inputs) if sparse else inputs)
    assert named(**keys, duplicates="group").groups.tolist() == by_inputs(inputs[:, [0, 5, 399]])
    rest = pd.DataFrame(inputs[:, [0, 5, 399]] + 0.0).assign(y=coins(300)).drop_duplicates()
    data = named(**keys, duplicates="drop")
    assert data.source_rows.tolist() == rest.index.tolist()
    assert data.groups.tolist() == by_inputs(rest.drop(columns="y"))
    assert data.reading.imputed == rest.isna().any(axis=1).sum()


@pytest.mark.parametrize("how", ["group", "drop"])
def test_keeping_twins_apart_does_not_score_below_chance(named, how):
    data, hits = named(**arrays(BY_CHANCE["few categories"] + 0.0), duplicates=how), []
    for fold in range(5):
        train, test = Splitter("kfold", 0, folds=5).rows(data, Split(0, fold))
        hits.append(
            DecisionTreeClassifier(random_state=0)
            .fit(data.inputs[train], data.target[train])
            .score(data.inputs[test], data.target[test])
        )
    assert np.mean(hits) == pytest.approx(0.5, abs=0.06)


def test_only_copies_in_other_groups_link_groups(named):
    frame = pd.DataFrame(np.vstack([MEASURED] * 2)).add_prefix("x").assign(y=coins(300))
    keys = {"name": "d", "target": "y", "group": "g"}
    within = keys | {"data": frame.assign(g=np.tile(np.arange(150) // 5, 2))}
    assert named(**within).fingerprint == named(**within, duplicates="keep").fingerprint
    assert named(**keys, data=frame.assign(g=np.arange(300) // 5)).groups.tolist() == [i % 150 // 5 for i in range(300)]
    with pytest.raises(InputError, match=r'1 group, as rows with the same inputs.*duplicates = "keep"'):
        named(**keys, data=frame.assign(g=np.arange(300) % 7))


def test_test_rows_that_are_training_rows_stop_with_a_key_for_each_reading(grid):
    rows = np.r_[120:150, :8]
    keys = {"path": saved("a_train.csv", MEASURED[:120], coins(120)), "target": "y"}
    keys["test_path"] = saved("a_test.csv", MEASURED[rows], coins(150)[rows])

    def sides(**more):
        found = grid(GIVEN, **keys, **more)
        (data,) = found.datasets
        return [data.source_rows[side].tolist() for side in found.spec.splitter.rows(data, Split(0, 0))]

    with pytest.raises(
        InputError, match=r'(?s)8 of the 38 test rows.*row 150.*duplicates = "group".*duplicates = "keep"'
    ):
        sides()
    assert sides(duplicates="group") == [list(range(8, 120)), list(range(120, 158))]
    assert sides(duplicates="keep") == [list(range(120)), list(range(120, 158))]
    train, test = sides(duplicates="drop")
    assert not {row - 150 for row in test} & set(train) and len(train) + len(test) == 150
    Path("spec.toml").write_text(sweep.init(".", "y"))
    assert 'duplicates = "group"' in Path("spec.toml").read_text() and len(sweep.plan("spec.toml")) == 1


@pytest.mark.parametrize("inputs", BY_CHANCE.values(), ids=BY_CHANCE)
def test_a_test_file_with_twins_by_chance_runs_whole(grid, inputs):
    inputs, y, n = inputs + 0.0, coins(len(inputs)), len(inputs) * 3 // 4
    files = {"path": saved("a.csv", inputs[:n], y[:n]), "test_path": saved("b.csv", inputs[n:], y[n:])}
    assert grid(GIVEN, **files, target="y", scale="none").sizes == [[(n, len(y) - n)]]


def test_ready_made_folds_that_part_copies(grid):
    rows = np.r_[:150, :12]
    inputs, y = MEASURED[rows], coins(150)[rows]
    for fold in range(10):
        tested = np.arange(162) % 9 == fold % 9
        saved(f"t-{fold + 1}tra.csv", inputs[~tested], y[~tested])
        saved(f"t-{fold + 1}tst.csv", inputs[tested], y[tested])
    with pytest.raises(InputError, match="A training row has the same inputs as"):
        grid(GIVEN, path="t-*tra.csv", target="y")
    found = grid(GIVEN, path="t-*tra.csv", target="y", duplicates="group")
    for split in found.spec.splits:
        train, test = (found.datasets[0].inputs[side] for side in found.spec.splitter.rows(found.datasets[0], split))
        assert len(test) == 18 and len(train) >= 140 and cdist(train, test).min() > 0


@pytest.mark.parametrize("keys", [{"group": "g"}, {"drop": "g"}, {"drop": "g", "duplicates": "keep"}])
def test_hubness_scores_a_row_without_its_group_and_its_copies(keys):
    groups = np.r_[np.zeros(40, int), np.arange(110) // 3 + 1]
    inputs, y, groups = np.vstack([MEASURED] * 2), np.tile(RNG.normal(size=150), 2), np.tile(groups, 2)
    left_out = groups if "group" in keys else np.arange(300) % (300 if "duplicates" in keys else 150)
    distances = np.where(left_out[:, None] == left_out, np.inf, cdist(inputs, inputs))
    frame = pd.DataFrame(inputs).add_prefix("x").assign(g=groups, y=y)
    found = sweep.hubness(frame, target="y", scale="none", score_k=[1, 4], **keys)
    for k in (1, 4):
        expected = np.mean((y[np.argsort(distances)[:, :k]].mean(axis=1) - y) ** 2)
        assert found[f"mse_k{k}"].item() == pytest.approx(expected)
    if "group" in keys:
        with pytest.raises(InputError, match="only 220 rows outside its largest group"):
            sweep.hubness(frame, target="y", score_k=221, **keys)


def test_a_cube_of_parted_copies_says_so_and_is_refused_with_the_key_that_goes_on(client):
    keys = {"path": saved("a.csv", np.vstack([MEASURED] * 2), np.tile(coins(150), 2)), "target": "y"}

    def run(recompute=False, **more):
        spec = {
            "splits": {"kind": "kfold", "folds": 3},
            "datasets": keys | more,
            "algorithms": {"learner": "knn", "k": 1},
        }
        return sweep.run(spec, "cube.zarr", client=client, recompute=recompute)

    def is_remarked(cube):
        return any("copies of a row may lie on both sides" in note for note in sweep.query(cube).attrs["notes"])

    parted = run(duplicates="keep")
    assert parted["accuracy"].mean() > 0.75 and parted["n_duplicated"].item() == 300 and is_remarked(parted)
    with pytest.raises(InputError, match=r'or the way it is read.*same inputs as another.*set duplicates = "keep"'):
        run()
    apart = run(recompute=True)
    assert apart["accuracy"].mean() == pytest.approx(0.5, abs=0.1) and not is_remarked(apart)


def test_copies_in_a_training_file_stay_in_one_inner_fold_and_outdate_only_tuned_cells(client):
    saved("a.csv", np.vstack([MEASURED[:100]] * 2), np.tile(coins(100), 2))
    keys = {"path": "a.csv", "test_path": saved("b.csv", MEASURED[100:], coins(50)), "target": "y"}
    algorithms = [{"learner": "knn", "k": 3}, {"learner": "knn", "tune": {"k": [1, 15]}}]

    def spec(**more):
        return {"splits": GIVEN, "datasets": keys | more, "algorithms": algorithms}

    found = Grid.of(load_spec(spec()))
    (data,), splitter = found.datasets, found.spec.splitter
    for train, test in inner_folds(SplitRows(data, *splitter.rows(data, Split(0, 0)), Seed((0,))), splitter):
        assert cdist(data.inputs[train], data.inputs[test]).min() > 0
    sweep.run(spec(duplicates="keep"), "cube.zarr", client=client)
    with pytest.raises(InputError, match=r'copies in one inner fold.*duplicates = "keep" \(1 cell\)'):
        sweep.run(spec(), "cube.zarr", client=client)
    assert (sweep.run(spec(), "cube.zarr", client=client, recompute=True)["status"] == 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_copies_among_few_rows_of_many_bits_are_grouped(named, seed):
    bits = np.random.default_rng(seed).integers(0, 2, (120, 20))
    inputs = np.vstack([bits, bits[:30]])
    assert named(**arrays(inputs)).groups.tolist() == by_inputs(inputs)
