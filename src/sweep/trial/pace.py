"""A block's news between its outcomes: what it begins, what its stages took, and what it hands back as too long."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from sweep.chain.settings import methods_of, warm_up
from sweep.chain.stages import AnyStage, ImportStage
from sweep.methods.method import Unsuited
from sweep.trial.block import Cell, Design, Patience
from sweep.trial.outcomes import BlockOutcome
from sweep.trial.steps import GuardedCache, StageFailed

StageSeconds = dict[tuple[str, bool], float]  # by a stage's key, and whether they are those of the inner folds
_NOTABLE_SECONDS = 0.05
_LEAST_SECONDS = 0.5  # a shorter start says little about the rest
_warm_up = lru_cache(warm_up)


@dataclass
class News:
    begun: list[Cell] = field(default_factory=list)  # together
    cells: list[Cell] = field(default_factory=list)  # handed back
    stages: StageSeconds = field(default_factory=dict)


Message = BlockOutcome[Cell] | News


def paced(
    messages: Iterable[Message],
    cache: GuardedCache,
    design: Design,
    cells: Mapping[Cell, Sequence[AnyStage]],
    patience: Patience,
) -> Iterator[Message]:
    """Ends before a cell if the rest would take too long, and little that is held would have to be computed again.

    The `cells` come with the stages of their diagnostics.
    """
    left, started = dict.fromkeys(cells), time.monotonic()
    if design.needs_isolation:
        _get_ready(cache, design, cells)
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


def _get_ready(cache: GuardedCache, design: Design, cells: Mapping[Cell, Sequence[AnyStage]]) -> None:
    """Import and compile ahead of the cells, whose time that is not. A failure is kept for those that it concerns."""
    algorithms = [design.algorithms[i] for i in sorted({cell.algorithm for cell in cells})]
    methods = methods_of(algorithms, [design.noises[i] for i in sorted({cell.noise for cell in cells})])
    if any(cells.values()):  # or it may be that no cell needs Numba
        _warm_up(frozenset(method.name for method in methods if not method.code))
    for method in methods:
        if method.method.load:
            with suppress(StageFailed, Unsuited):
                cache[ImportStage(method.role, method.identity, method)]


def _by_stage(cache: GuardedCache) -> StageSeconds:
    found: StageSeconds = defaultdict(float)
    for (fold, key), seconds in cache.seconds.items():
        found[key, fold is not None] += 0 if key in cache.imports else seconds
    return dict(found)
