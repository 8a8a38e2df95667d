"""The function that a worker runs."""

from distributed import get_worker

from sweep.data.dataset import Dataset
from sweep.schema import Results
from sweep.trial.block import Block, Design
from sweep.trial.isolation import run_block


def compute_blocks(data: Dataset, design: Design, blocks: tuple[Block, ...]) -> list[Results]:
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    # Dask cannot stop a thread, so after Ctrl-C a method that hangs would keep a shared cluster's worker for good.
    return [
        run_block(data, design, block, worker.local_directory, lambda: task.state != "cancelled") for block in blocks
    ]
