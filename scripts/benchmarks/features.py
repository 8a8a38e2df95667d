"""Every feature at a small and a large size, beside the usual library; the worst ratio comes first.

Commands are whole processes. The rest run in this process on one thread, and their fastest run counts. Where no
library does the same, a yardstick in brackets shows the scale, and those rows follow the others.
"""

import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from threadpoolctl import threadpool_limits

from scripts.benchmarks import feature_peers as peers
from scripts.benchmarks.processes import Measured, measure
from scripts.benchmarks.workloads import classes, keel_spec, walks
from sweep import estimators
from sweep.chain.cache import StageCache
from sweep.chain.settings import DISTANCES
from sweep.cli.commands import app
from sweep.data.dataset import Source
from sweep.data.load import load
from sweep.data.reading.formats import FORMATS, read_table
from sweep.grid import Grid
from sweep.methods.distances import VECTOR_DISTANCES
from sweep.methods.learners import LEARNERS
from sweep.methods.noise import NOISE_MODELS
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.metrics import PREDICTION_METRICS
from sweep.spec.load import load_spec
from sweep.trial import ahead
from sweep.trial.block import Cell, Design, SplitRows

WIDTH, RATIO, NOISE_RATE = 20, 0.1, 0.2
MOST_RUNS, ENOUGH_SECONDS = 20, 0.1
WITH_CHECKS = "csv, with the checks of data"
NOISE_KEYS = {"column": {"column": "X1"}, "transition": {"weights": {"0": {"1": 1}, "1": {"2": 1}}}}
ONE_CELL = ("dataset=wine", "split=r0-f0", "ratio=1", "algorithm=rbfn-pam", "noise=none")
# By default a command gets a store.
ARGUMENTS = {
    "run": ["{spec}", "--store", "{new}"],
    "plan": ["{spec}", "--store", "{store}"],
    "cell": ["{store}", *(f"--where={label}" for label in ONE_CELL)],
    "copy": ["{store}", "--to", "{new}"],
    "unpack": ["{store}", "--to", "{new}"],
    "compare": ["{store}", "--reference", "rbfn-pam"],
    "report": ["{store}", "--out", "{new}"],
    "hubness": ["{data}", "--target", "y", "--task", "classification"],
    "init": ["{data}", "--target", "y", "--task", "classification"],
    "list": [],
}
NEED_A_CLUSTER = ("submit", "stop")


class Trial(NamedTuple):
    ours: Callable
    peer: peers.Peer


class Family(NamedTuple):
    names: list[str]
    trial: Callable[[str, int], Trial]  # of one of them at one size
    sizes: tuple[int, int]


@cache
def table(n, task="classification", takes="numbers"):
    """Inputs and labels, of which a tenth are wrong."""
    inputs, y = classes(n, WIDTH)
    y[::10] = y[::10][::-1].copy()
    y = y if task == "classification" else y + inputs[:, 0]
    return {"amounts": np.abs(inputs), "bits": (inputs > 0).astype(float)}.get(takes, inputs), y


def task_for(method):
    return "classification" if "classification" in method.tasks else "regression"


def one_cell(data, algorithm, dataset=None, **keys):
    """A spec in which five rows in six train."""
    plain = {"name": "d", "data": data, "scale": "none", "duplicates": "keep", "hubness_k": 0}
    task = {"task": "regression" if data[1].dtype.kind == "f" else "classification"}
    splits = {"repeats": 1, "test_size": 1 / 6}
    return {"datasets": plain | task | (dataset or {}), "splits": splits, "algorithms": algorithm} | keys


def staged(spec, peer, stage_of=lambda chain: chain):
    """One stage of the spec's cell, with all that it depends on, beside a peer that gets the same split."""
    grid = Grid.of(load_spec(spec))
    design, (data,) = Design.of(grid.spec), grid.datasets
    rows = SplitRows.of(data, design.splitter, grid.spec.splits[0])
    stage = stage_of(*design.chains(data, Cell(0, 0, 0), len(rows.train)))
    inputs, y = spec["datasets"]["data"]
    works = ahead.planned(data, design, grid.spec.splits, grid.applies[0, 0], 1) if ahead.lacks_matrix(data) else []

    def ours():
        return StageCache(rows._replace(data=ahead.done_here(data, works)).split_data())[stage]

    return Trial(ours, peer(inputs[rows.train], y[rows.train], inputs[rows.test]))


def distance(name, n):
    """5-NN from the inputs on. A matrix that is given has been loaded, and one of sequences is computed."""
    knn = {"learner": "knn", "k": 5}
    if name in VECTOR_DISTANCES:
        data = table(n, takes=VECTOR_DISTANCES[name].takes)
        return staged(one_cell(data, knn, {"distance": name}), partial(peers.knn, name))
    n, keys = n // 4, {"distance": name}
    inputs, y = walks(n, 64) if name == "dtw" else table(n)
    if name == "levenshtein":
        inputs = np.array([["".join(word)] for word in np.random.default_rng(0).choice(list("acgt"), (n, 40))])
    elif name == "precomputed":
        np.save("matrix", peers.cdist(inputs, inputs))
        keys["matrix"] = "matrix.npy"
    return staged(one_cell((inputs, y), knn, keys), partial(peers.knn, name))


def reduction(name, n):
    algorithm = {"learner": "knn", "k": 5, "space": {"hubness_reduction": name}}
    return staged(one_cell(table(n), algorithm), peers.graph)


def selector(name, n):
    method = SELECTORS[name]
    algorithm = {"learner": "dummy", "filter" if method.only_as_filter else "selector": name}
    spec = one_cell(table(n, task_for(method)), algorithm, ratios=RATIO if method.runs_at(RATIO) else 1)
    return staged(spec, lambda X, y, _: peers.selector(name, X, y, RATIO), lambda chain: chain.preparation.selection)


def learner(name, n):
    spec = one_cell(table(n, task_for(LEARNERS[name])), {"learner": name})
    return staged(spec, lambda X, y, test: peers.learner(name, X, y, test, "both"))


def noise(name, n):
    model = NOISE_MODELS[name]
    setting = {"model": name} | ({"rate": NOISE_RATE} if model.takes_rate else {}) | NOISE_KEYS.get(name, {})
    spec = one_cell(
        table(n, "regression" if name == "column" else task_for(model)), {"learner": "dummy"}, noise=setting
    )
    return staged(spec, peers.graph, lambda chain: chain.noises[0])


def metric(name, n):
    """Of one cell. The metrics of a selection are quotients of stored counts."""
    record, rng = PREDICTION_METRICS[name], np.random.default_rng(0)
    truth, predicted = rng.integers(5, size=(2, n)) if record.task == "classification" else rng.random((2, n))
    predicted = predicted if record.needs == "predictions" else rng.dirichlet(np.ones(5), n)
    return Trial(partial(record.score, truth, predicted[None]), peers.metric(name, truth, predicted))


def reader(name, n):
    kind = "csv" if name == WITH_CHECKS else name
    path, peer = peers.written(kind, *table(n // 10 if kind == "xlsx" else n))
    target = "y" if kind in ("csv", "xlsx", "parquet", "dta") else None
    source = Source(name="d", path=path, format=kind, target=target, task="classification")
    return Trial(partial(load, source) if name == WITH_CHECKS else partial(read_table, path, source), peer)


def estimator_calls():
    for name in estimators.__all__:
        answers = [call for call in ("predict", "transform") if hasattr(getattr(estimators, name), call)]
        yield f"{name}.fit"
        yield from (f"{name}.{call} of {rows}" for call in answers for rows in ("one row", "many"))


def estimator(call, n):
    name, _, step = call.partition(".")
    model = getattr(estimators, name)()
    method = SELECTORS.get(getattr(model, "_selector", None))
    X, y = table(n + n // 5, task_for(method) if method else "regression" if "Regressor" in name else "classification")
    X, y, test = X[:n], y[:n], X[n : n + 1] if step.endswith("one row") else X[n:]
    if not method:
        peer = peers.learner(model._learner, X, y, test, "fit" if step == "fit" else "predict")
    elif step == "fit":
        model.set_params(**{"ratio": RATIO} if "ratio" in model.get_params() else {})
        peer = peers.selector(model._selector, X, y, RATIO)
    else:
        peer = peers.Peer("`cdist`", partial(peers.cdist, test, X[: round(model.ratio * n)]))
    return Trial(
        partial(model.fit, X, y) if step == "fit" else partial(getattr(model.fit(X, y), step.split()[0]), test), peer
    )


@cache
def study(n_cells):
    """The files that commands get."""
    files = {"spec": f"{n_cells}.toml", "store": f"{n_cells}.zarr"}
    Path(files["spec"]).write_text(keel_spec(max(1, n_cells // 1200)))
    measure("sweep", "run", files["spec"], "--store", files["store"])
    return files | {"data": peers.written("csv", *table(n_cells))[0]}


def command(name, n_cells):
    files = study(n_cells)
    words = [word.format(**files, new=uuid4()) for word in ARGUMENTS.get(name, ["{store}"])]
    return Trial(partial(measure, "sweep", name, *words), peers.opening(files["store"]))


COMMANDS = [found.name or found.callback.__name__ for found in app.registered_commands]
FAMILIES = {
    "distances": Family(list(DISTANCES), distance, (360, 6_000)),
    "reductions": Family(list(REDUCTIONS), reduction, (360, 6_000)),
    "selectors": Family(list(SELECTORS), selector, (360, 6_000)),
    "learners": Family(list(LEARNERS), learner, (360, 3_000)),
    "noise": Family(list(NOISE_MODELS), noise, (360, 12_000)),
    "metrics": Family(list(PREDICTION_METRICS), metric, (100, 200_000)),
    "readers": Family([*FORMATS, WITH_CHECKS], reader, (300, 50_000)),
    "estimators": Family(list(estimator_calls()), estimator, (300, 3_000)),
    "commands": Family([name for name in COMMANDS if name not in NEED_A_CLUSTER], command, (2_400, 12_000)),
}
PARTS = list(FAMILIES)


def seconds(work, cpu, least_runs):
    clock, times = time.process_time if cpu else time.perf_counter, []
    while len(times) < least_runs or (len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS):
        started = clock()
        if isinstance(result := work(), Measured):
            return result.spent(cpu)
        times.append(clock() - started)
    return min(times)


def timed(family, name, scale, cpu):
    """The feature's row, after its place in the order. Its first call may compile, and a peer's first may import."""
    row, speeds, (small, large) = {"family": family, "feature": f"`{name}`"}, [], FAMILIES[family].sizes
    for size, n in {"small": small, "large": max(small, round(scale * large))}.items():
        ours, peer = FAMILIES[family].trial(name, n)
        spent = seconds(ours, cpu, 2)
        speeds.append(seconds(peer.work, cpu, 2 if size == "small" else 1) / spent)
        row |= {f"{size}, ms": f"{1000 * spent:,.{2 if spent < 0.01 else 0}f}", f"{size}: speed": f"{speeds[-1]:.2f}×"}
    return (not peer.does_the_same, min(speeds)), row | {
        "beside": peer.name if peer.does_the_same else f"({peer.name})"
    }


def rows(parts, scale, cpu):
    found, failed = [], []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for family in parts:
            print(f"{family}: sizes {FAMILIES[family].sizes[0]:,} and {round(scale * FAMILIES[family].sizes[1]):,}")
            for name in FAMILIES[family].names:
                try:
                    found.append(timed(family, name, scale, cpu))
                except (Exception, SystemExit) as error:  # a new feature may need settings, and must cost no others
                    failed.append(f"{family} `{name}` was not timed: {error!r}")
    print()
    yield from (row for _, row in sorted(found, key=lambda pair: pair[0]))
    if failed:
        raise SystemExit("\n".join(failed))
