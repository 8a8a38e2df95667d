"""Whatever a method does, it fails its own cells and no others."""

import os
import signal
from pathlib import Path

import psutil
import pytest

import sweep
from tests.support import assert_same, cli, start, toml, until

ONE_BLOCK = {
    "datasets": '{ path = "sizes.csv", target = "size" }',
    "splits": "{ repeats = 1 }",
    "ratios": "0.5",
    "noise": '{ model = "none" }',
}


def test_each_kind_of_failure_is_stored_with_its_cause(project):
    causes = {
        "raise": "ValueError: as requested",
        "hang": "TimeoutError: still running after timeout = 2 s",
        "crash": "ProcessDied: signal 11",
        "kill": "ProcessDied: signal 9",
        "quit": "SystemExit: 3",
        "memory": "MemoryError",
        "nan": "ValueError: returned labels that are NaN",
    }
    algorithms = f'{{ learner = ["own.First", "rbfn"], selector = "pam", how = {[*causes, "fine"]} }}'
    Path("bad.toml").write_text(toml(**ONE_BLOCK, timeout="2", algorithms=algorithms))
    done = cli("run", "bad.toml", code=1)
    assert "7 failed" in done.stdout
    assert sweep.open("store/bad.zarr")["status"].values.ravel().tolist() == [2] * 7 + [1, 1]
    stored = sweep.failures("store/bad.zarr").set_index("algorithms")["error"]
    for how, error in causes.items():
        assert stored[f"First-pam-how_{how}"].startswith(error)
        assert f"failed: learner own.First on sizes: {error}" in done.stderr
    assert "7 failed" in cli("resume", "store/bad.zarr", code=1).stdout
    assert "own.py:" in cli("status", "store/bad.zarr", "--failures").stdout


def test_a_failed_shared_step_fails_just_the_cells_that_need_it(cube, run, reference):
    with pytest.warns(sweep.SweepWarning, match="cells failed"):
        after = run(
            datasets=ONE_BLOCK["datasets"],
            ratios="0.3",
            algorithms='{ learner = "rbfn", selector = ["spam", "own:first_rows"], selector_params.how = "raise" }',
            noise='[{ model = "none" }, { model = "own:shift", rate = 0.1, how = ["fine", "raise"] }]',
        )
    status = after["status"].sel(dataset="sizes", ratio=0.3).isel(algorithm=[1, -1], noise=[0, -2, -1])
    assert (status == [[1, 1, 2], [2, 2, 2]]).all()
    assert sweep.failures(cube)[["step", "cells"]].values.tolist() == [
        ["noise own:shift", 6],
        ["selector own:first_rows", 6],
    ]
    assert_same(reference, cube, whole=False)


def test_labels_that_break_a_learner_spare_the_other_noise_settings(run):
    Path("huge.py").write_text("def labels(distances, y):\n    return y * 0 + 1e308")
    noise = '{ model = ["none", "huge:labels"] }'
    with pytest.warns(sweep.SweepWarning, match="1 cell failed"):
        cube = run(**ONE_BLOCK | {"noise": noise}, algorithms='{ learner = "knn", selector = "pam" }')
    assert cube["status"].values.ravel().tolist() == [1, 2]


def test_fail_fast_leaves_the_rest_pending_and_retry_failed_tries_again(run):
    keys = ONE_BLOCK | {"algorithms": '{ learner = ["own.First", "rbfn"], selector = "pam", gate = "%s" }'}
    keys["algorithms"] %= Path("gate").resolve()  # absent for now, so the learner raises
    with pytest.warns(sweep.SweepWarning, match="1 cell failed"):
        assert run(options={"fail_fast": True}, **keys)["status"].values.ravel().tolist() == [2, 0]
    Path("gate").mkdir()
    Path("gate/open").touch()
    with pytest.warns(sweep.SweepWarning, match="1 cell failed"):
        assert run(**keys)["status"].values.ravel().tolist() == [2, 1]
    assert run(options={"retry_failed": True}, **keys)["status"].values.ravel().tolist() == [1, 1]
    assert sweep.failures("cube.zarr").empty


@pytest.mark.slow
def test_a_block_that_keeps_killing_its_worker_stays_pending(project):
    Path("wild.py").write_text(
        "import os\ndef select(distances, y):\n    if y.dtype == float: os.kill(os.getppid(), 9)\n    return range(9)"
    )
    algorithms = '{ learner = "rbfn", selector = "wild:select" }'
    Path("wild.toml").write_text(toml(ratios="1.0", splits="{ repeats = 1 }", algorithms=algorithms))
    settings = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    done = cli("run", "wild.toml", "--workers", 2, code=1, env=settings)
    assert "stay pending: sizes/r0-f0 (its worker died)" in done.stderr
    assert sweep.status("store/wild.zarr")[["done", "pending", "failed"]].values.tolist() == [[2, 0, 0], [0, 3, 0]]


@pytest.mark.slow
def test_one_death_is_not_held_against_a_step(project):
    gate = project / "gate"
    gate.mkdir()
    algorithms = f'{{ learner = "own.First", selector = "pam", gate = "{gate}" }}'
    Path("gated.toml").write_text(toml(**ONE_BLOCK, algorithms=algorithms))
    with start("run", "gated.toml") as driver:
        try:
            seen = set()
            for victim in (lambda child: child, psutil.Process.parent):
                (mark,) = until(lambda: set(gate.iterdir()) - seen)
                seen.add(mark)
                victim(psutil.Process(int(mark.name.split("-")[0]))).send_signal(signal.SIGKILL)
            until(lambda: set(gate.iterdir()) - seen)
        finally:
            (gate / "open").touch()
        assert "computed 1 cell" in driver.communicate()[0] and driver.returncode == 0
