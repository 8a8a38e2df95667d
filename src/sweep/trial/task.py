"""The function that a worker runs."""

from sweep.data.dataset import Dataset
from sweep.schema import Results
from sweep.trial.block import Block, Design
from sweep.trial.compute import Trial
from sweep.trial.record import record
from sweep.trial.steps import Steps


def run_block(data: Dataset, design: Design, block: Block) -> Results:
    trial = Trial(data, design, block, Steps())
    return record(block, trial.rows, trial.outcomes(), design.predictions)
