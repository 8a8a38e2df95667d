"""Which neighbour searches of a block can be cut across workers, and into how many bands."""

import math

from sweep.arrays import Mask
from sweep.chain.stages import AllRowsStage, AnyStage, MatrixStage, ScalingStage, SearchStage
from sweep.execution.estimates import BlockEstimate
from sweep.grid import Grid
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.trial.block import Design, cells_in
from sweep.trial.searches import CutSearch

LEAST_SECONDS = 1.0  # of all such searches of a block; below that, sending their parts costs what it gains
_LEAST_PART_SECONDS = 0.05
_MOST_BANDS = 8  # a graph has their square in parts, and the lists to merge grow with them
_BYTES_PER_ENTRY = 16


def cut_searches(
    grid: Grid, design: Design, estimate: BlockEstimate, dataset: int, split: int, todo: Mask, n_workers: int
) -> list[CutSearch]:
    data, (n_train, n_test) = grid.datasets[dataset], grid.sizes[dataset][split]
    if design.timed or data.distance in MATRIX_DISTANCES or estimate.seconds(todo) < LEAST_SECONDS:
        return []
    stages: set[AnyStage] = set()
    for cell in cells_in(todo):
        ends: list[AnyStage] = [*design.chains(data, cell, n_train), *design.diagnostics(data, cell, n_train)]
        stages.update(stage for end in ends for stage in end.lineage)
    # A search reads a matrix that is held anyway.
    matrices = [stage for stage in stages if isinstance(stage, MatrixStage) and estimate.stage_seconds(stage.key, todo)]
    held = {(matrix.space.key, matrix.from_test) for matrix in matrices}
    found: dict[str, CutSearch] = {}
    for stage in sorted((stage for stage in stages if isinstance(stage, SearchStage)), key=lambda stage: stage.depth):
        space = stage.selection.space
        if not isinstance(stage.selection, AllRowsStage) or not isinstance(space, ScalingStage) or space.inputs:
            continue
        if stage.depth >= n_train or (space.key, stage.from_test) in held:
            continue
        n_parts = estimate.stage_seconds(stage.key, todo) / _LEAST_PART_SECONDS
        most = min(n_parts, n_test) if stage.from_test else min(math.sqrt(n_parts), n_train // (2 * stage.depth + 2))
        n_rows, n_bands = n_test if stage.from_test else n_train, int(min(n_workers, _MOST_BANDS, most))
        where = dataset, grid.spec.splits[split], space.scale, space.distance
        found[stage.key] = CutSearch(stage.key, *where, stage.from_test, stage.depth, n_rows, n_bands)  # the deepest
    searches = sorted(search for search in found.values() if search.n_bands > 1)
    return searches if sum(estimate.stage_seconds(search.key, todo) for search in searches) >= LEAST_SECONDS else []


def held_bytes(search: CutSearch) -> float:
    """Of all its parts and their merger, which may meet on one worker."""
    n_lists = 2 if search.from_test else 2 + 1.5 * (search.n_bands - 1)
    return _BYTES_PER_ENTRY * search.n_rows * search.depth * n_lists
