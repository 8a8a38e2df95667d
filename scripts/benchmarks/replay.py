"""The task of the `driver` benchmark. It stands apart so that a worker imports no more for it than for a real one."""

import os
import pickle
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from sweep.execution import remote
from sweep.trial.block import Cell
from sweep.trial.pace import News


@cache
def recorded(dataset):
    return pickle.loads(Path(f"{dataset}.pickle").read_bytes())


def sleep_for(data, design, block, scratch, wanted, tally):
    seconds, results = recorded(block.dataset_position)
    factor = float(os.environ["SLEEP_FACTOR"])
    tally.add(News(begun=[Cell(0, 0, 0)]))
    time.sleep(seconds * factor)
    cells = np.where(np.arange(5)[:, None] == 1, block.split_position, results.cells)
    times = {name: factor * results.values[name] for name in ("time_spent", "time_own")}
    return replace(results, cells=cells, values=results.values | times)


def replay(*arguments):
    remote.run_block = sleep_for
    return remote.compute_blocks(*arguments)
