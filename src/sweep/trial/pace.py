"""A block's news between its outcomes: what it begins, what its stages took, and what it hands back as too long."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sweep.trial.block import Cell, Patience
from sweep.trial.outcomes import BlockOutcome
from sweep.trial.steps import GuardedCache

StageSeconds = dict[tuple[str, bool], float]  # by a stage's key, and whether they are those of the inner folds
_NOTABLE_SECONDS = 0.05
_LEAST_SECONDS = 0.5  # a shorter start says little about the rest


@dataclass
class News:
    begun: list[Cell] = field(default_factory=list)  # together
    cells: list[Cell] = field(default_factory=list)  # handed back
    stages: StageSeconds = field(default_factory=dict)
    importing: float = 0.0  # seconds since the last outcome, which a process spends only once


Message = BlockOutcome[Cell] | News


def paced(
    messages: Iterable[Message], cache: GuardedCache, cells: Iterable[Cell], patience: Patience
) -> Iterator[Message]:
    """Ends before a cell if the rest would take too long, and little that is held would have to be computed again."""
    left = dict.fromkeys(cells)
    n_cells, last, importing = len(left), time.monotonic(), 0.0
    for message in messages:
        now = time.monotonic()
        if not isinstance(message, News):
            if now - last > _NOTABLE_SECONDS:
                yield News(stages=_by_stage(cache), importing=cache.importing - importing)
            last, importing = time.monotonic(), cache.importing
            for cell in message.cells:
                del left[cell]
        elif (elapsed := now - patience.since - importing) > _LEAST_SECONDS and len(left) < n_cells:
            held = cache.held_seconds()
            rest = (elapsed - held) / (n_cells - len(left)) * len(left)
            if elapsed + rest > patience.seconds and held <= patience.most_repeated * rest:
                yield News(cells=list(left))
                return
        yield message


def _by_stage(cache: GuardedCache) -> StageSeconds:
    found: StageSeconds = defaultdict(float)
    for (fold, key), seconds in cache.seconds.items():
        found[key, fold is not None] += seconds
    return dict(found)
