from contextlib import closing

import numpy as np
import pytest

import sweep
from sweep.execution.planning import make_plan
from sweep.execution.resuming import run_entry
from sweep.grid import Grid
from sweep.schema import Results
from sweep.spec.load import load_spec
from sweep.store.inspection import inspect_cube
from sweep.store.writer import Writer
from sweep.trial.block import Block, Design
from sweep.trial.isolation import run_block


@pytest.mark.slow
def test_ten_thousand_blocks_committed_bit_by_bit_make_few_files(project):
    datasets = [{"name": f"d{i}", "path": "sizes.csv", "target": "size"} for i in range(100)]
    algorithms = {"learner": "knn", "k": list(range(1, 11))}
    spec = load_spec({"datasets": datasets, "splits": {"repeats": 100}, "algorithms": algorithms})
    grid = Grid.of(spec)
    design = Design.of(spec)
    # One computed block stands in for all: the number of files does not depend on the values.
    first = run_block(grid.datasets[0], design, Block(0, 0, spec.splits[0], grid.applies[0, 0]))
    with closing(Writer.open("big.zarr", grid.shape, run_entry(grid))) as writer:
        found = inspect_cube(writer.storage, writer.manifest, False)
        writer.begin(found, make_plan(grid, found).target, True)
        for batch in np.random.default_rng(0).permutation(10_000).reshape(20, -1):
            shifts = [np.array([[*divmod(block, 100), 0, 0, 0]]).T for block in batch]
            writer.commit([Results(first.cells + shift, first.values, first.entries) for shift in shifts])
    assert sweep.status("big.zarr")["done"].sum() == 100_000
    last = sweep.predictions("big.zarr", {"dataset": "d99", "split": "r99-f0"})
    assert last["predicted"].tolist() == first.entries["prediction"].tolist()
    assert sum(path.is_file() for path in (project / "big.zarr").rglob("*")) < 200
