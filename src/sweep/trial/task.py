"""From a block to its results."""

from collections.abc import Callable, Iterator

import numpy as np

from sweep.data.dataset import Dataset
from sweep.schema import Results
from sweep.trial.block import Block, Design, Rows
from sweep.trial.isolation import isolated_outcomes
from sweep.trial.outcomes import Cell, Failed, Outcome
from sweep.trial.protocol import block_outcomes
from sweep.trial.record import record
from sweep.trial.steps import Steps, cause_of


def run_block(
    data: Dataset, design: Design, block: Block, scratch: str | None = None, wanted: Callable[[], bool] = lambda: True
) -> Results:
    """A child process keeps its files under `scratch`, and is ended once `wanted` turns false."""
    if block.suspect or design.needs_isolation:
        outcomes = isolated_outcomes(data, design, block, scratch, wanted)
    else:
        outcomes = block_outcomes(data, design, block, Steps())
    rows = Rows(data, design, block.split)
    return record(block, rows, _until_failure(outcomes) if design.fail_fast else outcomes, design.predictions)


def failed_block(data: Dataset, design: Design, block: Block, error: BaseException) -> Results:
    """For an error outside all steps, such as in the dataset's matrix."""
    cells = list(map(Cell._make, np.argwhere(block.todo).tolist()))
    return record(
        block, Rows(data, design, block.split), [Failed(cells, cause_of("preparing the block", error))], False
    )


def _until_failure(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    for outcome in outcomes:
        yield outcome
        if isinstance(outcome, Failed):
            return
