import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sweep
from sweep.grid import Grid
from sweep.spec.load import load_spec
from tests.data.splits.test_ready_made import write as write_fold
from tests.support import cli

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("here")]

RNG, N = np.random.default_rng(0), 30
BASE = pd.DataFrame({"x": RNG.normal(size=N), "town": list("abc") * 10, "price": RNG.uniform(size=N)})


def started(*arguments, **options):
    """The keys that init wrote for the dataset, and the grid that its spec gives as it is."""
    Path("spec.toml").write_text(text := sweep.init(*arguments, **options))
    return tomllib.loads(text)["datasets"][0], Grid.of(load_spec("spec.toml"))


def test_it_says_what_it_found_and_drops_what_is_no_input():
    frame = BASE.assign(
        id=np.arange(N) * 3,
        ticket=[f"PC {i}" if i % 3 else str(i) for i in range(N)],
        sold=[f"{i + 1:02}.01.2024" for i in range(N)],
        doors=list("1234abcdef") * 3,
    )
    frame.loc[4, "x"] = np.nan
    frame.to_csv("my houses.csv", sep=";", decimal=",")
    with pytest.warns(sweep.SweepWarning, match="imputing"):
        keys, grid = started("my houses.csv", "Price")
    assert keys == {
        "name": "my_houses",
        "path": "my houses.csv",
        "target": "Price",
        "task": "regression",
        "drop": ["column1", "id", "ticket", "sold"],
        "categorical": ["doors"],
        "distance": "heom",
        "missing": "impute",
    }
    assert grid.datasets[0].reading.inputs == ("x", "town", "doors")
    text = Path("spec.toml").read_text()
    assert '2 categorical ("town", "doors")' in text and 'imputed in 1 row, of "x"' in text and "identifier" in text


@pytest.mark.slow
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("\"'\\#\n\t\x7f\x1b\u2028[]=,é😀 a", max_size=6), min_size=3, max_size=3))
def test_any_column_names_give_a_spec_that_loads(odd):
    names = [f"{letter}{text}{letter}" for letter, text in zip("ucy", odd, strict=True)]
    frame = BASE.assign(
        x=[f"{names[0]}{i}" for i in range(N)], price=BASE["price"].gt(0.5).map({True: names[1], False: "b"})
    )
    frame.set_axis(names, axis=1).to_csv("a.csv", index=False)
    keys, grid = started("a.csv", names[2])
    assert (keys["target"], keys["drop"], grid.datasets[0].reading.inputs) == (names[2], names[:1], (names[1],))


@pytest.mark.parametrize("values, task", [([0, 1, 2], "classification"), ([3, 5, 8], "regression")])
def test_an_open_task_is_a_stated_guess(values, task):
    BASE.assign(price=np.sort(values * 10)).to_csv("a.csv", index=False)
    with pytest.warns(sweep.SweepWarning, match=f"task = '{task}' is a guess"):
        assert started("a.csv", "price")[0]["task"] == task
    assert f'task = "{task}"  # a guess' in Path("spec.toml").read_text()
    assert started("a.csv", "price", task="regression")[0]["task"] == "regression"


@pytest.mark.parametrize("options", [{}, {"sep": "\t"}, {"sep": " "}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("header", [True, False])
def test_without_a_target_header_and_target_are_stated_guesses(header, options):
    Path("a.txt").write_text("Houses sold\n\n" * header + BASE.to_csv(index=False, header=header, **options))
    with pytest.warns(sweep.SweepWarning, match="is a guess"):
        keys, grid = started("a.txt")
    assert (keys["target"], keys.get("header", True)) == ("price" if header else "column3", header)
    assert grid.datasets[0].target.tolist() == BASE["price"].tolist()


def test_a_stray_word_stays_an_error():
    BASE.assign(x=[*BASE["x"][1:], "oops"]).to_csv("a.csv", index=False)
    with pytest.raises(sweep.InputError, match="line 31: 'oops'"):
        sweep.init("a.csv", "price")


@pytest.mark.parametrize("path", ["toy-3-2tra.dat", "toy-3-*tra.dat"])
def test_keel_folds_become_given_splits(path):
    for fold in (1, 2, 3):
        write_fold(fold)
    keys, grid = started(path)
    assert (keys["name"], keys["path"], len(grid.spec.splits)) == ("toy-3", "toy-3-*tra.dat", 3)


def test_ucr_files_become_a_given_split_under_dtw():
    for side in ("TRAIN", "TEST"):
        Path(f"Toy_{side}.tsv").write_text("1\t1\t2\n2\t3\t4\t5\n")
    keys, _ = started("Toy_TRAIN.tsv")
    assert (keys["test_path"], keys["distance"], keys["task"]) == ("Toy_TEST.tsv", "dtw", "classification")


def test_a_lone_column_of_texts_gets_the_edit_distance():
    BASE[["price"]].assign(word=[f"w{i}" for i in range(N)]).to_csv("a.csv", index=False)
    assert started("a.csv", "price")[0]["distance"] == "levenshtein"


def test_folds_fit_the_groups():
    BASE.to_csv("a.csv", index=False)
    assert started("a.csv", "price", group="town")[1].sizes == [[(20, 10)] * 6]


@pytest.mark.parametrize("name, expected", [(None, "sklearn-wine"), ("sklearn-diabetes", "sklearn-diabetes")])
def test_the_catalogue(name, expected):
    assert started(name)[0]["name"] == expected


@pytest.mark.parametrize(
    "name, options, message",
    [("a.csv", {}, "no readable file"), (".", {}, "is a folder"), ("a.csv", {"task": "regresion"}, "^task.*Did you")],
)
def test_refusals(name, options, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.init(name, **options)


def test_the_command_prints_nothing_but_its_error():
    Path("a.csv").write_bytes("größe,y\n1,a\n2,b\n".encode("cp1252"))
    done = cli("init", "a.csv", "--target", "y", code=2)
    assert not done.stdout and "`encoding`" in done.stderr and "keys are options" in done.stderr
