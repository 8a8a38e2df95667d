"""KEEL's ready-made folds."""

from pathlib import Path

import numpy as np
import pytest

import sweep
from sweep.errors import InputError

HEADER = "@attribute x real\n@attribute y real\n@data\n"
ROWS = ["1, 10", "2, 20", "2, 20", "4, 45", "7, 70", "9, 85"]
GIVEN = {"kind": "given"}
pytestmark = pytest.mark.usefixtures("here")


def write(fold, stem="toy-3-", rows=ROWS):
    """Row i is tested in fold i % 3 + 1; training rows are in reverse."""
    tested = [i % 3 + 1 == fold for i in range(len(rows))]
    for side, wanted, step in (("tra", False, -1), ("tst", True, 1)):
        lines = [row for row, is_test in zip(rows, tested, strict=True) if is_test == wanted][::step]
        Path(f"{stem}{fold}{side}.dat").write_text(HEADER + "\n".join(lines))


@pytest.mark.parametrize("keys", [{}, {"test_path": "toy-3-*tst.dat"}])
def test_each_fold_has_the_rows_of_its_files_in_their_order(grid, keys):
    write(1)
    write(2)
    write(3, rows=[*ROWS[:4], "8, 70", "9, ?"])  # files may disagree
    with pytest.warns(sweep.SweepWarning, match=r"dropped 1 row .*toy-3-3tst\.dat, line 5"):
        found = grid(GIVEN, path="toy-3-*tra.dat", **keys)
    (data,) = found.datasets
    assert (data.name, data.n_rows, found.sizes) == ("toy-3", 7, [[(4, 2), (4, 2), (4, 1)]])
    sides = [found.spec.splitter.rows(data, split) for split in found.spec.splits]
    assert [[data.inputs[rows, 0].tolist() for rows in pair] for pair in sides] == [
        [[9, 7, 2, 2], [1, 4]],
        [[9, 4, 2, 1], [2, 7]],
        [[8, 4, 2, 1], [2]],
    ]
    assert not any(set(train) & set(test) for train, test in sides)


@pytest.mark.parametrize(
    "splits, keys, message",
    [
        ({}, {}, 'ready-made folds. Set splits.kind = "given"'),
        (GIVEN, {"path": "toy-*tra.dat"}, "folds of two sets"),
        (GIVEN, {"path": "toy-3-*.dat"}, "training files and others"),
        (GIVEN, {"path": "toy-5-*tra.dat"}, r"no test file toy-5-1tst\.dat"),
        (GIVEN, {"path": "none-*tra.dat"}, "no readable file"),
        (GIVEN, {"distance": "precomputed", "matrix": "m.npy"}, "in one order"),
    ],
)
def test_refusals(grid, splits, keys, message):
    write(1)
    Path("toy-5-1tra.dat").touch()
    with pytest.raises(InputError, match=message):
        grid(splits, **{"path": "toy-3-*tra.dat"} | keys)


@pytest.mark.slow
def test_folds_grow_and_a_changed_one_is_noticed(client):
    def run(**options):
        datasets = [{"path": "toy-3-*tra.dat"}, {"path": "whole-*tra.dat"}]
        spec = {"splits": GIVEN, "datasets": datasets, "algorithms": [{"learner": "knn", "k": 1}]}
        return sweep.run(spec, "a.zarr", client, **options).squeeze()

    for fold in (1, 2, 3):
        write(fold, "whole-")
    write(1)
    assert run()["status"].values.tolist() == [[1, 3, 3], [1, 1, 1]]
    write(2)
    write(3)
    cube = run()
    assert cube["run"].values.tolist() == [[0, 1, 1], [0, 0, 0]]
    np.testing.assert_allclose(cube["mae"], [[17.5, 7.5, 7.5]] * 2)  # worked by hand

    Path("toy-3-3tra.dat").unlink()
    write(4, "whole-")
    Path("whole-4tst.dat").write_text(HEADER + "3, 30")  # so that the run writes
    assert run()["status"].values.tolist() == [[1, 1, 1, 3], [1, 1, 1, 1]]
    write(3, rows=[*ROWS[:5], "9, 86"])
    with pytest.raises(InputError, match="dataset toy-3: the files of r0-f2 have changed"):
        run()
    assert run(recompute=True)["mae"].values[0, 2] == 8
