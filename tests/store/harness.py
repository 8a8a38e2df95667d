"""Runs without a cluster, one write at a time, and a cube's contents by label."""

import pickle
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from sweep.execution.planning import make_plan
from sweep.execution.resuming import run_entry
from sweep.grid import Grid
from sweep.schema import DIMENSIONS, PARTS, STARTS, Status, entry_counts, start_path
from sweep.spec.load import load_spec
from sweep.store import layout
from sweep.store.inspection import inspect_cube
from sweep.store.reader import Reader
from sweep.store.writer import Writer
from sweep.trial.block import Block, Design
from sweep.trial.isolation import run_block
from tests.support import BOOKKEEPING

TINY = {
    "datasets": [{"path": "kinds.csv", "target": "kind"}],
    "splits": {"kind": "holdout", "test_size": 0.2, "repeats": 2},
    "algorithms": [{"learner": "knn", "k": 1}],
    "noise": [{"model": "uniform", "rate": 0.2}],
}
STEPPING_WRITER = [sys.executable, str(Path(__file__).with_name("stepping_writer.py"))]


class Sweep:
    """The tiny spec with some keys replaced. Each block is computed once, in this process."""

    def __init__(self, **keys):
        self.grid = Grid.of(load_spec(TINY | keys))
        self.entry, self._results = run_entry(self.grid), {}

    def results(self, todo, only_diagnostics=False):
        spec = self.grid.spec
        design = Design.of(spec)
        for i, j in np.argwhere(todo.any(axis=(2, 3, 4))).tolist():
            key = i, j, todo[i, j].tobytes(), only_diagnostics
            if key not in self._results:
                block = Block(i, j, spec.splits[j], todo[i, j], only_diagnostics=only_diagnostics)
                self._results[key] = run_block(self.grid.datasets[i], design, block)
            yield self._results[key]

    @contextmanager
    def begun(self, store, recompute=False):
        """The writer, and the results that it has yet to commit."""
        with closing(Writer.open(store, self.grid.shape, self.entry)) as writer:
            found = inspect_cube(writer.storage, writer.manifest, recompute)
            plan = make_plan(self.grid, found, recompute)
            assert recompute or not plan.objections
            writer.begin(found, plan.target, log_run=True)
            if plan.to_diagnose.any():
                for results in self.results(plan.to_diagnose, only_diagnostics=True):
                    writer.commit_diagnostics([results])
            yield writer, list(self.results(plan.todo))

    def run(self, store, recompute=False):
        with self.begun(store, recompute) as (writer, results):
            writer.commit(results)
        return store

    def script(self, path="script.pickle"):
        """What the stepping writer needs to run this into a new store."""
        plan = make_plan(self.grid, None)
        blocks = list(self.results(plan.todo))
        Path(path).write_bytes(pickle.dumps((layout.CELL_VARIABLES, self.grid.shape, self.entry, plan.target, blocks)))
        return path


class OtherProcess:
    """A writer that has begun a run, and commits a block when told to."""

    def __init__(self, sweep, store, env=None):
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        self.process = subprocess.Popen([*STEPPING_WRITER, sweep.script(), store], text=True, env=env, **pipes)

    def __enter__(self):
        assert self.answer() == "begun"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def order(self, n_commits=1):
        print("\n" * n_commits, end="", file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().strip()

    def commit(self):
        self.order()
        return self.answer()


def done_cells(store):
    """For the labels of each done cell, all of its values and lists, as bytes."""
    reader = Reader(store)
    manifest, places, values = reader.cells([*layout.CELL_VARIABLES, *reader.manifest.records, *STARTS])
    done = values["status"] == Status.DONE
    if not done.any():
        return {}
    cells, values = np.unravel_index(places[done], manifest.shape), {path: values[path][done] for path in values}
    columns = {name: list(values[name]) for name in values if name not in (*BOOKKEEPING, *STARTS)}
    for part in manifest.entries:
        starts = values[start_path(part)]
        lengths = entry_counts(part, values, manifest.labels["dataset"], cells[0]) * (starts >= 0)
        positions = np.concatenate(list(map(np.arange, starts, starts + lengths)))
        for name in PARTS[part] if lengths.any() else ():
            columns[name] = np.split(reader.entries(name, positions), np.cumsum(lengths)[:-1])
    names = ([manifest.labels[axis][i]["label"] for i in along] for axis, along in zip(DIMENSIONS, cells, strict=True))
    labels = zip(*names, strict=True)
    return {
        label: {name: column[i].tobytes() for name, column in columns.items() if column[i].size}
        for i, label in enumerate(labels)
    }
