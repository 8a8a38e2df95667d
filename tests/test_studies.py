"""The scripts under studies/."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import sweep
from studies.published import tables as published
from studies.published.figures import GARCIA_HERRERA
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


@pytest.mark.slow
def test_wilson_and_martinezs_editing_is_reproduced_on_average(public_data, tmp_path, client):
    ours, theirs = published.wilson_martinez(tmp_path / "cube.zarr", client)
    assert (ours - theirs).mean().abs().max() < 1
    gaps = (ours - theirs).abs().max(axis=1)
    assert list(gaps.index[gaps > 4]) == ["led7digit", "vowel"]  # the misses that the page states


@pytest.mark.slow
def test_hvdm_suits_splice(public_data):
    found = sweep.hubness("splice", distance=["euclidean", "hvdm"], score_k=1, duplicates="keep")
    assert found["accuracy_k1"].tolist() == pytest.approx([0.72, 0.93], abs=0.03)


@pytest.mark.slow
def test_the_skewness_of_radovanovic_et_al_is_reproduced(public_data):
    ours, theirs = published.radovanovic()
    missed = ours.index[(ours - theirs)["skewness"].abs() > 0.0005]
    assert list(missed) == ["ecoli", "glass", "haberman", "page-blocks", "segment", "wdbc", "wisconsin"]


@pytest.mark.slow
def test_the_reductions_of_schnitzer_et_al_are_reproduced(public_data):
    ours, theirs = published.schnitzer()
    gaps = (ours - theirs).abs().filter(regex="bupa|dexter|ionosphere|pima", axis=0)
    assert (gaps.filter(regex="none|nicdm", axis=0) <= [0.05, 0.05, 0.005]).all(axis=None)
    assert (gaps <= [1, 1, 0.1]).all(axis=None)  # `mp` ties often


def test_the_ranks_of_garcia_and_herrera_are_reproduced():
    ours, theirs = published.garcia_herrera()
    assert np.allclose(ours.drop(columns="χ²"), theirs.drop(columns="χ²"), rtol=0, atol=0.0005)
    corrected = stats.friedmanchisquare(*(scores for scores, _ in GARCIA_HERRERA.values())).statistic
    assert ours["χ²"].item() == pytest.approx(corrected) == pytest.approx(39.913, abs=0.0005)
