"""From a block to its results."""

from collections.abc import Callable, Iterator

from sweep.data.dataset import Dataset
from sweep.schema import Results
from sweep.trial.block import Block, Design, Rows
from sweep.trial.isolation import isolated_outcomes
from sweep.trial.outcomes import Failed, Outcome
from sweep.trial.protocol import block_outcomes
from sweep.trial.record import record
from sweep.trial.steps import Steps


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


def _until_failure(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    for outcome in outcomes:
        yield outcome
        if isinstance(outcome, Failed):
            return
