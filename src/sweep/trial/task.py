"""From a block to its results."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from sweep.data.dataset import Dataset
from sweep.schema import Results
from sweep.trial.block import Block, Design, Rows
from sweep.trial.isolation import isolated_outcomes
from sweep.trial.outcomes import Failed, Outcome
from sweep.trial.protocol import block_outcomes
from sweep.trial.record import record
from sweep.trial.steps import Exhausted, Steps


def run_block(
    data: Dataset, design: Design, block: Block, scratch: str | None = None, wanted: Callable[[], bool] = lambda: True
) -> Results:
    """A child process keeps its files under `scratch`, and is ended once `wanted` turns false."""
    rows = Rows(data, design, block.split)

    def results(outcomes: Iterator[Outcome]) -> Results:
        return record(block, rows, _until_failure(outcomes) if design.fail_fast else outcomes, design.predictions)

    if not block.suspect and not design.needs_isolation:
        with suppress(Exhausted):
            return results(block_outcomes(data, design, block, Steps()))
    return results(isolated_outcomes(data, design, block, scratch, wanted))


def _until_failure(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    for outcome in outcomes:
        yield outcome
        if isinstance(outcome, Failed):
            return
