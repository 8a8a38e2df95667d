"""The hubness diagnostics of cells, in the dataset's space and in each algorithm's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sweep.chain.stages import DiagnosticsStage
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.methods.method import Unsuited
from sweep.schema import Cause
from sweep.trial.block import Cell
from sweep.trial.outcomes import Diagnosed, last_uses
from sweep.trial.steps import GuardedCache, StageFailed

_UNKNOWN = dict.fromkeys(DIAGNOSTICS, np.nan)


def diagnose(cache: GuardedCache, stages: Sequence[DiagnosticsStage]) -> tuple[dict[str, float], Cause | None]:
    """From a cell's `Design.diagnostics`: the values by variable of the cube, NaN where they cannot be had, and the
    cause of the first that failed."""
    found, cause = [_UNKNOWN, _UNKNOWN], None
    for position, stage in enumerate(stages):
        try:
            found[position] = cache[stage]
        except StageFailed as failure:
            cause = cause or failure.cause
        except Unsuited:
            continue
    of_dataset, of_algorithm = found
    return of_dataset | {name: of_algorithm[plain] for name, plain in SPACE_DIAGNOSTICS.items()}, cause


def diagnose_only(
    cache: GuardedCache, wanted: Mapping[Cell, tuple[DiagnosticsStage, ...]]
) -> Iterator[Diagnosed[Cell]]:
    """Every cell, once. One space follows another, so that few are held."""
    cells_of: dict[tuple[DiagnosticsStage, ...], list[Cell]] = defaultdict(list)
    for cell, stages in wanted.items():
        cells_of[stages].append(cell)
    steps = sorted(
        cells_of, key=lambda stages: [link.key for stage in stages for link in stage.graph.selection.space.links]
    )
    for stages, expiring in zip(steps, last_uses(steps), strict=True):
        yield Diagnosed(cells_of[stages], *diagnose(cache, stages))
        for key in expiring:
            cache.forget(key)
