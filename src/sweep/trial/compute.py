"""One block from start to end: tuning, the cells' chains together or timed one by one, and the diagnostics."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np

from sweep.arrays import Mask
from sweep.chain.stages import AnyStage, DiagnosticsStage, FilterStage, LearnerStage, NoiseStage, Stage, Value
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.methods.method import Unsuited
from sweep.methods.space import Neighbours
from sweep.schema import TOTAL_TIME, Cause
from sweep.trial.block import Cell, Design, SplitRows, cells_in
from sweep.trial.outcomes import BlockOutcome, Diagnosed, Outcome, Predicted, last_uses, run_chains
from sweep.trial.repeats import RepeatingCache, unrepeatable
from sweep.trial.steps import GuardedCache, StageFailed, Step
from sweep.trial.tuning import Pick, tune

# By run, dataset, ratio and algorithm: what this process has computed before, and so has imported and compiled.
_warm: set[tuple[str, str, int, int]] = set()

_UNKNOWN = dict.fromkeys(DIAGNOSTICS, np.nan)


def block_outcomes(
    rows: SplitRows,
    design: Design,
    todo: Mask,
    failures: Mapping[Hashable, Cause] = {},
    watch: Callable[[Step | None], None] = lambda step: None,
    only_diagnostics: bool = False,
    searched: Mapping[str, Neighbours] = {},
) -> Iterator[BlockOutcome[Cell]]:
    """Every cell, once. `failures`, `watch` and `searched` are those of `GuardedCache`."""
    cache = RepeatingCache(rows.split_data(), failures, watch, searched=searched)
    n_train = len(rows.train)
    diagnostics = {cell: design.diagnostics(rows.data, cell, n_train) for cell in cells_in(todo)}
    cache.expect({stage for stages in diagnostics.values() for stage in stages})
    if only_diagnostics:
        yield from _diagnose_only(cache, diagnostics)
        return

    for outcome in (_each_alone if design.timed else _together)(cache, rows, design, diagnostics):
        if isinstance(outcome, Predicted):
            # Diagnostics that cannot be had fail no cell.
            found = [_diagnose(cache, diagnostics[cell])[0] for cell in outcome.cells]
            outcome.values |= {name: [values[name] for values in found] for name in found[0]}
            outcome.unrepeatable = unrepeatable() if design.outside_code else frozenset()
        yield outcome


def _together(
    cache: GuardedCache, rows: SplitRows, design: Design, cells: Mapping[Cell, Sequence[AnyStage]]
) -> Iterator[Outcome[Cell]]:
    """Each cell comes with the stages that are wanted beside its chain."""
    candidates = {cell: design.chains(rows.data, cell, len(rows.train)) for cell in cells}
    tuned = [cell for cell in candidates if design.algorithms[cell.algorithm].tune]
    cache.expect(chain for cell in tuned for chain in candidates[cell])
    picks, unpicked = tune(cache, rows, design, tuned)
    yield from unpicked

    chains = {cell: chains[0] for cell, chains in candidates.items() if not design.algorithms[cell.algorithm].tune}
    chains |= {cell: candidates[cell][pick.position] for cell, pick in picks.items()}
    for outcome in run_chains(cache, chains, also=cells):
        if picks and isinstance(outcome, Predicted):
            outcome.values |= _tuning_values([picks.get(cell) for cell in outcome.cells])
        yield outcome


def _tuning_values(picks: list[Pick | None]) -> dict[str, list[float]]:
    return {
        "tuned": [pick.position if pick else -1 for pick in picks],
        "tuned_k": [pick.k if pick else -1 for pick in picks],
    }


class _LoneCache(RepeatingCache):
    """For one cell. It shares only the noise, which is not the algorithm's work and must save it none."""

    makes_noise = False

    def __init__(self, shared: GuardedCache) -> None:
        super().__init__(shared.split, shared.failures, shared.watch)
        self._shared = shared

    def _evaluate(self, stage: Stage[Value]) -> Value:
        return cast(Value, self._shared[stage]) if isinstance(stage, NoiseStage) else super()._evaluate(stage)


def _each_alone(
    shared: GuardedCache, rows: SplitRows, design: Design, cells: Mapping[Cell, Sequence[AnyStage]]
) -> Iterator[Outcome[Cell]]:
    for cell, expiring in zip(cells, last_uses(list(cells.values())), strict=True):
        outcome, setting = _alone(shared, rows, design, cell), (design.run, rows.data.name, cell.ratio, cell.algorithm)
        if isinstance(outcome, Predicted) and setting not in _warm:
            _warm.add(setting)
            outcome = _alone(shared, rows, design, cell)
        yield outcome
        for key in expiring:
            shared.forget(key)


def _alone(shared: GuardedCache, rows: SplitRows, design: Design, cell: Cell) -> Outcome[Cell]:
    cache = _LoneCache(shared)
    (outcome,) = _together(cache, rows, design, {cell: ()})
    if isinstance(outcome, Predicted):
        (pick,) = outcome.values.get("tuned", [0])
        outcome.values |= _times(cache.seconds, design.chains(rows.data, cell, len(rows.train))[pick])
    return outcome


def _times(seconds: Mapping[Hashable, float], chain: LearnerStage) -> dict[str, float]:
    """Each stage counts for the first step that needs it. What the chain does not need was for tuning."""
    selection, left = chain.preparation.selection, dict(seconds)
    *_, space = (link for link in selection.space.links if not isinstance(link, FilterStage))
    steps = {"time_prepare": space, "time_select": selection, "time_shared": chain.preparation, "time_own": chain}
    times = {name: sum(left.pop((None, stage.key), 0) for stage in last.lineage) for name, last in steps.items()}
    return times | {"time_tune": sum(left.values()), TOTAL_TIME: sum(seconds.values())}


def _diagnose(cache: GuardedCache, stages: Sequence[DiagnosticsStage]) -> tuple[dict[str, float], Cause | None]:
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


def _diagnose_only(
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
        yield Diagnosed(cells_of[stages], *_diagnose(cache, stages))
        for key in expiring:
            cache.forget(key)
