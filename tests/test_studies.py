"""The scripts under studies/."""

from importlib import import_module
from pathlib import Path

import pytest

import sweep
from studies.reproduction.tables import against_paper, conclusions
from sweep.spec.load import load_spec

STUDIES = sorted(page.parent for page in Path(__file__).parents[1].glob("studies/*/README.md"))


@pytest.mark.parametrize("study", STUDIES, ids=lambda folder: folder.name)
def test_a_page_names_its_script_which_imports(study):
    module = f"studies.{study.name}.tables"
    assert f"python -m {module} " in (study / "README.md").read_text()
    assert callable(import_module(module).main)


@pytest.mark.slow
def test_the_first_papers_table_is_reproduced(public_data, tmp_path):
    cube = sweep.run(load_spec("rbfn-vs-knn").content | {"ratios": [0.2]}, tmp_path / "cube.zarr")
    table = against_paper(cube, "spam")
    near = table["z"].abs() <= 3
    assert near[table["column"] == "RBFN (PAM)"].sum() == 12
    assert near.sum() >= 50
    assert conclusions(cube, "spam", test="student", correction="none") == ["17/19/0", "0/12/0"]
    assert conclusions(cube, "spam") == ["6/30/0", "0/12/0"]
