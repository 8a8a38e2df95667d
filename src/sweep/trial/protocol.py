"""One block from start to end: tuning, the trial itself, and the diagnostics."""

from collections.abc import Iterator
from functools import cache

from sweep.data.dataset import Dataset
from sweep.trial.block import Block, Design
from sweep.trial.compute import Trial
from sweep.trial.ground import SplitGround
from sweep.trial.outcomes import Outcome, Predicted
from sweep.trial.steps import Steps
from sweep.trial.tuning import Tuning


def block_outcomes(data: Dataset, design: Design, block: Block, steps: Steps) -> Iterator[Outcome]:
    """Every cell of the block, once."""
    ground, tuning = SplitGround(data, design, block, steps), Tuning(design, block.todo)
    diagnostics = cache(ground.diagnostics)
    yield from tuning.pick(ground)
    for outcome in Trial(ground, tuning.design, tuning.todo).outcomes():
        if isinstance(outcome, Predicted):
            found = [diagnostics(cell.noise) for cell in outcome.cells]
            outcome.values |= {name: [own[name] for own in found] for name in found[0] if all(found)}
        yield tuning.restored(outcome)
