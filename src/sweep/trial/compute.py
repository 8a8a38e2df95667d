"""One block from start to end: tuning, the cells' chains, and the diagnostics."""

from collections.abc import Callable, Hashable, Iterator, Mapping

import numpy as np

from sweep.arrays import Mask
from sweep.chain import stages
from sweep.schema import Cause
from sweep.trial.block import Cell, Design, SplitRows, cells_in
from sweep.trial.outcomes import Outcome, Predicted, run_chains
from sweep.trial.steps import GuardedCache, StageFailed, Step
from sweep.trial.tuning import Pick, tune


def block_outcomes(
    rows: SplitRows,
    design: Design,
    todo: Mask,
    failures: Mapping[Hashable, Cause] = {},
    watch: Callable[[Step | None], None] = lambda step: None,
) -> Iterator[Outcome[Cell]]:
    """Every cell, once. The last two arguments are those of `GuardedCache`."""
    cache = GuardedCache(rows.split_data(), failures, watch)
    n_train, k = len(rows.train), rows.data.hubness_k
    candidates = {cell: design.chains(rows.data, cell, n_train) for cell in cells_in(todo)}
    diagnostics = {}
    if 0 < k < n_train:
        diagnostics = {cell: stages.diagnostics(design.noises[cell.noise], k) for cell in candidates}
    cache.expect(diagnostics.values())

    tuned = [cell for cell in candidates if design.algorithms[cell.algorithm].tune]
    cache.expect(chain for cell in tuned for chain in candidates[cell])
    picks, unpicked = tune(cache, rows, design, tuned)
    yield from unpicked

    chains = {cell: chains[0] for cell, chains in candidates.items() if not design.algorithms[cell.algorithm].tune}
    chains |= {cell: candidates[cell][pick.position] for cell, pick in picks.items()}
    for outcome in run_chains(cache, chains, also=diagnostics):
        if isinstance(outcome, Predicted):
            if picks:
                outcome.values |= _tuning_values([picks.get(cell) for cell in outcome.cells])
            if diagnostics:
                outcome.values |= _diagnostics(cache, [diagnostics[cell] for cell in outcome.cells])
        yield outcome


def _tuning_values(picks: list[Pick | None]) -> dict[str, list[float]]:
    return {
        "tuned": [pick.position if pick else -1 for pick in picks],
        "tuned_k": [pick.k if pick else -1 for pick in picks],
        "time_tune": [pick.seconds if pick else np.nan for pick in picks],
    }


def _diagnostics(cache: GuardedCache, wanted: list[stages.DiagnosticsStage]) -> dict[str, list[float]]:
    """Empty if they cannot be had, which fails no cell."""
    try:
        found = [cache[stage] for stage in wanted]
    except StageFailed:
        return {}
    return {name: [values[name] for values in found] for name in found[0]}
