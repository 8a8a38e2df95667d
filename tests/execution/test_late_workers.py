"""A worker that joins a running cluster gets work, though every block has been sent already."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import sweep
from tests.execution.test_blocks import LOOPBACK
from tests.support import toml, until


@pytest.mark.slow
def test_a_late_worker_takes_blocks_that_wait_on_another(project):
    gate = project / "gate"
    gate.mkdir()
    algorithms = f'{{ learner = "own.First", gate = "{gate}" }}'
    Path("gated.toml").write_text(toml(ratios="1.0", noise='{ model = "none" }', algorithms=algorithms))
    with (
        LocalCluster(n_workers=1, processes=False, **LOOPBACK) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        running = pool.submit(sweep.run, "gated.toml", "cube.zarr", client)
        try:
            until(lambda: list(gate.iterdir()))
            assert sum(key.startswith("block") for key in list(cluster.scheduler.tasks)) == 6
            cluster.scale(2)
            until(lambda: len({mark.name.split("-")[0] for mark in gate.iterdir()}) == 2)
        finally:
            (gate / "open").touch()
        assert (running.result()["status"] == 1).all()
