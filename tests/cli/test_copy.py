import io

import pandas as pd
import pytest

from tests.support import cli, toml


@pytest.mark.slow
def test_the_command_says_what_it_copied_and_left_out(project, cube):
    (project / "less.toml").write_text(toml(ratios="[0.3]"))
    words = ["copy", cube.name, "--to", "new cube.zarr", "--where", "algorithm!=rbfn-*", "--spec", "less.toml"]
    done = cli(*words, "--format", "csv")
    (row,) = pd.read_csv(io.StringIO(done.stdout)).to_dict("records")
    # Of 2 x 3 x 2 x 4 x 3 cells, a quarter is kept. Gaussian noise does not apply to classes.
    assert row == {
        "source": "cube.zarr",
        "done": 30,
        "failed": 0,
        "skipped": 6,
        "pending": 0,
        "duplicate": 0,
        "left_out": 108,
    }
    assert "Left out: the ratio 1.0; the algorithms rbfn-pam, rbfn-spam." in done.stderr
    assert "resume 'new cube.zarr'`" in done.stderr
    assert "exists already" in cli(*words, code=2).stderr
