"""One block from start to end: tuning, the cells' chains, and the diagnostics."""

from collections.abc import Callable, Hashable, Iterator, Mapping

import numpy as np

from sweep.arrays import Mask
from sweep.schema import Cause
from sweep.trial.block import Cell, Design, SplitRows, cells_in
from sweep.trial.diagnostics import diagnose, diagnose_only
from sweep.trial.outcomes import BlockOutcome, Predicted, run_chains
from sweep.trial.steps import GuardedCache, Searched, Step
from sweep.trial.tuning import Pick, tune


def block_outcomes(
    rows: SplitRows,
    design: Design,
    todo: Mask,
    failures: Mapping[Hashable, Cause] = {},
    watch: Callable[[Step | None], None] = lambda step: None,
    only_diagnostics: bool = False,
    searched: Mapping[str, Searched] = {},
) -> Iterator[BlockOutcome[Cell]]:
    """Every cell, once. `failures`, `watch` and `searched` are those of `GuardedCache`."""
    cache = GuardedCache(rows.split_data(), failures, watch, searched=searched)
    n_train = len(rows.train)
    diagnostics = {cell: design.diagnostics(rows.data, cell, n_train) for cell in cells_in(todo)}
    cache.expect({stage for stages in diagnostics.values() for stage in stages})
    if only_diagnostics:
        yield from diagnose_only(cache, diagnostics)
        return

    candidates = {cell: design.chains(rows.data, cell, n_train) for cell in diagnostics}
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
            # Diagnostics that cannot be had fail no cell.
            found = [diagnose(cache, diagnostics[cell])[0] for cell in outcome.cells]
            outcome.values |= {name: [values[name] for values in found] for name in found[0]}
        yield outcome


def _tuning_values(picks: list[Pick | None]) -> dict[str, list[float]]:
    return {
        "tuned": [pick.position if pick else -1 for pick in picks],
        "tuned_k": [pick.k if pick else -1 for pick in picks],
        "time_tune": [pick.seconds if pick else np.nan for pick in picks],
    }
