"""The functions that a worker runs. Every worker imports this module, so it imports none of the driver's."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from distributed import get_worker

from sweep.clusters.dask_internals import cancellation_check
from sweep.data.dataset import Dataset
from sweep.methods.space import Neighbours
from sweep.schema import Results
from sweep.trial.block import Block, Design
from sweep.trial.isolation import run_block


def hold(value: Any) -> Any:
    return value


def packed(values: Sequence[Block] | Sequence[Results]) -> bytes:
    """Dask would look into each of them, and send each of their many small arrays as a frame of its own."""
    return pickle.dumps(values, protocol=5)


def unpacked(content: bytes) -> Sequence[Any]:
    values: Sequence[Any] = pickle.loads(content)
    return values


def compute_blocks(data: Dataset, design: Design, blocks: bytes, searched: dict[str, Neighbours | None]) -> bytes:
    """`blocks` and the results are packed. `searched` is by stage, with None for a search that failed."""
    worker = get_worker()
    is_cancelled = cancellation_check(worker)

    def wanted() -> bool:
        """Dask cannot stop a thread, so after Ctrl-C a method that hangs would keep a shared worker for good."""
        return not is_cancelled()

    found = {key: value for key, value in searched.items() if value}
    supplied = [replace(block, searched=found) for block in unpacked(blocks)]
    return packed([run_block(data, design, block, worker.local_directory, wanted) for block in supplied])
