"""The task of the `driver` benchmark. It stands apart so that a worker imports no more for it than for a real one."""

import os
import pickle
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from sweep.execution.remote import packed, unpacked


@cache
def recorded(dataset):
    return pickle.loads(Path(f"{dataset}.pickle").read_bytes())


def replay(data, design, blocks, searched):
    bundle = unpacked(blocks)
    seconds, results = recorded(bundle[0].dataset_position)
    time.sleep(len(bundle) * seconds * float(os.environ["SLEEP_FACTOR"]))
    is_split = np.arange(5)[:, None] == 1
    return packed([replace(results, cells=np.where(is_split, block.split_position, results.cells)) for block in bundle])
