"""Each rule stops, remarks or takes a reading where it should, its keys end that, and clean data passes in silence."""

import json
import re
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import sweep
from sweep.errors import InputError, SweepWarning
from tests.support import cli

pytestmark = pytest.mark.usefixtures("here")
silent = pytest.mark.filterwarnings("error")

RNG, N = np.random.default_rng(0), 120
ROWS = np.arange(N)
NOISE = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
AMOUNTS = NOISE.assign(y=RNG.uniform(1, 100, N).round(2))
SORTED = NOISE.assign(y=np.array(["p", "q", "r"])[ROWS // 40])
BAGS = ROWS // 5
BY_BAG = NOISE.assign(y=RNG.choice(["p", "q"], 24)[BAGS])
KINDS = np.eye(3, dtype=int)[RNG.integers(3, size=N)].T
# The rows of one subject are alike, and the class is a coin's flip for each subject.
TAKES = (NOISE / 20 + RNG.normal(size=(24, 3))[BAGS]).assign(
    y=BY_BAG["y"], name=[f"S{i // 5:02}_{i % 5}" for i in ROWS]
)
STRAIN, DIET = RNG.choice(["wild", "bred"], N), RNG.choice(["fed", "fasted"], N)
CROSSED = NOISE.assign(strain=STRAIN, diet=DIET, y=np.strings.add(STRAIN, DIET))


def with_mark(values, mark, every=10):
    return np.where(ROWS % every == 3, mark, values)


@pytest.fixture
def loaded(named):
    def loaded(frame, **keys):
        frame.to_csv("d.csv", index=False)
        task = {"task": "classification"} if set(frame["y"]) <= {0, 1, 2, 99} else {}
        return named(path="d.csv", target="y", **task | keys)

    return loaded


def written(frame, **options):
    frame.to_csv("d.csv", index=False)
    with warnings.catch_warnings(action="ignore"):
        return tomllib.loads(sweep.init("d.csv", "y", **options))


# The data, the cause, and what `init` writes.
DROP = {"drop": ["x"]}
QUESTIONS = {
    "the same numbers": (AMOUNTS.assign(x=AMOUNTS["y"]), "copies the target", DROP),
    "another unit, rounded": (AMOUNTS.assign(x=(AMOUNTS["y"] * 1.1).round()), "copies the target", DROP),
    "falling": (AMOUNTS.assign(x=-np.log(AMOUNTS["y"])), "copies the target", DROP),
    "codes of the classes": (SORTED.assign(x=[0.5, -3, 7] @ np.eye(3)[ROWS // 40].T), "copies the target", DROP),
    "other names of the classes": (SORTED.assign(x=SORTED["y"] + "!"), "copies the target", DROP),
    "one-hot classes": (
        SORTED.assign(x=1 * (ROWS < 40), z=1 * (ROWS >= 80)),
        "one-hot column of the target",
        {"drop": ["x", "z"]},
    ),
    "id": (AMOUNTS.assign(PassengerId=ROWS * 7), "named like an identifier", {"drop": ["PassengerId"]}),
    "id of text": (AMOUNTS.assign(id=[f"A{i}" for i in ROWS]), "named like an identifier", {"drop": ["id"]}),
    "counter": (SORTED.assign(x=ROWS + 1), "counts the rows", DROP),
    "counter along a drift": (AMOUNTS.assign(x=ROWS, y=AMOUNTS["y"] + 2 * ROWS), "counts the rows", DROP),
    "shuffled counter": (AMOUNTS.assign(case=RNG.permutation(N)), "counts the rows", {"drop": ["case"]}),
    "counter with gaps": (SORTED.assign(x=np.cumsum(RNG.integers(1, 4, N))), "sorted by their target", DROP),
    "serial numbers of a sorted file, shuffled since": (
        SORTED.assign(x=ROWS + 500).sample(frac=1, random_state=0),
        "sorted by their target",
        DROP,
    ),
    "bag": (BY_BAG.assign(x=[f"C{i}" for i in BAGS]), "one class for each of its 24 values", {"group": "x"}),
    "bag by number": (BY_BAG.assign(x=RNG.permutation(900)[BAGS]), "one class for each", {"group": "x"}),
    "bag with an amount": (
        NOISE.assign(x=[f"C{i}" for i in BAGS], y=RNG.normal(size=24)[BAGS]),
        "one target for each",
        {"group": "x"},
    ),
    "siblings": (NOISE.assign(x=KINDS[0], y=KINDS[1], z=KINDS[2]), "one-hot sibling", {"drop": ["x", "z"]}),
    "subject in an id": (TAKES, "starts with one of 24 names, such as 'S00'", {"group": "name"}),
    "-999 below incomes": (
        AMOUNTS.assign(x=with_mark(RNG.integers(2000, 9000, N), -999)),
        "-999 in 'x' stands apart",
        {"missing_values": ["-999"]},
    ),
    "-200 below a sensor's values": (
        AMOUNTS.assign(x=with_mark(RNG.integers(650, 2040, N), -200)),
        "-200 in 'x'",
        {"missing_values": ["-200"]},
    ),
    "one -9999 among signed values": (
        AMOUNTS.assign(a=with_mark(NOISE["a"], -9999, N)),
        "-9999 in 'a'",
        {"missing_values": ["-9999"]},
    ),
    "two marks": (
        AMOUNTS.assign(a=np.where(ROWS % 9, with_mark(NOISE["a"], -888), 999)),
        "-888, 999 in 'a'",
        {"missing_values": ["-888", "999"]},
    ),
    "a mark in the target": (
        AMOUNTS.assign(y=with_mark(AMOUNTS["y"], -999)),
        "-999 in 'y'",
        {"missing_values": ["-999"]},
    ),
    "refusals in a survey": (
        AMOUNTS.assign(x=np.where(ROWS % 9, with_mark(ROWS % 5, 98), 99), z=with_mark(ROWS % 4 + 1, -8)),
        "-8, 98, 99 in 'x', 'z'",
        {"missing_values": ["-8", "98", "99"]},
    ),
    "a mark that is an age elsewhere": (
        AMOUNTS.assign(x=with_mark(ROWS % 5, 99), age=70 + ROWS % 33),
        "99 in 'x' stands apart from the other values. In 'age' it lies among them",
        {"missing_values": [{"x": "99"}]},
    ),
    "a logarithm in few rows": (AMOUNTS.assign(x=np.log(AMOUNTS["y"]).round(3))[:30], "copies the target", DROP),
    "a mark among classes": (NOISE.assign(y=with_mark(KINDS[0], 99)), "99 in 'y'", {"missing_values": ["99"]}),
    "units": (AMOUNTS.assign(x=[f"{i % 15} kg" for i in ROWS]), "numbers with a unit", {"categorical": ["x"]}),
}


@pytest.mark.parametrize(("frame", "cause", "keys"), QUESTIONS.values(), ids=QUESTIONS)
def test_a_question_stops_until_any_of_its_readings_is_set_and_init_sets_the_first(loaded, named, frame, cause, keys):
    with pytest.raises(InputError, match=cause) as error:
        loaded(frame)
    readings = re.findall(r"^  If .*?, set (\w+ = .*)\.$", str(error.value), re.MULTILINE)
    assert readings
    (dataset,) = written(frame)["datasets"]
    assert keys.items() <= dataset.items()
    with warnings.catch_warnings(action="ignore"):
        named(**dataset)
        for reading in readings:
            loaded(frame, **tomllib.loads(reading.replace(" and ", "\n")))


CLEAN = {
    "close to the target": AMOUNTS.assign(x=AMOUNTS["y"] + RNG.normal(size=N), big=AMOUNTS["y"] > 50, one=1),
    "a year": AMOUNTS.assign(year=1900 + ROWS, store_id=ROWS % 4),
    "the mark of one class, as feathers are": SORTED.assign(feathers=1 * (ROWS < 40)),
    "a class by threshold": NOISE.assign(y=np.where(NOISE["a"] > 0, "p", "q")),
    "one-hot inputs": NOISE.assign(x=KINDS[0], w=KINDS[1], z=KINDS[2], y=RNG.integers(2, size=N)),
    "a rare class": NOISE.assign(town=[f"T{i}" for i in BAGS], y=np.where(ROWS == 7, "p", "q")),
    "losses in hundreds": AMOUNTS.assign(x=RNG.integers(-7, 15, N) * 100),
    "large differences that recur": AMOUNTS.assign(x=RNG.choice([-1256, -574, -274, 0, 1, 2, 3], N)),
    "a count that reaches 99": AMOUNTS.assign(x=[*RNG.poisson(20, N - 1), 99]),
    "a list of prices": AMOUNTS.assign(x=np.resize([199, 249, 299, 499, 999], N)),
    "school classes": AMOUNTS.assign(x=[f"{i % 7 + 1}{'AB'[i % 2]}" for i in ROWS]),
    "growth by day": NOISE.assign(day=ROWS + 1, y=np.cumsum(AMOUNTS["y"])),
    "doses with a clear effect": NOISE.assign(dose=2 ** (ROWS // 3), y=ROWS // 3 + NOISE["a"] / 10)[:36],
    "one -9 in a dozen rows": AMOUNTS[:12].assign(x=[-9, *range(11)]),
    "-1 before 0": AMOUNTS.assign(x=RNG.integers(-1, 30, N)),
}


@pytest.mark.parametrize("frame", CLEAN.values(), ids=CLEAN)
@silent
def test_ordinary_data_passes_in_silence(loaded, frame):
    assert loaded(frame).remarks == ()


def test_copies_of_rows_make_no_bags(loaded):
    once = NOISE.assign(x=RNG.permutation(1000)[:N], y=RNG.choice(["p", "q"], N))
    with warnings.catch_warnings(action="ignore"):
        assert "x" in loaded(pd.concat([once, once])).reading.inputs


@silent
def test_bags_within_the_groups_are_no_leak(loaded):
    assert loaded(BY_BAG.assign(x=[f"C{i}" for i in BAGS], site=BAGS // 2), group="site").remarks == ()


REMARKS = {
    "two columns of few values": (CROSSED, "'strain' and 'diet' together give the target", {}),
    "a sum": (NOISE.assign(y=NOISE["a"] - 2 * NOISE["c"]), "'a' and 'c' together", {}),
    "a ratio": (NOISE.abs().assign(y=lambda d: d["b"] / d["c"]), "'b' and 'c' together", {}),
    "an age by which classes were cut": (
        NOISE.assign(x=RNG.integers(20, 50, N), y=lambda d: np.where(d["x"] > 35, "p", "q")),
        "'x' gives the target all by itself",
        {},
    ),
    "a counter that says nothing of the target": (AMOUNTS.assign(x=ROWS), "counts the rows", DROP),
    "names": (AMOUNTS.assign(x=[f"A{i}" for i in ROWS]), "looks like an identifier", DROP),
    "prose": (AMOUNTS.assign(x=[f"seen {i} days on end" for i in ROWS]), "looks like free text", DROP),
    "dates": (AMOUNTS.assign(x=[f"2024-01-{i % 5 + 1:02}" for i in ROWS]), "looks like dates", DROP),
    "no values": (AMOUNTS.assign(x=np.nan), "has no values", DROP),
    "ticks": (AMOUNTS.assign(x=RNG.choice(["x", ""], N)), "one value and gaps", {"missing_as_category": ["x"]}),
    "patients": (AMOUNTS.assign(patient_id=BAGS), "an identifier that rows share", {"group": "patient_id"}),
    "a subject with any class": (TAKES.assign(y=RNG.choice(["p", "q"], N)), "rows are alike", {"group": "name"}),
    "the only input": (AMOUNTS[["y"]].assign(x=AMOUNTS["y"] * 2), "'x' copies the target", {}),
}


@pytest.mark.parametrize(("frame", "text", "keys"), REMARKS.values(), ids=REMARKS)
def test_what_is_only_suspect_gets_a_remark_and_init_follows_its_advice(loaded, frame, text, keys):
    with pytest.warns(SweepWarning):
        assert any(text in remark for remark in loaded(frame).remarks)
    (dataset,) = written(frame)["datasets"]
    assert keys.items() <= dataset.items() and ("drop" in dataset) == ("drop" in keys)


def test_a_subject_is_found_among_more_ids_than_there_may_be_categories(named):
    rows, rng = np.arange(1200), np.random.default_rng(1)
    frame = pd.DataFrame({"a": rng.normal(size=1200), "y": rng.choice(["p", "q"], 60)[rows // 20]})
    frame["file"] = [f"rec-S{i // 20}-{i % 20}.wav" for i in rows]
    (dataset,) = written(frame)["datasets"]
    assert "drop" not in dataset and named(**dataset).groups.tolist() == (rows // 20).tolist()


def test_more_bags_than_there_may_be_categories_are_grouped(named):
    bags, rng = np.arange(2400) // 2, np.random.default_rng(1)
    frame = pd.DataFrame({"a": rng.normal(size=2400), "y": rng.choice(["p", "q"], 1200)[bags]})
    (dataset,) = written(frame.assign(compound=[f"C{i}" for i in bags]))["datasets"]
    assert "drop" not in dataset and named(**dataset).groups.tolist() == bags.tolist()


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (TAKES, {"drop": ["name"]}),
        (TAKES, {"group": "name"}),
        (BY_BAG.assign(patient_id=BAGS + 100), {"drop": ["patient_id"]}),
    ],
)
def test_subjects_with_one_target_stop_although_their_column_is_no_input(loaded, named, frame, keys):
    with pytest.raises(InputError, match="one target") as error:
        loaded(frame, **keys)
    readings = re.findall(r"^  If .*?, set (\w+ = .*)\.$", str(error.value), re.MULTILINE)
    together, apart = (loaded(frame, **keys | tomllib.loads(one.replace(" and ", "\n"))) for one in readings)
    assert together.groups.tolist() == named(**written(frame, **keys)["datasets"][0]).groups.tolist() == BAGS.tolist()
    assert apart.n_groups == N


def test_subjects_on_both_sides_of_a_given_split_get_a_remark(loaded):
    TAKES[ROWS % 5 == 0].to_csv("test.csv", index=False)
    with pytest.warns(SweepWarning, match="the given split has some on both sides"):
        assert loaded(TAKES[ROWS % 5 > 0], drop="name", test_path="test.csv").remarks


@pytest.mark.parametrize("names", [np.arange(2 * N), [f"r{i}" for i in range(2 * N)]])
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_names_of_rows_hide_no_copies(loaded, names):
    assert loaded(pd.concat([AMOUNTS, AMOUNTS]).assign(x=names)).groups.tolist() == [*ROWS, *ROWS]


@pytest.mark.parametrize("marks", [{"X1": "99"}, {"x1": ["99.0", "98"]}, ["NA", {"X1": "99"}]])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_a_mark_for_one_column_leaves_the_others(named, marks, form):
    inputs = np.zeros((N, 2000))
    inputs[:, :2] = np.column_stack([with_mark(ROWS % 5, 99), 70 + ROWS % 33])
    data = named(name="d", data=(form(inputs), AMOUNTS["y"].to_numpy()), missing_values=marks)
    np.testing.assert_array_equal(data.column(0), with_mark(ROWS % 5, np.nan))
    np.testing.assert_array_equal(data.column(1), inputs[:, 1])


@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_a_mark_for_one_column_adds_to_the_usual_ones(loaded):
    frame = AMOUNTS.assign(x=["NA", "none", *STRAIN[2:]], z=["none", *DIET[1:]])
    data = loaded(frame, missing_values={"x": "none"})
    assert data.categories == {3: ("bred", "wild"), 4: ("fasted", "fed", "none")}
    with pytest.raises(InputError, match="missing_values = 'w' is not a column"):
        loaded(frame, missing_values={"w": "none"})
    with pytest.raises(InputError, match="should be text in quotes"):
        loaded(frame, missing_values={"x": 99})


def test_a_class_inside_an_id_is_no_subject():
    (dataset,) = written(SORTED.assign(x=[f"{name}_{i}" for i, name in enumerate(SORTED["y"])]))["datasets"]
    assert dataset["drop"] == ["x"] and "group" not in dataset


def test_siblings_without_the_first_category_are_known_by_name(named):
    frame = NOISE.assign(colour_red=KINDS[0] == 1, colour_blue=KINDS[1] == 1)
    with pytest.raises(InputError, match="'colour_blue' is a one-hot sibling"):
        named(name="d", data=frame, target="colour_red", task="classification")


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@silent
def test_wide_arrays_are_checked_too(named, form):
    rng = np.random.default_rng(1)
    inputs, y = rng.poisson(0.02, (400, 3000)).astype(float), rng.integers(2, size=400)
    keys = {"name": "d", "task": "classification", "scale": "none"}
    named(data=(form(inputs), y), **keys)
    inputs[:, 1234] = y
    with pytest.raises(InputError, match="1235' copies the target"):
        named(data=(form(inputs), y), **keys)


@silent
def test_what_holds_in_the_sample_alone_is_no_copy(named):
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=60_000)
    for row in (5, 30_001, 59_990):
        inputs = np.column_stack([rng.normal(size=len(y)), y ^ (np.arange(len(y)) == row)])
        with pytest.warns(sweep.SweepWarning, match="as closely as a second labelling"):
            named(name="d", data=(inputs, y), task="classification")


def test_one_error_has_all_questions_of_all_datasets():
    Path("sets").mkdir()
    AMOUNTS.assign(id=ROWS, **{f"c{i}": AMOUNTS["y"] for i in range(25)}).to_csv("sets/one.csv", index=False)
    spelled = {f"q{i}": RNG.choice(["yes", "Yes", "no"], N) for i in range(12)}
    SORTED.assign(**spelled, code=ROWS // 40).to_csv("sets/two.csv", index=False)
    Path("s.toml").write_text('datasets = [{ each = "sets", target = "y" }]\nalgorithms = [{ learner = "knn" }]')
    said = cli("run", "s.toml", code=2).stderr
    assert all(text in said for text in ('override."one"', 'keep = ["id"]', '"c24"]', "'code' copies the target"))
    assert not Path("store").exists()
    with pytest.raises(InputError, match="'code' copies the target"), warnings.catch_warnings(action="ignore"):
        sweep.hubness("sets/two.csv", target="y")
    with warnings.catch_warnings(action="ignore"):
        assert sweep.plan(tomllib.loads(sweep.init("sets", "y")))["inputs"].tolist() == [3, 15]


def test_a_target_with_units_is_no_set_of_classes_unless_the_spec_says_so(loaded):
    frame = NOISE.assign(y=[f"{i % 15} kg" for i in ROWS])
    with pytest.raises(InputError, match="'y' holds numbers with a unit"):
        loaded(frame)
    assert len(loaded(frame, task="classification").classes) == 15


def test_a_column_cannot_be_both_dropped_and_kept(loaded):
    with pytest.raises(InputError, match="both `drop` and `keep` name the column 'a'"):
        loaded(AMOUNTS, drop="a", keep="A")


@pytest.mark.parametrize("column", ["y", "town", "site"])
@pytest.mark.parametrize("typed", [str.upper, lambda text: text.replace(" ", "  "), lambda text: text + "."])
@silent
def test_spellings_give_the_clean_file_unless_the_column_is_kept(loaded, column, typed):
    rng = np.random.default_rng(1)
    clean = NOISE.assign(**{name: rng.choice(["new york", "st ives", "el paso"], N) for name in ("y", "town", "site")})
    dirty = clean.assign(**{column: [typed(text) if i % 7 == 0 else text for i, text in enumerate(clean[column])]})
    with pytest.warns(SweepWarning, match=rf'differ only in spelling.*keep = \["{column}"\]'):
        merged = loaded(dirty, group="site")
    assert merged.fingerprint == loaded(clean, group="site").fingerprint
    assert loaded(dirty, group="site", keep=column).fingerprint != merged.fingerprint


@pytest.mark.parametrize("names", [["AA", "Aa", "aa"], ["1.1", "1.10", "2"], list("abcdefghABCDEFGH")])
def test_codes_that_rest_on_their_spelling_stay_apart(loaded, names):
    with pytest.warns(SweepWarning, match="are different values"):
        assert len(loaded(NOISE.assign(y=np.resize(names, N)), task="classification").classes) == len(names)


def test_the_marks_of_programs_are_gaps(loaded):
    with pytest.warns(SweepWarning, match="imputing"):
        marked, empty = (loaded(AMOUNTS.assign(x=with_mark(STRAIN, mark))) for mark in ("<NA>", ""))
    assert marked.fingerprint == empty.fingerprint


def test_the_spec_that_init_writes_scores_chance_where_subjects_were_recalled(client):
    spec = written(TAKES) | {"algorithms": [{"learner": "knn", "k": 1}]}
    leaky = {"name": "leaky", "path": "d.csv", "target": "y", "drop": "name", "group": False}
    cube = sweep.run(spec | {"datasets": [*spec["datasets"], leaky]}, "cube.zarr", client, progress=False)
    assert cube["accuracy"].sel(dataset="d").mean() < 0.7 < 0.95 < cube["accuracy"].sel(dataset="leaky").mean()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_remarks_outlast_growth_and_copying_and_are_shown_once(client):
    CROSSED.to_csv("crossed.csv", index=False)
    BY_BAG.to_csv("plain.csv", index=False)
    crossed, plain = ({"path": f"{name}.csv", "target": "y"} for name in ("crossed", "plain"))
    spec = {"splits": {"repeats": 2}, "algorithms": [{"learner": ["tree", "linear", "dummy"]}]}
    for dataset in (crossed, plain):
        sweep.run(spec | {"datasets": [dataset]}, "cube.zarr", client, progress=False)
    sweep.copy("cube.zarr", to="copy.zarr")
    remarks = ["'diet' together give the target", "every learner scores 1.000"]
    for text in remarks:
        assert sum(text in note for note in sweep.query("copy.zarr").attrs["notes"]) == 1
        assert sum(text in note for note in sweep.compare("copy.zarr", reference="tree").attrs["notes"]) == 1
        assert text not in json.dumps(sweep.query("copy.zarr", where={"dataset": "plain"}).attrs)
    page = Path(sweep.report("copy.zarr", "report")).read_text()
    assert page.count("together give the target") == page.count(remarks[1]) == 1
    # Without its remark, the dataset is the same one.
    again = sweep.plan(spec | {"datasets": [crossed | {"keep": "diet"}]}, "cube.zarr")
    assert again["to_do"].tolist() == [0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
def test_no_public_file_is_stopped_by_a_rule_on_columns(public_data, named):
    for file in sorted(public_data.glob("keel/*.dat")):
        assert not any("copies" in remark for remark in named(path=str(file)).remarks)
