"""A simulation: a real scheduler, real worker processes and a real store, but each task only sleeps for its
block's measured time, times a factor, and returns that block's real results. The blocks are the KEEL grid's."""

import os
import pickle
import time
import tomllib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from scripts.benchmarks.replay import replay
from scripts.benchmarks.workloads import keel_spec
from sweep.execution import blocks, tasks
from sweep.execution.driver import Options, execute
from sweep.execution.progress import Listener
from sweep.grid import Grid
from sweep.spec.load import load_spec
from sweep.trial.block import Design
from sweep.trial.isolation import run_block

REPEATS = 300
CASES = [(64, 20), (128, 20), (200, 20), (64, 1)]  # workers, and the factor on the time


def record():
    """Keep one block of each dataset, and return their mean seconds."""
    spec = load_spec(tomllib.loads(keel_spec(1)))
    grid, times = Grid.of(spec), {}
    design = Design.of(spec)
    for job in 2 * blocks.JobPlanner(grid).jobs(grid.applies, 1e-9):  # uncut; twice, so that all is loaded
        position, started = job.dataset, time.perf_counter()
        with threadpool_limits(1):
            results = run_block(grid.datasets[position], design, job.blocks[0])
        times[position] = time.perf_counter() - started
        Path(f"{position}.pickle").write_bytes(pickle.dumps((times[position], results)))
    return np.mean(list(times.values()))


class Clock(Listener):
    """From the first result, so without the workers' start."""

    first = last = None

    def advanced(self, snapshot):
        if snapshot.n_done and not self.first:
            self.first = time.perf_counter(), time.process_time(), psutil.cpu_times()
        self.last = psutil.cpu_times()


def busy_share(before, after):
    return 1 - (after.idle + after.iowait - before.idle - before.iowait) / (sum(after) - sum(before))


def rows():
    mean_seconds, n_blocks = record(), 12 * REPEATS
    for n_workers, factor in CASES:
        clock, spec = Clock(), load_spec(tomllib.loads(keel_spec(REPEATS)))
        with (
            patch.object(tasks, "compute_blocks", replay),
            patch.object(blocks, "_SHORTEST", 60),  # only whole blocks are on record
            patch.dict(os.environ, SLEEP_FACTOR=str(factor)),
        ):
            outcome = execute(spec, f"{n_workers}-{factor}.zarr", Options(workers=n_workers, listener=clock))
        assert outcome.computed == 100 * n_blocks
        wall, busy = time.perf_counter() - clock.first[0], time.process_time() - clock.first[1]
        yield {
            "workers": n_workers,
            "mean block, s": f"{mean_seconds * factor:.2f}",
            "blocks/s offered": f"{n_workers / (mean_seconds * factor):.0f}",
            "blocks/s stored": f"{n_blocks / wall:.0f}",
            "workers that this rate keeps busy": f"{mean_seconds * factor * n_blocks / wall:.0f}",
            "driver's CPU per block, ms": f"{1e3 * busy / n_blocks:.1f}",
            "all cores busy": f"{busy_share(clock.first[2], clock.last):.0%}",
        }
