"""The estimated time of a block against the measured one, in this process, on one split of generated rows."""

import time

import pandas as pd
from threadpoolctl import threadpool_limits

from scripts.benchmarks import workloads
from sweep.execution.blocks import JobPlanner
from sweep.grid import Grid
from sweep.spec.load import load_spec
from sweep.trial.block import Block
from sweep.trial.isolation import run_block

NOISE = {"model": ["none", "hubness"], "rate": [0.1, 0.3]}
CASES = [
    (200, {"learner": ["knn", "rbfn"], "selector": "pam"}, [0.2, 0.5, 1.0]),
    (3_000, {"learner": "knn", "selector": "pam"}, [0.1, 0.3]),
    (3_000, {"learner": "knn", "selector": "spam"}, [0.1, 0.3]),
    (3_000, {"learner": "rbfn", "selector": "random"}, [0.5, 1.0]),
    (2_000, {"learner": "rbfn", "selector": "random", "kernel": "gaussian"}, [0.5]),
    (2_000, {"learner": "rbfn", "selector": "pam", "tune": {"c": [0.0, 0.5, 1.0]}}, [0.3]),
    (30_000, {"learner": ["knn", "ewcknn"], "k": [1, 5, 10]}, [1.0]),
    (10_000, {"learner": "tree"}, [1.0]),
    (1_000, {"learner": "mlp"}, [1.0]),
]


def estimated_and_measured(n, algorithm, ratios):
    inputs, y = workloads.normal(n, 10)
    dataset = {"name": "d", "data": pd.DataFrame(inputs).add_prefix("x").assign(y=y), "target": "y"}
    content = {"datasets": dataset, "splits": {"repeats": 1}, "ratios": ratios, "algorithms": algorithm, "noise": NOISE}
    grid = Grid.of(load_spec(content))
    planner, block = JobPlanner(grid), Block(0, 0, grid.spec.splits[0], grid.applies[0, 0])
    seconds = []
    for _ in range(2):  # the first also imports and compiles
        started = time.perf_counter()
        run_block(grid.datasets[0], planner.design, block)
        seconds.append(time.perf_counter() - started)
    return planner.estimate(0, 0).seconds(block.todo), min(seconds), grid.spec.algorithms[-1].label


def rows():
    for n, algorithm, ratios in CASES:
        with threadpool_limits(1):
            estimated, measured, label = estimated_and_measured(n, algorithm, ratios)
        yield {
            "rows": f"{n:,}",
            "last algorithm": label,
            "estimated, s": f"{estimated:.3f}",
            "measured, s": f"{measured:.3f}",
            "estimated / measured": f"{estimated / measured:.2f}",
        }
