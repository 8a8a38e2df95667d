"""Choosing cells by exclusion, pattern and spec, in a study whose spec has changed."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import sweep
from sweep.cell_table.building import built
from sweep.cell_table.conditions import arguments, conditions
from sweep.cell_table.selecting import masks
from sweep.cli.commands import app
from sweep.execution.leftovers import left_behind_advice
from sweep.schema import DIMENSIONS
from sweep.spec.load import read_toml
from tests.store.harness import Sweep
from tests.support import frames

pytestmark = pytest.mark.filterwarnings("ignore::sweep.SweepWarning")
SPEC = """
ratios = [0.3, 0.6]
splits = {{ repeats = 2, test_size = 0.25 }}
noise = [{{ model = "none" }}]
datasets = [{datasets}]
algorithms = [{{ learner = "knn", k = [1, 3], selector = "random" }}, {{ name = "ours", learner = "{ours}", k = 2, selector = "random" }}]
"""  # noqa: E501
OURS = "ours-random-k2"


def write_spec(name, sizes, ours):
    datasets = ", ".join(f'{{ path = "k{n}.csv", target = "kind" }}' for n in sizes)
    Path(f"{name}.toml").write_text(SPEC.format(datasets=datasets, ours=ours))
    run = Sweep(**read_toml(Path(f"{name}.toml")))
    run.entry |= {"name": name}
    return run


@pytest.fixture(scope="module")
def _study(tmp_path_factory):
    """One dataset was taken out of the spec, and one algorithm was changed and computed again."""
    with chdir(folder := tmp_path_factory.mktemp("changed")):
        for n in (40, 50, 60):
            frames(n)[0].to_csv(f"k{n}.csv", index=False)
        write_spec("before", (40, 50, 60), "knn").run("cube.zarr")
        write_spec("after", (40, 50), "hwknn").run("cube.zarr", recompute=True)
        write_spec("after", (40, 50), "hwknn").run("fresh.zarr")
        for n in (40, 50, 60):
            Path(f"k{n}.csv").unlink()  # choosing by a spec needs no data
    return folder


@pytest.fixture(autouse=True)
def _in_study(_study):
    with chdir(_study):
        yield


def pasted(command):
    result = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def chosen(where, axis="algorithm"):
    return sweep.open("cube.zarr", where)[axis].to_numpy().tolist()


@pytest.mark.parametrize(
    ("where", "axis", "expected"),
    [
        ("dataset!=k40,k60", "dataset", ["k50"]),
        (["dataset != k40", "dataset!=k50"], "dataset", ["k60"]),
        ({"dataset!=": ["k40"], "dataset": "k?0"}, "dataset", ["k50", "k60"]),
        ("algorithm=knn-*", "algorithm", ["knn-random-k1", "knn-random-k3"]),
        (["algorithm!=*k3", "learner!=hw*"], "algorithm", ["knn-random-k1"]),
        ("k!=2..", "algorithm", ["knn-random-k1"]),
        ("algorithm=ours*@0.6", "ratio", [0.6]),
    ],
)
def test_exclusions_and_patterns(where, axis, expected):
    assert chosen(where, axis) == expected
    assert dict(conditions(arguments(where)[1::2])) == dict(conditions(where))


@pytest.mark.parametrize("where", ["dataset!=k70", "algorithm=svm-*", "algorithm=ours*@0.5", "dataset!=k*"])
def test_a_condition_that_fits_nothing_is_refused(where):
    with pytest.raises(sweep.InputError, match=r"no such|No dataset"):
        chosen(where)


def test_a_value_is_itself_before_it_is_a_pattern():
    values = ["a*", "ab", "a?", "[10, 20]", "1", "!ab", ""]
    labels = {axis: ["x"] for axis in DIMENSIONS} | {"ratio": [1.0], "algorithm": list("abcdefg")}
    coordinates = {axis: (axis, np.array(own)) for axis, own in labels.items()}
    coordinates |= {name: ("split", np.zeros(1)) for name in ("repeat", "fold")}
    coordinates |= {"noise_rate": ("noise", np.zeros(1)), "text": ("algorithm", np.array(values, object))}
    cells = built(coordinates, {"labels": {axis: [] for axis in DIMENSIONS}}, np.empty(0, int), {"status": np.empty(0)})
    cases = {"a*": ["a*"], "a?": ["a?"], "!ab": ["!ab"], "[10, 20],ab": ["ab", "[10, 20]"], "[1*": ["[10, 20]"]}
    for text, expected in (cases | {"*": values[:-1]}).items():
        assert cells.coordinate("text")[masks(cells, f"text={text}")["algorithm"]].tolist() == expected


def test_query_takes_algorithms_at_their_own_ratios():
    where = f"algorithm={OURS}@0.3,knn-*1@0.6"
    table, whole = sweep.query("fresh.zarr", where=where), sweep.query("fresh.zarr")
    wanted = whole.query("(algorithm == @OURS and ratio == 0.3) or (algorithm == 'knn-random-k1' and ratio == 0.6)")
    assert table.equals(wanted.reset_index(drop=True)) and len(table) == 4
    assert sweep.status("fresh.zarr", where)[["done", "not_requested"]].sum().tolist() == [8, 0]
    ranked = sweep.rank("fresh.zarr", where=["algorithm!=knn-*@0.3", "k!=3"])["algorithm"]
    assert set(ranked) == {"knn-random-k1@0.6", f"{OURS}@0.3", f"{OURS}@0.6"}


@pytest.mark.parametrize("table", [sweep.query, sweep.rank, sweep.tradeoff, sweep.status, sweep.prototypes])
def test_a_spec_gives_the_table_of_a_cube_that_only_it_has_run(table):
    assert table("cube.zarr", spec="after.toml").equals(table("fresh.zarr"))


def test_commands_name_the_spec():
    assert "--spec after.toml" in sweep.rank("cube.zarr", spec="after.toml").attrs["command"]
    table = sweep.query("cube.zarr", spec=(spec := read_toml(Path("after.toml"))))
    assert eval(table.attrs["command"], {"sweep": sweep, "spec": spec}).equals(table)


def test_a_label_of_another_definition_is_refused_unless_it_is_left_out():
    with pytest.raises(sweep.InputError, match=f"algorithm {OURS}: learner was 'hwknn' and is now 'knn'"):
        sweep.rank("cube.zarr", spec="before.toml")
    assert len(sweep.rank("cube.zarr", where=f"algorithm!={OURS}", spec="before.toml", across_ratios=True)) == 4
    with pytest.raises(sweep.InputError, match="seed and splits"):
        sweep.status("cube.zarr", spec=read_toml(Path("after.toml")) | {"seed": 5})


def test_a_dataset_with_other_keys_is_read_to_see_whether_it_is_the_same(tmp_path):
    def query(**keys):
        return sweep.query("cube.zarr", spec=read_toml(Path("after.toml")) | {"datasets": {"name": "k40"} | keys})

    frame, path = frames(40)[0], tmp_path / "moved.csv"
    assert "may be of other rows or columns" in query(path=path, target="kind").attrs["warnings"][0]
    frame.to_csv(path, index=False)
    for same in ({"path": path}, {"data": frame}):
        assert not query(**same, target="kind").attrs["warnings"]
    for other in ({"path": path, "drop": "a"}, {"data": frame[::-1]}):
        with pytest.raises(sweep.InputError, match="dataset k40: its content has changed"):
            query(**other, target="kind")


def test_an_edited_data_file_is_noticed_and_a_missing_one_is_no_obstacle(tmp_path):
    frame, path = frames()[0], tmp_path / "k.csv"
    frame.to_csv(path, index=False)
    spec = {"datasets": [{"path": str(path), "target": "kind"}], "algorithms": [{"learner": "knn"}]}
    run = Sweep(**spec)
    store, spec = run.run(tmp_path / "cube.zarr"), run.grid.spec.content
    frame[::-1].to_csv(path, index=False)
    with pytest.raises(sweep.InputError, match="dataset k: its content has changed"):
        sweep.query(store, spec=spec)
    path.unlink()
    assert not sweep.query(store, spec=spec).attrs["warnings"]


def test_a_table_takes_the_titles_of_the_given_spec(tmp_path):
    spec = read_toml(Path("after.toml")) | {"titles": {OURS: "Our method"}}
    assert "Our method" in sweep.to_latex(sweep.table("cube.zarr", spec=spec))


@pytest.mark.slow
def test_a_report_opens_on_what_the_latest_spec_has_and_names_the_way_out(tmp_path):
    frames()[0].to_csv(path := tmp_path / "k.csv", index=False)
    spec = read_toml(Path("after.toml")) | {"datasets": [{"path": str(path), "target": "kind"}]}
    Sweep(**spec).run(store := tmp_path / "cube.zarr")
    spec["algorithms"][1]["learner"] = "knn"
    Sweep(**spec | {"ratios": [0.6]}).run(store, recompute=True)
    with pytest.warns(sweep.SweepWarning, match=r"outside the latest spec \(ratios: 0.3\).*--where 'ratio!=0.3'"):
        page = sweep.report(store, tmp_path / "report", "accuracy").read_text()
    assert '<option value="0.6" selected>' in page


def test_what_the_cube_lacks_of_a_spec_is_named():
    spec = read_toml(Path("after.toml"))
    table = sweep.query("cube.zarr", spec=spec | {"ratios": [0.3, 0.9]})
    assert set(table["ratio"]) == {0.3} and "the cube lacks: the ratio 0.9" in table.attrs["warnings"][0]
    with pytest.raises(sweep.InputError, match="the cube has no ratio that it asks for"):
        sweep.query("cube.zarr", spec=spec | {"ratios": 0.9})


@pytest.mark.parametrize("command", ["query", "rank", "tradeoff", "compare --reference knn-random-k1"])
def test_the_way_out_can_be_pasted(command):
    with pytest.warns(sweep.SweepWarning) as caught:
        name, *_ = command.split()
        getattr(sweep, name)("cube.zarr", **({"reference": "knn-random-k1"} if name == "compare" else {}))
    (advice,) = (str(warning.message) for warning in caught if "outside the latest spec" in str(warning.message))
    assert pasted(re.findall("`(sweep .*)`", advice)[0]) == pasted(f"sweep {command} fresh.zarr")


def test_status_says_why_resume_has_nothing_to_do(tmp_path):
    advice = left_behind_advice("cube.zarr")
    assert advice in pasted("sweep status cube.zarr") and "4 pending cells are outside" in advice
    status, copy = (line.strip() for line in advice.splitlines() if line.startswith(" "))
    assert status.endswith("--spec after.toml") and pasted(status) == pasted("sweep status fresh.zarr")
    pasted(copy)
    assert sweep.rank("cube-trimmed.zarr").equals(sweep.rank("fresh.zarr")) and not left_behind_advice("fresh.zarr")
    moved = shutil.move("after.toml", tmp_path)
    try:
        assert "status cube.zarr --where 'dataset!=k60'" in left_behind_advice("cube.zarr")
    finally:
        shutil.move(moved, "after.toml")


def test_an_algorithm_that_came_after_a_dataset_left_can_be_ranked():
    cube = sweep.open("cube.zarr")
    cube["status"].loc[{"dataset": "k60", "algorithm": OURS}] = 4
    (advice,) = (note for note in sweep.rank(cube).attrs["notes"] if note.startswith("No spec has asked"))
    assert OURS in advice and advice.endswith("--where 'dataset!=k60'`")
