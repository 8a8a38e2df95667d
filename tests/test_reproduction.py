import pytest

import sweep
from studies.reproduction.tables import against_paper, conclusions
from sweep.spec.load import load_spec


@pytest.mark.slow
def test_the_first_papers_table_is_reproduced(public_data, tmp_path):
    cube = sweep.run(load_spec("rbfn-vs-knn").content | {"ratios": [0.2]}, tmp_path / "cube.zarr")
    table = against_paper(cube, "spam")
    near = table["z"].abs() <= 3
    assert near[table["column"] == "RBFN (PAM)"].sum() == 12
    assert near.sum() >= 50
    assert conclusions(cube, "spam", test="student", correction="none") == ["17/19/0", "0/12/0"]
    assert conclusions(cube, "spam") == ["6/30/0", "0/12/0"]
