"""What a cube keeps of its study, `unpack`, and `verify`."""

import base64
import io
import json
import shutil
import tomllib
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweep
from tests.support import cli, files, frames, toml

MINE = """\
from pathlib import Path

from helpers.ranking import order

Path(__file__).with_name("imported").touch()


def first(X, n_prototypes):  # größte
    return order(X)[:n_prototypes]
"""
RANKING = "import scipy.stats\n\n\ndef order(X):\n    return scipy.stats.zscore(X[:, 0]).argsort(kind='stable')\n"
SPEC = "# Why this grid.\n" + toml(algorithms='[{ learner = ["knn", "rbfn"], selector = ["pam", "mine:first"] }]')


@pytest.fixture(scope="module")
def made(tmp_path_factory, client):
    """Only the cube and the data are left."""
    folder = tmp_path_factory.mktemp("made")
    (author := folder / "author/helpers").mkdir(parents=True)
    for name, text in {"study.toml": SPEC, "mine.py": MINE, "helpers/ranking.py": RANKING}.items():
        (author.parent / name).write_text(text)
    for name, frame in zip(("kinds.csv", "sizes.csv"), frames(), strict=True):
        frame.to_csv(author.parent / name, index=False)
    sweep.run(author.parent / "study.toml", folder / "study.zarr", client)
    shutil.rmtree(author.parent)
    return folder / "study.zarr"


@pytest.fixture
def unpacked(made, tmp_path, monkeypatch):
    sweep.unpack(made, tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    for name, frame in zip(("kinds.csv", "sizes.csv"), frames(), strict=True):
        frame.to_csv(name, index=False)
    return shutil.copytree(made, tmp_path / "study.zarr")


def test_unpack_writes_the_files_as_they_were_and_runs_none(made, tmp_path):
    sweep.copy(made, tmp_path / "copy.zarr", "dataset=kinds")
    done = cli("unpack", tmp_path / "copy.zarr", "--to", tmp_path / "study")
    found = {name: content.decode() for name, content in files(tmp_path / "study").items()}
    assert found.keys() == {"study.toml", "mine.py", "helpers/ranking.py", "requirements.txt", "constraints.txt"}
    assert (found["study.toml"], found["mine.py"], found["helpers/ranking.py"]) == (SPEC, MINE, RANKING)
    assert {f"{name}=={version(name)}" for name in ("scipy", "numba")} <= set(found["requirements.txt"].splitlines())
    assert f"llvmlite=={version('llvmlite')}" in found["constraints.txt"].splitlines()
    assert not any(line.startswith("sweep") for text in found.values() for line in text.splitlines())
    assert "keeps no data" in done.stdout and "kinds.csv" in done.stdout
    with pytest.raises(sweep.InputError, match="not an empty folder"):
        sweep.unpack(made, tmp_path / "study")


@pytest.mark.slow
def test_an_unpacked_study_verifies(unpacked):
    before = files(unpacked)
    assert "Computed 9 of 120 done cells again: none differs." in cli("verify", unpacked, "--cells", 9).stdout
    assert files(unpacked) == before


@pytest.mark.slow
def test_the_sample_is_seeded_and_has_every_label(unpacked, client):
    one, same, other = (sweep.verify(unpacked, 8, seed=seed, client=client).attrs["cells"] for seed in (0, 0, 1))
    assert one == same != other
    assert pd.DataFrame(one).nunique()[["algorithm", "dataset", "noise", "ratio"]].tolist() == [4, 2, 3, 2]


def test_other_code_is_found_out_in_its_own_cells(unpacked, client):
    Path("helpers/ranking.py").write_text(RANKING.replace("X[:, 0]", "X[:, 1]"))
    table = sweep.verify(unpacked, 100, "ratio=0.3", client=client)
    assert set(table["algorithm"]) == {"knn-mine.first-k5", "rbfn-mine.first"}
    assert {"accuracy", "mse", "prediction", "prototype_row"} <= set(table["variable"].str.split().str[0])
    row = table[table["variable"] == "mse"].iloc[0]
    assert row["stored"] == sweep.open(unpacked)["mse"].sel(row[:5].to_dict()) != row["computed"]
    assert any("Changed since the run" in note and "first" in note for note in table.attrs["notes"])


@pytest.mark.slow
def test_other_data_and_a_failure_are_found_out(unpacked):
    pd.read_csv("sizes.csv").assign(size=lambda rows: rows["size"] * 1.001).to_csv("sizes.csv", index=False)
    Path("mine.py").write_text(MINE.replace("return order(X)", "return order(X / 0 if 1 / 0 else X)"))
    done = cli("verify", unpacked, "--where", "ratio=0.3", "--format", "csv", code=1)
    table = pd.read_csv(io.StringIO(done.stdout))
    own = table["algorithm"].str.contains("first")
    assert set(table["dataset"][~own]) == {"sizes"} and "sizes" in done.stderr
    assert table["computed"][own].str.startswith("failed: ZeroDivisionError").all() and own.any()
    assert f"sweep cell {Path.cwd() / 'study.toml'} --where" in done.stderr


@pytest.mark.slow
def test_a_missing_file_of_a_folder_is_named(project, client):
    Path("data").mkdir()
    for name in ("a", "b"):
        frames()[0].to_csv(f"data/{name}.csv", index=False)
    Path("each.toml").write_text(toml(datasets='[{ each = "data/*.csv", target = "kind" }]'))
    sweep.run("each.toml", "each.zarr", client)
    Path("data/b.csv").unlink()
    assert "no file for b" in cli("verify", "each.zarr", "--no-progress", code=2).stderr
    assert sweep.verify("each.zarr", 2, "dataset!=b", client=client).empty


@pytest.mark.slow
def test_each_cell_goes_with_the_spec_of_its_run(unpacked, client, tmp_path):
    for k in (2, 4):
        Path("study.toml").write_text(toml(algorithms=f'[{{ learner = "knn", k = {k} }}]'))
        sweep.run("study.toml", unpacked, client)
    table = sweep.verify(unpacked, 12, client=client)
    assert table.empty and len({cell["algorithm"] for cell in table.attrs["cells"]}) == 6
    written = sweep.unpack(unpacked, tmp_path / "again").set_index("file")["run"]
    assert written[["study.toml", "run-1/study.toml", "run-0/study.toml", "mine.py"]].tolist() == [2, 1, 0, 0]
    assert (tmp_path / "again/run-0/study.toml").read_text() == SPEC


def test_a_resumed_run_keeps_the_text_once(project, client):
    sweep.run("small.toml", "cube.zarr", client, where="fold=0")
    sweep.resume("cube.zarr", client)
    first, second = json.loads(Path("cube.zarr/zarr.json").read_text())["attributes"]["runs"]
    assert second["archive"] == 0 and isinstance(first["archive"], str)
    assert sweep.unpack("cube.zarr", "out")["file"].tolist() == ["constraints.txt", "requirements.txt", "small.toml"]


def test_a_spec_of_objects_is_verified_when_given_again(project, client):
    def lowest(X, n_prototypes):
        return np.argsort(X[:, 0], kind="stable")[:n_prototypes]

    spec = tomllib.loads(toml()) | {"algorithms": [{"learner": "knn", "selector": lowest}]}
    sweep.run(spec, "cube.zarr", client)
    assert "give that spec to sweep.verify" in sweep.unpack("cube.zarr", "out").attrs["notes"][-1]
    assert "def lowest(X, n_prototypes):\n        return np.argsort" in Path("out/objects.txt").read_text()
    assert tomllib.loads(Path("out/sweep.toml").read_text())["noise"] == spec["noise"]
    with pytest.raises(sweep.InputError, match="an object in Python"):
        sweep.verify("cube.zarr", client=client)
    assert sweep.verify("cube.zarr", 3, spec=spec, client=client).empty


def test_a_released_cube_gives_its_spec(tmp_path):
    formats = Path(__file__).parents[1] / "store/formats/digests"
    shutil.unpack_archive(formats / "1.zip", tmp_path / "old")
    store = min(tmp_path.rglob("zarr.json"), key=lambda path: len(path.parts)).parent
    table = sweep.unpack(store, tmp_path / "out")
    assert "kept no code" in table.attrs["notes"][-1]
    written = tomllib.loads(next((tmp_path / "out").glob("*.toml")).read_text())
    assert written == sweep.open(store).attrs["runs"][-1]["spec"]
    assert "numpy==" in (tmp_path / "out/requirements.txt").read_text()


@pytest.mark.parametrize("name", ["../beside.py", "a/../../beside.py", "{folder}/beside.py"])
def test_unpack_writes_only_under_its_folder(cube, name):
    name, root = name.format(folder=cube.parent), json.loads((cube / "zarr.json").read_text())
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    root["attributes"]["runs"][0]["archive"] = base64.b64encode(buffer.getvalue()).decode()
    (cube / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(sweep.InputError, match="outside the folder"):
        sweep.unpack(cube, "out")
    assert not list(cube.parent.glob("beside*")) and not Path("out").exists()
