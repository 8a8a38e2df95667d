"""One block from start to end: tuning, the cells' chains together or timed one by one, and the diagnostics."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import cast

import numpy as np

from sweep.arrays import Mask
from sweep.chain.stages import (
    AnyStage,
    DiagnosticsStage,
    FilterStage,
    LearnerStage,
    NoiseStage,
    Stage,
    Value,
)
from sweep.methods.hubness import DIAGNOSTICS, SPACE_DIAGNOSTICS
from sweep.methods.method import Unsuited
from sweep.schema import TOTAL_TIME, Cause
from sweep.trial.block import Cell, Design, Patience, SplitRows, cells_in
from sweep.trial.outcomes import Diagnosed, Outcome, Predicted, Skipped, batches, last_uses, run_batch
from sweep.trial.pace import Message, News, paced
from sweep.trial.repeats import RepeatingCache, unrepeatable
from sweep.trial.steps import Failures, GuardedCache, StageFailed, Step
from sweep.trial.tuning import Tuner

# By run, dataset, ratio and algorithm: what this process has computed before, and so has imported and compiled.
_warm: set[tuple[str, str, int, int]] = set()

_UNKNOWN = dict.fromkeys(DIAGNOSTICS, np.nan)


def block_outcomes(
    rows: SplitRows,
    design: Design,
    todo: Mask,
    failures: Failures = MappingProxyType({}),
    watch: Callable[[Step | None], None] = lambda step: None,
    only_diagnostics: bool = False,
    patience: Patience | None = None,
) -> Iterator[Message]:
    """Every cell, once; with `patience`, news too. `failures` and `watch` are those of `GuardedCache`."""
    cache = RepeatingCache(rows.split_data(), failures, watch)
    n_train = len(rows.train)
    diagnostics = {cell: design.diagnostics(rows.data, cell, n_train) for cell in cells_in(todo)}
    cache.expect({stage for stages in diagnostics.values() for stage in stages})
    messages = _diagnose_only(cache, diagnostics) if only_diagnostics else _computed(cache, rows, design, diagnostics)
    if patience:
        return paced(messages, cache, design, diagnostics, patience)
    return (message for message in messages if not isinstance(message, News))


def _computed(
    cache: GuardedCache, rows: SplitRows, design: Design, diagnostics: Mapping[Cell, Sequence[DiagnosticsStage]]
) -> Iterator[Message]:
    for outcome in (_each_alone if design.timed else _together)(cache, rows, design, diagnostics):
        if isinstance(outcome, Predicted):
            # Diagnostics that cannot be had fail no cell.
            found = [_diagnose(cache, diagnostics[cell])[0] for cell in outcome.cells]
            outcome.values |= {name: [values[name] for values in found] for name in found[0]}
            outcome.unrepeatable = unrepeatable() if design.outside_code else frozenset()
        yield outcome


def _together(
    cache: GuardedCache, rows: SplitRows, design: Design, cells: Mapping[Cell, Sequence[AnyStage]]
) -> Iterator[Outcome[Cell] | News]:
    """Each cell comes with the stages that are wanted beside its chain. A value is kept until its last use."""
    candidates = {cell: design.chains(rows.data, cell, len(rows.train)) for cell in cells}
    cache.expect(chain for chains in candidates.values() for chain in chains)
    turns = list(_turns({cell: chains[0] for cell, chains in candidates.items()}, design))
    tuner = Tuner(cache, rows, design, [turn for turn in turns if design.algorithms[turn[0].algorithm].tune])
    uses = [{stage for cell in turn for stage in (*candidates[cell], *cells[cell])} for turn in turns]

    def charged(outcome: Outcome[Cell], chains: Mapping[Cell, AnyStage]) -> Outcome[Cell]:
        if not isinstance(outcome, Skipped):
            outcome.usage = [cache.used_by(tuner.steps[cell] + cache.steps_of(chains[cell])) for cell in outcome.cells]
        return outcome

    for turn, expiring in zip(turns, last_uses(uses), strict=True):
        yield News(begun=turn)
        if design.algorithms[turn[0].algorithm].tune:
            picks, unpicked = tuner.picks(turn)
            for outcome in unpicked:
                yield charged(outcome, {cell: candidates[cell][0].preparation for cell in outcome.cells})
            for batch in batches({cell: candidates[cell][pick.position] for cell, pick in picks.items()}):
                for outcome in run_batch(cache, batch):
                    if isinstance(outcome, Predicted):
                        outcome.values["tuned"] = [picks[cell].position for cell in outcome.cells]
                        outcome.values["tuned_k"] = [picks[cell].k for cell in outcome.cells]
                    yield charged(outcome, batch)
        else:
            batch = {cell: candidates[cell][0] for cell in turn}
            yield from (charged(outcome, batch) for outcome in run_batch(cache, batch))
        for key in expiring:
            cache.forget(key)


def _turns(chains: Mapping[Cell, LearnerStage], design: Design) -> Iterator[list[Cell]]:
    """The cells that begin and end together: those of one call, unless they are tuned apart."""
    for batch in batches(chains):
        turns = defaultdict(list)
        for cell in batch:
            turns[cell.algorithm if design.algorithms[cell.algorithm].tune else None].append(cell)
        yield from turns.values()


class _LoneCache(RepeatingCache):
    """For one cell. It shares only the noise, which is not the algorithm's work and must save it none."""

    makes_noise = False

    def __init__(self, shared: GuardedCache) -> None:
        super().__init__(shared.split, shared.failures, shared.watch)
        self._shared, self.usage = shared, shared.usage

    def _evaluate(self, stage: Stage[Value]) -> Value:
        return cast(Value, self._shared[stage]) if isinstance(stage, NoiseStage) else super()._evaluate(stage)


def _each_alone(
    shared: GuardedCache, rows: SplitRows, design: Design, cells: Mapping[Cell, Sequence[AnyStage]]
) -> Iterator[Outcome[Cell] | News]:
    for cell, expiring in zip(cells, last_uses(list(cells.values())), strict=True):
        yield News(begun=[cell])
        outcome, setting = _alone(shared, rows, design, cell), (design.run, rows.data.name, cell.ratio, cell.algorithm)
        if isinstance(outcome, Predicted) and setting not in _warm:
            _warm.add(setting)
            outcome = _alone(shared, rows, design, cell)
        yield outcome
        for key in expiring:
            shared.forget(key)


def _alone(shared: GuardedCache, rows: SplitRows, design: Design, cell: Cell) -> Outcome[Cell]:
    cache = _LoneCache(shared)
    (outcome,) = (one for one in _together(cache, rows, design, {cell: ()}) if not isinstance(one, News))
    if isinstance(outcome, Predicted):
        (pick,) = outcome.values.get("tuned", [0])
        outcome.values |= _times(cache.seconds, design.chains(rows.data, cell, len(rows.train))[pick])
    return outcome


def _times(seconds: Mapping[tuple[int | None, str], float], chain: LearnerStage) -> dict[str, float]:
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


def _diagnose_only(cache: GuardedCache, wanted: Mapping[Cell, tuple[DiagnosticsStage, ...]]) -> Iterator[Message]:
    """Every cell, once. One space follows another, so that few are held."""
    cells_of: dict[tuple[DiagnosticsStage, ...], list[Cell]] = defaultdict(list)
    for cell, stages in wanted.items():
        cells_of[stages].append(cell)
    steps = sorted(
        cells_of, key=lambda stages: [link.key for stage in stages for link in stage.graph.selection.space.links]
    )
    for stages, expiring in zip(steps, last_uses(steps), strict=True):
        yield News(begun=cells_of[stages])
        yield Diagnosed(cells_of[stages], *_diagnose(cache, stages))
        for key in expiring:
            cache.forget(key)
