"""A block's news between its outcomes: what it begins, what its stages took, and what it hands back as too long."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from sweep.chain.settings import methods_of
from sweep.chain.stages import ImportStage
from sweep.methods.method import Unsuited
from sweep.trial.block import Cell, Design, Patience
from sweep.trial.outcomes import BlockOutcome
from sweep.trial.steps import GuardedCache, StageFailed

StageSeconds = dict[tuple[str, bool], float]  # by a stage's key, and whether they are those of the inner folds
_NOTABLE_SECONDS = 0.05
_LEAST_SECONDS = 0.5  # a shorter start says little about the rest


@dataclass
class News:
    begun: list[Cell] = field(default_factory=list)  # together
    cells: list[Cell] = field(default_factory=list)  # handed back
    stages: StageSeconds = field(default_factory=dict)


Message = BlockOutcome[Cell] | News


def paced(
    messages: Iterable[Message], cache: GuardedCache, design: Design, cells: Iterable[Cell], patience: Patience
) -> Iterator[Message]:
    """Ends before a cell if the rest would take too long, and little that is held would have to be computed again."""
    left, started = dict.fromkeys(cells), time.monotonic()
    if design.outside_code:
        _import(cache, design, left)
    n_cells, last = len(left), time.monotonic()
    since = patience.since + last - started
    for message in messages:
        now = time.monotonic()
        if not isinstance(message, News):
            if now - last > _NOTABLE_SECONDS:
                yield News(stages=_by_stage(cache))
            last = time.monotonic()
            for cell in message.cells:
                del left[cell]
        elif (elapsed := now - since) > _LEAST_SECONDS and len(left) < n_cells:
            held = cache.held_seconds()
            rest = (elapsed - held) / (n_cells - len(left)) * len(left)
            if elapsed + rest > patience.seconds and held <= patience.most_repeated * rest:
                yield News(cells=list(left))
                return
        yield message


def _import(cache: GuardedCache, design: Design, cells: Collection[Cell]) -> None:
    """Ahead of the cells, whose time it is not. A failure is kept for those that need the method."""
    algorithms = [design.algorithms[i] for i in sorted({cell.algorithm for cell in cells})]
    for method in methods_of(algorithms, [design.noises[i] for i in sorted({cell.noise for cell in cells})]):
        if method.method.load:
            with suppress(StageFailed, Unsuited):
                cache[ImportStage(method.role, method.identity, method)]


def _by_stage(cache: GuardedCache) -> StageSeconds:
    found: StageSeconds = defaultdict(float)
    for (fold, key), seconds in cache.seconds.items():
        found[key, fold is not None] += seconds
    return dict(found)
