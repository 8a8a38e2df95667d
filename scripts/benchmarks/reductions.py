"""Hubness reductions on 5,000 × 20: CPU time of one thread from the matrix of distances to the reduced one."""

import statistics
import time

import numpy as np
from threadpoolctl import threadpool_limits

from scripts.benchmarks.selectors import N_ROWS, WIDTH, new_cache
from scripts.benchmarks.workloads import clusters
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS, ConfiguredReduction, SpaceSetting, warm_up
from sweep.methods.reductions import REDUCTIONS

REPEATS = 5
ROWS_BY_NUMPY = 50  # all rows would take minutes, and each costs the same


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def times(name, inputs, y):
    """Of the distance matrix, and then of the reduction, and the two matrices."""
    cache = new_cache(inputs, y)
    reduced = stages.space_stage(SpaceSetting(hubness_reduction=ConfiguredReduction(name, {})), CLEAN_LABELS)
    spent = [seconds(lambda stage=stage: cache[stage].train) for stage in (stages.CLEAN_SPACE, reduced)]
    return spent, cache[stages.CLEAN_SPACE].train, cache[reduced].train


def numpy_seconds(distances, expected):
    """Mutual proximity of a row to all later rows at once, for evenly spaced rows, scaled up to all."""
    n, started = len(distances), time.process_time()
    for row in range(n // ROWS_BY_NUMPY // 2, n, n // ROWS_BY_NUMPY):
        to_later = distances[row, row + 1 :, None]
        beyond = np.count_nonzero((distances[row] > to_later) & (distances[row + 1 :] > to_later), axis=1)
        assert np.allclose(1 - beyond / n, expected[row, row + 1 :], atol=1.5 / n)  # rounding can decide a tie
    return (time.process_time() - started) * n / ROWS_BY_NUMPY


def rows():
    inputs, y, _ = clusters(N_ROWS, WIDTH)
    warm_up(REDUCTIONS)
    with threadpool_limits(1):
        for name in REDUCTIONS:
            spent, distances, reduced = times(name, inputs, y)
            further = [times(name, inputs, y)[0] for _ in range(REPEATS - 1)]
            matrix, added = map(statistics.median, zip(spent, *further, strict=True))
            yield {
                "reduction": f"`{name}`",
                "distance matrix, s": f"{matrix:.3f}",
                "added, s": f"{added:.3f}",
                "added over the matrix": f"{added / matrix:.2f}×",
                "speed against NumPy by row": f"{numpy_seconds(distances, reduced) / added:.0f}×"
                if name == "mp"
                else "",
            }
