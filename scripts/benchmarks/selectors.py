"""Selectors on 5,000 × 20 with 10% wrong labels, beside imbalanced-learn's: CPU time of one thread, with distances."""

import statistics
import time
from functools import partial

import numpy as np
from imblearn.under_sampling import AllKNN, EditedNearestNeighbours, TomekLinks
from threadpoolctl import threadpool_limits

from scripts.benchmarks.workloads import clusters
from sweep.chain import stages
from sweep.chain.cache import StageCache
from sweep.chain.settings import Algorithm, ConfiguredLearner, ConfiguredNoise, ConfiguredSelector, Noise, warm_up
from sweep.chain.stages import SplitData
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.selectors import SELECTORS
from sweep.methods.space import Space
from sweep.seeds import Seed

N_ROWS, WIDTH = 5_000, 20
RATE, TEN_RATES = 0.1, np.linspace(0.02, 0.2, 10)
RATIO = 0.1  # of the selectors that take one
REPEATS, ENOUGH_SECONDS = 9, 3
PEERS = {
    "enn": EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode"),
    "tomek": TomekLinks(sampling_strategy="all"),
    "allknn": AllKNN(sampling_strategy="all", kind_sel="mode", allow_minority=True),
}
OTHERS = (
    *("renn", "lssm", "cnn", "fcnn", "icf", "lsbo", "drop3"),
    *("regenn", "regcnn", "drop3re"),
    *("insight", "ols", "kmeans", "lvq", "rsp3"),
)


def noise_of(y, rate):
    model = "gaussian" if y.dtype.kind == "f" else "uniform"
    return Noise(f"{model}-{rate}", ConfiguredNoise(model, {}), float(rate))


def new_cache(inputs, y):
    """Of a split on which nothing has been computed."""
    space, classes = Space(inputs, inputs[:0]), NO_CLASSES if y.dtype.kind == "f" else Classes.numbered(y.max() + 1)
    return StageCache(SplitData(y, classes, Seed((0,)), inputs.copy, lambda *_: space))


def select(name, inputs, y, rates):
    """As a block of a sweep does. Returns the number of prototypes under each rate of noise."""
    algorithm = Algorithm(name, ConfiguredLearner("knn", {}), ConfiguredSelector(name, {}))
    ratio, cache = 1.0 if SELECTORS[name].chooses_size else RATIO, new_cache(inputs, y)
    return [len(cache[stages.selection(algorithm, noise_of(y, rate), ratio, len(y))].rows) for rate in rates]


def timed(work):
    """The median seconds of several runs, or of fewer if they are slow, and the result."""
    times = []
    while len(times) < REPEATS and sum(times) < ENOUGH_SECONDS:
        started = time.process_time()
        result = work()
        times.append(time.process_time() - started)
    return statistics.median(times), result


def rows():
    inputs, classes, numbers = clusters(N_ROWS, WIDTH)
    flipped = new_cache(inputs, classes)[stages.diagnostics(noise_of(classes, RATE), 1).noise].y
    warm_up([*PEERS, *OTHERS])
    with threadpool_limits(1):
        theirs = {name: timed(partial(peer.fit_resample, inputs, flipped))[0] for name, peer in PEERS.items()}
        for name in (*PEERS, *OTHERS):
            y = classes if "classification" in SELECTORS[name].tasks else numbers
            ours, counts = timed(partial(select, name, inputs, y, [RATE]))
            ten = timed(partial(select, name, inputs, y, TEN_RATES))[0] if name in PEERS else None
            yield {
                "selector": f"`{name}`",
                "kept": f"{counts[0] / N_ROWS:.1%}",
                "seconds": f"{ours:.3f}",
                "imbalanced-learn's": f"{theirs[name]:.3f}" if name in PEERS else "",
                "time over its ENN's": f"{ours / theirs['enn']:.2f}×",
                "ten noise settings over one": f"{ten / ours:.2f}×" if ten else "",
            }
