"""The hubness diagnostics of cells, in the dataset's space and in each algorithm's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from sweep.chain.stages import DiagnosticsStage
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.methods.method import Unsuited
from sweep.schema import Cause
from sweep.trial.block import Cell
from sweep.trial.outcomes import Diagnosed, last_uses
from sweep.trial.steps import GuardedCache, StageFailed

_UNKNOWN = dict.fromkeys(DIAGNOSTICS, np.nan)


def diagnostic_values(cache: GuardedCache, stages: Sequence[DiagnosticsStage]) -> dict[str, float]:
    """By variable of the cube, from a cell's `Design.diagnostics`."""
    of_dataset, of_algorithm = [_value_or_unknown(cache, stage) for stage in stages] or [_UNKNOWN, _UNKNOWN]
    return of_dataset | {name: of_algorithm[plain] for name, plain in SPACE_DIAGNOSTICS.items()}


def _value_or_unknown(cache: GuardedCache, stage: DiagnosticsStage) -> dict[str, float]:
    """Diagnostics that cannot be had fail no cell."""
    try:
        return cache[stage]
    except (StageFailed, Unsuited):
        return _UNKNOWN


def _failure(cache: GuardedCache, stages: Sequence[DiagnosticsStage]) -> Cause | None:
    try:
        with suppress(Unsuited):
            for stage in stages:
                cache[stage]
    except StageFailed as failure:
        return failure.cause
    return None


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
        yield Diagnosed(cells_of[stages], diagnostic_values(cache, stages), _failure(cache, stages))
        for key in expiring:
            cache.forget(key)
